"""What the service asks of a model."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from models.field.conditioning import Asked, Conditioned, condition
from models.field.fitting import newcomers
from models.field.inputs import History, Places
from models.field.model import FieldModel
from models.field.paper.recipe import SAMPLES, Ensemble
from models.field.posterior.marginals import Mixture, Summaries
from models.field.posterior.samples import Waves
from models.field.sensors.health import SensorHealth, diagnose
from models.field.windows import Query
from models.missing import Floats, Integers

Distribution = Mixture | Ensemble

# These bound memory: places at a time, places times hours, and samples times hours.
CHUNK_PLACES = 1_024
CHUNK_VALUES = 100_000
CHUNK_DRAWS = 4_800
# So many chunks are taken at once, as long as their places times the measured sites stay under a bound.
CPU_CHUNKS, CPU_CHUNK_PAIRS = 4, 100_000
GPU_CHUNKS, GPU_CHUNK_PAIRS = 100, 4_000_000


def summarise(model: FieldModel, query: Query) -> Summaries:
    return Summaries(*statistics(model, query, lambda each: each.summary()))


@torch.no_grad()
def statistics(model: FieldModel, query: Query, of: Callable[[Distribution], Tensor]) -> Floats:
    """[statistics, hours, N, P]"""
    if model.paper:
        return of(Ensemble(model.paper.sample(query, SAMPLES, seed=0))).cpu().numpy()
    batches = [statistics_given(each, query.places, query.stations, of) for each in condition(model, query)]
    return np.concatenate(batches, 1)


@torch.no_grad()
def statistics_given(
    conditioned: Conditioned, places: Places, stations: Integers | None, of: Callable[[Mixture], Tensor]
) -> Floats:
    """`stations` are as in `Query`."""
    chunks = [of(conditioned.mixture(asked)).cpu().numpy() for _, asked in _chunks(conditioned, places, stations)]
    return np.concatenate(chunks, 2)


@torch.no_grad()
def sample(model: FieldModel, query: Query, samples: int, seed: int) -> Floats:
    """Joint samples [samples, hours, N, P] in µg/m³. With one seed they join up across windows and chunks of places."""
    if model.paper:
        return model.paper.sample(query, samples, seed).cpu().numpy()
    batches = [
        sample_given(each, Waves.of(seed, samples, each.prior, model.device), query.places, query.stations, samples)
        for each in condition(model, query)
    ]
    return np.concatenate(batches, 1) if len(batches) > 1 else batches[0]


@torch.no_grad()
def sample_given(
    conditioned: Conditioned, waves: Waves, places: Places, stations: Integers | None, samples: int
) -> Floats:
    hours, step = conditioned.hours, max(1, CHUNK_DRAWS // samples)
    result = np.empty((samples, len(hours), len(places), len(conditioned.krigers)), np.float32)
    for where, asked in _chunks(conditioned, places, stations):
        mixture = conditioned.mixture(asked)
        bases = [waves.basis(one.kriger, one.located, one.at_station > 0.5) for one in asked]
        for start in range(0, len(hours), step):
            when = slice(start, start + step)
            part, coefficients = mixture.during(when), waves.coefficients(hours[when])
            each = enumerate(zip(part.marginals, bases, strict=True))
            normals = [waves.normal(one, basis, coefficients, p)[:samples] for p, (one, basis) in each]
            for pollutant, values in enumerate(part.values(normals)):
                result[:, when, where, pollutant] = values.cpu().numpy()
    return result


def health(model: FieldModel, history: History, hour: int | None = None) -> list[SensorHealth]:
    """Around one hour, or over all that are served."""
    return diagnose(newcomers.adapt(model.prior, history), history, hour)


def _chunks(conditioned: Conditioned, places: Places, stations: Integers | None) -> Iterator[tuple[slice, list[Asked]]]:
    fitting = max(1, CHUNK_VALUES // len(conditioned.hours))
    size, known = min(CHUNK_PLACES, fitting), max(1, *(len(kriger.levels.residual) for kriger in conditioned.krigers))
    if conditioned.smoothed.expected.is_cuda:
        size = max(size, min(GPU_CHUNKS * size, GPU_CHUNK_PAIRS // known))
    else:
        size = max(size, min(CPU_CHUNKS * size, CPU_CHUNK_PAIRS // known, fitting))
    stations = np.full(len(places), -1) if stations is None else stations
    for start in range(0, len(stations), size):
        where = slice(start, start + size)
        yield where, conditioned.ask(places[where], stations[where])
