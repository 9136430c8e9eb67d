"""Roads as line sources: measures of the roads and the traffic around a place, from the kerb to the district.

All come from Gaussian blurs, scaled so that a straight road of weight w at a distance d gives w · exp(-d² / 2σ²).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.geo.descriptors.flows import PIECE_M, USUAL, Pieces
from app.geo.descriptors.lattices import TILE, Lattice
from app.geo.descriptors.raster import Floats

Values = NDArray[np.float32]
Blurred = Callable[[str, float], Values]  # from a band and σ

BUSY_VEHICLES = 10_000
# A count away from any drawn road stands for so much road, in no known direction.
COUNTED_M = 150.0
STEPS_PER_SIGMA, MARGIN = 2.4, 9
# What is blurred together, by σ in metres.
ROAD_BANDS = {12: "main major traffic", 40: "main major traffic", 120: "main", 600: "traffic", 3000: "traffic"}
COUNT_BANDS = {120: "counts", 600: "counts"}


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
class Sources:
    lattices: dict[float, tuple[Sequence[str], Lattice]]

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
        order, lattices = np.argsort(start_m[:, 0]), {}
        start_m, end_m = start_m[order], end_m[order]
        for sigma_m, names in ((float(sigma_m), names.split()) for sigma_m, names in bands.items()):
            make = partial(_tile, start_m, end_m, np.stack([amounts[name][order] for name in names]), sigma_m)
            lattices[sigma_m] = names, Lattice(np.zeros(2), sigma_m / STEPS_PER_SIGMA, len(names), make)
        return cls(dict(lattices))

    def at(self, xy_m: Floats) -> Blurred:
        read = cache(lambda sigma_m: self.lattices[sigma_m][1].at(xy_m).T.copy())
        return lambda band, sigma_m: read(sigma_m)[self.lattices[sigma_m][0].index(band)]


def _tile(start_m: Floats, end_m: Floats, amounts: Floats, sigma_m: float, corner_m: Floats) -> Values:
    """The pieces are in order from west to east. Each is cut into dots, which the nodes around them share."""
    step_m, side = sigma_m / STEPS_PER_SIGMA, TILE + 1 + 2 * MARGIN
    low_m = corner_m - MARGIN * step_m
    (west_m, south_m), (east_m, north_m) = low_m - PIECE_M, low_m + side * step_m + PIECE_M
    first, stop = np.searchsorted(start_m[:, 0], [west_m, east_m])
    near = first + np.flatnonzero((start_m[first:stop, 1] > south_m) & (start_m[first:stop, 1] < north_m))
    start, along = (start_m[near] - low_m) / step_m, (end_m[near] - start_m[near]) / step_m
    dots = 1 + (np.hypot(*along.T) / STEPS_PER_SIGMA * 2).astype(int)
    piece = np.repeat(np.arange(len(near)), dots)
    share = (np.arange(len(piece)) - (dots.cumsum() - dots)[piece] + 0.5) / dots[piece]
    x, y = (start[piece] + share[:, None] * along[piece]).T
    inside = (x >= 0) & (x < side - 1) & (y >= 0) & (y < side - 1)
    x, y, piece = x[inside], y[inside], piece[inside]
    if not len(x):
        return np.zeros((TILE + 1, TILE + 1, len(amounts)), np.float32)
    nodes = (y.astype(int) * side + x.astype(int) + np.array([[0], [1], [side], [side + 1]])).ravel()
    shares = np.stack([1 - y % 1, y % 1])[:, None] * np.stack([1 - x % 1, x % 1]) / dots[piece]
    scale = np.sqrt(2 * np.pi) * sigma_m / step_m**2
    sums = [np.bincount(nodes, (shares * band[near][piece] * scale).ravel(), side**2) for band in amounts]
    blurred = np.array(sums, np.float32).reshape(-1, side, side).T
    for _ in range(2):
        blurred = (_blur() @ blurred.reshape(side, -1)).reshape(TILE + 1, -1, len(amounts)).swapaxes(0, 1)
    return blurred.swapaxes(0, 1)


@cache
def _blur() -> sparse.csr_array:
    """Along one axis, from a tile with its margins to the tile. This takes half the time of SciPy's filter."""
    # Sharing a dot and reading between nodes each blur by a sixth of a squared step.
    taps = np.exp(-0.5 * np.arange(1 - MARGIN, MARGIN) ** 2 / (STEPS_PER_SIGMA**2 - 1 / 3))
    shape = (TILE + 1, TILE + 1 + 2 * MARGIN)
    return sparse.diags_array(taps / taps.sum(), offsets=range(1, 2 * MARGIN), shape=shape).tocsr().astype(np.float32)
