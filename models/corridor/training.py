"""Trains a model from nothing, or adapts one with its base frozen."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from models.corridor import decomposition, examples, features
from models.corridor.decomposition import Climate
from models.corridor.examples import Examples, Lesson
from models.corridor.forecast import DEFAULT_SHAPE, PROBABILITIES, Calibration, Model
from models.corridor.inputs import Places, Series
from models.corridor.network import Design, Network
from models.device import seeded
from models.missing import Floats
from models.progress import Progress, silent

HELD_OUT_FOLD = 1
WINDOWS = 6
DEFAULT_SHAPE_DAYS = 10
FIRST_TRUST, FIRST_TRUST_DAYS = 0.5, 5
# Errors in the weeks after training are about this much larger than those on days held out from among its own.
DRIFT = 1.05
# Most of an error is the level's, which all nodes share and which the weather of the day decides. Left in the loss in
# full it would drown what can be learned about the nodes.
LEVEL_MISS_REMOVED = 0.7


@dataclass(frozen=True)
class Schedule:
    updates: int
    learning_rate: float
    l1_penalty: float = 1e-5
    weight_decay: float = 0.05


TRAINING = Schedule(updates=1500, learning_rate=5e-3)
# For the gate's trial, which only has to show whether learning from these data helps.
TRIAL = replace(TRAINING, updates=500)
ADAPTATION = Schedule(updates=80, learning_rate=5e-2)
DEFAULT_DESIGN = Design()


def train(
    series: Series,
    places: Places,
    device: torch.device,
    progress: Progress = silent,
    design: Design = DEFAULT_DESIGN,
    schedule: Schedule = TRAINING,
) -> Model:
    climate = decomposition.blank_climate(series)
    data = examples.prepare(series, places, climate)
    random = np.random.default_rng(0)
    network = _new_network(data, design).to(device)
    # A short series is learned in fewer updates.
    measured_steps = int(np.count_nonzero(series.visited))
    schedule = replace(schedule, updates=min(schedule.updates, 2 * measured_steps))
    held_out = data.fold == HELD_OUT_FOLD
    lessons = data.lessons(~held_out, schedule.updates, WINDOWS, random, device)
    _optimise(network, network.base(), _encoded(network, lessons), schedule, progress)
    checks = _encoded(network, data.lessons(held_out, 40, WINDOWS, random, device))
    trust = _trust(_outputs(network, checks), series, np.full(series.horizon, FIRST_TRUST))
    # The intervals need more days than are held out, and the level's errors are out of sample on all of them.
    everything = _outputs(
        network, _encoded(network, data.lessons(np.ones_like(held_out), 100, WINDOWS, random, device))
    )
    calibration = _calibrate(everything, trust, measured_steps / series.steps_per_day)
    return Model(decomposition.remember(series, climate), data.level_weights, data.analogues, network, calibration)


def adapt(
    base: Model, series: Series, places: Places, climate: Climate | None, schedule: Schedule = ADAPTATION
) -> Model:
    """Fits the adapters, with all else frozen. The climate is the base's if the nodes are its own, or else None."""
    is_own, climate = climate is not None, climate or decomposition.blank_climate(series)
    data = examples.prepare(series, places, climate, base.level_weights)
    network = copy.deepcopy(base.network)
    network.requires_grad_(False)
    held_out, random, device = data.fold == HELD_OUT_FOLD, np.random.default_rng(0), network.seen_wind.device
    # What lies below the adapters cannot change, so it is computed once.
    taught = list(_encoded(network, data.lessons(~held_out, 20, WINDOWS, random, device)))
    checks = list(_encoded(network, data.lessons(held_out, 8, WINDOWS, random, device)))
    with network.adapting() as adapters:
        before = parameters_to_vector(adapters)
        _optimise(network, adapters, islice(cycle(taught), schedule.updates), schedule, silent)
        after = parameters_to_vector(adapters)

        def held_out_loss(share: float) -> float:
            vector_to_parameters(before.lerp(after, share), adapters)
            return sum(float(_loss(network, lesson, state)) for lesson, state in checks)

        # A few days are easily learned by heart, so the adapters move only as far as helps on steps they did not see.
        vector_to_parameters(before.lerp(after, min((0, 0.25, 0.5, 1), key=held_out_loss)), adapters)
    calibration, kept = base.calibration.to_horizon(series.horizon), base.analogues if is_own else data.analogues
    # What held on another corridor says little of this one.
    expected = calibration.trust if is_own else np.minimum(calibration.trust, FIRST_TRUST)
    calibration = replace(calibration, trust=_trust(_outputs(network, checks), series, expected))
    return Model(decomposition.remember(series, climate), data.level_weights, kept, network, calibration)


