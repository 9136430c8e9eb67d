"""The long-term level of a place: a Bayesian regression on its descriptors, plus kriging. No network touches it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.special import softmax
from torch import Tensor

from models import missing
from models.field.gaussian.blockwise import Blockwise
from models.field.gaussian.kernel import Kernel, Support, Term
from models.field.gaussian.kriging import Kriged, Kriging, fit_variances
from models.field.inputs import Places, sites_of
from models.field.prior.descriptors import RADII, describe
from models.field.prior.hyperprior import Hyperprior, Typical
from models.missing import Floats, Integers

# How one street differs from what its descriptors suggest, over the shortest range.
STREET = "street_of_its_own"


@dataclass(frozen=True)
class Typed:
    """What site types say of N places, each as a share."""

    known: Floats
    traffic: Floats

    @classmethod
    def of(cls, site_types: tuple[str | None, ...]) -> "Typed":
        return cls(*np.array([(kind is not None, kind == "traffic") for kind in site_types], float).reshape(-1, 2).T)


@dataclass(frozen=True, eq=False)
class Measured:
    """The places at which one pollutant's level was measured: stations, tubes, or streets that sensors passed."""

    places: Places
    typed: Typed
    level: Floats  # [S], relative to the city's
    noise: Floats  # the variance of its error
    biases: Mapping[str, Floats] = field(default_factory=dict)  # errors that many share, as standard deviations [S]

    def __getitem__(self, index: Integers) -> "Measured":
        typed, biases = (
            Typed(self.typed.known[index], self.typed.traffic[index]),
            {n: x[index] for n, x in self.biases.items()},
        )
        return Measured(self.places[index], typed, self.level[index], self.noise[index], biases)

    def __add__(self, other: "Measured") -> "Measured":
        pair, typed = (self, other), Typed(*np.c_[[*vars(self.typed).values()], [*vars(other.typed).values()]])
        names = dict.fromkeys([*self.biases, *other.biases])
        biases = {n: np.concatenate([each.biases.get(n, 0 * each.level) for each in pair]) for n in names}
        joined = np.r_[self.level, other.level], np.r_[self.noise, other.noise]
        return Measured(self.places + other.places, typed, *joined, biases)


@dataclass(frozen=True)
class KnownLevels:
    hyperprior: Hyperprior
    typical: Typical
    measured: Measured
    hourly_variances: Floats  # [ranges]: of the anomaly
    device: torch.device

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(np.array(values), dtype=torch.float64, device=self.device)

    @cached_property
    def support(self) -> Support:
        return Support(self.tensor(self.measured.places.xy_m))

    @cached_property
    def kerb_share(self) -> float:
        """Of the places of which nothing tells. It is less where hardly any station with a type stands at one."""
        typed, usual = self.measured.typed, self.hyperprior.kerb_share
        return min(usual, (usual + typed.traffic.sum()) / (1 + typed.known.sum()))

    def described(self, places: Places, typed: Typed, attention: Floats) -> tuple[dict[str, Floats], Floats]:
        """The descriptors, and how far it is unknown whether a place is at a kerb. A site type overrules the roads."""
        values = describe(self.hyperprior.descriptors, places, attention)
        unknown = np.isnan(values["kerb"])
        likely = (self.kerb_share + np.nan_to_num(values.get("ridge", 0))).clip(0, 1)
        kerb = typed.traffic + (1 - typed.known) * np.where(unknown, likely, values["kerb"])
        for each in self.hyperprior.descriptors:
            if each.at_kerb:
                values[each.name] = np.where(unknown, each.at_kerb * kerb, values[each.name])
        return values | {"kerb": kerb}, unknown * (1 - typed.known)

    def effects(self, centre: Floats) -> Floats:
        """The coefficients' prior means. Some descriptors already hold much of what others say."""
        descriptors, typical = self.hyperprior.descriptors, self.typical
        effects = np.array([typical.traffic * d.effect + typical.effects.get(d.name, 0) for d in descriptors])
        for each in (d for d, used in zip(descriptors, np.isfinite(centre) & (effects != 0), strict=True) if used):
            others = [d is not each and (d.name in each.replaced or not each.replaced) for d in descriptors]
            effects[others] *= 1 - each.replaces
        return effects

    def centred(self, support: Support, described: dict[str, Floats], centre: Floats) -> tuple[Support, Tensor]:
        """The support with its features, and the prior mean there. What is unknown is taken to be ordinary."""
        given = np.isfinite(centre)
        names = [name for name, is_given in zip(described, given, strict=True) if is_given]
        rows = self.tensor([described[name] for name in names]).sub_(self.tensor(centre[given])[:, None]).nan_to_num_()
        busy = self.hyperprior.street_variance * np.nan_to_num(described.get("street", 0)) ** 2
        own = self.tensor(self.hyperprior.kerb_variance * described["kerb"] + busy).sqrt_()
        features = dict.fromkeys([*described, *self.measured.biases], torch.zeros_like(own))
        features |= {"city": torch.ones_like(own), **dict(zip(names, rows, strict=True)), STREET: own}
        return support.having(features), self.tensor(self.effects(centre)[given]) @ rows


