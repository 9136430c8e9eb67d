"""How often the 90 % interval holds where a map has least to go on: silent hours, no roads, new noise, cheap sensors.

AIRGRID_TEST_DATA=... python -m benchmarks.field_calibration [--validation] [silence outage roads noise low_cost]

Defaults are set with `--validation`, which reads only the training periods.
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import shapely

from app.geo.descriptors.channels import Descriptors
from app.simulation import air, city
from benchmarks import cities
from benchmarks.cities import hour_of
from benchmarks.field_accuracy import DEVICE, UNTRAINED_H, trained
from models import missing
from models.field.evaluation import trials
from models.field.evaluation.trials import Trial
from models.field.inputs import History, Places, Stations
from models.field.model import FieldModel
from models.field.queries import sample
from models.field.training import fit_prior
from models.field.windows import DAY
from models.scores import Outcomes
from worker.field import outages

EVENINGS = 40
# Simulated low-cost sensors read between these multiples of the truth together, and each differs by this share.
SHARED_GAINS, OWN_GAIN = (0.55, 1.8), 0.15


def row(case: str, pollutants: tuple[str, ...], outcomes: Outcomes) -> None:
    scores = {name: part.score() for p, name in enumerate(pollutants) if len((part := _of(outcomes, p)).truth)}
    cells = (f"{name} {100 * score.coverage:.1f} ({score.mae:.2f})" for name, score in scores.items())
    print(f"| {case} | {', '.join(cells)} |", flush=True)


def _of(outcomes: Outcomes, pollutant: int) -> Outcomes:
    return outcomes.where(outcomes.pollutant == pollutant)


def untrained(history: History, hour: int) -> FieldModel:
    return fit_prior(history.between(hour - UNTRAINED_H, hour), DEVICE)


def served(model: FieldModel, hidden: Iterable[Trial]) -> Outcomes:
    return trials.run(trials.served_by(model), hidden)


def silent(span: History, first_hour: int, end_hour: int) -> Trial:
    return trials.hiding(span, ((span.hours >= first_hour) & (span.hours < end_hour))[:, None, None])


def silence(validation: bool) -> None:
    history, first = cities.load("beijing").history, hour_of("2015-12-01" if validation else "2016-12-01")
    hours, days_held = [], []
    for day in range(first, first + 48 * EVENINGS, 48):
        # The local day starts at 16:00 UTC, and the readings end at 18:00 the evening before.
        cut, span = day + 10, DAY.around(history, day, 2)
        model, trial = untrained(history, cut), replace(silent(span, cut, span.end_hour), hours=slice(16, 40))
        trial = replace(trial, truth=trial.truth[16:40])
        hours.append(served(model, [trial]))
        (low, high), truth = np.quantile(sample(model, trial, 400, 0).mean(1), [0.05, 0.95], 0), trial.truth.mean(0)
        days_held.append(np.where(np.isfinite(truth), (low <= truth) & (truth <= high), np.nan))
    row("Beijing in winter, the day after the last reading: hours", history.pollutants, Outcomes.join(hours))
    means = zip(history.pollutants, np.nanmean(days_held, (0, 1)), strict=True)
    print(f"| The day's mean | {', '.join(f'{name} {100 * held:.1f}' for name, held in means)} |")

    history, first = cities.load("augsburg").history, hour_of("2019-01-01" if validation else "2020-01-01")
    days = range(first, first + 24 * 360, 24 * 6)
    gaps = [served(untrained(history, d - 12), [silent(DAY.around(history, d - 24, 3), d - 12, d + 30)]) for d in days]
    row("Augsburg, all stations silent for 42 hours", history.pollutants, Outcomes.join(gaps))


def outage(validation: bool) -> None:
    """The factor that a period's mean is doubted by, when a twentieth to a quarter of its hours have no value."""
    chance, periods = np.random.default_rng(0), {"augsburg": ("2019", "2020"), "madrid": ("2021", "2022")}
    held: dict[tuple[int, str], list[bool]] = {}
    for name, firsts in (periods | {"beijing": ("2015-03", "2016-03")}).items():
        history, start = cities.load(name).history, hour_of(firsts[not validation])
        year = np.exp(missing.mean(np.log1p(history.between(start, start + 360 * 24).readings.clip(0)), 1))
        for days in (30, 360):
            for series in np.tile(year.T.reshape(-1, 24 * days), (days // 3, 1)):
                length = int(chance.uniform(0.05, 0.25) * len(series))
                lost = np.isin(np.arange(len(series)) - chance.integers(len(series) - length), range(length))
                known = np.where(lost, np.nan, series)
                low, high = np.quantile(outages.factors(known, lost, 200), [0.05, 0.95]) * np.nanmean(known)
                held.setdefault((days, name), []).append(low <= np.nanmean(series) <= high)
    for days in (30, 360):
        cells = (f"{name} {100 * np.mean(each):.1f}" for (length, name), each in held.items() if length == days)
        print(f"| The mean of {days} days with a long outage | {', '.join(cells)} |", flush=True)


def without_layers(name: str) -> History:
    place = cities.load(name)
    stations, xy_m = place.history.stations, place.history.stations.places.xy_m
    bare = Places(xy_m, Descriptors([], place.boundary).at_points(xy_m))
    return replace(place.history, stations=replace(stations, places=bare))


def left_out(history: History, first_hour: int, days: int, folds: int) -> Outcomes:
    span, stations = DAY.around(history, first_hour, days), np.arange(len(history.stations))
    hidden = [stations[fold::folds] for fold in range(folds)]
    return Outcomes.join(
        [served(untrained(trials.without(history, each), first_hour), [trials.unseen(span, each)]) for each in hidden]
    )


def roads(validation: bool) -> None:
    history = without_layers("berlin")
    outcomes = left_out(history, hour_of("2023-04-01" if validation else "2023-09-01"), 120, len(history.stations))
    kerb = np.flatnonzero(np.equal(history.stations.site_types, "traffic"))
    row("Berlin without roads, unseen stations", history.pollutants, outcomes)
    row("Those at a kerb", history.pollutants, outcomes.where(np.isin(outcomes.place, kerb)))
    held = sorted(round(100 * outcomes.where(outcomes.place == each).score().coverage) for each in kerb)
    print(f"| Each of those | {held} |")
    history = without_layers("london")
    outcomes = left_out(history, hour_of("2020-09-01" if validation else "2019-09-01"), 60, 5)
    row("London without roads, unseen stations", history.pollutants, outcomes)
    for count in (24, 240):
        seeds = range(10, 14) if validation else range(1, 5)
        outcomes = Outcomes.join([simulated_without_roads(count, seed) for seed in seeds[: 4 if count < 100 else 2]])
        row(f"Simulated city without roads, {count} stations at random: every cell", air.POLLUTANTS, outcomes)


def simulated_without_roads(count: int, seed: int) -> Outcomes:
    chance, start = np.random.default_rng(seed), 480_000 + 24 * 60 * seed
    town = cities.simulated(range(start - 24 * 42, start + 96))
    xy_m = chance.uniform(-6_000, 6_000, (1_000, 2))
    xy_m = xy_m[shapely.contains_xy(city.build().boundary, *xy_m.T)][:count]
    bare, cells = Descriptors([], town.boundary), town.cells(480)
    places = Places(xy_m + city.CENTRE_M, bare.at_points(xy_m + city.CENTRE_M))
    stations = Stations(tuple(map(str, range(count))), places, (None,) * count, *_reference(count))
    truth = air.concentration(xy_m, town.history.hours.astype(float))
    readings = truth * chance.lognormal(0, 0.04, truth.shape)
    history = replace(town.history, pollutants=air.POLLUTANTS, stations=stations, readings=readings)
    hours, offsets_m = np.arange(start, start + 48, dtype=float), chance.uniform(-0.5, 0.5, (24, 2)) * cells.size_m
    truth = np.mean([air.concentration(cells.xy_m - city.CENTRE_M + offset, hours) for offset in offsets_m], 0)
    cells = replace(cells, measure=bare.at_points(cells.xy_m))
    trial = Trial(DAY.around(history, start, 2), cells, origins=np.arange(len(cells)), truth=truth)
    return served(fit_prior(history, DEVICE), [trial])


def _reference(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full(count, np.nan), np.zeros(count, bool)


def noise(validation: bool) -> None:
    history, start = cities.load("augsburg").history, hour_of("2019-01-01" if validation else "2020-01-01")
    model, span = trained(history.between(history.first_hour, start), effort=0.3), DAY.around(history, start, 364)
    remask = trials.remask(span)
    own = replace(remask, truth=DAY.inner(remask.history.readings))
    for size in (5, 10, 20):
        for case, trial in (("its gaps", remask), ("a station's own hours", own)):
            outcomes = served(model, [trials.noisy(trial, size, declared=False)])
            row(f"Augsburg, simulated noise of {size} that starts after training: {case}", span.pollutants, outcomes)


def low_cost(validation: bool) -> None:
    for name, day in (
        ("madrid", "2021-02-01" if validation else "2022-02-01"),
        ("beijing", "2015-03-01" if validation else "2016-03-01"),
    ):
        whole, chance, parts = cities.load(name).history, np.random.default_rng(0), []
        count = len(whole.stations)
        for draw, gain in enumerate(np.geomspace(*SHARED_GAINS, 16)[chance.permutation(16)]):
            start, hidden = hour_of(day) + 24 * 18 * draw, chance.permutation(count)[: count // 3]
            history = whole.between(start - UNTRAINED_H, start + 24 * 8)
            truth = trials.unseen(DAY.around(history, start, 7), hidden).truth
            readings = history.readings * gain * chance.lognormal(0, OWN_GAIN, history.readings.shape[1:])
            history = replace(
                history, readings=readings, stations=replace(history.stations, low_cost=np.ones(count, bool))
            )
            trial = replace(trials.unseen(DAY.around(history, start, 7), hidden), truth=truth)
            parts.append(served(untrained(trials.without(history, hidden), start), [trial]))
        row(
            f"{name.title()}, only low-cost sensors with simulated gains: unseen stations",
            whole.pollutants,
            Outcomes.join(parts),
        )


if __name__ == "__main__":
    cases = {case.__name__: case for case in (silence, outage, roads, noise, low_cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), help=f"any of {', '.join(cases)}")
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    print("| Case | Held, % (MAE) |\n|---|---|")
    for case in arguments.cases:
        cases[case](arguments.validation)