def _new_network(data: Examples, design: Design) -> Network:
    known = data.features
    seen = np.concatenate([known.node.any((0, 1)), known.shared.any(0), known.place.any(0)])
    seen = np.r_[seen, known.nearby.any((0, 1)) & design.graph]
    seen[features.NEIGHBOURS] &= design.graph
    with seeded(0):
        network = Network(design, len(seen), known.lead.shape[-1] + 1, int(data.places.regime.max()) + 1)
    network.seen_inputs.copy_(torch.from_numpy(seen))
    network.seen_wind.fill_(bool(known.wind_m.any()))
    return network


def _encoded(network: Network, lessons: Iterable[Lesson]) -> Iterator[tuple[Lesson, Tensor]]:
    return ((lesson, network.encode(lesson.batch)) for lesson in lessons)


def _loss(network: Network, lesson: Lesson, state: Tensor) -> Tensor:
    """Absolute error for the median, and Laplace's likelihood for the scale, which is kept from steering the median."""
    correction, scale = network.decode(state, lesson.batch, lesson.scored)
    error = (lesson.miss - LEVEL_MISS_REMOVED * lesson.level_miss - correction).abs()
    unit = lesson.batch.scatter[..., 0][lesson.scored[:2]].mean()
    likelihood = ((lesson.miss - correction.detach()).abs() / scale).clamp(max=8) + scale.log()
    return (error * lesson.importance).mean() / unit + 0.3 * likelihood.mean()


def _optimise(
    network: Network,
    weights: list[nn.Parameter],
    encoded: Iterable[tuple[Lesson, Tensor]],
    schedule: Schedule,
    progress: Progress,
) -> None:
    network.requires_grad_(False)
    for weight in weights:
        weight.requires_grad_()
    optimiser = torch.optim.AdamW(weights, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(schedule.updates, 1))
    for update, (lesson, state) in enumerate(encoded):
        penalty = schedule.l1_penalty * parameters_to_vector(weights).abs().sum()
        optimiser.zero_grad()
        (_loss(network, lesson, state) + penalty).backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        cosine.step()
        progress((update + 1) / schedule.updates)
    network.requires_grad_(False)


@dataclass(frozen=True, eq=False)
class _Outputs:
    """The network's answers beside the truth, each [K]."""

    miss: Floats
    importance: Floats
    correction: Floats
    scale: Floats
    lead: NDArray[np.int64]


def _outputs(network: Network, encoded: Iterable[tuple[Lesson, Tensor]]) -> _Outputs:
    columns = [
        (lesson.miss, lesson.importance, *network.decode(state, lesson.batch, lesson.scored), lesson.scored[2])
        for lesson, state in encoded
    ]
    return _Outputs(*(torch.cat(column).cpu().numpy() for column in zip(*columns, strict=True)))


def _trust(held_out: _Outputs, series: Series, expected: Floats) -> Floats:
    """The share of the correction that held at each lead, drawn towards what was expected if the days are few."""
    shares = np.linspace(0, 1, 11)
    errors = np.abs(held_out.miss - shares[:, None] * held_out.correction) * held_out.importance
    best = shares[np.argmin([np.bincount(held_out.lead, error, series.horizon) for error in errors], axis=0)]
    days = np.count_nonzero(series.visited) / series.steps_per_day
    return (days * best + FIRST_TRUST_DAYS * expected) / (days + FIRST_TRUST_DAYS)


def _calibrate(outputs: _Outputs, trust: Floats, days: float) -> Calibration:
    """A few days show little of what errors can be, so they count for little against the default shape."""
    errors = (outputs.miss - trust[outputs.lead] * outputs.correction) / outputs.scale
    stretch = np.ones(len(trust))
    for lead in np.unique(outputs.lead):
        low, high = np.quantile(errors[outputs.lead == lead], [0.05, 0.95])
        stretch[lead] = max((high - low) / 2 / np.interp(0.95, PROBABILITIES, DEFAULT_SHAPE), 0.1)
    errors /= stretch[outputs.lead]
    # Calm weeks would teach the model to promise less than its own recent errors, and unsettled ones would break that.
    stretch = np.maximum(stretch, 1)
    evidence = days / (days + DEFAULT_SHAPE_DAYS)
    shape = evidence * np.quantile(errors - np.median(errors), PROBABILITIES) + (1 - evidence) * DEFAULT_SHAPE
    return Calibration(trust, DRIFT * (evidence * stretch + 1 - evidence), shape)
