"""Splits the log concentration into the corridor's level, each node's offset from it, and what is left."""

from dataclasses import dataclass

import numpy as np

from models import missing
from models.corridor import causal
from models.corridor.inputs import Series
from models.missing import Floats

OFFSET_HALF_LIFE_H = 72
# Offsets are averaged from departures cut to this size, so that one plume of exhaust does not mark a node for days.
LARGEST_DEPARTURE = 0.5


@dataclass(frozen=True, eq=False)
class Climate:
    """What training remembers of a corridor beyond the history of one forecast."""

    shift: float  # the model works on log(value + shift)
    typical: float  # the median of that
    departure_sum: Floats  # [N]
    departure_count: Floats  # [N]

    def to_log(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, 0) + self.shift)


@dataclass(frozen=True, eq=False)
class Parts:
    """log(value + shift) = level + offset + residual."""

    level: Floats  # [T], NaN where neither a vehicle nor a station measured
    offset: Floats  # [T, N], from this step and earlier ones
    residual: Floats  # [T, N], against the offset as it stood a step earlier
    fleet_excess: Floats  # [T], of the vehicles' level over the stations', beyond what is usual
    station_level: Floats  # [T]
    station_residual: Floats  # [T, S]


def blank_climate(series: Series) -> Climate:
    """The scale of a corridor's values, with no memory of its nodes."""
    middle = max(float(np.nanmedian(series.values)), 0.0)
    shift = max(middle / 2, 2.0)
    nothing = np.zeros(series.values.shape[1])
    return Climate(shift, float(np.log(middle + shift)), nothing, nothing)


def remember(series: Series, climate: Climate) -> Climate:
    """The climate with the nodes' departures in this series added."""
    values = climate.to_log(series.values)
    departure = _departure(values, decompose(series, climate).level)
    return Climate(
        climate.shift,
        climate.typical,
        climate.departure_sum + np.nansum(departure, axis=0),
        climate.departure_count + np.isfinite(departure).sum(0),
    )


def decompose(series: Series, climate: Climate) -> Parts:
    half_life = OFFSET_HALF_LIFE_H / series.step_h
    values = climate.to_log(series.values)
    station_level, station_residual = _station_level(climate.to_log(series.stations), half_life)

    # A level needs the offsets of the nodes that happened to be visited, and offsets need a level: two rounds do.
    earlier_offset = np.zeros_like(values)
    for _ in range(2):
        level, fleet_excess = _blend(values - earlier_offset, station_level, half_life)
        departure = _departure(values, level)
        lasting = (climate.departure_sum + np.nancumsum(departure, axis=0)) / (
            climate.departure_count + np.isfinite(departure).cumsum(0) + 3
        )
        offset = causal.decayed_mean(departure, half_life, prior=lasting, prior_weight=5)
        earlier_offset = np.nan_to_num(causal.lag(offset, 1))
    residual = values - level[:, None] - earlier_offset
    return Parts(level, offset, residual, fleet_excess, station_level, station_residual)


def _departure(values: Floats, level: Floats) -> Floats:
    return np.clip(values - level[:, None], -LARGEST_DEPARTURE, LARGEST_DEPARTURE)


def _centre(values: Floats) -> Floats:
    """The mean of each row, with values far from its median drawn in."""
    middle = missing.median(values)[:, None]
    reach = 2 * missing.median(np.abs(values - middle))[:, None]
    return missing.mean(np.clip(values, middle - reach, middle + reach))


def _station_level(values: Floats, half_life: float) -> tuple[Floats, Floats]:
    if not values.shape[1]:
        return np.full(len(values), np.nan), values
    offset = causal.decayed_mean(values - _centre(values)[:, None], half_life, prior_weight=1)
    level = _centre(values - offset)
    return level, values - offset - level[:, None]


def _blend(values: Floats, station_level: Floats, half_life: float) -> tuple[Floats, Floats]:
    """The precision-weighted mean of the vehicles' level and the stations', which count as far as they have agreed."""
    fleet_level = _centre(values)
    visited = np.isfinite(values).sum(1)
    gap = fleet_level - station_level
    usual_gap = causal.decayed_mean(gap, half_life / 3)
    excess = gap - usual_gap
    scatter = np.where(visited > 2, missing.mean(np.abs(values - fleet_level[:, None])), np.nan)
    node_error = causal.decayed_mean(scatter, half_life, prior=0.1, prior_weight=1) + 1e-3
    station_error = causal.decayed_mean(np.abs(excess), half_life, prior=0.1, prior_weight=1) + 1e-3
    stations_worth = (node_error / station_error) ** 2
    blended = fleet_level - np.nan_to_num(excess) * stations_worth / (stations_worth + visited)
    return np.where(visited > 0, blended, station_level + usual_gap), excess
