"""The kernels, by the names that users give."""

from .exact import kernel as exact
from .papers import greedy, seeds
from .papers.qr_tree import MAX_DIMENSIONS
from .slab import Kernel

KERNELS = {
    "exact": Kernel(exact.connect, is_exact=True),
    "ring": Kernel(seeds.ring, max_dimensions=MAX_DIMENSIONS),
    "representatives": Kernel(seeds.representatives, max_dimensions=MAX_DIMENSIONS),
    "fdbscan": Kernel(greedy.fdbscan, overlap=greedy.OVERLAP),
    "gfdbscan": Kernel(greedy.gfdbscan, overlap=greedy.OVERLAP),
}
