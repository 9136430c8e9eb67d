"""The trained networks, applied to today's stations and to any place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from models.field.fitting.newcomers import same_stations
from models.field.inputs import Stations
from models.field.learned import features, graph
from models.field.learned.covariates import Scaling
from models.field.learned.denoiser import STEPS, Denoiser
from models.field.learned.features import Inputs
from models.field.learned.joint import Channels, JointNetwork
from models.field.learned.network import Committee, PlaceHead, PlaceScale, StationNetwork
from models.field.posterior.at_stations import StationPosterior
from models.field.prior.parameters import Prior
from models.missing import Integers, Mask

GENERATION = 2
KINDS = GAP, PLACE = range(2)


class Networks(nn.Module):
    """Stored models of the first generation have three recurrent networks, no joint one, and wider heads."""

    def __init__(self, stations: int, pollutants: int, generation: int = GENERATION) -> None:
        super().__init__()
        self.generation, is_first = generation, generation == 1
        self.stations = Committee(StationNetwork(stations, pollutants) for _ in range(3 if is_first else 1))
        self.joint = None if is_first else JointNetwork.shared()
        self.places = nn.ModuleList(PlaceHead() if is_first else PlaceScale() for _ in range(pollutants))
        self.denoiser = Denoiser(len(KINDS) * pollutants)


@dataclass(frozen=True, eq=False)
class Learned:
    prior: Prior  # that it was trained to correct
    network: Networks
    scaling: Scaling
    joint_share: float  # of the correction in a gap; the rest is the recurrent networks'
    steps: int = STEPS  # of the warp; 0 leaves it out
    gaps_only: bool = False  # other places are left to the prior

    @cached_property
    def bends(self) -> Tensor:
        """[pollutants, KINDS, nodes]"""
        bends = self.network.denoiser.bends(self.steps).unflatten(0, (-1, len(KINDS)))
        bends[:, PLACE] *= not self.gaps_only
        return bends


@dataclass(frozen=True, eq=False)
class Gaps:
    """Windows with their margins. The networks run only on those in which a gap is asked for."""

    learned: Learned
    now: Prior
    stations: Stations
    smoothed: StationPosterior
    slot: Integers
    shown: tuple[Tensor, ...]  # the covariates and the wind
    asked: tuple[Integers, Integers]  # the window and the hour within it, each [1, hours]

    def corrections(self, wanted: Mask) -> Tensor:
        """[2, hours, S, P]: the nudge and the logarithm of the scale, at least for the wanted stations [S].

        A pollutant that training has not met is left alone.
        """
        learned, now, (window, hour) = self.learned, self.now, (index[0] for index in self.asked)
        trained, tensor = learned.prior, self.smoothed.expected.new_tensor
        same = np.equal.outer(trained.pollutant_names, now.pollutant_names) & trained.measured.T.any(1, keepdims=True)
        # The networks are trained on gaps at quiet sensors. They would count a reading a second time.
        weight = self.smoothed.reading[window, hour].isnan() * (1 - self.smoothed.noisy[window, hour]) ** 2
        weight *= tensor(wanted[:, None] & now.measured & same.any(0))
        windows = np.unique(window[weight.flatten(1).any(1).cpu().numpy()])
        if not len(windows):
            return weight.expand(2, -1, -1, -1)
        background = tensor(now.background.at(self.slot[windows]) - now.pollutants.level)
        inputs = features.of_stations(self.smoothed.at(windows, slice(None)), background)
        covariates, wind = (x[windows] for x in self.shown)
        whole, share = background.new_zeros(2, *background.shape), learned.joint_share
        if share and (joint := learned.network.joint):
            blocks = [Channels.of(now, b, whole.device) for b in now.blocks if wanted[b.station[b.core]].any()]
            whole += share * joint(inputs, covariates, blocks).stacked()
        if share < 1:
            # Stations that have never reported must not change the others' numbers.
            active, pick = np.flatnonzero(now.measured.any(1)), tensor(same)
            edges = graph.dual_view(now.hyperprior, self.stations.places[active], len(active), whole.device)
            picked = Inputs(pick @ inputs.context[:, :, active], pick @ inputs.nudges[:, :, active])
            identity = torch.as_tensor(1 + same_stations(now, trained)[active], device=whole.device)
            correction = learned.network.stations(picked, identity.expand(len(windows), -1), covariates, wind, edges)
            whole[:, :, :, active] += (1 - share) * correction.stacked() @ pick
        return weight * whole[:, np.searchsorted(windows, window).clip(max=len(windows) - 1), hour]
