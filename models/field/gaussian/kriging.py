"""From values at S known places to any other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.field.gaussian.kernel import Kernel, Support

FIT_ITERATIONS = 20
# How many independent fields a hyperprior is worth.
HYPERPRIOR_WEIGHT = 6.0
# Added to a diagonal, since stations at one spot would make it singular.
JITTER = 1e-5
# Bounds memory.
ROWS_AT_ONCE = 256
# With more known places, inverting takes longer than a map does.
INVERTED = 512


@dataclass(frozen=True)
class Kriged:
    weights: Tensor  # [N, S]
    variance: Tensor  # [N]


@dataclass(frozen=True)
class Kriging:
    kernel: Kernel
    known: Support
    root: Tensor  # [S, S]: Cholesky's, of the covariance

    @classmethod
    def of(cls, kernel: Kernel, known: Support, noise: Tensor) -> "Kriging":
        return cls.several([kernel], known, [noise])[0]

    @classmethod
    def several(cls, kernels: Sequence[Kernel], known: Support, noises: Sequence[Tensor]) -> list["Kriging"]:
        """Together, they work out each decay with distance once."""
        if (count := len(known.xy_m)) <= ROWS_AT_ONCE:
            covariances = [kernel.covariance(known, known) for kernel in kernels]
        else:
            # Cholesky's method reads only the lower triangle, and works in place where columns are contiguous.
            covariances = [known.xy_m.new_zeros(count, count).T for _ in kernels]
            for first in range(0, count, ROWS_AT_ONCE):
                some = slice(first, first + ROWS_AT_ONCE)
                columns, rows = known[some], known[first:]
                for kernel, covariance in zip(kernels, covariances, strict=True):
                    covariance[first:, some] = kernel.covariance(columns, rows).T
        for covariance, noise in zip(covariances, noises, strict=True):
            covariance.diagonal().add_(noise)
        roots = (torch.linalg.cholesky(x, out=x if count > ROWS_AT_ONCE else None) for x in covariances)
        return [cls(kernel, known, root) for kernel, root in zip(kernels, roots, strict=True)]

    @cached_property
    def inverse(self) -> Tensor:
        return torch.cholesky_inverse(self.root)

    def at(self, support: Support) -> Kriged:
        cross = self.kernel.covariance(support, self.known)
        is_large = len(self.root) > INVERTED
        weights = torch.cholesky_solve(cross.T, self.root).T if is_large else cross @ self.inverse
        return Kriged(weights, (self.kernel.diagonal(support) - torch.linalg.vecdot(weights, cross)).clamp(min=0))

    def leaving_out(self) -> Kriged:
        """Each known place from the others."""
        precision = self.inverse.diagonal()
        return Kriged(-(self.inverse / precision[:, None]).fill_diagonal_(0), 1 / precision)


def fit_variances(usual: Kernel, known: Support, noise: Tensor, scatter: Tensor, fields: float) -> Tensor:
    """The most probable variances given the mean outer product [S, S] of some independent fields."""
    design, decays = usual.design(known), usual.shapes(known, known).flatten(1)
    own, slopes = noise.diag(), design.shape[1]

    def traces(matrix: Tensor) -> Tensor:
        return torch.cat([((matrix @ design) * design).sum(0), decays @ matrix.flatten()])

    def seen_and_expected(variances: Tensor) -> tuple[Tensor, Tensor]:
        covariance = own.addmm(design * variances[:slopes], design.T).add_((variances[slopes:] @ decays).view_as(own))
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
        return fields * traces(inverse @ scatter @ inverse), fields * traces(inverse)

    return most_probable(usual.variances, seen_and_expected, FIT_ITERATIONS)


def most_probable(usual: Tensor, traces: Callable[[Tensor], tuple[Tensor, Tensor]], iterations: int) -> Tensor:
    """Variances with log-normal hyperpriors around the usual ones, by damped Fisher scoring of their logarithms.

    For each term's shape A, `traces` gives tr(K⁻¹ S K⁻¹ A) and tr(K⁻¹ A), with S the sum of the fields' outer products.
    """
    variances = usual
    for _ in range(iterations):
        seen, expected = (variances * x for x in traces(variances))
        slope = seen - expected - HYPERPRIOR_WEIGHT * (variances / usual).log()
        variances = variances * (slope / (torch.maximum(seen, expected) + HYPERPRIOR_WEIGHT)).clamp(-1, 1).exp()
    return variances


def fuse(proposal: Tensor, measured: Tensor, proposal_var: Tensor | float, measured_var: Tensor | float) -> Tensor:
    """Precision-weighted mean of a proposal and a reading (STGPD, eq. 11)."""
    gain = proposal_var / (proposal_var + measured_var)
    return proposal + gain * (measured - proposal)
