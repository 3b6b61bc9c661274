"""Every way of row access gives the oracle's labels, and Arrow reads what Spark would."""

import datetime
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

import slabscan
from slabscan.engine.caches import Caches
from slabscan.engine.records import ROW_BYTES
from slabscan.engine.resources import Resources
from slabscan.engine.session import is_classic
from slabscan.engine.spark_shuffle import SparkShuffle
from slabscan.points.columns import find_point_columns
from slabscan.points.fingerprints import fingerprint_sql, fingerprints_of
from slabscan.points.table import Table
from slabscan.rows import lookup_table
from slabscan.rows.arrow_files import ArrowFiles
from slabscan.rows.labels import LabelPartitioner, Labels

from .. import oracle
from ..scenes import blobs_in_noise
from .frames import assert_labels, conf, table

POINTS = blobs_in_noise(0, 900).round(1)
RIGHT = oracle.dbscan(POINTS, 2, 5)
CLUSTER = "cluster --columns x0,x1 --eps 2 --min-pts 5 --output out"


@pytest.mark.parametrize(
    ("step", "way"),
    [
        ("whole", "position"),
        ("renamed and filtered", "position"),
        ("joined", "position"),
        ("view", "position"),
        ("sorted", "coordinates"),
        ("cached", "coordinates"),
        ("doubled", "coordinates"),
        ("distinct", "coordinates"),
    ],
)
@pytest.mark.slow
def test_parquet_that_is_split_otherwise_at_a_later_action(spark, tmp_path, step, way):
    table(POINTS).to_parquet(tmp_path / "a b.parquet", row_group_size=50)
    df = spark.read.parquet(str(tmp_path))
    df.createOrReplaceTempView("points")
    df = {
        "whole": lambda: df,
        "renamed and filtered": lambda: df.selectExpr("id", "x0 * 1 AS x0", "x1").where("id >= 0"),
        "joined": lambda: df.join(F.broadcast(spark.range(900)), "id"),
        "view": lambda: spark.table("points"),
        "sorted": lambda: df.repartition(3).where("id >= 0").orderBy("x1"),
        "cached": lambda: df.cache().where("id >= 0"),
        "doubled": lambda: df.union(df),
        "distinct": lambda: df.union(df).distinct(),
    }[step]()
    found = slabscan.fit(df, ["x0", "x1"], eps=2, min_pts=10 if step == "doubled" else 5, slabs=2)
    with conf(spark, "spark.sql.files.maxPartitionBytes", "4k"):
        assert_labels(found.rows.distinct(), *RIGHT)
    spark.catalog.clearCache()
    hides_files = step in ("joined", "view") and not is_classic(spark)
    assert found.summary.row_access == f"joined by {'coordinates' if hides_files else way}"


def test_python_hashes_as_spark_does(spark):
    values = np.array([[0, -0.0, 1], [1e100, 5e-324, -3.25], [2**52, 0.1, -1e-9]])
    df = spark.createDataFrame(values.tolist(), ["a", "b", "c"]).withColumn("v", F.array("b", "c"))
    hashes = df.selectExpr(fingerprint_sql("abc"), fingerprint_sql("av")).collect()
    assert hashes == [(each, each) for each in fingerprints_of(values + 0.0).tolist()]


def tables_of(buckets, fingerprints, codes):
    labels = Labels(0, buckets.astype(np.int32), fingerprints, codes.astype(np.int32)[:, None])
    build = lookup_table.build_tables(LabelPartitioner(1), attrgetter("codes"), iter([labels]))
    return pa.Table.from_batches(build)


