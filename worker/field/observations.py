"""A region's period means and its devices' passes as the field model's `Observations`, kept until they change."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from cachetools import LRUCache
from numpy.typing import NDArray

from app import limits
from app.corridor.fixes import LOOKBACK_S, Flag, judge
from app.corridor.steps import Seconds
from app.coverage import LEAST_SHARE
from app.store import devices, fixes, revisions, stations
from app.store import means as stored_means
from app.store.database import Db
from app.store.devices import Audience
from app.store.regions import Region
from app.store.stations import Placement
from models.field.observations import NONE, PASS_M, Method, Observations

KEPT_OBSERVATIONS = 4_000_000
FIXES_PER_READ = 500_000
# No outdoor air holds more of any of our pollutants, in µg/m³: the sensor is in an exhaust, or broken.
HIGHEST = 3_000.0
HOUR_S = 3600


@dataclass(frozen=True, eq=False)
class _Kept:
    revision: int
    found: Observations
    hours: frozenset[int] = frozenset()  # whose passes were read


_kept: LRUCache[Hashable, _Kept] = LRUCache(
    KEPT_OBSERVATIONS, getsizeof=lambda kept: min(100 + len(kept.found) + len(kept.hours), KEPT_OBSERVATIONS)
)


def near(region: Region, placements: Sequence[Placement]) -> tuple[list[Placement], NDArray[np.float64]]:
    """With their positions. One on another continent says nothing of this city, and has none in its projection."""
    xy_m = region.grid.to_metres([one.lon for one in placements], [one.lat for one in placements])
    is_near = np.linalg.norm(xy_m - region.grid.centres_m.mean(axis=0), axis=1) <= limits.EXTENT_M
    return [one for one, kept in zip(placements, is_near, strict=True) if kept], xy_m[is_near]


def means(db: Db, region: Region) -> Observations:
    """All that are not withdrawn. It is the same object for as long as they and their stations are unchanged."""
    key, revision = (
        ("means", region.id),
        revisions.last_touch(db, region.id, ("region", "stations", stored_means.SOURCE)),
    )
    if key not in _kept or _kept[key].revision != revision:
        _kept[key] = _Kept(revision, _read_means(db, region))
    return _kept[key].found


def _read_means(db: Db, region: Region) -> Observations:
    """A mean lies where its station stood for three quarters of its time, and is left out if there is no such place."""
    rows = stored_means.usable(db, region)
    if rows.is_empty():
        return NONE
    passive, hour_of = stored_means.taken_as_passive(db, region.id), region.clock.hour_of
    placements, xy_m = near(region, [p for one in stations.listed(db, region.id) for p in stations.placements_of(one)])
    places = pl.DataFrame(
        [
            (
                one.station.id,
                one.since and hour_of(one.since),
                one.until and hour_of(one.until),
                Method[one.station.method_given(passive)].value,
                one.site_type and int(one.site_type == "traffic"),
            )
            for one in placements
        ],
        dict.fromkeys(("station", "since", "until", "method", "at_kerb"), pl.Int32),
        orient="row",
    ).with_row_index("place")
    rows = rows.with_columns(
        stored_means.in_hours(region),
        pl.col("pollutant").replace_strict(region.pollutants, range(len(region.pollutants))),
    )
    there_h = pl.min_horizontal("end", "until") - pl.max_horizontal("time", "since")
    rows = rows.join(places, "station", maintain_order="left")
    rows = rows.filter(there_h >= LEAST_SHARE * (pl.col("end") - pl.col("time")))
    rows = rows.cast({pl.Int32: pl.Int64}).with_columns(pl.col("at_kerb").cast(pl.Float64).fill_null(np.nan))
    columns = rows.select("time", "end", "pollutant", "value", "method", "station", "at_kerb")
    return Observations(xy_m[rows["place"].to_numpy()], *(column.to_numpy(writable=True) for column in columns))


def passes(db: Db, region: Region, audience: Audience, hours: range) -> Observations:
    """In order of time. A device's `instrument` is negative. Only hours that are new or have changed are read."""
    key = (audience, region.grid_revision, region.pollutants)
    kept = _kept.get(key)
    if kept is None or kept.revision > region.revision:
        kept = _Kept(region.revision, NONE)
    elif kept.revision < region.revision:
        kept = _without_changed(db, region, audience, kept)
    if missing := sorted({*hours} - kept.hours):
        stretches = np.split(np.array(missing), np.flatnonzero(np.diff(missing) > 1) + 1)
        new = [part for each in stretches for part in _read(db, region, audience, range(each[0], each[-1] + 1))]
        found = Observations.join([kept.found, *new]) if new else kept.found
        found = found[np.argsort(found.start_hour, kind="stable")] if new else found
        kept = _Kept(kept.revision, found, kept.hours | {*missing})
    _kept[key] = kept
    first, stop = np.searchsorted(kept.found.start_hour, [hours.start, hours.stop])
    return Observations(*(array[first:stop] for array in vars(kept.found).values()))


