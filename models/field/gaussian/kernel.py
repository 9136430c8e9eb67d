"""Covariance in space, as a sum of named terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import exp, hypot

import torch
from torch import Tensor

# Mean distances in a square of side 1: from its centre, and between two of its points.
CENTRE_TO_POINT = 0.38
POINT_TO_POINT = 0.52


@dataclass(frozen=True)
class Term:
    """exp(-distance / range) or, without a range, an unknown slope on the feature of the same name.

    Where a support has a feature of a ranged term's name, that is the term's amplitude.
    """

    name: str
    range_m: float | None = None


@dataclass(frozen=True, eq=False)
class Support:
    """Where a field is read: at N points, or as the means over squares around them."""

    xy_m: Tensor  # [N, 2]
    size_m: float = 0.0
    features: Mapping[str, Tensor] = field(default_factory=dict)  # each [N]
    _decays: dict[object, Tensor] = field(default_factory=dict)  # shared by all kernels on these positions

    def __getitem__(self, index: Tensor | slice) -> "Support":
        return Support(self.xy_m[index], self.size_m, {name: x[index] for name, x in self.features.items()})

    def having(self, features: Mapping[str, Tensor]) -> "Support":
        return replace(self, features=features)

    def retained(self, range_m: float) -> float:
        """The share of an exponential term's variance that is left in a mean over the square."""
        return exp(-POINT_TO_POINT * self.size_m / range_m)

    def decays(self, other: "Support", ranges_m: tuple[float, ...]) -> Tensor:
        """[ranges, N, M]"""
        if (key := (other.xy_m, other.size_m, ranges_m)) not in self._decays:
            distance = torch.cdist(self.xy_m, other.xy_m, compute_mode="donot_use_mm_for_euclid_dist")
            if blur_m := CENTRE_TO_POINT * hypot(self.size_m, other.size_m):
                distance.square_().add_(blur_m**2).sqrt_()
            # The cap keeps denormal numbers, which are slow, out of every later product.
            self._decays[key] = (distance * (-1 / distance.new_tensor(ranges_m))[:, None, None]).clamp_(min=-30).exp_()
        return self._decays[key]


@dataclass(frozen=True, eq=False)
class Kernel:
    terms: tuple[Term, ...]  # the slopes first
    variances: Tensor  # [terms]

    def __getitem__(self, name: str) -> Tensor:
        return self.variances[[term.name for term in self.terms].index(name)]

    @cached_property
    def ranges_m(self) -> tuple[float, ...]:
        return tuple(term.range_m for term in self.terms if term.range_m)

    @cached_property
    def split(self) -> tuple[Tensor, ...]:
        """The variances of the slopes, and those of the ranges."""
        return self.variances.tensor_split([len(self.terms) - len(self.ranges_m)])

    def design(self, support: Support) -> Tensor:
        """[N, slopes]"""
        return torch.stack([support.features[term.name] for term in self.terms if not term.range_m], 1)

    def covariance(self, a: Support, b: Support) -> Tensor:
        """[N, M]"""
        return self.ranged(a, b).addmm_(self.design(a) * self.split[0], self.design(b).T)

    def ranged(self, a: Support, b: Support) -> Tensor:
        """[N, M]: without the slopes. Terms of one range share their decay, also with other kernels."""
        distinct, plain, varying = self._by_range
        decays, names = a.decays(b, distinct), [name for name in varying if name in a.features]
        total = torch.tensordot(plain - sum(varying[name] for name in names), decays, 1)
        for name in names:
            at = int(varying[name].argmax())
            total.addcmul_(decays[at], (varying[name][at] * a.features[name]).outer(b.features[name]))
        return total

    @cached_property
    def _by_range(self) -> tuple[tuple[float, ...], Tensor, dict[str, Tensor]]:
        """The distinct ranges, the variance at each, and every term's share of that."""
        distinct, variances = tuple(dict.fromkeys(self.ranges_m)), self.split[1]
        shares = variances[:, None] * variances.new_tensor([[r == each for each in distinct] for r in self.ranges_m])
        return distinct, shares.sum(0), dict(zip((t.name for t in self.terms if t.range_m), shares, strict=True))

    def shapes(self, a: Support, b: Support) -> Tensor:
        """[ranges, N, M]: each ranged term at unit variance."""
        decays, ours, theirs = a.decays(b, self.ranges_m), self.amplitudes(a), self.amplitudes(b)
        return decays if ours is None or theirs is None else (decays * ours[..., None]).mul_(theirs[:, None])

    def amplitudes(self, support: Support) -> Tensor | None:
        """[ranges, N], or None if all are 1."""
        names, features = [term.name for term in self.terms if term.range_m], support.features
        if not any(name in features for name in names):
            return None
        return torch.stack([features.get(name, torch.ones_like(support.xy_m[:, 0])) for name in names])

    def diagonal(self, a: Support) -> Tensor:
        return self.design(a) ** 2 @ self.split[0] + self.ranged_diagonal(a)

    def ranged_diagonal(self, a: Support) -> Tensor:
        ranges, amplitudes = self.split[1], self.amplitudes(a)
        kept = ranges * ranges.new_tensor([a.retained(r) for r in self.ranges_m])
        return kept.sum() if amplitudes is None else kept @ amplitudes**2
