"""The long-term level of a place: a Bayesian regression on its descriptors, plus kriging. No network touches it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from torch import Tensor

from models.field import kriging, typical
from models.field.inputs import Floats, Places, Stations
from models.field.kriging import Distances, Kriged, Kriging

RADII = 19
# Positions in `Places.buffers` and `Places.proximity`.
MAJOR_ROADS, MAIN_ROADS, INDUSTRIAL, GREEN, BUILDINGS, POPULATION = 1, 2, 6, 7, 11, 12
# Stations called "traffic" stand about 12 m from a main road's centre line, where its nearest proximity is this.
KERB_PROXIMITY = 0.45
# The share of places taken to be at a kerb where neither a site type nor a road layer tells.
KERB_SHARE = 0.3
# One kerb is not like another: what that adds to the variance of a level of NO2.
KERB_VARIANCE = 0.015
# Before the stations speak, the radius that matters is thought to be one or two kilometres.
RADIUS_LOG_PRIOR = -0.5 * ((np.arange(RADII) - 11) / 5) ** 2
# The prior spread of each coefficient for NO2, in the order of `descriptor_vectors`. Only urbanity has a prior mean,
# so a road shows on the map only as far as the stations support it.
COEFFICIENT_SPREADS = (0.30, 0.05, 0.10, 0.10, 0.10, 0.15, 0.15)
KERB, URBANITY = 0, 1
# What urbanity adds to the ranges' variances where no layer describes it.
UNDESCRIBED_VARIANCES = (0.0, 0.003, 0.012, 0.006)
CITY_VARIANCE = 0.5


def urbanity(buffers: Floats) -> Floats:
    """[N, radii]: how built-up the surroundings are, on one scale whichever layers are known."""
    views = np.stack(
        [
            2.2 * np.log(1 + buffers[:, MAIN_ROADS]) - 2.2,
            np.log(1 + buffers[:, POPULATION] / 2_000) - 1.0,
            5.0 * np.sqrt(buffers[:, BUILDINGS].clip(0)) - 1.2,
        ]
    )
    return np.ma.masked_invalid(views).mean(0).filled(np.nan)


def descriptor_vectors(places: Places, site_types: tuple[str | None, ...] | None, attention: Floats) -> Floats:
    """[N, features] with NaN for unknown."""
    kerb = np.minimum(places.proximity[:, MAIN_ROADS, 0] / KERB_PROXIMITY, 1)
    if site_types is not None:
        kerb = np.where([kind is None for kind in site_types], kerb, [kind == "traffic" for kind in site_types])
    by_radius = np.stack([urbanity(places.buffers), places.buffers[:, GREEN], places.buffers[:, INDUSTRIAL]], 1)
    with np.errstate(invalid="ignore"):
        urban, green, industrial = (np.nan_to_num(by_radius) @ attention / (np.isfinite(by_radius) @ attention)).T
    near_main, near_major = places.proximity[:, MAIN_ROADS], places.proximity[:, MAJOR_ROADS]
    columns = [kerb, urban, near_main[:, 1], near_main[:, 2], near_major[:, 1], green, industrial]
    return np.column_stack(columns).astype(float)


@dataclass(frozen=True)
class KnownLevels:
    """The stations that measure one pollutant."""

    pollutant: str
    stations: Stations
    distances: Distances
    level: Tensor  # [S], relative to the city's
    noise: Tensor  # [S]: the variance of its error


@dataclass(frozen=True)
class Level:
    mean: Tensor  # [N]
    features: Tensor  # [N, features]
    kriged: Kriged
    kerb_variance: Tensor  # [N]: from not knowing whether a point is at a kerb, or at what kind

    @property
    def variance(self) -> Tensor:
        return self.kriged.variance + self.kerb_variance


@dataclass(frozen=True)
class LevelMap:
    """One pollutant's levels, relative to the city's."""

    attention: Floats  # [radii]
    centre: Floats  # [features]: the stations' mean, NaN where none of them has the feature
    usual: typical.Typical
    kriging: Kriging
    noise: Tensor  # [S]
    residual: Tensor  # [S]: the stations' levels less the prior mean

    @classmethod
    def of(cls, known: KnownLevels, attention: Floats, range_factors: Floats | float = 1.0) -> "LevelMap":
        usual, stations, level = typical.POLLUTANTS[known.pollutant], known.stations, known.level
        raw = descriptor_vectors(stations.places, stations.site_types, attention)
        centre = np.ma.masked_invalid(raw).mean(0).filled(np.nan) if len(raw) else np.full(raw.shape[1], np.nan)
        ranges = np.add(typical.LEVEL_VARIANCES, np.isnan(centre[URBANITY]) * np.array(UNDESCRIBED_VARIANCES))
        variances = usual.site_spread**2 * np.r_[np.square(COEFFICIENT_SPREADS), range_factors * ranges]
        features = _centred(raw, centre, level)
        residual = level - usual.urban_effect * features[:, 1 + URBANITY]
        noise = known.noise + level.new_tensor(_kerb_variance(raw, usual))
        solved = Kriging.of(level.new_tensor([CITY_VARIANCE, *variances]), features, known.distances, noise)
        return cls(attention, centre, usual, solved, noise, residual)

    def at(self, places: Places, site_types: tuple[str | None, ...] | None, distances: Distances) -> Level:
        raw = descriptor_vectors(places, site_types, self.attention)
        features = _centred(raw, self.centre, self.residual)
        kriged = self.kriging.at(features, distances)
        mean = self.usual.urban_effect * features[:, 1 + URBANITY] + kriged.weights @ self.residual
        kerb_effect = self.kriging.variances[1 + KERB] * self.kriging.features[:, 1 + KERB] @ self._solved_residual
        doubt = KERB_SHARE * (1 - KERB_SHARE) * kerb_effect**2 * mean.new_tensor(np.isnan(raw[:, KERB]))
        return Level(
            mean, features, kriged, distances.own[0] * (doubt + mean.new_tensor(_kerb_variance(raw, self.usual)))
        )

    def log_evidence(self) -> float:
        return float(self.kriging.inverse.logdet() - self.residual @ self._solved_residual) / 2

    def surprises(self) -> Tensor:
        """[S]: each level's distance from what the others suggest, in standard deviations."""
        return self._solved_residual / self.kriging.inverse.diagonal().sqrt()

    @property
    def _solved_residual(self) -> Tensor:
        return self.kriging.inverse @ self.residual