def _without_changed(db: Db, region: Region, audience: Audience, kept: _Kept) -> _Kept:
    """A fix also bears on how those of the next hours are judged."""
    spans = revisions.touched_since(db, region.id, audience.source, kept.revision)
    if not spans:
        return replace(kept, revision=region.revision)
    changed: set[int] = set()
    for start, end in spans:
        if start is None or end is None:
            return _Kept(region.revision, NONE)
        changed.update(range(region.clock.hour_of(start), region.clock.hour_of(end) + 1 + LOOKBACK_S // HOUR_S))
    return _Kept(region.revision, kept.found[~np.isin(kept.found.start_hour, [*changed])], kept.hours - changed)


def _read(db: Db, region: Region, audience: Audience, hours: range) -> Iterator[Observations]:
    """So many hours at a time that their fixes fit in memory."""
    origin_s = int(region.clock.start_of(0).timestamp())
    start_s, end_s = (origin_s + HOUR_S * int(hour) for hour in (hours.start, hours.stop))
    while (first_s := fixes.time_after(db, audience, start_s, end_s, 0)) is not None:
        start_s += int(first_s - start_s) // HOUR_S * HOUR_S
        beyond_s = fixes.time_after(db, audience, start_s, end_s, FIXES_PER_READ) or end_s
        edges = start_s + HOUR_S * np.arange(max(int(beyond_s - start_s) // HOUR_S, 1) + 1)
        yield _passes_between(db, region, audience, edges)
        start_s = int(edges[-1])


def _passes_between(db: Db, region: Region, audience: Audience, edges: Seconds) -> Observations:
    """Without the fixes that a corridor would flag: a parked vehicle may be in a garage, or in its own exhaust."""
    found, values, device_ids = fixes.read(db, audience, edges[0] - LOOKBACK_S, edges[-1], region.pollutants)
    judged = judge(replace(found, values=np.zeros(len(found))), region.grid, edges, binned=False)
    found, values = judged.fixes, values[found.time_s >= edges[0]]
    hour = ((found.time_s - region.clock.start_of(0).timestamp()) // HOUR_S).astype(int)
    x_m, y_m = judged.xy_m.T
    rows = pl.DataFrame(
        {"hour": hour, "device": found.device, "x": x_m, "y": y_m, "flag": judged.flags, "flagged": found.flagged}
        | {"on_step": found.time_s % (devices.BIN_US / 1e6) == 0}
    ).hstack(pl.DataFrame(values, [str(index) for index in range(len(region.pollutants))], orient="row"))
    # Binned traces are places, which neither park nor jump.
    is_place = pl.col("on_step").all().over("device", "hour") & pl.col("flag").is_in([Flag.JUMP, Flag.PARKED])
    rows = rows.filter(~pl.col("flagged"), (pl.col("flag") == Flag.OK) | is_place)
    rows = rows.with_columns(east=pl.col("x") // PASS_M, north=pl.col("y") // PASS_M)
    key = ["hour", "device", "east", "north"]
    each = (
        rows.filter(pl.col(str(index)) <= HIGHEST)
        .group_by(key)
        .agg(pl.mean("x", "y").round(2), value=pl.mean(str(index)).round(6).clip(0))
        .with_columns(pollutant=index)
        for index in range(len(region.pollutants))
    )
    rows = pl.concat(each).sort(*key, "pollutant")
    numbers = devices.numbers(db, region.id)
    start_hour = rows["hour"].to_numpy()
    return Observations(
        rows.select("x", "y").to_numpy(),
        start_hour,
        start_hour + 1,
        rows["pollutant"].cast(pl.Int64).to_numpy(),
        rows["value"].to_numpy(),
        np.full(rows.height, Method.mobile.value),
        -np.array([numbers[name] for name in device_ids], int)[rows["device"].to_numpy()],
        np.full(rows.height, np.nan),
    )
