import datetime
import inspect
from decimal import Decimal

import numpy as np
import pytest
from chispa import assert_df_equality
from numpy.testing import assert_array_equal
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import slabscan
from slabscan import InputError, PartitioningError
from slabscan.engine.records import address_of
from slabscan.settings import KERNEL_NAMES

from .. import oracle, stages
from ..cases import CASES
from ..scenes import blobs_in_noise, three_densities
from .frames import assert_labels, assert_rows, conf, frame, labels_of

POINTS = blobs_in_noise(0, 900).round(1)


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_known_case(spark, case):
    df, columns = frame(spark, case.points)
    slabs = len(case.cuts) + 1 if case.cuts else None
    found = slabscan.fit(
        df, columns, eps=case.eps, min_pts=case.min_pts, metric=case.metric, slabs=slabs
    )
    assert labels_of(found.rows).tolist() == case.labels
    assert (found.summary.core_points, found.summary.slabs) == (case.cores, slabs or 1)


@pytest.mark.parametrize(
    ("metric", "eps"),
    [
        ("euclidean", 2),
        ("manhattan", 2.5),
        ("chebyshev", 1.5),
        ("cosine", 4e-6),
        ("haversine", 150_000),
    ],
)
def test_each_metric_with_weights_and_groups_in_several_slabs(spark, metric, eps):
    random = np.random.default_rng(1)
    points = np.tile(
        blobs_in_noise(1, 400) * 0.9 if metric in ("cosine", "haversine") else POINTS[:400], (2, 1)
    )
    weights = random.choice([0, 0.5, 1, 3], 800)
    vehicles = random.choice(["a", "b", None], 800, p=[0.8, 0.1, 0.1])
    df, columns = frame(spark, points, w=weights, vehicle=vehicles)
    rows = slabscan.dbscan(
        df, columns, eps=eps, min_pts=4, metric=metric, weight="w", group_by="vehicle", slabs=3
    )
    assert_labels(rows, *oracle.dbscan_by_group(points, vehicles, eps, 4, metric, weights))


