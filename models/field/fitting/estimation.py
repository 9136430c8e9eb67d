"""Fits the prior to a history: levels, daily profiles, covariances, and what those say of places in general."""

from dataclasses import replace

import numpy as np
import torch

from models import missing
from models.field.fitting import blocks, covariances, crowds, newcomers
from models.field.gaussian.kriging import JITTER, Kriging, fit_variances
from models.field.inputs import History
from models.field.prior import levels
from models.field.prior.background import DAY_TYPES, SLOTS, slots
from models.field.prior.hyperprior import Hyperprior
from models.field.prior.parameters import Prior
from models.field.sensors.screening import calibrated, screen
from models.missing import Floats, Integers

# Bounds the work of a round: the stretches times the sum of the blocks' squared sizes.
QUICK_WORK = 150_000
# An anomaly gives one independent field in twice its timescale and this many hours, and a profile one in so many days.
# However long the history, a few stations show only so much of what other places are like.
FIELD_H, MOST_FIELDS = 12, 12.0
PROFILE_FIELD_DAYS, MOST_PROFILE_FIELDS = 14, 4.0
# A station is unusual where it strays from the others by more than this many times the usual variance.
UNUSUAL = 3.0
# How many days of readings halve the shrinkage of a profile.
CITY_PROFILE_DAYS, SITE_PROFILE_DAYS, DAY_TYPE_DAYS = 2.0, 3.0, 6.0


@torch.inference_mode()
def fit(
    hyperprior: Hyperprior, history: History, device: torch.device, work: int = QUICK_WORK, rounds: int = 2
) -> Prior:
    prior = newcomers.adapt(newcomers.blank(hyperprior, history), history)
    if not prior.blocks:
        return prior
    measured, slot = np.flatnonzero(prior.measured.any(0)).tolist(), slots(history)
    for pollutant in measured:
        known = crowds.some_levels(prior.known_levels(history.stations, pollutant))
        attention = levels.attend(known)
        factors = levels.fit_range_factors(known, attention)[:-1]
        prior = prior.with_pollutants(pollutant, attention=attention, range_factors=factors)

    anomaly = screen(prior, history.stations, calibrated(prior, history), slot, fitting=True).ordinary
    prior = _with_profiles(prior, history, anomaly)
    anomaly = anomaly - prior.sites.profile[slot]
    stretches, generator = covariances.stretches(anomaly, prior, work), torch.Generator().manual_seed(0)
    hours = np.isfinite(stretches).any(2).sum((0, 1))
    every = prior.blocks
    prior = replace(prior, blocks=crowds.some_blocks(prior) if work <= QUICK_WORK else every)
    for _ in range(rounds if len(stretches) else 0):
        prior = covariances.refit(prior, stretches, device, generator)
        for pollutant in measured:
            prior = _with_kernels(prior, history, pollutant, hours[pollutant])
    prior = crowds.with_other_blocks(prior, every, anomaly, history.stations.low_cost)
    return replace(prior, correlation=_local_correlation(anomaly))


def _profile(series: Floats, history: History, days: float) -> Floats:
    """[SLOTS, ...]: the mean by hour of day, plus what each type of day adds, both shrunk towards 0."""

    def shrunk_means(values: Floats, group: Integers, groups: int, prior_days: float) -> Floats:
        members = (group == np.arange(groups)[:, None]) * newcomers.recency(len(values))
        count = np.tensordot(members, np.isfinite(values), 1)
        return np.tensordot(members, np.nan_to_num(values), 1) / (count + prior_days)

    daily = shrunk_means(series, history.local_hour, 24, days)
    by_type = shrunk_means(series - daily[history.local_hour], slots(history), SLOTS, DAY_TYPE_DAYS)
    return np.concatenate([daily] * DAY_TYPES) + by_type


