"""Trains the networks on what the prior gets wrong, then the denoiser on what is left."""

from collections.abc import Callable
from dataclasses import dataclass
from math import pi, sqrt

import numpy as np
import torch
from torch import Tensor, nn

from models.field.inputs import History
from models.field.learned import denoiser, examples, graph
from models.field.learned.corrections import Learned, Networks
from models.field.learned.covariates import Scaling
from models.field.learned.examples import Examples, Targets
from models.field.learned.joint import Channels
from models.field.learned.network import Correction
from models.field.learned.optimisation import Schedule, minimise
from models.field.prior.parameters import Prior
from models.field.windows import DAY, held_out
from models.missing import Mask
from models.progress import Progress, silent, within

Corrector = Callable[[nn.Module, Targets], Correction]

BATCH_STATIONS = 128
BATCH_PLACES = 512
# For each network.
LEAST_STEPS, MOST_STEPS = 60, 700
RATE, PLACE_RATE = 6e-3, 1.5e-2
# The joint network starts from shared weights, and is shown half of each window at a time.
JOINT_RATE, JOINT_H = 1e-3, 24
JOINT_CHANNELS, MOST_JOINT_WINDOWS = 288, 16
# Its weights are the same for all blocks, so a step need see only some.
JOINT_BLOCKS = 6
JOINT_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
# How many times the joint network passes over the same masked window, if the smoother's work allows.
PASSES = 2
SMOOTHER_WORK = 4_000_000
VALIDATION_SHARE = 0.1
# The share of the examples in which a station goes nameless, as a new one will.
NAMELESS = 0.1
LOGISTIC_SCALE = sqrt(3) / pi


