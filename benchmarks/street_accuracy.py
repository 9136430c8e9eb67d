"""Accuracy at street scale, from tubes, rasters, counts and vans, through the code that the service runs.

AIRGRID_TEST_DATA=... python -m benchmarks.street_accuracy [tubes quarters london madrid berlin beijing antwerp]
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl
import shapely
import torch

from app.geo.descriptors.channels import Descriptors
from benchmarks import cities, refit_streets
from benchmarks.cities import City, hour_of
from models import missing, scores
from models.field.evaluation import baselines, evidence, trials
from models.field.evaluation.evidence import Evidence
from models.field.inputs import Places
from models.field.observations import Method, Observations
from models.field.prior.hyperprior import ASSUMED, DEFAULT
from models.field.training import fit_prior
from models.scores import Outcomes

CPU = torch.device("cpu")


def row(case: str, truth: np.ndarray, predicted: np.ndarray, peers: str = "") -> None:
    score = scores.score(truth, predicted)
    print(f"| {case} | {score.mae:.2f} | {score.rmse:.2f} | {100 * score.coverage:.1f} | {peers} |", flush=True)


def year(number: int) -> range:
    return range(hour_of(f"{number}-01-01"), hour_of(f"{number + 1}-01-01"))


def as_tubes(table: pl.DataFrame, boundary: shapely.Geometry) -> Observations:
    """Without their site types."""
    start, end = (table[name].to_numpy().astype("datetime64[h]").astype(int) for name in ("start", "end"))
    zeros, site = np.zeros(len(table), int), table["station_id"].rank("dense").to_numpy().astype(int)
    values = table["value"].to_numpy()
    return Observations(
        cities.to_metres(table, boundary), start, end, zeros, values, zeros + Method.passive, site, zeros * np.nan
    )


def describer(descriptors: Descriptors):
    return lambda xy_m: Places(xy_m, descriptors.at_points(xy_m))


def tubes() -> None:
    for name, number in refit_streets.SCORED_YEARS.items():
        boundary, descriptors = cities.described(cities.folder(name))
        known = as_tubes(refit_streets.tubes_of(name), boundary)
        hyperprior = ASSUMED.with_streets(refit_streets.fit(leaving_out=[name]))
        history, chance = cities.without_stations(("no2",), year(number)), np.random.default_rng(0)
        orders, model = [chance.permutation(len(known)) for _ in range(20)], fit_prior(history, CPU, hyperprior)
        splits = {f"{count} sites": [order[count:] for order in orders] for count in (4, 20)}
        for case, hidden in (splits | {"80 % of the sites": [orders[0][fold::5] for fold in range(5)]}).items():
            predicted = []
            for each in hidden:
                given = Evidence(history, known[np.setdiff1d(np.arange(len(known)), each)], describer(descriptors))
                predicted.append(evidence.of_mean(model, given, given.describe(known.xy_m[each]))[..., 0])
            row(f"{name.title()}, from {case}", known.value[np.concatenate(hidden)], np.concatenate(predicted, 1))


def quarters() -> None:
    """All 23 sites have the same quarter. The truth is the mean of a site's exposures in the year."""
    city, hours = cities.load("berlin-tubes"), year(2019)
    known = as_tubes(refit_streets.tubes_of("berlin-tubes").filter(campaign="SenUVK"), city.boundary)
    middle, history = (known.start_hour + known.end_hour) / 2, city.history.between(hours.start, hours.stop)
    quarter = (4 * (middle - hours.start) / len(hours)) // 1
    sites = np.unique(known.instrument[(quarter >= 0) & (quarter < 4)])

    def mean(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        weight = (known.instrument == sites[:, None]) * chosen * (known.end_hour - known.start_hour)
        return weight @ np.nan_to_num(values) / np.where(weight.any(1), weight.sum(1), np.nan)

    background = city.history.readings[:, city.history.stations.site_types.index("background"), 0]
    first = city.history.first_hour
    during = np.array(
        [
            missing.mean(background[max(a - first, 0) : b - first])
            for a, b in zip(known.start_hour, known.end_hour, strict=True)
        ]
    )
    truth, whole_year = (
        mean(known.value, (quarter >= 0) & (quarter < 4)),
        missing.mean(background[hours.start - first : hours.stop - first]),
    )
    places = describer(city.descriptors)(np.array([known.xy_m[known.instrument == site][-1] for site in sites]))
    model, ours, scaled = fit_prior(history, CPU), [], []
    for each in range(4):
        given = Evidence(history, known[quarter == each], describer(city.descriptors))
        ours.append(evidence.of_mean(model, given, places, as_tubes=True)[..., 0])
        scaled.append(mean(known.value, quarter == each) * whole_year / mean(during, quarter == each))
    truth, scaled = np.tile(truth, 4), np.concatenate(scaled)
    both = np.isfinite(scaled)
    peer = f"scaling by the background station {np.abs(scaled - truth)[both].mean():.2f}"
    row("Berlin's tubes, a year from three months", truth[both], np.concatenate(ours, 1)[:, both], peer)


def unseen(
    case: str, city: City, fitted: range, scored: range, folds: int, pollutant: str, means: bool = False
) -> None:
    """A hidden station has no site type."""
    p, history = city.history.pollutants.index(pollutant), city.history
    history = replace(history, pollutants=(pollutant,), readings=history.readings[..., [p]])
    span, hours, idw, annual = trials.period(history, scored.start, scored.stop), [], [], []
    for fold in (np.arange(fold, len(history.stations), folds) for fold in range(folds)):
        rest, trial = trials.without(history, fold), trials.unseen(span, fold)
        model = fit_prior(rest.between(fitted.start, fitted.stop), CPU)
        hours.append(trials.run(trials.served_by(model), [trial]))
        idw.append(trials.run(baselines.idw, [trial]))
        if means:
            predicted = evidence.of_mean(model, Evidence(rest.between(scored.start, scored.stop)), trial.places)[..., 0]
            covered = np.isfinite(trial.truth[..., 0]).mean(0) >= 0.75
            annual.append(np.vstack([missing.mean(trial.truth[..., 0], 0), predicted])[:, covered])
    ours, theirs = Outcomes.join(hours), Outcomes.join(idw).score()
    correlation = np.corrcoef(ours.truth, ours.predicted[0])[0, 1]
    row(
        f"{case}: hours, r = {correlation:.2f}",
        ours.truth,
        ours.predicted,
        f"IDW {theirs.mae:.2f}, RMSE {theirs.rmse:.2f}",
    )
    if means:
        truth, *predicted = np.concatenate(annual, 1)
        row(f"{case}: annual means", truth, np.array(predicted))


def london_city() -> City:
    extra = cities.folder("london") / "extra"
    layers = {"laei_no2": extra / "laei2019_no2_100m.tif", "counts": extra / "traffic_counts_8am.csv"}
    return cities.load("london", layers)


def london(number: int = 2019) -> None:
    unseen("London, with raster and counts", london_city(), year(number), year(number), 5, "no2", True)


def madrid(number: int = 2019) -> None:
    city = cities.load("madrid", {"counts": cities.folder("levels") / "madrid_traffic.csv"})
    march = range(hour_of(f"{number}-03-01"), hour_of(f"{number}-04-01"))
    unseen(f"Madrid, March {number}, with counts", city, range(march.start - 24 * 28, march.stop), march, 24, "no2")


def berlin() -> None:
    [roads] = cities.folder("berlin-tubes").glob("roads*.g*")
    city, scored = cities.load("berlin", {"roads_with_traffic": roads}), range(hour_of("2023-09-01"), year(2023).stop)
    unseen("Berlin, with traffic", city, range(year(2023).start, scored.start), scored, 16, "no2")


def beijing(number: int = 2016) -> None:
    before, start, end = (hour_of(f"{number + step}-03-01") for step in (-1, 0, 1))
    unseen("Beijing, PM2.5", cities.load("beijing"), range(before, start), range(start, end - 24), 12, "pm25", True)


def antwerp(validation: bool = False) -> None:
    """A fleet alone. The file names no vans, so all are one device. The truth is what a van read, gain and all."""
    table, start = pl.read_parquet(cities.folder("antwerp") / "benchmark.parquet"), hour_of("2019-04-01")
    boundary = shapely.multipoints(table.select("lon", "lat").to_numpy()).convex_hull
    describe = describer(Descriptors([], boundary))
    trusting = replace(DEFAULT, instruments=replace(DEFAULT.instruments, fleet_spread=0, on_road=0))
    for name in ("no2", "pm25"):
        rows, history = table.filter(pollutant=name), cities.without_stations((name,), range(start, start + 720))
        hour, value = start + rows["hour"].to_numpy().astype(int), rows["value"].to_numpy()
        xy_m, zeros = cities.to_metres(rows, boundary), 0 * hour
        passes = Observations(xy_m, hour, hour + 1, zeros, value, zeros + Method.mobile, zeros - 1, zeros * np.nan)
        masks = [(mask, ~mask) for mask in rows.select("^test_.*$").to_numpy().T]
        if validation:
            hidden = masks[0][1] & (np.random.default_rng(0).random(len(rows)) < 0.1)
            masks = [(hidden, masks[0][1] & ~hidden)]
        truth = np.concatenate([value[hidden] for hidden, _ in masks])
        for case, hyperprior in (("as served", DEFAULT), ("with the vans' gain taken as known", trusting)):
            model = fit_prior(history, CPU, hyperprior)
            found = [evidence.of_passes(model, Evidence(history, passes[b], describe), passes[a]) for a, b in masks]
            row(f"Antwerp's vans, {name}, {case}", truth, np.concatenate(found, 1))


if __name__ == "__main__":
    cases = {case.__name__: case for case in (tubes, quarters, london, madrid, berlin, beijing, antwerp)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), help=f"any of {', '.join(cases)}")
    print("| Test | MAE | RMSE | Held, % | Peer |\n|---|---|---|---|---|")
    for case in parser.parse_args().cases:
        cases[case]()
