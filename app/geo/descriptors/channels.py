"""What surrounds a place, by name, for points and for cells. A measure is computed when it is first read.

`sources` has those of roads and traffic, and `modelled` those of a model's raster. One of CHANNELS has a value for each
of the `buffers`' radii, in km of road per km², a share of the land, or people per km². NaN means unknown.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from app.geo.descriptors import buffers, flows, modelled, surveys
from app.geo.descriptors.lattices import TILE, read_once
from app.geo.descriptors.raster import Floats, Window
from app.geo.descriptors.sources import AREA_MEASURES, COUNT_MEASURES, STREET_MEASURES, Blurred, Sources, Values
from app.geo.descriptors.surveys import LAND_CLASSES, ROAD_CLASSES
from app.geo.grid import WGS84, Grid, local_epsg, reproject
from app.geo.layers import stored

CHANNELS = (*(f"roads_{name}" for name in ROAD_CLASSES), *LAND_CLASSES, "buildings", "population")
# The standard deviation of `street_traffic` within a cell.
STREET_SPREAD = "street_spread"
OF_ROADS = (*STREET_MEASURES, STREET_SPREAD, *AREA_MEASURES)
# Consecutive Fibonacci numbers: n points (i / n, i * step / n mod 1) cover a square more evenly than rows do.
SAMPLINGS = ((1, 0), (5, 3), (8, 5), (13, 8), (21, 13), (34, 21), (55, 34), (89, 55), (144, 89), (233, 144), (610, 377))
SAMPLE_M, MOST_SAMPLES, SAMPLES_AT_ONCE = 12.0, 4_000_000, 100_000
# Squares up to this size are read at their centres alone, and so many of them by whole rows and columns.
PIXEL_M, MOST_PIXELS = 20.0, 512**2
# The middle is a Gaussian around the region's centroid, with half its radius and at least this many metres.
MIDDLE, LEAST_MIDDLE_M = "middle", 2_500.0

Measure = Callable[[str], Values]


class Descriptors:
    """A region's layers, indexed. Positions are in the system of the region's grid."""

    def __init__(self, region_layers: Sequence[stored.Layer], boundary: shapely.Geometry) -> None:
        self._layers, self._epsg = region_layers, local_epsg(boundary)
        region = shapely.make_valid(reproject(boundary, WGS84, self._epsg))
        self._middle_m = shapely.get_coordinates(region.centroid)
        self._middle_width_m = max(np.sqrt(region.area / np.pi) / 2, LEAST_MIDDLE_M)
        self._surveys = surveys.of_layers(region_layers, self._epsg, region)
        self._modelled = modelled.Modelled(region_layers, self._epsg, region)
        # A town then lies in the middle of one tile.
        origin_m = np.round(np.reshape(region.bounds, (2, 2)).mean(0), -3) - TILE / 2 * buffers.STEP_M
        self._buffers = {
            name: lattice
            for survey in self._surveys.values()
            for name, known, lattice in zip(
                survey.channels, survey.known, buffers.lattices(survey, origin_m), strict=True
            )
            if known
        }

    def at_points(self, xy_m: Floats) -> Measure:
        """For [points, 2]."""
        return self._measure(xy_m, 0)

    def of_cells(self, grid: Grid) -> Measure:
        """The mean over each cell's area. The buffers, which are wide, are those of its centre."""
        if grid.cell_size_m <= PIXEL_M and grid.mask.size <= MOST_PIXELS:
            return self._measure(grid.centres_m, grid.cell_size_m, pixels=grid)
        return cache(read_once()(self._measure(grid.centres_m, grid.cell_size_m)))

    def people(self, grid: Grid) -> NDArray[np.float32] | None:
        """The population of each cell, if a layer gives it."""
        if "population" not in self._surveys:
            return None
        rows, columns = grid.mask.shape
        window = Window(grid.west_m, grid.north_m - rows * grid.cell_size_m, grid.cell_size_m, rows, columns)
        per_km2 = self._surveys["population"].density(window)[0, ::-1]
        return per_km2[grid.mask] * np.float32(grid.cell_size_m**2 / 1e6)

    @cached_property
    def _roads(self) -> Sources | None:
        if not (layers := stored.find_all(self._layers, "roads")):
            return None
        classed, counts = any(layers[0].properties["class"]), stored.find_all(self._layers, "counts")
        all_streets = not classed and "roads_all" in self._buffers
        return Sources.of_roads(flows.of_roads(layers, counts, self._epsg, all_streets), classed)

    @cached_property
    def _counts(self) -> Sources | None:
        """Where there are roads, the counts are on them."""
        xy_m, vehicles = flows.of_counts(stored.find_all(self._layers, "counts"), self._epsg)
        return Sources.of_counts(xy_m, vehicles) if len(xy_m) and "roads" not in self._surveys else None

    def _measure(self, xy_m: Floats, size_m: float, pixels: Grid | None = None) -> Measure:
        """`pixels` are those whose centres these are."""

        @cache
        def of_roads(roads: Sources) -> dict[str, Values]:
            coverage = self._surveys["roads"].coverage
            x, y = xy_m.T
            all_inside = len(x) and coverage.contains(shapely.box(x.min() - 1, y.min() - 1, x.max() + 1, y.max() + 1))
            known = all_inside or shapely.contains_xy(coverage, xy_m)
            unknown = np.where(known, np.float32(0), np.float32("nan"))
            blurred = roads.on(pixels) if pixels else roads.at(xy_m)
            found = _over_squares(roads, blurred, STREET_MEASURES, xy_m, size_m)
            found |= {name: formula(blurred) for name, formula in AREA_MEASURES.items()}
            return {name: values + unknown for name, values in found.items()}

        of_counts = cache(lambda counts: _over_squares(counts, counts.at(xy_m), COUNT_MEASURES, xy_m, size_m))

        @cache
        def measure(name: str) -> Values:
            if name.startswith(modelled.PREFIX):
                return self._modelled.at(name, xy_m, size_m)
            if name in self._buffers:
                lattice = self._buffers[name]
                return lattice.across(*pixels.axes_m)[pixels.mask] if pixels else lattice.at(xy_m)
            if name in OF_ROADS and self._roads:
                return of_roads(self._roads)[name]
            if name in COUNT_MEASURES and self._counts:
                return of_counts(self._counts)[name]
            if name == MIDDLE:
                east, north = ((xy_m - self._middle_m) / self._middle_width_m).T
                return np.exp(-0.5 * (east**2 + north**2), dtype=np.float32)
            radii = (len(buffers.RADII_M),) if name in CHANNELS else ()
            return np.broadcast_to(np.float32("nan"), (len(xy_m), *radii))

        return measure


def _over_squares(
    sources: Sources, at_centres: Blurred, formulas: dict[str, Callable], xy_m: Floats, size_m: float
) -> dict[str, Values]:
    wanted = min((size_m / SAMPLE_M) ** 2 * 1.5, MOST_SAMPLES / max(len(xy_m), 1))
    count, step = max(sampling for sampling in SAMPLINGS if sampling[0] <= max(wanted, 1))
    i = np.arange(count)
    offsets_m = ((np.column_stack([i, i * step % count]) + 0.5) / count - 0.5) * size_m
    found = {name: np.zeros(len(xy_m), np.float32) for name in (*formulas, STREET_SPREAD)}
    if count == 1:
        return found | {name: formula(at_centres) for name, formula in formulas.items()}
    order = np.lexsort((xy_m // 2_500).T)  # so that each tile is made about once
    for some in np.array_split(order, 1 + len(xy_m) * count // SAMPLES_AT_ONCE):
        blurred = sources.at((xy_m[some, None] + offsets_m).reshape(-1, 2))
        for name, formula in formulas.items():
            values = formula(blurred).reshape(len(some), count)
            found[name][some] = values.mean(axis=1)
            if name == "street_traffic":
                found[STREET_SPREAD][some] = values.std(axis=1)
    return found
