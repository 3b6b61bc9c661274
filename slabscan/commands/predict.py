"""slabscan predict"""

from argparse import Namespace
from dataclasses import replace

from .. import __version__
from ..files.parquet import in_pieces
from ..files.storage import locate
from ..model import Model
from ..names import check_free
from ..pipeline.table import Table
from ..reports.summary import aligned, describe_time
from .job import start_job


def run(flags: Namespace) -> str:
    with start_job(flags) as job:
        model = Model.load(job.spark, locate(flags.model, job.spark).literal)
        if stored := in_pieces(Table(model.core_points)):
            model = replace(model, _pieces=stored.pieces)
        table = job.read(tuple(flags.columns or model.columns), flags.group_by or model.group_by)
        names = (f"{flags.prefix}cluster",)
        check_free(names, table.columns)
        source, labelling, tally, caches = model._run(
            table, flags.columns, flags.group_by, job.progress
        )
        try:
            job.write_rows(source, labelling, names, tally.rows)
        finally:
            caches.release()
        missing, seconds = labelling.rows - tally.rows, job.progress.seconds
        counts = {"rows": labelling.rows, "missing": missing, "noise": tally.noise}
        job.commit({"slabscan": __version__, **counts, "seconds": seconds})
        lines = {name.title(): f"{count:,}" for name, count in counts.items()}
        return f"{aligned({**lines, 'Time': describe_time(seconds)})}\n{job.describe_outputs()}"
