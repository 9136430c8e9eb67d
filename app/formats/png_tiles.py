"""Map tiles as palette PNGs, by looking each pixel up in the field."""

import math
import struct
import zlib
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from app.formats import cells, mercator
from app.formats.field import Field
from app.formats.mercator import Tile
from app.formats.scales import Palette, Scale, colours
from app.geo.grid import WGS84, Grid, transformer

MEDIA_TYPE = "image/png"
SIZE = 256
# Projecting every pixel would take fifty times as long as the rest of a tile. Between knots this far apart, in world
# coordinates, a straight line strays by under a tenth of a pixel.
KNOT_STEP = 2**-11


def render(field: Field, layer: str, scale: Scale, tile: Tile) -> bytes:
    shades = _shades(field, layer, scale)
    scanlines = np.zeros((SIZE, 1 + SIZE), np.uint8)  # Each starts with its PNG filter type: 0, none.
    for rows, columns in _overlaps(field.grid, tile):
        squares = _squares(field.grid, tile, rows, columns)
        scanlines[rows.start : rows.stop, 1 + columns.start : 1 + columns.stop] = shades.take(squares, mode="clip")
    return _head(scale.palette) + _chunk(b"IDAT", zlib.compress(scanlines.data, 1)) + _chunk(b"IEND", b"")


@lru_cache(256)
def _shades(field: Field, layer: str, scale: Scale) -> NDArray[np.uint8]:
    """The grid's squares, flat, inside a transparent frame that stands for everywhere else."""
    return np.pad(scale.shades(cells.to_raster(field.grid, field.layers[layer])), 1).ravel()


@lru_cache(cells.GRIDS_KEPT)
def _world_boxes(grid: Grid) -> list[list[float]]:
    """Left, top, right and bottom of the grid: two boxes if it crosses the antimeridian."""
    west, south, east, north = cells.bounds(grid)
    spans = [(west, east)] if west < east else [(west, 180), (-180, east)]
    return [mercator.to_world(np.array([(left, north), (right, south)])).ravel().tolist() for left, right in spans]


def _overlaps(grid: Grid, tile: Tile) -> list[tuple[range, range]]:
    """The rows and columns of the tile's pixels that the grid may touch."""

    def pixels(low: float, high: float, index: int) -> range:
        first, last = ((edge * 2**tile.z - index) * SIZE for edge in (low, high))
        return range(max(0, math.floor(first)), min(SIZE, math.ceil(last)))

    boxes = [
        (pixels(top, bottom, tile.y), pixels(left, right, tile.x)) for left, top, right, bottom in _world_boxes(grid)
    ]
    return [(rows, columns) for rows, columns in boxes if rows and columns]


def _squares(grid: Grid, tile: Tile, rows: range, columns: range) -> NDArray[np.int32]:
    """[rows, columns]: each pixel's index into the framed squares."""
    knot_y, down = _knots(tile.z, tile.y, rows)
    knot_x, across = _knots(tile.z, tile.x, columns)
    lon, lat = np.meshgrid(mercator.longitude(knot_x), mercator.latitude(knot_y))
    x_m, y_m = transformer(WGS84, grid.epsg).transform(lon, lat)
    height, width = grid.mask.shape

    def spread(offset_m: NDArray[np.float64], squares: int) -> NDArray[np.int32]:
        # At the lowest zooms a pixel's centre can lie where the grid's system is infinite.
        framed = (offset_m / grid.cell_size_m + 1).clip(-1e7, 1e7).astype(np.float32)
        return (down @ framed @ across.T).clip(0, squares + 1).astype(np.int32)

    return spread(grid.north_m - y_m, height) * (width + 2) + spread(x_m - grid.west_m, width)


def _knots(zoom: int, index: int, pixels: range) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Knots from the first pixel's centre to the last's, and the weights [pixels, knots] that interpolate them."""
    count = min(len(pixels), 1 + math.ceil(len(pixels) / SIZE / 2**zoom / KNOT_STEP))
    knots = np.linspace(pixels[0] + 0.5, pixels[-1] + 0.5, count)
    return (index + knots / SIZE) / 2**zoom, _weights(len(pixels), count)


@lru_cache(1024)
def _weights(pixels: int, knots: int) -> NDArray[np.float32]:
    distance = np.abs(np.linspace(0, knots - 1, pixels)[:, None] - np.arange(knots))
    return np.maximum(1 - distance, 0).astype(np.float32)


@cache
def _head(palette: Palette) -> bytes:
    eight_bit_indexed = struct.pack(">IIBBBBB", SIZE, SIZE, 8, 3, 0, 0, 0)
    chunks = [(b"IHDR", eight_bit_indexed), (b"PLTE", colours(palette).tobytes()), (b"tRNS", b"\0")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(_chunk(kind, content) for kind, content in chunks)


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