def test_many_tiny_groups_of_two_columns(spark):
    df = spark.range(60_000).selectExpr(
        "id",
        "nullif(id div 6 % 100, 0) a",
        "nullif(id div 600, 0) b",
        "id % 6 div 3 * 10 + id % 3 x",
    )
    found = slabscan.fit(df, "x", eps=1, min_pts=2, group_by=["a", "b"], slabs=4)
    assert_array_equal(labels_of(found.rows), np.arange(60_000) % 6 // 3)
    assert (found.summary.clusters, sum(slab.overlap for slab in found.summary.by_slab)) == (
        20_000,
        0,
    )


def test_no_rows(spark):
    rows = slabscan.dbscan(spark.createDataFrame([], "x double"), ["x"], eps=1, min_pts=2, slabs=3)
    assert_df_equality(rows, spark.createDataFrame([], "x double, cluster long, is_core boolean"))


def test_missing_coordinates_get_null(spark):
    df = spark.createDataFrame(
        [(1, 0.0, 0.0), (2, None, 0.0), (3, 0.0, float("nan")), (4, None, None)], ["id", "x", "y"]
    )
    found = slabscan.fit(df, ["x", "y"], eps=1, min_pts=1)
    assert_rows(
        found.rows,
        [(1, 0, True), *((n, None, None) for n in (2, 3, 4))],
        "id long, cluster long, is_core boolean",
    )
    assert (found.summary.rows, found.summary.missing, found.summary.noise) == (4, 3, 0)


def test_rows_without_ids_behind_a_repartition(spark):
    df = spark.range(3000).select(
        (F.floor(F.col("id") / 3) * 100 + F.col("id") % 3 * 0.25).alias("x")
    )
    rows = slabscan.dbscan(df.repartition(7), "x", eps=1, min_pts=3, slabs=4)
    expected = df.select(
        "x", F.floor(F.col("x") / 100).alias("cluster"), F.lit(True).alias("is_core")
    )
    for _ in range(2):
        assert_df_equality(rows, expected, ignore_row_order=True, ignore_nullable=True)


def test_other_columns_of_any_name_and_type_pass_through(spark):
    df = spark.createDataFrame(
        [(0.0, Vectors.sparse(3, {1: 2.0})), (9.0, None)], ["p.x", "a `b`"]
    ).selectExpr(
        "*",
        "map('k', array(1)) bucket",
        "named_struct('a', 1, 'a', 2) key0",
        "1 twin",
        "'2' twin",
        "null c0",
        "X'00ff' code",
    )
    rows = slabscan.dbscan(df, ["P.X"], eps=1, min_pts=1)
    assert rows.schema[:-2] == df.schema
    assert sorted(map(tuple, rows.collect())) == [
        (*row, n, True) for n, row in enumerate(df.collect())
    ]


@pytest.mark.parametrize("kind", ["array<double>", "array<float>", "vector"])
def test_coordinates_in_one_column(spark, kind):
    points = (POINTS[:300] * 2).round()
    vectors = [Vectors.dense(point) if kind == "vector" else point.tolist() for point in points]
    df = spark.createDataFrame(list(enumerate(vectors)), ["id", "v"])
    df = df if kind == "vector" else df.withColumn("v", F.col("v").cast(kind))
    assert_labels(slabscan.dbscan(df, "v", eps=5, min_pts=4, slabs=2), *oracle.dbscan(points, 5, 4))


def test_null_short_and_zero_vectors(spark):
    df = spark.createDataFrame(
        list(enumerate([[1.0, 1.0], None, [0.0, 0.0], [None, 1.0], []])), "id long, v array<double>"
    )
    rows = slabscan.dbscan(df, "v", eps=0.1, min_pts=1, metric="cosine")
    assert_rows(rows, [(0, 0), *((n, None) for n in range(1, 5))], "id long, cluster long")


@pytest.mark.parametrize("kind", ["timestamp", "timestamp_ntz", "date", "string"])
def test_times_count_in_seconds(spark, kind):
    days = [(day, datetime.date(2025, 3, day), Decimal("0.5")) for day in (1, 2, 4)]
    df = spark.createDataFrame(days, ["id", "t", "x"]).withColumn("t", F.col("t").cast(kind))
    assert labels_of(
        slabscan.dbscan(df, ["t", "x"], eps=1, min_pts=2, scale=[86_400, 1])
    ).tolist() == [0, 0, -1]


def test_haversine_with_time(spark):
    fixes = np.array([(50, 8, 0), (50, 8, 3600), (50.0008, 8, 3600), (50, 8, 9000), (50.002, 8, 0)])
    df, columns = frame(spark, fixes)
    rows = slabscan.dbscan(
        df, columns, eps="100m", min_pts=2, metric="haversine", scale=[100, 100, 3600]
    )
    assert labels_of(rows).tolist() == [0, 0, 0, -1, -1]


def test_standard_scale_and_the_note_on_swamping(spark):
    points = blobs_in_noise(2, 700) * [1, 1e4] + [1e9, 0]
    df, columns = frame(spark, points)
    scaled = slabscan.fit(
        df.repartition(5), columns, eps=0.08, min_pts=4, scale="standard", slabs=2
    )
    assert_labels(scaled.rows, *oracle.dbscan(points / points.std(axis=0), 0.08, 4))
    assert not scaled.summary.notes
    plain = str(slabscan.fit(df, columns, eps=0.08, min_pts=4).summary)
    assert "'x1' spreads" in plain
    assert "Nearly everything is noise" in plain


@pytest.mark.parametrize("kernel", KERNEL_NAMES[1:])
def test_the_papers_kernels(spark, kernel):
    df, columns = frame(spark, POINTS)
    expected = stages.run(POINTS, stages.cut_at((), 2), 5, kernel)
    assert_labels(slabscan.dbscan(df, columns, eps=2, min_pts=5, kernel=kernel), *expected[:2])
    in_slabs = [
        slabscan.dbscan(
            df.repartition(n), columns, eps="per-slab", min_pts=5, kernel=kernel, slabs=3
        )
        for n in (1, 4)
    ]
    assert_df_equality(*in_slabs, ignore_row_order=True)


def test_auto_does_not_drift_with_the_sampling_rate(spark):
    """In a uniform square, the k-distance goes with the inverse root of the number of points."""
    scaled = []
    for count in (40_000, 640_000):
        df = spark.range(count).select(F.rand(1).alias("x"), F.rand(99).alias("y"))
        scaled.append(slabscan.fit(df, ["x", "y"], eps="auto", min_pts=5).summary.eps * count**0.5)
    assert scaled[1] == pytest.approx(scaled[0], rel=0.06)


def test_the_eps_that_auto_prints_gives_the_same_labels(spark):
    df, columns = frame(spark, POINTS * 0.9)
    found = slabscan.fit(df, columns, eps="auto", min_pts=5, metric="haversine")
    again = slabscan.dbscan(df, columns, eps=found.summary.eps, min_pts=5, metric="haversine")
    assert_df_equality(found.rows, again, ignore_row_order=True)


def test_per_slab_lists_each_eps_and_keeps_a_cluster_whole_across_cuts(spark):
    df, columns = frame(spark, three_densities(0)[0])
    summary = slabscan.fit(df, columns, eps="per-slab", min_pts=10).summary
    each = [slab.eps for slab in summary.by_slab]
    assert each[0] < each[1] / 3 < each[2] / 9
    assert f"by slab: {each[0]:g}, {each[1]:g}" in str(summary)
    band, columns = frame(spark, np.random.default_rng(0).random((4000, 2)) * [20, 1])
    assert slabscan.fit(band, columns, eps="per-slab", min_pts=10, slabs=4).summary.clusters == 1


def test_a_prefix_makes_room_for_our_columns(spark):
    df = spark.createDataFrame([(0.0, "mine")], ["x", "Cluster"])
    with pytest.raises(InputError, match="prefix="):
        slabscan.dbscan(df, "x", eps=1, min_pts=1)
    assert slabscan.dbscan(df, "x", eps=1, min_pts=1, prefix="db_").columns[2:] == [
        "db_cluster",
        "db_is_core",
    ]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ("id x, double('-inf') y", {}, "'y' holds -inf"),
        ("id x, 1e200 y", {}, "'y' holds 1e+200"),
        ("id x, if(id = 77777, double('inf'), 0) y", {}, "'y' holds inf"),
        ("id x, '5d' y", {}, "'y' holds '5d'"),
        ("id x, true y", {}, "'y' is of type boolean"),
        ("id x, id z", {}, "Its columns are: x, z"),
        ("id x, id y, id y", {}, "2 columns called 'y'"),
        ("120 a, 30 b", {"metric": "haversine", "columns": ["a", "b"]}, "give the columns as b,a"),
        ("5e5 x, 4e6 y", {"metric": "haversine", "columns": ["y", "x"]}, "projected coordinates"),
        ("id x, id y, -1 w", {"weight": "w"}, "'w' holds -1"),
        ("id x, id y, null w", {"weight": "w"}, "'w' holds a missing value"),
        ("id x, id y, array(1) g", {"group_by": "g"}, "Cannot group by 'g'"),
        ("sequence(0, id % 2) x", {"columns": "x"}, "one length"),
        ("sequence(0, 99) x", {"columns": "x", "kernel": "ring"}, "ring kernel takes up to 64"),
        ("1 x, 1 y", {"eps": "auto"}, "two or more places"),
    ],
)
def test_bad_input_names_its_cause(spark, values, options, message):
    df = spark.sql(f"SELECT {values} FROM range(150000)")
    with pytest.raises(InputError) as error:
        slabscan.dbscan(df, **{"columns": ["x", "y"], "eps": 1, "min_pts": 2, **options})
    assert message in str(error.value)


