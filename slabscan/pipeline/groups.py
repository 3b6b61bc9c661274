"""A row's group becomes two leading coordinates, first in Spark and then in Arrow."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..errors import InputError
from ..space import GROUP_AXES, GROUP_SPACING

# Stands for a value that does not fit a model's group column.
_UNKNOWN = -(2**63)


def group_numbers(
    rows: DataFrame, groups: dict[str, str], types: Sequence[T.DataType]
) -> list[Column]:
    """A lone column of whole numbers as it is. Anything else as two hashes of 52 bits."""
    parts = []
    for (name, column), kind in zip_longest(groups.items(), types):
        if not isinstance(rows.schema[column].dataType, T.AtomicType | T.NullType):
            raise InputError(f"Cannot group by '{name}', which is nested. Use plain columns.")
        value = F.expr(f"try_cast({column} AS {kind.simpleString()})") if kind else F.col(column)
        # Hashes skip nulls, which would make (null, 1) and (1, null) one group.
        parts += [F.isnull(column), value]
    if len(groups) == 1 and isinstance(rows.select(parts[1]).schema[0].dataType, T.IntegralType):
        is_null, value = parts
        return [F.when(~is_null, F.coalesce(value.cast("long"), F.lit(_UNKNOWN)))]
    salts = range(GROUP_AXES if groups else 0)
    return [F.shiftright(F.xxhash64(F.lit(salt), *parts), 12) for salt in salts]


def group_coordinates(numbers: list[pa.ChunkedArray]) -> NDArray[np.float64]:
    """Each is a whole number that a float holds exactly, times the spacing."""
    axes = [column.fill_null(0).to_numpy().astype(np.int64, copy=False) for column in numbers]
    if len(axes) == 1:
        axes = [axes[0] & 2**32 - 1, np.where(numbers[0].is_null(), 2**32, axes[0] >> 32)]
    return np.column_stack(axes) * GROUP_SPACING
