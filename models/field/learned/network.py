"""The graph-recurrent network, which corrects the prior's mean and scale once per window. It starts at zero.

Its recurrent part runs on the stations. A place listens to the stations through a head that cannot tell which stations
they are, so it cannot learn the few places that it is trained on by heart.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from models.field.learned.covariates import COVARIATES
from models.field.learned.features import GAP_SHARE, PLACE_CONTEXT, PLACE_NUDGES, STATION_CONTEXT, Inputs
from models.field.learned.graph import Graph, GraphGRU

WIDTH = 48
MEMORY = 32
DROPOUT = 0.15
PLACE_WIDTH = 32
LARGEST_LOG_SCALE = 1.5
# It weighs only the first of the stations' nudges.
NUDGES = 6


@dataclass(frozen=True)
class Correction:
    nudge: Tensor  # of the anomaly's mean
    log_scale: Tensor

    def stacked(self) -> Tensor:
        return torch.stack([self.nudge, self.log_scale])


def from_zero(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def head(inputs: int, width: int, outputs: int) -> nn.Sequential:
    hidden = nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
    return nn.Sequential(*hidden, from_zero(width, outputs))


def corrected(output: Tensor, nudges: Tensor) -> Correction:
    """The output weighs candidate nudges of the mean, so that corrections grow with the differences they rest on."""
    log_scale = LARGEST_LOG_SCALE * torch.tanh(output[..., 0] / LARGEST_LOG_SCALE)
    return Correction((output[..., 1:] * nudges).sum(-1), log_scale)


class StationNetwork(nn.Module):
    def __init__(self, stations: int, pollutants: int) -> None:
        super().__init__()
        self.read = nn.Linear(pollutants * (STATION_CONTEXT + NUDGES), WIDTH)
        self.covariates = nn.Linear(COVARIATES, WIDTH)
        # Row 0 stands for a station that training has not met.
        self.identity = nn.Embedding(stations + 1, WIDTH, _weight=torch.zeros(stations + 1, WIDTH))
        self.body = GraphGRU(WIDTH, MEMORY, gradients=True)
        self.head = head(WIDTH, WIDTH, pollutants * (1 + NUDGES))

    def forward(self, inputs: Inputs, identity: Tensor, covariates: Tensor, wind: Tensor, graph: Graph) -> Correction:
        """[B, T, S, P] from `identity` [B, S], `covariates` [B, T, COVARIATES] and `wind` [B, T, 2]."""
        inputs = Inputs(inputs.context, inputs.nudges[..., :NUDGES])
        x = self.read(inputs.joined().flatten(-2).permute(2, 0, 1, 3))
        x = nn.functional.dropout(x, DROPOUT, self.training) + self.covariates(covariates)
        x = x + self.identity(identity.T)[:, :, None]
        output = self.head(self.body(x, graph, wind)).permute(1, 2, 0, 3)
        return corrected(output.unflatten(-1, (-1, 1 + NUDGES)), inputs.nudges)


class Committee(nn.ModuleList):
    """The mean of networks that were trained apart."""

    def forward(self, *inputs: object) -> Correction:
        return Correction(*torch.stack([member(*inputs).stacked() for member in self]).mean(0))


class PlaceScale(nn.Module):
    """For one pollutant. Anything freer fits the stations better, and unseen places worse."""

    # Without the gaps' share of the variance. Beside a silent station that is far more than training ever sees.
    READ = tuple(index for index in range(PLACE_CONTEXT) if index != GAP_SHARE)

    def __init__(self) -> None:
        super().__init__()
        self.context, self.covariates = from_zero(len(self.READ), 1), from_zero(COVARIATES, 1)

    def forward(self, inputs: Inputs, covariates: Tensor) -> Correction:
        """[..., N] from `covariates` [..., COVARIATES]."""
        output = self.context(inputs.context[..., self.READ]) + self.covariates(covariates)[..., None]
        return corrected(output, inputs.nudges[..., :0])


class PlaceHead(nn.Module):
    """What models of the first generation hold in its stead."""

    CONTEXT = 8

    def __init__(self) -> None:
        super().__init__()
        self.covariates = nn.Linear(COVARIATES, self.CONTEXT)
        self.head = head(2 * self.CONTEXT, PLACE_WIDTH, 1 + PLACE_NUDGES)

    def forward(self, inputs: Inputs, covariates: Tensor) -> Correction:
        context = inputs.context[..., : self.CONTEXT]
        hour = self.covariates(covariates)[..., None, :].expand_as(context)
        return corrected(self.head(torch.cat([context, hour], -1)), inputs.nudges)
