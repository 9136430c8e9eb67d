"""Carries a prior over to today's stations and pollutants, and learns the levels of those it has not met."""

from collections.abc import Callable
from dataclasses import fields, replace

import numpy as np
import torch
from numpy.typing import NDArray

from models.field import blocks, levels, sensors, typical
from models.field.blocks import Block
from models.field.inputs import Floats, History
from models.field.kriging import RANGES_M
from models.field.prior import (
    HUMIDITY,
    IGNORED,
    SCALES,
    SITE_ALONE,
    SLOTS,
    Pollutants,
    Prior,
    Sites,
    logged,
    screen,
    slots,
)

Average = Callable[[Floats, int], Floats]

CPU = torch.device("cpu")
# A station found further than this from where it stood is a new one.
MOVED_M = 30.0
SHIFT_OF_MEDIAN = 0.5
LEAST_SHIFT = 1.0
# Sites drift, so old readings count for less in a level.
LEVEL_HALF_LIFE_H = 365 * 24
# A level this many standard deviations from what the other stations suggest is a sensor's fault.
OUTLYING_LEVEL = 6.0


def blank(names: tuple[str, ...], station_ids: tuple[str, ...] = (), xy_m: Floats | None = None) -> Prior:
    """The prior before any reading."""
    usual = [typical.POLLUTANTS[name] for name in names]
    median, shape = np.array([one.median for one in usual]), (len(station_ids), len(names))
    pollutants = Pollutants(
        shift=SHIFT_OF_MEDIAN * median,
        level=np.log((1 + SHIFT_OF_MEDIAN) * median),
        profile=np.zeros((len(names), SLOTS)),
        attention=np.tile(levels.softmax(levels.RADIUS_LOG_PRIOR), (len(names), 1)),
        range_factors=np.ones((len(names), len(RANGES_M))),
        variances=np.array([one.anomaly_variances for one in usual]),
        white=np.full(len(names), typical.WHITE_VARIANCE),
    )
    sites = Sites(
        level=np.full(shape, np.nan),
        level_noise=np.zeros(shape),
        profile=np.zeros((SLOTS, *shape)),
        unshared=np.zeros((SCALES + 1, *shape)),
        white=np.full(shape, typical.WHITE_VARIANCE),
        calibration=np.stack([np.ones(shape), np.zeros(shape), np.zeros(shape)]),
    )
    return Prior(
        names, station_ids, np.empty((0, 2)) if xy_m is None else xy_m, pollutants, sites, (), np.eye(len(names))
    )


def align(old: Prior, history: History) -> Prior:
    """The prior with the history's stations and pollutants, in their order."""
    new = blank(history.pollutants, history.stations.ids, history.stations.places.xy_m.astype(float))
    station = _positions(old.station_ids, new.station_ids)
    pollutant = _positions(old.pollutant_names, new.pollutant_names)
    kept = np.flatnonzero(station >= 0)
    station[kept[np.linalg.norm(old.xy_m[kept] - new.xy_m[station[kept]], axis=1) > MOVED_M]] = -1
    (from_s,), (from_p,) = np.nonzero(station >= 0), np.nonzero(pollutant >= 0)
    to_s, to_p = station[from_s], pollutant[from_p]

    for field in fields(Pollutants):
        getattr(new.pollutants, field.name)[to_p] = getattr(old.pollutants, field.name)[from_p]
    for field in fields(Sites):
        known = getattr(old.sites, field.name)[..., from_s[:, None], from_p]
        getattr(new.sites, field.name)[..., to_s[:, None], to_p] = known
    new.correlation[to_p[:, None], to_p] = old.correlation[from_p[:, None], from_p]

    remaining = []
    for block in old.blocks:
        stays = (station[block.station] >= 0) & (pollutant[block.pollutant] >= 0)
        if block.core[stays].any():
            channels = station[block.station[stays]], pollutant[block.pollutant[stays]]
            remaining.append(Block(*channels, block.core[stays], block.covariance[:, stays][:, :, stays]))
    return replace(new, blocks=tuple(remaining))


def newcomers(aligned: Prior, history: History) -> NDArray[np.bool_]:
    """[S, P]: the channels that have readings and that the prior has not met."""
    return np.isfinite(history.readings).any(0) & ~aligned.measured


