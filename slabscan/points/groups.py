"""A row's group becomes two whole numbers that a double holds exactly, and that are never null.

Stored models rest on these numbers, because their regions can be cut between groups.
"""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import InputError
from ..space import GROUP_AXES
from .table import Table

# Stands for a value that does not fit a model's group column.
_UNKNOWN = -(2**63)
_LOW_BITS, _NULL_HIGH_BITS = 2**32 - 1, 2**32
_BINARY_COLLATION = "UTF8_BINARY"


def check_groups(table: Table, places: Sequence[int]) -> None:
    for place in places:
        if not isinstance(table.rows.schema[place].dataType, T.AtomicType | T.NullType):
            raise InputError(
                f"Cannot group by '{table.columns[place]}', which is nested. Use plain columns."
            )


def with_group_numbers(
    rows: DataFrame, groups: Sequence[str], types: Sequence[T.DataType] = ()
) -> DataFrame:
    """Adds group0 and group1, if there are groups. `types` are those to cast them to first."""
    if not groups:
        return rows
    numbers = _group_numbers(rows, groups, types)
    return rows.withColumns({f"group{axis}": each for axis, each in enumerate(numbers)})


def _group_numbers(
    rows: DataFrame, groups: Sequence[str], types: Sequence[T.DataType]
) -> list[Column]:
    """The halves of a lone column of whole numbers, and for anything else two hashes of 52 bits."""
    parts = []
    for column, kind in zip_longest(groups, types):
        value = F.expr(f"try_cast({column} AS {kind.simpleString()})") if kind else F.col(column)
        # Hashes skip nulls, which would make (null, 1) and (1, null) one group.
        parts += [F.isnull(column), without_collation(value, kind or rows.schema[column].dataType)]
    if len(groups) == 1 and isinstance(rows.select(parts[1]).schema[0].dataType, T.IntegralType):
        is_null, value = parts
        whole = F.coalesce(value.cast("long"), F.lit(_UNKNOWN))
        high = F.when(is_null, _NULL_HIGH_BITS).otherwise(F.shiftright(whole, 32))
        numbers = [whole.bitwiseAND(_LOW_BITS), high]
    else:
        salts = range(GROUP_AXES)
        numbers = [F.shiftright(F.xxhash64(F.lit(salt), *parts), 12) for salt in salts]
    return [number.cast("double") for number in numbers]


def whole_group_numbers(column: pa.Array) -> list[NDArray[np.float64]]:
    """What `_group_numbers` gives for a lone column of whole numbers, where Spark reads no row."""
    whole = column.fill_null(0).to_numpy().astype(np.int64, copy=False)
    high = np.where(column.is_null(), _NULL_HIGH_BITS, whole >> 32)
    return [(whole & _LOW_BITS).astype(np.float64), high.astype(np.float64)]


def without_collation(value: Column, kind: T.DataType) -> Column:
    """Strings are one group only if they are identical. Spark has no hash that heeds collations."""
    is_collated = getattr(kind, "collation", None) not in (None, _BINARY_COLLATION)
    return F.collate(value, _BINARY_COLLATION) if is_collated else value
