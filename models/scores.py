"""How good a prediction is. Every function takes arrays of one shape, holding only the values to be scored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

QUANTILE_LEVELS = np.arange(1, 20) / 20


def mae(truth: Floats, predicted: Floats) -> float:
    return float(np.mean(np.abs(truth - predicted)))


def rmse(truth: Floats, predicted: Floats) -> float:
    return float(np.sqrt(np.mean((truth - predicted) ** 2)))


def r2(truth: Floats, predicted: Floats) -> float | None:
    """None where the truth does not vary."""
    spread = float(np.var(truth))
    return 1 - rmse(truth, predicted) ** 2 / spread if spread else None


def mape(truth: Floats, predicted: Floats) -> float | None:
    """In per cent, over the positive truths; None where there is none."""
    positive = truth > 0
    return 100 * float(np.mean(np.abs(predicted[positive] / truth[positive] - 1))) if positive.any() else None


def coverage(truth: Floats, lower: Floats, upper: Floats) -> float:
    """The share of the truths inside their intervals."""
    return float(np.mean((lower <= truth) & (truth <= upper)))


def crps(truth: Floats, quantiles: Floats, levels: Floats = QUANTILE_LEVELS) -> float:
    """Twice the mean quantile loss of `quantiles` [levels, ...], in the truth's unit."""
    error = (truth - quantiles).reshape(len(levels), -1)
    return 2 * float(np.mean(error * (levels[:, None] - (error < 0))))


def brier(happened: NDArray[np.bool_], probability: Floats) -> float:
    return float(np.mean((probability - happened) ** 2))


@dataclass(frozen=True)
class Events:
    """A score is None where its denominator is zero."""

    hits: int
    misses: int
    false_alarms: int
    csi: float | None
    pod: float | None
    far: float | None


def events(truth: Floats, predicted: Floats, threshold: float) -> Events:
    """Critical success index, probability of detection and false alarm ratio of values above a threshold."""
    happened, warned = truth > threshold, predicted > threshold
    hits, misses, false_alarms = (int(x.sum()) for x in (happened & warned, happened & ~warned, ~happened & warned))
    return Events(
        hits,
        misses,
        false_alarms,
        csi=_share(hits, hits + misses + false_alarms),
        pod=_share(hits, hits + misses),
        far=_share(false_alarms, hits + false_alarms),
    )


@dataclass(frozen=True)
class MeasurementUncertainty:
    """FAIRMODE's parameters for a pollutant (guidance 3.3)."""

    relative: float
    reference_value: float
    alpha: float
    daily: bool  # whether it applies to daily means rather than hours


FAIRMODE = {
    "no2": MeasurementUncertainty(0.24, 200, 0.20, daily=False),
    "pm10": MeasurementUncertainty(0.28, 50, 0.25, daily=True),
    "pm25": MeasurementUncertainty(0.36, 25, 0.50, daily=True),
}


def mqi(truth: Floats, predicted: Floats, uncertainty: MeasurementUncertainty) -> float:
    """FAIRMODE's modelling quality indicator of one station. The objective is at most 1 at 90 % of the stations."""
    alpha = uncertainty.alpha
    squared = uncertainty.relative**2 * ((1 - alpha**2) * truth**2 + (alpha * uncertainty.reference_value) ** 2)
    return rmse(truth, predicted) / (2 * float(np.sqrt(np.mean(squared))))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
