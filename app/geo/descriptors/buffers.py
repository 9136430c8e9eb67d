"""A channel's density within each of 19 radii, over the part of the disc that its layer covers."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from app.geo.descriptors.lattices import TILE, Lattice
from app.geo.descriptors.raster import Floats, Window
from app.geo.descriptors.surveys import Survey

RADII_M = np.array(
    [100, 150, 200, 300, 400, 500, 600, 700, 800, 1000, 1250, 1500, 2000, 2500, 3000, 3500, 4000, 4500, 5000], float
)
# With less of a disc covered, the covered part says too little about the rest.
LEAST_COVERED = 0.2
STEP_M = 100.0
MARGIN = int(RADII_M[-1] // STEP_M) + 1
SIDE = fft.next_fast_len(TILE + 1 + 2 * MARGIN, real=True)


def lattices(survey: Survey, origin_m: Floats) -> list[Lattice]:
    """For each channel."""

    def of(channel: int) -> Lattice:
        def make(corner_m: Floats) -> NDArray:
            content, covered = _surveyed(survey, *corner_m.tolist())
            sums = _in_discs(content[channel])
            # Rounding in the transform must not turn "no road" into a trace of one.
            return (sums * (sums > 1e-6 * content[channel].max()) / covered).transpose(1, 2, 0)

        return Lattice(origin_m, STEP_M, len(RADII_M), make)

    return [of(channel) for channel in range(len(survey.channels))]


@lru_cache(8)
def _surveyed(survey: Survey, west_m: float, south_m: float) -> tuple[NDArray, NDArray]:
    """What a tile's channels share. Kept with each survey, it would be a third of a region's memory."""
    edge_m = (MARGIN + 0.5) * STEP_M
    *content, covered = survey.density(Window(west_m - edge_m, south_m - edge_m, STEP_M, SIDE, SIDE))
    covered = _in_discs(covered)
    return np.array(content), np.where(covered >= LEAST_COVERED, covered, np.float32("nan"))


def _in_discs(density: NDArray[np.float32]) -> NDArray[np.float32]:
    inner = slice(MARGIN, MARGIN + TILE + 1)
    return fft.irfft2(fft.rfft2(density) * _disc_spectra(), (SIDE, SIDE))[:, inner, inner]


@lru_cache(1)
def _disc_spectra() -> NDArray[np.float32]:
    """Of weights that sum to 1, with a pixel on the rim counted by its share inside."""
    steps = fft.fftfreq(SIDE, 1 / SIDE)
    inside = np.clip(RADII_M[:, None, None] / STEP_M + 0.5 - np.hypot(steps, steps[:, None]), 0, 1).astype(np.float32)
    return fft.rfft2(inside / inside.sum(axis=(1, 2), keepdims=True)).real.copy()
