"""The posterior of each place and hour on its own, in closed form."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from models.missing import Floats

# The standard normal values at which a residual's shape is tabulated. Draws are clipped to their range.
NODES = np.linspace(-4, 4, 33)
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
# In µg/m³: keeps two values that have met in order, whatever the rounding.
ROUNDING = 1e-3
# The standard normal values that a summary rests on.
SUMMARY_NORMALS = np.r_[_POINTS, ndtri([0.05, 0.5, 0.95])]


@dataclass(frozen=True)
class Summaries:
    """[hours, N, P] in µg/m³."""

    mean: Floats
    std: Floats
    p05: Floats
    p50: Floats
    p95: Floats


@dataclass(frozen=True)
class Marginals:
    """One pollutant, as [hours, N]: log(value + shift) = centre + scale · residual.

    The residual is a standard normal value that the denoiser has bent, by a tabulated amount. Only the anomaly's share
    of the variance is bent, since a level is out of every network's reach. The scale may differ between the two sides.
    """

    centre: Tensor
    level_variance: Tensor
    gain_variance: Tensor  # of the gain that uncalibrated sensors share
    local_variance: Tensor
    gap_variance: Tensor
    silence: Tensor  # [hours, 1]: see `StationPosterior`
    one_sided: Tensor | None  # [2, hours, N]: more variance below, and above
    bendable: Tensor  # 0 where a station's own reading decides
    bends: Tensor  # [NODES, N]
    shift: float

    @property
    def variance(self) -> Tensor:
        return self.level_variance + self.gain_variance + self.local_variance + self.gap_variance

    def during(self, hours: slice) -> "Marginals":
        hourly: dict[str, Any] = {
            name: x for name, x in vars(self).items() if isinstance(x, Tensor) and name != "bends"
        }
        return replace(self, **{name: x[..., hours, :] for name, x in hourly.items()})

    def value(self, normal: Tensor) -> Tensor:
        """µg/m³ for standard normal values [any, hours or 1, N or 1]."""
        variance, normal = self.variance, normal.clamp(NODES[0], NODES[-1])
        position = ((normal - NODES[0]) / (NODES[1] - NODES[0])).flatten(0, 1)
        below = position.long().clamp(max=len(NODES) - 2)
        low, high = (self.bends.gather(0, i) if i.shape[1] > 1 else self.bends[i[:, 0]] for i in (below, below + 1))
        bend = low.lerp_(high, position - below)
        share = self.bendable * (self.local_variance + self.gap_variance) / variance
        residual = torch.addcmul(normal, share, bend.unflatten(0, normal.shape[:2]))
        if self.one_sided is None:
            logged = torch.addcmul(self.centre, variance.sqrt(), residual)
        else:
            down, up = (variance + self.one_sided).sqrt()
            logged = torch.addcmul(self.centre, down, residual).addcmul_(up - down, residual.relu_())
        return logged.exp_().sub_(self.shift).clamp_(min=0)


@dataclass(frozen=True)
class Mixture:
    """All pollutants together. Statistics come as [statistics, hours, N, P]."""

    marginals: list[Marginals]
    part_and_whole: tuple[int, int] | None  # PM2.5 and PM10, where both are measured

    def during(self, hours: slice) -> "Mixture":
        return replace(self, marginals=[each.during(hours) for each in self.marginals])

    def values(self, normals: list[Tensor]) -> list[Tensor]:
        """Where the part would exceed the whole they meet, and the less certain gives way. Two readings both stand."""
        values = [each.value(normal) for each, normal in zip(self.marginals, normals, strict=True)]
        if self.part_and_whole:
            part, whole = (self.marginals[index] for index in self.part_and_whole)
            low, high = (values[index] for index in self.part_and_whole)
            yielding = part.variance**2 / (part.variance**2 + whole.variance**2)
            over = (low - high).relu_().mul_(torch.maximum(part.bendable, whole.bendable))
            high.addcmul_(over, 1 - yielding)
            low.addcmul_(over, yielding, value=-1).sub_(over.clamp_(max=ROUNDING)).relu_()
        return values

    def quantiles(self, levels: Floats) -> Tensor:
        return self._at(ndtri(levels))

    def summary(self) -> Tensor:
        return summarised(self._at(SUMMARY_NORMALS))

    def each_at(self, normal: Floats) -> list[Tensor]:
        return self.values([self.marginals[0].centre.new_tensor(normal)[:, None, None]] * len(self.marginals))

    def _at(self, normal: Floats) -> Tensor:
        return torch.stack(self.each_at(normal), -1)


def summarised(values: Tensor) -> Tensor:
    """In the order of `Summaries`, from the values at SUMMARY_NORMALS. The moments are by Gauss-Hermite quadrature."""
    values, quantiles = values.split([len(_POINTS), 3])
    weights = values.new_tensor(_WEIGHTS / _WEIGHTS.sum()).view(-1, *[1] * (values.ndim - 1))
    mean = (weights * values).sum(0, keepdim=True)
    return torch.cat([mean, (weights * (values - mean) ** 2).sum(0, keepdim=True).sqrt(), quantiles])


def normal_of(threshold: Tensor | float, values: Tensor, shift: float) -> Tensor:
    """The standard normal value at which those at SUMMARY_NORMALS reach a threshold: linear in the logarithm."""
    normals, rows = np.unique(SUMMARY_NORMALS.round(9), return_index=True)
    logged = (values[rows] + shift).div_(threshold + shift).log_()
    below = ((logged <= 0).sum(0, keepdim=True) - 1).clamp_(0, len(rows) - 2)
    (low, high), ends = (logged.gather(0, below + up)[0] for up in (0, 1)), values.new_tensor(normals)
    return ends[below[0]].lerp(ends[below[0] + 1], -low / (high - low).clamp(min=1e-9))
