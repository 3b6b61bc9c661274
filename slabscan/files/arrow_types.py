"""Arrow's types as the nearest that Spark has, and one schema for several files."""

from collections.abc import Iterable
from functools import partial

import pyarrow as pa

from ..names import unique_names

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.null(): pa.string(),
}


def spark_type(kind: pa.DataType, nanoseconds_as_text: bool = False) -> pa.DataType:
    """A type that holds the same values, except that times lose their nanoseconds."""
    inner = partial(spark_type, nanoseconds_as_text=nanoseconds_as_text)
    if isinstance(kind, pa.BaseExtensionType):
        return inner(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return inner(kind.value_type)
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_type), inner(kind.item_type))
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return pa.list_(pa.field("element", inner(kind.value_type)))
    if pa.types.is_struct(kind):
        return pa.struct((field.name, inner(field.type)) for field in kind)
    if pa.types.is_timestamp(kind):
        is_text = nanoseconds_as_text and kind.unit == "ns"
        return pa.string() if is_text else pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_time(kind) or pa.types.is_decimal256(kind):
        return pa.string()
    if pa.types.is_duration(kind):
        return pa.int64()  # as Spark reads it from Parquet
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    return _WIDER.get(kind, kind)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Columns are matched by name in any letter case. Where types disagree, they become text."""
    names: dict[str, str] = {}
    kinds: dict[str, pa.DataType] = {}
    for schema in schemas:
        for name, kind in zip(unique_names(schema.names), schema.types, strict=True):
            key = name.casefold()
            names.setdefault(key, name)
            kinds[key] = _common_type(kinds.get(key, kind), kind)
    return pa.schema((names[key], spark_type(kind)) for key, kind in kinds.items())


def conformed(
    batch: pa.RecordBatch, schema: pa.Schema, constants: dict[str, str | None]
) -> pa.RecordBatch:
    """A column that the batch lacks has its value among the `constants`, or else is null."""
    names = (name.casefold() for name in unique_names(batch.schema.names))
    given = dict(zip(names, batch.columns, strict=True))
    columns = []
    for field in schema:
        values = given.get(field.name.casefold())
        if values is None:
            values = pa.repeat(pa.scalar(constants.get(field.name), field.type), len(batch))
        columns.append(values if values.type == field.type else values.cast(field.type))
    return pa.record_batch(columns, schema=schema)


def _common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    schemas = [pa.schema([("", spark_type(kind))]) for kind in (one, other)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()
