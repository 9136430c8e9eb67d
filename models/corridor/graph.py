"""Which nodes listen to which."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from models.missing import Floats

# Along a line these are the nodes 1, 2, 4 and 8 places away on either side: wind crosses several nodes in a step.
NEIGHBOUR_RANKS = (1, 2, 3, 4, 7, 8, 15, 16)
POOLED_NODES, POOLED_SPACINGS = 24, 3


def edges(xy_m: Floats) -> NDArray[np.int64]:
    """[2, E]: sources and targets, in the order of the targets, which all have equally many."""
    ranks = [rank + 1 for rank in NEIGHBOUR_RANKS if rank < len(xy_m)]
    if not ranks:
        return np.empty((2, 0), np.int64)
    sources = KDTree(xy_m).query(xy_m, k=ranks)[1]
    return np.stack([sources.ravel(), np.repeat(np.arange(len(xy_m)), len(ranks))])


def closeness(xy_m: Floats) -> csr_array:
    """[N, N]: each node's weights for its nearest others, which halve at `POOLED_SPACINGS` usual spacings."""
    count, others = len(xy_m), min(POOLED_NODES, len(xy_m) - 1)
    if not others:
        return csr_array((count, count))
    distance_m, nearest = KDTree(xy_m).query(xy_m, k=range(2, others + 2))
    weights = 1 / (1 + (distance_m / (POOLED_SPACINGS * np.median(distance_m[:, 0]) + 1)) ** 2)
    return csr_array((weights.ravel(), nearest.ravel(), others * np.arange(count + 1)), (count, count))


def nearby_mean(values: Floats, sources_xy_m: Floats, xy_m: Floats, reach_m: float) -> Floats:
    """[T, N] from [T, sources]: an inverse-distance mean of the nearest sources, drawn to zero far from them all."""
    total, weight = np.zeros((2, len(values), len(xy_m)))
    if len(sources_xy_m):
        distance_m, nearest = KDTree(sources_xy_m).query(xy_m, k=range(1, min(len(sources_xy_m), 6) + 1))
        for closeness, source in zip(1 / (1 + (distance_m.T / reach_m) ** 2), nearest.T, strict=True):
            total += closeness * np.nan_to_num(values[:, source])
            weight += closeness * np.isfinite(values[:, source])
    return total / (weight + 0.5)
