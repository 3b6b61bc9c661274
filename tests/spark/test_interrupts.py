"""Ctrl-C, SIGTERM and SIGKILL, while Spark starts, while it works, and during the commit."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from slabscan.files.storage import LocalPath

from ..commits import local_files
from .servers import environment, wait_for

# Eps 1 finds three clusters, and Eps 100 one.
POINTS = "x\n0\n0.5\n10\n10.5\n20\n20.5\n"
CLUSTER = "cluster --input in.csv --columns x --min-pts 2 --output out.csv"
EXTRAS = "--clusters clusters --save-model model"
INTERRUPTED = "slabscan: interrupted; this run has saved no results.\n"

KILLED_AFTER_A_MOVE = """
import os, signal, sys
from slabscan.cli import run_program
from slabscan.files.storage import LocalPath

def move_and_die(source, target, move=LocalPath.move_to):
    move(source, target)
    if target.name == sys.argv[1]:
        os.killpg(0, signal.SIGKILL)

LocalPath.move_to = move_and_die
run_program(sys.argv[2:])
"""


def cluster_counts(command):
    return {
        pd.read_csv("out.csv")["cluster"].nunique(),
        len(pd.read_parquet("clusters")),
        command.summary("out.csv")["clusters"],
        command.summary("model")["clusters"],
    }


def processes_in(group):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


@contextmanager
def started(arguments, directory, temporary):
    """In a process group of its own, as a shell starts a command."""
    variables = environment(TMPDIR=str(temporary), SPARK_LOCAL_DIRS=str(temporary))
    variables["SPARK_SUBMIT_OPTS"] = f"-Djava.io.tmpdir={temporary}"
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=directory,
        env=variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as job:
        try:
            yield job
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)


def runs(job, word):
    with suppress(psutil.NoSuchProcess):
        children = psutil.Process(job.pid).children(recursive=True)
        return any(word in child.cmdline() for child in children)


MOMENTS = {
    "launcher": lambda job, _: runs(job, "org.apache.spark.launcher.Main"),
    "jvm": lambda job, _: runs(job, "-cp") and not runs(job, "org.apache.spark.launcher.Main"),
    "context": lambda _, home: any(home.glob("tmp/blockmgr-*")),
    "claimed": lambda _, home: any(home.glob("work/.out.csv.slabscan-*")),
    "writing": lambda _, home: any(home.glob("work/.out.csv.slabscan-*/parts")),
}


@pytest.mark.processes
@pytest.mark.parametrize(
    ("moment", "send", "number"),
    [
        ("launcher", os.killpg, signal.SIGINT),
        ("jvm", os.killpg, signal.SIGINT),
        ("jvm", os.kill, signal.SIGTERM),
        ("jvm", os.killpg, signal.SIGTERM),
        ("context", os.killpg, signal.SIGINT),
        ("claimed", os.kill, signal.SIGTERM),
        ("writing", os.killpg, signal.SIGINT),
    ],
)
def test_a_signal_before_the_commit_leaves_nothing(tmp_path, moment, send, number):
    work, temporary = tmp_path / "work", tmp_path / "tmp"
    work.mkdir()
    temporary.mkdir()
    (work / "in.csv").write_text(POINTS)
    with started(f"-m slabscan {CLUSTER} {EXTRAS} --eps 1".split(), work, temporary) as job:
        wait_for(lambda: MOMENTS[moment](job, tmp_path))
        send(job.pid, number)
        assert job.wait() == 130
        assert processes_in(job.pid) == []
        assert [line for line in job.stderr if "Compiling" not in line] == [INTERRUPTED]
    assert [path.name for path in work.iterdir()] == ["in.csv"]
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_commit_lets_it_finish(command, monkeypatch, number):
    def move_and_signal(source, target, move=LocalPath.move_to):
        move(source, target)
        signal.raise_signal(number)

    Path("in.csv").write_text(POINTS)
    command(f"{CLUSTER} {EXTRAS} --eps 1")
    monkeypatch.setattr(LocalPath, "move_to", move_and_signal)
    command(f"{CLUSTER} {EXTRAS} --eps 100 --overwrite")
    assert cluster_counts(command) == {1}
    assert not list(Path().glob(".*"))


def test_an_interrupt_that_a_library_swallows_still_prevents_the_commit(command, monkeypatch):
    def swallow_an_interrupt(*_):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)

    Path("in.csv").write_text(POINTS)
    command(f"{CLUSTER} --eps 1")
    before = local_files(".")
    monkeypatch.setattr("slabscan.commands.job.compile_meanwhile", swallow_an_interrupt)
    assert command(f"{CLUSTER} --eps 100 --overwrite", status=130).endswith(INTERRUPTED)
    assert local_files(".") == before


@pytest.mark.processes
@pytest.mark.parametrize(("last_move", "clusters"), [("old", 3), ("model", 1)])
def test_the_next_run_recovers_a_killed_commit_without_overwrite(
    command, tmp_path_factory, last_move, clusters
):
    Path("in.csv").write_text(POINTS)
    command(f"{CLUSTER} {EXTRAS} --eps 1")
    flags = f"{CLUSTER} {EXTRAS} --eps 100 --overwrite".split()
    arguments = ["-c", KILLED_AFTER_A_MOVE, last_move, *flags]
    with started(arguments, command.directory, tmp_path_factory.mktemp("killed")) as job:
        assert job.wait() == -signal.SIGKILL
    assert not Path("out.csv").exists()
    assert "exists already" in command(f"{CLUSTER} --eps 1", status=2)
    assert cluster_counts(command) == {clusters}
    assert not list(Path().glob(".*"))
