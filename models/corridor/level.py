"""Forecasts the corridor's level: a robust regression for each lead, on the daily profile and departures from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models import missing
from models.corridor import causal
from models.corridor.decomposition import Climate, Parts
from models.corridor.inputs import Series
from models.missing import Floats
from models.weather import column

# The change in each quantity that is taken to matter as much as a change of 1 in the log level.
WEATHER_SCALES = {
    "temperature_c": 30,
    "relative_humidity_pct": 150,
    "pressure_hpa": 100,
    "precipitation_mm": 20,
    "wind_speed_ms": 30,
}
PENALTY = 25
# Errors below this count as squares and errors above it as they are (Huber's loss).
SMALL_ERROR = 0.03
REVISION_SHARE = 0.4
REVISION_HALF_LIFE_DAYS = 4
# The column of the field's forecast, which is enlarged so that the penalty holds its weight back less.
FIELD, FIELD_GAIN = -1, 2


@dataclass(frozen=True, eq=False)
class Predictors:
    now: Floats  # [T], the level with its gaps filled
    columns: Floats  # [T, horizon, P]


def predictors(series: Series, parts: Parts, climate: Climate) -> Predictors:
    """The first two columns are those that `default_weights` uses. Stored weights need new ones to come last."""
    hours = series.steps_in
    hourly = missing.mean(np.stack([causal.lag(parts.level, steps) for steps in range(hours(1))], axis=-1))
    usual, usual_ahead = _profile(series, hourly, half_life_days=5)
    lately, lately_ahead = _profile(series, hourly, half_life_days=1)
    now = _fill(parts.level, usual, series, climate)
    anomaly = now - usual
    swing = usual_ahead - usual[:, None]
    day_mean = causal.decayed_mean(now, hours(12))
    angle = 2 * np.pi / 24 * causal.ahead(series.hour, series.horizon)[: series.steps]

    columns = [swing, -anomaly, lately_ahead - lately[:, None], lately - now, _median_swing(series, hourly)]
    columns += [anomaly - causal.lag(anomaly, 1), *(anomaly - causal.decayed_mean(anomaly, hours(h)) for h in (2, 8))]
    columns += [now - causal.lag(now, 1), now - causal.lag(now, hours(3)), hourly - now, parts.fleet_excess]
    columns += [day_mean - now, causal.decayed_mean(now, hours(72)) - now, (climate.typical - now) / 10]
    columns += [0.15 * wave(cycles * angle) for wave in (np.sin, np.cos) for cycles in (1, 2)]
    columns += [5 * swing * anomaly[:, None], 5 * np.abs(swing) * anomaly[:, None], np.maximum(anomaly, 0)]
    # A level that rests on few nodes, or that was filled in, is to be trusted less.
    doubt = 1 / (1 + series.visited / 3)
    columns += [doubt * (causal.decayed_mean(parts.level, hours(h), prior=now) - now) for h in (2, 12)]
    columns += [causal.last_value(parts.level) - now]
    paces = {}
    for name, scale in WEATHER_SCALES.items():
        value = column(series.weather, name) / scale
        departure = value - _profile(series, value, half_life_days=4)[0]
        columns += [value - causal.lag(value, hours(1)), value - causal.decayed_mean(value, hours(12)), departure]
        paces[name] = departure - causal.lag(departure, hours(1))
        columns += [paces[name], 5 * swing * departure[:, None]]
    # Air that warms or dries faster than usual is further on in its day.
    columns += [60 * swing * paces[name][:, None] for name in ("temperature_c", "relative_humidity_pct")]
    columns += [np.zeros_like(swing) if series.field is None else FIELD_GAIN * series.field]
    by_lead = [np.broadcast_to(each.reshape(series.steps, -1), swing.shape) for each in columns]
    return Predictors(now, np.clip(np.nan_to_num(np.stack(by_lead, axis=-1)), -2, 2))


def default_weights(series: Series, given: Predictors) -> Floats:
    """[horizon, P], for a corridor with no model: follow most of the daily profile, and let today's anomaly fade."""
    lead_h = np.arange(1, series.horizon + 1) * series.step_h
    weights = np.zeros(given.columns.shape[1:])
    weights[:, 0] = 0.7
    weights[:, 1] = 0.6 * (1 - 0.5 ** (lead_h / 5))
    return weights


def to_horizon(weights: Floats, series: Series, given: Predictors) -> Floats:
    """Weights that were fitted for another horizon. Leads and columns that they lack get the default ones."""
    fitted = default_weights(series, given)
    fitted[: len(weights), : weights.shape[1]] = weights[: series.horizon]
    return fitted


