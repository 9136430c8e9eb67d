"""Covariance in space, and kriging from the stations to any place.

Every kernel here is a sum of terms, each with its own variance: first some linear features, then an exponential
for each of RANGES_M. The shortest range stands for what belongs to one site alone.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

RANGES_M = (30.0, 700.0, 4_000.0, 25_000.0)
# Mean distances in a square of side 1: from its centre, and between two of its points.
CENTRE_TO_POINT = 0.38
POINT_TO_POINT = 0.52
FIT_ITERATIONS = 25
# How many independent fields a hyperprior is worth.
HYPERPRIOR_WEIGHT = 6.0


@dataclass(frozen=True)
class Distances:
    """The exponential terms between N places and S stations."""

    between: Tensor  # [ranges, N, S]
    own: Tensor  # [ranges]: what is left of a term's variance in a mean over the place's area

    @classmethod
    def of(cls, places_m: Tensor, stations_m: Tensor, size_m: float = 0.0) -> "Distances":
        ranges = places_m.new_tensor(RANGES_M)
        distance = torch.cdist(places_m, stations_m, compute_mode="donot_use_mm_for_euclid_dist")
        distance = distance.hypot(ranges.new_tensor(CENTRE_TO_POINT * size_m))
        # The cap keeps denormal numbers, which are slow, out of every later product.
        between = (distance / ranges[:, None, None]).clamp_(max=30).neg_().exp_()
        return cls(between, torch.exp(-POINT_TO_POINT * size_m / ranges))


@dataclass(frozen=True)
class Kriged:
    weights: Tensor  # [N, S]
    variance: Tensor  # [N]


@dataclass(frozen=True)
class Kriging:
    variances: Tensor  # [features + ranges]
    features: Tensor  # [S, features]
    inverse: Tensor  # [S, S]

    @classmethod
    def of(cls, variances: Tensor, features: Tensor, distances: Distances, noise: Tensor) -> "Kriging":
        among = covariance(variances, features, features, distances) + noise.diag()
        return cls(variances, features, torch.linalg.inv(among))

    def at(self, features: Tensor, distances: Distances) -> Kriged:
        cross = covariance(self.variances, features, self.features, distances)
        weights = cross @ self.inverse
        own = torch.cat([features**2, distances.own.expand(len(features), -1)], 1) @ self.variances
        return Kriged(weights, (own - torch.linalg.vecdot(weights, cross)).clamp(min=0))

    def leaving_out(self) -> Kriged:
        """Each station from the others."""
        precision = self.inverse.diagonal()
        return Kriged(-(self.inverse / precision[:, None]).fill_diagonal_(0), 1 / precision)


def covariance(variances: Tensor, left: Tensor, right: Tensor, distances: Distances) -> Tensor:
    """[N, S] from the features of N places and of S stations."""
    linear, exponential = variances.split([left.shape[1], len(RANGES_M)])
    return torch.tensordot(exponential, distances.between, 1).addmm_(left * linear, right.T)


def fit_variances(
    scatter: Tensor, fields: float, typical: Tensor, features: Tensor, distances: Distances, noise: Tensor
) -> Tensor:
    """The most probable variances given the mean outer product [S, S] of some independent fields.

    Each has an inverse-gamma hyperprior around `typical`. The update is minorisation-maximisation.
    """

    def traces(matrix: Tensor) -> Tensor:
        return torch.cat([((matrix @ features) * features).sum(0), torch.tensordot(distances.between, matrix, 2)])

    variances = typical
    for _ in range(FIT_ITERATIONS):
        inverse = Kriging.of(variances, features, distances, noise).inverse
        seen = fields * variances * traces(inverse @ scatter @ inverse) + HYPERPRIOR_WEIGHT * typical / variances
        expected = fields * variances * traces(inverse) + HYPERPRIOR_WEIGHT
        variances = variances * (seen / expected).sqrt()
    return variances
