"""Readings that cannot speak for their surroundings. Arrays are [..., T, S] for one pollutant, with NaN for none."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial import KDTree

from models import missing
from models.field.inputs import sites_of
from models.missing import Floats, Integers, Mask

NEIGHBOURS = 6
# One value repeated for this long is a stuck sensor, if the others moved by this much in log(value + shift).
STUCK_H = 8
# Rounded readings of clean air repeat for a whole night.
STUCK_IN_CLEAN_AIR_H = 20
STUCK_WHILE_OTHERS_MOVE = 0.2
# A reading starts to lose weight this many local spreads beyond its neighbours in one hour, or over half a day.
WILD_IN_AN_HOUR = 6.0
WILD_ON_AVERAGE = 2.7
AVERAGE_H = 13
LEAST_AVERAGED_H = 7
# With only one neighbour to go by, it must be this many times further.
LONE_WITNESS = 1.5
# The smoother takes errors to be independent, so one that lasts must count as much as this many.
LASTING_H = 100
# So many stay in the processor's cache.
READINGS_AT_ONCE = 30_000


@dataclass(frozen=True)
class Witnesses:
    """Each station's nearest other sites. Stations at one site are one witness, and none for each other."""

    site: Integers  # [S]
    nearest: Integers  # [neighbours, S], of sites
    spacing_m: Floats  # [S]: the distance to the second nearest; infinite where there is none

    @classmethod
    def of(cls, xy_m: Floats) -> "Witnesses":
        site = sites_of(xy_m)
        sites_m = xy_m[np.unique(site, return_index=True)[1]]
        distance_m, nearest = KDTree(sites_m).query(sites_m, range(2, NEIGHBOURS + 2))
        return cls(site, nearest[site, : max(len(sites_m) - 1, 0)].T, distance_m[site, 1])

    def by_site(self, values: Floats) -> Floats:
        """[..., T, sites]"""
        _, first, sizes = np.unique(self.site, return_index=True, return_counts=True)
        by_site = values.take(first, -1)
        for shared in np.flatnonzero(sizes > 1):
            by_site[..., shared] = missing.median(values[..., self.site == shared])
        return by_site


def stuck(logged: Floats, witnesses: Witnesses, clean: float) -> Mask:
    """Runs of one value while the neighbours change. Gaps do not end a run."""
    series = np.moveaxis(logged, -2, -1)
    values, flagged = series.ravel(), np.zeros(series.shape, bool)
    if len(known := np.flatnonzero(np.isfinite(values))):
        starts = np.flatnonzero(np.r_[True, (np.diff(values[known]) != 0) | (np.diff(known // series.shape[-1]) != 0)])
        lengths = np.diff(np.r_[starts, len(known)])
        is_long = lengths >= np.where(values[known[starts]] < clean, STUCK_IN_CLEAN_AIR_H, STUCK_H)
        if is_long.any():
            cells, lengths = np.unravel_index(known[np.repeat(is_long, lengths)], series.shape), lengths[is_long]
            *window, station, hour = cells
            others = missing.mean(witnesses.by_site(logged)[*window, hour, witnesses.nearest[:, station]], 0)
            starts = lengths.cumsum() - lengths
            moved = np.fmax.reduceat(others, starts) - np.fmin.reduceat(others, starts)
            # The shorter the run, the more the others must have moved.
            flagged[cells] = np.repeat(moved > STUCK_WHILE_OTHERS_MOVE * np.maximum(24 / lengths, 1), lengths)
    return np.moveaxis(flagged, -1, -2)


def excess_variance(anomaly: Floats, witnesses: Witnesses, spread: Floats) -> Floats:
    """What a reading's error gains as evidence of other places: nothing near its neighbours, then ever more.

    That makes its likelihood heavy-tailed. Each neighbour that shares a peak doubles, trebles, ... how far it may go.
    """
    excess = np.zeros(anomaly.shape, anomaly.dtype)
    if len(witnesses.nearest):
        by_site, spread = np.moveaxis(witnesses.by_site(anomaly), -1, 0).copy(), np.broadcast_to(spread, anomaly.shape)
        at_once = max(1, READINGS_AT_ONCE // max(1, by_site[0].size))
        for some in (slice(first, first + at_once) for first in range(0, anomaly.shape[-1], at_once)):
            own, usual = (np.moveaxis(x[..., some], -1, 0).copy() for x in (anomaly, spread))
            excess[..., some] = np.moveaxis(_excess(own, by_site[witnesses.nearest[:, some]], usual), 0, -1)
    return excess


def _excess(anomaly: Floats, others: Floats, spread: Floats) -> Floats:
    """With the hours last, and the neighbours first in `others`."""
    count = np.isfinite(others).sum(0)
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    beyond = np.abs(anomaly - np.clip(anomaly, low, high))
    # A lone witness is weak, and it cannot be right against a station that reads closer to its usual level.
    beyond = np.where(count > 1, beyond, beyond / LONE_WITNESS * (np.abs(anomaly) > np.abs(low)))

    far = np.nonzero(np.fmax(anomaly - low, high - anomaly) > 2 * WILD_ON_AVERAGE / 3 * spread)
    outward = -np.sort(-np.sign(anomaly[far]) * np.moveaxis(others, 0, -1)[far].T, axis=0)
    rank = np.arange(1, len(others) + 1)[:, None]
    outvoted = (rank <= (count[far] + 1) // 2) & (np.abs(anomaly[far]) > np.abs(outward))
    past_most = np.where(outvoted & (rank > 1), (np.abs(anomaly[far]) - outward) / rank, 0).max(0)
    beyond[far] = np.fmax(beyond[far], past_most)

    spreads = beyond / spread
    lasting = np.minimum(_running_mean(spreads), 3 * spreads) / WILD_ON_AVERAGE
    strength = (spreads / WILD_IN_AN_HOUR - 1).clip(0) ** 2 + LASTING_H * (lasting - 1).clip(0) ** 2
    return np.nan_to_num(strength * beyond**2)


def _running_mean(series: Floats) -> Floats:
    """The larger of the means before and after each hour, so that a fault is seen from its first hour to its last."""

    def sums(x: Floats) -> Floats:
        origins = (AVERAGE_H // 2, -(AVERAGE_H // 2))
        return AVERAGE_H * np.stack([uniform_filter1d(x, AVERAGE_H, mode="constant", origin=at) for at in origins])

    # One great spike must not make the hours around it look like a lasting fault.
    capped = np.nan_to_num(series).clip(max=2 * WILD_IN_AN_HOUR)
    return (sums(capped) / np.maximum(sums(np.isfinite(series) * 1.0), LEAST_AVERAGED_H)).max(0)
