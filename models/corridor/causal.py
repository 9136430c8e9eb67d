"""Statistics along the first axis, time, that skip NaN and never look ahead."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from models.corridor.inputs import Array


def lag(values: Array, steps: int) -> Array:
    lagged = np.full_like(values, np.nan)
    lagged[steps:] = values[: max(len(values) - steps, 0)]
    return lagged


def ahead(values: Array, horizon: int) -> Array:
    """[T, ..., horizon]: the steps after each row, which are what a forecast from that row is scored on."""
    padded = np.concatenate([values[1:], np.full((horizon, *values.shape[1:]), np.nan, values.dtype)])
    return np.lib.stride_tricks.sliding_window_view(padded, horizon, axis=0)


def age(values: Array) -> Array:
    """Steps since the last value: 0 where there is one, infinite before the first."""
    last = _last_index(values)
    return np.where(last < 0, np.inf, _row_numbers(values) - last)


def last_value(values: Array) -> Array:
    return np.take_along_axis(values, np.maximum(_last_index(values), 0), axis=0)


def decayed_sum(values: Array, half_life: float) -> Array:
    return lfilter([1.0], [1.0, -(0.5 ** (1 / half_life))], np.where(np.isnan(values), 0, values), axis=0)


def decayed_mean(values: Array, half_life: float, prior: Array | float = 0.0, prior_weight: float = 1e-6) -> Array:
    """An exponentially weighted mean, which returns to the prior as the values grow old."""
    weight = decayed_sum(np.isfinite(values).astype(float), half_life)
    return (decayed_sum(values, half_life) + prior_weight * prior) / (weight + prior_weight)


def daily_profile(values: Array, steps_per_day: int, half_life_days: float) -> Array:
    """The decayed mean at each row's time of day, that row included."""
    days = -(-len(values) // steps_per_day)
    padded = np.full((days * steps_per_day, *values.shape[1:]), np.nan)
    padded[: len(values)] = values
    by_day = padded.reshape(days, steps_per_day, *values.shape[1:])
    weight = decayed_sum(np.isfinite(by_day).astype(float), half_life_days)
    profile = decayed_sum(by_day, half_life_days) / np.where(weight > 0.5**4, weight, np.nan)
    return profile.reshape(padded.shape)[: len(values)]


def mean(values: Array, axis: int = -1) -> Array:
    """As `np.nanmean`, without its warning where nothing was measured."""
    count = np.isfinite(values).sum(axis)
    return np.nansum(values, axis) / np.where(count > 0, count, np.nan)


def median(values: Array) -> Array:
    """As `np.nanmedian` along the last axis, without its warning, and many times faster on short rows."""
    ordered = np.sort(values, axis=-1)
    count = np.isfinite(values).sum(-1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=-1)
    return np.take_along_axis(ordered, middle, axis=-1).mean(-1)


def _row_numbers(values: Array) -> NDArray[np.int64]:
    return np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))


def _last_index(values: Array) -> NDArray[np.int64]:
    return np.maximum.accumulate(np.where(np.isnan(values), -1, _row_numbers(values)), axis=0)
