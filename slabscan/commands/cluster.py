"""slabscan cluster"""

from argparse import Namespace

from ..files.writing import write_rows
from ..model import build_model
from ..pipeline.outcome import Outcome
from ..pipeline.run import cluster
from ..reports.cluster_table import cluster_table
from ..reports.page import render_page
from ..reports.picture import draw_picture
from ..reports.summary import summarise
from ..settings import Settings
from .job import CLUSTERS, MODEL, OUTPUT, REPORT, Job, start_job


def run(flags: Namespace, settings: Settings) -> str:
    with start_job(flags) as job:
        table = job.read(settings.columns, settings.other_columns)
        outcome = cluster(table, settings, job.progress, job.outputs[OUTPUT], REPORT in job.outputs)
        with outcome.caches:
            job.check_usable(outcome.clusters.totals.usable)
            _write_extras(job, outcome)
        summary = summarise(outcome, job.progress.seconds)
        job.commit(summary.to_dict())
        return f"{summary}\n{job.describe_outputs()}"


def _write_extras(job: Job, outcome: Outcome) -> None:
    if CLUSTERS in job.outputs:
        with job.progress.phase("clusters"):
            write_rows(cluster_table(outcome), job.outputs[CLUSTERS], len(outcome.clusters.sizes))
    if MODEL in job.outputs:
        with job.progress.phase("model"):
            build_model(outcome).save(job.outputs[MODEL].staged.uri)
    if REPORT in job.outputs:
        with job.progress.phase("report"):
            picture = draw_picture(outcome)
        page = render_page(summarise(outcome, job.progress.seconds), outcome, picture)
        job.outputs[REPORT].staged.write(page.encode())
