import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from numpy.testing import assert_array_equal
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

from benchmarks.inputs import REAL_FILES, real_points
from slabscan.sklearn import DBSCAN

from .. import oracle
from ..scenes import blobs_in_noise
from .frames import assert_labels, labels_of, table

POINTS = blobs_in_noise(3, 1200).round()
RIGHT = oracle.dbscan(POINTS, 2, 6)
CLUSTER = "cluster --columns x0,x1 --eps 2 --min-pts 6"


@pytest.fixture
def read(spark, tmp_path):
    return lambda name="out": spark.read.parquet(str(tmp_path / name))


@pytest.fixture
def parquet_input(command):
    table(POINTS).to_parquet("in.parquet", row_group_size=100)
    return f"{CLUSTER} --input in.parquet"


def contents(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.is_file()}


def test_parquet_to_parquet_with_a_summary(command, parquet_input, read):
    printed = command(f"{parquet_input} --output out --slabs 3")
    assert_labels(read(), *RIGHT)
    summary = command.summary()
    counts = {
        "rows": 1200,
        "clusters": RIGHT[0].max() + 1,
        "noise": (RIGHT[0] < 0).sum(),
        "slabs": 3,
    }
    assert {name: summary[name] for name in counts} == counts
    assert summary["balance"] <= 1.5
    assert list(summary["seconds"]) == ["open", "sample", "plan", "cluster", "merge", "write"]
    assert re.search(rf"Rows +1,200\n.*\nClusters +{counts['clusters']} ", printed)
    assert sorted(path.name for path in Path().iterdir()) == ["in.parquet", "out"]


@pytest.mark.parametrize("form", ["parquet", "orc", "json", "partitioned"])
def test_other_files_and_directories(spark, command, read, tmp_path, form):
    writer = spark.createDataFrame(table(POINTS, part=np.arange(1200) % 3)).repartition(3).write
    writer = writer.partitionBy("part") if form == "partitioned" else writer.format(form)
    writer.save(str(tmp_path / "in [1]"))
    command(f"{CLUSTER} --output out --slabs 2 --input", "in [1]")
    assert_labels(read(), *RIGHT)
    assert "part" in read().columns


def test_a_glob_of_files_with_the_same_name_and_other_columns(command, read):
    for name, rows in [("a", table(POINTS)[:500]), ("b", table(POINTS, extra=1)[500:])]:
        Path(name).mkdir()
        rows.to_parquet(f"{name}/data.parquet")
    command(f"{CLUSTER} --output out --input {{a,b}}/*.parquet")
    assert_labels(read(), *RIGHT)
    assert read().where("extra = 1").count() == 700


def test_groups_of_whole_numbers_far_apart_and_null(command, read):
    groups = np.resize([None, 0, -1, 2**32, 2**63 - 1], 1200)
    pq.write_table(
        pa.table(table(POINTS)).append_column("g", pa.array(groups, pa.int64())), "in.parquet"
    )
    command(f"{CLUSTER} --input in.parquet --output out --group-by g --slabs 2 --min-pts 3")
    assert_labels(read(), *oracle.dbscan_by_group(POINTS, groups, 2, 3))


def test_a_catalog_table(spark, command, read, tmp_path):
    spark.createDataFrame(table(POINTS)).write.saveAsTable("fixes", path=str(tmp_path / "fixes"))
    try:
        command(f"{CLUSTER} --table fixes --output out")
        assert_labels(read(), *RIGHT)
        assert "inside the input" in command(
            f"{CLUSTER} --table fixes --output fixes/out", status=2
        )
        assert "nowhere" in command(f"{CLUSTER} --table nowhere --output other", status=2)
    finally:
        spark.sql("DROP TABLE fixes")


def test_every_type_comes_back_as_spark_reads_it(spark, command, read, tmp_path):
    rows = spark.range(20).selectExpr(
        *(
            "id",
            "if(id = 3, null, id) x0",
            "float(id) x1",
            "cast(id AS decimal(9, 2)) price",
            "timestamp'1500-01-02 03:04:05.678' t",
        ),
        *(
            "timestamp_ntz'2025-03-30 02:30:00' n",
            "date'2020-02-29' d",
            "map('a', array(id)) m",
            "struct(id, 'x') s",
        ),
        *(
            "X'00ff' b",
            "cast(id AS tinyint) i",
            "cast(id AS decimal(30, 5)) `a.b c`",
            "float(0.1) f",
        ),
    )
    rows.withColumn("v", array_to_vector(F.array("f"))).write.parquet(str(tmp_path / "in"))
    command(f"{CLUSTER} --input in --output out")
    assert Path("out/part-00000.snappy.parquet").exists()
    assert_df_equality(read().drop("cluster", "is_core").orderBy("id"), read("in").orderBy("id"))
    assert [row.id for row in read().where("cluster IS NULL AND is_core IS NULL").collect()] == [3]
    command(f"{CLUSTER} --input in --output out.csv")
    assert pd.read_csv("out.csv").set_index("id").loc[1, ["m", "b", "d"]].tolist() == [
        '{"a":[1]}',
        "00FF",
        "2020-02-29",
    ]


