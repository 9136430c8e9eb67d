"""Roads as line sources: measures of the roads and the traffic around a place, from the kerb to the district.

All come from Gaussian blurs, scaled so that a straight road of weight w at a distance d gives w · exp(-d² / 2σ²).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import sparse

from app.geo.descriptors.flows import PIECE_M, USUAL, Pieces
from app.geo.descriptors.lattices import TILE, Lattice
from app.geo.descriptors.raster import Floats
from app.geo.grid import Grid

Values = NDArray[np.float32]
Blurred = Callable[[str, float], Values]  # from a band and σ

BUSY_VEHICLES = 10_000
# A count away from any drawn road stands for so much road, in no known direction.
COUNTED_M = 150.0
STEPS_PER_SIGMA, MARGIN = 2.4, 9
WINDOW = 2 * MARGIN + 2
# Sharing a dot and reading between nodes each blur by a sixth of a squared step.
_BELL = np.exp(-0.5 * np.arange(1 - MARGIN, MARGIN) ** 2 / (STEPS_PER_SIGMA**2 - 1 / 3))
# Of a position's nodes, if it lies on the one below it, and on the one above.
TAPS = np.array([np.pad(_BELL / _BELL.sum(), (before, 3 - before)) for before in (1, 2)], np.float32)
# What is blurred together, by σ in metres.
ROAD_BANDS = {12: "main major traffic", 40: "main major traffic", 120: "main", 600: "traffic", 3000: "traffic"}
COUNT_BANDS = {120: "counts", 600: "counts"}
# For pixels or a few points, a narrower blur is quicker made afresh than a tile at a time.
NARROW_M = 200


def _nearness(band: str, sigma_m: float, steepness: float, most: float) -> Callable[[Blurred], Values]:
    """Near exp(-distance / length) for one road, and hardly more for a divided one or a crossing."""
    return lambda blurred: -np.float32(most) * np.expm1(-np.float32(steepness) * blurred(band, sigma_m))


# These change within a cell. A street's excess grows far more slowly than its traffic: busy ones are wider.
STREET_MEASURES: dict[str, Callable[[Blurred], Values]] = {
    "near_main_15m": _nearness("main", 12, 3.0, 0.48),
    "near_main_50m": _nearness("main", 40, 1.4, 1.0),
    "near_main_150m": _nearness("main", 120, 0.9, 1.0),
    "near_major_15m": _nearness("major", 12, 3.0, 0.48),
    "near_major_50m": _nearness("major", 40, 1.4, 1.0),
    "street_traffic": lambda blurred: np.log1p(np.cbrt(blurred("traffic", 12) + blurred("traffic", 40) / 5 + 0.01)),
}
AREA_MEASURES: dict[str, Callable[[Blurred], Values]] = {
    "traffic_600m": lambda blurred: np.log1p(blurred("traffic", 600) / 5),
    "traffic_3km": lambda blurred: np.log1p(blurred("traffic", 3000) / 15),
}
COUNT_MEASURES: dict[str, Callable[[Blurred], Values]] = {
    "counts_120m": lambda blurred: np.log1p(np.cbrt(blurred("counts", 120) + 0.01)),
    "counts_600m": lambda blurred: np.log1p(blurred("counts", 600)),
}


def road_weights(usual: Floats, vehicles: Floats, classed: bool) -> dict[str, Floats]:
    """By band. Where roads have no class, their traffic tells the main ones."""
    size = usual if classed else vehicles
    main, major = (np.minimum(size / USUAL[tag], 1) * (size > USUAL[tag] / 2) for tag in ("tertiary", "secondary"))
    return {"main": main, "major": major * (size > USUAL["tertiary"]), "traffic": vehicles / BUSY_VEHICLES}


@dataclass(frozen=True, eq=False)
class Blur:
    """The pieces are in order from west to east."""

    start_m: Floats
    end_m: Floats
    bands: Sequence[str]
    amounts: Floats  # [bands, pieces]
    sigma_m: float

    @property
    def step_m(self) -> float:
        return self.sigma_m / STEPS_PER_SIGMA

    @cached_property
    def lattice(self) -> Lattice:
        steps_m, directly = np.arange(TILE + 1) * self.step_m, self._at if self.sigma_m < NARROW_M else None
        return Lattice(
            np.zeros(2), self.step_m, len(self.bands), lambda low_m: self._made(*low_m[:, None] + steps_m), directly
        )

    def across(self, x_m: Floats, y_m: Floats) -> Values:
        """[y, x, bands]"""
        return self._made(x_m, y_m) if self.sigma_m < NARROW_M else self.lattice.across(x_m, y_m)

    def _made(self, x_m: Floats, y_m: Floats) -> Values:
        (west, east), (south, north) = _blurring(x_m / self.step_m), _blurring(y_m / self.step_m)
        found = np.zeros((len(self.bands), len(y_m), len(x_m)), np.float32)
        for band, sums in enumerate(self._shared(west, south, east.shape[1], north.shape[1])):
            found[band] = north @ (east @ sums).T
        return found.transpose(1, 2, 0)

    def _at(self, xy_m: Floats) -> Values:
        """[points, bands]"""
        first, (east, north) = _taps(xy_m.T / self.step_m)
        low, found = first.min(1), np.zeros((len(xy_m), len(self.bands)), np.float32)
        for band, sums in enumerate(self._shared(*low, *np.ptp(first, axis=1) + WINDOW)):
            around = sliding_window_view(sums, (WINDOW, WINDOW))[*first - low[:, None]]
            found[:, band] = (east[:, None] @ around @ north[..., None])[:, 0, 0]
        return found

    def _shared(self, west: int, south: int, width: int, height: int) -> Iterator[Values]:
        """[width, height] for each band, or none without a road. Each piece is cut into dots, which the nodes share."""
        step_m = self.step_m
        low_m = step_m * np.array([west, south])
        (west_m, south_m), (east_m, north_m) = low_m - PIECE_M, low_m + step_m * np.array([width, height]) + PIECE_M
        first, stop = np.searchsorted(self._easts_m, [west_m, east_m])
        near = first + np.flatnonzero((self.start_m[first:stop, 1] > south_m) & (self.start_m[first:stop, 1] < north_m))
        start, along = (self.start_m[near] - low_m) / step_m, (self.end_m[near] - self.start_m[near]) / step_m
        dots = 1 + (np.hypot(*along.T) / STEPS_PER_SIGMA * 2).astype(int)
        piece = np.repeat(np.arange(len(near)), dots)
        share = (np.arange(len(piece)) - (dots.cumsum() - dots)[piece] + 0.5) / dots[piece]
        x, y = (start[piece] + share[:, None] * along[piece]).T
        inside = (x >= 0) & (x < width - 1) & (y >= 0) & (y < height - 1)
        x, y, piece = x[inside], y[inside], piece[inside]
        nodes = (x.astype(int) * height + y.astype(int) + np.array([[0], [height], [1], [height + 1]])).ravel()
        shares = np.stack([1 - y % 1, y % 1])[:, None] * np.stack([1 - x % 1, x % 1]) / dots[piece]
        shares *= np.sqrt(2 * np.pi) * self.sigma_m / step_m**2
        for amounts in self.amounts[:, near[piece]] if len(piece) else ():
            sums = np.zeros(width * height, np.float32)
            np.add.at(sums, nodes, (shares * amounts).astype(np.float32).ravel())
            yield sums.reshape(width, height)

    @cached_property
    def _easts_m(self) -> Floats:
        return self.start_m[:, 0].copy()


@dataclass(frozen=True, eq=False)
class Sources:
    blurs: dict[float, Blur]  # by σ

    @classmethod
    def of_roads(cls, roads: Pieces, classed: bool) -> "Sources":
        length_m = np.hypot(*(roads.end_m - roads.start_m).T)
        weights = road_weights(roads.usual, roads.vehicles, classed)
        return cls._of(roads.start_m, roads.end_m, {band: w * length_m for band, w in weights.items()}, ROAD_BANDS)

    @classmethod
    def of_counts(cls, xy_m: Floats, vehicles: Floats) -> "Sources":
        return cls._of(xy_m, xy_m, {"counts": vehicles / BUSY_VEHICLES * COUNTED_M}, COUNT_BANDS)

    @classmethod
    def _of(cls, start_m: Floats, end_m: Floats, amounts: dict[str, Floats], bands: dict[int, str]) -> "Sources":
        order, blurs = np.argsort(start_m[:, 0]), dict[float, Blur]()
        start_m, end_m = start_m[order], end_m[order]
        for sigma_m, names in ((sigma_m, names.split()) for sigma_m, names in bands.items()):
            blurs[sigma_m] = Blur(start_m, end_m, names, np.stack([amounts[name][order] for name in names]), sigma_m)
        return cls(blurs)

    def at(self, xy_m: Floats) -> Blurred:
        read = cache(lambda sigma_m: self.blurs[sigma_m].lattice.at(xy_m).T.copy())
        return lambda band, sigma_m: read(sigma_m)[self.blurs[sigma_m].bands.index(band)]

    def on(self, pixels: Grid) -> Blurred:
        """As `at` their centres."""
        read = cache(lambda sigma_m: self.blurs[sigma_m].across(*pixels.axes_m))
        return cache(lambda band, sigma_m: read(sigma_m)[..., self.blurs[sigma_m].bands.index(band)][pixels.mask])


def _taps(steps: Floats) -> tuple[NDArray[np.int64], Values]:
    """The first node that bears on each position, and the weights [..., WINDOW] from there on.

    They blur the nodes and read between them. The outermost are 0, so that no dot that counts is cut off.
    """
    below, up = np.divmod(steps.round(6), 1)
    return below.astype(int) - MARGIN, TAPS[0] + up[..., None].astype(np.float32) * (TAPS[1] - TAPS[0])


def _blurring(steps: Floats) -> tuple[int, sparse.csr_array]:
    """The first node, and [positions, nodes]. A sparse product takes half the time of SciPy's filter."""
    first, weights = _taps(steps)
    columns = (first - first.min())[:, None] + np.arange(WINDOW)
    return int(first.min()), sparse.csr_array((weights.ravel(), columns.ravel(), WINDOW * np.arange(len(steps) + 1)))
