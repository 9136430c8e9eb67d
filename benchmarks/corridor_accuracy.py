"""Corridor forecasts beside their peers: `python -m benchmarks.corridor_accuracy [STUDY...]`

The studies are kolkata (the default), peers, graph, wind, lora, salt-lake and delhi. Each takes a few minutes.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from benchmarks import corridor_data, corridor_peers
from benchmarks.corridor_data import KOLKATA_TEST, Split
from models import missing, scores
from models.corridor import causal, forecast, training
from models.corridor.forecast import Forecast, Model
from models.corridor.inputs import HISTORY_DAYS, Series
from models.corridor.network import Design
from models.missing import Floats
from tests.service import Service

CPU = torch.device("cpu")
LEADS = (1, 3, 6)
THRESHOLD = 75
PERIODS = {
    "kolkata": (KOLKATA_TEST, "2024-02-01T00:00:00Z"),
    "salt-lake": ("2023-03-01T00:00:00Z", "2023-05-01T00:00:00Z"),
    "antwerp-no2": ("2019-04-21T00:00:00Z", "2019-05-01T00:00:00Z"),
    "antwerp-pm25": ("2019-04-21T00:00:00Z", "2019-05-01T00:00:00Z"),
    "delhi": ("2020-11-08T00:00:00Z", "2020-12-01T00:00:00Z"),
    "simulated": ("2024-01-15T00:00:00Z", "2024-01-19T00:00:00Z"),
}


class Study:
    """Scores forecasters on the same measured node-steps of a test period."""

    def __init__(self, title: str, split: Split, least_steps: int = 0, threshold: float = THRESHOLD) -> None:
        self.split, self.threshold = split, threshold
        series = split.series
        self.scored = np.isfinite(series.values + causal.lag(causal.last_value(series.values), max(LEADS)))
        self.scored &= np.isfinite(series.values).sum(axis=0) >= least_steps
        # The service refuses a forecast with no fix in its history.
        silent_days = causal.age(missing.mean(series.values)) / series.steps_per_day
        self.scored &= (causal.lag(silent_days, max(LEADS)) < HISTORY_DAYS - 1)[:, None]
        self.scored[: split.test] = False
        print(f"\n{title}: {self.scored.sum():,} node-steps, at steps {' / '.join(f'+{lead}' for lead in LEADS)}")
        print(f"{'':34}{'MAE':22}{'RMSE':22}{'R²':22}{'CSI':22}coverage")

    def table(self, name: str, median: Floats, mean: Floats | None = None, interval: Floats | None = None) -> None:
        """Each is [T, N, horizon], forecast from row T; the interval has its two ends on a first axis."""
        found = []
        for lead in LEADS:

            def at_lead(values: Floats, lead: int = lead) -> Floats:
                return causal.lag(values[..., lead - 1], lead)[self.scored]

            quantiles = [] if interval is None else [interval[0], median, interval[1]]
            predicted = np.array([at_lead(x) for x in (median if mean is None else mean, *quantiles)])
            found.append(scores.score(self.split.series.values[self.scored], predicted, self.threshold))
        print(f"{name:34}" + "".join(_cell(found, key) for key in ("mae", "rmse", "r2", "csi", "coverage")), flush=True)

    def persistence(self) -> None:
        self.table("last value", np.repeat(causal.last_value(self.split.series.values)[..., None], max(LEADS), axis=-1))

    def forecaster(self, name: str, issue: Callable[[Series], Forecast]) -> None:
        series = self.split.series
        layers = np.full((4, *series.values.shape, series.horizon), np.nan)
        for issued in range(self.split.test - max(LEADS) + 1, series.steps):
            if self.scored[issued : issued + max(LEADS)].any():
                result = issue(series.before(issued))
                quantiles = (result.quantile(probability).T for probability in (0.5, 0.05, 0.95))
                layers[:, issued - 1] = [result.outcomes.mean(axis=-1).T, *quantiles]
        self.table(name, layers[1], layers[0], layers[2:])

    def model(self, name: str, model: Model) -> None:
        self.forecaster(name, partial(forecast.predict, model, self.split.places))

    def trained(
        self, name: str, design: Design = training.DEFAULT_DESIGN, schedule: training.Schedule = training.TRAINING
    ) -> Model:
        """Training stops a horizon early, so that even the longest lead into the test period is out of sample."""
        past = self.split.series.between(0, self.split.test - max(LEADS) + 1)
        self.model(name, model := training.train(past, self.split.places, CPU, design=design, schedule=schedule))
        return model

    def simple(self) -> None:
        self.forecaster("simple", partial(forecast.predict_simply, self.split.places))


def _cell(found: list[scores.Score], key: str) -> str:
    values = [getattr(score, key) for score in found]
    digits = 3 if key == "coverage" else 2
    return f"{' / '.join('-' if value is None else f'{value:.{digits}f}' for value in values)}".ljust(22)


@cache
def city(service: Service, name: str) -> Split:
    return corridor_data.split(service, name, *PERIODS[name])


def kolkata_study(service: Service) -> Study:
    return Study("Kolkata, cells with 100 hours", city(service, "kolkata"), least_steps=100)


def kolkata(service: Service) -> None:
    study = kolkata_study(service)
    study.persistence()
    study.simple()
    model = study.trained("SA-GNN-LoRA")
    unused = replace(model.calibration, trust=0 * model.calibration.trust)
    study.model("  without the network", replace(model, calibration=unused))


def peers(service: Service) -> None:
    study = kolkata_study(service)
    series, test = study.split.series, study.split.test - max(LEADS) + 1
    study.table("LightGBM", corridor_peers.boosted_trees(series, test, with_stations=False))
    study.table("LightGBM, stations and weather", corridor_peers.boosted_trees(series, test, with_stations=True))
    for kind in ("ANN", "RNN", "LSTM", "GRU"):
        study.table(kind, corridor_peers.sequence_network(kind, series, test))


def graph(service: Service) -> None:
    kolkata_study(service).trained("without the graph", Design(graph=False))


def wind(service: Service) -> None:
    short = replace(training.TRAINING, updates=400)
    study = Study("The simulated avenue (SIMULATED), steps of 15 minutes", city(service, "simulated"), threshold=25)
    study.persistence()
    study.trained("SA-GNN-LoRA", schedule=short)
    study.trained("  without ζ", Design(transport=False), short)
    study.trained("  without ζ and the graph", Design(transport=False, graph=False), short)


def lora(service: Service) -> None:
    whole = city(service, "kolkata")
    is_west = whole.places.xy_m[:, 0] < np.median(whole.places.xy_m[:, 0])
    west = whole.only(is_west)
    base = training.train(west.past, west.places, CPU)
    for title, split in (("Kolkata's east", whole.only(~is_west)), ("Salt Lake", city(service, "salt-lake"))):
        new = split.newly_started(days=3)
        study = Study(f"{title} from 3 days, with a base from Kolkata's west", new)
        study.trained("trained from nothing")
        past = new.series.between(0, new.test - max(LEADS) + 1)
        no_lora = replace(training.ADAPTATION, updates=0)
        study.model("the base without LoRA", training.adapt(base, past, new.places, None, no_lora))
        study.model("the base with LoRA", training.adapt(base, past, new.places, None))


def raw_fixes(name: str, threshold: float, service: Service) -> None:
    study = Study(name, city(service, name), threshold=threshold)
    study.persistence()
    study.simple()
    study.trained("SA-GNN-LoRA")


STUDIES: dict[str, Callable[[Service], None]] = {
    "kolkata": kolkata,
    "peers": peers,
    "graph": graph,
    "wind": wind,
    "lora": lora,
    "salt-lake": partial(raw_fixes, "salt-lake", 15),
    "delhi": partial(raw_fixes, "delhi", 250),
}

if __name__ == "__main__":
    with corridor_data.reading() as running:
        for chosen in sys.argv[1:] or ["kolkata"]:
            STUDIES[chosen](running)
