"""What a period adds to the level of a place, at the nodes of a lattice and for a few trial levels.

A place's anomaly is linear in its level, and the anomaly's variance quadratic, so three levels say it all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from models.field.conditioning import Asked, Conditioned
from models.field.gaussian.kernel import Support
from models.field.learned.corrections import GAP, PLACE
from models.field.posterior.at_places import Kriger
from models.field.posterior.marginals import NODES
from models.field.surface.lattice import Lattice
from models.missing import Floats

TRIAL_STEP = 0.6
TRIAL_LEVELS = TRIAL_STEP * np.array([-1.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Table:
    """One pollutant, on the scale of log(value + shift). A part is a timescale, the profile or, last, white noise."""

    # [nodes, trial levels, 6]: the centre less the level; the local variance and that of the stations' gaps; more of it
    # below, and above; and the factor by which the unexplained variance of an hour differs from the usual.
    nodes: Floats
    # [S, 4], of those that measure it: the centre, the variance, how far it is bent, and the days over the threshold.
    stations: Floats
    persistence: Floats  # [parts]: the share of an hour's variance that is left in the mean
    outage_spread: Floats = field(default_factory=lambda: np.zeros(1))  # relative, from hours that have no value
    bends: Floats = field(default_factory=lambda: np.zeros((2, len(NODES))))  # by `corrections.KINDS`
    # The days that count towards a daily threshold, in groups of like ones. [nodes, trial levels, 3 · groups]: the
    # first three of `nodes`. What the days of a group differ by counts as gap variance, since all places share it.
    days: Floats = field(default_factory=lambda: np.zeros((0, len(TRIAL_LEVELS), 0)))
    day_threshold: Floats = field(default_factory=lambda: np.zeros(0))  # [1], in µg/m³
    group_days: Floats = field(default_factory=lambda: np.zeros(0))
    day_persistence: Floats = field(default_factory=lambda: np.zeros(0))


def trial_weights(level: Tensor) -> Tensor:
    """[N, trial levels]: Lagrange's, for the parabola through them."""
    x = level / TRIAL_STEP
    return torch.stack([x * (x - 1) / 2, 1 - x**2, x * (x + 1) / 2], 1)


def sharpness(centres: Tensor) -> Tensor:
    """As `Kriger.sharpness`, from one node's centres less the level, [trial levels, any]."""
    return (1 + (centres[-1] - centres[0]) / (2 * TRIAL_STEP)).relu_()


def ask(kriger: Kriger, xy_m: Floats, level: Floats, then_stations: bool = False) -> Asked:
    """Ordinary points whose levels are known, and after them each of the kriger's stations as itself."""
    tensor, stations = kriger.support.xy_m.new_tensor, len(kriger.stations) * then_stations
    support = Support(torch.cat([tensor(xy_m), kriger.support.xy_m[:stations]]))
    located = kriger.locate_at_level(support, tensor(np.r_[level, np.zeros(stations)]))
    near = len(xy_m) + torch.arange(stations, device=kriger.stations.device)
    return Asked(kriger, located, near, torch.eye(len(kriger.stations), stations, device=near.device))


def at_trial_levels(kriger: Kriger, lattice: Lattice, then_stations: bool = False) -> Asked:
    xy_m = np.repeat(lattice.xy_m, len(TRIAL_LEVELS), 0)
    return ask(kriger, xy_m, np.tile(TRIAL_LEVELS, len(lattice)), then_stations)


@torch.no_grad()
def of_hour(conditioned: Conditioned, lattice: Lattice) -> Sequence[Table]:
    """For each pollutant, given one hour."""
    asked = [at_trial_levels(kriger, lattice, then_stations=True) for kriger in conditioned.krigers]
    tables, count = [], len(lattice) * len(TRIAL_LEVELS)
    for one, found in zip(asked, conditioned.mixture(asked).marginals, strict=True):
        centre, local, gap = found.centre[0], found.local_variance[0], found.gap_variance[0]
        sides = centre.new_zeros(2, len(centre)) if found.one_sided is None else found.one_sided[:, 0]
        level, scale = one.located.level.mean.float(), local / one.located.unexplained
        nodes = torch.stack([centre - level, local, gap, *sides, scale], 1)
        stations = torch.stack([centre, local + gap, found.bendable[0], 0 * centre], 1)[count:]
        bends = torch.zeros(2, len(NODES))
        bends[PLACE], bends[GAP] = found.bends[:, 0], found.bends[:, -1]
        nodes = nodes[:count].unflatten(0, (len(lattice), -1))
        parts = np.ones(len(one.kriger.parts) + 1)
        tables.append(Table(nodes.cpu().numpy(), stations.cpu().numpy(), parts, bends=bends.numpy()))
    return tables
