"""GPS fixes, and the flags that keep some of them out of a corridor.

A fix is judged by what was known when its step ended, so that no later fix can change an earlier step.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from app.corridor.steps import Seconds
from app.geo.grid import Grid

PARKED_S = 300
PARKED_M = 60
FASTEST_MS = 55
GPS_ERROR_M = 50
# How far before a fix the flags may look.
LOOKBACK_S = 3 * 3600
JUMP_LOOKBACK_S = 1800
REGION_MARGIN_M = 20_000

Floats = NDArray[np.float64]


class Flag(IntEnum):
    OK = 0
    NULL_ISLAND = 1  # at 0,0, which receivers report without a signal
    OUTSIDE = 2
    JUMP = 3
    PARKED = 4
    PUBLISHER = 5
    NO_VALUE = 6


@dataclass(frozen=True, eq=False)
class Fixes:
    """Columns of equal length. Each device's fixes lie together, in the order of time."""

    device: NDArray[np.int64]
    time_s: Floats
    lon_lat: Floats
    values: Floats  # of one pollutant
    speed_ms: Floats
    flagged: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.device)

    def where(self, kept: NDArray[Any]) -> Self:
        return type(self)(*(column[kept] for column in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Usable:
    """The fixes without a flag."""

    time_s: Floats
    xy_m: Floats
    values: Floats
    speed_ms: Floats


@dataclass(frozen=True, eq=False)
class Judged:
    """The fixes of some steps with their flags."""

    fixes: Fixes
    flags: NDArray[np.int8]
    xy_m: Floats
    speed_ms: Floats  # as reported, or else from the previous fix

    def usable(self) -> Usable:
        ok = self.flags == Flag.OK
        return Usable(self.fixes.time_s[ok], self.xy_m[ok], self.fixes.values[ok], self.speed_ms[ok])


def judge(fixes: Fixes, grid: Grid, edges: Seconds, binned: bool) -> Judged:
    """`fixes` reach back `LOOKBACK_S` before the steps. Binned ones are places, which neither park nor jump."""
    xy_m = grid.to_metres(*fixes.lon_lat.T)
    flags = np.zeros(len(fixes), np.int8)
    flags[np.isnan(fixes.values)] = Flag.NO_VALUE
    flags[fixes.flagged] = Flag.PUBLISHER
    flags[~near_region(grid, xy_m)] = Flag.OUTSIDE
    flags[(np.abs(fixes.lon_lat) < 1e-4).all(axis=1)] = Flag.NULL_ISLAND
    speed_ms = fixes.speed_ms.copy()
    if not binned:
        step = np.searchsorted(edges, fixes.time_s, "right")
        kept = np.flatnonzero((flags != Flag.OUTSIDE) & (flags != Flag.NULL_ISLAND))
        jumped = _Track(fixes.device[kept], fixes.time_s[kept], xy_m[kept], step[kept]).jumps()
        flags[kept[jumped]] = Flag.JUMP
        kept = kept[~jumped]
        track = _Track(fixes.device[kept], fixes.time_s[kept], xy_m[kept], step[kept])
        flags[kept[track.parked()]] = Flag.PARKED
        speed_ms[kept] = np.where(np.isnan(speed_ms[kept]), track.speed_ms(), speed_ms[kept])
    inside = fixes.time_s >= edges[0]
    return Judged(fixes.where(inside), flags[inside], xy_m[inside], speed_ms[inside])


def near_region(grid: Grid, xy_m: Floats) -> NDArray[np.bool_]:
    rows, columns = grid.mask.shape
    half_m = np.array([columns, rows]) * grid.cell_size_m / 2
    middle_m = np.array([grid.west_m + half_m[0], grid.north_m - half_m[1]])
    return (np.abs(xy_m - middle_m) <= half_m + REGION_MARGIN_M).all(axis=1)


@dataclass(frozen=True, eq=False)
class _Track:
    device: NDArray[np.int64]
    time_s: Floats
    xy_m: Floats
    step: NDArray[np.int64]

    def jumps(self) -> NDArray[np.bool_]:
        """Fixes out of reach of most of the four around them, or of both that are next to them."""
        witnesses, against = np.zeros((2, 2, len(self.device)), np.int8)
        for side, gap in enumerate((1, 2)):
            early, late = slice(None, -gap), slice(gap, None)
            elapsed_s = self.time_s[late] - self.time_s[early]
            comparable = (self.device[late] == self.device[early]) & (elapsed_s <= JUMP_LOOKBACK_S)
            too_far = comparable & (self._distance_m(early, late) > FASTEST_MS * elapsed_s + GPS_ERROR_M)
            known_in_time = self.step[late] == self.step[early]
            for tally, votes in ((witnesses, comparable), (against, too_far)):
                tally[side, late] += votes
                tally[side, early] += votes & known_in_time
        return (against[0] == 2) | (2 * against.sum(axis=0) > witnesses.sum(axis=0))

    def parked(self) -> NDArray[np.bool_]:
        """Fixes within a stay of `PARKED_S` or more."""
        if not len(self.device):
            return np.zeros(0, bool)
        # One axis of whole microseconds on which each device follows the one before.
        time_us = np.round((self.time_s - self.time_s.min()) * 1e6).astype(np.int64)
        order_us = time_us + self.device * (time_us.max() + 2 * LOOKBACK_S * 10**6)
        each = np.arange(len(order_us))
        # A stay is sought in the shortest long enough span that ends at each fix, and in the one that starts there.
        before = np.searchsorted(order_us, order_us - PARKED_S * 10**6, "right") - 1
        after = np.searchsorted(order_us, order_us + PARKED_S * 10**6)
        first, last = np.concatenate([before, each]), np.concatenate([each, after])
        whole = (first >= 0) & (last < len(each))
        first, last = first[whole], last[whole]
        still = order_us[last] - order_us[first] <= (LOOKBACK_S - 2 * JUMP_LOOKBACK_S) * 10**6
        for share in (1, 2 / 3, 1 / 3):
            first, last = first[still], last[still]
            still = self._distance_m(last, last - ((last - first) * share).astype(int)) <= PARKED_M

        step_start = np.maximum.accumulate(np.where(np.diff(self.step, prepend=-1) != 0, each, 0))
        first, last, size = np.maximum(first, step_start[last])[still], last[still], len(each) + 1
        return (np.bincount(first, minlength=size) - np.bincount(last + 1, minlength=size)).cumsum()[:-1] > 0

    def speed_ms(self) -> Floats:
        speed_ms = np.full(len(self.device), np.nan)
        elapsed_s = np.diff(self.time_s)
        following = np.flatnonzero((np.diff(self.device) == 0) & (elapsed_s > 0) & (elapsed_s <= PARKED_S)) + 1
        speed_ms[following] = self._distance_m(following - 1, following) / elapsed_s[following - 1]
        return speed_ms

    def _distance_m(self, these: slice | NDArray[np.int64], those: slice | NDArray[np.int64]) -> Floats:
        return np.hypot(*(self.xy_m[these] - self.xy_m[those]).T)
