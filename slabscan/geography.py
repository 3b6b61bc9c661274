"""Catches the mistakes with latitude and longitude that would otherwise pass unseen."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .errors import InputError

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LATITUDE = {"lat", "lats", "latitude"}
_LONGITUDE = {"lon", "lons", "lng", "long", "longitude"}
# Arrays with such names usually come from GeoJSON, which has longitude first.
_POSITION = {"coordinates", "coordinate", "coords", "coord", "geometry", "geom", "point"}
_POSITION |= {"position", "location", "xy"}
# A radius of this many degrees was meant in metres. Without a scale, more is left to the user.
MOST_DEGREES, _MOST_UNSCALED_DEGREES = 10, 90
_ADD_A_METRIC = (
    "degrees are not distances. Add --metric haversine and give Eps in metres, or "
    "--metric euclidean if you do mean degrees."
)


class Degrees(NamedTuple):
    """The names of the two."""

    latitude: str
    longitude: str


def find_degrees(names: Sequence[str]) -> Degrees | None:
    latitudes = [name for name in names if _is_named(name, _LATITUDE, _LONGITUDE)]
    longitudes = [name for name in names if _is_named(name, _LONGITUDE, _LATITUDE)]
    if latitudes and longitudes:
        return Degrees(latitudes[0], longitudes[0])
    # Within a word, as in sitelat and sitelong, only the same rest of the name tells.
    by_rest = {rest: name for name in names for rest in _without(name, _LONGITUDE)}
    pairs = ((name, by_rest.get(rest)) for name in names for rest in _without(name, _LATITUDE))
    return next((Degrees(name, other) for name, other in pairs if other), None)


def check_column_names(
    names: Sequence[str], metric: str | None, declared: Degrees | None = None
) -> None:
    """`declared` are the axes of a point, which need no telling names."""
    degrees = declared or find_degrees(names)
    if metric is None and degrees:
        verb = "are" if declared else "look like"
        raise InputError(
            f"'{degrees.latitude}' and '{degrees.longitude}' {verb} latitude and longitude, and "
            + _ADD_A_METRIC
        )
    if metric != "haversine" or len(names) < 2:
        return
    if degrees and set(degrees) != set(names[:2]):
        raise InputError(
            "Haversine takes latitude and longitude before any other column. "
            f"Begin the columns with {degrees.latitude},{degrees.longitude}."
        )
    if degrees.longitude == names[0] if degrees else _look_swapped(*names[:2]):
        raise InputError(
            f"Haversine takes latitude first, but '{names[0]}' and '{names[1]}' look swapped. "
            f"Give the columns as {names[1]},{names[0]}, or rename them if they are not."
        )


def check_array_name(name: str, metric: str | None) -> None:
    """An array does not say which of its elements is the latitude."""
    letters = re.sub("[^a-z]", "", name.lower())
    is_longitude_first = re.search("(lon|lng)g?(itude)?lat", letters)
    is_latitude_first = re.search("lat(itude)?(lon|lng)", letters)
    if metric is None and (is_longitude_first or is_latitude_first):
        raise InputError(f"'{name}' looks like latitude and longitude, and {_ADD_A_METRIC}")
    is_doubtful = _words(name) & _POSITION and not is_latitude_first
    if metric == "haversine" and (is_longitude_first or is_doubtful):
        raise InputError(
            f"Haversine takes latitude first, but '{name}' may have longitude first, as GeoJSON "
            f"does. If so, give the columns as {name}[1],{name}[0]; if not, as {name}[0],{name}[1]."
        )


def check_radius_in_degrees(degrees: Degrees, radius: float, is_scaled: bool) -> None:
    """For a metric that takes degrees as they are."""
    if radius >= (MOST_DEGREES if is_scaled else _MOST_UNSCALED_DEGREES):
        raise InputError(
            f"Eps reaches {radius:g} degrees on '{degrees.latitude}' and '{degrees.longitude}', "
            "because only haversine takes metres. Use --metric haversine, or give Eps and any "
            "scale in degrees."
        )


def not_degrees(names: Sequence[str], latitude: float, longitude: float) -> InputError:
    """Takes the values that lie farthest from zero, of which one is out of its range."""
    if abs(latitude) <= 90:
        return InputError(
            f"Column '{names[1]}' holds {longitude:g}, which is no longitude. "
            "Haversine takes degrees; correct such values or leave them empty."
        )
    remedy = (
        f"Latitude comes first: if these are swapped, give the columns as {names[1]},{names[0]}."
        if abs(latitude) <= 360 and abs(longitude) <= 90
        else "Haversine takes degrees; for projected coordinates use --metric euclidean."
    )
    return InputError(f"Column '{names[0]}' holds {latitude:g}, which is no latitude. {remedy}")


def _look_swapped(first: str, second: str) -> bool:
    is_x_then_y = _is_named(first, {"x"}, {"y"}) and _is_named(second, {"y"}, {"x"})
    return (
        is_x_then_y
        or _is_named(first, _LONGITUDE, _LATITUDE)
        or _is_named(second, _LATITUDE, _LONGITUDE)
    )


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORDS.findall(name)}


def _is_named(name: str, these: set[str], not_those: set[str]) -> bool:
    words = _words(name)
    return bool(words & these) and not words & not_those


def _without(name: str, words: set[str]) -> set[tuple[str, str]]:
    """What stands before and after each of the words in the name."""
    name = name.lower()
    found = (match for word in words for match in re.finditer(word, name))
    return {(name[: match.start()], name[match.end() :]) for match in found}
