"""Training examples: windows with readings hidden in every way that the model meets in service.

The prior's posterior of each is computed once, and the network then passes over them many times.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.field.inputs import History
from models.field.learned import features
from models.field.learned.covariates import CALENDAR, Scaling
from models.field.learned.features import MARGIN_H, Inputs
from models.field.posterior import at_stations
from models.field.posterior.at_places import Kriger
from models.field.posterior.at_stations import StationPosterior
from models.field.prior.background import slots
from models.field.prior.parameters import Prior
from models.field.sensors.screening import calibrated, screen
from models.field.windows import DAY
from models.missing import Integers, Mask
from models.progress import Progress

SPAN_H, SERVED, READ = DAY.span_h, DAY.served(), DAY.served(MARGIN_H)
# Bounds memory: the windows prepared at once times the stations.
BATCH_STATIONS = 2_000
# A hidden future is rarely asked for, and its errors are large.
FUTURE_WEIGHT = 0.05
# In service a station's level has drifted from the one that the prior fitted, by about this much in the logarithm.
DRIFT = 0.03
# The share of the masks that are copies of the region's own gaps: this many for each share missing, and at most this.
COPIED_PER_MISSING, MOST_COPIED = 5.0, 0.5


@dataclass(frozen=True)
class Targets:
    """Rows of examples. `weight` is 0 where nothing is scored."""

    context: Tensor  # these two are the network's `Inputs`
    nudges: Tensor
    error: Tensor  # the truth less the prior's mean
    spread: Tensor  # the prior's standard deviation
    weight: Tensor  # the slope of the exponential, so that the loss is in µg/m³ relative to the city's level
    covariates: Tensor
    wind: Tensor

    @classmethod
    def join(cls, parts: list["Targets"]) -> "Targets":
        return cls(*(torch.cat(x) for x in zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.context, self.nudges)

    @property
    def usual_weight(self) -> Tensor:
        return self.weight.mean().clamp(min=1e-6)

    def drawn(self, size: int, hours: int | None = None) -> "Targets":
        """Some rows at random, and of those only so many hours."""
        first = int(torch.randint(self.error.shape[1] - hours + 1, ())) if hours else 0
        return self.rows((torch.randint(len(self.error), (size,)), slice(first, hours and first + hours)))

    def batches(self, size: int) -> Iterator["Targets"]:
        return (self.rows(slice(start, start + size)) for start in range(0, len(self.error), size))

    def rows(self, index: Tensor | slice | tuple[Tensor, slice]) -> "Targets":
        return Targets(*(tensor[index] for tensor in vars(self).values()))


@dataclass(frozen=True)
class Examples:
    stations: Targets  # [windows, hours, S, P]
    places: list[Targets]  # for each pollutant, [hours of a hidden station, 1]


def hide(generator: np.random.Generator, stations: int, pollutants: int) -> tuple[Mask, int]:
    """A mask [SPAN_H, S, P] of points, blocks and whole stations, and the first hour of the hidden future."""
    hour = np.arange(SPAN_H)[:, None, None]
    # A sensor fails alone as often as its whole station does.
    columns = generator.choice([1, pollutants])
    rate = generator.choice([0, generator.uniform(0, 0.35), generator.uniform(0.35, 0.99)], p=[0.3, 0.65, 0.05])
    hidden = generator.random((SPAN_H, stations, columns)) < rate

    def block(chance: float, longest_h: int, shape: tuple[int, ...]) -> Mask:
        length = longest_h ** generator.random(shape) * (generator.random(shape) < chance)
        return np.abs(hour - generator.uniform(READ.start, READ.stop, shape)) < length / 2

    hidden |= block(generator.uniform(0, 0.5), 72, (stations, columns))
    # A network's data line fails for many of its stations at once, or for all, and mostly for an hour or two.
    for chance, longest_h in ((0.4, 24), (0.5, 8), (0.5, 3), (0.5, 2)):
        hidden |= block(chance, longest_h, (1, 1)) & (generator.random((stations, 1)) < generator.uniform(0.3, 1.4))
    if stations > 1 and generator.random() < 0.6:
        hidden[:, generator.permutation(stations)[: generator.integers(1, stations // 6 + 2)]] = True
    future = int(generator.integers(SERVED.start + 1, READ.stop)) if generator.random() < 0.2 else SPAN_H
    return np.broadcast_to(hidden | (hour >= future), (SPAN_H, stations, pollutants)), future


@dataclass(frozen=True)
class Masks:
    """A region's coming gaps will be like its past ones, so some masks are copies of those."""

    gaps: Mask  # [T, S, P]
    onsets: Integers  # the hours in which one begins
    copied: float

    @classmethod
    def of(cls, history: History) -> "Masks":
        """A day without any reading was held out or is padding, and a sensor's time before or after service no gap."""
        seen, day = np.isfinite(history.readings), history.hours // DAY.served_h
        in_service = np.maximum.accumulate(seen) & np.maximum.accumulate(seen[::-1])[::-1]
        in_service &= np.isin(day, day[seen.any((1, 2))])[:, None, None]
        gaps = in_service & ~seen
        onsets = 1 + np.flatnonzero((gaps[1:] & seen[:-1]).any((1, 2)))
        return cls(
            gaps, onsets, min(COPIED_PER_MISSING * gaps.sum() / in_service.sum(), MOST_COPIED) * (len(onsets) > 0)
        )

    def drawn(self, generator: np.random.Generator) -> tuple[Mask, int]:
        """As `hide`."""
        if generator.random() >= self.copied:
            return hide(generator, *self.gaps.shape[1:])
        first = generator.choice(self.onsets) - generator.integers(SERVED.start, SERVED.stop)
        return self.gaps[first : first + SPAN_H], SPAN_H


