"""The prior's posterior at any place: the second stage, which kriges each part of the stations' series."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.field import graph, typical
from models.field.gaps import Filled
from models.field.inputs import Places, Stations
from models.field.kriging import Distances, Kriged, Kriging
from models.field.levels import Level, LevelMap
from models.field.prior import SCALES, Prior, anomaly_features

MIDDLE_SCALE = 1
# In an hour's spread, the usual spread counts as this many stations, and all real ones together as at most that many.
USUAL_WITNESSES, MOST_WITNESSES = 5.0, 8.0
LARGEST_SQUARED_SURPRISE = 25.0


@dataclass(frozen=True)
class Located:
    """How N places hang on the stations that measure one pollutant. Nothing here depends on the hour."""

    level: Level
    features: Tensor  # [N, 2]
    parts: tuple[Kriged, ...]  # each timescale, then the daily profile
    unexplained: Tensor  # [N]: the variance of the anomaly that no reading could remove


@dataclass(frozen=True)
class Mapped:
    """As [windows, hours, N]."""

    components: Tensor  # [SCALES, ...]
    local_variance: Tensor
    gap_variance: Tensor  # from the stations' missing readings


@dataclass(frozen=True)
class Mapper:
    """One pollutant."""

    pollutant: int
    stations: Tensor  # [S]: those that measure it
    xy_m: Tensor  # [S, 2]
    city_level: float
    levels: LevelMap
    parts: tuple[Kriging, ...]
    whole: Kriging  # of all timescales together
    city_profile: Tensor  # [SLOTS]
    own_profiles: Tensor  # [SLOTS, S]
    white: float
    reach_m: float

    @classmethod
    def of(cls, prior: Prior, stations: Stations, pollutant: int, device: torch.device) -> "Mapper":
        index, usual, known = (
            prior.measuring(pollutant),
            prior.pollutants,
            prior.known_levels(stations, pollutant, device),
        )
        tensor = known.level.new_tensor
        features = anomaly_features(tensor(prior.contrast()[index, pollutant]))
        variances = tensor(usual.variances[pollutant])
        if len(index):
            variances[:SCALES, 0] *= tensor(typical.POLLUTANTS[known.pollutant].episodes)
        rows = zip(variances, tensor(prior.sites.unshared[:, index, pollutant]), strict=True)
        parts = tuple(Kriging.of(row, features, known.distances, unshared + 1e-5) for row, unshared in rows)
        unshared = tensor(prior.sites.unshared[:SCALES, index, pollutant].sum(0) + usual.white[pollutant])
        return cls(
            pollutant,
            torch.as_tensor(index, device=device),
            tensor(prior.xy_m[index]),
            float(usual.level[pollutant]),
            prior.level_map(known, pollutant),
            parts,
            Kriging.of(tensor(usual.variances[pollutant, :SCALES].sum(0)), features, known.distances, unshared),
            tensor(usual.profile[pollutant]).float(),
            tensor(prior.sites.profile[:, index, pollutant] - usual.profile[pollutant, :, None]).float(),
            float(usual.white[pollutant]),
            graph.reach_m(prior.xy_m[index]),
        )

    def locate(self, places: Places, site_types: tuple[str | None, ...] | None) -> Located:
        distances = Distances.of(self.xy_m.new_tensor(places.xy_m), self.xy_m, places.size_m)
        level = self.levels.at(places, site_types, distances)
        features = anomaly_features(level.mean)
        parts = tuple(part.at(features, distances) for part in self.parts)
        # The contrast is itself uncertain, as much as the level.
        contrast = sum(part.variances[1] for part in self.parts) * level.variance
        unexplained = sum(part.variance for part in parts) + contrast + self.white * distances.own[0]
        return Located(level, features, parts, unexplained.float())

    def leaving_out(self) -> Located:
        """Each station as a place that hangs on the others, with its level known."""
        parts = tuple(part.leaving_out() for part in self.parts)
        level, features = self.levels.kriging, self.parts[0].features
        known = Level(features[:, 1], level.features, level.leaving_out(), torch.zeros_like(features[:, 1]))
        return Located(
            known, features, parts, (torch.stack([part.variance for part in parts]).sum(0) + self.white).float()
        )

    def baseline(self, located: Located, slot: NDArray[np.integer]) -> Tensor:
        """[windows, hours, N]: the level and the daily profile."""
        index = torch.as_tensor(slot, device=self.xy_m.device)
        profile = self.city_profile[index, None] + self.own_profiles[index] @ located.parts[SCALES].weights.float().T
        return self.city_level + located.level.mean.float() + profile

    def map(self, located: Located, filled: Filled) -> Mapped:
        own = (..., self.stations, self.pollutant)
        weights = [part.weights.float().T for part in located.parts[:SCALES]]
        components = torch.stack([series @ w for series, w in zip(filled.components[own], weights, strict=True)])
        shared, middle = filled.shared[own], weights[MIDDLE_SCALE]
        gap_variance = shared @ middle + (filled.variance[own] - shared) @ middle**2
        return Mapped(components, self._unrest(filled) * located.unexplained, gap_variance.clamp(min=0))

    def _unrest(self, filled: Filled) -> Tensor:
        """[windows, hours, 1]: where the stations disagree more than usual, so do other places (a Student process)."""
        own = (..., self.stations, self.pollutant)
        inverse, seen = self.whole.inverse.float(), filled.reading[own].isfinite()
        surprises = (filled.components[own].sum(0) @ inverse) ** 2 / inverse.diagonal()
        count = seen.sum(-1, keepdim=True)
        mean = (surprises.clamp(max=LARGEST_SQUARED_SURPRISE) * seen).sum(-1, keepdim=True) / count.clamp(min=1)
        witnesses = (count - 1).clamp(0, MOST_WITNESSES)
        return (USUAL_WITNESSES + witnesses * mean) / (USUAL_WITNESSES + witnesses - 1)
