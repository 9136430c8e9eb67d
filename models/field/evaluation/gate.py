"""Whether a newly trained model should go live."""

from dataclasses import dataclass, replace

import numpy as np

from models.field.evaluation import trials
from models.field.evaluation.trials import Trial
from models.field.inputs import History, sites_of
from models.field.model import FieldModel
from models.field.windows import DAY, GATE_DAYS, gate_days, held_out
from models.missing import Integers

# Bounds the work: the days times the stations.
STATION_DAYS = 500
FOLDS = 4
# Training gains little at unseen places, so there it need only lose no more than chance explains.
UNSEEN_TOLERANCE = 1.02


@dataclass(frozen=True)
class Errors:
    """CRPS over the mean reading, averaged over the pollutants."""

    gaps: float
    unseen: float | None  # None with a single site

    def beat(self, other: "Errors") -> bool:
        if self.unseen is None or other.unseen is None:
            return self.gaps < other.gaps
        overall = self.gaps + self.unseen < other.gaps + other.unseen
        return overall and self.unseen <= UNSEEN_TOLERANCE * other.unseen


@dataclass(frozen=True)
class Comparison:
    errors: dict[str, Errors | None]  # of `this` model, the `live` one and its `prior`; None where nothing was scored

    @property
    def better(self) -> bool:
        this, *others = self.errors.values()
        return this is not None and all(this.beat(other) for other in others if other)


def judged(history: History, candidate: FieldModel, live: FieldModel | None) -> tuple[FieldModel, Comparison]:
    """On the newest days that training leaves out, with the same readings hidden for every model.

    An unseen site is taken out of the model with its level and covariances, and asked for as a point. A model that
    wins in the gaps and fails with its scale at unseen places may still pass without it.
    """
    days = _days(history, gate_days(history))
    gaps = [trial for day in days for trial in (trials.remask(day), *(trials.outage(day, x) for x in _folds(day)))]
    unseen = _unseen_trials(days)

    def errors(model: FieldModel | None) -> Errors | None:
        return Errors(_error(model, gaps), _error(model, unseen) if unseen else None) if model and gaps else None

    rivals = {"live": errors(live), "prior": errors(FieldModel(candidate.prior, candidate.device))}
    comparison = Comparison({"this": (this := errors(candidate)), **rivals})
    wins_gaps = this and all(this.gaps < rival.gaps for rival in rivals.values() if rival)
    if wins_gaps and not comparison.better and candidate.learned and not candidate.learned.gaps_only:
        second = Comparison({"this": errors(kept := _kept_to_gaps(candidate)), **rivals})
        if second.better:
            return kept, second
    return candidate, comparison


def where_it_wins(history: History, model: FieldModel) -> FieldModel:
    """With its corrections kept to the stations' gaps, if they do harm at unseen places on the validation days."""
    hours = history.measured_hours
    first_hours = np.unique(hours[held_out(hours)] // DAY.served_h) * DAY.served_h
    if not model.learned or not (unseen := _unseen_trials(_days(history, first_hours))):
        return model
    kept = _kept_to_gaps(model)
    return model if _error(model, unseen) <= UNSEEN_TOLERANCE * _error(kept, unseen) else kept


def _kept_to_gaps(model: FieldModel) -> FieldModel:
    return replace(model, learned=model.learned and replace(model.learned, gaps_only=True))


def _days(history: History, first_hours: Integers) -> list[History]:
    """The windows of the newest of these days."""
    count = min(GATE_DAYS, max(2, STATION_DAYS // max(1, len(history.stations))))
    return [DAY.around(history, first_hour) for first_hour in first_hours[-count:].tolist()]


def _unseen_trials(days: list[History]) -> list[Trial]:
    blind = [_blind(day, fold) for day in days if len(folds := _folds(day)) > 1 for fold in folds]
    return [trial for trial in blind if np.isfinite(trial.truth).any()]


def _folds(day: History) -> list[Integers]:
    """Stations at one site go together."""
    site, reporting = sites_of(day.stations.places.xy_m), np.isfinite(DAY.inner(day.readings)).any((0, 2))
    sites = np.unique(site[reporting])
    return [np.flatnonzero(np.isin(site, sites[fold::FOLDS])) for fold in range(min(FOLDS, len(sites)))]


def _blind(day: History, fold: Integers) -> Trial:
    """Only the pollutants that another station measures are scored."""
    trial = trials.unseen(day, fold)
    return replace(trial, truth=np.where(np.isfinite(trial.history.readings).any((0, 1)), trial.truth, np.nan))


def _error(model: FieldModel, hidden: list[Trial]) -> float:
    outcomes = trials.run(trials.served_by(model), hidden)
    parts = [outcomes.where(outcomes.pollutant == pollutant) for pollutant in np.unique(outcomes.pollutant)]
    return float(np.mean([part.score().crps / max(np.abs(part.truth).mean(), 1) for part in parts]))