def attend(known: KnownLevels) -> Floats:
    """The attention over the radii: the posterior probability that each is the one that explains the levels."""
    described = np.isfinite(urbanity(known.stations.places.buffers)).any()
    evidence = np.array([LevelMap.of(known, radius).log_evidence() for radius in np.eye(RADII)]) if described else 0
    return softmax(RADIUS_LOG_PRIOR + evidence)


def fit_range_factors(known: KnownLevels, attention: Floats) -> Floats:
    """How much more than usual the levels vary at each range."""
    usual = LevelMap.of(known, attention)
    variances, features = usual.kriging.variances, usual.kriging.features
    scatter = usual.residual.outer(usual.residual)
    fitted = kriging.fit_variances(scatter, 1, variances, features, known.distances, usual.noise)
    return (fitted / variances)[-len(kriging.RANGES_M) :].cpu().numpy()


def _kerb_variance(raw: Floats, usual: typical.Typical) -> Floats:
    return KERB_VARIANCE * usual.site_spread**2 * np.nan_to_num(raw[:, KERB], nan=KERB_SHARE)


def _centred(raw: Floats, centre: Floats, like: Tensor) -> Tensor:
    """A constant, then the features less the stations' mean. What is unknown is taken to be ordinary."""
    known = raw.copy()
    known[np.isnan(raw[:, KERB]), KERB] = KERB_SHARE
    return like.new_tensor(np.column_stack([np.ones(len(raw)), np.nan_to_num(known - centre)]))
