"""A model that has seen a batch of windows, and can be asked about any place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from torch import Tensor

from models.field import adaptation, features, gaps, windows
from models.field.diffusion import fuse
from models.field.inputs import History, Places
from models.field.learned import GAP, PLACE
from models.field.mapping import Located, Mapper
from models.field.marginals import NODES, Marginals
from models.field.model import FieldModel
from models.field.prior import Prior, logged, screen, slots
from models.field.windows import SERVED, WINDOW_H

# A point this near to a reference station is that station.
SAME_SITE_M = 10.0
# Bounds memory: the windows in a batch times the stations.
BATCH_STATIONS = 2_000


@dataclass(frozen=True)
class Asked:
    """Some places, for one pollutant."""

    places: Places
    mapper: Mapper
    located: Located
    station: Tensor  # [N]: the station that measures the pollutant there, or -1


@dataclass(frozen=True)
class Conditioned:
    model: FieldModel
    history: History
    prior: Prior
    mappers: tuple[Mapper, ...]
    hours: NDArray[np.integer]  # the hours asked for, counted from the first that is served
    filled: gaps.Filled  # as one window of those hours
    slot: NDArray[np.integer]  # [1, hours]
    covariates: Tensor | None  # [1, hours, COVARIATES]; these two are for a trained model
    wind: Tensor | None

    @classmethod
    def of(cls, model: FieldModel, history: History, prior: Prior, hours: NDArray[np.integer]) -> "Conditioned":
        values, slot = logged(history, prior.pollutants.shift, prior.sites.calibration), windows.stack(slots(history))
        read = features.READ if model.learned else SERVED
        filled = gaps.fill(prior, screen(prior, history.stations, windows.stack(values), slot), read, model.device)
        tensor, slot = filled.expected.new_tensor, slot[:, read]
        asked = hours[None] // WINDOW_H, hours[None] % WINDOW_H + SERVED.start - read.start
        mappers = tuple(Mapper.of(prior, history.stations, p, model.device) for p in range(len(history.pollutants)))
        if not model.learned or not prior.blocks:
            return cls(model, history, prior, mappers, hours, filled.at(*asked), slot[asked], None, None)

        scaling = model.learned.scaling
        covariates, wind = (
            tensor(windows.stack(x)[:, read]) for x in (scaling.covariates(history), scaling.wind(history))
        )
        inputs = features.of_stations(filled, tensor(prior.relative_baseline(slot)))
        correction = model.learned.correct_stations(model.prior, prior, history.stations, inputs, covariates, wind)
        # The network is trained on gaps. Where there is a reading, it would count it a second time.
        missing = filled.reading.isnan()
        filled = replace(
            filled,
            expected=filled.expected + missing * correction.shift,
            expected_variance=filled.expected_variance * (2 * missing * correction.log_scale).exp(),
        )
        return cls(
            model, history, prior, mappers, hours, filled.at(*asked), slot[asked], covariates[asked], wind[asked]
        )

    def ask(self, places: Places, stations: NDArray[np.integer], pollutant: int) -> Asked:
        known, mapper = self.history.stations, self.mappers[pollutant]
        measures = np.r_[self.prior.measured[:, pollutant], False]
        if not places.size_m and len(known.ids):
            distance = cdist(places.xy_m, known.places.xy_m)
            # Of several stations at one site, one that measures the pollutant comes first.
            rank = np.where((distance < SAME_SITE_M) & ~known.low_cost, distance + SAME_SITE_M * ~measures[:-1], np.inf)
            stations = np.where((stations < 0) & np.isfinite(rank.min(1)), rank.argmin(1), stations)
        site_types = tuple(known.site_types[s] if s >= 0 else None for s in stations) if stations.max() >= 0 else None
        own = torch.as_tensor(np.where(measures[stations], stations, -1), device=self.model.device)
        return Asked(places, mapper, mapper.locate(places, site_types), own)

    def marginals(self, asked: Asked) -> Marginals:
        pollutant, own = asked.mapper.pollutant, asked.station >= 0
        centre, local, gap = self._at_places(asked)
        level, bendable = torch.where(own, 0, asked.located.level.variance.float()), torch.ones_like(centre)
        if own.any():
            centre[:, own], local[:, own], bendable[:, own] = self._at_stations(asked.station[own], pollutant)
            gap[:, own] = 0
        trained = self._trained_as(pollutant)
        bends = centre.new_zeros(len(NODES), len(own))
        if self.model.learned and trained is not None:
            bends = self.model.learned.bends[trained, torch.where(own, GAP, PLACE)].T
        return Marginals(centre, level, local, gap, bendable, bends, float(self.prior.pollutants.shift[pollutant]))

    def _trained_as(self, pollutant: int) -> int | None:
        names, name = self.model.prior.pollutant_names, self.prior.pollutant_names[pollutant]
        return names.index(name) if name in names else None

    def _at_places(self, asked: Asked) -> tuple[Tensor, Tensor, Tensor]:
        """The centre, the local variance and the gaps' variance, each [hours, N]."""
        mapper, located, trained = asked.mapper, asked.located, self._trained_as(asked.mapper.pollutant)
        mapped = mapper.map(located, self.filled)
        centre = mapper.baseline(located, self.slot) + mapped.components.sum(0)
        factor = torch.ones_like(centre)
        if self.model.learned and self.wind is not None and trained is not None and len(mapper.stations) > 1:
            edges = features.place_edges(mapper, mapper.xy_m.new_tensor(asked.places.xy_m), located)
            inputs = features.of_places(mapper, located, edges, mapped, self.filled, self.wind)
            correction = self.model.learned.network.places[trained](inputs, self.covariates)
            centre, factor = centre + correction.shift, (2 * correction.log_scale).exp()
        return centre[0], (factor * mapped.local_variance)[0], (factor * mapped.gap_variance)[0]

    def _at_stations(self, stations: Tensor, pollutant: int) -> tuple[Tensor, Tensor, Tensor]:
        """The centre, the variance, and 1 where there is no reading, each [hours, stations]."""
        filled, sites = self.filled, self.prior.sites
        series = (filled.expected, filled.expected_variance, filled.reading, filled.sensor_variance)
        expected, variance, reading, noise = (x[0][:, stations, pollutant] for x in series)
        baseline = expected.new_tensor(sites.level[:, pollutant] + sites.profile[self.slot[0], :, pollutant])
        # Soft consistency. The expectation leaves the hour's own reading out, so that it is counted once, here.
        missing = reading.isnan()
        centre = baseline[:, stations] + torch.where(missing, expected, fuse(expected, reading, variance, noise))
        return centre, torch.where(missing, variance, variance * noise / (variance + noise)), missing.float()


def condition(model: FieldModel, history: History, hours: slice) -> Iterator[Conditioned]:
    """The hours in order, in batches of windows that give the same numbers as one window at a time."""
    wanted = np.arange(windows.count(history) * WINDOW_H)[hours]
    aligned = adaptation.align(model.prior, history)
    # What is learned of a newcomer must come from one window's readings only.
    at_once = 1 if adaptation.newcomers(aligned, history).any() else 1 + BATCH_STATIONS // (1 + len(aligned.xy_m))
    batch = wanted // (at_once * WINDOW_H)
    for number in np.unique(batch):
        some = wanted[batch == number]
        first, last = some[[0, -1]] // WINDOW_H
        part = windows.around(history, history.first_hour + SERVED.start + first * WINDOW_H, last + 1 - first)
        yield Conditioned.of(model, part, adaptation.adapt(model.prior, part), some - first * WINDOW_H)
