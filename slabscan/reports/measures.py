"""What Spark measures on the rows of each cluster."""

from functools import reduce
from operator import add

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..pipeline.outcome import CHECKSUM
from ..points.reader import TIME, WEIGHT, PointReader
from ..space import EARTH_RADIUS, Space

MEASURES = {"centre": F.avg, "min": F.min, "max": F.max}
_MOST_PLAIN_AXES = 16


def measured(members: DataFrame, keys: list[str], reader: PointReader) -> DataFrame:
    """The size, core_points, checksum and weight, and x0_centre, x0_min, x0_max and so on."""
    totals = {"size": F.count("*"), "core_points": F.count_if("is_core"), CHECKSUM: F.sum(CHECKSUM)}
    if reader.weight_name:
        totals[WEIGHT] = F.sum(WEIGHT)
    if reader.space.time:
        totals |= {f"{TIME}_min": F.min(TIME), f"{TIME}_max": F.max(TIME)}
    if reader.is_array:
        return _of_vectors(members, keys, totals)
    for axis in reader.place_columns:
        totals |= {f"{axis}_{name}": measure(axis) for name, measure in MEASURES.items()}
    if reader.space.metric == "haversine":
        totals["x0_centre"], longitudes = _on_globe(F.col("x0"), F.col("x1"))
        totals |= {f"x1_{name}": value for name, value in zip(MEASURES, longitudes, strict=True)}
    return members.groupBy(*keys).agg(*_named(totals))


def distance_to_centre(space: Space, reader: PointReader) -> Column:
    """In the unit of Eps, except that with haversine it is always metres on the ground."""
    if reader.is_array and space.metric != "haversine":
        return _between_vectors(space, F.col("x0"), F.col("x0_centre"))
    values, centre = (
        [
            F.col(f"x0{end}")[n] if reader.is_array else F.col(f"x{n}{end}")
            for n in range(len(space.names))
        ]
        for end in ("", "_centre")
    )
    if space.metric == "haversine":
        north, east = (F.sin(F.radians(values[n] - centre[n]) / 2) for n in (0, 1))
        narrowing = F.cos(F.radians(values[0])) * F.cos(F.radians(centre[0]))
        half_chord = F.sqrt(north * north + narrowing * east * east)
        return 2 * EARTH_RADIUS * F.asin(F.least(half_chord, F.lit(1.0)))
    if space.metric == "cosine" or len(values) > _MOST_PLAIN_AXES:
        return _between_vectors(space, F.array(*values), F.array(*centre))
    # Spark generates code for these, which it does not for functions on arrays.
    scale = space.scale or [1.0] * len(values)
    gaps = [F.abs(value - at) / unit for value, at, unit in zip(values, centre, scale, strict=True)]
    if space.metric == "chebyshev":
        return F.greatest(F.lit(0.0), *gaps)
    if space.metric == "manhattan":
        return reduce(add, gaps)
    return F.sqrt(reduce(add, (gap * gap for gap in gaps)))


def _between_vectors(space: Space, one: Column, other: Column) -> Column:
    if space.scale:
        scale = F.array(*map(F.lit, space.scale))
        one, other = (F.zip_with(each, scale, lambda a, b: a / b) for each in (one, other))
    if space.metric == "cosine":
        lengths = F.sqrt(_dot(one, one) * _dot(other, other))
        return F.greatest(1 - F.try_divide(_dot(one, other), lengths), F.lit(0.0))
    gaps = F.zip_with(one, other, lambda a, b: F.abs(a - b))
    if space.metric == "chebyshev":
        return F.array_max(gaps)
    return _sum(gaps) if space.metric == "manhattan" else F.sqrt(_dot(gaps, gaps))


def _dot(one: Column, other: Column) -> Column:
    return _sum(F.zip_with(one, other, lambda a, b: a * b))


def _sum(values: Column) -> Column:
    return F.aggregate(values, F.lit(0.0), lambda total, value: total + value)


def _named(values: dict[str, Column]) -> list[Column]:
    return [value.alias(name) for name, value in values.items()]


def _of_vectors(members: DataFrame, keys: list[str], totals: dict[str, Column]) -> DataFrame:
    values = members.select("*", F.posexplode("x0").alias("axis", "value"))
    measures = {name: measure("value") for name, measure in MEASURES.items()}
    by_axis = values.groupBy(*keys, "axis").agg(*_named(totals | measures))
    in_order = F.array_sort(F.collect_list(F.struct("axis", *MEASURES)))
    vectors = {f"x0_{name}": in_order[name] for name in MEASURES}
    return by_axis.groupBy(*keys).agg(*_named({name: F.max(name) for name in totals} | vectors))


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
