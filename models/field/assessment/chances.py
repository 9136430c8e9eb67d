"""The probability that a place breaks a limit on its mean, on its number of days, or on its peaks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.special import ndtr

from models.field.posterior.marginals import Marginals
from models.missing import Floats

NORMALS = np.linspace(-4.5, 4.5, 19)
WEIGHTS = np.exp(-(NORMALS**2) / 2) / np.exp(-(NORMALS**2) / 2).sum()
# A place's own air lasts for some days, so its count varies more than that of independent days.
OVERDISPERSION = 2.0
# How far a city's peaks lie from the usual, and how far the exponent does.
CITY_SPREAD, EXPONENT_SPREAD = 0.16, 0.15
# How far the worst days of a whole city lie from what its stations suggest, in the logarithm: see
# `benchmarks.assessment_accuracy worst_days`.
WORST_DAYS_SPREAD = 0.03


@dataclass(frozen=True)
class Rule:
    # From the marginals of a period's mean [1, N], and of its groups of days if it has any, to [N].
    chance: Callable[[Marginals, Marginals | None], Tensor]
    # Its doubt beyond that of the mean, as variances of the mean's logarithm: what all places share, and the rest.
    shared: float = 0.0
    own: float = 0.0


def of_mean(highest: float) -> Rule:
    def chance(mean: Marginals, _: Marginals | None) -> Tensor:
        above = mean.centre[0] - np.log(highest + mean.shift)
        down, up = _spreads(mean, mean.variance)
        return ndtr(above / torch.where(above > 0, down[0], up[0]))

    return Rule(chance)


def of_days(highest: float, allowed: float, group_days: Floats) -> Rule:
    """Given the place's level, the count is near normal."""

    def chance(_: Marginals, days: Marginals | None) -> Tensor:
        assert days is not None
        sizes, above = days.centre.new_tensor(group_days), days.centre - np.log(highest + days.shift)
        down, up = _spreads(days, days.level_variance + days.gain_variance + WORST_DAYS_SPREAD**2)
        precision, total = (days.local_variance + days.gap_variance).rsqrt(), torch.zeros_like(above[0])
        for normal, weight in zip(NORMALS, WEIGHTS, strict=True):
            over = ndtr(torch.add(above, up if normal > 0 else down, alpha=normal).mul_(precision))
            count = sizes @ over
            variance = OVERDISPERSION * (count - sizes @ over.square_()).relu_() + 0.1
            # On the scale of the root, a small count has no heavy lower tail.
            total += weight * ndtr((count.sqrt() - (allowed + 0.5) ** 0.5) * (4 * (count + 0.1) / variance).sqrt())
        return total

    return Rule(chance, WORST_DAYS_SPREAD**2)


@dataclass(frozen=True)
class Peaks:
    """A high percentile of a site's hours or days, as log(percentile) ~ N(log(factor · mean^exponent), spread²)."""

    factor: float
    exponent: float
    spread: float
    shared: float = 0.0  # the part of the spread that is the whole city's

    def fitted(self, means: Floats, percentiles: Floats) -> "Peaks":
        """These as a prior, given some stations of one city."""
        usable = (means > 0) & (percentiles > 0)
        x, y = np.log(means[usable]), np.log(percentiles[usable])
        if not len(x):
            return Peaks(self.factor, self.exponent, float(np.hypot(self.spread, CITY_SPREAD)), CITY_SPREAD)
        design, residual = np.c_[np.ones(len(x)), x - x.mean()], y - np.log(self.factor) - self.exponent * x
        ridge = np.diag((self.spread / np.array([CITY_SPREAD, EXPONENT_SPREAD])) ** 2)
        level, slope = np.linalg.solve(design.T @ design + ridge, design.T @ residual)
        squares = ((residual - design @ [level, slope]) ** 2).sum()
        spread = np.sqrt((squares + 4 * self.spread**2) / (len(x) + 3) * (1 + 1 / len(x)))
        factor = self.factor * np.exp(level - slope * x.mean())
        return Peaks(factor, self.exponent + slope, float(spread), float(spread / np.sqrt(1 + len(x))))


def of_peaks(highest: float, peaks: Peaks) -> Rule:
    def chance(mean: Marginals, _: Marginals | None) -> Tensor:
        values = mean.value(mean.centre.new_tensor(NORMALS)[:, None, None])[:, 0].clamp_(min=0.1)
        above = peaks.exponent * values.log_() + np.log(peaks.factor / max(highest, 0.1))
        return above.new_tensor(WEIGHTS) @ ndtr(above / peaks.spread)

    return Rule(chance, (peaks.shared / peaks.exponent) ** 2, (peaks.spread**2 - peaks.shared**2) / peaks.exponent**2)


def _spreads(marginals: Marginals, variance: Tensor) -> tuple[Tensor, Tensor]:
    """Below the centre, and above."""
    down, up = (variance + (variance.new_zeros(2, 1, 1) if marginals.one_sided is None else marginals.one_sided)).sqrt()
    return down, up
