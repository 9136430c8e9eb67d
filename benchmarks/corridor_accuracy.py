"""Corridor forecasts beside their peers: `python -m benchmarks.corridor_accuracy [STUDY...]`

The studies are kolkata (the default), trees, peers, antwerp, salt-lake, delhi, field, lora and wind.
Each takes a few minutes.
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
# The network starts at zero.
UNTAUGHT = replace(training.TRAINING, updates=0)
PERIODS = {
    "kolkata": (KOLKATA_TEST, "2024-02-01T00:00:00Z"),
    "salt-lake": ("2023-03-01T00:00:00Z", "2023-05-01T00:00:00Z"),
    "antwerp-no2": ("2019-04-21T00:00:00Z", "2019-05-01T00:00:00Z"),
    "antwerp-pm25": ("2019-04-21T00:00:00Z", "2019-05-01T00:00:00Z"),
    "delhi": ("2020-11-08T00:00:00Z", "2020-12-01T00:00:00Z"),
    "simulated": ("2024-01-15T00:00:00Z", "2024-01-19T00:00:00Z"),
}

_models: dict[tuple[Split, Design, training.Schedule], Model] = {}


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

    def forecaster(self, name: str, issue: Callable[[Series], Forecast], series: Series | None = None) -> None:
        series = series or self.split.series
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
        self.model(name, model := taught(self.split, design, schedule))
        return model

    def linear(self, name: str, foreseen: Floats | None) -> None:
        """The linear level and the offsets, given this as the field's forecast."""
        places, series = self.split.places, replace(self.split.series, field=foreseen)
        model = taught(replace(self.split, series=series), schedule=UNTAUGHT)
        self.forecaster(name, partial(forecast.predict, replace(model, analogues=None), places), series)

    def simple(self) -> None:
        self.forecaster("simple", partial(forecast.predict_simply, self.split.places))


def taught(
    split: Split, design: Design = training.DEFAULT_DESIGN, schedule: training.Schedule = training.TRAINING
) -> Model:
    """Training stops a horizon early, so that even the longest lead into the test period is out of sample."""
    if (key := (split, design, schedule)) not in _models:
        past = split.series.between(0, split.test - max(LEADS) + 1)
        _models[key] = training.train(past, split.places, CPU, design=design, schedule=schedule)
    return _models[key]


def _cell(found: list[scores.Score], key: str) -> str:
    values = [getattr(score, key) for score in found]
    digits = 3 if key == "coverage" else 2
    return f"{' / '.join('-' if value is None else f'{value:.{digits}f}' for value in values)}".ljust(22)


@cache
def city(service: Service, name: str) -> Split:
    return corridor_data.split(service, name, *PERIODS[name])


def kolkata_study(service: Service) -> Study:
    return Study("Kolkata, cells with 100 hours", city(service, "kolkata"), least_steps=100)


def parts(study: Study) -> Model:
    """The model, and what is left as one part after another is taken away. Returns the last."""
    study.persistence()
    study.simple()
    study.trained("SA-GNN-LoRA")
    study.trained("  without the graph", Design(graph=False))
    return study.trained("  and without the network", schedule=UNTAUGHT)


def kolkata(service: Service) -> None:
    level_alone = parts(study := kolkata_study(service))
    study.model("  and without the analogues", replace(level_alone, analogues=None))
    study.linear("  and without the field", None)


def trees(service: Service) -> None:
    study = kolkata_study(service)
    series, test = study.split.series, study.split.test - max(LEADS) + 1
    study.table("LightGBM", corridor_peers.boosted_trees(series, test, with_stations=False))
    without_field = corridor_peers.boosted_trees(replace(series, field=None), test, with_stations=True)
    study.table("  with stations and weather", without_field)
    study.table("  and the field's forecast", corridor_peers.boosted_trees(series, test, with_stations=True))


def peers(service: Service) -> None:
    study = kolkata_study(service)
    for kind in ("ANN", "RNN", "LSTM", "GRU"):
        study.table(kind, corridor_peers.sequence_network(kind, study.split.series, study.split.test - max(LEADS) + 1))


def antwerp(service: Service) -> None:
    for name, threshold in (("antwerp-no2", 100), ("antwerp-pm25", 25)):
        parts(Study(name, city(service, name), threshold=threshold))


def field(_: Service) -> None:
    for name, pollutant, start in (("madrid", "no2", "2022-01-01"), ("beijing", "pm25", "2016-09-01")):
        split, with_weather = corridor_data.stations_as_nodes(name, pollutant, start)
        study = Study(f"{name}, {pollutant}: half of the stations STAND IN for nodes; the linear level alone", split)
        study.linear("without the field", None)
        study.linear("with its forecast", split.series.field)
        study.linear("  and SIMULATED weather forecasts", with_weather)


def wind(service: Service) -> None:
    short = replace(training.TRAINING, updates=400)
    study = Study("The simulated avenue (SIMULATED), steps of 15 minutes", city(service, "simulated"), threshold=25)
    study.persistence()
    study.trained("SA-GNN-LoRA", schedule=short)
    study.trained("  without ζ", Design(transport=False), short)
    study.trained("  without ζ and the graph", Design(transport=False, graph=False), short)


def lora(service: Service) -> None:
    for source, name in (
        ("antwerp-pm25", "antwerp-no2"),
        ("antwerp-no2", "antwerp-pm25"),
        ("antwerp-no2", "salt-lake"),
    ):
        base, new = taught(city(service, source)), city(service, name).newly_started(days=3, tested_days=21)
        study = Study(f"{name} from 3 days, with a base from {source}", new)
        study.trained("trained from nothing")
        past = new.series.between(0, new.test - max(LEADS) + 1)
        no_lora = replace(training.ADAPTATION, updates=0)
        study.model("the base without LoRA", training.adapt(base, past, new.places, None, no_lora))
        study.model("the base with LoRA", training.adapt(base, past, new.places, None))


def salt_lake(service: Service) -> None:
    parts(Study("Salt Lake", city(service, "salt-lake"), threshold=15))


def delhi(service: Service) -> None:
    study = Study("Delhi", city(service, "delhi"), threshold=250)
    study.persistence()
    study.simple()
    study.trained("SA-GNN-LoRA")


STUDIES = {
    each.__name__.replace("_", "-"): each
    for each in (kolkata, trees, peers, antwerp, salt_lake, delhi, field, lora, wind)
}

if __name__ == "__main__":
    with corridor_data.reading() as running:
        for chosen in sys.argv[1:] or ["kolkata"]:
            STUDIES[chosen](running)
