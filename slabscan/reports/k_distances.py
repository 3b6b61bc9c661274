"""The k-distance curve and the Eps that it suggests, for the user to look at."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..engine.resources import Resources
from ..pipeline.choosing_eps import auto_eps
from ..pipeline.curve import measure_curve
from ..pipeline.preparing import checked_columns
from ..pipeline.sample import draw_sample
from ..pipeline.scaling import scaled_space
from ..points.table import Table
from ..progress import Progress
from ..rows.choice import open_row_access
from ..settings import Settings

COLUMNS, LINES = 60, 16
# The curve ends a little above the suggestion, or a few far points would flatten it.
HEADROOM = 2.5


@dataclass(frozen=True, repr=False, eq=False)
class KDistances:
    """Print it to see the curve.

    Attributes:
        eps: The suggestion, which is what eps="auto" takes.
        distances: For a sample of the points, the Eps at which each is core, in rising order.
    """

    eps: float
    distances: NDArray[np.float64]
    min_pts: int
    unit: str

    def __repr__(self) -> str:
        return self.describe(f"eps={self.eps:g}")

    def describe(self, suggestion: str) -> str:
        core = np.mean(self.distances <= self.eps)
        return (
            f"The Eps at which a point is core, for MinPts {self.min_pts}\n\n"
            f"{_draw(self.distances, self.eps)}\n\n"
            f"Suggested: {suggestion}  (about {core:.0%} of the distinct points are then core)"
        )


def measure_k_distances(table: Table, settings: Settings, progress: Progress) -> KDistances:
    columns, resources = checked_columns(table, settings), Resources(table.rows.sparkSession)
    with progress.phase("measure"), open_row_access(columns, resources) as rows:
        space = scaled_space(rows, settings)
        curve = measure_curve(rows, space, draw_sample(rows, space), settings.min_pts)
    eps = space.users_distance(np.array(auto_eps(curve.distances, space)))
    distances = np.sort(space.users_distance(curve.distances))
    return KDistances(float(f"{eps:.6g}"), distances, settings.min_pts, space.unit)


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
