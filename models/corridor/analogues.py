"""A second forecast of the level, by kernel regression on the earlier moments that were most like the present.

The linear forecast scales the last days' profile. This one knows the clock and the level itself, so it finds what
holds only at some hours or in some air, such as a morning fog that lifts late. Their errors differ, so they are mixed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve

from models import missing
from models.corridor import causal, level
from models.corridor.decomposition import Parts
from models.corridor.inputs import Series
from models.corridor.level import Predictors
from models.missing import Floats
from models.weather import column

# These were chosen on validation weeks of Kolkata, Antwerp and Salt Lake.
MOST_SHARE, HALF_SHARE_MOMENTS = 0.7, 200
NOISE = 0.08  # a variance, against the kernel's 1
LENGTH, CLOCK_WEIGHT = 1.4, 3.5  # in standard deviations of the states
RECENT_WEIGHT = 1.5
KEPT_MOMENTS = 28 * 24


@dataclass(frozen=True, eq=False)
class Analogues:
    """K moments, at most one an hour."""

    states: Floats  # [K, ·]
    changes: Floats  # [K, horizon], of the level afterwards, beyond what the field's forecast accounts for
    weights: Floats  # [K], about 1

    @classmethod
    def of(cls, series: Series, parts: Parts, given: Predictors, level_weights: Floats) -> Self:
        """The newest measured moments. Where what followed is unknown, the linear forecast stands in."""
        importance = level.weigh(series, parts, given).mean(axis=1) * np.isfinite(parts.level)
        rows = np.flatnonzero(importance)[:: -series.steps_in(1)][:KEPT_MOMENTS]
        linear = level.forecast(given, level_weights)[rows]
        misses = causal.ahead(parts.level, series.horizon)[rows] - linear
        changes = linear + np.nan_to_num(misses) - _start(given, level_weights)[rows]
        # As under Huber's loss, a moment counts for less the further it strayed.
        sizes = missing.mean(np.abs(misses)) + 1e-3
        weights = importance[rows] / np.maximum(sizes, np.median(sizes) if len(rows) else 1)
        return cls(_states(series, parts, given)[rows], changes, weights / missing.mean(weights))


def mixed(kept: Analogues | None, series: Series, parts: Parts, given: Predictors, level_weights: Floats) -> Floats:
    """[horizon]: the level after the series, from the linear forecast, training's moments and the series' own."""
    linear = level.forecast(given, level_weights)[-1]
    if kept is None or not len(kept.weights):
        return linear
    recent = Analogues.of(series, parts, given, level_weights)
    leads = slice(min(kept.changes.shape[1], series.horizon))
    weights = np.r_[kept.weights, RECENT_WEIGHT * recent.weights]
    states = np.vstack([kept.states, recent.states, _states(series, parts, given)[-1]])
    states[:, np.isnan(kept.states).all(axis=0)] = np.nan
    kernel = _matern(_standardised(states, weights))
    gram = kernel[:-1, :-1] + np.diag(NOISE * weights.mean() / weights).astype(np.float32)
    say = solve(gram, kernel[-1, :-1], assume_a="pos", overwrite_a=True, check_finite=False)
    change = say @ np.vstack([kept.changes[:, leads], recent.changes[:, leads]])
    share = MOST_SHARE * len(kept.weights) / (len(kept.weights) + HALF_SHARE_MOMENTS)
    linear[leads] += share * (_start(given, level_weights)[-1, leads] + change - linear[leads])
    return linear


def _start(given: Predictors, level_weights: Floats) -> Floats:
    """[T, horizon]: the present level, moved as the field's forecast suggests."""
    return given.now[:, None] + given.columns[..., level.FIELD] * level_weights[:, level.FIELD]


def _states(series: Series, parts: Parts, given: Predictors) -> Floats:
    """[T, ·], with the clock in the first two columns."""

    def changes(values: Floats, *hours: int) -> list[Floats]:
        return [values - causal.lag(values, series.steps_in(each)) for each in hours]

    now, angle = given.now, 2 * np.pi / 24 * series.hour[: series.steps]
    columns = [np.sin(angle), np.cos(angle), now, *changes(now, 1, 3, 21, 24), *changes(parts.station_level, 1)]
    columns += [parts.fleet_excess, *(causal.decayed_mean(now, series.steps_in(hours)) - now for hours in (12, 72))]
    for name in ("temperature_c", "relative_humidity_pct"):
        value = column(series.weather, name)
        columns += [value, *changes(value, 1, 3, 24)]
    return np.column_stack(columns)


def _standardised(states: Floats, weights: Floats) -> Floats:
    """In lengths of the kernel. The last row is the present, and what is unknown in it is compared in no other."""
    centred = states - missing.mean(states[:-1], 0, weights[:, None])
    spread = np.sqrt(missing.mean(centred[:-1] ** 2, 0, weights[:, None])) + 1e-3
    scaled = np.nan_to_num(centred / spread).clip(-4, 4) * np.isfinite(states[-1])
    scaled[:, :2] *= CLOCK_WEIGHT
    return (scaled / (LENGTH * np.sqrt(states.shape[1]))).astype(np.float32)


def _matern(points: Floats) -> Floats:
    """With ν = 3/2."""
    squares = np.square(points).sum(axis=1)
    distance = np.sqrt(np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0))
    return (1 + distance) * np.exp(-distance)
