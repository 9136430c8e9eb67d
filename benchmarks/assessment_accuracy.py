"""The assessment's intervals on the simulated city, and siting on real tubes, through the code that the service runs.

AIRGRID_TEST_DATA=... python -m benchmarks.assessment_accuracy [exposure siting peaks worst_days]
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import shapely
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from app.assessment import law
from app.geo import grid, streets
from app.geo.layers import conversion, stored
from app.simulation import air, city, folder
from benchmarks import cities, refit_streets
from benchmarks.street_accuracy import CPU, as_tubes, year
from models import missing
from models.field.assessment import aggregation
from models.field.assessment import siting as choosing
from models.field.assessment.spots import Spots
from models.field.evaluation import evidence
from models.field.evaluation.evidence import Evidence
from models.field.inputs import History, Stations
from models.field.prior.hyperprior import ASSUMED
from models.field.surface import period, period_prior
from models.field.surface.lattice import Lattice
from models.field.surface.reading import Reader
from models.field.surface.sums import Days
from models.field.training import fit_prior
from models.missing import Floats
from worker.assessment import territory
from worker.assessment.mapped import USUAL_PEAKS, Mapped
from worker.assessment.territory import AREA, PEOPLE, ROAD, Districts, Territory
from worker.field.surroundings import Surroundings
from worker.jobs import siting as siting_job

SEEDS, SITE_POOL, TRUE_POINTS = 100, 60, 10_000
KINDS = [PEOPLE, AREA, ROAD]
ORDERS, FIRST, ADDED = 60, 4, 10
WHOLE_YEARS, DRAWS = {"madrid": 2019, "london": 2019, "berlin": 2023, "beijing": 2015}, 8


@dataclass(frozen=True)
class Town:
    region: SimpleNamespace
    around: Surroundings

    @classmethod
    def of(cls, path: Path) -> "Town":
        boundary = shapely.union_all(shapely.from_geojson((path / "boundary.geojson").read_text()))
        files = [file for theme in ("roads", "land_use", "population") for file in path.glob(f"{theme}*.g*")]
        region = SimpleNamespace(boundary=boundary, grid=grid.with_cell_size(boundary, 500))
        return cls(region, Surroundings(region, [conversion.read(file.stem, file, boundary) for file in files]))

    def territory(self, points: int) -> Territory:
        roads = streets.of_roads(stored.find(self.around.layers, "roads"), self.region.grid, self.region.boundary)
        return Territory.of(self.region, self.around, *roads, points)


def _mapped(history: History, corners_m: Floats, daily_limits: Floats) -> Reader:
    """A year of whole days, by an untrained model."""
    days, none = [range(first, first + 24) for first in history.hours[::24]], np.zeros(len(daily_limits))
    every = np.ones((len(history.hours), len(none)), bool)
    asked, stations = Days(days, every, every[::24], daily_limits, none > 0, none), history.stations
    model, lattice = period_prior.fit(None, history, CPU), Lattice.over(corners_m, stations, long=True)
    return Reader.of(model.prior, stations, lattice, period.tabulate(model, history, lattice, asked))


def exposure() -> None:
    """A seed draws the lasting differences between places, and the four stations: two at main kerbs, two among homes.

    The truth is counted at other points than the assessment's, and at the worse kerb of every stretch. A truth of 0
    cannot lie below an interval that starts there, so such seeds are also counted as if that tie were broken at random.
    """
    hours, standard = year(2023), law.standard("eu2030")
    with TemporaryDirectory() as path:
        folder.write(Path(path), hours)
        town, history = Town.of(Path(path)), cities.read(Path(path)).history
    land, truly, chance = town.territory(territory.POINTS), town.territory(TRUE_POINTS), np.random.default_rng(0)
    pools = [chance.choice(len(truly), SITE_POOL, False, w / w.sum()) for w in (truly.main_road_km, truly.amounts[2])]
    xy_m, pool = truly.points.xy_m - city.CENTRE_M, np.concatenate(pools)
    channels, daily, hourly = [air.POLLUTANTS.index(name) for name in history.pollutants], [], []
    for some in np.array_split(np.reshape(hours, (-1, 24)), 73):
        values = air.concentration(xy_m, some.ravel() * 1.0)[..., channels]
        daily.append(values.reshape(len(some), 24, *values.shape[1:]).mean(1, dtype=np.float32))
        hourly.append(values[:, pool])
    daily, hourly = np.concatenate(daily), np.concatenate(hourly)
    usual = np.concatenate([air.lasting(xy_m, air.LOCAL_SEEDS[channel]) for channel in channels]).T
    corners_m, nowhere = np.array([land.points.xy_m.min(0), land.points.xy_m.max(0)]), Districts([], [], np.empty(0))
    limits = [[each for each in standard.limits((name,)) if each.period != "hour"] for name in history.pollutants]

    print("| Over | People | Area | Road | Weighted mean |\n|---|---|---|---|---|")
    held, count = defaultdict(list), len(history.stations)
    for seed in range(SEEDS):
        chance = np.random.default_rng([count, seed])
        factor = np.exp(np.concatenate([air.lasting(xy_m, 1_000 * count + 2 * seed + p) for p in (0, 1)]).T - usual)
        own = np.concatenate([first + chance.choice(SITE_POOL, count // 2, False) for first in (0, SITE_POOL)])
        kinds = ("traffic",) * (count // 2) + ("background",) * (count // 2)
        ids, places = tuple(map(str, own)), town.around.points(truly.points.xy_m[pool[own]])
        stations = Stations(ids, places, kinds, np.full(count, np.nan), np.zeros(count, bool))
        readings = hourly[:, own] * factor[pool[own]] * chance.normal(1, folder.SENSOR_NOISE, (len(hours), count, 2))
        seen = replace(history, stations=stations, readings=readings)
        reader = _mapped(seen, corners_m, np.array([own[1].highest for own in limits]))
        for p, name in enumerate(history.pollutants):
            found, true_days = Mapped.of(reader, name, limits[p], land, nowhere, []), daily[..., p] * factor[:, p]
            true_days = true_days[:, truly.at_worse_kerbs(true_days.mean(0))]
            mean, (annual, by_day) = true_days.mean(0), limits[p]
            overs = mean > annual.highest, (true_days > by_day.highest).sum(0) > by_day.allowed
            for row, over, drawn in zip(found.exposure(), overs, found.drawn.over, strict=True):
                estimates = row.people, row.area_km2, row.road_km, found.means()[0].concentration
                truths = *(truly.amounts @ over)[KINDS], np.average(mean, weights=truly.amounts[PEOPLE])
                tied = np.r_[(drawn[:, KINDS] == 0).mean(0), 0] * np.equal(truths, 0)
                held[name, row.period].append(
                    [
                        (e.p05 <= x <= e.p95, x > e.p95, 0.05 / tie if tie > 0.05 else 0, e.mean, x)
                        for e, x, tie in zip(estimates, truths, tied, strict=True)
                    ]
                )
    for (name, averaging), rows in held.items():
        cells = (
            f"{inside:.0%} ({inside - tie:.0%} with ties broken; {above:.0%} above; {estimate:.4g} for {truth:.4g})"
            for inside, above, tie, estimate, truth in np.mean(rows, 0)
        )
        print(f"| {name}, {averaging} | {' | '.join(cells)} |", flush=True)


def siting() -> None:
    """The known sites are the first of each of 60 orders, which start with the street benchmark's 20."""
    print("| City | Chosen | MAE at the rest | At the sites that no method chose |\n|---|---|---|---|")
    for name, number in refit_streets.SCORED_YEARS.items():
        town = Town.of(cities.folder(name))
        land, tubes = town.territory(siting_job.POINTS), as_tubes(refit_streets.tubes_of(name), town.region.boundary)
        history, describe = cities.without_stations(("no2",), year(number)), town.around.points
        # The roads' effects are those of other cities.
        model = fit_prior(history, CPU, ASSUMED.with_streets(refit_streets.fit(leaving_out=[name])))
        shares, sites = siting_job.shares(land, siting_job.AT_KERBS["exposure"]), describe(tubes.xy_m)
        chance, errors = np.random.default_rng(0), defaultdict(list)
        for order in (chance.permutation(len(tubes)) for _ in range(ORDERS)):
            known, others = order[:FIRST], order[FIRST:]
            prior = Evidence(history, tubes[known], describe).informing(model, of_mean=True).prior
            levels = prior.level_map(history.stations, 0)
            targets = siting_job.with_listed(land, shares, Spots.untyped(sites[others]))
            aim = choosing.Aim.of_exposure(levels, prior.pollutants.level[0], *targets)
            design = choosing.choose(
                levels, aim, choosing.level_at(levels, Spots.untyped(sites[others])), ADDED, tubes=True
            )
            spread = list(known)
            for _ in range(ADDED):
                spread.append(cdist(tubes.xy_m, tubes.xy_m[spread]).min(1).argmax())
            choices = {
                "airgrid, 10": np.r_[known, others[design.chosen]],
                "At random, 10": order[: FIRST + ADDED],
                "Each furthest from the others, 10": np.array(spread),
                "At random, 20": order[: FIRST + 2 * ADDED],
            }
            for method, chosen in choices.items():
                predicted = evidence.of_mean(model, Evidence(history, tubes[np.sort(chosen)], describe), sites)[
                    10, :, 0
                ]
                error = np.abs(predicted - tubes.value)
                errors[method].append([np.delete(error, out).mean() for out in (chosen, np.r_[*choices.values()])])
        for method, rows in errors.items():
            doubt = np.std(np.subtract(rows, errors["airgrid, 10"]), 0, ddof=1) / ORDERS**0.5
            cells = (f"{mean:.2f} ± {each:.2f}" for mean, each in zip(np.mean(rows, 0), doubt, strict=True))
            print(f"| {name.title()} | {method} | {' | '.join(cells)} |", flush=True)


