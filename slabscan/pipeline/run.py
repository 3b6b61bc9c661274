"""The pipeline: sample, plan, ship, cluster, merge, label."""

from ..local_clustering.kernels import KERNELS
from ..progress import Progress
from ..settings import Settings
from .clustering import SlabWork
from .curve import joined_curve, probes_to_draw
from .labels import Labelling
from .numbering import match_shared_points, renumber
from .outcome import Outcome
from .planning import make_plan
from .preparing import checked_source, make_packer
from .resources import Resources
from .sampling import draw_sample
from .scanning import scanning
from .session import Caches
from .shipping import homes_for, ship, to_slabs
from .table import Table


def cluster(
    table: Table, settings: Settings, progress: Progress, with_curve: bool = False
) -> Outcome:
    source, kernel = checked_source(table, settings), KERNELS[settings.kernel]
    resources, caches = Resources(table.rows.sparkSession), Caches()

    with scanning(source) as scan:
        with progress.phase("sample"):
            if not settings.slabs:
                scan = scan.on_driver(source.layout.dimensions) or scan
            packer = make_packer(source, scan, settings)
            sample = draw_sample(scan, packer, settings.slabs)

        with progress.phase("plan"):
            plan, curve = make_plan(scan, packer, sample, settings, resources, progress)

        with progress.phase("cluster"):
            homes = homes_for(source, sample.rows, resources)
            probes = probes_to_draw(sample, settings.min_pts) if with_curve and not curve else None
            work = SlabWork(packer, plan, kernel, homes, resources.threads(plan.slab_count), probes)
            shipped = to_slabs(ship(scan, packer, plan, homes), plan, homes)
            clustered = shipped.through(work).kept(caches)
            slabs = sorted(clustered.reports(), key=lambda report: report.slab)

    with progress.phase("merge"):
        labels, merges = match_shared_points(clustered, slabs, homes, resources, caches)
        renumbering, sizes = renumber(slabs, merges, packer.space.group_axes)

    labelling = Labelling(labels, homes, renumbering, sample.rows)
    curve = curve or joined_curve(report.curve for report in slabs)
    return Outcome(
        settings, source, packer.space, sample, plan, slabs, sizes, curve, labelling, caches
    )