@pytest.mark.parametrize("output", ["out", "out.csv"])
@pytest.mark.parametrize("is_broadcast", [True, False])
@pytest.mark.slow
def test_more_than_a_block_with_duplicates_and_gaps(
    command, read, monkeypatch, output, is_broadcast
):
    if not is_broadcast:
        monkeypatch.setattr("slabscan.rows.joined.MOST_BROADCAST_BYTES", 0)
    points = (blobs_in_noise(4, 1_100_000) * 20).round()
    points[::1000] = np.nan
    pq.write_table(pa.table(table(points)), "in.parquet", row_group_size=350_000)
    plain_spark = [] if is_broadcast else ["--option", "mergeSchema=true"]
    command(f"{CLUSTER} --input in.parquet --output {output} --min-pts 9", *plain_spark)
    found = pd.read_csv(output)["cluster"].to_numpy() if output == "out.csv" else labels_of(read())
    usable = ~np.isnan(points[:, 0])
    assert_array_equal(found[usable], DBSCAN(2, min_samples=9).fit_predict(points[usable]))
    assert np.isnan(found[~usable]).all()


@pytest.mark.parametrize("name", ["gb_postcodes", "lidar_lone_star", "optdigits"])
def test_real_file(command, data, name):
    columns, eps, min_pts = REAL_FILES[name]
    source = data / "real" / f"{name}.parquet"
    command(
        f"cluster --columns {','.join(columns)} --eps {eps} --min-pts {min_pts} "
        "--output out --input",
        source,
    )
    expected = DBSCAN(eps, min_samples=min_pts).fit_predict(real_points(name))
    assert_array_equal(pq.read_table("out")["cluster"], expected)


def test_overwrite_replaces_all_outputs_or_none(command, parquet_input):
    extras = "--output out --clusters clusters.csv --save-model model --report report.html"
    command(f"{parquet_input} {extras}")
    before = contents("out"), contents(".")
    assert "--overwrite" in command(f"{parquet_input} {extras}", status=2)
    assert "--slabs" in command(f"{parquet_input} {extras} --overwrite --slabs 500", status=3)
    assert (contents("out"), contents(".")) == before
    command(f"{parquet_input} {extras} --overwrite --eps 100")
    assert command.summary()["clusters"] == len(pd.read_csv("clusters.csv")) == 1
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("rows", ["", ",\n", "NA,1\n"])
def test_no_usable_row_never_replaces_an_output(command, parquet_input, read, rows):
    Path("empty.csv").write_text(f"x0,x1\n{rows}")
    command(f"{CLUSTER} --input empty.csv --output fresh")
    assert read("fresh").columns == ["x0", "x1", "cluster", "is_core"]
    command(f"{parquet_input} --output out")
    assert "earlier output is kept" in command(
        f"{CLUSTER} --input empty.csv --output out --overwrite", status=2
    )
    assert_labels(read(), *RIGHT)


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/0.json", "delta"),
        (".hoodie/a", "hudi"),
        ("metadata/v1.metadata.json", "iceberg"),
    ],
)
@pytest.mark.parametrize(
    "path", ["lake/t", "lake/t/data", "lake/t/data/*.parquet", "lake", "lake/t --format parquet"]
)
def test_a_table_format_is_never_read_as_plain_files(command, marker, kind, path):
    for file in ("lake/t/data/a.parquet", f"lake/t/{marker}"):
        Path(file).parent.mkdir(parents=True)
        table(POINTS).to_parquet(file)
    assert f"--format {kind}" in command(f"{CLUSTER} --output out --input {path}", status=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PAR1 and no more", "in.data"),
        (b"PK\x03\x04", "Unzip it"),
        (b'[{"x0": 1, "x1": 2}, {"x0"', "not JSON"),
        (b"LASF and no more", "Cannot read"),
        (b"ply\nformat binary_little_endian 1.0\n", "PLY"),
        (b"\x80\x04\x95", "pickle"),
        (bytes(range(256)) * 9, "neither text"),
        (b'{"x0": 1, "x1": 2}\n{"x0": \n', "not JSON"),
        (b"", "no data files"),
    ],
)
def test_unreadable_files(command, content, message):
    Path("in.data").write_bytes(content)
    assert message in command(f"{CLUSTER} --input in.data --output out", status=2)


@pytest.mark.classic
def test_credentials_stay_out_of_errors(command):
    printed = command(
        f"{CLUSTER} --output out --input", "nosuchfs://user:hunter2@127.0.0.1/a", status=2
    )
    assert "nosuchfs" in printed
    assert "hunter2" not in printed


@pytest.mark.classic
@pytest.mark.parametrize("output", ["out", "out.csv"])
def test_another_hadoop_file_system(spark, command, parquet_input, read, tmp_path, output):
    mount = f"m{tmp_path.name[-1]}"
    spark.conf.set(f"fs.viewfs.mounttable.{mount}.link./here", tmp_path.as_uri())
    here = f"viewfs://{mount}/here"
    flags = f"{CLUSTER} --input {here}/*.parquet --output {here}/{output}"
    command(f"{flags} --eps 100")
    assert "--overwrite" in command(flags, status=2)
    assert "inside the input" in command(f"{flags} --input {here} --overwrite", status=2)
    command(f"{flags} --overwrite")
    found = pd.read_csv(output)["cluster"] if output == "out.csv" else labels_of(read())
    assert_array_equal(found, RIGHT[0])
    assert command.summary(output)["eps"] == 2
    assert not list(Path().glob(".*slabscan*"))


def test_an_output_that_cannot_be_written_is_refused_before_the_work(command, parquet_input):
    Path("file").write_text("")
    assert "Cannot write --output" in command(f"{parquet_input} --output file/out", status=2)


def test_kdist_draws_the_curve_and_suggests_what_auto_takes(command, parquet_input):
    printed = command("kdist --input in.parquet --columns x0,x1 --min-pts 6")
    command(f"{parquet_input} --output out --eps auto")
    assert float(re.search(r"--eps (\S+)", printed)[1]) == command.summary()["eps"]
    assert "#" * 40 in printed