def peaks() -> None:
    """Fits `USUAL_PEAKS`, with a level for each city and year."""
    series = []
    for name in ("augsburg", "berlin", "london", "madrid"):
        history = cities.load(name).history
        for number in range(2018, 2024):
            own = history.between(year(number).start, year(number).stop).readings[..., history.pollutants.index("no2")]
            series += [own[:, np.isfinite(own).mean(0) >= 0.85]] * bool((np.isfinite(own).mean(0) >= 0.85).any())
    for _, averaging, allowed in USUAL_PEAKS:
        quantile, groups = law.Limit("no2", averaging, 0, 0, allowed).quantile, []
        for own in series:
            values = own if averaging == "hour" else aggregation.daily_means(own, np.arange(0, len(own), 24))
            groups.append(np.log([missing.mean(own, 0), [aggregation.ranked(x, quantile) for x in values.T]]))
        x, y = np.concatenate([each - each.mean(1, keepdims=True) for each in groups], 1)
        exponent = x @ y / (x @ x)
        levels = [each[1].mean() - exponent * each[0].mean() for each in groups]
        fitted = f"Peaks({np.exp(np.mean(levels)):.1f}, {exponent:.2f}, {np.std(y - exponent * x):.2f})"
        print(f"{averaging}, {allowed} allowed: {fitted}; cities differ by {np.std(levels):.2f}; {len(x)} series")


