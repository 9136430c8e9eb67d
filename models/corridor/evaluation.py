"""Issues forecasts through a period, as they would have been issued then, and scores them on what was measured."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from models import scores
from models.corridor import causal
from models.corridor.forecast import Forecast
from models.corridor.inputs import Array, Series


@dataclass(frozen=True, eq=False)
class Trials:
    """A row for each measured node and step, and each forecast of it."""

    lead: NDArray[np.int64]  # from 1
    node: NDArray[np.int64]
    truth: Array
    last_value: Array
    mean: Array
    p05: Array
    p50: Array
    p95: Array

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def where(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(*(column[kept] for column in vars(self).values()))


@dataclass(frozen=True)
class Score:
    count: int
    mae: float
    rmse: float
    r2: float | None
    mape: float | None
    csi: float | None
    pod: float | None
    far: float | None
    coverage: float | None  # of the 90 % interval


def scorable_issues(series: Series, start: int) -> NDArray[np.int64]:
    """The steps from `start` on that have a measurement in their horizon, and one in their history."""
    measured = series.visited > 0
    issues = range(start, series.steps)
    useful = (measured[t : t + series.horizon].any() and measured[series.history(t)].any() for t in issues)
    return np.array(issues, int)[np.fromiter(useful, bool)]


def replay(forecaster: Callable[[Series], Forecast], series: Series, issues: Iterable[int]) -> Trials:
    """A node never measured before has no last value to compare with, and is left out."""
    last_values = causal.last_value(series.pm25)
    parts = [Trials(*(np.empty(0, int) for _ in fields(Trials)))]
    for issued in issues:
        forecast, truth = forecaster(series.before(issued)), series.pm25[issued : issued + series.horizon]
        lead, node = np.nonzero(np.isfinite(truth + last_values[issued - 1]))
        layers = (forecast.outcomes.mean(-1), *map(forecast.quantile, (0.05, 0.5, 0.95)))
        parts.append(
            Trials(lead + 1, node, truth[lead, node], last_values[issued - 1, node], *(x[lead, node] for x in layers))
        )
    return Trials.joined(parts)


def score_model(trials: Trials, threshold: float) -> Score:
    coverage = scores.coverage(trials.truth, trials.p05, trials.p95)
    return score(trials.truth, trials.p50, trials.mean, threshold, coverage)


def score_persistence(trials: Trials, threshold: float) -> Score:
    return score(trials.truth, trials.last_value, trials.last_value, threshold)


def score(truth: Array, median: Array, mean: Array, threshold: float, coverage: float | None = None) -> Score:
    """Absolute errors and events are the median's, squared errors the mean's."""
    events = scores.events(truth, median, threshold)
    return Score(
        count=len(truth),
        mae=scores.mae(truth, median),
        rmse=scores.rmse(truth, mean),
        r2=scores.r2(truth, mean),
        mape=scores.mape(truth, median),
        csi=events.csi,
        pod=events.pod,
        far=events.far,
        coverage=coverage,
    )
