"""Makes a model from the labelled rows of a run."""

from dataclasses import replace

import numpy as np
from pyspark.sql import functions as F

from .arguments import SMALLEST_NUMBER
from .model import Model
from .names import spelt_out
from .partitioning.plan import Leaf
from .pipeline.outcome import CHECKSUM, Outcome
from .points.groups import with_group_numbers


def build_model(outcome: Outcome) -> Model:
    labelled, totals = outcome.labelled, outcome.clusters.totals
    cluster, is_core = outcome.label_columns
    groups = [value.alias(f"group{place}") for place, value in enumerate(labelled.groups.values())]
    kept = [
        *groups,
        *map(F.col, labelled.reader.coordinate_columns),
        cluster.alias("cluster"),
    ]
    distinct = labelled.rows.where(is_core).groupBy(*kept)
    core_points = outcome.detach(
        distinct.agg(F.sum(labelled.checksum).alias(CHECKSUM)),
        totals.core_checksum,
        values=totals.core * (len(groups) + labelled.reader.dimensions + 2),
    )
    eps = outcome.plan.eps
    regions = outcome.plan.root if np.ptp(eps) else Leaf(float(eps[0]))
    columns = spelt_out(outcome.settings.columns, outcome.columns.table.columns)
    group_by, next_id = outcome.columns.group_names, outcome.clusters.next_id
    model = Model(core_points, columns, group_by, outcome.space, regions, next_id)
    return model if outcome.clusters.births is None else _with_births(model, outcome)


def _with_births(model: Model, outcome: Outcome) -> Model:
    assert outcome.clusters.births is not None
    groups = model.core_points.columns[: len(model.group_by)]
    values = [f"key{place}" for place in range(len(groups))]
    clusters = model.core_points.select(*groups, "cluster").distinct().toDF(*values, "cluster")
    births = outcome.with_births(with_group_numbers(clusters, values))
    births = births.select(*values, "cluster", "eps").toDF(*groups, "cluster", "eps")
    reach = outcome.space.embed_eps(float(outcome.clusters.births.max(initial=SMALLEST_NUMBER)))
    return replace(model, _births=births, _regions=Leaf(reach * (1 + 1e-9)))
