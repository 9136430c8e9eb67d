"""The field's forecast on real cities: error, coverage by lead and for tomorrow's mean, and Beijing's smog days.

python -m benchmarks.forecast_accuracy madrid berlin beijing

A forecast is issued every 60 hours through the test period. It has no weather forecast, the weather that was later
observed, or that weather with a usual forecast's errors.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from benchmarks import cities
from benchmarks.refit_forecasts import SPLITS
from models import missing
from models.field.evaluation.forecasts import BANDS, Verified, simulated_outlook
from models.field.forecast import forecaster
from models.field.forecast.forecaster import Forecaster
from models.field.forecast.foreseen import Issue
from models.field.forecast.outlooks import Outlook
from models.field.inputs import History
from models.field.model import FieldModel
from models.field.training import fit_prior

CPU = torch.device("cpu")
EVERY_H, WEEK_H, SMOG = 60, 168, 150
WEATHER = {"none": None, "observed": 0.0, "degraded": 1.0}
FOLDS, UNSEEN_EFFORT, WEEK_ISSUES = 4, 0.3, 48
PROTOCOLS = ("stations", "unseen", "week")
WINTER = (11, 12, 1, 2)


def fitted(training: History, start: Forecaster, effort: float = 1) -> tuple[FieldModel, Forecaster]:
    model, began = fit_prior(training, CPU), time.process_time()
    own = forecaster.train(model.prior, training, effort=effort, start=start) or start
    print(f"The forecaster's training took {time.process_time() - began:.0f} s of CPU.")
    return model, own


def verify(
    fit: tuple[FieldModel, Forecaster], history: History, issues: range, level: float | None, at: History | None = None
) -> Verified:
    """`at` are stations that the history lacks."""
    past = [_outlook(history, hour, level) for hour in range(issues.start, issues.stop, EVERY_H) if level is not None]
    each = (Issue.of(*fit, history, _outlook(history, hour, level), past) for hour in issues)
    return Verified.join(Verified.of(issue, at or history, unseen=at is not None) for issue in each)


def never_seen(start: Forecaster, history: History, issues: range, weathers: list[str]) -> dict[str, Verified]:
    """Each fold hides every FOLDS-th station from all of the region's fitting, and scores every FOLDS-th forecast."""
    stations, parts = np.arange(len(history.stations)), defaultdict(list)
    for fold in range(FOLDS):
        hidden = stations[fold::FOLDS][: len(stations) // FOLDS]
        rest, there = history.with_stations(np.setdiff1d(stations, hidden)), history.with_stations(hidden)
        fit = fitted(rest.between(history.first_hour, issues.start), start, UNSEEN_EFFORT)
        for weather in weathers:
            parts[weather].append(verify(fit, rest, issues[fold::FOLDS], WEATHER[weather], there))
    return {weather: Verified.join(each) for weather, each in parts.items()}


def from_one_week(start: Forecaster, history: History, issues: range, level: float | None) -> Verified:
    """As a region without a trained model, whose readings began a week before each time of issue."""
    parts = []
    for hour in issues[:: max(1, len(issues) // WEEK_ISSUES)]:
        week = history.between(hour - WEEK_H, hour)
        issue = Issue.of(
            fit_prior(week, CPU),
            start,
            history.without(history.hours < week.first_hour),
            _outlook(history, hour, level),
        )
        parts.append(Verified.of(issue, history))
    return Verified.join(parts)


def report(title: str, verified: Verified, pollutants: tuple[str, ...]) -> None:
    hours = verified.hours(pollutants, [(1, 48), *BANDS])
    days = {row.pollutant: row for row in verified.days(pollutants, dict.fromkeys(pollutants, SMOG))[::2]}
    for name, tomorrow in days.items():
        whole, *bands = (row for row in hours if row.pollutant == name)
        errors = " ".join(f"{row.mae:.2f}" for row in bands)
        held = " ".join(f"{100 * row.coverage:.0f}" for row in bands)
        print(
            f"{title:28} {name:5} MAE 1-48 h {whole.mae:5.2f} (yesterday {whole.persistence_mae:5.2f}), "
            f"by band {errors}; held {held}, tomorrow {100 * tomorrow.coverage:.0f}; MQI_f {tomorrow.mqi_f_90:.2f}",
            flush=True,
        )


def report_smog(verified: Verified, training: History) -> None:
    """Climatology is the share of such days in the same month of the training period."""
    names, p = training.pollutants, training.pollutants.index("pm25")
    row = next(row for row in verified.days(names, dict.fromkeys(names, SMOG)) if row.pollutant == "pm25")
    first = int(np.argmax(training.local_hour == 0))
    days = (len(training.readings) - first) // 24
    means = missing.mean(training.readings[first : first + 24 * days, :, p].reshape(days, 24, -1), 1)
    month, over = _months(training.hours[first + 12 :: 24][:days]), np.where(np.isnan(means), np.nan, means > SMOG)
    usual = np.array([np.nanmean(over[month == each]) for each in _months(verified.issued + 24)])
    yesterday, _, tomorrow, _ = verified.measured_days(names)[..., p]
    climatology = ((usual[:, None] - (tomorrow > SMOG)) ** 2)[np.isfinite(tomorrow + yesterday)].mean()
    print(
        f"    Brier score of tomorrow's PM2.5 over {SMOG}: {row.brier:.3f}; persistence {row.persistence_brier:.3f}; "
        f"climatology {climatology:.3f}. Hits {row.hits}, misses {row.misses}, false alarms {row.false_alarms}."
    )


def _outlook(history: History, hour: int, level: float | None) -> Outlook:
    return Outlook.none(hour, len(history.pollutants)) if level is None else simulated_outlook(history, hour, level)


def _months(hours: np.ndarray) -> np.ndarray:
    return hours.astype("datetime64[h]").astype("datetime64[M]").astype(int) % 12 + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cities", nargs="+", choices=list(SPLITS))
    parser.add_argument("--protocols", nargs="+", default=PROTOCOLS, choices=PROTOCOLS)
    parser.add_argument("--weather", nargs="+", default=list(WEATHER), choices=list(WEATHER))
    parser.add_argument("--validation", action="store_true", help="score the end of the training period")
    parser.add_argument("--default", type=Path, default=forecaster.DEFAULT, help="from `benchmarks.refit_forecasts`")
    options = parser.parse_args()
    start = forecaster.default(options.default)
    for name in options.cities:
        history, (validation, test) = cities.load(name).history, map(cities.hour_of, SPLITS[name])
        first, end = (validation, test) if options.validation else (test, history.end_hour)
        history = history.between(history.first_hour, end)
        training, issues, names = (
            history.between(history.first_hour, first),
            range(first, end - 47, EVERY_H),
            history.pollutants,
        )
        if "stations" in options.protocols:
            fit = fitted(training, start)
            for weather in options.weather:
                report(f"{name} {weather}", found := verify(fit, history, issues, WEATHER[weather]), names)
                if name == "beijing":
                    report_smog(found, training)
                    report(f"{name} {weather}, winter", found[np.isin(_months(found.issued), WINTER)], names)
        usual = [each for each in options.weather if each != "observed"]
        if "unseen" in options.protocols:
            for weather, found in never_seen(start, history, issues, usual).items():
                report(f"{name} {weather}, unseen", found, names)
        for weather in usual if "week" in options.protocols else ():
            report(f"{name} {weather}, one week", from_one_week(start, history, issues, WEATHER[weather]), names)


if __name__ == "__main__":
    main()