@pytest.mark.parametrize("rows", [1, 10**9])
def test_records_larger_than_a_row_pass_a_shuffle_and_a_cache(spark, rows):
    values = np.random.default_rng(0).integers(2**62, size=(3, ROW_BYTES // 7))
    sent = [Labels(n, np.empty(0), each, np.empty(0)) for n, each in enumerate(values)]
    with Caches.for_rows(rows, heap=1 << 30) as caches:
        kept, first = SparkShuffle.of(spark, sent).process(2, iter).keep(Labels, caches)
        assert kept.rows.storageLevel.useMemory == (rows == 1)
        again = kept.then((Labels,), iter).collect(Labels)
    for found in (first, again):
        ordered = sorted(found, key=attrgetter("partition"))
        assert np.array_equal([each.fingerprints for each in ordered], values)


def test_a_lookup_table_finds_each_of_its_labels_and_no_other(spark):
    random = np.random.default_rng(0)
    buckets = np.repeat(np.arange(40), [*range(1, 40), 20_000])
    fingerprints = random.integers(-(2**63), 2**63, len(buckets))
    fingerprints[:4] = 0, -1, 2**63 - 1, -(2**63)
    codes = random.choice([-2, 0, 1, 2**31 - 1], len(buckets))
    twice = (np.tile(values, 2) for values in (buckets, fingerprints, codes))
    tables = spark.createDataFrame(tables_of(*twice).to_pylist(), lookup_table.schema_of(1))
    known = list(zip(buckets.tolist(), fingerprints.tolist(), codes.tolist(), strict=True))
    unknown = [(bucket, fingerprint ^ 2**40, None) for bucket, fingerprint, _ in known]
    rows = spark.createDataFrame(known + unknown, "bucket int, fingerprint long, right int")
    found = lookup_table.with_codes(rows.join(tables.hint("broadcast"), "bucket"), 0)
    found = found.withColumnRenamed("code0", "code")
    assert found.where("code <=> right").count() == 2 * len(known)


@pytest.mark.parametrize("step", [1, 2**16, 2**32, 2**48, 0x9E3779B9])
def test_fingerprints_with_a_pattern_find_slots_too(step):
    """Among billions of random fingerprints, every pattern occurs in a few."""
    random = np.random.default_rng(0).integers(-(2**63), 2**63, (50, 1000))
    random[:, :3] = (
        (np.arange(150, dtype=np.uint64) * np.uint64(step)).view(np.int64).reshape(50, 3)
    )
    tables = tables_of(np.arange(50).repeat(1000), random.ravel(), np.arange(50_000))
    codes = tables["slots0"].combine_chunks().flatten().to_numpy().astype(np.int32)
    assert sorted(codes[codes >= 0]) == list(range(50_000))


def test_one_fingerprint_with_two_labels_is_an_error():
    with pytest.raises(slabscan.SlabscanError, match="same 64-bit hash"):
        tables_of(np.zeros(2), np.array([5, 5]), np.array([0, 2]))


def assert_as_spark_reads_it(spark, command, *paths):
    written = spark.read.parquet(str(command.directory / "out")).drop("cluster", "is_core")
    read = spark.read.parquet(*(str(command.directory / path) for path in paths))
    as_text = (rows.select(F.to_json(F.struct("*")).alias("row")) for rows in (written, read))
    assert written.schema == read.schema
    assert_df_equality(*as_text, ignore_row_order=True)


@pytest.fixture
def directory(command):
    Path("in").mkdir()
    return Path("in")


def test_many_small_files_and_one_without_coordinates(spark, command, directory, monkeypatch):
    monkeypatch.setattr("slabscan.rows.plain_parquet.PART_FILES", 10)
    for first in range(0, 900, 30):
        table(POINTS)[first : first + 30].to_parquet(f"in/{first:03}.parquet", index=False)
    table(np.full((1, 2), np.nan)).assign(id=900).to_parquet("in/900.parquet", index=False)
    command(f"{CLUSTER} --input in --slabs 2")
    assert (command.summary()["row_access"], command.summary()["missing"]) == (
        "Parquet with Arrow",
        1,
    )
    assert len(list(Path("out").glob("part-*"))) == 4
    assert pq.read_table("out")["cluster"].to_pylist() == [*RIGHT[0], None]


def test_a_summary_file_beside_the_parts(spark, command, directory):
    table(POINTS).to_parquet("in/a.parquet")
    pq.read_metadata("in/a.parquet").write_metadata_file("in/_metadata")
    command(f"{CLUSTER} --input in")
    assert_as_spark_reads_it(spark, command, "in")


def test_a_file_that_is_listed_twice(spark, command, directory):
    table(POINTS).to_parquet("in/a.parquet")
    Path("in/b.parquet").symlink_to("a.parquet")
    command(f"{CLUSTER} --input in/*.parquet")
    assert_as_spark_reads_it(spark, command, "in/a.parquet", "in/b.parquet")
    command(f"{CLUSTER} --overwrite --input {{in,in/a.parquet}}")
    assert_as_spark_reads_it(spark, command, "in", "in/a.parquet")


@pytest.mark.parametrize("columns", ["x0,x1", "tensor", "x0,duration"])
def test_types_that_only_arrow_knows(spark, command, directory, columns):
    rows = pa.table(table(POINTS))
    rows = rows.append_column("tensor", pa.FixedShapeTensorArray.from_numpy_ndarray(POINTS))
    rows = rows.append_column("duration", pa.array(range(900), pa.duration("s")))
    pq.write_table(rows, "in/a.parquet")
    command(f"{CLUSTER} --input in --columns {columns}")
    assert_as_spark_reads_it(spark, command, "in")
    points = np.column_stack([POINTS[:, 0], range(900)]) if "duration" in columns else POINTS
    assert_labels(spark.read.parquet(str(Path("out").resolve())), *oracle.dbscan(points, 2, 5))


@pytest.mark.parametrize("kind", ["timestamp", "timestamp_ntz", "date"])
def test_arrow_and_spark_read_the_same_times_and_groups(spark, tmp_path, kind):
    times = f"cast(timestamp_micros(nullif(id, 7) * 40000000001 - 3000000000000) AS {kind}) t"
    groups = "nullif(id % 3 - 1, 0) * 5000000000 g"
    spark.range(200).selectExpr(times, groups).write.parquet(str(tmp_path / "in"))
    stored = Table(
        spark.read.parquet(str(tmp_path / "in")), parquet_files=(*tmp_path.glob("in/part*"),)
    )
    columns = find_point_columns(stored, ["t"], ["g"])
    files = ArrowFiles.if_possible(columns, Resources(spark), target=None)
    by_arrow = pa.Table.from_batches(files.collect_arrow()).select(columns.points.columns)
    by_spark = [row.asDict() for row in columns.points.collect()]
    assert sorted(map(str, by_arrow.to_pylist())) == sorted(map(str, by_spark))


def test_bytes_that_fail_their_checksum(spark, command, tmp_path):
    rows = spark.createDataFrame(table(POINTS, note=[f"note {n}" for n in range(900)]))
    rows.coalesce(1).write.parquet(str(tmp_path / "in"), compression="none")
    (file,) = Path("in").glob("part-*")
    file.write_bytes(file.read_bytes().replace(b"note 450", b"NOTE 450"))
    assert "does not match its checksums" in command(f"{CLUSTER} --input in", status=2)
    assert not Path("out").exists()


def test_early_times_that_an_old_spark_wrote(spark, command, directory):
    early = pa.array([datetime.datetime(1500, 1, 2)] * 900, pa.timestamp("us"))
    rows = pa.table(table(POINTS)).append_column("t", early)
    rows = rows.replace_schema_metadata({"org.apache.spark.version": "3.0.1"})
    pq.write_table(rows, "in/a.parquet", use_deprecated_int96_timestamps=True)
    command(f"{CLUSTER} --input in")
    assert_as_spark_reads_it(spark, command, "in")


def test_a_hidden_directory_is_no_input(command):
    for name in ("in/day=1", "in/.day=1.tmp"):
        Path(name).mkdir(parents=True)
        table(POINTS).to_csv(f"{name}/a.csv", index=False)
    command(f"{CLUSTER} --input in")
    assert command.summary()["rows"] == 900


@pytest.mark.parametrize(("output", "writer"), [("out", "parquet"), ("out.csv", "csv")])
def test_an_output_that_the_driver_cannot_see_replaces_nothing(
    spark, command, monkeypatch, output, writer
):
    table(POINTS).to_parquet("in.parquet")
    flags = f"{CLUSTER} --input in.parquet --option mergeSchema=true --overwrite --output {output}"
    command(flags)
    writers = type(spark.range(1).write)
    write = getattr(writers, writer)

    def write_elsewhere(self, path, **options):
        """The driver is left with what it would see if each executor had a disk of its own."""
        write(self, path, **options)
        for part in Path(path.removeprefix("file://")).glob("part-*"):
            part.unlink()

    monkeypatch.setattr(writers, writer, write_elsewhere)
    assert "all executors share" in command(f"{flags} --eps 9", status=1)
    assert command.summary(output)["eps"] == 2
