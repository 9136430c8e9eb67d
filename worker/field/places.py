"""The layers that a recipe names, at more places than one call should hold in memory."""

import numpy as np
from numpy.typing import NDArray

from app.recipes.kinds import OnSurface
from app.store.runs import Arrays
from worker.field import surroundings
from worker.field.surfaces import Surface
from worker.work import Work

POINTS_AT_ONCE = 100_000
# Points within a square of this side are read together, since they share most of the work of describing them.
NEIGHBOURHOOD_M = 2_500


def at_points(
    work: Work, surface: Surface, recipe: OnSurface, xy_m: NDArray[np.float64], types: NDArray[np.object_] | None = None
) -> Arrays:
    around = surroundings.of(work.db, work.region)
    found = {name: np.empty(len(xy_m), np.float32) for name in recipe.layers}
    order = np.lexsort((xy_m // NEIGHBOURHOOD_M).T)
    for first in range(0, len(xy_m), POINTS_AT_ONCE):
        work.progress(first / len(xy_m))
        some = order[first : first + POINTS_AT_ONCE]
        their_types = None if types is None else types[some].tolist()
        for name, values in surface.layers(around.points(xy_m[some]), their_types, recipe.layers).items():
            found[name][some] = values
    return found
