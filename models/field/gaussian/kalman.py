"""The exact posterior of a sum of autoregressions, in time linear in the hours.

Each of J first-order autoregressions has its own covariance across C channels, and their sum is seen through white
noise. B is a batch of windows of T hours. The symbols are those of Durbin and Koopman (2012), sections 4.3 to 4.5.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Smoothed:
    u: Tensor  # [B, T, C]: the inverse covariance of the readings times the readings; 0 where there is none
    D: Tensor  # [B, hours, C]: the diagonal of that inverse
    V: Tensor  # [B, hours, C, C]: the covariance of the sum, without the white noise


@dataclass(frozen=True)
class Autoregressions:
    timescales_h: Sequence[float]
    covariance: Tensor  # [J, B or 1, C, C]

    def autocorrelations(self, hours: int) -> Tensor:
        """[J, T, T]"""
        hour = torch.arange(hours).to(self.covariance)
        return torch.exp(-(hour[:, None] - hour).abs() / hour.new_tensor(self.timescales_h)[:, None, None])

    def components(self, u: Tensor, hours: slice) -> Tensor:
        """The posterior mean at each timescale, [J, B, hours, C]."""
        return self.autocorrelations(u.shape[1])[:, None, hours] @ u @ self.covariance

    def smooth(self, y: Tensor, H: Tensor, hours: slice) -> Smoothed:
        """`y` is [B, T, C] with NaN for no reading, and `H` its noise's variance. Variances are for `hours` only."""
        (B, T, C), J = y.shape, len(self.covariance)
        seen, wanted = y.isfinite().to(y), range(T)[hours]
        # The newest window ends in hours that have no reading yet, and those tell nothing of the earlier ones.
        end = max(wanted.stop, int((seen.amax((0, 2)) * torch.arange(1, T + 1).to(y)).max()))
        y, H = y.nan_to_num()[..., None], torch.where(seen > 0, H, 1.0)
        decay = torch.exp(-1 / y.new_tensor(self.timescales_h)).repeat_interleave(C)[:, None]
        decay_both = decay * decay.T
        stationary = torch.stack([torch.block_diag(*each) for each in self.covariance.unbind(1)])
        Q = (1 - decay_both) * stationary

        def Z(x: Tensor) -> Tensor:
            """Sums the rows of [B, J·C, any] over the timescales."""
            return x.view(B, J, C, -1).sum(1)

        a, P, steps = y.new_zeros(B, J * C, 1), stationary.expand(B, -1, -1).clone(), []
        for y_t, mask, H_t in zip(*(x[:, :end].unbind(1) for x in (y, seen, H)), strict=True):
            PZ = Z(P).mT
            ZPZ, both = PZ.mT.view(B, C, J, C).sum(2), mask[:, :, None] * mask[:, None]
            root = torch.linalg.cholesky_ex(torch.addcmul(H_t.diag_embed(), ZPZ, both), upper=True).L
            F_inverse = torch.cholesky_inverse(root, upper=True) * both
            # The book's K includes the transition, which is applied apart here.
            K, v = PZ @ F_inverse, y_t - Z(a)
            steps.append((PZ, ZPZ, F_inverse, K, F_inverse @ v))
            a = decay * torch.baddbmm(a, K, v)
            P.baddbmm_(K, PZ.mT, alpha=-1)
            # Rounding errors in the antisymmetric part would grow from step to step.
            torch.addcmul(Q, decay_both, P + P.mT, value=0.5, out=P)

        r, N = torch.zeros_like(a), torch.zeros_like(P)
        u, D, V = y.new_zeros(B, T, C), y.new_empty(B, len(wanted), C), y.new_empty(B, len(wanted), C, C)
        for t in reversed(range(end)):
            PZ, ZPZ, F_inverse, K, scaled_v = steps.pop()
            r = decay * r
            u_t = torch.baddbmm(scaled_v.mT, r.mT, K, alpha=-1).mT
            u[:, t] = u_t[..., 0]
            r.view(B, J, C, 1).add_(u_t[:, None])
            if not wanted or t < wanted.start:
                continue
            NK = N.mul_(decay_both) @ K
            D_t = torch.baddbmm(F_inverse, K.mT, NK)
            change = torch.add(NK.view(B, J, C, C), D_t[:, None], alpha=-0.5).flatten(1, 2)
            N.view(B, -1, J, C).sub_(change[:, :, None])
            N.view(B, J, C, -1).sub_(change.mT.contiguous()[:, None])
            if t in wanted:
                D[:, t - wanted.start] = D_t.diagonal(dim1=1, dim2=2)
                V[:, t - wanted.start] = torch.baddbmm(ZPZ, PZ.mT, N @ PZ, alpha=-1)
        return Smoothed(u, D, V)

    def complete(self, y: Tensor, H: Tensor, generator: torch.Generator) -> Tensor:
        """The readings with their gaps filled by one draw from the posterior (Matheron's rule)."""
        white = torch.randn(len(self.covariance) + 1, *y.shape, generator=generator).to(y)
        in_time, across = (torch.linalg.cholesky(x) for x in (self.autocorrelations(y.shape[1]), self.covariance))
        draw = (in_time[:, None] @ white[1:] @ across.mT).sum(0) + white[0] * H.sqrt()
        u = self.smooth(y - draw, H, slice(0)).u
        return torch.where(y.isnan(), draw + self.components(u, slice(None)).sum(0), y)
