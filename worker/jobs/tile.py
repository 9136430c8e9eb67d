"""A patch of fine pixels that is small enough to compute at once."""

import numpy as np

from app.geo import lattice
from app.geo.lattice import Patch
from app.recipes.kinds import TileRecipe
from app.store.runs import Result
from models.field.inputs import Places
from worker.field import surfaces, surroundings
from worker.work import Outcome, Work


def run(work: Work, recipe: TileRecipe) -> Outcome:
    return of_block(work, recipe, recipe.pixels, 0)


def of_block(work: Work, recipe: TileRecipe, block: Patch, number: int) -> Result:
    """Its part is named by the number, and has each layer as [rows, columns], with NaN outside the region."""
    region, surface = work.region, surfaces.of(work, recipe.surface)
    pixels = lattice.inside(block, region.grid, region.boundary)
    rasters = {name: np.full(pixels.mask.shape, np.nan, np.float32) for name in recipe.layers}
    if pixels.cells:
        measure = surroundings.of(work.db, region).descriptors.of_cells(pixels)
        for name, values in surface.layers(
            Places(pixels.centres_m, measure, block.size_m), names=recipe.layers
        ).items():
            rasters[name][pixels.mask] = values
    return surface.result({str(number): rasters}, layers=recipe.layers)