def prepare(
    prior: Prior,
    history: History,
    scaling: Scaling,
    scored: Mask,
    count: int,
    generator: np.random.Generator,
    device: torch.device,
    progress: Progress,
) -> Examples:
    """`count` windows whose targets lie in the `scored` hours [T] of a history that is padded by a window's span."""
    values, slot, shift = calibrated(prior, history), slots(history), prior.pollutants.shift
    known = screen(prior, history.stations, values, slot, fitting=True)
    # A reference station's excess over its neighbours is the truth in its own gaps, and nowhere else.
    truth = np.where(scored[:, None, None], np.where(known.reference, known.anomaly, known.ordinary), np.nan)
    middles = generator.choice(np.flatnonzero(np.isfinite(truth).any((1, 2))), count)
    covariates, wind, masks = scaling.covariates(history), scaling.wind(history), Masks.of(history)
    krigers = [Kriger.of(prior, history.stations, p, device) for p in range(len(history.pollutants))]

    def tensor(array: NDArray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=device)

    parts, batches = [], np.array_split(middles, min(count, 1 + count * len(prior.xy_m) // BATCH_STATIONS))
    for number, batch in enumerate(batches):
        hours = batch[:, None] - (SERVED.start + SERVED.stop) // 2 + np.arange(SPAN_H)
        hidden, future = (np.array(x) for x in zip(*(masks.drawn(generator) for _ in batch), strict=True))
        drift = generator.normal(0, DRIFT, (len(batch), 1, *values.shape[1:]))
        drifted = np.where(hidden, np.nan, (values[hours] + shift) * np.exp(drift) - shift)
        screened = screen(prior, history.stations, drifted, slot[hours])
        smoothed, read = at_stations.smooth(prior, screened, READ, device), hours[:, READ]

        ahead = np.arange(SPAN_H)[READ] >= future[:, None]
        silent = (ahead | (generator.random((len(batch), 1)) < 0.2))[..., None]
        shown = tensor(np.where(silent & (np.arange(covariates.shape[1]) >= CALENDAR), 0, covariates[read]))
        background = tensor(prior.background.at(slot[read]) - prior.pollutants.level)
        error = tensor(np.where(hidden[:, READ], truth[read] + drift, np.nan)) - smoothed.expected
        weight = (background + smoothed.expected).exp() * tensor(np.where(ahead, FUTURE_WEIGHT, 1))[..., None, None]
        inputs = features.of_stations(smoothed, background)
        stations = Targets(
            inputs.context,
            inputs.nudges,
            error.nan_to_num(),
            smoothed.expected_variance.sqrt(),
            torch.where(error.isnan(), 0, weight),
            shown,
            tensor(np.where(silent, 0, wind[read])),
        )
        absent = tensor(hidden.all(1, keepdims=True) & known.reference & (known.excess_variance[read] == 0))
        places = [_as_places(kriger, smoothed, stations, absent, slot[read]) for kriger in krigers]
        parts.append(Examples(stations, places))
        progress((number + 1) / len(batches))
    by_pollutant = zip(*(part.places for part in parts), strict=True)
    return Examples(Targets.join([part.stations for part in parts]), [Targets.join(list(x)) for x in by_pollutant])


def _as_places(
    kriger: Kriger, smoothed: StationPosterior, stations: Targets, absent: Tensor, slot: Integers
) -> Targets:
    """Wholly hidden stations as places. Their true levels are given, so that only anomalies are learned."""
    if len(kriger.stations) < 3:
        return stations.rows(slice(0))
    own, located = (..., kriger.stations, kriger.pollutant), kriger.leaving_out()
    kriged = kriger.krige(located, smoothed)
    edges = features.place_edges(kriger, located, 1 - torch.eye(len(kriger.stations)).to(stations.error))
    inputs = features.of_places(kriger, located, edges, kriged, smoothed, stations.wind)
    missed_profile = kriger.city.profile + kriger.own_profiles - located.background.profile
    error = stations.error[own] + smoothed.expected[own] + missed_profile[slot] - kriged.components.sum(0)
    weight = stations.weight[own] * absent[own]
    where = weight.nonzero(as_tuple=True)
    per_place = (inputs.context, inputs.nudges, error, (kriged.local_variance + kriged.gap_variance).sqrt(), weight)
    per_hour = (stations.covariates, stations.wind)
    return Targets(*(x[where][:, None] for x in per_place), *(x[where[:2]] for x in per_hour))
