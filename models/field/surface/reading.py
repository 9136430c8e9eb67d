"""A period's posterior at any place: the table at its position and level, and the doubt of that level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.field.gaussian.kernel import CENTRE_TO_POINT, Support
from models.field.inputs import Places, Stations
from models.field.learned.corrections import GAP, PLACE
from models.field.posterior.at_places import Kriger
from models.field.posterior.marginals import Marginals, Mixture
from models.field.posterior.nearness import Nearness
from models.field.posterior.passes import Fresh
from models.field.prior.levels import Level, Typed
from models.field.prior.parameters import CPU, Prior
from models.field.surface.lattice import Lattice
from models.field.surface.table import Table, sharpness, trial_weights
from models.missing import Floats, Integers

# Takes a pollutant's index, some places and their marginals [1, N], and adds what varies faster than the lattice.
Refinement = Callable[[int, Places, Marginals], Marginals]
LEAST_VARIANCE = 1e-7


@dataclass(frozen=True)
class Read:
    """Some pollutants at N places."""

    mixture: Mixture  # as one hour
    days: list[Marginals | None]  # as an hour for each group of days, where the table has a daily threshold
    days_over: list[Tensor | None]  # [N]


@dataclass(frozen=True, eq=False)
class Reader:
    stations: Stations
    krigers: Sequence[Kriger]
    lattice: Lattice
    tables: Sequence[Table]
    refine: Refinement = lambda pollutant, places, marginals: marginals

    @classmethod
    def of(cls, prior: Prior, stations: Stations, lattice: Lattice, tables: Sequence[Table]) -> "Reader":
        """The prior must have these stations."""
        return cls(stations, [Kriger.of(prior, stations, p, CPU) for p in range(len(tables))], lattice, tables)

    @property
    def prior(self) -> Prior:
        return self.krigers[0].prior

    def needed_for(self, pollutants: Sequence[int]) -> list[int]:
        """PM2.5 stays under PM10, so one needs the other."""
        particles = self.prior.part_and_whole or ()
        return sorted({*pollutants, *(particles if set(particles) & set(pollutants) else ())})

    @torch.no_grad()
    def at(self, places: Places, pollutants: Sequence[int], told: Typed | None = None) -> Read:
        """`told` are the places' own site types, which overrule those of the stations beside them."""
        nearness = Nearness.of(places, np.full(len(places), -1), self.stations)
        typed = nearness.typed(self.stations, len(places))
        if told:
            typed = Typed(np.maximum(told.known, typed.known), told.traffic + (1 - told.known) * typed.traffic)
        support = Support(torch.tensor(places.xy_m), places.size_m)
        weights = self.lattice.weights(places.xy_m, places.size_m)
        means, days, days_over = [], [], []
        for pollutant in pollutants:
            kriger, table = self.krigers[pollutant], self.tables[pollutant]
            mean, by_day = _away_from_stations(kriger, table, kriger.levels.at(places, typed, support), weights)
            over = None if by_day is None else _days_over(table, by_day)
            survey = self.prior.surveys.get(self.prior.pollutant_names[pollutant])
            if len(nearness.place) and not (survey and survey.is_the_mean):
                measures = self.prior.measured[:, pollutant]
                mean, over = _blended(table, mean, over, nearness.place, nearness.shares(measures)[:, measures])
            means.append(self.refine(pollutant, places, _with_shared_doubt(mean, kriger, table.outage_spread[0])))
            days.append(by_day)
            days_over.append(over)
        particles = [list(pollutants).index(p) for p in self.prior.part_and_whole or () if p in pollutants]
        return Read(Mixture(means, (particles[0], particles[1]) if len(particles) == 2 else None), days, days_over)


def with_passes(
    fresh: Sequence[Fresh | None], hours: Integers, pollutant: int, places: Places, found: Marginals
) -> Marginals:
    """A `Refinement`, given the first two."""
    support, own = Support(torch.tensor(places.xy_m), places.size_m), fresh[pollutant]
    return own.refined(found, support, hours, found.bendable[0].clamp(max=1)) if own else found