def worst_days() -> None:
    """Measures `WORST_DAYS_SPREAD`: given their means, how far the other stations' 19th worst days lie from the map of
    four, all together."""
    limit, errors = law.Limit("no2", "day", 50, 50, 18), np.linspace(-0.5, 0.5, 101)
    for name, number in WHOLE_YEARS.items():
        whole = cities.load(name).history.between(year(number).start, year(number).stop)
        history = replace(whole, pollutants=("no2",), readings=whole.readings[..., [whole.pollutants.index("no2")]])
        history = history.with_stations(np.flatnonzero(np.isfinite(history.readings[..., 0]).mean(0) > 0.9))
        daily = aggregation.daily_means(history.readings[..., 0], np.arange(0, len(history.hours), 24))
        measured = np.array([missing.mean(daily, 0), [aggregation.ranked(x, limit.quantile) for x in daily.T]])
        places, chance, shared = history.stations.places, np.random.default_rng(0), []
        corners_m = np.array([places.xy_m.min(0), places.xy_m.max(0)])
        for known, others in (np.split(chance.permutation(len(places)), [FIRST]) for _ in range(DRAWS)):
            reader = _mapped(history.with_stations(np.sort(known)), corners_m, np.array([limit.highest]))
            found = reader.at(places[others], [0])
            [mean], [days] = found.mixture.marginals, found.days
            true_mean, true_day = np.log(measured[:, others] + mean.shift)
            above = (days.centre - mean.centre).numpy() + true_mean - true_day + errors[:, None, None]
            counts = reader.tables[0].group_days @ ndtr(
                above / (days.local_variance + days.gap_variance).sqrt().numpy()
            )
            shared.append(np.mean([np.interp(limit.allowed + 0.5, each, errors) for each in counts.T]))
        print(f"{name}: {np.sqrt(np.mean(np.square(shared))):.3f}", flush=True)


if __name__ == "__main__":
    cases = {case.__name__: case for case in (exposure, siting, peaks, worst_days)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), help=f"any of {', '.join(cases)}")
    for case in parser.parse_args().cases:
        cases[case]()
