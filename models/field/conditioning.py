"""A model that has seen a batch of windows, and can be asked about any place."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from torch import Tensor

from models.field import adaptation, gaps, windows
from models.field.diffusion import fuse
from models.field.inputs import History, Places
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
    centre: Tensor  # [hours, S, P]: the stations' own series
    variance: Tensor

    @classmethod
    def of(cls, model: FieldModel, history: History, prior: Prior, hours: NDArray[np.integer]) -> "Conditioned":
        values, slot = logged(history, prior.pollutants.shift, prior.sites.calibration), slots(history)
        screened = screen(prior, history.stations, windows.stack(values), windows.stack(slot))
        filled = gaps.fill(prior, screened, SERVED, model.device)
        filled = filled.at(hours // WINDOW_H, hours % WINDOW_H)

        slot = slot[SERVED.start + hours]
        baseline = filled.expected.new_tensor(prior.sites.level + prior.sites.profile[slot])
        expected, variance, reading = filled.expected[0], filled.expected_variance[0], filled.reading[0]
        noise, missing = filled.sensor_variance[0], reading.isnan()
        # The expectation leaves the hour's own reading out, so that it is counted once, here.
        centre = baseline + torch.where(missing, expected, fuse(expected, reading, variance, noise))
        variance = torch.where(missing, variance, variance * noise / (variance + noise))
        mappers = tuple(Mapper.of(prior, history.stations, p, model.device) for p in range(len(history.pollutants)))
        return cls(model, history, prior, mappers, hours, filled, slot[None], centre, variance)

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
        mapper, located, pollutant = asked.mapper, asked.located, asked.mapper.pollutant
        mapped = mapper.map(located.parts, self.filled)
        centre = (mapper.baseline(located, self.slot) + mapped.components.sum(0))[0]
        local, gap = located.unexplained.expand_as(centre).clone(), mapped.gap_variance[0]
        level, bendable = located.level.variance.float(), torch.ones_like(centre)

        own = asked.station >= 0
        station = asked.station[own]
        centre[:, own], local[:, own] = self.centre[:, station, pollutant], self.variance[:, station, pollutant]
        gap[:, own], level[own] = 0, 0
        bendable[:, own] = self.filled.reading[0][:, station, pollutant].isnan().float()
        bends = centre.new_zeros(len(NODES), len(own))
        return Marginals(centre, level, local, gap, bendable, bends, float(self.prior.pollutants.shift[pollutant]))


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