@dataclass(frozen=True)
class Level:
    mean: Tensor  # [N]
    kriged_variance: Tensor
    kerb_variance: Tensor  # from not knowing whether a place is at a kerb
    kerb_allowance: Tensor  # more of that on one side only, upwards where it is positive
    support: Support
    kriging: Kriging

    @property
    def variance(self) -> Tensor:
        return self.kriged_variance + self.kerb_variance

    @cached_property
    def kriged(self) -> Kriged:
        return self.kriging.at(self.support)


@dataclass(frozen=True)
class LevelMap:
    """One pollutant's levels, relative to the city's."""

    known: KnownLevels
    attention: Floats  # [radii]
    centre: Floats  # [descriptors]: the known places' mean, NaN where none of them has it
    kriging: Kriging
    residual: Tensor  # [S]: the known levels less the prior mean

    @classmethod
    def of(cls, known: KnownLevels, attention: Floats, range_factors: Floats | tuple[()] = ()) -> "LevelMap":
        """The factors are for the first of the ranged terms, after which comes STREET."""
        hyperprior, measured = known.hyperprior, known.measured
        described, _ = known.described(measured.places, measured.typed, attention)
        centre, undescribed = missing.mean(np.array(list(described.values()))), np.isnan(described["urbanity"]).all()
        centre[list(described).index("kerb")] = np.nan_to_num(
            centre[list(described).index("kerb")], nan=known.kerb_share
        )
        given = [d for d, mean in zip(hyperprior.descriptors, centre, strict=True) if np.isfinite(mean)]
        ranges = np.array([*(term.level + undescribed * term.undescribed for term in hyperprior.ranged), 1])
        for factors in (known.typical.level_factors, range_factors):
            ranges[: len(factors)] *= factors
        variances = known.typical.site_spread**2 * np.r_[[d.spread**2 for d in given], ranges]
        slopes = map(Term, ("city", *measured.biases, *(d.name for d in given)))
        terms = (*slopes, *hyperprior.ranged, Term(STREET, hyperprior.ranges_m.min()))
        kernel = Kernel(terms, known.tensor([hyperprior.city_level_variance, *[1] * len(measured.biases), *variances]))
        support, expected = known.centred(known.support, described, centre)
        support = support.having({**support.features, **{n: known.tensor(x) for n, x in measured.biases.items()}})
        kriging = Kriging.of(kernel, support, known.tensor(measured.noise))
        return cls(known, attention, centre, kriging, known.tensor(measured.level) - expected)

    def at(self, places: Places, typed: Typed, support: Support, biases: Mapping[str, Floats] | None = None) -> Level:
        """With `biases`, its mean as instruments that have them would read it, and no more."""
        known, hyperprior = self.known, self.known.hyperprior
        described, unknown = known.described(places, typed, self.attention)
        support, expected = known.centred(support, described, self.centre)
        support = support.having({**support.features, **{n: known.tensor(x) for n, x in (biases or {}).items()}})
        mean, variance = self._blockwise.at(support, with_variance=not biases)
        effect, share, doubt = (
            self._kerb_effect,
            known.kerb_share,
            known.tensor(self._unmeasured(places, support, unknown)),
        )
        # Roads are lines, so a mean over a square keeps far more of them than of a patch as narrow.
        kept = 1 / (1 + places.size_m / hyperprior.road_width_m)
        either = kept**2 * share * (1 - share) * effect**2 * doubt
        allowance = hyperprior.kerb_allowance * kept * (1 - share) ** 2
        mean = mean + expected + self._within(places, support) / 2
        return Level(mean, variance, either, allowance * effect * abs(effect) * doubt, support, self.kriging)

    def log_evidence(self) -> float:
        return float(-2 * self.kriging.root.diagonal().log().sum() - self.residual @ self._blockwise.solved) / 2

    def surprises(self, by_site: bool = True) -> Tensor:
        """[S]: each level's distance from what the others or, if more, the other sites suggest, in spreads."""
        inverse, solved = self.kriging.inverse, self._blockwise.solved
        surprises, site = solved.abs() / inverse.diagonal().sqrt(), sites_of(self.known.measured.places.xy_m)
        for shared in np.flatnonzero(np.bincount(site) > 1) if by_site else ():
            own = np.flatnonzero(site == shared)
            covariance = torch.linalg.inv(inverse[own][:, own])
            surprises[own] = surprises[own].maximum((covariance @ solved[own]).abs() / covariance.diagonal().sqrt())
        return surprises

    def coefficient(self, name: str) -> float:
        """The posterior mean of a slope, less its prior one."""
        if name not in (term.name for term in self.kriging.kernel.terms):
            return 0.0
        return float(self.kriging.kernel[name] * self.kriging.known.features[name] @ self._blockwise.solved)

    def _unmeasured(self, places: Places, support: Support, unknown: Floats) -> Floats:
        """How far a kerb remains possible: not where the level was measured, and less where many were.

        What many sites differ by holds their kerbs, but the kernel takes that for patches, which a cell averages away.
        """
        hyperprior, measured = self.known.hyperprior, self.known.measured
        if not unknown.any() or not len(measured.level):
            return unknown
        reach_m = hyperprior.ranges_m.min()
        distance_m = (
            np.inf if places.size_m > reach_m else self._sites.query(places.xy_m, distance_upper_bound=5 * reach_m)[0]
        )
        untyped = (1 - measured.typed.known).sum() * support.retained(reach_m)
        return unknown * -np.expm1(-((distance_m / (2 * reach_m)) ** 2)) / (1 + untyped / hyperprior.kerb_sites)

    @cached_property
    def _sites(self) -> KDTree:
        return KDTree(self.known.measured.places.xy_m)

    def _within(self, places: Places, support: Support) -> Tensor | float:
        """The variance within a square, by half of which the logarithm of its mean lies above its mean logarithm."""
        if not places.size_m:
            return 0.0
        kernel, known = self.kriging.kernel, self.known
        lost = known.tensor([1 - support.retained(range_m) for range_m in kernel.ranges_m])
        within = lost[:-1] @ (kernel.split[1][:-1] + known.tensor(known.hourly_variances))
        within = within + lost[-1] * kernel[STREET] * support.features[STREET] ** 2
        streets = [d.at_kerb for d in known.hyperprior.descriptors if d.name == "street"]
        spread = np.nan_to_num(places.measure("street_spread")) / streets[0] if streets else 0
        return within + known.tensor((self._kerb_effect * spread) ** 2)

    @cached_property
    def _kerb_effect(self) -> float:
        """What a usual kerb adds."""
        descriptors = self.known.hyperprior.descriptors
        effects = self.known.effects(self.centre) + [self.coefficient(d.name) for d in descriptors]
        return float(effects @ [1 if d.name == "kerb" else d.at_kerb for d in descriptors])

    @cached_property
    def _blockwise(self) -> Blockwise:
        return Blockwise(self.kriging, torch.cholesky_solve(self.residual[:, None], self.kriging.root)[:, 0])


