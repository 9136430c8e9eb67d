"""Smooth values on an endless square lattice, made a tile at a time and read at any points."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from scipy import sparse

from app.geo.descriptors.raster import Floats

TILE_BITS = 8
TILE = 2**TILE_BITS
KEPT_BYTES = 2**27
# For fewer points than this, a whole tile is not worth making.
FEW = 1_000

_tiles: LRUCache[tuple["Lattice", int, int], NDArray] = LRUCache(KEPT_BYTES, getsizeof=lambda tile: tile.nbytes)


@contextmanager
def read_once() -> Iterator[None]:
    """The tiles that are made in this block are not kept."""
    kept = set(_tiles)
    try:
        yield
    finally:
        for key in _tiles.keys() - kept:
            del _tiles[key]


def _between(steps: Floats) -> tuple[int, sparse.csr_array]:
    """Linear interpolation along an axis: the first node that these positions need, and [positions, nodes]."""
    below = np.floor(steps).astype(np.int32)
    first, up = int(below.min()), (steps - below).astype(np.float32)
    entries = np.c_[1 - up, up].ravel(), (below[:, None] + (np.arange(2) - first)).ravel(), 2 * np.arange(len(up) + 1)
    return first, sparse.csr_array(entries)


@dataclass(frozen=True, eq=False)
class Lattice:
    origin_m: Floats
    step_m: float
    bands: int
    make: Callable[[Floats], NDArray]  # from a tile's south-west node to [TILE + 1, TILE + 1, bands], row 0 south
    directly: Callable[[Floats], NDArray] | None = None  # what `at` would read, for points of one tile

    def at(self, xy_m: Floats) -> NDArray[np.float32]:
        """[points, bands], bilinear."""
        x, y = ((xy_m[:, axis] - self.origin_m[axis]) / self.step_m for axis in range(2))
        column, row = np.floor(x).astype(np.int32), np.floor(y).astype(np.int32)
        right, up = (x - column).astype(np.float32), (y - row).astype(np.float32)
        first = (row & TILE - 1) * (TILE + 1) + (column & TILE - 1)
        key = ((column >> TILE_BITS).astype(np.int64) << 32) + (row >> TILE_BITS)
        # Neighbours in a list are mostly neighbours on the ground, so this has little to sort.
        order = np.argsort(key, kind="stable")
        key, first, right, up = key[order], first[order], right[order], up[order]
        shares, corners = np.empty((len(key), 4), np.float32), np.empty((len(key), 4), np.int32)
        for corner, (east, north) in enumerate(((0, 0), (1, 0), (0, 1), (1, 1))):
            shares[:, corner] = (right if east else 1 - right) * (up if north else 1 - up)
            corners[:, corner] = first + (east + north * (TILE + 1))
        values, edges = np.empty((len(key), self.bands), np.float32), np.flatnonzero(np.diff(key, prepend=key[:1] - 1))
        for start, stop in pairwise([*edges.tolist(), len(key)]):
            if self.directly and stop - start < FEW:
                values[order[start:stop]] = self.directly(xy_m[order[start:stop]])
                continue
            tile = self._tile(int(column[order[start]] >> TILE_BITS), int(row[order[start]] >> TILE_BITS))
            pointers = np.arange(0, 4 * (stop - start) + 1, 4, dtype=np.int32)
            entries = shares[start:stop].ravel(), corners[start:stop].ravel(), pointers
            found = sparse.csr_array(entries, (stop - start, (TILE + 1) ** 2)) @ tile.reshape(-1, self.bands)
            if len(edges) == 1:
                return found
            values[order[start:stop]] = found
        return values

    def across(self, x_m: Floats, y_m: Floats) -> NDArray[np.float32]:
        """[y, x, bands]: as `at` for every pair, which is far less work where the nodes are fewer than the pairs."""
        (west, east), (south, north) = (
            _between((at_m - origin_m) / self.step_m) for at_m, origin_m in zip((x_m, y_m), self.origin_m, strict=True)
        )
        nodes = np.indices((east.shape[1], north.shape[1])).reshape(2, -1).T + np.array([west, south])
        values = self.at(self.origin_m + nodes * self.step_m).reshape(east.shape[1], -1, self.bands)
        rows = (east @ values.reshape(len(values), -1)).reshape(len(x_m), -1, self.bands).swapaxes(0, 1)
        return (north @ rows.reshape(len(rows), -1)).reshape(len(y_m), len(x_m), -1)

    def _tile(self, column: int, row: int) -> NDArray[np.float32]:
        if (tile := _tiles.get(key := (self, column, row))) is None:
            corner_m = self.origin_m + TILE * self.step_m * np.array([column, row])
            tile = _tiles[key] = np.ascontiguousarray(self.make(corner_m), np.float32)
        return tile
