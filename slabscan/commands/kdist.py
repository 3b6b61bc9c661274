"""slabscan kdist"""

from argparse import Namespace

from ..reports.k_distances import measure_k_distances
from ..settings import Settings
from .job import start_job


def run(flags: Namespace, settings: Settings) -> str:
    with start_job(flags) as job:
        table = job.read(settings.columns_with_time, settings.other_columns)
        found = measure_k_distances(table, settings, job.progress)
    return found.describe(f"--eps {found.eps:g}{found.unit}")