@dataclass(frozen=True)
class _Budget:
    steps: int
    batch: int
    joint_batch: int
    windows: int

    @classmethod
    def of(cls, prior: Prior, history: History, effort: float) -> "_Budget":
        station_days = np.isfinite(history.readings).any(2).sum() / 24
        steps = max(10, int(effort * np.clip(station_days / 4, LEAST_STEPS, MOST_STEPS)))
        batch = max(1, round(BATCH_STATIONS / len(prior.xy_m)))
        joint_batch = int(np.clip(round(JOINT_CHANNELS / prior.measured.sum()), 1, MOST_JOINT_WINDOWS))
        steps = max(10, steps * BATCH_STATIONS // max(BATCH_STATIONS, len(prior.xy_m)))
        affordable = int(effort * SMOOTHER_WORK) // sum(len(block.core) ** 2 for block in prior.blocks)
        return cls(steps, batch, joint_batch, max(8, min(steps * joint_batch // PASSES, affordable)))


def learn(
    prior: Prior, history: History, device: torch.device, progress: Progress, seed: int, effort: float
) -> Learned:
    scaling, budget, padded = Scaling.of(history), _Budget.of(prior, history, effort), DAY.padded(history)
    validation = held_out(padded.hours)
    generator = np.random.default_rng(seed)

    def prepare(scored: Mask, count: int, start: float, end: float) -> Examples:
        return examples.prepare(prior, padded, scaling, scored, count, generator, device, within(progress, start, end))

    taught = prepare(~validation, budget.windows, 0, 0.2)
    checked = prepare(validation, max(budget.batch, 4, int(VALIDATION_SHARE * budget.windows)), 0.2, 0.25)
    networks = Networks(*prior.measured.shape).to(device)
    teaching = within(progress, 0.25, 0.98)
    share, gaps = _teach_gaps(networks, prior, history, taught.stations, checked.stations, budget, teaching)
    residuals = []
    for pollutant, head in enumerate(networks.places):
        places = _teach_places(head, taught.places[pollutant], checked.places[pollutant], budget)
        residuals += [x[x.isfinite()] for x in (gaps[..., pollutant], places)]
    networks.denoiser = denoiser.fit(residuals, torch.Generator().manual_seed(seed)).to(device)
    return Learned(prior, networks.eval(), scaling, share)


def _teach_gaps(
    networks: Networks,
    prior: Prior,
    history: History,
    taught: Targets,
    checked: Targets,
    budget: _Budget,
    progress: Progress,
) -> tuple[float, Tensor]:
    """Returns the joint network's best share on validation, and the standardised residuals that it leaves there."""
    device, count = taught.error.device, len(history.stations)
    station_graph = graph.dual_view(prior.hyperprior, history.stations.places, count, device)
    blocks = [Channels.of(prior, block, device) for block in prior.blocks]

    def recurrent(network: nn.Module, batch: Targets) -> Correction:
        identity = torch.arange(1, count + 1, device=device).expand(len(batch.error), -1)
        if network.training:
            identity = identity * (torch.rand(identity.shape, device=device) > NAMELESS)
        return network(batch.inputs, identity, batch.covariates, batch.wind, station_graph)

    def joint(network: nn.Module, batch: Targets) -> Correction:
        is_drawn = network.training and len(blocks) > JOINT_BLOCKS
        some = [blocks[index] for index in torch.randperm(len(blocks))[:JOINT_BLOCKS].tolist()] if is_drawn else blocks
        return network(batch.inputs, batch.covariates, some)

    assert networks.joint
    schedule = Schedule(budget.steps, budget.batch, RATE)
    _fit(networks.stations, recurrent, taught, checked, schedule, within(progress, 0, 0.5))
    schedule = Schedule(budget.steps, budget.joint_batch, JOINT_RATE)
    _fit(networks.joint, joint, taught, checked, schedule, within(progress, 0.5, 1), JOINT_H)

    alone = _applied(networks.stations, recurrent, checked, budget.batch)
    jointly = _applied(networks.joint, joint, checked, budget.joint_batch)
    blends = {share: Correction(*alone.lerp(jointly, share)) for share in JOINT_SHARES}
    share = min(blends, key=lambda share: float(crps(checked, blends[share])))
    return share, _residuals(checked, blends[share])


def _teach_places(head: nn.Module, taught: Targets, checked: Targets, budget: _Budget) -> Tensor:
    """Returns the standardised residuals on validation."""
    if not len(taught.error) or not len(checked.error):
        return torch.empty(0)

    def correct(version: nn.Module, batch: Targets) -> Correction:
        return version(batch.inputs, batch.covariates)

    _fit(head, correct, taught, checked, Schedule(budget.steps // 2, BATCH_PLACES, PLACE_RATE, plain=True), silent)
    return _residuals(checked, Correction(*_applied(head, correct, checked, BATCH_PLACES)))


def crps(rows: Targets, correction: Correction) -> Tensor:
    """That of a logistic distribution: it scores the mean as MAE does, and no outlier can dominate it."""
    residual, spread = _standardised(rows, correction)
    z = residual / LOGISTIC_SCALE
    return (rows.weight * LOGISTIC_SCALE * spread * (z + 2 * nn.functional.softplus(-z) - 1)).mean()


def _fit(
    network: nn.Module,
    correct: Corrector,
    taught: Targets,
    checked: Targets,
    schedule: Schedule,
    progress: Progress,
    hours: int | None = None,
) -> None:
    usual_weight = taught.usual_weight

    def loss(version: nn.Module, rows: Targets) -> Tensor:
        return crps(rows, correct(version, rows)) / usual_weight

    minimise(
        network,
        lambda: loss(network, taught.drawn(schedule.batch, hours)),
        lambda version: sum(float(loss(version, rows)) * len(rows.error) for rows in checked.batches(schedule.batch)),
        schedule,
        progress,
    )


@torch.no_grad()
def _applied(network: nn.Module, correct: Corrector, rows: Targets, batch: int) -> Tensor:
    return torch.cat([correct(network, some).stacked() for some in rows.batches(batch)], 1)


def _residuals(rows: Targets, correction: Correction) -> Tensor:
    """Standardised, with NaN where nothing is scored."""
    return torch.where(rows.weight > 0, _standardised(rows, correction)[0], torch.nan)


def _standardised(rows: Targets, correction: Correction) -> tuple[Tensor, Tensor]:
    spread = rows.spread * correction.log_scale.exp()
    return (rows.error - correction.nudge) / spread, spread