def _away_from_stations(
    kriger: Kriger, table: Table, level: Level, weights: sparse.csr_array
) -> tuple[Marginals, Marginals | None]:
    """Of the mean, and of the groups of days."""
    mean, doubt, allowance = level.mean.float(), level.variance.float(), level.kerb_allowance.float()
    largest, shift = kriger.prior.hyperprior.largest_contrast, float(kriger.prior.pollutants.shift[kriger.pollutant])
    trial, (contrast, lost, left) = trial_weights(mean.clamp(-largest, largest)), _beyond_table(kriger, level.support)
    of_mean, excess, (scale,) = _interpolated(table.nodes, weights, trial).split([3, 2, 1])
    kerb = torch.stack([-allowance, allowance]).relu_()
    bends = mean.new_tensor(table.bends[PLACE, :, None]).expand(-1, len(mean))

    def marginals(columns: Tensor, centres: Floats, persistence: Floats, sides: Tensor) -> Marginals:
        # An uncertain contrast adds variance to that of a point, and a square's mean loses some.
        hourly, kept = (scale * (doubt * (contrast * x).sum() - (lost * x).sum()) for x in (1, persistence))
        centre, local, gap = columns.chunk(3)
        least = (scale * float((left * persistence).sum())).clamp_(min=LEAST_VARIANCE)
        centre, local = centre.add_(mean + (hourly - kept) / 2), local.add_(kept).clamp_(min=least)
        none, whole = (mean.new_full((), x).expand_as(centre) for x in (0, 1))
        one_sided = sides[:, None] if sides.any() else None
        lasting = doubt * sharpness(mean.new_tensor(centres))[:, None] ** 2
        return Marginals(centre, lasting, none, local, gap.relu_(), none[:, :1], one_sided, whole, bends, shift)

    found = marginals(of_mean, table.nodes[0, :, :1], table.persistence, kerb + excess.relu_())
    if not len(table.group_days):
        return found, None
    centres = table.days[0, :, : len(table.group_days)]
    days = marginals(_interpolated(table.days, weights, trial), centres, table.day_persistence, kerb)
    return found, _with_shared_doubt(days, kriger, 0)


def _days_over(table: Table, days: Marginals) -> Tensor:
    above, variance = days.centre - np.log(table.day_threshold[0] + days.shift), days.variance
    if days.one_sided is not None:
        variance += torch.where(above > 0, days.one_sided[0], days.one_sided[1])
    return torch.tensor(table.group_days) @ torch.special.ndtr(above.mul_(variance.rsqrt_()))


def _blended(
    table: Table, mean: Marginals, days_over: Tensor | None, near: Integers, shares: Floats
) -> tuple[Marginals, Tensor | None]:
    """With the stations' own, as `Conditioned` blends an hour. `shares` is [near, S]."""
    tensor, theirs = mean.centre.new_tensor, mean.centre.new_zeros(4, mean.centre.shape[1])
    share = torch.zeros_like(theirs[0])
    share[near], theirs[:, near] = tensor(shares.sum(1).clip(max=1)), tensor(shares @ table.stations).T
    elsewhere, bends = 1 - share**2, mean.bends
    if table.bends.any():
        bends = bends.lerp(tensor(table.bends[GAP, :, None]), share)
    return replace(
        mean,
        centre=(1 - share) * mean.centre + theirs[0],
        level_variance=elsewhere * mean.level_variance,
        local_variance=elsewhere * mean.local_variance + share * theirs[1],
        gap_variance=elsewhere * mean.gap_variance,
        one_sided=None if mean.one_sided is None else elsewhere * mean.one_sided,
        bendable=(1 - share + theirs[2]).round(decimals=4)[None],
        bends=bends,
    ), None if days_over is None else (1 - share) * days_over + theirs[3]


def _with_shared_doubt(found: Marginals, kriger: Kriger, outage_spread: float) -> Marginals:
    """An unknown gain and an outage are factors on every place's value. That of the outage has a mean of 1."""
    if not (kriger.gain_spread or outage_spread):
        return found
    slope = (1 - found.shift / found.centre.exp()).relu_() ** 2
    centre = found.centre - slope * outage_spread**2 / 2
    return replace(found, centre=centre, gain_variance=slope * (kriger.gain_spread**2 + outage_spread**2))


def _interpolated(columns: Floats, weights: sparse.csr_array, trial: Tensor) -> Tensor:
    """[columns, N] from [nodes, trial levels, columns]."""
    count, width = trial.shape[1], columns.shape[-1]
    rows = torch.from_numpy(weights.indices)[:, None] * count + torch.arange(count, dtype=torch.int32)
    shares = torch.from_numpy(weights.data)[:, None] * torch.from_numpy(
        trial.numpy().repeat(np.diff(weights.indptr), 0)
    )
    bags = count * torch.from_numpy(weights.indptr[:-1])
    flat = torch.from_numpy(columns).view(-1, width)
    return embedding_bag(
        rows.flatten(), flat, bags.to(rows), mode="sum", per_sample_weights=shares.flatten()
    ).T.contiguous()


def _beyond_table(kriger: Kriger, support: Support) -> tuple[Floats, Floats, Floats]:
    """By part: the contrast's variance, what lies within a square, and what a station in its middle leaves unknown."""
    ranges_m = kriger.prior.hyperprior.ranges_m
    retained = np.array([support.retained(range_m) for range_m in ranges_m])
    lost, left = 1 - retained, retained - np.exp(-2 * CENTRE_TO_POINT * support.size_m / ranges_m)
    contrast = [float(part.kernel["contrast"]) for part in kriger.parts]
    ranged = np.array([part.kernel.split[1].numpy() for part in kriger.parts])
    white = kriger.white * retained.min() * bool(support.size_m)
    return np.r_[contrast, 0], np.r_[ranged @ lost, kriger.white * lost.max()], np.r_[ranged @ left, white]
