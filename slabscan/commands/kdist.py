"""slabscan kdist"""

from argparse import Namespace

import numpy as np
from numpy.typing import NDArray

from ..engine.resources import Resources
from ..pipeline.choosing_eps import auto_eps
from ..pipeline.curve import measure_curve
from ..pipeline.preparing import checked_columns
from ..pipeline.sample import draw_sample
from ..pipeline.scaling import scaled_space
from ..rows.choice import open_row_access
from ..settings import Settings
from .job import start_job

COLUMNS, LINES = 60, 16
# The curve ends a little above the suggestion, or a few far points would flatten it.
HEADROOM = 2.5


def run(flags: Namespace, settings: Settings) -> str:
    with start_job(flags) as job:
        columns = checked_columns(job.read(settings.columns, settings.other_columns), settings)
        with job.progress.phase("measure"), open_row_access(columns, Resources(job.spark)) as rows:
            space = scaled_space(rows, settings)
            curve = measure_curve(rows, space, draw_sample(rows, space), settings.min_pts)
    eps = float(space.users_distance(np.array(auto_eps(curve.distances, space))))
    distances = space.users_distance(curve.distances)
    unit = "m" if settings.metric == "haversine" and not settings.scale else ""
    return (
        f"The Eps at which a point is core, for MinPts {settings.min_pts}\n\n"
        f"{_draw(distances, eps)}\n\n"
        f"Suggested: --eps {eps:g}{unit}  "
        f"(about {np.mean(distances <= eps):.0%} of the distinct points are then core)"
    )


def _draw(distances: NDArray[np.float64], eps: float) -> str:
    heights = np.quantile(distances, (np.arange(COLUMNS) + 0.5) / COLUMNS)
    step = eps / round(LINES / HEADROOM)
    lines = []
    for level in range(LINES, 0, -1):
        is_eps = level == round(LINES / HEADROOM)
        bars = "".join(
            "#" if height > (level - 0.5) * step else "-" if is_eps else " " for height in heights
        )
        lines.append(f"{float(f'{level * step:.3g}'):>10g} |{bars}{' <- Eps' * is_eps}".rstrip())
    footer = "0%" + "points, by rising distance".center(COLUMNS - 6) + "100%"
    return "\n".join([*lines, f"{0:>10} +{'-' * COLUMNS}", " " * 12 + footer])
