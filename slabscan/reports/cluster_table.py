"""One row for each cluster: its size, core count, centre and bounds."""

import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..pipeline.outcome import CHECKSUM, Outcome

_MEASURES = {"centre": F.avg, "min": F.min, "max": F.max}
_SUMS = ("size", "core_points", CHECKSUM)


def cluster_table(outcome: Outcome) -> DataFrame:
    labelled, settings, reader = outcome.labelled, outcome.settings, outcome.labelled.reader
    cluster, is_core = labelled.users_columns[-2:]
    keys = {f"key{place}": value for place, value in enumerate(labelled.groups.values())}
    keys["cluster"] = F.col(cluster)
    members = labelled.rows.where(F.col(cluster) >= 0).select(
        *(value.alias(name) for name, value in keys.items()),
        F.col(is_core).alias("is_core"),
        labelled.checksum.alias("checksum"),
        *reader.coordinate_columns,
    )
    if reader.is_array:
        table = _of_vectors(members, list(keys))
        names = [_flat_name(labelled.coordinates[0].name, labelled.table.columns)]
    else:
        table = _of_columns(members, list(keys), reader.coordinate_columns, settings.metric)
        names = [_flat_name(name, labelled.table.columns) for name in reader.space.names]
    values = len(outcome.clusters.sizes) * (len(keys) + 3 + 3 * reader.dimensions)
    table = outcome.detach(table.orderBy(*keys), outcome.clusters.totals.clustered_checksum, values)
    measured = [f"{name}_{measure}" for name in names for measure in _MEASURES]
    ours = [settings.label_columns[0], f"{settings.prefix}size", f"{settings.prefix}core_points"]
    return table.toDF(*labelled.groups, *ours, *measured)


def _flat_name(name: str, columns: list[str]) -> str:
    """Spark would take `geometry.x_centre` for a field of a struct."""
    return name if name in columns else re.sub(r"[.\[]", "_", name).replace("]", "")


def _sums() -> list[Column]:
    sums = F.count("*"), F.count_if("is_core"), F.sum("checksum")
    return [value.alias(name) for value, name in zip(sums, _SUMS, strict=True)]


def _of_columns(members: DataFrame, keys: list[str], axes: list[str], metric: str) -> DataFrame:
    measures = [[measure(axis) for measure in _MEASURES.values()] for axis in axes]
    if metric == "haversine":
        measures[0][0], measures[1] = _on_globe(F.col("x0"), F.col("x1"))
    flat = (each for axis in measures for each in axis)
    named = (each.alias(f"measure{place}") for place, each in enumerate(flat))
    return members.groupBy(*keys).agg(*_sums(), *named)


def _on_globe(latitude: Column, longitude: Column) -> tuple[Column, list[Column]]:
    """The centre's latitude, and the longitude's centre and bounds.

    Across the date line the western bound is the larger number, as in GeoJSON.
    """
    north, east = F.radians(latitude), F.radians(longitude)
    x, y = F.avg(F.cos(north) * F.cos(east)), F.avg(F.cos(north) * F.sin(east))
    signed = (
        F.when(longitude > 180, longitude - 360)
        .when(longitude < -180, longitude + 360)
        .otherwise(longitude)
    )
    first_east, last_west = F.min(F.when(signed >= 0, signed)), F.max(F.when(signed < 0, signed))
    # The bounds leave out the wider gap: that around Greenwich or that around the date line.
    crosses = first_east - last_west > 360 - (F.max(signed) - F.min(signed))
    return F.degrees(F.atan2(F.avg(F.sin(north)), F.hypot(x, y))), [
        F.degrees(F.atan2(y, x)),
        F.when(crosses, first_east).otherwise(F.min(signed)),
        F.when(crosses, last_west).otherwise(F.max(signed)),
    ]


def _of_vectors(members: DataFrame, keys: list[str]) -> DataFrame:
    values = members.select(*keys, "is_core", "checksum", F.posexplode("x0").alias("axis", "value"))
    measures = [measure("value").alias(name) for name, measure in _MEASURES.items()]
    by_axis = values.groupBy(*keys, "axis").agg(*_sums(), *measures)
    in_order = F.array_sort(F.collect_list(F.struct("axis", *_MEASURES)))
    return by_axis.groupBy(*keys, *_SUMS).agg(*(in_order[name].alias(name) for name in _MEASURES))
