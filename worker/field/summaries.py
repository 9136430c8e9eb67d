"""Layers out of joint samples, which lie along the first axis."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from app.store.runs import Arrays
from app.thresholds import AQI_BOUNDS


def statistics(pollutant: str, samples: NDArray[np.floating]) -> Arrays:
    # Weibull's plotting position makes the interval hold a further draw 90 % of the time, however few the samples.
    p05, p50, p95 = np.quantile(samples, [0.05, 0.5, 0.95], axis=0, method="weibull")
    found = {"mean": samples.mean(axis=0), "std": samples.std(axis=0, ddof=1), "p05": p05, "p50": p50, "p95": p95}
    return {f"{pollutant}_{name}": np.asarray(values, np.float32) for name, values in found.items()}


def index_classes(hourly: Mapping[str, NDArray[np.floating]]) -> Arrays:
    """The median class of each pollutant, and of the worst of them within each sample."""
    classes = {
        f"{name}_aqi": np.where(np.isnan(values), np.nan, np.searchsorted(AQI_BOUNDS[name], values) + 1)
        for name, values in hourly.items()
    }
    overall = {"aqi": np.fmax.reduce(list(classes.values())), **classes}
    return {name: np.quantile(v, 0.5, axis=0, method="higher").astype(np.float32) for name, v in overall.items()}
