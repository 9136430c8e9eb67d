"""The exact posterior of the stations' anomalies, in time linear in the hours.

A channel is one pollutant at one station. Its anomaly is a sum of J first-order autoregressions, each with its own
covariance across the C channels, seen through white noise. B is a batch of windows of T hours.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

TIMESCALES_H = (1.5, 8.0, 120.0)


@dataclass(frozen=True)
class Smoothed:
    weights: Tensor  # [B, T, C]: the inverse covariance of the readings times the readings; 0 where there is none
    precision: Tensor  # [B, hours, C]: the diagonal of that inverse
    covariance: Tensor  # [B, hours, C, C] of the anomalies, without the white noise


def autocorrelations(hours: int, like: Tensor) -> Tensor:
    """[J, T, T]"""
    hour = torch.arange(hours).to(like)
    return torch.exp(-(hour[:, None] - hour).abs() / like.new_tensor(TIMESCALES_H)[:, None, None])


def components(weights: Tensor, covariance: Tensor, hours: slice) -> Tensor:
    """The posterior mean at each timescale, [J, B, hours, C]."""
    return autocorrelations(weights.shape[1], weights)[:, None, hours] @ weights @ covariance[:, None]


def smooth(anomaly: Tensor, noise: Tensor, covariance: Tensor, hours: slice) -> Smoothed:
    """Durbin and Koopman's disturbance smoother, with variances for `hours` only.

    `anomaly` is [B, T, C] with NaN for no reading, `noise` its variance, and `covariance` is [J, C, C].
    """
    batch, length, channels = anomaly.shape
    scales = len(covariance)
    seen = anomaly.isfinite().to(anomaly)
    anomaly, noise = anomaly.nan_to_num()[..., None], torch.where(seen > 0, noise, 1.0)
    decay = torch.exp(-1 / anomaly.new_tensor(TIMESCALES_H)).repeat_interleave(channels)[:, None]
    decay_both = decay * decay.T
    stationary = torch.block_diag(*covariance)
    renewal = (1 - decay_both) * stationary

    def observe(x: Tensor) -> Tensor:
        """Sums the rows of [B, J·C, any] over the timescales."""
        return x.view(batch, scales, channels, -1).sum(1)

    state, spread = anomaly.new_zeros(batch, scales * channels, 1), stationary.expand(batch, -1, -1).contiguous()
    steps = []
    for reading, mask, variance in zip(anomaly.unbind(1), seen.unbind(1), noise.unbind(1), strict=True):
        cross = observe(spread).mT.contiguous()
        signal, both = observe(cross), mask[:, :, None] * mask[:, None]
        inverse = torch.linalg.inv_ex(torch.addcmul(variance.diag_embed(), signal, both)).inverse * both
        gain, surprise = cross @ inverse, reading - observe(state)
        steps.append((cross, signal, inverse, gain, inverse @ surprise))
        state = decay * torch.baddbmm(state, gain, surprise)
        spread = torch.addcmul(renewal, decay_both, spread.baddbmm_(gain, cross.mT, alpha=-1))
        # Rounding errors in the antisymmetric part would grow from step to step.
        spread = (spread + spread.mT).mul_(0.5)

    wanted = range(length)[hours]
    pull, information = torch.zeros_like(state), torch.zeros_like(spread)
    weights = anomaly.new_empty(batch, length, channels)
    precision = anomaly.new_empty(batch, len(wanted), channels)
    posterior = anomaly.new_empty(batch, len(wanted), channels, channels)
    for hour in reversed(range(length)):
        cross, signal, inverse, gain, scaled_surprise = steps.pop()
        pull = decay * pull
        weight = torch.baddbmm(scaled_surprise, gain.mT, pull, alpha=-1)
        weights[:, hour] = weight[..., 0]
        pull = pull + weight.repeat(1, scales, 1)
        if not wanted or hour < wanted.start:
            continue
        carried = information.mul_(decay_both) @ gain
        own = torch.baddbmm(inverse, gain.mT, carried)
        change = (0.5 * own.repeat(1, scales, 1) - carried).repeat(1, 1, scales)
        information += change + change.mT
        if hour in wanted:
            precision[:, hour - wanted.start] = own.diagonal(dim1=1, dim2=2)
            posterior[:, hour - wanted.start] = torch.baddbmm(signal, cross.mT, information @ cross, alpha=-1)
    return Smoothed(weights, precision, posterior)


def complete(anomaly: Tensor, noise: Tensor, covariance: Tensor, generator: torch.Generator) -> Tensor:
    """The readings with their gaps filled by one draw from the posterior (Matheron's rule)."""
    white = torch.randn(len(covariance) + 1, *anomaly.shape, generator=generator).to(anomaly)
    in_time = torch.linalg.cholesky(autocorrelations(anomaly.shape[1], anomaly))
    draw = (in_time[:, None] @ white[1:] @ torch.linalg.cholesky(covariance).mT[:, None]).sum(0)
    draw += white[0] * noise.sqrt()
    weights = smooth(anomaly - draw, noise, covariance, slice(0)).weights
    return torch.where(anomaly.isnan(), draw + components(weights, covariance, slice(None)).sum(0), anomaly)
