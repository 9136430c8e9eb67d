"""Who reported in which hour, as far as the model can see."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.coverage import NEAR_H, Reports, Tally, covered_by_means
from app.store.runs import Result
from models.field.inputs import History
from worker.field.history import Archive

# A longer silence counts as the end of the readings, or else every new reading would outdate the hours that began it.
LONGEST_GAP_H = 31 * 24


class Register:
    """Reads only the hours that it has not been shown."""

    def __init__(self, archive: Archive, issued: int | None = None) -> None:
        self._archive, self._issued = archive, issued
        self._counts: dict[int, NDArray[np.int64]] = {}  # of stations and devices, by pollutant
        self._logs: dict[int, NDArray[np.float64]] = {}  # the mean of the logarithms of the readings, or else passes
        self._present: dict[int, NDArray[np.bool_]] = {}  # by station
        self._devices: dict[int, NDArray[np.int64]] = {}  # with a pass, by pollutant

    def note(self, history: History) -> None:
        hours, measured = range(history.first_hour, history.end_hour), np.isfinite(history.readings)
        stations, (devices, passed) = measured.sum(axis=1), self._passed(hours)
        logs = np.log1p(np.fmax(history.readings, 0)).sum(axis=1) / np.maximum(stations, 1)
        self._counts.update(zip(hours, stations + devices, strict=True))
        self._devices.update(zip(hours, devices, strict=True))
        self._logs.update(zip(hours, np.where(stations, logs, passed), strict=True))
        self._present.update(zip(hours, measured.sum(axis=2) > 0, strict=True))

    def counts(self, hours: range) -> NDArray[np.int64]:
        """[hours, pollutants]: the stations that have a reading, and the devices that have a pass."""
        for first in hours[::LONGEST_GAP_H]:
            if new := [h for h in range(first, min(first + LONGEST_GAP_H, hours.stop)) if h not in self._counts]:
                self.note(self._archive.history(range(new[0], new[-1] + 1), self._issued))
        return np.array([self._counts[hour] for hour in hours])

    def known(self, hours: range) -> NDArray[np.bool_]:
        """[hours, pollutants]: whether an hour counts towards a day that is judged."""
        return self.counts(hours) > 0

    def typical(self, hours: range) -> NDArray[np.float64]:
        """[hours, pollutants]: the geometric mean of value + 1 µg/m³ at the stations, or else the passes, or NaN."""
        self.counts(hours)
        return np.exp([self._logs[hour] for hour in hours])

    def tally(self, hours: range, by_means: bool = False) -> Tally:
        """`by_means` is for a period's mean that can rest on longer means in place of hours."""
        around = self.counts(range(hours.start - NEAR_H, hours.stop + NEAR_H))
        earlier = range(hours.start - 1, hours.start - 1 - LONGEST_GAP_H, -1)
        later = range(hours.stop, hours.stop + LONGEST_GAP_H)
        devices, means = np.array([self._devices[hour] for hour in hours]), self._archive.means(self._issued)
        pollutants = []
        for index, name in enumerate(self._archive.region.pollutants):
            counts, has_value = around[NEAR_H:-NEAR_H, index], around[:, index].any()
            previous, following = (
                self._first_measured(side, index, hours.start) if has_value and not edge else None
                for side, edge in ((earlier, counts[0]), (later, counts[-1]))
            )
            stations, passing = (counts - devices[:, index]).tolist(), devices[:, index].tolist()
            spans = np.c_[means.start_hour, means.end_hour][means.pollutant == index]
            covered = covered_by_means(spans, hours) if by_means else 0
            reports = Reports(name, stations, previous, following, None, passing if any(passing) else None, covered)
            pollutants.append(reports)
        return Tally(self._presence(hours).sum(axis=1).tolist(), pollutants)

    def marked(self, result: Result, hours: range, tally: Tally | None = None) -> Result:
        """The result with the tally of its hours. A write to any hour that decides a mark makes it stale."""
        tally, start_of = tally or self.tally(hours), self._archive.region.clock.start_of
        reach = [-NEAR_H, len(hours) - 1 + NEAR_H]
        for reports in (each for each in tally.pollutants if each.near.any()):
            if not reports.measured[0]:
                reach.append(reports.previous or -LONGEST_GAP_H)
            if not reports.measured[-1]:
                reach.append(reports.following or len(hours) - 1 + LONGEST_GAP_H)
        read = [
            *filter(None, result.inputs),
            start_of(hours.start + min(reach)),
            start_of(hours.start + max(reach) + 1),
        ]
        return replace(
            result,
            inputs=(min(read), max(read)),
            readings=int(self.counts(hours).sum() - sum(self._devices[hour].sum() for hour in hours)),
            stations=int(self._presence(hours).any(axis=0).sum()),
            details={**result.details, "tally": tally.stored()},
        )

    def _passed(self, hours: range) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """[hours, pollutants]: the devices with a pass, and the mean of their passes' logarithms or NaN."""
        passes, shape = self._archive.passes(hours, self._issued), (len(hours), len(self._archive.region.pollutants))
        slot, slots = (passes.start_hour - hours.start) * shape[1] + passes.pollutant, shape[0] * shape[1]
        devices = np.bincount(np.unique(passes.instrument * slots + slot) % slots, minlength=slots)
        logs = np.bincount(slot, np.log1p(passes.value), slots) / np.where(
            devices, np.bincount(slot, None, slots), np.nan
        )
        return devices.reshape(shape), logs.reshape(shape)

    def _presence(self, hours: range) -> NDArray[np.bool_]:
        return np.array([self._present[hour] for hour in hours])

    def _first_measured(self, hours: range, pollutant: int, origin: int) -> int | None:
        for part in (hours[:NEAR_H], hours[NEAR_H:]):
            if len(found := np.flatnonzero(self.counts(part[:: part.step])[:: part.step, pollutant])):
                return part[found[0]] - origin
        return None
