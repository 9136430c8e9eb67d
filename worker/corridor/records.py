"""Reads a corridor's traces as nodes, bins and series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from app.corridor import placement, segments
from app.corridor.bins import Bins, group_mean
from app.corridor.fixes import Flag, Judged
from app.corridor.nodes import Nodes
from app.corridor.steps import DAY_S, LONGEST_S, Seconds, Steps, instant
from app.errors import NoData
from app.pollutants import POLLUTANTS
from app.recipes.kinds import OnCorridor
from app.store import bins, corridors, database, devices, fixes, hourly, stations
from app.store.corridors import Corridor
from app.store.database import Db
from app.store.devices import Audience
from app.store.regions import Region
from app.time import holidays
from app.time.clock import rfc3339
from models.corridor.inputs import Series
from worker.corridor import field
from worker.work import Work

# Fixes are read this many days at a time.
CHUNK_DAYS = 7
# Of usable fixes, the newest so many are enough to place nodes.
PLACEMENT_FIXES = 5_000_000


@dataclass(frozen=True, eq=False)
class Records:
    db: Db
    region: Region
    corridor: Corridor
    public: bool  # whether only the public devices are read

    @classmethod
    def of(cls, work: Work, recipe: OnCorridor) -> "Records":
        corridor = corridors.get(work.db, recipe.corridor)
        return cls(work.db, work.region, corridor, recipe.public or corridor.public_only)

    @property
    def audience(self) -> Audience:
        return Audience(self.region.id, self.public)

    @property
    def steps(self) -> Steps:
        return self.corridor.steps(self.region)

    def end_s(self, until_s: float) -> int:
        """Of the last step that has a fix and is over by then."""
        newest_s = fixes.newest_s(self.db, self.audience, before_s=self.steps.start_of(until_s))
        if newest_s is None:
            raise NoData(f"There is no whole step with a fix before {rfc3339(instant(until_s))}. {self.extent()}")
        return self.steps.end_of(newest_s)

    def extent(self) -> str:
        """For error messages."""
        first_s, last_s = fixes.oldest_s(self.db, self.audience), fixes.newest_s(self.db, self.audience)
        if first_s is None or last_s is None:
            return "The region has no traces: upload some, or declare their devices public vehicles."
        return (
            f"The region's {self.audience.source} run from {rfc3339(instant(first_s))} to {rfc3339(instant(last_s))}."
        )

    def chunks(self, start_s: int, end_s: int) -> Iterator[tuple[Seconds, Judged, Sequence[str]]]:
        """The steps between two edges with their fixes and devices, newest first, skipping the times without any."""
        pollutant, binned = self.corridor.pollutant, self.corridor.binned
        while (newest_s := fixes.newest_s(self.db, self.audience, before_s=end_s)) is not None and newest_s >= start_s:
            edges = self.steps.edges(max(start_s, newest_s - CHUNK_DAYS * DAY_S), self.steps.end_of(newest_s))
            yield edges, *fixes.judged(self.db, self.region, self.audience, edges, pollutant, binned)
            end_s = int(edges[0])

    def place_nodes(self, start_s: int, end_s: int) -> Nodes:
        """The nodes that the fixes between two edges give."""
        positions, count = [np.empty((0, 2))], 0
        for _, judged, _ in self.chunks(start_s, end_s):
            positions.append(judged.usable().xy_m)
            if (count := count + len(positions[-1])) >= PLACEMENT_FIXES:
                break
        corridor, grid, xy_m = self.corridor, self.region.grid, np.concatenate(positions)
        if corridor.route:
            lines = segments.cut(corridor.route, grid, corridor.segment_m, corridor.node_limit)
            return placement.along_route(lines, xy_m[:0] if corridor.binned else xy_m, grid.epsg, corridor.node_limit)
        if not count:
            raise self.no_fixes(start_s, end_s)
        lay = placement.from_places if corridor.binned else placement.from_traces
        return lay(xy_m, corridor.segment_m, grid.epsg, corridor.node_limit)

    def no_fixes(self, start_s: float, end_s: float) -> NoData:
        hint = "" if self.corridor.binned else " Parked vehicles do not count: for means at fixed places, set `binned`."
        return NoData(
            f"Corridor {self.corridor.name!r} has no usable fix with {POLLUTANTS[self.corridor.pollutant]} from "
            f"{rfc3339(instant(start_s))} to {rfc3339(instant(end_s))}, and at least one is needed. "
            f"{self.extent()}{hint}"
        )

    def bin(self, nodes: Nodes, start_s: int, end_s: int) -> Bins:
        return Bins.joined([Bins.of(judged.usable(), nodes, edges) for edges, judged, _ in self.chunks(start_s, end_s)])

    def devices_at(self, nodes: Nodes, start_s: int, end_s: int) -> set[int]:
        """The rows of those whose fixes have a share in the nodes or their bins. Off a route, every fix has."""
        found = set()
        for _, judged, device_ids in self.chunks(start_s, end_s):
            shares = judged.flags == Flag.OK
            if self.corridor.route:
                shares[shares] = nodes.at(judged.xy_m[shares]) >= 0
            found |= {device_ids[device] for device in np.unique(judged.fixes.device[shares])}
        return devices.ids(self.db, self.region.id, found)

    def bin_and_keep(self, nodes: Nodes, start_s: int, end_s: int) -> Bins:
        """For a model's nodes, which are asked for again and again. A bin never depends on a later fix."""
        first_s, last_s = fixes.oldest_s(self.db, self.audience), fixes.newest_s(self.db, self.audience)
        if first_s is None or last_s is None:
            return Bins.joined([])
        days = range(int(max(start_s, first_s) // DAY_S), int(min(end_s, last_s + LONGEST_S) // DAY_S) + 1)
        found = bins.fresh(self.db, self.corridor, self.audience, nodes.digest, days)
        missing = np.array([day for day in days if day not in found], int)
        made: dict[int, Bins] = {}
        for run in np.split(missing, np.flatnonzero(np.diff(missing) > 1) + 1) if len(missing) else []:
            midnights_s = np.arange(run[0], run[-1] + 2) * DAY_S
            edges = self.steps.edges(midnights_s[0], midnights_s[-1])
            bounds_s = edges[np.searchsorted(edges, midnights_s, "right") - 1].tolist()
            binned = self.bin(nodes, bounds_s[0], bounds_s[-1])
            made |= {day: binned.between(*bounds_s[index : index + 2]) for index, day in enumerate(run.tolist())}
        if made:
            with database.transaction() as db:
                bins.keep(db, self.corridor, self.audience, nodes.digest, self.region.revision, made)
        return Bins.joined([made[day] if day in made else found[day] for day in days]).between(start_s, end_s)

    def series(self, binned: Bins, nodes: Nodes, start_s: int, end_s: int, with_field: bool = True) -> Series:
        """The field's forecast takes a while, and only a trained model has a use for it."""
        region, horizon = self.region, self.corridor.horizon
        starts_s = self.steps.edges(start_s, end_s, beyond=horizon - 1)
        edges = starts_s[: len(starts_s) - horizon + 1]
        # An hourly value is known only once its hour is over.
        hours_over = (edges - 60 * region.clock.minute) // 3600
        hours = range(hours_over[0] - 1, hours_over[-1])
        step_of_hour = np.searchsorted(hours_over, np.array(hours), "right") - 1

        sites = stations.placements(self.db, region.id)
        of_pollutant = replace(region, pollutants=(self.corridor.pollutant,))
        readings = hourly.readings(self.db, of_pollutant, sites, hours)[1:, :, 0].astype(float)
        reporting = np.flatnonzero(np.isfinite(readings).any(axis=0))
        by_step = [group_mean(readings[:, site], step_of_hour[1:], len(edges) - 1) for site in reporting]
        lon_lat = np.array([(sites[site].lon, sites[site].lat) for site in reporting]).reshape(-1, 2)

        step_h, middle_m = self.corridor.step_s / 3600, nodes.centres_m.mean(axis=0)
        is_foreseen = with_field and len(reporting) > 0
        day, second = np.divmod(self.steps.local_s(starts_s), DAY_S)
        return Series(
            step_h=step_h,
            values=binned.table(binned.values, edges, len(nodes)),
            speed_ms=binned.table(binned.speed_ms, edges, len(nodes)),
            stations=np.reshape(by_step, (-1, len(edges) - 1)).T,
            stations_xy_m=region.grid.to_metres(*lon_lat.T),
            weather=hourly.weather(self.db, region, hours)[hours_over[1:] - 1 - hours.start].astype(float),
            hour=second / 3600,
            day_off=self._days_off(day[0], day[-1])[day - day[0]],
            field=field.by_step(self.db, of_pollutant, edges, step_h, horizon, middle_m) if is_foreseen else None,
        )

    def _days_off(self, first: int, last: int) -> NDArray[np.bool_]:
        dates = (date(1970, 1, 1) + timedelta(days=day) for day in range(first, last + 1))
        return np.array([day.weekday() >= 5 or day in holidays.calendar(self.region.holidays) for day in dates])
