"""A run that dies at any step of the swap leaves one whole output, the old or the new."""

import itertools
from contextlib import suppress
from pathlib import Path

import pytest

from slabscan.files.outputs import Output
from slabscan.files.storage import LocalPath


class Killed(Exception):
    pass


def staged_output(place, content):
    output = Output("--output", LocalPath(place), is_file=False)
    for part in ("part-0", "part-1"):
        output.staged.child(part).write(content)
    return output


@pytest.mark.parametrize("last_step", range(12))
def test_a_killed_swap_is_recovered(tmp_path, monkeypatch, last_step):
    place, steps = tmp_path / "out", itertools.count()
    staged_output(place, b"old").commit({"slabscan": "old"})
    output = staged_output(place, b"new")

    def dying(operation):
        def step(*arguments):
            if next(steps) >= last_step:
                raise Killed
            return operation(*arguments)

        return step

    with monkeypatch.context() as patches:
        for name in ("write", "move_to", "delete"):
            patches.setattr(LocalPath, name, dying(getattr(LocalPath, name)))
        with suppress(Killed):
            output.commit({"slabscan": "new"})
    Output("--output", LocalPath(place), is_file=False).check([], overwrite=True)
    assert [part.read_bytes() for part in place.glob("part-*")] in ([b"old"] * 2, [b"new"] * 2)
    assert (place / "_SUCCESS").exists()
    staged_output(place, b"rerun").commit({"slabscan": "rerun"})
    assert (place / "part-0").read_bytes() == b"rerun"


def test_only_abandoned_staging_is_cleared_away(tmp_path):
    running = staged_output(tmp_path / "out", b"under way")
    Path(tmp_path, ".out.slabscan-1000000000-0123abcd").mkdir()
    Output("--output", LocalPath(tmp_path / "out"), is_file=False).clean_up()
    assert list(tmp_path.iterdir()) == [running.staging.path]
