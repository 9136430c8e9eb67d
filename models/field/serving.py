"""What the service asks of a model. A `window` holds one or more days with their margins, see `windows`."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.field import paper, windows
from models.field.conditioning import Asked, Conditioned, condition
from models.field.draws import Waves
from models.field.inputs import Floats, History, Places
from models.field.marginals import Marginals, Posterior
from models.field.model import FieldModel
from models.field.paper import Ensemble

ALL = slice(None)
# These bound memory: places at a time, places times hours, and samples times hours.
CHUNK_PLACES = 1_024
CHUNK_VALUES = 100_000
CHUNK_DRAWS = 4_800


def posterior(
    model: FieldModel,
    window: History,
    places: Places,
    hours: slice = ALL,
    seed: int = 0,
    stations: NDArray[np.integer] | None = None,
) -> Posterior:
    """`stations` is each place's index among the window's stations, or -1. Only the `paper` preset uses the seed."""
    return Posterior(*describe(model, window, places, hours, seed, stations, lambda each: each.summary()))


@torch.no_grad()
def describe(
    model: FieldModel,
    window: History,
    places: Places,
    hours: slice,
    seed: int,
    stations: NDArray[np.integer] | None,
    statistics: Callable[[Marginals | Ensemble], Tensor],
) -> Floats:
    """[statistics, hours, N, P]"""
    stations = _or_none(stations, places)
    if model.paper:
        drawn = model.paper.sample(window, places, stations, paper.SAMPLES, seed)[:, hours]
        return torch.stack([statistics(Ensemble(each)) for each in drawn.unbind(-1)], -1).cpu().numpy()
    batches = []
    for conditioned in condition(model, window, hours):
        chunks = [
            torch.stack([statistics(conditioned.marginals(one)) for one in asked], -1).cpu().numpy()
            for _, asked in _chunks(conditioned, places, stations)
        ]
        batches.append(np.concatenate(chunks, 2))
    return np.concatenate(batches, 1)


@torch.no_grad()
def sample(
    model: FieldModel,
    window: History,
    places: Places,
    hours: slice,
    samples: int,
    seed: int,
    stations: NDArray[np.integer] | None = None,
) -> Floats:
    """Joint samples [samples, hours, N, P] in µg/m³. With one seed they join up across windows and chunks of places."""
    stations = _or_none(stations, places)
    if model.paper:
        return model.paper.sample(window, places, stations, samples, seed)[:, hours].cpu().numpy()
    count = len(range(windows.count(window) * windows.WINDOW_H)[hours])
    result = np.empty((samples, count, len(places.xy_m), len(window.pollutants)), np.float32)
    done, step = 0, max(1, CHUNK_DRAWS // samples)
    for conditioned in condition(model, window, hours):
        waves = Waves.of(seed, samples, conditioned.prior.correlation, model.device)
        absolute = conditioned.history.first_hour + windows.BEFORE_H + conditioned.hours
        batch = result[:, done : done + len(absolute)]
        for where, asked in _chunks(conditioned, places, stations):
            marginals = [conditioned.marginals(one) for one in asked]
            bases = [waves.basis(one.mapper, one.located, one.places, one.station >= 0) for one in asked]
            for start in range(0, len(absolute), step):
                when = slice(start, start + step)
                coefficients = waves.coefficients(absolute[when])
                for pollutant, (whole, basis) in enumerate(zip(marginals, bases, strict=True)):
                    part = whole.during(when)
                    normal = waves.normal(part, basis, coefficients, pollutant)[:samples]
                    batch[:, when, where, pollutant] = part.value(normal).cpu().numpy()
        done += len(absolute)
    return result


def _or_none(stations: NDArray[np.integer] | None, places: Places) -> NDArray[np.integer]:
    return np.full(len(places.xy_m), -1) if stations is None else np.asarray(stations)


def _chunks(
    conditioned: Conditioned, places: Places, stations: NDArray[np.integer]
) -> Iterator[tuple[slice, list[Asked]]]:
    roomy = 100 if conditioned.model.device.type == "cuda" else 1
    size = roomy * min(CHUNK_PLACES, max(1, CHUNK_VALUES // len(conditioned.hours)))
    for start in range(0, len(stations), size):
        where = slice(start, start + size)
        some = windows.some_places(places, where)
        yield where, [conditioned.ask(some, stations[where], p) for p in range(len(conditioned.mappers))]
