"""What the network sees. Departures are in units of the corridor's recent scatter, so that they transfer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models import missing
from models.corridor import causal, graph, level
from models.corridor.decomposition import Climate, Parts
from models.corridor.inputs import Places, Series
from models.missing import Floats
from models.weather import column, upwind

# The middle and the spread of each quantity, over cities in general.
WEATHER_RANGES = {
    "temperature_c": (15, 12),
    "relative_humidity_pct": (60, 25),
    "precipitation_mm": (0, 2),
    "wind_speed_ms": (3, 3),
}
SCATTER_HALF_LIFE_H = 48
# The size of errors, in log units and an hour ahead, that is assumed until some have been seen.
FIRST_ERROR = 0.12
# Half-lives, and their shares, in the expected error of the level.
ERROR_MEMORY_H = {6: 0.3, 24: 0.4, 200: 0.3}
NEARBY_MEMORY_H = (2, 12, 72)
# Of the node's columns, the one that tells of other nodes.
NEIGHBOURS = 11


@dataclass(frozen=True, eq=False)
class Features:
    """Row t holds what is known when step t ends, for a forecast of the steps after it."""

    node: Floats  # [T, N, ·]
    shared: Floats  # [T, ·], the same at every node
    place: Floats  # [N, ·]
    nearby: Floats  # [T, N, ·], what was lately measured at a node's neighbours
    lead: Floats  # [T, horizon, ·]
    habit: Floats  # [T, N], a node's usual residual at this time of day
    steps_back: NDArray[np.int64]  # [horizon], where to find the habit for each lead
    wind_m: Floats  # [T, 2], how far the air moves east and north in a step
    level: Floats  # [T, horizon], the forecast of the corridor's level
    offset: Floats  # [T, N]
    scatter: Floats  # [T], the recent size of the nodes' residuals
    level_error: Floats  # [T, horizon], the expected size of the level's error


def build(series: Series, places: Places, climate: Climate, parts: Parts, now: Floats, levels: Floats) -> Features:
    """`now` is the level with its gaps filled and `levels` [T, horizon] its forecast."""
    visited = series.visited
    # A lone node defines the level, so its residual says nothing of the scatter.
    misfit = np.where(visited > 1, missing.mean(np.minimum(np.abs(parts.residual), 1)), np.nan)
    scatter = _recent_size(misfit, series.steps_in(SCATTER_HALF_LIFE_H), FIRST_ERROR, inertia=6)
    misses = np.stack([parts.level - causal.lag(levels[:, lead], lead + 1) for lead in range(series.horizon)], axis=-1)
    change = levels - now[:, None]
    # Errors at night, when only stations measure, say little of those that vehicles will meet.
    # Those of forecasts issued in a gap are left out too, since the gap has a term of its own.
    informed = np.isfinite([causal.lag(parts.level, lead + 1) for lead in range(series.horizon)]).T
    sizes = np.where(informed & (visited[:, None] > 0), np.abs(misses), np.nan)
    level_error = _level_error(series, parts.level, change, sizes)
    expected_error = np.hypot(level_error, scatter[:, None])

    residual = np.arcsinh(parts.residual / scatter[:, None])
    habit = np.nan_to_num(causal.daily_profile(residual, series.steps_per_day, half_life_days=7))
    return Features(
        node=_stack(_node_columns(series, places, parts, residual, scatter)),
        shared=_stack(_shared_columns(series, climate, parts, now, misses[:, 0] / expected_error[:, 0], scatter)),
        place=places.land_use.astype(np.float32),
        nearby=_stack(_nearby_columns(series, places, residual)),
        lead=_stack(_lead_columns(series, change, misses, level_error, expected_error)),
        habit=habit,
        steps_back=level.steps_back(series),
        wind_m=_wind_m(series),
        level=levels,
        offset=parts.offset,
        scatter=scatter,
        level_error=level_error,
    )


def _node_columns(series: Series, places: Places, parts: Parts, residual: Floats, scatter: Floats) -> list[Floats]:
    measured = np.isfinite(residual)
    age_h = causal.age(residual) * series.step_h
    last = causal.last_value(residual)
    station_residual = np.arcsinh(parts.station_residual / scatter[:, None])
    return [
        measured.astype(float),
        residual,
        last * 0.5 ** (age_h / series.step_h / 2),
        last * 0.5 ** (age_h / 24),
        0.5 ** (age_h / 3),
        0.5 ** (age_h / 48),
        causal.decayed_mean(residual, series.steps_in(4), prior_weight=1),
        causal.decayed_mean(residual, series.steps_in(24), prior_weight=2),
        causal.decayed_mean(np.abs(residual), series.steps_in(96), prior=0.8, prior_weight=3) * 2 - 1.6,
        causal.decayed_mean(measured.astype(float), series.steps_in(72)) * 2,
        np.arcsinh(parts.offset / scatter[:, None]),
        graph.nearby_mean(residual, places.xy_m, places.xy_m, reach_m=1000),
        graph.nearby_mean(station_residual, series.stations_xy_m, places.xy_m, reach_m=1500),
        np.log1p(np.maximum(series.speed_ms, 0)) - 2,
    ]


def _nearby_columns(series: Series, places: Places, residual: Floats) -> list[Floats]:
    """Where visits are rare, the neighbours' last ones lie before the network's window, or outside its patch."""
    closeness = graph.closeness(places.xy_m).T
    total, count = np.nan_to_num(residual) @ closeness, np.isfinite(residual) @ closeness
    half_lives = [series.steps_in(hours) for hours in NEARBY_MEMORY_H]
    return [2 * causal.decayed_sum(total, each) / (causal.decayed_sum(count, each) + 5) for each in half_lives]


def _shared_columns(
    series: Series, climate: Climate, parts: Parts, now: Floats, surprise: Floats, scatter: Floats
) -> list[Floats]:
    angle = 2 * np.pi / 24 * series.hour[: series.steps]
    columns = [np.sin(angle), np.cos(angle), series.day_off[: series.steps].astype(float), 2 * (now - climate.typical)]
    columns += [np.arcsinh(surprise), np.arcsinh(parts.fleet_excess / scatter), np.log(scatter / 0.07)]
    columns += [0.5 ** (causal.age(parts.level) * series.step_h / 3)]
    for name, (middle, spread) in WEATHER_RANGES.items():
        value = (column(series.weather, name) - middle) / spread
        rolling_mean = causal.decayed_mean(value, series.steps_in(6))
        columns += [value, value - rolling_mean, causal.decayed_mean(np.abs(value - rolling_mean), series.steps_in(6))]
    return columns


def _lead_columns(
    series: Series, change: Floats, misses: Floats, level_error: Floats, expected: Floats
) -> list[Floats]:
    angle = 2 * np.pi / 24 * causal.ahead(series.hour, series.horizon)[: series.steps]
    lead = np.broadcast_to(np.arange(1, series.horizon + 1), angle.shape)
    daily_miss = causal.daily_profile(np.abs(misses), series.steps_per_day, half_life_days=5)
    usual_miss = np.stack(
        [causal.lag(daily_miss[:, index], steps) for index, steps in enumerate(level.steps_back(series))], axis=-1
    )
    latest_miss = causal.decayed_mean(np.abs(misses), series.steps_in(6), prior=level_error, prior_weight=1)
    return [
        *(wave(cycles * angle) for wave in (np.sin, np.cos) for cycles in (1, 2)),
        causal.ahead(series.day_off.astype(float), series.horizon)[: series.steps],
        1 / lead,
        np.log(lead * series.step_h) / 2,
        np.arcsinh(change / expected),
        level_error / expected,
        np.arcsinh((usual_miss - level_error) / expected),
        np.arcsinh((latest_miss - level_error) / expected),
    ]


def _wind_m(series: Series) -> Floats:
    speed_ms = column(series.weather, "wind_speed_ms")
    return np.nan_to_num(-upwind(series.weather) * speed_ms[:, None] * series.step_h * 3600)


def _level_error(series: Series, measured: Floats, change: Floats, sizes: Floats) -> Floats:
    """[T, horizon]: as large as it has lately been, more in a steep change, and more the older the last measurement."""
    # Until the longer leads have been scored they are taken to grow from the first, as a random walk does.
    first_lead = _recent_size(sizes[:, :1], series.steps_in(200), FIRST_ERROR * series.step_h**0.5, inertia=0.5)
    first = first_lead * np.sqrt(np.arange(1, series.horizon + 1))
    recent = sum(
        share * _recent_size(sizes, series.steps_in(hours), first, inertia=0.5)
        for hours, share in ERROR_MEMORY_H.items()
    )
    day_to_day = np.abs(measured - causal.lag(measured, series.steps_per_day))
    drift = _recent_size(day_to_day, series.steps_in(200), 3 * FIRST_ERROR, inertia=6)
    drift *= np.sqrt(1 - 0.5 ** (causal.age(measured) * series.step_h / 24))
    return np.sqrt(np.square(recent) + (0.1 * change) ** 2 + drift[:, None] ** 2)


def _recent_size(sizes: Floats, half_life: float, first: Floats | float, inertia: float) -> Floats:
    """A decayed mean that starts wide, and that after a gap falls back on the weeks before."""
    lasting = causal.decayed_mean(sizes, 4 * half_life, prior=first, prior_weight=1)
    return causal.decayed_mean(sizes, half_life, prior=lasting, prior_weight=inertia) + 0.002


def _stack(columns: list[Floats]) -> Floats:
    stacked = np.stack(columns, axis=-1, dtype=np.float32)
    return np.clip(np.nan_to_num(stacked, copy=False), -5, 5, out=stacked)