def forecast(given: Predictors, weights: Floats) -> Floats:
    """[T, horizon]"""
    return given.now[:, None] + np.einsum("thp,hp->th", given.columns, weights)


def weigh(series: Series, parts: Parts, given: Predictors) -> Floats:
    """[T, horizon]: how much each forecast counts in a fit, which is more in dirty air and at more nodes."""
    visited = series.visited
    support = causal.ahead(np.sqrt(visited / visited.max()) + 0.5, series.horizon)
    informed = causal.age(parts.level) < series.steps_per_day
    usable = np.isfinite(causal.ahead(parts.level, series.horizon)) & informed[:, None]
    weights = np.where(usable, support * np.exp(given.now)[:, None], 0)
    # Rows within an hour of each other say much the same, so a shorter step does not count as more evidence.
    return weights * usable.sum() / (weights.sum() or 1) * min(series.step_h, 1)


def revise(series: Series, parts: Parts, given: Predictors, weights: Floats) -> Floats:
    """The weights, moved a little towards what the last days call for, so that they follow a change of season."""
    has_profile = np.isfinite(parts.level).cumsum() > 3 * series.steps_per_day
    recent = REVISION_SHARE * series.recency(REVISION_HALF_LIFE_DAYS) * has_profile
    future = causal.ahead(parts.level, series.horizon)
    return fit(given, future, weigh(series, parts, given) * recent[:, None], weights)


def fit(given: Predictors, future: Floats, importance: Floats, prior: Floats) -> Floats:
    """Weights [horizon, P], drawn towards a prior. `future` and `importance` are [T, horizon]."""
    misses = future - forecast(given, prior)
    weights = prior.copy()
    for lead in range(len(prior)):
        rows = importance[:, lead] > 0
        x, y, weight = given.columns[rows, lead], misses[rows, lead], importance[rows, lead]
        change: Floats = np.zeros(x.shape[1])
        for _ in range(5):
            weighted = x.T * (weight / np.maximum(np.abs(y - x @ change), SMALL_ERROR))
            change = np.linalg.solve(weighted @ x + PENALTY * np.eye(len(change)), weighted @ y)
        weights[lead] += change
    return weights


def cross_fit(given: Predictors, future: Floats, importance: Floats, prior: Floats, fold: NDArray[np.int64]) -> Floats:
    """[T, horizon]: each row's forecast by weights fitted without its fold, so that its errors are of a true size."""
    result = np.empty_like(future)
    for left_out in np.unique(fold):
        rows = fold == left_out
        result[rows] = forecast(given, fit(given, future, importance * ~rows[:, None], prior))[rows]
    return result


def steps_back(series: Series) -> NDArray[np.int64]:
    """[horizon]: how long before a row the time of day of each of its leads last came round."""
    return -np.arange(1, series.horizon + 1) % series.steps_per_day


def _profile(series: Series, values: Floats, half_life_days: float) -> tuple[Floats, Floats]:
    """What earlier days suggest for each row [T], and for the steps after it [T, horizon]."""
    profile = causal.daily_profile(values, series.steps_per_day, half_life_days)
    ahead = np.stack([causal.lag(profile, steps) for steps in steps_back(series)], axis=-1)
    return causal.lag(profile, series.steps_per_day), ahead


def _median_swing(series: Series, level: Floats) -> Floats:
    """[T, horizon]: the median over the last week of how the level moved from this time of day."""
    day = series.steps_per_day
    swings = [
        np.stack([causal.lag(level, day * days + steps) for steps in steps_back(series)], axis=-1)
        - causal.lag(level, day * (days + 1))[:, None]
        for days in range(7)
    ]
    return missing.median(np.stack(swings, axis=-1))


def _fill(level: Floats, usual: Floats, series: Series, climate: Climate) -> Floats:
    """In a gap the last anomaly fades into the daily profile; without a profile, the last level into the typical."""
    fading = 0.5 ** (causal.age(level) * series.step_h / 24)
    from_profile = usual + causal.last_value(level - usual) * fading
    from_last = climate.typical + np.nan_to_num(causal.last_value(level) - climate.typical) * np.sqrt(fading)
    comparable = causal.age(level - usual) == causal.age(level)
    return np.where(
        np.isfinite(level), level, np.where(comparable & np.isfinite(from_profile), from_profile, from_last)
    )
