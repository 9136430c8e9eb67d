"""Fits the Gaussian prior to a history.

The cosine transform makes the hours of a stretch nearly independent, so the likelihood needs only one scatter matrix
for each band of frequencies (Whittle's approximation), however long the history. Gaps are filled by posterior draws
between rounds (stochastic EM).
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor

from models.field import adaptation, kalman, kriging, levels, sensors, typical
from models.field.adaptation import CPU
from models.field.blocks import Block
from models.field.inputs import Floats, History
from models.field.kriging import Distances, Kriging
from models.field.prior import DAY_TYPES, SCALES, SLOTS, Prior, anomaly_features, logged, screen, slots

STRETCH_H = 96
BAND_EDGES = (0, 1, 2, 4, 7, 12, 20, 34, 58, STRETCH_H)
# Bounds the work of a round: the stretches times the sum of the blocks' squared sizes.
QUICK_WORK = 150_000
LEAST_STRETCHES = 4
ITERATIONS = 8
# How many observations the covariance that follows from the places alone is worth, besides one for each channel.
SHRINKAGE = 10.0
# However long the history, a few stations show only so much of what other places are like.
MOST_FIELDS = 12.0
# A station is unusual where it strays from the others by more than this many times the usual variance.
UNUSUAL = 3.0
# How many days of readings halve the shrinkage of a profile.
CITY_PROFILE_DAYS, SITE_PROFILE_DAYS, DAY_TYPE_DAYS = 2.0, 3.0, 6.0


def fit(history: History, device: torch.device, work: int = QUICK_WORK, rounds: int = 2) -> Prior:
    prior = adaptation.adapt(adaptation.blank(history.pollutants), history)
    if not prior.blocks:
        return prior
    for pollutant in np.flatnonzero(prior.measured.any(0)).tolist():
        known = prior.known_levels(history.stations, pollutant, CPU)
        prior.pollutants.attention[pollutant] = attention = levels.attend(known)
        prior.pollutants.range_factors[pollutant] = levels.fit_range_factors(known, attention)

    values, slot = logged(history, prior.pollutants.shift, prior.sites.calibration), slots(history)
    anomaly = screen(prior, history.stations, values, slot).believed
    _fit_profiles(prior, history, anomaly)
    stretches = _stretches(anomaly - prior.sites.profile[slot], prior, work)
    generator = torch.Generator().manual_seed(0)
    for _ in range(rounds if len(stretches) else 0):
        prior = replace(prior, blocks=tuple(_fit_block(prior, b, stretches, device, generator) for b in prior.blocks))
        _fit_kernels(prior, history, np.isfinite(stretches).any(2).sum((0, 1)))
    return replace(prior, correlation=_local_correlation(anomaly - prior.sites.profile[slot]))


def _profile(series: Floats, history: History, days: float) -> Floats:
    """[SLOTS, ...]: the mean by hour of day, plus what each type of day adds, both shrunk towards 0."""

    def shrunk_means(values: Floats, group: np.ndarray, groups: int, prior_days: float) -> Floats:
        members = (group == np.arange(groups)[:, None]) * adaptation.recency(len(values))
        count = np.tensordot(members, np.isfinite(values), 1)
        return np.tensordot(members, np.nan_to_num(values), 1) / (count + prior_days)

    daily = shrunk_means(series, history.local_hour, 24, days)
    by_type = shrunk_means(series - daily[history.local_hour], slots(history), SLOTS, DAY_TYPE_DAYS)
    return np.concatenate([daily] * DAY_TYPES) + by_type


def _fit_profiles(prior: Prior, history: History, anomaly: Floats) -> None:
    city = sensors.mean_of_known(anomaly, 1)
    own = _profile(anomaly - city[:, None], history, SITE_PROFILE_DAYS)
    prior.pollutants.profile[:] = _profile(city, history, CITY_PROFILE_DAYS).T
    prior.sites.profile[:] = prior.pollutants.profile.T[:, None] + own
    for pollutant in np.flatnonzero(prior.measured.any(0)).tolist():
        index = prior.measuring(pollutant)
        profile = torch.tensor(prior.sites.profile[:, index, pollutant])
        # A short record shrinks the profiles, which says nothing of how alike they are.
        days = np.isfinite(city[:, pollutant]).sum() / 24
        scatter, fields = profile.T @ profile / SLOTS, min(days / 14, 4.0)
        prior.pollutants.variances[pollutant, SCALES] = _fit_kernel(
            prior, history, index, pollutant, SCALES, scatter, fields
        )


def _stretches(anomaly: Floats, prior: Prior, work: int) -> Floats:
    """[stretches, STRETCH_H, S, P], spread evenly over those that have a fair share of readings."""
    padding = np.full((-len(anomaly) % STRETCH_H, *anomaly.shape[1:]), np.nan)
    stretches = np.concatenate([padding, anomaly]).reshape(-1, STRETCH_H, *anomaly.shape[1:])
    readings = np.isfinite(stretches).sum((1, 2, 3))
    useful = np.flatnonzero(readings > readings.max() / 10)[::-1]
    affordable = max(LEAST_STRETCHES, work // sum(len(block.core) ** 2 for block in prior.blocks))
    return stretches[useful[np.linspace(0, len(useful) - 1, min(affordable, len(useful))).round().astype(int)]]


@dataclass(frozen=True)
class _Bands:
    count: Tensor  # [bands]: the observations in each
    scatter: Tensor  # [bands, C, C]
    response: Tensor  # [SCALES, bands]: the variance that a unit autoregression has there

    @classmethod
    def of(cls, completed: Tensor, share_measured: float) -> "_Bands":
        transform = completed.new_tensor(dct(np.eye(STRETCH_H), norm="ortho", axis=0))
        sizes = np.diff(BAND_EDGES).tolist()
        bands = [band.flatten(0, 1) for band in (transform @ completed).split(sizes, 1)]
        spectra = (transform @ kalman.autocorrelations(STRETCH_H, completed) * transform).sum(-1)
        return cls(
            share_measured * completed.new_tensor([len(band) for band in bands]),
            torch.stack([band.T @ band / len(band) for band in bands]),
            torch.stack([band.mean(1) for band in spectra.split(sizes, 1)], 1),
        )


def _fit_block(
    prior: Prior, block: Block, stretches: Floats, device: torch.device, generator: torch.Generator
) -> Block:
    """One round of minorisation-maximisation (Zhou et al. 2019), shrunk towards the usual covariance."""
    anomaly = torch.tensor(stretches[..., block.station, block.pollutant], device=device)
    white, covariance = (
        anomaly.new_tensor(x) for x in (prior.sites.white[block.station, block.pollutant], block.covariance)
    )
    completed = kalman.complete(anomaly.float(), white.float().expand_as(anomaly), covariance.float(), generator)
    bands = _Bands.of(completed.double(), float(anomaly.isfinite().double().mean()))

    weight = SHRINKAGE + len(white)
    usual = anomaly.new_tensor(prior.usual_covariance(block.station, block.pollutant))
    usual_white = anomaly.new_tensor(prior.pollutants.white[block.pollutant])
    exposure = bands.response * bands.count
    for _ in range(ITERATIONS):
        inverse = torch.linalg.inv(torch.tensordot(bands.response.T, covariance, 1) + white.diag())
        seen = inverse @ bands.scatter @ inverse
        pull = covariance @ torch.tensordot(exposure, seen, 1) @ covariance + weight * usual
        root = torch.linalg.cholesky(torch.tensordot(exposure, inverse, 1) + weight * torch.linalg.inv(covariance))
        values, vectors = torch.linalg.eigh(root.mT @ pull @ root)
        half = torch.linalg.solve_triangular(root.mT, vectors * values.clamp(min=1e-12)[:, None] ** 0.25, upper=True)
        covariance = half @ half.mT
        seen_white, expected_white = (bands.count @ x.diagonal(dim1=1, dim2=2) for x in (seen, inverse))
        white = ((white**2 * seen_white + SHRINKAGE * usual_white) / (expected_white + SHRINKAGE / white)).sqrt()

    core = block.core
    prior.sites.white[block.station[core], block.pollutant[core]] = white.cpu().numpy()[core]
    return replace(block, covariance=covariance.cpu().numpy())


def _fit_kernels(prior: Prior, history: History, hours: Floats) -> None:
    """What the blocks' covariances say of places in general."""
    for pollutant in np.flatnonzero(prior.measured.any(0)).tolist():
        fitted = []
        for block in prior.blocks:
            own = block.pollutant == pollutant
            if own.any():
                scatters = torch.tensor(block.covariance[:, own][:, :, own])
                fields = np.minimum(hours[pollutant] / (12 + 2 * np.array(kalman.TIMESCALES_H)), MOST_FIELDS)
                station = block.station[own]
                fitted.append(
                    [_fit_kernel(prior, history, station, pollutant, j, scatters[j], fields[j]) for j in range(SCALES)]
                )
        prior.pollutants.variances[pollutant, :SCALES] = np.mean(fitted, 0)
        reference = prior.measured[:, pollutant] & ~history.stations.low_cost
        white = np.r_[prior.sites.white[reference, pollutant], typical.WHITE_VARIANCE]
        prior.pollutants.white[pollutant] = np.median(white)


