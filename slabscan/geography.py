"""Catches the mistakes with latitude and longitude that would otherwise pass unseen."""

import re
from collections.abc import Sequence

from .errors import InputError

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LATITUDE = {"lat", "lats", "latitude"}
_LONGITUDE = {"lon", "lons", "lng", "long", "longitude"}


def check_column_names(columns: Sequence[str], metric: str | None) -> None:
    latitudes = [name for name in columns if _is_named(name, _LATITUDE, _LONGITUDE)]
    longitudes = [name for name in columns if _is_named(name, _LONGITUDE, _LATITUDE)]
    if metric is None and latitudes and longitudes:
        raise InputError(
            f"'{latitudes[0]}' and '{longitudes[0]}' look like latitude and longitude, and degrees "
            "are not distances. Add --metric haversine and give Eps in metres, or "
            "--metric euclidean if you do mean degrees."
        )
    if metric != "haversine" or len(columns) < 2:
        return
    is_misplaced = len(columns) > 2 and {*latitudes, *longitudes} & set(columns[2:])
    if not is_misplaced and (columns[0] in longitudes or columns[1] in latitudes):
        raise InputError(
            f"Haversine takes latitude first, but '{columns[0]}' and '{columns[1]}' look swapped. "
            f"Give the columns as {columns[1]},{columns[0]}."
        )
    if latitudes and longitudes and (columns[0] not in latitudes or columns[1] not in longitudes):
        raise InputError(
            "Haversine takes latitude and longitude before any other column. "
            f"Begin the columns with {latitudes[0]},{longitudes[0]}."
        )


def check_degrees(names: Sequence[str], latitude: float, longitude: float) -> None:
    """Takes the values that lie farthest from zero."""
    if abs(latitude) > 90:
        remedy = (
            f"Latitude comes first: if these are swapped, "
            f"give the columns as {names[1]},{names[0]}."
            if abs(latitude) <= 360 and abs(longitude) <= 90
            else "Haversine takes degrees; for projected coordinates use --metric euclidean."
        )
        raise InputError(f"Column '{names[0]}' holds {latitude:g}, which is no latitude. {remedy}")
    if abs(longitude) > 360:
        raise InputError(
            f"Column '{names[1]}' holds {longitude:g}, which is no longitude. "
            "Haversine takes degrees; correct such values or leave them empty."
        )


def _is_named(name: str, these: set[str], not_those: set[str]) -> bool:
    words = {word.lower() for word in _WORDS.findall(name)}
    return bool(words & these) and not words & not_those
