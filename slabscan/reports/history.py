"""What the table of clusters says about the previous model's ids."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..engine.snapshots import frame_of
from ..merge.ids import STATUSES
from ..pipeline.outcome import Outcome
from ..points.reader import KEY

ENDED = "ended"


def with_history(table: DataFrame, outcome: Outcome) -> DataFrame:
    """Adds `status` and `previous`, and a row for each id that has ended."""
    assert outcome.previous
    keys = [*outcome.labelled.reader.group_columns, "cluster"]
    history = frame_of(table.sparkSession, _history(outcome))
    old = outcome.previous.ids.withColumnRenamed(KEY, "cluster")
    for name in old.columns[: len(outcome.labelled.groups)]:
        kind = table.schema[name].dataType.simpleString()
        old = old.withColumn(name, F.expr(f"try_cast({name} AS {kind})"))
    ended = old.join(history, keys, "anti").withColumns(
        {"size": F.lit(0), "core_points": F.lit(0), "status": F.lit(ENDED)}
    )
    ended = ended.withColumn("previous", F.array(F.col("cluster").cast("long")))
    return table.join(history, keys).unionByName(ended, allowMissingColumns=True)


def _history(outcome: Outcome) -> pa.Table:
    carried = outcome.clusters.carried
    assert carried
    starts = np.searchsorted(carried.overlaps.new, np.arange(len(carried.ids) + 1))
    return pa.table(
        {
            **outcome.cluster_keys(),
            "status": pa.array(STATUSES).take(carried.statuses),
            "previous": pa.ListArray.from_arrays(starts.astype(np.int32), carried.overlaps.old_ids),
        }
    )
