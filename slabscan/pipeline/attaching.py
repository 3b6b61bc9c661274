"""Joins labels to their rows.

The rows never pass through Python. Labels are packed into buckets, many to a Spark row, and each
row reads its own out of its bucket.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..local_clustering.arrays.duplicates import distinct_rows
from .failures import CHANGED_INPUT
from .labels import ABSENT, NOISE, Labelling, Renumbering
from .mail import Bodies
from .messages import Batches
from .resources import Resources
from .source import Source, plain_name

POSITION_BITS = 12
HASHES_PER_BUCKET = 24
# A broadcast is held several times over on its way.
HEAP_PER_BROADCAST_BYTE = 8
MOST_BROADCAST_BYTES = 512 << 20


def attach(
    source: Source, labelling: Labelling, label_names: Sequence[str], in_order: bool = False
) -> DataFrame:
    """The user's rows with the cluster and, if it has a name, the core flag."""
    by_position = source.layout.by_position
    buckets, bucket, code = (_by_position if by_position else _by_hash)(labelling)
    rows = source.rows.withColumn("bucket", bucket)
    room = Resources(rows.sparkSession).heap // HEAP_PER_BROADCAST_BYTE
    if labelling.rows * (4 if by_position else 16) <= min(room, MOST_BROADCAST_BYTES):
        joined = rows.join(buckets.hint("broadcast"), "bucket", "left")
    else:
        rows, buckets = (
            side.repartition(labelling.homes.count, "bucket") for side in (rows, buckets)
        )
        joined = rows.join(buckets.hint("shuffle_hash"), "bucket", "left")
        if in_order and by_position:
            joined = joined.select(*source.rows.columns, code.alias("code")).orderBy("key0")
            code = F.col("code")
    theirs = map(plain_name, range(len(source.names)))
    coded = joined.select(*theirs, F.coalesce(code, F.lit(ABSENT)).alias("code"))
    labelled = coded.select(*coded.columns[:-1], *_decoded(F.col("code"))[: len(label_names)])
    return labelled.toDF(*source.names, *label_names)


def _decoded(code: Column) -> list[Column]:
    def unless_missing(value: Column) -> Column:
        return F.when(code >= NOISE, value).when(code == ABSENT, F.raise_error(CHANGED_INPUT))

    return [
        unless_missing(F.shiftright(code, 1).cast("long")).alias("cluster"),
        unless_missing(code.bitwiseAND(1) == 1).alias("is_core"),
    ]


def _by_position(labelling: Labelling) -> tuple[DataFrame, Column, Column]:
    stage = partial(_position_buckets, labelling.renumbering)
    return (
        labelling.at_home().as_rows(stage, "bucket long, codes array<int>"),
        F.shiftright("key0", POSITION_BITS),
        F.expr(f"get(codes, cast(key0 & {2**POSITION_BITS - 1} AS int))"),
    )


def _position_buckets(renumbering: Renumbering, bodies: Bodies) -> Batches:
    for run, codes in renumbering.codes_by_run(bodies):
        starts = np.arange(0, len(codes), 2**POSITION_BITS)
        lists = pa.ListArray.from_arrays(np.append(starts, len(codes)).astype(np.int32), codes)
        yield pa.record_batch([pa.array(run + starts >> POSITION_BITS), lists], ["bucket", "codes"])


def _by_hash(labelling: Labelling) -> tuple[DataFrame, Column, Column]:
    # A multiple of the number of homes, so that a bucket's labels share one.
    homes = labelling.homes.count
    count = homes * math.ceil(max(labelling.rows, 1) / HASHES_PER_BUCKET / homes)
    stage = partial(_hash_buckets, labelling.renumbering, count)
    schema = "bucket long, codes array<int>, tags array<long>"
    return (
        labelling.at_home().as_rows(stage, schema),
        F.pmod("key0", F.lit(count)),
        F.expr("get(codes, cast(array_position(tags, key1) AS int) - 1)"),
    )


def _hash_buckets(renumbering: Renumbering, count: int, bodies: Bodies) -> Batches:
    parts = list(bodies)
    if not parts:
        return
    keys = np.concatenate([part.keys for part in parts])
    codes = np.concatenate([renumbering.final_codes(part) for part in parts])
    distinct, _ = distinct_rows(keys)
    # One sort of bucket and index together is several times as fast as an argsort.
    packed = np.sort(keys[distinct, 0] % count << 31 | distinct)
    buckets, order = packed >> 31, packed & 2**31 - 1
    offsets = np.flatnonzero(np.diff(buckets, prepend=-1, append=-1)).astype(np.int32)
    lists = [pa.ListArray.from_arrays(offsets, values[order]) for values in (codes, keys[:, 1])]
    yield pa.record_batch([pa.array(buckets[offsets[:-1]]), *lists], ["bucket", "codes", "tags"])
