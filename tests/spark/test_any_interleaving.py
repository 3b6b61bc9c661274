"""Whatever happens to the input and to Spark's caches, and in any order, no label is ever wrong."""

import itertools
import shutil

import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import slabscan
from slabscan.cli import main
from slabscan.progress import Progress

from .. import oracle
from ..strategies import randoms
from .changing import CHANGED, read_points, unless_changed, write_points
from .frames import conf

EPS, MIN_PTS, SLABS = 1.5, 4, 3
# Each step runs Spark jobs, so there are few, and a failure is not shrunk.
pytestmark = pytest.mark.slow

FEW_STEPS = settings(max_examples=2, stateful_step_count=7, phases=[Phase.generate])
CHANGES = (
    "move a point",
    "move all points",
    "copy a point",
    "reorder",
    "add a file",
    "drop a file",
)


def new_points(random, count):
    """On a lattice, so that a changed row often lands on a point that had a label."""
    return random.integers([30, 12], size=(count, 2)).astype(float)


def right_labels(points):
    labels, is_core = oracle.dbscan(points, EPS, MIN_PTS)
    return dict(zip(map(tuple, points), zip(labels, is_core, strict=True), strict=True))


class Files:
    def __init__(self, directory, random):
        self.directory, self.random, self.names = directory, random, itertools.count()
        for _ in range(3):
            self.change("add a file")

    def change(self, how):
        files = sorted(self.directory.glob("[0-9]*.parquet"))
        if how == "add a file" or len(files) < 2:
            write_points(
                self.directory / f"{next(self.names)}.parquet", new_points(self.random, 50)
            )
            return
        file = files[self.random.integers(len(files))]
        if how == "drop a file":
            file.unlink()
            return
        points = read_points(file)
        if how == "reorder":
            points = self.random.permutation(points)
        elif how == "copy a point":
            points[0] = points[1]
        else:
            moved = 1 if how == "move a point" else len(points)
            points[:moved] = new_points(self.random, moved)
        write_points(file, points)


def machine_for_dataframes(spark, directory, way, seen):
    class Machine(RuleBasedStateMachine):
        @initialize(random=randoms)
        def start(self, random):
            self.files = Files(directory, random)
            spark.sql(
                f"CREATE TABLE changing (x double, y double) USING parquet LOCATION '{directory}'"
            )
            self.fit()
            if not seen:  # so that both outcomes occur, whichever steps are drawn
                self.no_label_is_wrong()
                self.change_files("move all points", forget=False)

        @rule()
        def fit(self):
            spark.catalog.refreshTable("changing")
            df = spark.table("changing").where("x >= 0")
            df = df.repartition(3) if way == "joined by coordinates" else df
            slabs = None if way.endswith("driver") else SLABS
            found = slabscan.fit(df, ["x", "y"], eps=EPS, min_pts=MIN_PTS, slabs=slabs)
            assert found.summary.row_access == way
            found.rows.createOrReplaceTempView("labelled")
            self.right, self.count = right_labels(read_points(directory)), found.summary.rows
            self.has_changed = False

        @rule(how=st.sampled_from(CHANGES), forget=st.booleans())
        def change_files(self, how, forget):
            self.files.change(how)
            self.has_changed = True
            if forget:
                spark.catalog.clearCache()

        @rule(x=st.integers(0, 30))
        def insert(self, x):
            spark.sql(f"INSERT INTO changing VALUES ({x}, 5)")
            self.has_changed = True

        @rule(release=st.booleans())
        def clear_caches(self, release):
            slabscan.release() if release else spark.catalog.clearCache()

        @invariant()
        def no_label_is_wrong(self):
            rows = unless_changed(spark.table("labelled").collect)
            seen.append(rows is not None)
            if not self.has_changed:
                assert len(rows) == self.count
            for x, y, *label in rows or ():
                assert tuple(label) == self.right[x, y]

        def teardown(self):
            slabscan.release()
            spark.catalog.dropTempView("labelled")
            spark.sql("DROP TABLE IF EXISTS changing")
            shutil.rmtree(directory, ignore_errors=True)

    return Machine


@pytest.fixture
def _several_label_partitions(monkeypatch):
    monkeypatch.setattr("slabscan.rows.labels.LEAST_ROWS_PER_PARTITION", 10)
    monkeypatch.setattr("slabscan.rows.labels.ROWS_PER_PARTITION", 50)
    monkeypatch.setattr("slabscan.rows.joined.ROWS_PER_BUCKET", 10)
    monkeypatch.setattr("slabscan.rows.plain_parquet.PART_FILES", 1)


@pytest.mark.usefixtures("_several_label_partitions")
@pytest.mark.parametrize(
    ("way", "join"),
    [
        *itertools.product(
            ["joined by position", "joined by coordinates"], ["broadcast", "shuffle"]
        ),
        ("joined by coordinates, on the driver", "broadcast"),
    ],
)
def test_a_result(spark, tmp_path, monkeypatch, way, join):
    if join == "shuffle":
        monkeypatch.setattr("slabscan.rows.joined.MOST_BROADCAST_BYTES", 0)
    if way == "joined by position":  # which then gets the explicit repartition of a huge input
        monkeypatch.setattr("slabscan.rows.joined._DEFAULT_SHUFFLE_PARTITIONS", 1)
    seen = []
    with conf(spark, "spark.slabscan.driverRows", 1000):
        machine = machine_for_dataframes(spark, tmp_path / "points", way, seen)
        run_state_machine_as_test(machine, settings=FEW_STEPS)
    assert set(seen) == {True, False}


@pytest.mark.usefixtures("_several_label_partitions")
def test_the_job_with_arrow(spark, tmp_path, monkeypatch, capsys):
    """The job does all its steps in one call, so the changes come between its phases."""
    source, output, statuses = tmp_path / "points", tmp_path / "out", []
    flags = f"--columns x,y --eps {EPS} --min-pts {MIN_PTS} --slabs {SLABS} --overwrite"
    plain_phase = Progress.phase

    class Machine(RuleBasedStateMachine):
        @initialize(random=randoms)
        def start(self, random):
            self.files = Files(source, random)
            if not statuses:  # so that both outcomes occur, whichever steps are drawn
                self.run_job("write", "reorder", forget=False)
                self.run_job("write", "move all points", forget=False)

        @rule(
            phase=st.sampled_from(["write", "merge"]),
            how=st.sampled_from(CHANGES[:4]),
            forget=st.booleans(),
        )
        def run_job(self, phase, how, forget):
            right = right_labels(read_points(source))

            def disturbed_phase(progress, name, *more):
                if name == phase:
                    self.files.change(how)
                    if forget:
                        spark.catalog.clearCache()
                return plain_phase(progress, name, *more)

            monkeypatch.setattr(Progress, "phase", disturbed_phase)
            statuses.append(main(f"cluster --input {source} --output {output} {flags}".split()))
            printed = capsys.readouterr()
            if statuses[-1]:
                assert CHANGED.search(printed.err)
                return
            assert "Parquet with Arrow" in printed.out
            for row in pq.read_table(output).to_pylist():
                assert (row["cluster"], row["is_core"]) == right[row["x"], row["y"]]

        def teardown(self):
            shutil.rmtree(source, ignore_errors=True)

    run_state_machine_as_test(Machine, settings=settings(FEW_STEPS, stateful_step_count=5))
    assert set(statuses) == {0, 2}
