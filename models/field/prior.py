"""The Gaussian prior: log(value + shift) = a site's level + its daily profile + an anomaly + white noise."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.field import sensors, windows
from models.field.blocks import Block
from models.field.inputs import WEATHER, Floats, History, Stations
from models.field.kalman import TIMESCALES_H
from models.field.kriging import RANGES_M, Distances, covariance
from models.field.levels import KnownLevels, LevelMap

SCALES = len(TIMESCALES_H)
# The column of a pollutant's variances at which the ranges start, with the shortest.
SITE_ALONE = 2
DAY_TYPES = 3
SLOTS = 24 * DAY_TYPES
HUMIDITY = WEATHER.index("relative_humidity_pct")
# A reference instrument's own error. The rest of its white noise is real, very local air.
INSTRUMENT_VARIANCE = 0.015**2
# The variance that takes a station's level out of the map of levels.
IGNORED = 100.0
# How much the levels within a city usually vary, and the most by which one is taken to differ from the city's.
CONTRAST_VARIANCE = 0.024
LARGEST_CONTRAST = 0.8


@dataclass(frozen=True, eq=False)
class Pollutants:
    """What holds for the whole region. Every array starts with [P]."""

    shift: Floats  # µg/m³
    level: Floats
    profile: Floats  # [P, SLOTS]
    attention: Floats  # [P, radii]
    range_factors: Floats  # [P, ranges], see `levels.fit_range_factors`
    variances: Floats  # [P, ...] like `typical.GASES`
    white: Floats  # the white noise's variance at a usual reference station


@dataclass(frozen=True, eq=False)
class Sites:
    """What holds for each channel. Every array ends with [S, P]."""

    level: Floats  # NaN where the station does not measure the pollutant
    level_noise: Floats  # the variance of that level's error
    profile: Floats  # [SLOTS, S, P]
    unshared: Floats  # [SCALES + 1, S, P]: variance beyond the usual that no other place shares
    white: Floats
    calibration: Floats  # [3, S, P], see `sensors.corrected`


@dataclass(frozen=True, eq=False)
class Prior:
    pollutant_names: tuple[str, ...]
    station_ids: tuple[str, ...]
    xy_m: Floats  # [S, 2]
    pollutants: Pollutants
    sites: Sites
    blocks: tuple[Block, ...]
    correlation: Floats  # [P, P] between the pollutants' local anomalies

    @property
    def measured(self) -> NDArray[np.bool_]:
        return np.isfinite(self.sites.level)

    def measuring(self, pollutant: int) -> NDArray[np.integer]:
        return np.flatnonzero(self.measured[:, pollutant])

    def known_levels(self, stations: Stations, pollutant: int, device: torch.device) -> KnownLevels:
        index = self.measuring(pollutant)
        xy_m = torch.tensor(self.xy_m[index], device=device)
        level = self.sites.level[index, pollutant] - self.pollutants.level[pollutant]
        return KnownLevels(
            self.pollutant_names[pollutant],
            windows.some_stations(stations, index),
            Distances.of(xy_m, xy_m),
            xy_m.new_tensor(level),
            xy_m.new_tensor(self.sites.level_noise[index, pollutant]),
        )

    def level_map(self, known: KnownLevels, pollutant: int) -> LevelMap:
        return LevelMap.of(known, self.pollutants.attention[pollutant], self.pollutants.range_factors[pollutant])

    def relative_baseline(self, slot: NDArray[np.integer]) -> Floats:
        """[..., S, P]: each station's level and profile, less the city's level."""
        return self.sites.level - self.pollutants.level + self.sites.profile[slot]

    def contrast(self) -> Floats:
        """[S, P]: how much dirtier than the city a station is, as far as its level is trusted."""
        trust = CONTRAST_VARIANCE / (CONTRAST_VARIANCE + self.sites.level_noise)
        return np.nan_to_num(trust * (self.sites.level - self.pollutants.level))

    def usual_covariance(self, station: NDArray[np.integer], pollutant: NDArray[np.integer]) -> Floats:
        """[SCALES, C, C] between channels, from their places alone."""
        xy_m = torch.tensor(self.xy_m[station])
        distances, features = (
            Distances.of(xy_m, xy_m),
            anomaly_features(torch.tensor(self.contrast()[station, pollutant])),
        )
        total = self.sites.unshared[:SCALES, station, pollutant, None] * np.eye(len(station))
        for index in np.unique(pollutant):
            same = np.outer(pollutant == index, pollutant == index)
            for scale, variances in enumerate(torch.tensor(self.pollutants.variances[index, :SCALES])):
                total[scale] += same * covariance(variances, features, features, distances).numpy()
        # Stations at one spot would make it singular.
        return total + 1e-5 * np.eye(len(station))


def anomaly_features(contrast: Tensor) -> Tensor:
    """[N, 2]: the whole city moves together, and its dirtier places move against its cleaner ones."""
    return torch.stack([torch.ones_like(contrast), contrast.clamp(-LARGEST_CONTRAST, LARGEST_CONTRAST)], 1)


def slots(history: History) -> NDArray[np.integer]:
    """[T]: the hour of a working day, a Saturday, or a Sunday or holiday."""
    return 24 * np.where(history.holiday, 2, np.maximum(history.weekday.astype(int) - 4, 0)) + history.local_hour


def knee(stations: Stations, shift: Floats) -> Floats:
    """[S, P]: below this the logarithm goes on as its tangent, so that additive noise stays additive."""
    return np.clip(2 * np.nan_to_num(stations.noise)[:, None], shift / 2, 3 * shift)


def logged(history: History, shift: Floats, calibration: Floats) -> Floats:
    """[T, S, P]: the calibrated readings on the prior's scale."""
    uptake = sensors.water_uptake(history.weather[:, HUMIDITY])[:, None, None]
    shifted, bend = sensors.corrected(history.readings, calibration, uptake) + shift, knee(history.stations, shift)
    return np.log(np.maximum(shifted, bend)) + np.clip(shifted / bend - 1, -3, 0)


