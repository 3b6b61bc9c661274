"""A job's outputs are all old or all new, and nothing that others wrote is lost."""

import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from slabscan.errors import InputError, SlabscanError
from slabscan.files.commit import Replacement, refuse_unfinished
from slabscan.files.storage import LocalPath

from .commits import (
    FILES,
    assert_never_misleads,
    finish,
    local_files,
    outputs_in,
    recover_through,
    staged,
    visible,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def root(tmp_path):
    return LocalPath(tmp_path / "root")


@pytest.fixture
def new(tmp_path):
    finish(staged(LocalPath(tmp_path / "reference"), "new"), "new")
    return local_files(tmp_path / "reference")


def start_again(root, has_old=True):
    root.delete()
    if has_old:
        finish(staged(root, "old"), "old")
    return local_files(root.path)


def before_step(patches, step, action):
    steps = itertools.count()

    def counted(operation):
        def run(*arguments):
            if next(steps) == step:
                action()
            return operation(*arguments)

        return run

    for name in ("write", "move_to", "delete"):
        patches.setattr(LocalPath, name, counted(getattr(LocalPath, name)))


def is_killed_at(step, work, *arguments):
    """Do the work in a process that gets SIGKILL before that change to the files."""
    if (child := os.fork()) == 0:
        status = 1
        try:
            before_step(pytest.MonkeyPatch(), step, lambda: os.kill(os.getpid(), signal.SIGKILL))
            work(*arguments)
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def killed_commits(root, has_old=True):
    """Leave what a kill at each step leaves, and yield the files from before the run."""
    for step in itertools.count():
        old = start_again(root, has_old)
        if not is_killed_at(step, finish, staged(root, "new"), "new"):
            return
        yield old


@pytest.mark.parametrize("has_old", [True, False])
@pytest.mark.parametrize("flag", FILES)
@pytest.mark.slow
def test_a_kill_at_any_step_is_recovered_through_any_one_output(root, new, flag, has_old):
    are_new = []
    for old in killed_commits(root, has_old):
        assert_never_misleads(visible(local_files(root.path)), old, new)
        recover_through(root, flag)
        assert visible(local_files(root.path)) in (old, new)
        are_new.append(visible(local_files(root.path)) == new)
    assert are_new == sorted(are_new)
    assert set(are_new) == {False, True}
    assert local_files(root.path) == new


@pytest.mark.slow
def test_a_kill_at_any_step_of_the_recovery_is_recovered(root, new, tmp_path):
    flags = itertools.cycle(FILES)
    for old in killed_commits(root):
        shutil.rmtree(tmp_path / "killed", ignore_errors=True)
        shutil.copytree(root.path, tmp_path / "killed")
        for step in itertools.count():
            if not is_killed_at(step, recover_through, root, next(flags)):
                break
            assert_never_misleads(visible(local_files(root.path)), old, new)
            recover_through(root, next(flags))
            assert visible(local_files(root.path)) in (old, new)
            root.delete()
            shutil.copytree(tmp_path / "killed", root.path)


@pytest.mark.parametrize("flag", FILES)
@pytest.mark.slow
def test_a_late_recovery_leaves_a_later_run_alone(root, flag):
    for _ in killed_commits(root):
        recover_through(root, flag)
        finish(staged(root, "later", [flag]), "later")
        later = visible(local_files(root.path))
        for other in FILES:
            recover_through(root, other)
        assert visible(local_files(root.path)) == later


def test_an_error_at_any_step_says_which_outputs_are_in_place(root, new, monkeypatch):
    def fail():
        raise OSError("No space left on device")

    messages = set()
    for step in range(60):
        old, outputs = start_again(root), staged(root, "new")
        with monkeypatch.context() as patches:
            before_step(patches, step, fail)
            try:
                finish(outputs, "new")
                message = "done"
            except SlabscanError as error:
                message = "kept" if "earlier outputs are kept" in str(error) else "unfinished"
        if message == "unfinished":
            recover_through(root, "--output")
        assert visible(local_files(root.path)) == (old if message == "kept" else new)
        messages.add(message)
    assert messages == {"kept", "unfinished", "done"}


@pytest.mark.parametrize("has_old", [True, False])
@pytest.mark.parametrize("theirs", ["b/model/thesis.txt", "b/clusters", "a/out.csv"])
@pytest.mark.slow
def test_what_the_user_puts_there_after_a_kill_is_kept(root, new, theirs, has_old):
    file, refusals = root.path / theirs, 0
    for old in killed_commits(root, has_old):
        if root.child("/".join(theirs.split("/")[:2])).exists():
            continue
        file.parent.mkdir(exist_ok=True)
        file.write_text("own")
        try:
            recover_through(root, "--output")
        except InputError:
            refusals += 1
        assert file.read_text() == "own"
        file.unlink()
        recover_through(root, "--output")
        assert visible(local_files(root.path)) in (old, new)
    assert refusals


def test_a_copy_of_unfinished_outputs_never_touches_the_original(root, tmp_path):
    next(_ for _ in killed_commits(root) if not root.child("b/model").exists())
    before = local_files(root.path)
    shutil.copytree(root.path, tmp_path / "copy")
    with pytest.raises(InputError, match="under another path"):
        recover_through(LocalPath(tmp_path / "copy"), "--output")
    with pytest.raises(InputError, match="has not finished"):
        refuse_unfinished(root.child("b/model"))
    assert local_files(root.path) == local_files(tmp_path / "copy") == before


def test_recovery_waits_for_an_output_that_is_not_mounted(root, new, tmp_path):
    refusals = 0
    for old in killed_commits(root):
        (root.path / "a").rename(tmp_path / "unmounted")
        try:
            recover_through(root, "--save-model")
        except InputError:
            refusals += 1
        (tmp_path / "unmounted").rename(root.path / "a")
        for flag in FILES:
            recover_through(root, flag)
        assert visible(local_files(root.path)) in (old, new)
    assert refusals


@pytest.mark.parametrize("content", ["", "[]", '{"stamps": {}}'])
def test_a_damaged_record_is_refused(root, content):
    start_again(root)
    (root.path / "b/.model.slabscan-commit").write_text(content)
    with pytest.raises(InputError, match="damaged"):
        recover_through(root, "--save-model")


@pytest.mark.parametrize("overwrite", [True, False])
@pytest.mark.parametrize("leftovers", [["moving-in"], ["moving-out", "old/part-0"]])
def test_markers_of_the_first_release_lead_to_no_deletion(root, leftovers, overwrite):
    for name in ["model/thesis.txt", *(f".model.slabscan-{each}" for each in leftovers)]:
        root.child(f"b/{name}").write(b"")
    before = local_files(root.path)
    recover_through(root, "--save-model")
    with pytest.raises(InputError):
        outputs_in(root, ["--save-model"])[0].check([], overwrite)
    assert local_files(root.path) == before


@pytest.mark.parametrize(
    "theirs",
    ["b/clusters/notes.txt", "b/model/core_points/part-7", "a/out.csv.summary.json"],
)
def test_overwrite_spares_what_others_added(root, theirs):
    start_again(root)
    root.child(theirs).write(b"own")
    before = local_files(root.path)
    with pytest.raises(InputError, match=f"{Path(theirs).name}.* not written by slabscan"):
        finish(staged(root, "new"), "new")
    assert local_files(root.path) == before


def test_directories_of_the_first_release_are_replaced_unless_others_added_to_them(root, new):
    root.child("b/model/_summary.json").write(json.dumps({"slabscan": "0.1.0"}).encode())
    for name in ("_SUCCESS", "settings/part-00000-c000.txt", "settings/._SUCCESS.crc", "notes"):
        root.child(f"b/model/{name}").write(b"")
    with pytest.raises(InputError, match="notes"):
        finish(staged(root, "new"), "new")
    root.child("b/model/notes").delete()
    finish(staged(root, "new"), "new")
    assert local_files(root.path) == new


def test_a_summary_whose_output_is_gone_needs_no_overwrite(root):
    start_again(root)
    root.child("a/out.csv").delete()
    outputs_in(root, ["--output"])[0].check([], overwrite=False)


def test_only_abandoned_staging_is_cleared_away(root):
    (running,) = staged(root, "under way", ["--save-model"])
    (root.path / "b/.model.slabscan-1000000000-0123abcd").mkdir()
    outputs_in(root, ["--save-model"])[0].clean_up()
    assert root.child("b").children() == [running.staging]


@pytest.mark.parametrize("emptied", ["source", "target"])
def test_a_store_may_remove_an_empty_directory_during_the_recovery(tmp_path, monkeypatch, emptied):
    place = LocalPath(tmp_path / "out")
    replacement = Replacement(place, {place.uri: "1-00000000"}, {"new": {"part-0": 3}})
    empty, full = replacement.staging.child("new"), place
    if emptied == "target":
        empty, full = full, empty
    full.child("part-0").write(b"new")
    empty.path.mkdir(parents=True)
    looks = itertools.count(emptied == "target")

    def is_directory(location):
        if location == empty and next(looks) == 1:
            empty.path.rmdir()
        return location.path.is_dir()

    monkeypatch.setattr(LocalPath, "is_directory", is_directory)
    replacement.move_in("new")
    assert local_files(tmp_path) == {"out/part-0": b"new", "out/_SUCCESS": b""}
