import pytest

from slabscan.errors import in_python_terms
from slabscan.names import references, unique_names

COLUMNS = ["id", "e0", "e1", "e2", "a.b", "Location", "e*", "2-3"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("E1", ["e1"]),
        ("2", ["e0"]),
        ("e0..e2", ["e0", "e1", "e2"]),
        ("e2:e1", ["e2", "e1"]),
        ("2-4", ["e0", "e1", "e2"]),
        ("e?", ["e0", "e1", "e2", "e*"]),
        ("e*", ["e*"]),
        ("2-3", ["2-3"]),
        ("a.b", ["a.b"]),
        ("a.b.c[2]", ["a.b.c[2]"]),
        ("location.lat", ["Location.lat"]),
        ("e0..e9", []),
        ("9", []),
    ],
)
def test_what_a_name_stands_for(name, meant):
    assert [each.name(COLUMNS) for each in references(name, COLUMNS)] == meant


def test_repeated_names_are_numbered():
    assert unique_names(["a", "A", "a_2", "b", "b"], keeping=[4]) == ["a", "A_3", "a_2", "b_2", "b"]


def test_flags_become_keywords_but_the_users_text_does_not():
    message = "'--metric' is odd. Add --metric haversine, --slabs 4 or --scale."
    assert in_python_terms(message) == (
        "'--metric' is odd. Add metric=\"haversine\", slabs=4 or `scale`."
    )
