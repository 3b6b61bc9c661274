"""DBSCAN as defined. No neighbourhood is listed, so memory is linear whatever Eps is."""

import numpy as np
from numpy.typing import NDArray

from ..index.near_nodes import NearNodes
from ..slab import Cores, Slab
from .components import connect_cores
from .density import find_cores


def connect(slab: Slab) -> Cores:
    is_core, near_nodes = count_neighbours(slab)
    parents = connect_cores(slab.tree, is_core, slab.limit, slab.threads)
    return Cores(is_core, parents, accepts_borders=is_core, near_nodes=near_nodes)


def count_neighbours(slab: Slab) -> tuple[NDArray[np.bool_], NearNodes]:
    return find_cores(
        slab.tree, slab.weights_by_position, slab.candidates, slab.limit, slab.min_pts, slab.threads
    )
