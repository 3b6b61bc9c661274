"""slabscan predict"""

from argparse import Namespace
from dataclasses import replace

from .. import __version__
from ..files.reading import mounted_files
from ..files.storage import locate
from ..model import CORE_POINTS, Model
from ..reports.summary import aligned, describe_time
from .job import OUTPUT, start_job


def run(flags: Namespace) -> str:
    with start_job(flags) as job:
        place = locate(flags.model, job.spark)
        model = Model.load(job.spark, place.literal)
        model = replace(model, _core_files=mounted_files([place.child(CORE_POINTS)]))
        table = job.read(tuple(flags.columns or model.columns), flags.group_by or model.group_by)
        name, output = f"{flags.prefix}cluster", job.outputs[OUTPUT]
        found = model._run(table, flags.columns, flags.group_by, name, job.progress, output)
        found.caches.release()
        totals, seconds = found.totals, job.progress.seconds
        job.check_usable(totals.usable)
        counts = {"rows": totals.rows, "missing": totals.missing, "noise": totals.noise}
        job.commit(
            {"slabscan": __version__, **counts, "row_access": found.row_access, "seconds": seconds}
        )
        lines = {name.title(): f"{count:,}" for name, count in counts.items()}
        lines |= {"Access": found.row_access, "Time": describe_time(seconds)}
        return f"{aligned(lines)}\n{job.describe_outputs()}"
