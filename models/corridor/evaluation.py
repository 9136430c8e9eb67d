"""Issues forecasts through a period, as they would have been issued then, and scores them on what was measured."""

from collections.abc import Callable, Iterable

import numpy as np

from models.corridor import causal
from models.corridor.forecast import Forecast
from models.corridor.inputs import Series
from models.missing import Integers
from models.scores import QUANTILE_LEVELS, Outcomes, Result

MODEL, PERSISTENCE = "sa-gnn-lora", "persistence"
# The forecast whose first step is the given one.
Issuer = Callable[[int], Forecast]


def scorable_issues(series: Series, start: int) -> Integers:
    """The steps from `start` on that have a measurement in their horizon, and one in their history."""
    measured = series.visited > 0
    issues = range(start, series.steps)
    useful = (measured[t : t + series.horizon].any() and measured[series.history(t)].any() for t in issues)
    return np.array(issues, int)[np.fromiter(useful, bool)]


def some_issues(series: Series, start: int, most: int) -> Integers:
    """Chosen at random, since a stride would keep hitting the same times of day."""
    return np.random.default_rng(0).permutation(scorable_issues(series, start))[:most]


def replay(issue: Issuer, series: Series, issues: Iterable[int]) -> dict[str, Outcomes]:
    """By method. A node never measured before has no last value to compare with, and is left out."""
    last_values, none = causal.last_value(series.values), np.empty(0, int)
    ours, lasts = ([Outcomes(none, none, none, none, np.empty((rows, 0)))] for rows in (1 + len(QUANTILE_LEVELS), 1))
    for issued in issues:
        forecast, truth = issue(issued), series.values[issued : issued + series.horizon]
        lead, node = np.nonzero(np.isfinite(truth + last_values[issued - 1]))
        scored = lead + 1, node, np.zeros_like(node), truth[lead, node]
        ours.append(Outcomes(*scored, forecast.scored()[:, lead, node]))
        lasts.append(Outcomes(*scored, last_values[None, issued - 1, node]))
    return {MODEL: Outcomes.join(ours), PERSISTENCE: Outcomes.join(lasts)}


def by_lead(outcomes: dict[str, Outcomes], pollutant: str, threshold: float) -> list[Result]:
    return [
        Result("forecast", lead, method, pollutant, each.where(each.step == lead).score(threshold))
        for lead in np.unique(outcomes[MODEL].step).tolist()
        for method, each in outcomes.items()
    ]
