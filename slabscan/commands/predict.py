"""slabscan predict"""

from argparse import Namespace
from dataclasses import asdict, replace

from .. import __version__
from ..files.listing import mounted_files
from ..files.storage import locate
from ..model import CORE_POINTS, Model
from ..reports.summary import aligned, describe_skipped, describe_time
from .job import OUTPUT, start_job


def run(flags: Namespace) -> str:
    with start_job(flags) as job:
        place = locate(flags.model, job.spark)
        model = Model.load(job.spark, place.literal)
        model = replace(model, _core_files=mounted_files([place.child(CORE_POINTS)]))
        table = job.read(tuple(flags.columns or model.columns), flags.group_by or model.group_by)
        new = model._point_columns(table, flags.columns, flags.group_by, job.input.spelling)
        found = model._run(new, f"{flags.prefix}cluster", job.progress, job.outputs[OUTPUT])
        found.caches.release()
        totals, seconds = found.totals, job.progress.seconds
        job.check_usable(totals.usable)
        counts = {"rows": totals.rows, "missing": totals.missing, "noise": totals.noise}
        notes = (*table.notes, *new.notes)
        about = {"skipped": asdict(table.skipped), "row_access": found.row_access, "notes": notes}
        job.commit({"slabscan": __version__, **counts, **about, "seconds": seconds})
        lines = {name.title(): f"{count:,}" for name, count in counts.items()}
        lines |= {"Skipped": describe_skipped(table.skipped), "Access": found.row_access}
        lines |= {"Time": describe_time(seconds), "Note": " ".join(notes)}
        return f"{aligned(lines)}\n{job.describe_outputs()}"
