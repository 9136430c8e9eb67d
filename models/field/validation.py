"""Whether a newly trained model should go live."""

from dataclasses import dataclass, replace

import numpy as np

from models.field import examples, protocols, windows
from models.field.inputs import History
from models.field.model import FieldModel
from models.field.protocols import Outcomes, Trial
from models.field.windows import SERVED, WINDOW_H

MOST_DAYS = 24
# Bounds the work: the days times the stations.
STATION_DAYS = 500
FOLDS = 4


@dataclass(frozen=True)
class Comparison:
    """A score is the CRPS over the mean reading, averaged over the pollutants. None where there is nothing to score."""

    candidate: float | None
    live: float | None
    prior: float | None
    start_hour: int | None  # of the first day scored
    better: bool


def compare(history: History, candidate: FieldModel, live: FieldModel | None) -> Comparison:
    """On the newest days that training holds out, with the same readings hidden for every model.

    The held-out days are fixed by the calendar, so the live model's network was not trained on them either.
    """
    hours = history.first_hour + np.flatnonzero(np.isfinite(history.readings).any((1, 2)))
    count = np.clip(STATION_DAYS // max(1, len(history.stations.ids)), 2, MOST_DAYS)
    days = np.unique(hours[examples.held_out(hours)] // WINDOW_H)[-count:] * WINDOW_H
    if not len(days):
        return Comparison(None, None, None, None, better=False)
    trials = [trial for day in days.tolist() for trial in _trials(windows.around(history, day))]

    def score(model: FieldModel) -> float:
        return _relative_crps(protocols.run(protocols.served_by(model), trials))

    own, prior = score(candidate), score(replace(candidate, learned=None, paper=None))
    old = score(live) if live else None
    return Comparison(own, old, prior, int(days[0]), better=own < prior and (old is None or own < old))


def _trials(window: History) -> list[Trial]:
    """Readings hidden at random, and each station silent in turn."""
    reporting = np.flatnonzero(np.isfinite(window.readings[SERVED]).any((0, 2)))
    folds = [reporting[fold::FOLDS] for fold in range(min(FOLDS, len(reporting)))]
    return [protocols.remask(window), *(protocols.outage(window, fold) for fold in folds)]


def _relative_crps(outcomes: Outcomes) -> float:
    parts = [outcomes.where(outcomes.pollutant == pollutant) for pollutant in np.unique(outcomes.pollutant)]
    return float(np.mean([part.score().crps / max(np.abs(part.truth).mean(), 1) for part in parts]))
