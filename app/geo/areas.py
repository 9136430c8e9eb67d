"""How much each cell counts towards the mean over an area, such as a district."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from app.errors import BadInput, NotFound, TooLarge
from app.geo.grid import WGS84, Grid, reproject
from app.geo.layers.stored import Layer

AREAS = 2_000
# An area that lies mostly off the grid has no honest mean.
LEAST_ON_GRID = 0.5


@dataclass(frozen=True, eq=False)
class Areas:
    geometries: NDArray[np.object_]  # WGS84
    properties: list[dict[str, Any]]

    @cached_property
    def names(self) -> list[str]:
        """No two are the same."""
        whole = [_name(own) or f"District {number}" for number, own in enumerate(self.properties, 1)]
        # A geocoder's names end in their city and country.
        short, found = [name.partition(",")[0] or name for name in whole], dict[str, None]()
        for number, name in enumerate(short if len({*short}) == len(short) else whole, 1):
            while name in found:
                name = f"{name} ({number})"
            found[name] = None
        return list(found)


@dataclass(frozen=True, eq=False)
class Weighting:
    shares: sparse.csc_array  # [areas, cells]; a row sums to 1, or to 0 for an area without a mean
    by_population: NDArray[np.bool_]  # [areas]
    area_of_cell: NDArray[np.int32]  # [cells]: the area that covers most of it, or -1
    people: NDArray[np.floating]  # [areas], on the grid


def of_layer(layers: Iterable[Layer], name: str) -> Areas:
    layer = next((layer for layer in layers if layer.name == name), None)
    if layer is None:
        raise NotFound(f"There is no layer {name!r}: upload one with polygons, such as districts.")
    if layer.rasters:
        raise BadInput(f"Layer {name!r} is a raster, and has no polygons to average over.")
    features = layer.parts[0]
    polygons = np.flatnonzero(shapely.get_dimensions(features.geometries) == 2)
    if not polygons.size:
        raise BadInput(f"Layer {name!r} has no polygons to average over.")
    if polygons.size > AREAS:
        raise TooLarge(f"Layer {name!r} has {polygons.size:,} polygons; the limit for means is {AREAS:,}.")
    properties = [{column: values[row] for column, values in features.properties.items()} for row in polygons.tolist()]
    return Areas(features.geometries[polygons], properties)


def weighting(areas: Areas, grid: Grid, people: NDArray[np.float32] | None, least: float = LEAST_ON_GRID) -> Weighting:
    """By the people in each cell's overlap with the area or, where nobody is known to live, by the overlap alone."""
    outlines = shapely.make_valid(reproject(areas.geometries, WGS84, grid.epsg))
    half_m = grid.cell_size_m / 2
    squares = shapely.box(*(grid.centres_m - half_m).T, *(grid.centres_m + half_m).T)
    area, cell = shapely.STRtree(squares).query(outlines, predicate="intersects")
    shapely.prepare(outlines)
    overlap_m2 = np.full(len(cell), grid.cell_size_m**2, float)
    cut = ~shapely.contains(outlines[area], squares[cell])
    overlap_m2[cut] = shapely.area(shapely.intersection(outlines[area[cut]], squares[cell[cut]]))

    def per_area(values: NDArray[np.floating]) -> NDArray[np.floating]:
        return np.bincount(area, values, len(outlines)).astype(float)

    residents = overlap_m2 * (0 if people is None else np.nan_to_num(people)[cell])
    by_population = per_area(residents) > 0
    on_grid = per_area(overlap_m2) >= least * shapely.area(outlines)
    weights = np.where(by_population[area], residents, overlap_m2) * on_grid[area]
    shares = (weights / np.maximum(per_area(weights), 1e-9)[area]).astype(np.float32)

    area_of_cell = np.full(grid.cells, -1, np.int32)
    largest_last = np.argsort(overlap_m2)[np.count_nonzero(overlap_m2 == 0) :]
    area_of_cell[cell[largest_last]] = area[largest_last]
    matrix = sparse.csc_array((shares, (area, cell)), (len(outlines), grid.cells))
    return Weighting(matrix, by_population, area_of_cell, per_area(residents) / grid.cell_size_m**2)


def _name(properties: dict[str, object]) -> str | None:
    given = {column.lower(): value for column, value in properties.items() if value not in (None, "")}
    named = [value for column, value in given.items() if any(word in column for word in ("nam", "nom", "naam"))]
    texts = [value for value in given.values() if isinstance(value, str)]
    return next((str(value) for value in (given.get("name"), *named, *texts, *given.values()) if value), None)
