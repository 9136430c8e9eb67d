"""The field model's accuracy and calibration on real cities, beside its peers, through the code that the service runs.

AIRGRID_TEST_DATA=... python -m benchmarks.field_accuracy [augsburg madrid berlin aqi36 simulated stress paper brits]
"""

import argparse
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np

from app.simulation import air
from app.simulation.city import CENTRE_M
from benchmarks import cities, field_peers
from benchmarks.cities import hour_of
from models import device, scores
from models.field.evaluation import baselines, trials
from models.field.evaluation.gate import where_it_wins
from models.field.evaluation.trials import Predictor, Trial
from models.field.inputs import History
from models.field.learned.examples import Masks
from models.field.model import FieldModel
from models.field.queries import sample
from models.field.training import fit_prior, train
from models.field.windows import DAY
from models.scores import Outcomes

DEVICE = device.choose()
MADRID_4 = ("28079008", "28079038", "28079018", "28079047")
BERLIN_EFFORT = 0.1
UNTRAINED_H = 8 * 7 * 24
DAILY_SAMPLES = 200
DAILY_PM10_LIMIT = 45


def trained(history: History, preset: str = "default", effort: float = 1.0) -> FieldModel:
    start = time.process_time()
    model = where_it_wins(history, train(history, DEVICE, preset=preset, effort=effort))
    if effort == 1:
        print(f"Trained the {preset} preset in {time.process_time() - start:.0f} s of CPU.")
    if effort == 1 and (learned := model.learned):
        print(f"The joint network's share is {learned.joint_share}; kept to the gaps: {learned.gaps_only}.")
    return model


def predictors(training: History, model: FieldModel) -> dict[str, Predictor]:
    """The peers, the untrained map from the last eight weeks, and the trained model stage by stage."""
    assert model.learned
    end = training.end_hour
    return {
        "IDW": baselines.idw,
        "kriging": baselines.ordinary_kriging(training),
        "untrained": trials.served_by(fit_prior(training.between(end - UNTRAINED_H, end), DEVICE)),
        "prior": trials.served_by(replace(model, learned=None)),
        "+ network": trials.served_by(replace(model, learned=replace(model.learned, steps=0))),
        "+ denoiser": trials.served_by(model),
    }


def report(title: str, pollutants: tuple[str, ...], results: dict[str, Outcomes]) -> None:
    print(f"\n{title}, {' / '.join(pollutants)}\n| Method | MAE | RMSE | R² | CRPS | 90 % coverage |\n{'|---' * 6}|")
    for name, outcomes in results.items():
        each = [outcomes.where(outcomes.pollutant == p).score() for p in range(len(pollutants))]
        cells = [" / ".join(f"{getattr(one, key):.2f}" for one in each) for key in ("mae", "rmse", "r2", "crps")]
        coverage = " / ".join(f"{100 * one.coverage:.1f}" for one in each if one.coverage is not None)
        print(f"| {name} | {' | '.join(cells)} | {coverage} |", flush=True)


def run_all(methods: dict[str, Predictor], hidden: Iterable[Trial]) -> dict[str, Outcomes]:
    hidden = list(hidden)
    return {name: trials.run(predictor, hidden) for name, predictor in methods.items()}


def nowcast_all(methods: dict[str, Predictor], hidden: Iterable[Trial]) -> dict[str, Outcomes]:
    some = {name: methods[name] for name in ("IDW", "+ denoiser")}
    return run_all(some, (nowcast for trial in hidden for nowcast in trials.nowcasts(trial)))


