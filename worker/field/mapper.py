"""The posterior for any hours and places of a region, under its live model or, without one, its prior."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from app.store import hourly, revisions, versions
from app.store.database import Db
from app.store.runs import Arrays, Result
from app.store.versions import Version
from app.store.windows import NEAR_H, STATISTICS, layer_names
from models import field
from models.field import AFTER_H, BEFORE_H, WINDOW_H, FieldModel
from models.field.inputs import History, Places
from worker import weights
from worker.field.history import SOURCES, Archive
from worker.work import Work

# One seed for all runs keeps a place's draws the same from window to window.
SEED = 0
# The prior that serves a season is fitted on it and the one before, so it follows from the hour and the data alone.
SEASON_H = 28 * WINDOW_H

_models: LRUCache[tuple[int, ...], FieldModel] = LRUCache(64)


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive hours under one model, with the history of the whole windows that hold them."""

    hours: range
    model: FieldModel
    history: History
    supported: NDArray[np.bool_]  # [hours, pollutants]: whether a reading is near in time

    @property
    def _within(self) -> slice:
        first = self.history.first_hour + BEFORE_H
        return slice(self.hours.start - first, self.hours.stop - first)

    def summaries(self, places: Places, stations: NDArray[np.integer] | None = None) -> Arrays:
        """By layer, [hours, places]."""
        found = field.posterior(self.model, self.history, places, self._within, SEED, stations)
        return {
            f"{pollutant}_{statistic}": self._honest(getattr(found, statistic))[..., index]
            for index, pollutant in enumerate(self.history.pollutants)
            for statistic in STATISTICS
        }

    def samples(self, places: Places, count: int) -> NDArray[np.float32]:
        """[samples, hours, places, pollutants]"""
        return self._honest(field.sample(self.model, self.history, places, self._within, count, SEED))

    def _honest(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        return values if self.supported.all() else np.where(self.supported[:, None], values, np.float32("nan"))


class Mapper:
    """Also keeps account of what it has read, which is the provenance of the result."""

    def __init__(self, work: Work) -> None:
        self.region = work.region
        self.archive = Archive(work.db, work.region)
        self._live = versions.live(work.db, work.region.id, versions.FIELD)
        self._read: list[range] = []
        self._counts: dict[int, NDArray[np.integer]] = {}  # of each hour's readings, by station

    def stretches(self, hours: range, windows: int = 1) -> Iterator[Stretch]:
        """Covers the hours in order, some windows at a time; those with no reading near them are left out."""
        for _, group in groupby(hours, lambda hour: (hour // SEASON_H, hour % SEASON_H // (windows * WINDOW_H))):
            wanted = list(group)
            start, stop = wanted[0] // WINDOW_H * WINDOW_H, (wanted[-1] // WINDOW_H + 1) * WINDOW_H
            context = range(start - BEFORE_H, stop + AFTER_H)
            history = self.archive.history(context)
            measured = np.isfinite(history.readings)
            self._read.append(context)
            self._counts.update(zip(context, measured.sum(axis=2, dtype=np.uint8), strict=True))
            near = maximum_filter1d(measured.any(axis=1), 2 * NEAR_H + 1, axis=0, mode="constant")
            supported = near[np.array(wanted) - context.start]
            if supported.any():
                yield Stretch(range(wanted[0], wanted[-1] + 1), self._model(start), history, supported)

    def summaries(self, hours: range, places: Places, stations: NDArray[np.integer] | None = None) -> Arrays:
        """By layer, [hours, places]."""
        shape = (len(hours), len(places.xy_m))
        layers = {name: np.full(shape, np.nan, np.float32) for name in layer_names(self.region)}
        for stretch in self.stretches(hours, windows=SEASON_H // WINDOW_H):
            rows = slice(stretch.hours.start - hours.start, stretch.hours.stop - hours.start)
            for name, values in stretch.summaries(places, stations).items():
                layers[name][rows] = values
        return layers

    def result(self, hours: range, parts: Mapping[str, Arrays], **details: Any) -> Result:
        start_of = self.region.clock.start_of
        counts = np.sum(list(self._counts.values()), axis=0, dtype=np.int64)
        return Result(
            start=start_of(hours.start),
            end=start_of(hours.stop),
            sources=(*SOURCES, versions.source(versions.FIELD)),
            inputs=(start_of(min(r.start for r in self._read)), start_of(max(r.stop for r in self._read))),
            model=versions.field_label(self._live),
            readings=int(counts.sum()),
            stations=int(np.count_nonzero(counts)),
            seed=SEED,
            parts=parts,
            details={"device": weights.device().type, **details},
        )

    def _model(self, hour: int) -> FieldModel:
        if self._live:
            return restore(self.archive.db, self._live)
        db, region = self.archive.db, self.region
        season = hour // SEASON_H * SEASON_H
        hours = range(season - SEASON_H, season + SEASON_H + AFTER_H)
        self._read.append(hours)
        span = (region.clock.start_of(hours.start), region.clock.start_of(hours.stop))
        key = (region.id, season, revisions.last_touch(db, region.id, ("region", *SOURCES), span))
        if key not in _models:
            history = self.archive.history(hourly.period(db, region, hours) or hours)
            _models[key] = field.fit_prior(history, weights.device())
        return _models[key]


def restore(db: Db, version: Version) -> FieldModel:
    if (key := (version.id,)) not in _models:
        stored = versions.load(db, version)
        _models[key] = FieldModel.restore(weights.load(stored.weights), dict(stored.settings), weights.device())
    return _models[key]
