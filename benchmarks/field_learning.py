"""What training adds to the prior at unseen stations, and to joint samples of whole days.

AIRGRID_TEST_DATA=... python -m benchmarks.field_learning [beijing london augsburg]
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import scoringrules

from benchmarks import cities, street_accuracy
from benchmarks.cities import hour_of
from benchmarks.field_accuracy import augsburg_model, augsburg_split, each_station, trained
from models.field.evaluation import trials
from models.field.evaluation.trials import Trial
from models.field.inputs import History
from models.field.model import FieldModel
from models.field.queries import sample
from models.scores import Outcomes

SAMPLES, EVERY_DAYS = 50, 3
EFFORT = 0.3


def of_days(model: FieldModel, trial: Trial) -> np.ndarray:
    """[2, whole days of a series]: the energy score and the variogram score of order 0.5, over a day's 24 hours."""
    drawn, truth = sample(model, trial, SAMPLES, seed=0), trial.truth
    drawn = drawn.reshape(SAMPLES, -1, 24, truth[0].size)[:, ::EVERY_DAYS].transpose(1, 3, 0, 2)
    truth = truth.reshape(-1, 24, truth[0].size)[::EVERY_DAYS].transpose(0, 2, 1)
    whole = np.isfinite(truth).all(-1)
    return np.array(
        [score(truth[whole], drawn[whole]) for score in (scoringrules.es_ensemble, scoringrules.vs_ensemble)]
    )


def compare(case: str, folds: Iterable[tuple[FieldModel, Trial]]) -> None:
    hours, days = ([], []), ([], [])
    for model, trial in folds:
        for version, of_hours, of_whole_days in zip((replace(model, learned=None), model), hours, days, strict=True):
            of_hours.append(trials.run(trials.served_by(version), [trial]))
            of_whole_days.append(of_days(version, trial))
    scores = [Outcomes.join(each).score() for each in hours]
    prior, ours = ([one.crps, *np.concatenate(each, 1).mean(1)] for one, each in zip(scores, days, strict=True))
    cells = (f"{a:.2f} → {b:.2f} ({100 * (b / a - 1):+.1f} %)" for a, b in zip(prior, ours, strict=True))
    print(f"| {case} | {' | '.join(cells)} | {' → '.join(f'{100 * x.coverage:.1f}' for x in scores)} |", flush=True)


def unseen(history: History, pollutant: str, fitted: range, scored: range, folds: int) -> Iterable:
    """No hidden station takes part in any fitting."""
    readings = history.readings[..., [history.pollutants.index(pollutant)]]
    history = replace(history, pollutants=(pollutant,), readings=readings)
    for fold in (np.arange(first, len(history.stations), folds) for first in range(folds)):
        model = trained(trials.without(history, fold).between(fitted.start, fitted.stop), effort=EFFORT)
        yield model, trials.unseen(trials.period(history, scored.start, scored.stop), fold)


def beijing() -> None:
    before, start, end = (hour_of(f"{year}-03-01") for year in (2015, 2016, 2017))
    folds = unseen(cities.load("beijing").history, "pm25", range(before, start), range(start, end - 24), 12)
    compare("Beijing's PM2.5, each of 12 unseen", folds)


def london() -> None:
    year = street_accuracy.year(2019)
    compare("London's NO2, five folds unseen", unseen(street_accuracy.london_city().history, "no2", year, year, 5))


def augsburg() -> None:
    _, test = augsburg_split()
    compare("Augsburg, each station silent", ((augsburg_model(), trials.outage(test, x)) for x in each_station(test)))


if __name__ == "__main__":
    cases = {case.__name__: case for case in (beijing, london, augsburg)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), help=f"any of {', '.join(cases)}")
    print("| Prior → trained | CRPS | Energy score | Variogram score | Held, % |\n|---|---|---|---|---|")
    for name in parser.parse_args().cases:
        cases[name]()