def split(history: History, test_start: str) -> tuple[History, History]:
    start = hour_of(test_start)
    end = -(-history.end_hour // 24) * 24
    return history.between(history.first_hour, start), trials.period(history, start, end)


def each_station(history: History) -> np.ndarray:
    return np.arange(len(history.stations.ids))[:, None]


@cache
def augsburg_split() -> tuple[History, History]:
    return split(cities.load("augsburg").history, "2020-01-01")


@cache
def augsburg_model() -> FieldModel:
    return trained(augsburg_split()[0])


def augsburg() -> None:
    training, test = augsburg_split()
    methods = predictors(training, augsburg_model())
    outages = [trials.outage(test, station) for station in each_station(test)]
    report("Augsburg, re-mask", test.pollutants, run_all(methods, [trials.remask(test)]))
    report("Augsburg, outage", test.pollutants, run_all(methods, outages))
    report("Augsburg, outage nowcast", test.pollutants, nowcast_all(methods, outages))


def madrid() -> None:
    history = cities.load("madrid").history
    history = replace(history, pollutants=history.pollutants[:2], readings=history.readings[..., :2])
    training, test = split(history, "2022-01-01")
    hidden = np.flatnonzero(~np.isin(history.stations.ids, MADRID_4))
    training, trial = trials.without(training, hidden), trials.unseen(test, hidden)
    model = trained(training)
    methods = predictors(training, model)
    report("Madrid-4, unseen", test.pollutants, run_all(methods, [trial]))
    report("Madrid-4, unseen nowcast", test.pollutants, nowcast_all(methods, [trial]))
    daily_means(model, trial)


def daily_means(model: FieldModel, trial: Trial) -> None:
    """Days in UTC with at least 18 readings; the samples are averaged over the same hours."""
    measured = np.isfinite(trial.truth).reshape(-1, 24, *trial.truth.shape[1:])
    whole = measured.sum(1) >= 18

    def daily(series: np.ndarray) -> np.ndarray:
        days = np.nan_to_num(series).reshape(-1, *measured.shape)
        return (days * measured).sum(2) / np.maximum(measured.sum(1), 1)

    truth, idw = daily(trial.truth)[0], daily(baselines.idw(trial))[0]
    drawn = daily(sample(model, trial, DAILY_SAMPLES, seed=0))
    low, high = np.quantile(drawn, [0.05, 0.95], axis=0)
    for p, name in enumerate(trial.history.pollutants):
        covered = scores.coverage(*(x[..., p][whole[..., p]] for x in (truth, low, high)))
        print(f"Daily means of {name}: the 90 % interval holds {100 * covered:.1f} %.")
    happened, ours, theirs = ((x[..., 0] > DAILY_PM10_LIMIT)[..., whole[..., 0]] for x in (truth, drawn, idw))
    ours_brier, their_brier = (np.mean((chance - 1.0 * happened) ** 2) for chance in (ours.mean(0), theirs))
    print(f"Brier score of daily PM10 above {DAILY_PM10_LIMIT}: {ours_brier:.4f}; IDW {their_brier:.4f}.")


def berlin() -> None:
    training, test = split(cities.load("berlin").history, "2023-09-01")
    folds, nowcasts = [], []
    for station in each_station(test):
        rest, trial = trials.without(training, station), trials.unseen(test, station)
        methods = predictors(rest, trained(rest, effort=BERLIN_EFFORT))
        folds.append(run_all(methods, [trial]))
        nowcasts.append(nowcast_all(methods, [trial]))
    for title, parts in (("Berlin, unseen", folds), ("Berlin, unseen nowcast", nowcasts)):
        report(title, test.pollutants, {name: Outcomes.join([part[name] for part in parts]) for name in parts[0]})


def aqi36() -> None:
    history, truth = cities.load_aqi36()
    local_time = (history.first_hour + 8 + np.arange(len(truth))).astype("datetime64[h]")
    month = local_time.astype("datetime64[M]").astype(int) % 3
    testing = (month == 2)[:, None, None]
    training = replace(history, readings=np.where(testing, np.nan, truth))
    hours = (history.first_hour - 23, history.end_hour + 23)
    whole, visible = (
        trials.period(replace(history, readings=x), *hours)
        for x in (np.where(testing, truth, history.readings), history.readings)
    )
    # The gaps of the month after each test month made the test's mask, so training may not copy them.
    barred, masks_of = history.hours[month == 0] // DAY.served_h, Masks.of
    with patch.object(Masks, "of", lambda own: masks_of(own.without(np.isin(own.hours // DAY.served_h, barred)))):
        model = trained(training)
    results = run_all(predictors(training, model), [trials.hiding(whole, np.isnan(visible.readings))])
    report("AQI-36", history.pollutants, results)
    final = results["+ denoiser"]
    print(f"{len(final.truth):,} targets; normalised CRPS {final.score().crps / np.abs(final.truth).mean():.4f}.")


def simulated() -> None:
    """Simulated data: a week of every cell's true mean, after eight weeks of training."""
    start = hour_of("2026-02-01")
    city = cities.simulated(range(start - UNTRAINED_H, start + 8 * 24))
    training, test = city.history.between(start - UNTRAINED_H, start), DAY.around(city.history, start, 7)
    cells, hours = city.cells(500), np.arange(start, start + 7 * 24, dtype=float)
    inside_m = cells.size_m * (np.stack(np.meshgrid(*[np.arange(5)] * 2), -1).reshape(-1, 2) - 2) / 5
    truth = np.mean([air.concentration(cells.xy_m - CENTRE_M + offset, hours) for offset in inside_m], 0)[..., :2]
    count = len(cells.xy_m)
    trial = Trial(test, cells, origins=np.arange(count), truth=truth)
    report("Simulated city, every cell", test.pollutants, run_all(predictors(training, trained(training)), [trial]))


def stress() -> None:
    """The paper's sections 4.5 and 4.6, on the targets of the Augsburg re-mask test."""
    _, test = augsburg_split()
    model, remask = augsburg_model(), trials.remask(test)
    methods = {"IDW": baselines.idw, "model": trials.served_by(model)}
    hidden = {f"{count} of 4 stations": trials.fewer_stations(remask, count) for count in (3, 2, 1)}
    hidden |= {f"{share:.0%} of hours": trials.fewer_hours(remask, share) for share in (0.5, 0.1, 0.01)}
    for declared, word in ((True, "declared"), (False, "undeclared")):
        hidden |= {f"noise {noise}, {word}": trials.noisy(remask, noise, declared) for noise in (5, 10, 20)}
    results = {f"{case}: {name}": x for case, trial in hidden.items() for name, x in run_all(methods, [trial]).items()}
    assert model.learned
    for steps in (1, 2, 4, 6, 20):
        served = trials.served_by(replace(model, learned=replace(model.learned, steps=steps)))
        results[f"{steps} denoiser steps"] = trials.run(served, [remask])
    report("Augsburg, re-mask under stress", test.pollutants, results)


def paper() -> None:
    """The paper's solvers and kinds of consistency after a short training, on the first two weeks of 2020."""
    training, test = augsburg_split()
    model = trained(training, "paper")
    remask = trials.remask(trials.period(test, hour_of("2020-01-01"), hour_of("2020-01-15")))
    noisy = trials.noisy(remask, 10, declared=True)

    def run(trial: Trial, **settings: object) -> Outcomes:
        assert model.paper
        sampler = replace(model.paper.sampler, **settings)
        return trials.run(trials.served_by(replace(model, paper=replace(model.paper, sampler=sampler))), [trial])

    results = run_all({"IDW": baselines.idw, "prior": trials.served_by(replace(model, paper=None))}, [remask])
    for solver, steps in (("dpm++", 10), ("dpm++", 20), ("dpm++", 50), ("ddim", 20), ("ddpm", 20), ("ddpm", 200)):
        results[f"{solver}, {steps} steps"] = run(remask, solver=solver, steps=steps)
    for consistency in ("soft", "hard", "naive", "none"):
        results[consistency] = run(remask, consistency=consistency)
        results[f"{consistency}, noise 10"] = run(noisy, consistency=consistency)
    report("Augsburg, re-mask, the paper preset", test.pollutants, results)


def brits() -> None:
    training, test = augsburg_split()
    report("Augsburg, re-mask", test.pollutants, run_all({"BRITS": field_peers.brits(training)}, [trials.remask(test)]))


PARTS: dict[str, Callable[[], None]] = {
    f.__name__: f for f in (augsburg, madrid, berlin, aqi36, simulated, stress, paper, brits)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default the four cities")
    for part in parser.parse_args().parts or list(PARTS)[:4]:
        PARTS[part]()
