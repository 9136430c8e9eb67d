"""Follows each sensor's noise from hour to hour.

Restless air and a noisy sensor both make a series rough, but air keeps part of each step and noise none. A bank of
local-level filters, one for each restlessness and each noise, gives every hour's likelihood. A hidden Markov chain, in
which air changes its mood daily and a sensor seldom, then says which held when.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from models.field.prior.parameters import Prior
from models.missing import Floats

# The air's variance as a multiple of its usual one, and how often each holds.
RESTLESSNESS = np.array([0.3, 1, 3, 10, 60], np.float32)
RESTLESS_SHARES = np.array([0.4, 0.4, 0.15, 0.04, 0.01], np.float32)
MOOD_H = 8
# Standard deviations, as multiples of a pollutant's shift.
NOISES = np.r_[0, 0.2 * 1.45 ** np.arange(10)].astype(np.float32)
NOISY_SHARE = 1e-2
# Sensors go noisy together. Beside what the others do, NOISY_SHARE counts as this many of them.
USUAL_SENSORS = 4
# Less likely noise is taken to be none.
LEAST_CHANCE = 0.1
NOISE_LASTS_H = 2_000
LEVEL_H = 9
LEAST_LEVEL = 0.4
# A series is looked at only if the hours' zigzag somewhere is this many times the usual.
WORTH_A_LOOK, LOOK_H = 1.2, 24
SERIES_AT_ONCE = 500


def follow(prior: Prior, readings: Floats, background: Floats, declared: Floats) -> tuple[Floats, Floats]:
    """For readings [..., T, S, P]: the noise in µg/m³ that is neither declared nor usual, and the chance of any."""
    usual = np.exp(background)
    ratio = (readings + prior.pollutants.shift) / usual
    level = np.fmax(running_mean(ratio), LEAST_LEVEL) ** 2
    step, white = (x * level for x in _usual_roughness(prior))
    given, unit = (declared / usual) ** 2, (prior.pollutants.shift / usual) ** 2

    series = [np.moveaxis(x, -3, -1) for x in (ratio, step, white, given, unit)]
    zigzag = np.abs(np.diff(ratio, axis=-3)) / np.sqrt(step + 2 * (white + given))[..., 1:, :, :]
    chosen = np.nonzero((running_mean(np.minimum(zigzag, 3), LOOK_H) > WORTH_A_LOOK * np.sqrt(2 / np.pi)).any(-3))
    odds, squared = np.zeros((2, *series[0].shape))
    for start in range(0, len(chosen[0]), SERIES_AT_ONCE):
        some = tuple(index[start : start + SERIES_AT_ONCE] for index in chosen)
        odds[some], squared[some] = _infer(*(x[some].T[:, None, None].astype(np.float32, order="C") for x in series))

    alone, reporting = odds / (1 + odds), np.isfinite(series[0]).any(-1, keepdims=True)
    others, count = alone.sum((-3, -2), keepdims=True) - alone, reporting.sum((-3, -2), keepdims=True) - 1
    odds *= (USUAL_SENSORS + others / NOISY_SHARE) / (USUAL_SENSORS + (count - others).clip(0))
    chance, squared = (np.moveaxis(x, -1, -3) for x in (odds / (1 + odds), squared))
    return np.sqrt(squared * (chance - LEAST_CHANCE).clip(0) / (1 - LEAST_CHANCE)) * prior.pollutants.shift, chance


def _usual_roughness(prior: Prior) -> tuple[Floats, Floats]:
    """[S, P]: the step and white variances of the random walk with the prior's variogram at one and two hours."""
    variogram, lags = np.zeros((2, *prior.measured.shape)), np.array([[1], [2]])
    renewed = 1 - np.exp(-lags / np.array(prior.hyperprior.timescales_h))
    for block in prior.blocks:
        variances = block.covariance.diagonal(axis1=1, axis2=2)[:, block.core]
        variogram[:, block.station[block.core], block.pollutant[block.core]] = renewed @ variances
    step = 2 * (variogram[1] - variogram[0])
    return step, (prior.sites.white + variogram[0] - step / 2).clip(0)


def running_mean(values: Floats, hours: int = LEVEL_H) -> Floats:
    total, count = (uniform_filter1d(x, hours, -3) for x in (np.nan_to_num(values), np.isfinite(values) * 1.0))
    return total / np.maximum(count, 1e-6)


def _infer(y: Floats, step: Floats, white: Floats, given: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """The odds of noise and its mean square if any, each [series, T], from arrays [T, 1, 1, series]."""
    seen, y, restless = np.isfinite(y), np.nan_to_num(y), RESTLESSNESS[:, None, None]
    Q, H = restless * step, restless * white + given + NOISES[:, None] ** 2 * unit
    a, P, v, F = np.zeros_like(H[0]), np.full_like(H[0], 1e4), np.empty_like(H), np.empty_like(H)
    for t in range(len(y)):
        P += Q[t]
        v[t], F[t] = y[t] - a, P + H[t]
        K = seen[t] * P / F[t]
        a += K * v[t]
        P = np.where(seen[t], K * H[t], P)
    fit = seen * (v**2 / F + np.log(F))
    likelihood = np.exp(-0.5 * (fit - fit.min((1, 2), keepdims=True)).clip(max=40)).reshape(len(y), -1, y.shape[-1])

    noisy = np.r_[1 - NOISY_SHARE, np.full(len(NOISES) - 1, NOISY_SHARE / (len(NOISES) - 1))]
    # Noise that has begun may end or change as readily as it began.
    redrawn = np.where(np.arange(len(NOISES))[:, None] == 0, noisy, 1 / len(NOISES))
    chain = np.kron(_chain(RESTLESS_SHARES, MOOD_H), _chain(redrawn, NOISE_LASTS_H)).astype(np.float32)
    posterior, belief = np.empty_like(likelihood), np.kron(RESTLESS_SHARES, noisy).astype(np.float32)[:, None]
    for t in range(len(y)):
        belief = belief * likelihood[t]
        posterior[t] = belief = belief / belief.sum(0)
        belief = chain.T @ belief
    later = np.ones_like(belief)
    for t in reversed(range(len(y))):
        posterior[t] *= later
        later = chain @ (later * likelihood[t])
        later /= later.sum(0)

    of_noise = posterior.reshape(H.shape).sum(1).astype(float) + 1e-30
    some = of_noise[:, 1:].sum(1)
    return (some / of_noise[:, 0]).T, (NOISES**2 @ of_noise / some).T


def _chain(redrawn: Floats, lasts_h: float) -> Floats:
    return (1 - 1 / lasts_h) * np.eye(redrawn.shape[-1]) + redrawn / lasts_h