def test_an_impossible_slab_count_says_what_failed_on_each_axis(spark):
    df = spark.range(1000).selectExpr("id / 100 x", "id % 2 y")
    with pytest.raises(
        PartitioningError, match=r"(?s)x: balanced slabs.*y: it has only 2.*slabs=\d+ would work"
    ):
        slabscan.dbscan(df, ["x", "y"], eps=1, min_pts=2, slabs=50)


def test_slabs_suit_the_tasks_memory_and_a_crowd_is_named(spark):
    heap = spark.range(400_000).selectExpr("id", "id % 2 * id x", "0 y")
    # Too many even for the task that gathers the results of a slab that is spread.
    crowd = spark.range(90_000).selectExpr("7 + id / 1e6 x", "3 y")
    with conf(spark, "spark.slabscan.taskMemory", "8m"):
        summary = slabscan.fit(heap, ["x", "y"], eps=1, min_pts=3).summary
        assert (summary.largest_cluster, summary.clusters) == (200_001, 1)
        assert summary.slabs >= 8
        with pytest.raises(PartitioningError, match=r"around x=7\.0\d*, y=3"):
            slabscan.dbscan(crowd, ["x", "y"], eps=1, min_pts=3)


@pytest.mark.parametrize(
    "options", [{"eps": "auto"}, {"eps": "per-slab"}, {"eps": 0.002, "kernel": "ring"}]
)
def test_little_task_memory_means_more_slabs(spark, options):
    df = spark.range(60_000).select(F.rand(1).alias("x"), F.rand(99).alias("y"))
    with conf(spark, "spark.slabscan.taskMemory", "6m"):
        assert slabscan.fit(df, ["x", "y"], min_pts=5, **options).summary.slabs >= 3


