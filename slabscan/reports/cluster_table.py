"""One row for each cluster: its size, place, extent, times and history."""

import re
from collections.abc import Iterator
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..names import unique_names
from ..pipeline.outcome import CHECKSUM, Outcome
from ..points.columns import PointColumns
from ..points.fields import Field
from ..points.reader import TIME, WEIGHT
from .history import with_history
from .measures import MEASURES, distance_to_centre, measured

_VALUES_PER_PARTITION = 2_000_000


def cluster_table(outcome: Outcome) -> DataFrame:
    labelled, prefix = outcome.labelled, outcome.settings.prefix
    members, keys = _members(outcome), key_columns(labelled)
    values = (len(outcome.clusters.sizes) + outcome.ended_ids) * (
        10 + 3 * labelled.reader.dimensions
    )
    table = measured(members, keys, labelled.reader).repartition(
        values // _VALUES_PER_PARTITION + 1
    )
    table = _with_radius(outcome.caches.keep(table), members, outcome)
    table = outcome.with_births(table) if outcome.settings.hierarchy else table
    first = "cluster", "size", "eps" if outcome.settings.hierarchy else "core_points"
    shown = [(f"{prefix}{name}", F.col(name)) for name in first]
    shown += _coordinates(labelled)
    shown += [
        (f"{prefix}{name}", F.col(name)) for name in ("radius", WEIGHT) if name in table.columns
    ]
    shown += _times(labelled)
    if outcome.previous:
        table = with_history(table, outcome)
        shown += [(f"{prefix}{name}", F.col(name)) for name in ("status", "previous")]
    groups = keys[: len(labelled.groups)]
    named = (value.alias(f"shown{place}") for place, (_, value) in enumerate(shown))
    table = table.orderBy(*groups, "cluster").select(*groups, *named, CHECKSUM)
    # Each of the two reads of the rows has added its checksum.
    table = outcome.detach(table, 2 * outcome.clusters.totals.clustered_checksum, values)
    return table.toDF(*unique_names([*labelled.groups, *(name for name, _ in shown)]))


def of_each_eps(outcome: Outcome, tables: list[DataFrame]) -> DataFrame:
    """One table from those of the layers. With several Eps, its first column says which."""
    if not (several := outcome.settings.several_eps):
        return tables[0]
    whole = reduce(
        DataFrame.union, (t.select(F.lit(eps), "*") for eps, t in zip(several, tables, strict=True))
    )
    names = [f"{outcome.settings.prefix}eps", *tables[0].columns]
    return whole.toDF(*unique_names(names, keeping=range(1, len(names))))


def with_plain_durations(table: DataFrame) -> DataFrame:
    """In seconds, for the formats that have no intervals."""
    names = [f.name for f in table.schema if isinstance(f.dataType, T.DayTimeIntervalType)]
    quoted = {name: F.col(f"`{name.replace('`', '``')}`") for name in names}
    seconds = {name: value.cast("decimal(19, 6)").cast("double") for name, value in quoted.items()}
    return table.withColumns(seconds) if seconds else table


def key_columns(labelled: PointColumns) -> list[str]:
    """The groups' values, their numbers, and the cluster."""
    values = [f"key{place}" for place in range(len(labelled.groups))]
    return [*values, *labelled.reader.group_columns, "cluster"]


def _members(outcome: Outcome) -> DataFrame:
    labelled, (cluster, is_core) = outcome.labelled, outcome.label_columns
    reader = labelled.reader
    return labelled.rows.where(cluster >= 0).select(
        *(value.alias(f"key{place}") for place, value in enumerate(labelled.groups.values())),
        *reader.group_columns,
        cluster.alias("cluster"),
        is_core.alias("is_core"),
        labelled.checksum.alias(CHECKSUM),
        *reader.coordinate_columns,
        *[WEIGHT] * bool(reader.weight_name),
    )


def _with_radius(table: DataFrame, members: DataFrame, outcome: Outcome) -> DataFrame:
    """It takes a second read of the rows, because it needs the centres."""
    reader = outcome.labelled.reader
    keys = [*reader.group_columns, "cluster"]
    centres = table.select(*keys, *(f"{axis}_centre" for axis in reader.place_columns))
    if outcome.clusters.sizes.size * reader.dimensions <= _VALUES_PER_PARTITION:
        centres = centres.hint("broadcast")
    radius = F.max(distance_to_centre(outcome.space, reader)).alias("radius")
    radii = members.join(centres, keys).groupBy(*keys).agg(radius, F.sum(CHECKSUM).alias("again"))
    both = table.join(radii, keys)
    return both.withColumn(CHECKSUM, F.col(CHECKSUM) + F.col("again")).drop("again")


def _coordinates(labelled: PointColumns) -> Iterator[tuple[str, Column]]:
    reader = labelled.reader
    names = [labelled.coordinates[0].name] if reader.is_array else reader.space.names
    for name, axis in zip(names, reader.place_columns, strict=True):
        for measure in MEASURES:
            yield f"{_flat_name(name, labelled)}_{measure}", F.col(f"{axis}_{measure}")


def _times(labelled: PointColumns) -> Iterator[tuple[str, Column]]:
    for (axis, *_), field in labelled.fields:
        if axis == TIME or (field.is_time and axis in labelled.reader.place_columns):
            start, end = (_as_time(F.col(f"{axis}_{bound}"), field) for bound in ("min", "max"))
            name = _flat_name(field.name, labelled)
            yield from [(f"{name}_start", start), (f"{name}_end", end)]
            yield f"{name}_duration", _duration(axis, field)


def _as_time(seconds: Column, field: Field) -> Column:
    if not field.is_time:
        return seconds
    if isinstance(field.kind, T.TimestampNTZType | T.DateType):
        return F.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'") + _interval(_microseconds(seconds))
    return F.timestamp_micros(_microseconds(seconds))


def _duration(axis: str, field: Field) -> Column:
    start, end = F.col(f"{axis}_min"), F.col(f"{axis}_max")
    return _interval(_microseconds(end) - _microseconds(start)) if field.is_time else end - start


def _microseconds(seconds: Column) -> Column:
    return F.rint(seconds * 1e6).cast("long")


def _interval(microseconds: Column) -> Column:
    return F.expr("INTERVAL '0 00:00:00.000001' DAY TO SECOND") * microseconds


def _flat_name(name: str, labelled: PointColumns) -> str:
    """Spark would take `geometry.x_centre` for a field of a struct."""
    return name if name in labelled.table.columns else re.sub(r"[.\[]", "_", name).replace("]", "")