def on_the_road(hyperprior: Hyperprior, places: Places) -> dict[str, Floats]:
    """The biases of mobile sensors at these places."""
    assumed, traffic = hyperprior.instruments, np.nan_to_num(places.measure("street_traffic")).astype(float)
    return {"fleet": np.full(len(places), assumed.fleet_spread), "on_road": assumed.on_road_spread * traffic}


def attend(known: KnownLevels) -> Floats:
    """The attention over the radii: the posterior probability that each is the one that explains the levels."""
    described = np.isfinite(describe(known.hyperprior.descriptors, known.measured.places, np.ones(RADII))["urbanity"])
    radii = np.eye(RADII) if described.any() else ()
    return softmax(known.hyperprior.radius_log_prior + ([LevelMap.of(known, r).log_evidence() for r in radii] or 0))


def fit_range_factors(known: KnownLevels, attention: Floats) -> Floats:
    """How much more than usual the levels vary at each range, and last from street to street."""
    usual = LevelMap.of(known, attention)
    kernel, noise = usual.kriging.kernel, known.tensor(known.measured.noise)
    fitted = fit_variances(kernel, usual.kriging.known, noise, usual.residual.outer(usual.residual), 1)
    return (fitted / kernel.variances)[-len(kernel.ranges_m) :].cpu().numpy()


@dataclass(frozen=True, eq=False)
class Survey:
    """What tubes, filters and mobile sensors have measured of one pollutant's levels."""

    measured: Measured
    attention: Floats
    range_factors: Floats
    gains: Mapping[int, float]  # by device: the logarithm of what it reads beside the others
    is_the_mean: bool  # no station measured the period, so a level is the logarithm of its mean
    _maps: dict[bytes, LevelMap] = field(default_factory=dict)

    def level_map(self, stations: KnownLevels) -> LevelMap:
        """Solving takes up to a second, so the last is kept."""
        theirs = stations.measured
        key = np.c_[theirs.places.xy_m, theirs.level, theirs.noise, theirs.typed.traffic].tobytes()
        if (key := key + str(stations.device).encode()) not in self._maps:
            self._maps.clear()
            known = replace(stations, measured=theirs + self.measured)
            self._maps[key] = LevelMap.of(known, self.attention, self.range_factors)
        return self._maps[key]
