"""One row for each cluster: its size, core count, centre and bounds."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..pipeline.source import Source
from ..settings import Settings

_MEASURES = {"centre": F.avg, "min": F.min, "max": F.max}


def cluster_table(labelled: Source, settings: Settings) -> DataFrame:
    """Takes labelled rows, whose last two columns are ours."""
    cluster, is_core = labelled.last_columns(2)
    groups = [*labelled.group_columns.values(), cluster]
    members = labelled.rows.where(F.col(cluster) >= 0)
    counts = [F.count("*").alias("size"), F.count_if(is_core).alias("core_points")]
    if labelled.layout.is_array:
        table = _of_vectors(members, groups, counts, is_core)
        names = [labelled.coordinate_names[0].removesuffix("[0]")]
    else:
        measures = [
            [measure(axis) for measure in _MEASURES.values()]
            for axis in labelled.layout.coordinates
        ]
        if settings.metric == "haversine":
            measures[0][0], measures[1] = _on_globe(F.col("x0"), F.col("x1"))
        table = members.groupBy(*groups).agg(*counts, *(each for axis in measures for each in axis))
        names = list(labelled.coordinate_names)
    measured = [f"{name}_{measure}" for name in names for measure in _MEASURES]
    ours = [settings.label_columns[0], f"{settings.prefix}size", f"{settings.prefix}core_points"]
    return table.orderBy(*groups).toDF(*labelled.group_columns, *ours, *measured)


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


def _of_vectors(
    members: DataFrame, groups: list[str], counts: list[Column], is_core: str
) -> DataFrame:
    values = members.select(*groups, is_core, F.posexplode("x0").alias("axis", "value"))
    measures = [measure("value").alias(name) for name, measure in _MEASURES.items()]
    by_axis = values.groupBy(*groups, "axis").agg(*counts, *measures)
    in_order = F.array_sort(F.collect_list(F.struct("axis", *_MEASURES)))
    return by_axis.groupBy(*groups, "size", "core_points").agg(
        *(in_order[name] for name in _MEASURES)
    )
