"""Ways to hide readings from a predictor, and the scores of what it then says of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from models import scores
from models.field import windows
from models.field.inputs import Floats, History, Places
from models.field.marginals import Marginals
from models.field.model import FieldModel
from models.field.paper import Ensemble
from models.field.serving import ALL, describe
from models.field.windows import AFTER_H, BEFORE_H, WINDOW_H
from models.scores import QUANTILE_LEVELS

REMASKED_SHARE = 0.2
MEDIAN = len(QUANTILE_LEVELS) // 2


@dataclass(frozen=True)
class Trial:
    """What a predictor may see, what it is asked, and the answers."""

    visible: History
    hours: slice
    places: Places
    stations: NDArray[np.integer]  # [N]: each place among the visible stations, or -1
    origins: NDArray[np.integer]  # [N]: each place among all the stations
    truth: Floats  # [hours, N, P], NaN where nothing is scored


# The mean [1, hours, N, P], followed by the quantiles at QUANTILE_LEVELS if the predictor has any.
Predictor = Callable[[Trial], Floats]


@dataclass(frozen=True)
class Score:
    """MAE scores the median, and RMSE and R² the mean. The CRPS of a point prediction is its MAE."""

    count: int
    mae: float
    rmse: float
    r2: float | None
    crps: float
    coverage: float | None  # of the 90 % interval


@dataclass(frozen=True)
class Outcomes:
    """One entry for each scored reading."""

    hour: NDArray[np.integer]
    station: NDArray[np.integer]
    pollutant: NDArray[np.integer]
    truth: Floats
    predicted: Floats  # [1 + quantiles, entries]

    @classmethod
    def join(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        return cls(*(np.concatenate(x, -1) for x in zip(*(vars(part).values() for part in parts), strict=True)))

    def where(self, chosen: NDArray[np.bool_]) -> "Outcomes":
        return Outcomes(*(array[..., chosen] for array in vars(self).values()))

    def score(self) -> Score:
        truth, mean, quantiles = self.truth, self.predicted[0], self.predicted[1:]
        certain = not len(quantiles)
        mae = scores.mae(truth, mean if certain else quantiles[MEDIAN])
        return Score(
            len(truth),
            mae,
            scores.rmse(truth, mean),
            scores.r2(truth, mean),
            crps=mae if certain else scores.crps(truth, quantiles),
            coverage=None if certain else scores.coverage(truth, quantiles[0], quantiles[-1]),
        )


def run(predictor: Predictor, trials: Iterable[Trial]) -> Outcomes:
    parts = []
    for trial in trials:
        scored = np.isfinite(trial.truth)
        hour, place, pollutant = np.nonzero(scored)
        first_hour = trial.visible.first_hour + BEFORE_H + (trial.hours.start or 0)
        predicted = predictor(trial)[:, scored]
        parts.append(Outcomes(first_hour + hour, trial.origins[place], pollutant, trial.truth[scored], predicted))
    return Outcomes.join(parts)


def served_by(model: FieldModel) -> Predictor:
    """Exactly what the service would answer."""

    def statistics(marginals: Marginals | Ensemble) -> torch.Tensor:
        return torch.cat([marginals.summary()[:1], marginals.quantiles(QUANTILE_LEVELS)])

    return lambda trial: describe(model, trial.visible, trial.places, trial.hours, 0, trial.stations, statistics)


def period(history: History, start_hour: int, end_hour: int) -> History:
    """The whole windows between two hours, with their margins."""
    first = -(-start_hour // WINDOW_H)
    return windows.around(history, first * WINDOW_H, end_hour // WINDOW_H - first)


def hiding(span: History, hidden: NDArray[np.bool_], asked: NDArray[np.integer] | None = None) -> Trial:
    """The stations' own series, scored where `hidden` [T, S, P] hides a reading."""
    asked = np.arange(len(span.stations.ids)) if asked is None else asked
    visible = replace(span, readings=np.where(hidden, np.nan, span.readings))
    truth = np.where(hidden, span.readings, np.nan)[BEFORE_H:-AFTER_H, asked]
    return Trial(visible, ALL, windows.some_places(span.stations.places, asked), asked, asked, truth)


def remask(span: History) -> Trial:
    """A fifth of the readings, at random (STGPD, section 4.2)."""
    return hiding(span, _uniform(span, 0) < REMASKED_SHARE)


def outage(span: History, stations: NDArray[np.integer]) -> Trial:
    """Stations that the model knows fall silent throughout (section 4.3)."""
    return hiding(span, np.isin(np.arange(len(span.stations.ids)), stations)[:, None], stations)


def unseen(span: History, stations: NDArray[np.integer]) -> Trial:
    """Points that are known only by their descriptors. The predictor must have been fitted `without` them."""
    places, truth = windows.some_places(span.stations.places, stations), span.readings[BEFORE_H:-AFTER_H, stations]
    return Trial(without(span, stations), ALL, places, np.full(len(stations), -1), stations, truth)


def without(history: History, stations: NDArray[np.integer]) -> History:
    return windows.with_stations(history, np.setdiff1d(np.arange(len(history.stations.ids)), stations))


def nowcasts(trial: Trial, every_days: int = 1) -> Iterator[Trial]:
    """One hour of each day, a different one each time, with nothing known of any later hour."""
    for number, day in enumerate(range(0, windows.count(trial.visible), every_days)):
        first_hour = trial.visible.first_hour + BEFORE_H + day * WINDOW_H
        hour = (7 * (number + first_hour // WINDOW_H - day) + int(trial.origins[0])) % WINDOW_H
        window = windows.around(trial.visible, first_hour)
        for series in (window.readings, window.weather, window.traffic):
            series[BEFORE_H + hour + 1 :] = np.nan
        yield replace(trial, visible=window, hours=slice(hour, hour + 1), truth=trial.truth[[day * WINDOW_H + hour]])


def fewer_stations(trial: Trial, count: int) -> Trial:
    """The same targets, with only some stations still reporting (section 4.5)."""
    silent = np.random.default_rng(0).permutation(len(trial.visible.stations.ids)) >= count
    return _seeing(trial, np.where(silent[:, None], np.nan, trial.visible.readings))


def fewer_hours(trial: Trial, share: float) -> Trial:
    """The same targets, with only a share of the other readings left (section 4.5)."""
    return _seeing(trial, np.where(_uniform(trial.visible, 1) < share, trial.visible.readings, np.nan))


def noisy(trial: Trial, noise: float, declared: bool) -> Trial:
    """The same targets, with white noise on the other readings, of which the model may be told (section 4.6.2)."""
    readings, stations = trial.visible.readings, trial.visible.stations
    trial = _seeing(trial, readings + _generator(trial.visible, 2).normal(0, noise, readings.shape))
    told = replace(stations, noise=np.hypot(np.nan_to_num(stations.noise), noise))
    return replace(trial, visible=replace(trial.visible, stations=told)) if declared else trial


def _seeing(trial: Trial, readings: Floats) -> Trial:
    return replace(trial, visible=replace(trial.visible, readings=readings))


def _generator(span: History, stream: int) -> np.random.Generator:
    return np.random.default_rng([stream, abs(span.first_hour)])


def _uniform(span: History, stream: int) -> Floats:
    return _generator(span, stream).random(span.readings.shape)
