"""The square cells that cover a region."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from pyproj import Transformer

from app import limits
from app.errors import BadInput, TooLarge

WGS84 = 4326
# The bounding box of a boundary in far-apart pieces may hold many more squares than it has cells.
BOX_SQUARES = 16 * limits.CELLS


@cache
def transformer(source_epsg: int, target_epsg: int) -> Transformer:
    return Transformer.from_crs(source_epsg, target_epsg, always_xy=True)


def reproject(geometry: shapely.Geometry, source_epsg: int, target_epsg: int) -> shapely.Geometry:
    """Also takes an array of geometries."""
    return shapely.transform(geometry, transformer(source_epsg, target_epsg).transform, interleaved=False)


def local_epsg(geometry: shapely.Geometry) -> int:
    """The UTM zone, or polar stereographic system, of a WGS84 geometry's middle."""
    lon, lat = shapely.get_coordinates(geometry).T
    middle_lat = (lat.min() + lat.max()) / 2
    if not -80 <= middle_lat <= 84:
        return 32661 if middle_lat > 0 else 32761
    # Longitudes are taken relative to one vertex, so that a place on the antimeridian stays in one piece.
    east = (lon - lon[0] + 180) % 360 - 180
    middle_lon = lon[0] + (east.min() + east.max()) / 2
    return (32601 if middle_lat >= 0 else 32701) + int((middle_lon + 180) % 360 // 6)


def bounds_around(boundary: shapely.Geometry, margin_m: float) -> tuple[float, float, float, float]:
    """West, south, east and north in WGS84. West is greater than east across the antimeridian."""
    epsg = local_epsg(boundary)
    box = np.add(reproject(boundary, WGS84, epsg).bounds, [-margin_m, -margin_m, margin_m, margin_m])
    return transformer(epsg, WGS84).transform_bounds(*box)


@dataclass(frozen=True, eq=False)
class Grid:
    """The squares whose centres lie inside a boundary. Cells are numbered row by row from the north-west."""

    epsg: int
    cell_size_m: float
    west_m: float
    north_m: float
    mask: NDArray[np.bool_]  # [rows, columns]

    @cached_property
    def cells(self) -> int:
        return int(self.mask.sum())

    @cached_property
    def centres_m(self) -> NDArray[np.float64]:
        """[cells, 2]"""
        (row, column), (x_m, y_m) = np.nonzero(self.mask), self.axes_m
        return np.column_stack([x_m[column], y_m[row]])

    @property
    def axes_m(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The middles of the columns and of the rows."""
        down, across = ((np.arange(count) + 0.5) * self.cell_size_m for count in self.mask.shape)
        return self.west_m + across, self.north_m - down

    @cached_property
    def numbers(self) -> NDArray[np.int32]:
        """[rows, columns]: each square's cell, or -1."""
        numbers = np.full(self.mask.shape, -1, np.int32)
        numbers[self.mask] = np.arange(self.cells)
        return numbers

    def cell_at(self, xy_m: NDArray[np.float64]) -> NDArray[np.int32]:
        """The cell under each point of [..., 2], or -1."""
        row = np.floor((self.north_m - xy_m[..., 1]) / self.cell_size_m)
        column = np.floor((xy_m[..., 0] - self.west_m) / self.cell_size_m)
        inside = (row >= 0) & (row < self.mask.shape[0]) & (column >= 0) & (column < self.mask.shape[1])
        found = np.full(inside.shape, -1, np.int32)
        found[inside] = self.numbers[row[inside].astype(int), column[inside].astype(int)]
        return found

    def to_metres(self, lon: ArrayLike, lat: ArrayLike) -> NDArray[np.float64]:
        """[..., 2] in the grid's system."""
        return np.stack(transformer(WGS84, self.epsg).transform(np.asarray(lon), np.asarray(lat)), axis=-1)

    def to_lon_lat(self, xy_m: NDArray[np.float64]) -> NDArray[np.float64]:
        """[..., 2] in WGS84."""
        return np.stack(transformer(self.epsg, WGS84).transform(xy_m[..., 0], xy_m[..., 1]), axis=-1)


def with_cell_size(boundary: shapely.Geometry, cell_size_m: float) -> Grid:
    """The grid of a WGS84 boundary, with its origin at a multiple of the cell size."""
    epsg, outline = _project(boundary)
    grid = _lay(outline, epsg, cell_size_m)
    if not grid.cells:
        raise BadInput(
            f"No cell of {cell_size_m:g} m has its centre inside the boundary: choose a smaller cell_size_m."
        )
    return grid


def with_cell_count(boundary: shapely.Geometry, cells: int) -> Grid:
    """The grid with exactly this many cells whose size is nearest to that of an even share of the area."""
    epsg, outline = _project(boundary)
    even_m = math.sqrt(outline.area / cells)
    # The count is not monotonic in the size, so bisection would miss: try round sizes outwards from the even share.
    step_m = 10 ** math.floor(math.log10(even_m / max(20 * cells, 2_000)))
    tries = 60_000_000 // max(cells, 3_000)
    nearest = _lay(outline, epsg, even_m)
    for attempt in range(tries):
        steps = (attempt + 1) // 2 * (-1) ** attempt
        size_m = round((round(even_m / step_m) + steps) * step_m, 6)
        if size_m < even_m / 3:
            continue
        grid = _lay(outline, epsg, size_m)
        if grid.cells == cells:
            return grid
        nearest = min(nearest, grid, key=lambda candidate: abs(candidate.cells - cells))
    raise BadInput(
        f"No cell size gives exactly {cells} cells in this boundary. "
        f"A cell_size_m of {nearest.cell_size_m:.10g} gives {nearest.cells}."
    )


def _project(boundary: shapely.Geometry) -> tuple[int, shapely.Geometry]:
    epsg = local_epsg(boundary)
    outline = reproject(boundary, WGS84, epsg)
    west, south, east, north = outline.bounds
    if not max(east - west, north - south) <= limits.EXTENT_M:
        raise TooLarge(f"The boundary is over {limits.EXTENT_M // 1000} km across: split it into several regions.")
    shapely.prepare(outline)
    return epsg, outline


def _lay(outline: shapely.Geometry, epsg: int, size_m: float) -> Grid:
    west, south, east, north = (edge / size_m for edge in outline.bounds)
    if outline.area / size_m**2 > limits.CELLS or (east - west) * (north - south) > BOX_SQUARES:
        raise TooLarge(f"Cells of {size_m:g} m would pass the limit of {limits.CELLS:,} cells: choose larger ones.")
    columns = np.arange(math.floor(west), math.ceil(east))
    rows = np.arange(math.ceil(north), math.floor(south), -1)
    mask = shapely.contains_xy(outline, (columns[None] + 0.5) * size_m, (rows[:, None] - 0.5) * size_m)
    return Grid(epsg, size_m, float(columns[0] * size_m), float(rows[0] * size_m), mask)
