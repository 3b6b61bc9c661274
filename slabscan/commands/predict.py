"""slabscan predict"""

from argparse import Namespace
from dataclasses import asdict

from .. import __version__
from ..arguments import checked_condition
from ..files.storage import locate
from ..model import Model
from ..points.condition import rows_where
from ..reports.summary import aligned, describe_skipped, describe_time
from .job import OUTPUT, start_job


def run(flags: Namespace) -> str:
    with start_job(flags) as job:
        model = Model._at(job.spark, locate(flags.model, job.spark))
        coordinates = filter(
            None, [*(flags.columns or model.columns), model._time_name(flags.time)]
        )
        table = job.read(tuple(coordinates), flags.group_by or model.group_by)
        table, spelling = rows_where(table, checked_condition(flags.where)), job.input.spelling
        new = model._point_columns(table, flags.columns, flags.group_by, flags.time, spelling)
        found = model._run(
            new, f"{flags.prefix}cluster", job.progress, job.outputs[OUTPUT], flags.device
        )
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