@dataclass(frozen=True)
class Screened:
    """Readings as [..., T, S, P]."""

    anomaly: Floats  # NaN where there is no reading
    stuck: NDArray[np.bool_]
    wild: NDArray[np.bool_]
    sensor_variance: Floats
    air_variance: Floats  # [S, P]: the white noise that is real

    @property
    def believed(self) -> Floats:
        return np.where(self.stuck | self.wild, np.nan, self.anomaly)


def screen(prior: Prior, stations: Stations, values: Floats, slot: NDArray[np.integer]) -> Screened:
    """From `logged` values [..., T, S, P] and their slots [..., T]."""
    sites, usual = prior.sites, prior.pollutants
    baseline = sites.level + sites.profile[slot]
    anomaly, given = values - baseline, np.nan_to_num(stations.noise)[:, None]
    imprecise = stations.low_cost[:, None] | (given > 0)
    air = np.where(imprecise, np.minimum(sites.white, usual.white), sites.white)
    shared = np.nan_to_num(sensors.mean_of_known(anomaly, -2))[..., None, :]
    expected = np.fmax(np.exp(baseline + shared), knee(stations, usual.shift))
    sensor = np.maximum((given / sites.calibration[0] / expected) ** 2, sites.white - air) + INSTRUMENT_VARIANCE

    stuck, wild = np.zeros((2, *anomaly.shape), bool)
    for pollutant, variances in enumerate(usual.variances):
        index = prior.measuring(pollutant)
        own, xy_m = (..., index, pollutant), prior.xy_m[index]
        stuck[own] = sensors.stuck(values[own], xy_m, clean=np.log(2 * usual.shift[pollutant]))
        apart = 1 - np.exp(-sensors.spacing_m(xy_m)[:, None] / RANGES_M)
        spread = np.sqrt(apart @ variances[:SCALES, SITE_ALONE:].sum(0) + usual.white[pollutant] + sensor[own])
        wild[own] = sensors.wild(np.where(stuck[own], np.nan, anomaly[own]), xy_m, spread)
    return Screened(anomaly, stuck, wild, sensor, air)
