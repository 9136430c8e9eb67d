"""Everything that training adds to the prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from models.field import graph, windows
from models.field.adaptation import MOVED_M
from models.field.covariates import Scaling
from models.field.denoiser import STEPS, Denoiser
from models.field.features import Inputs
from models.field.inputs import Stations
from models.field.network import Committee, Correction, PlaceHead, StationNetwork
from models.field.prior import Prior

MEMBERS = 3
KINDS = GAP, PLACE = range(2)


class Networks(nn.Module):
    def __init__(self, stations: int, pollutants: int) -> None:
        super().__init__()
        self.stations = Committee(StationNetwork(stations, pollutants) for _ in range(MEMBERS))
        self.places = nn.ModuleList(PlaceHead() for _ in range(pollutants))
        self.denoiser = Denoiser(len(KINDS) * pollutants)


@dataclass(frozen=True, eq=False)
class Learned:
    network: Networks
    scaling: Scaling
    steps: int = STEPS  # of the denoiser; 0 leaves it out

    @cached_property
    def bends(self) -> Tensor:
        """[pollutants, KINDS, nodes]"""
        table = self.network.denoiser.bends(max(self.steps, 1)).unflatten(0, (-1, len(KINDS)))
        return table if self.steps else torch.zeros_like(table)

    def correct_stations(
        self, trained: Prior, now: Prior, stations: Stations, inputs: Inputs, covariates: Tensor, wind: Tensor
    ) -> Correction:
        """[B, T, S, P] for today's stations and pollutants. A pollutant that training has not met is left alone."""
        same = np.equal.outer(trained.pollutant_names, now.pollutant_names) & trained.measured.T.any(1, keepdims=True)
        pick, device = covariates.new_tensor(same), covariates.device
        row = {name: number + 1 for number, name in enumerate(trained.station_ids)}
        identity = np.array([row.get(name, 0) for name in now.station_ids])
        identity[np.linalg.norm(trained.xy_m[identity - 1] - now.xy_m, axis=1) > MOVED_M] = 0
        # Stations that have never reported must not change the others' numbers.
        active = np.flatnonzero(now.measured.any(1))
        station_graph = graph.dual_view(windows.some_places(stations.places, active), len(active), device)
        picked = Inputs(pick @ inputs.context[:, :, active], pick @ inputs.shifts[:, :, active])
        identities = torch.as_tensor(identity[active], device=device).expand(len(wind), -1)
        correction = self.network.stations(picked, identities, covariates, wind, station_graph)
        whole = covariates.new_zeros(2, *inputs.context.shape[:-1])
        whole[:, :, :, active] = torch.stack([correction.shift, correction.log_scale]) @ pick
        return Correction(*whole)
