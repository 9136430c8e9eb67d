"""Kriging from thousands of known places to millions, a block of the plane at a time.

Within a block, the covariance with a distant known place is smooth, so it is interpolated between a few nodes. That
with the near ones is exact. A place's numbers depend on its position and size alone.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from cachetools import LRUCache
from torch import Tensor

from models.field.gaussian.kernel import Support
from models.field.gaussian.kriging import Kriging

BLOCK_M, NEAR_M, NODES_A_SIDE = 500.0, 130.0, 4
# Blocks pay if the known places times the squares in a block come to this. A point counts as a square of this side.
WORTH_BLOCKS, POINT_M, WIDEST_M = 10_000, 40.0, 130.0
BLOCKS_AT_ONCE, BLOCKS_KEPT, SQUARES_KEPT = 32, 4_096, 200_000
EXACT_AT_ONCE = 200_000

Key = tuple[int, int, float]


@dataclass(frozen=True)
class _Block:
    """On a basis of the slopes' features, the nodes' weights, and the ranged covariances with the near places."""

    near: Support
    mean: Tensor
    # A quadratic form: the variance less the ranged terms'. What is large has cancelled, so single precision will do.
    variance: Tensor | None


@dataclass(frozen=True, eq=False)
class Blockwise:
    kriging: Kriging
    solved: Tensor  # the inverse times the known values

    def at(self, support: Support, with_variance: bool = True) -> tuple[Tensor, Tensor]:
        """The mean and the variance, which without `with_variance` means nothing."""
        work = len(self.solved) * (BLOCK_M / (support.size_m or POINT_M)) ** 2
        if work >= WORTH_BLOCKS and support.size_m <= WIDEST_M:
            mean, beyond_ranged = self._by_blocks(support, with_variance)
            return mean, (self.kriging.kernel.ranged_diagonal(support) + beyond_ranged).clamp_(min=0)
        if len(self.solved) * len(support.xy_m) > EXACT_AT_ONCE and support.size_m:
            # A region's cells are asked for every hour.
            key = (
                torch.cat([support.xy_m, self.kriging.kernel.design(support)], 1).cpu().numpy().tobytes(),
                support.size_m,
            )
            if key not in self._squares:
                self._squares[key] = self._exactly(support)
            mean, explained = self._squares[key]
        else:
            mean, explained = self._exactly(support)
        return mean, (self.kriging.kernel.diagonal(support) - explained).clamp_(min=0)

    def _exactly(self, support: Support) -> tuple[Tensor, Tensor]:
        kriging, rows = self.kriging, max(256, EXACT_AT_ONCE // (1 + len(self.solved)))
        mean, explained = torch.empty_like(support.xy_m.T)
        for some in (slice(first, first + rows) for first in range(0, len(mean), rows)):
            cross = kriging.kernel.covariance(support if len(mean) <= rows else support[some], kriging.known)
            whitened = torch.linalg.solve_triangular(self._root, cross.T.float(), upper=False)
            mean[some], explained[some] = cross @ self.solved, whitened.square_().sum(0)
        return mean, explained

    def _by_blocks(self, support: Support, with_variance: bool) -> tuple[Tensor, Tensor]:
        kernel, corner = self.kriging.kernel, (support.xy_m / BLOCK_M).floor()
        key, order = (corner[:, 0].long() * 2**32 + corner[:, 1].long()).sort(stable=True)
        ends = key.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()
        corner, steps = corner.index_select(0, order), torch.linspace(0, 1, NODES_A_SIDE, device=order.device)
        amplitudes = {name: x.index_select(0, order) for name, x in support.features.items() if name in self._ranged}
        bare = Support(support.xy_m.index_select(0, order), support.size_m, amplitudes)
        within = (bare.xy_m / BLOCK_M - corner).T.float().contiguous()
        east, north = (1 - (within[:, None] - steps[:, None]).abs_().mul_(NODES_A_SIDE - 1)).relu_()
        slopes = [
            support.features[term.name].float().index_select(0, order) for term in kernel.terms if not term.range_m
        ]
        smooth = torch.cat([torch.stack(slopes), (east[:, None] * north).flatten(0, 1)])
        groups, found = list(map(slice, [0, *ends], ends)), torch.zeros_like(within)
        keys = [(x, y, support.size_m) for x, y in corner[[some.start for some in groups]].long().tolist()]
        for first in range(0, len(groups), BLOCKS_AT_ONCE):
            batch = slice(first, first + BLOCKS_AT_ONCE)
            for some, block in zip(groups[batch], self._blocks(keys[batch], with_variance), strict=True):
                basis = smooth[:, some]
                if len(block.near.xy_m):
                    basis = torch.cat([basis, kernel.ranged(bare[some], block.near).T.float()])
                found[0, some] = block.mean @ basis
                if with_variance and block.variance is not None:
                    found[1, some] = (block.variance @ basis).mul_(basis).sum(0)
        mean, variance = torch.empty_like(found).index_copy_(1, order, found).to(support.xy_m)
        return mean, variance

    def _blocks(self, keys: list[Key], with_variance: bool) -> list[_Block]:
        kept = {key: self._kept[key] for key in keys if key in self._kept}
        found = {key: block for key, block in kept.items() if block.variance is not None or not with_variance}
        if new := [key for key in keys if key not in found]:
            kernel, known = self.kriging.kernel, self.kriging.known
            low_m = known.xy_m.new_tensor(new)[:, None, :2] * BLOCK_M
            steps, origin_m = torch.linspace(0, BLOCK_M, NODES_A_SIDE).to(low_m), low_m[0]
            nodes = Support((low_m - origin_m + torch.cartesian_prod(steps, steps)).flatten(0, 1).float(), new[0][2])
            is_near = ((known.xy_m - low_m - BLOCK_M / 2).abs() < BLOCK_M / 2 + NEAR_M).all(-1)
            reaching = [index for index, range_m in enumerate(kernel.ranges_m) if range_m > NEAR_M / 4]
            decays = nodes.decays(Support((known.xy_m - origin_m).float()), tuple(kernel.ranges_m[i] for i in reaching))
            far = torch.tensordot(kernel.split[1][reaching].float(), decays, 1).unflatten(0, (len(new), -1))
            far = (far * ~is_near[:, None]).double()
            solved_far = far @ self.kriging.inverse if with_variance else far
            for key, mask, own, solved in zip(new, is_near, far, solved_far, strict=True):
                near, variance = mask.nonzero()[:, 0], None
                if with_variance:
                    solved = torch.cat([self._solved_slopes, solved, self.kriging.inverse[near]])
                    variance = -torch.cat([solved @ self._slopes.T, solved @ own.T, solved[:, near]], 1)
                    variance.diagonal()[: len(self._slopes)] += kernel.split[0]
                    variance = variance.float()
                mean = torch.cat([self._coefficients, own @ self.solved, self.solved[near]])
                found[key] = self._kept[key] = _Block(self._bare[near], mean.float(), variance)
        return [found[key] for key in keys]

    @cached_property
    def _slopes(self) -> Tensor:
        return (self.kriging.kernel.design(self.kriging.known) * self.kriging.kernel.split[0]).T

    @cached_property
    def _solved_slopes(self) -> Tensor:
        return self._slopes @ self.kriging.inverse

    @cached_property
    def _coefficients(self) -> Tensor:
        return self._slopes @ self.solved

    @cached_property
    def _root(self) -> Tensor:
        return self.kriging.root.float()

    @cached_property
    def _ranged(self) -> set[str]:
        return {term.name for term in self.kriging.kernel.terms if term.range_m}

    @cached_property
    def _bare(self) -> Support:
        known = self.kriging.known
        return known.having({name: x for name, x in known.features.items() if name in self._ranged})

    @cached_property
    def _kept(self) -> LRUCache[Key, _Block]:
        return LRUCache(BLOCKS_KEPT)

    @cached_property
    def _squares(self) -> LRUCache[object, tuple[Tensor, Tensor]]:
        return LRUCache(SQUARES_KEPT, getsizeof=lambda kept: min(len(kept[0]), SQUARES_KEPT))
