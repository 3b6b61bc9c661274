"""The kernels, by the names that users give."""

from . import exact
from .slab import Kernel

KERNELS = {
    "exact": Kernel(exact.connect, is_exact=True),
}
