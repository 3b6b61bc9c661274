"""DBSCAN as defined. No neighbourhood is listed, so memory is linear whatever Eps is."""

import numpy as np
from numpy.typing import NDArray

from ..slab import Cores, Slab
from .components import connect_cores
from .density import find_cores


def connect(slab: Slab) -> Cores:
    is_core = core_flags(slab)
    parents = connect_cores(slab.tree, is_core, slab.limit, slab.threads)
    return Cores(is_core, parents, accepts_borders=is_core)


def core_flags(slab: Slab) -> NDArray[np.bool_]:
    return find_cores(
        slab.tree, slab.weights_by_position, slab.candidates, slab.limit, slab.min_pts, slab.threads
    )