def test_a_null_group_is_not_confused_with_a_missing_coordinate(spark):
    df = spark.createDataFrame(
        [(0, None, 0.0, 5.0), (1, 0, None, 5.0)], "id long, g long, x double, y double"
    )
    rows = slabscan.dbscan(df, ["x", "y"], eps=1, min_pts=1, group_by="g")
    assert_rows(rows, [(0, 0), (1, None)], "id long, cluster long")


@pytest.mark.parametrize("kind", ["timestamp_ntz", "string"])
def test_the_sessions_time_zone_changes_no_label(spark, kind):
    """New York's clocks skip from 02:00 to 03:00 that night."""
    times = "('2025-03-09 02:30:00'), ('2025-03-09 03:30:00'), ('2025-03-09 03:30:59.5')"
    df = spark.sql(f"SELECT cast(t AS {kind}) t FROM VALUES {times} AS times(t)")
    with conf(spark, "spark.sql.session.timeZone", "America/New_York"):
        found = slabscan.fit(df, "t", eps=60, min_pts=2)
        assert [row.cluster for row in found.rows.orderBy("t").collect()] == [-1, 0, 0]
        assert found.clusters.first().t_max == 1741491059.5


def test_a_time_with_a_zone_keeps_it(spark):
    times = ["2025-01-01T12:00:00+02:00", "2025-01-01 10:00:00Z", "2025-01-01 10:00", "2025-01-01"]
    df = spark.createDataFrame(list(enumerate(times)), ["id", "t"])
    with conf(spark, "spark.sql.session.timeZone", "Asia/Tokyo"):
        assert labels_of(slabscan.dbscan(df, "t", eps=1, min_pts=3)).tolist() == [0, 0, 0, -1]


def test_collated_groups_mean_the_same_everywhere(spark):
    df = spark.range(4).selectExpr("id", "collate(if(id < 3, 'a', 'A'), 'UTF8_LCASE') g", "0 x")
    found = slabscan.fit(df, "x", eps=1, min_pts=1, group_by="g")
    assert found.summary.clusters == 2
    assert sorted((row.g, row.size) for row in found.clusters.collect()) == [("A", 1), ("a", 3)]
    assert labels_of(found.model.predict(df)).tolist() == [0] * 4


def test_a_null_ml_vector_gets_null(spark):
    df = spark.createDataFrame([(0, Vectors.dense(1, 2)), (1, None)], ["id", "v"])
    rows = slabscan.dbscan(df, "v", eps=1, min_pts=1)
    assert_rows(rows, [(0, 0), (1, None)], "id long, cluster long")


def test_fit_and_dbscan_show_their_keywords():
    for function in (slabscan.fit, slabscan.dbscan):
        parameters = inspect.signature(function).parameters
        assert list(parameters)[:4] == ["df", "columns", "eps", "min_pts"]
        assert parameters["kernel"].default == "exact"


def test_each_address_has_a_partition_of_its_own(spark):
    hashed = spark.createDataFrame(
        [(n, address_of(n)) for n in range(300)], "wanted int, address int"
    )
    assert (
        hashed.repartition(37, "address")
        .where(F.spark_partition_id() == F.col("wanted") % 37)
        .count()
        == 300
    )


def test_the_settings_are_left_as_found(spark):
    before = spark.sql("SET").collect()
    slabscan.dbscan(frame(spark, POINTS)[0], ["x0", "x1"], eps=2, min_pts=5).count()
    with pytest.raises(InputError):
        slabscan.dbscan(spark.sql("SELECT 'no' x"), "x", eps=2, min_pts=5)
    assert spark.sql("SET").collect() == before
