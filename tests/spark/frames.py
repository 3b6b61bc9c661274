from contextlib import contextmanager

import numpy as np
import pandas as pd
from chispa import assert_df_equality


def table(points, **more):
    axes = {f"x{axis}": values for axis, values in enumerate(np.asarray(points, float).T)}
    return pd.DataFrame({"id": np.arange(len(points)), **axes, **more})


def frame(spark, points, **more):
    """The points as a DataFrame with an id, and the names of its coordinates."""
    return spark.createDataFrame(table(points, **more)), [
        f"x{axis}" for axis in range(points.shape[1])
    ]


def assert_rows(result, expected, schema):
    wanted = result.sparkSession.createDataFrame(expected, schema)
    assert_df_equality(
        result.select(*wanted.columns),
        wanted,
        ignore_row_order=True,
        ignore_nullable=True,
        ignore_metadata=True,
    )


def assert_labels(result, labels, is_core):
    expected = list(zip(range(len(labels)), map(int, labels), map(bool, is_core), strict=True))
    assert_rows(result, expected, "id long, cluster long, is_core boolean")


def labels_of(result):
    return result.select("id", "cluster").toPandas().sort_values("id")["cluster"].to_numpy()


@contextmanager
def conf(spark, key, value):
    before = spark.conf.get(key, None)
    spark.conf.set(key, str(value))
    try:
        yield
    finally:
        if before is None:
            spark.conf.unset(key)
        else:
            spark.conf.set(key, before)
