"""The prior's posterior at any place: the second stage, which kriges each part of the stations' series."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from models.field.gaussian.kernel import Support
from models.field.gaussian.kriging import JITTER, Kriged, Kriging
from models.field.inputs import Places, Stations
from models.field.posterior.at_stations import StationPosterior
from models.field.prior.background import Background
from models.field.prior.levels import Level, LevelMap, Typed
from models.field.prior.parameters import Prior
from models.missing import Floats, Integers, Mask

MIDDLE_SCALE = 1
LARGEST_SQUARED_SURPRISE = 25.0


@dataclass(frozen=True)
class Located:
    """How N places hang on the stations that measure one pollutant. Nothing here depends on the hour."""

    support: Support
    level: Level
    background: Background
    parts: tuple[Kriged, ...]
    unexplained: Tensor  # [N]: the variance of the anomaly that no reading could remove


@dataclass(frozen=True)
class PlacePosterior:
    """Anomalies as [windows, hours, N]."""

    components: Tensor  # [J, ...]
    local_variance: Tensor
    gap_variance: Tensor  # from the stations' missing readings


@dataclass(frozen=True)
class Kriger:
    """For one pollutant."""

    prior: Prior
    pollutant: int
    stations: Tensor  # [S]: those that measure it
    low_cost: Mask
    levels: LevelMap
    parts: tuple[Kriging, ...]
    whole: Kriging  # of all timescales together
    city: Background
    own_profiles: Tensor  # [SLOTS, S], less the city's
    white: float

    @classmethod
    def of(cls, prior: Prior, stations: Stations, pollutant: int, device: torch.device) -> "Kriger":
        index, usual = prior.measuring(pollutant), prior.pollutants
        levels = prior.level_map(stations, pollutant, device)
        tensor = levels.residual.new_tensor
        support = prior.channel_support(index, pollutant, Support(tensor(prior.xy_m[index])))
        variances, unshared = usual.variances[pollutant].copy(), tensor(prior.sites.unshared[:, index, pollutant])
        white = float(usual.white[pollutant])
        together = variances[:-1].sum(0)
        if len(index):
            variances[:-1, prior.hyperprior.position("city")] *= levels.known.typical.episodes
        kernels = [prior.kernel(row, device) for row in (together, *variances)]
        whole, *parts = Kriging.several(kernels, support, [unshared[:-1].sum(0) + white, *unshared + JITTER])
        city = Background(float(usual.level[pollutant]), tensor(usual.profile[pollutant, :, None]).float())
        profiles = tensor(prior.sites.profile[:, index, pollutant] - usual.profile[pollutant, :, None]).float()
        theirs = torch.as_tensor(index, device=device), stations.low_cost[index]
        return cls(prior, pollutant, *theirs, levels, tuple(parts), whole, city, profiles, white)

    @property
    def support(self) -> Support:
        return self.whole.known

    @property
    def gain_spread(self) -> float:
        """Of the logarithm of the gain that all its sensors share."""
        measured = self.levels.known.measured
        tubes = len(measured.level) - len(self.low_cost) - np.count_nonzero(measured.biases.get("fleet", ()))
        return (
            self.prior.hyperprior.shared_gain_spread
            if len(self.low_cost) and self.low_cost.all() and not tubes
            else 0.0
        )

    @property
    def described(self) -> Support:
        """The stations, with the features of their levels."""
        return self.levels.kriging.known[torch.arange(len(self.stations), device=self.stations.device)]

    def locate(self, places: Places, typed: Typed, biases: Mapping[str, Floats] | None = None) -> Located:
        support = Support(self.support.xy_m.new_tensor(places.xy_m), places.size_m)
        level = self.levels.at(places, typed, support, biases)
        support = self.prior.anomaly_support(support, level.mean)
        parts = tuple(part.at(support) for part in self.parts)
        # The contrast is itself uncertain, as much as the level.
        contrast = sum(part.kernel["contrast"] for part in self.parts) * level.variance
        white = self.white * support.retained(self.prior.hyperprior.ranges_m.min())
        return self._located(support, level, parts, contrast + white)

    def locate_at_level(self, support: Support, level: Tensor) -> Located:
        """Points of ordinary surroundings, whose levels are known."""
        none = torch.zeros_like(level)
        ordinary = support.having(dict.fromkeys(self.levels.kriging.known.features, none))
        known = Level(level, none, none, none, ordinary, self.levels.kriging)
        support = self.prior.anomaly_support(support, level)
        return self._located(support, known, tuple(part.at(support) for part in self.parts), self.white)

    def leaving_out(self) -> Located:
        """Each station as a place that hangs on the others, with its level known."""
        contrast, solved = self.support.features["contrast"], self.levels.kriging
        level = Level(contrast, solved.leaving_out().variance, 0 * contrast, 0 * contrast, self.described, solved)
        return self._located(self.support, level, tuple(part.leaving_out() for part in self.parts), self.white)

    def krige(self, located: Located, stations: StationPosterior) -> PlacePosterior:
        own = (..., self.stations, self.pollutant)
        weights = [part.weights.float().T for part in located.parts[:-1]]
        components = torch.stack([series @ w for series, w in zip(stations.components[own], weights, strict=True)])
        shared, middle = stations.shared[own], weights[MIDDLE_SCALE]
        gap_variance = shared @ middle + (stations.variance[own] - shared) @ middle**2
        local_variance = self._student_t_scale(stations) * located.unexplained
        return PlacePosterior(components, local_variance, gap_variance.clamp(min=0))

    def sharpness(self, stations: StationPosterior, slot: Integers) -> Tensor:
        """[windows, hours, 1]: by how much a place's value follows its level, and so an error in that level.

        It is over 1 in the hours when the dirtier stations stand out more than they usually do.
        """
        *scales, profile = self._contrast_weights
        series = stations.components[..., self.stations, self.pollutant]
        contrast = sum(x @ weights for x, weights in zip(series, scales, strict=True))
        return (1 + contrast + (self.own_profiles @ profile)[slot]).relu_()

    @cached_property
    def _contrast_weights(self) -> list[Tensor]:
        """[S, 1] for each part."""
        contrast = self.support.features["contrast"][:, None]
        return [torch.cholesky_solve(part.kernel["contrast"] * contrast, part.root).float() for part in self.parts]

    def one_sided(self, located: Located, stations: StationPosterior) -> Tensor | None:
        """[2, hours or 1, N]: the variance that lies only below, and only above: a possible kerb, a nearby excess."""
        hyperprior, excess = self.prior.hyperprior, stations.excess[0][:, self.stations, self.pollutant]
        allowance, sides = located.level.kerb_allowance.float(), excess.new_tensor([-1, 1])[:, None, None]
        variance = (sides * allowance).clamp(min=0)
        if not excess.any():
            return variance if allowance.any() else None
        shares = self.support.xy_m.new_tensor([term.excess for term in hyperprior.ranged])
        carried = torch.tensordot(shares, located.support.decays(self.support, self.whole.kernel.ranges_m), 1).float()
        capped = hyperprior.largest_excess * (sides * excess / hyperprior.largest_excess).clamp(min=0).tanh()
        return variance + (capped**2 @ carried.T).clamp(max=hyperprior.largest_excess**2)

    def _located(self, support: Support, level: Level, parts: tuple[Kriged, ...], extra: Tensor | float) -> Located:
        profile = torch.addmm(self.city.profile, self.own_profiles, parts[-1].weights.float().T)
        unexplained = torch.stack([part.variance for part in parts]).sum(0) + extra
        background = Background(self.city.level + level.mean.float(), profile)
        return Located(support, level, background, parts, unexplained.float())

    def _student_t_scale(self, stations: StationPosterior) -> Tensor:
        """[windows, hours, 1]: where the stations disagree more than usual, so do other places."""
        own, hyperprior = (..., self.stations, self.pollutant), self.prior.hyperprior
        inverse, seen = self.whole.inverse.float(), stations.reading[own].isfinite()
        surprises = (stations.components[own].sum(0) @ inverse) ** 2 / inverse.diagonal()
        count = seen.sum(-1, keepdim=True)
        mean = (surprises.clamp(max=LARGEST_SQUARED_SURPRISE) * seen).sum(-1, keepdim=True) / count.clamp(min=1)
        usual, real = hyperprior.usual_witnesses, (count - 1).clamp(0, hyperprior.most_witnesses)
        return (usual + real * mean) / (usual + real - 1)
