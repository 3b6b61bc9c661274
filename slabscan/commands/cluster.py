"""slabscan cluster"""

from argparse import Namespace

from ..files.writing import write_table
from ..model import build_model
from ..pipeline.attaching import attach
from ..pipeline.outcome import Outcome
from ..pipeline.run import cluster
from ..pipeline.source import Source
from ..reports.cluster_table import cluster_table
from ..reports.page import render_page
from ..reports.picture import draw_picture
from ..reports.summary import summarise
from ..settings import Settings
from .job import CLUSTERS, MODEL, OUTPUT, REPORT, Job, start_job


def run(flags: Namespace, settings: Settings) -> str:
    with start_job(flags) as job:
        table = job.read(settings.columns, settings.other_columns)
        outcome = cluster(table, settings, job.progress, with_curve=REPORT in job.outputs)
        try:
            usable = sum(slab.rows for slab in outcome.slabs)
            job.write_rows(outcome.source, outcome.labelling, settings.label_columns, usable)
            if len(job.outputs) > 1:
                _write_extras(job, outcome, _labelled(job, outcome, table.decimal_mark))
        finally:
            outcome.caches.release()
        summary = summarise(outcome, job.progress.seconds)
        job.commit(summary.to_dict())
        return f"{summary}\n{job.describe_outputs()}"


def _labelled(job: Job, outcome: Outcome, decimal_mark: str | None) -> Source:
    """Reading Parquet back is quicker than labelling the input again."""
    output = job.outputs[OUTPUT]
    if output.is_file:
        rows = attach(outcome.source, outcome.labelling, outcome.settings.label_columns)
    else:
        rows = job.spark.read.parquet(output.staged.literal)
    return outcome.labelled_source(rows, decimal_mark)


def _write_extras(job: Job, outcome: Outcome, labelled: Source) -> None:
    if CLUSTERS in job.outputs:
        with job.progress.phase("clusters"):
            write_table(cluster_table(labelled, outcome.settings), job.outputs[CLUSTERS])
    if MODEL in job.outputs:
        with job.progress.phase("model"):
            build_model(outcome, labelled).save(job.outputs[MODEL].staged.uri)
    if REPORT in job.outputs:
        with job.progress.phase("report"):
            picture = draw_picture(outcome, labelled)
        page = render_page(summarise(outcome, job.progress.seconds), outcome, picture)
        job.outputs[REPORT].staged.write(page.encode())
