"""slabscan cluster"""

from argparse import Namespace
from dataclasses import replace

from pyspark.sql import DataFrame

from ..files.maps import is_map, write_map
from ..files.outputs import Output
from ..files.writing import write_rows
from ..model import Model
from ..model_building import build_model
from ..pipeline.outcome import Outcome
from ..pipeline.preparing import checked_columns
from ..pipeline.run import cluster
from ..reports.cluster_table import cluster_table, of_each_eps, with_plain_durations
from ..reports.outlines import check_has_outlines, outline_crs, with_outlines
from ..reports.summary import summarise
from ..settings import Settings
from .job import CLUSTERS, MODEL, OUTPUT, REPORT, Job, start_job
from .previous import find_previous


def run(flags: Namespace, settings: Settings) -> str:
    if flags.save_model:
        settings.check_has_model()
    with start_job(flags) as job:
        place = find_previous(job, flags.previous) if flags.previous else None
        settings = replace(settings, previous=place and str(place))
        previous = Model._at(job.spark, place) if place else None
        table = job.read(settings.columns_with_time, settings.other_columns)
        columns = checked_columns(table, settings)
        if CLUSTERS in job.outputs and is_map(job.outputs[CLUSTERS].place.name):
            check_has_outlines(columns.reader.space)
        outcome = cluster(
            columns,
            settings,
            job.progress,
            job.outputs[OUTPUT],
            with_curve=REPORT in job.outputs,
            previous=previous._as_previous(columns) if previous else None,
        )
        with outcome.caches:
            job.check_usable(outcome.clusters.totals.usable)
            _write_extras(job, outcome)
        summary = summarise(outcome, job.progress.seconds)
        job.commit(summary.to_dict())
        return f"{summary}\n{job.describe_outputs()}"


def _write_extras(job: Job, outcome: Outcome) -> None:
    if CLUSTERS in job.outputs:
        with job.progress.phase("clusters"):
            _write_clusters(outcome, job.outputs[CLUSTERS])
    if MODEL in job.outputs:
        with job.progress.phase("model"):
            build_model(outcome).save(job.outputs[MODEL].staged.uri)
    if REPORT in job.outputs:
        with job.progress.phase("report"):
            from ..reports.page import render_page  # late, because Bokeh is slow to import

            page = render_page(outcome, summarise(outcome, job.progress.seconds))
            job.outputs[REPORT].staged.write(page.encode())


def _write_clusters(outcome: Outcome, output: Output) -> None:
    name = output.place.name.lower()

    def table_of(one: Outcome) -> DataFrame:
        table = with_plain_durations(cluster_table(one)) if output.is_file else cluster_table(one)
        return with_outlines(one, table, name.endswith(".geojson")) if is_map(name) else table

    table = of_each_eps(outcome, list(map(table_of, outcome.each_layer())))
    count = sum(len(layer.sizes) for layer in outcome.layers) + outcome.ended_ids
    if is_map(name):
        write_map(table, output, count, outline_crs(outcome))
    else:
        write_rows(table, output, count)