def adapt(prior: Prior, history: History) -> Prior:
    """The aligned prior, with its newcomers. With any, covariances come from the places alone until the next fit."""
    prior = align(prior, history)
    new = newcomers(prior, history)
    if not new.any():
        return prior
    usual, sites = prior.pollutants, prior.sites
    unmet = np.flatnonzero(new.any(0) & ~prior.measured.any(0)).tolist()
    for pollutant in unmet:
        usual.shift[pollutant] = np.maximum(
            SHIFT_OF_MEDIAN * np.nanmedian(history.readings[..., pollutant]), LEAST_SHIFT
        )
    sites.profile[:, new] = usual.profile.T[:, np.nonzero(new)[1]]
    sites.white[new] = usual.white[np.nonzero(new)[1]]
    calibrated = _calibrate(prior, history, new)

    values, slot = logged(history, usual.shift, sites.calibration), slots(history)
    # Medians first, so that a spell of wild readings stands out from the rest.
    _set_levels(prior, values - sites.profile[slot], new, sensors.median_of_known)
    screened = screen(prior, history.stations, values, slot)
    believed = np.where(np.isnan(screened.believed), np.nan, values)
    hours = np.isfinite(believed).sum(0)
    _set_levels(prior, believed - sites.profile[slot], new & (hours > 0), _recent_mean)

    # A short record leaves a level in doubt, and a noisy sensor's bias is of the order of its noise.
    noise = np.nan_to_num(history.stations.noise)[:, None] / np.exp(sites.level)
    doubt = 0.005 / (1 + hours / 500) + 0.015 / (1 + hours / 12) + noise**2
    sites.level_noise[new] = np.where(calibrated | (hours == 0), IGNORED, doubt)[new]
    for pollutant in unmet:
        usual.level[pollutant] = np.median(sites.level[prior.measuring(pollutant), pollutant])
    for pollutant in np.flatnonzero(new.any(0)).tolist():
        _distrust_outlying_levels(prior, history, pollutant)
    parts = blocks.partition(prior.measured, prior.xy_m)
    return replace(prior, blocks=tuple(Block(s, p, core, prior.usual_covariance(s, p)) for s, p, core in parts))


def recency(hours: int) -> Floats:
    return 0.5 ** (np.arange(hours)[::-1] / LEVEL_HALF_LIFE_H)


def _positions(names: tuple[str, ...], among: tuple[str, ...]) -> NDArray[np.integer]:
    position = {name: index for index, name in enumerate(among)}
    return np.array([position.get(name, -1) for name in names], int)


def _calibrate(prior: Prior, history: History, new: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Calibrates the new low-cost channels against the reference stations, and says which they are."""
    low_cost = history.stations.low_cost
    has_reference = (new | prior.measured)[~low_cost].any(0)
    calibrated = new & low_cost[:, None] & has_reference
    uptake = sensors.water_uptake(history.weather[:, HUMIDITY])
    for pollutant in np.flatnonzero(calibrated.any(0)).tolist():
        index, readings = np.flatnonzero(calibrated[:, pollutant]), history.readings[..., pollutant]
        reference = sensors.inverse_distance(readings[:, ~low_cost], prior.xy_m[~low_cost], prior.xy_m[index])
        for station, there in zip(index, reference.T, strict=True):
            fitted = sensors.calibrate(readings[:, station], there, uptake, prior.pollutants.shift[pollutant])
            prior.sites.calibration[:, station, pollutant] = fitted
    prior.sites.white[calibrated] *= 4
    prior.sites.unshared[:, calibrated] = prior.pollutants.variances[np.nonzero(calibrated)[1], :, SITE_ALONE].T
    return calibrated


def _set_levels(prior: Prior, values: Floats, which: NDArray[np.bool_], average: Average) -> None:
    """Fits values = level + the hour's effect, so that stations with different periods are compared fairly."""
    level = prior.sites.level
    # Stations that are already known say what kind of hours these are.
    others = values - np.where(which, np.nan, level)
    for _ in range(3):
        hourly = np.nan_to_num(average(others, 1))[:, None]
        level[which] = average(values - hourly, 0)[which]
        others = values - level


def _recent_mean(values: Floats, axis: int) -> Floats:
    return sensors.mean_of_known(values, axis, recency(len(values))[:, None, None])


def _distrust_outlying_levels(prior: Prior, history: History, pollutant: int) -> None:
    """One at a time, worst first, and never more than a tenth of the stations or one."""
    index, noise = prior.measuring(pollutant), prior.sites.level_noise
    for _ in range(max(1, min(len(index) // 10, 20)) if len(index) > 2 else 0):
        surprises = prior.level_map(prior.known_levels(history.stations, pollutant, CPU), pollutant).surprises().abs()
        if surprises.max() < OUTLYING_LEVEL:
            return
        noise[index[surprises.argmax()], pollutant] = IGNORED