def _with_profiles(prior: Prior, history: History, anomaly: Floats) -> Prior:
    city = missing.mean(anomaly, 1)
    shared = _profile(city, history, CITY_PROFILE_DAYS)
    own = shared[:, None] + _profile(anomaly - city[:, None], history, SITE_PROFILE_DAYS)
    prior = replace(prior.with_pollutants(..., profile=shared.T), sites=replace(prior.sites, profile=own))
    for pollutant in np.flatnonzero(prior.measured.any(0)).tolist():
        index = prior.measuring(pollutant)
        # A short record shrinks the profiles, which says nothing of how alike they are.
        fields = min(np.isfinite(city[:, pollutant]).sum() / 24 / PROFILE_FIELD_DAYS, MOST_PROFILE_FIELDS)
        fitted = []
        for group in blocks.evenly(index, prior.xy_m, crowds.GROUP) if len(index) > blocks.CROWD else [index]:
            scatter = own[:, group, pollutant].T @ own[:, group, pollutant] / SLOTS
            variances, unshared = _fit_kernel(prior, history, group, pollutant, -1, scatter, fields)
            fitted.append((variances, group, unshared))
        prior = prior.with_pollutants((pollutant, -1), variances=np.mean([each[0] for each in fitted], 0))
        for _, group, unshared in fitted:
            prior = replace(prior, sites=prior.sites.having((-1, group, pollutant), unshared=unshared))
    return prior


def _with_kernels(prior: Prior, history: History, pollutant: int, hours: int) -> Prior:
    fields = np.minimum(hours / (FIELD_H + 2 * np.array(prior.hyperprior.timescales_h)), MOST_FIELDS)
    sites, fitted = prior.sites, []
    for block in (block for block in prior.blocks if pollutant in block.pollutant):
        own = block.pollutant == pollutant
        station, core, scatters = block.station[own], block.core[own], block.covariance[:, own][:, :, own]
        parts = [_fit_kernel(prior, history, station, pollutant, j, scatters[j], n) for j, n in enumerate(fields)]
        variances, unshared = map(np.array, zip(*parts, strict=True))
        sites = sites.having((slice(-1), station[core], pollutant), unshared=unshared[:, core])
        fitted.append(variances)
    reference = crowds.cores(prior)[:, pollutant] & ~history.stations.low_cost
    white = np.median(np.r_[sites.white[reference, pollutant], prior.hyperprior.white_variance])
    prior = replace(prior, sites=sites).with_pollutants((pollutant, slice(-1)), variances=np.mean(fitted, 0))
    return prior.with_pollutants(pollutant, white=white)


def _fit_kernel(
    prior: Prior, history: History, station: Integers, pollutant: int, part: int, scatter: Floats, fields: float
) -> tuple[Floats, Floats]:
    """The variances of a part's terms, and what is set aside as unshared because only one station does it."""
    support, seen = prior.channel_support(station, pollutant), torch.tensor(scatter)
    unshared = torch.tensor(prior.sites.unshared[part, station, pollutant])
    noise = unshared + JITTER
    if len(station) > 2:
        others = Kriging.of(prior.kernel(prior.pollutants.variances[pollutant, part]), support, noise).leaving_out()
        residual = torch.eye(len(station)) - others.weights
        # Beside reference stations, whatever a low-cost sensor adds is its own. What most stations do is not unusual.
        low_cost = history.stations.low_cost[station]
        trusted, strays, model = (
            ~low_cost | low_cost.all(),
            (residual @ seen * residual).sum(1),
            others.variance - noise,
        )
        typical = (strays / model)[torch.tensor(trusted)].median().clamp(min=1)
        noise = unshared = (strays - torch.tensor(np.where(trusted, UNUSUAL, 1)) * typical * model).clamp(min=JITTER)
    name, shift = prior.pollutant_names[pollutant], prior.pollutants.shift[pollutant]
    usual = prior.kernel(prior.hyperprior.anomaly_variances(name, shift)[part])
    return fit_variances(usual, support, noise, seen, fields).numpy(), unshared.numpy()


def _local_correlation(anomaly: Floats) -> Floats:
    local = np.nan_to_num(anomaly - missing.mean(anomaly, 1)[:, None]).reshape(-1, anomaly.shape[-1])
    scatter = local.T @ local + np.eye(local.shape[1])
    return scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal()))