def _fit_kernel(
    prior: Prior, history: History, station: np.ndarray, pollutant: int, row: int, scatter: Tensor, fields: float
) -> Floats:
    """One row of a pollutant's variances. Sets aside as unshared what only one station does."""
    xy_m = torch.tensor(prior.xy_m[station])
    distances, features = Distances.of(xy_m, xy_m), anomaly_features(torch.tensor(prior.contrast()[station, pollutant]))
    unshared = torch.tensor(prior.sites.unshared[row, station, pollutant]) + 1e-5
    if len(station) > 2:
        current = Kriging.of(torch.tensor(prior.pollutants.variances[pollutant, row]), features, distances, unshared)
        others = current.leaving_out()
        residual = torch.eye(len(station)) - others.weights
        allowed = torch.tensor(np.where(history.stations.low_cost[station], 1, UNUSUAL)) * (others.variance - unshared)
        unshared = ((residual @ scatter * residual).sum(1) - allowed).clamp(min=1e-5)
        prior.sites.unshared[row, station, pollutant] = unshared.numpy()
    usual = xy_m.new_tensor(typical.POLLUTANTS[prior.pollutant_names[pollutant]].anomaly_variances[row])
    return kriging.fit_variances(scatter, fields, usual, features, distances, unshared).numpy()


def _local_correlation(anomaly: Floats) -> Floats:
    local = np.nan_to_num(anomaly - sensors.mean_of_known(anomaly, 1)[:, None]).reshape(-1, anomaly.shape[-1])
    scatter = local.T @ local + np.eye(local.shape[1])
    return scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal()))
