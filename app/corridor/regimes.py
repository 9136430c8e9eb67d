"""How polluted each node is: its excess over the others, its regime, and whether it is a hot spot."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from kneed import KneeLocator
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from app.corridor.bins import Bins, group_mean
from app.corridor.fixes import Floats

MOST_REGIMES = 8
# A hot spot's excess passes this share of the corridor's mean, so many median deviations of all the nodes' excesses,
# and so many of its own standard errors.
HOT_SHARE = 0.05
HOT_DEVIATIONS = 1.5
HOT_STANDARD_ERRORS = 3
HOT_STEPS = 5


@dataclass(frozen=True, eq=False)
class Pollution:
    """Each [nodes], NaN where a node was never measured."""

    mean: Floats
    excess: Floats  # over a typical node, in µg/m³, in the steps in which both were measured
    excess_error: Floats
    hot: NDArray[np.bool_]


def pollution(bins: Bins, nodes: int) -> Pollution:
    """Nodes are compared within each step, so that one visited only on bad days does not pass for a hot spot."""
    value = pl.col("values")
    departure = pl.when(pl.len().over("start_s") >= 3).then(value - value.median().over("start_s"))
    departures = pl.DataFrame({"start_s": bins.start_s, "values": bins.values}).select(departure).to_series().to_numpy()
    steps = np.bincount(bins.node, np.isfinite(departures), nodes)
    excess = group_mean(departures, bins.node, nodes)
    variance = group_mean((departures - excess[bins.node]) ** 2, bins.node, nodes)
    error = np.sqrt(variance / np.where(steps > 1, steps - 1, np.nan))
    least = np.inf
    if steps.any():
        excess -= np.nanmedian(excess)
        least = max(HOT_SHARE * bins.values.mean(), HOT_DEVIATIONS * np.nanmedian(np.abs(excess)))
    hot = (steps >= HOT_STEPS) & (excess > np.maximum(least, HOT_STANDARD_ERRORS * error))
    return Pollution(group_mean(bins.values, bins.node, nodes), excess, error, hot)


def regimes(xy_m: Floats, polluted: Pollution) -> NDArray[np.int64]:
    """K-means on normalised position and excess, with K at the elbow, numbered from the cleanest."""
    # An excess that rests on a few visits is drawn towards zero by its own uncertainty.
    excess, error = np.nan_to_num(polluted.excess), np.nan_to_num(polluted.excess_error, nan=np.inf)
    excess = excess * excess.var() / (excess.var() + error**2 + 1e-12)
    # East and north share a scale, or the width of a straight road would count as much as its length.
    position = (xy_m - xy_m.mean(axis=0)) / (np.ptp(xy_m, axis=0).max() + 1e-9)
    points = np.column_stack([position, excess / (np.ptp(excess) + 1e-9)])
    candidates = range(1, min(MOST_REGIMES, len(np.unique(points, axis=0)) // 2) + 1)
    if len(candidates) < 3:
        return np.zeros(len(points), np.int64)
    fits = [KMeans(count, n_init=4, random_state=0).fit(points) for count in candidates]
    elbow = KneeLocator(candidates, [fit.inertia_ for fit in fits], curve="convex", direction="decreasing").elbow
    best = fits[(elbow or 1) - 1]
    return best.cluster_centers_[:, 2].argsort().argsort()[best.labels_]
