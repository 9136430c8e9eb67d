"""The joint network sees a block's stations, pollutants and hours together, and corrects the prior in one step.

Nothing in it names a station or a city. Channels know each other by their offsets and by the prior's covariance, so
one set of weights serves every region, and training only adapts them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from models.field.inputs import POLLUTANTS
from models.field.learned import features
from models.field.learned.covariates import COVARIATES
from models.field.learned.features import Inputs
from models.field.learned.network import Correction, corrected, head
from models.field.prior.parameters import Block, Prior

SHARED = Path(__file__).with_name("shared.npz")
WIDTH, HEADS, PAIR_WIDTH = 64, 4, 24
# Each layer looks so many hours to both sides. Their sum stays within `features.MARGIN_H`.
REACHES_H = (1, 1, 2, 4)
PAIR_FEATURES = 7
DISTANCE, OTHER_POLLUTANT = 2, 6  # among them
# Over the timescales: what an hour's own reading would add, and a whole outage.
SHORT_GAP, LONG_GAP = (1, 0.3, 0.05), (1, 1, 1)
UNIT_M = 10_000.0


@dataclass(frozen=True)
class Channels:
    """The C channels of a block."""

    station: Tensor
    pollutant: Tensor
    core: Tensor
    kind: Tensor  # [C, POLLUTANTS], one-hot
    pairs: Tensor  # [to, from, PAIR_FEATURES]
    neighbours: Tensor  # [to, from]: weights that sum to 1 over the same pollutant

    @classmethod
    def of(cls, prior: Prior, block: Block, device: torch.device) -> "Channels":
        station, pollutant = block.station, block.pollutant
        offset = (prior.xy_m[station] - prior.xy_m[station, None]) / UNIT_M
        distance, other = np.linalg.norm(offset, axis=-1), pollutant[:, None] != pollutant
        scales = np.tensordot([SHORT_GAP, LONG_GAP], block.covariance, 1)
        precision = np.linalg.inv(scales + np.diag(prior.sites.white[station, pollutant]))
        weights = np.eye(len(station)) - precision / precision.diagonal(0, 1, 2)[..., None]
        towards = offset.transpose(2, 0, 1) / (distance + 0.3)
        pairs = [*towards, np.log(distance + 0.2), *np.arcsinh(10 * weights), station[:, None] == station, other]
        neighbours = weights[0].clip(0) * ~other
        neighbours /= neighbours.sum(1, keepdims=True) + 1e-6
        kind = np.equal.outer(prior.pollutant_names, POLLUTANTS)[pollutant]
        return cls(
            *(torch.tensor(x, device=device) for x in (station, pollutant, block.core)),
            *(torch.tensor(x, dtype=torch.float32, device=device) for x in (kind, np.stack(pairs, -1), neighbours)),
        )

    def turned(self, angle: float) -> "Channels":
        """On a map that is turned, so that no direction is learned that holds for one city only."""
        turn = self.pairs.new_tensor([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        return replace(self, pairs=torch.cat([self.pairs[..., :2] @ turn, self.pairs[..., 2:]], -1))


class Layer(nn.Module):
    """A convolution over the hours, then attention over the channels."""

    def __init__(self, reach_h: int) -> None:
        super().__init__()
        self.reach_h, self.norm = reach_h, nn.LayerNorm(WIDTH)
        self.in_time, self.across = nn.Linear(3 * WIDTH, WIDTH), nn.Linear(2 * WIDTH, 2 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, attention: Tensor) -> Tensor:
        """`x` is [B, C, T, WIDTH], and `attention` [HEADS, to, from]."""
        own = self.norm(x)
        before, after = (nn.functional.pad(own, (0, 0, lag, -lag)) for lag in (self.reach_h, -self.reach_h))
        x = x + nn.functional.silu(self.in_time(torch.cat([before, own, after], -1)))
        heard = torch.einsum("hij,bjthw->bithw", attention, x.unflatten(-1, (HEADS, -1))).flatten(-2)
        return x + self.out(nn.functional.glu(self.across(torch.cat([x, heard - x], -1))))


class JointNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        nudges = features.STATION_NUDGES + 1
        self.read = nn.Linear(features.STATION_CONTEXT + nudges + len(POLLUTANTS), WIDTH)
        self.covariates = nn.Linear(COVARIATES, WIDTH)
        self.attend = nn.Sequential(
            nn.Linear(PAIR_FEATURES, PAIR_WIDTH), nn.SiLU(), nn.Linear(PAIR_WIDTH, HEADS * len(REACHES_H))
        )
        self.layers = nn.ModuleList(map(Layer, REACHES_H))
        self.head = head(WIDTH, WIDTH, 1 + nudges)

    @classmethod
    def shared(cls) -> "JointNetwork":
        """With the weights that `benchmarks.refit_gaps` fits across cities."""
        network = cls()
        network.load_state_dict({name: torch.tensor(array) for name, array in np.load(SHARED).items()})
        return network

    def forward(self, inputs: Inputs, covariates: Tensor, blocks: Sequence[Channels]) -> Correction:
        """[B, T, S, P], and 0 outside these blocks' cores."""
        whole, hours = inputs.context.new_zeros(2, *inputs.context.shape[:-1]), self.covariates(covariates)[:, None]
        for block in blocks:
            context, nudges = (x[:, :, block.station, block.pollutant].transpose(1, 2) for x in vars(inputs).values())
            value = context[..., features.VALUE]
            own = Inputs(context, torch.cat([nudges, (block.neighbours @ value - value)[..., None]], -1))
            x = self.read(torch.cat([own.joined(), block.kind[:, None].expand(*value.shape, -1)], -1)) + hours
            # Before any training, a channel attends to those near it that measure the same.
            near = -2 * block.pairs[..., DISTANCE] - 3 * block.pairs[..., OTHER_POLLUTANT]
            attention = (3 * self.attend(block.pairs).permute(2, 0, 1) + near).softmax(-1)
            for layer, heads in zip(self.layers, attention.split(HEADS), strict=True):
                x = layer(x, heads)
            found = corrected(self.head(x).float(), own.nudges).stacked().mT
            whole[..., block.station[block.core], block.pollutant[block.core]] = found[..., block.core]
        return Correction(*whole)
