"""The field, series or samples that a request asks for, fresh."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Annotated
from uuid import UUID

import numpy as np
from cachetools import LRUCache
from fastapi import Path, Query
from numpy.typing import NDArray

from app import limits
from app.api import computing, products, tracks
from app.api.access import View
from app.api.calls import transact
from app.api.products import ProductOptions
from app.coverage import HORIZON_H, HourlyMarks
from app.errors import BadInput, NoData, NotFound, TooLarge
from app.formats.field import Field, Provenance
from app.geo import lattice
from app.geo.grid import Grid
from app.recipes.kinds import BackfillRecipe, FieldForecastRecipe, FieldRecipe, SamplesRecipe, SeriesRecipe
from app.store import regions, runs, windows
from app.store.runs import Run
from app.store.stations import Station
from app.time import periods
from app.time.clock import parse_instant
from app.time.periods import Period

Time = Annotated[
    str,
    Path(
        description="`latest` (the newest hour in which enough stations reported), an RFC 3339 time inside the hour "
        "wanted, or for a mean the region's local day (`2020-01-15`), month (`2020-01`), year (`2020`) or span of "
        "days (`2020-01-01--2020-04-01`, end excluded).",
        examples=["latest", "2020-01-15T08:00:00+01:00"],
    ),
]
Start = Annotated[str, Query(description="RFC 3339 or a local date, included.", examples=["2020-01-15T00:00:00Z"])]
End = Annotated[str, Query(description="RFC 3339 or a local date, not included.", examples=["2020-01-16T00:00:00Z"])]
Bound = Annotated[str | None, Query(description="RFC 3339 or a local date. Left out, the period is open on that side.")]

# A larger series must not hold up the maps.
QUICK_HOURS = 16 * 24
QUICK_POINTS = 100
QUICK_RUNS = 9
POINTS = 2_000
HOURLY = (FieldRecipe.job_kind, FieldForecastRecipe.job_kind)

_periods: LRUCache[tuple[int, int, bool, str], Period] = LRUCache(8192)
_issues: LRUCache[tuple[int, int, bool, str], int] = LRUCache(8192)
_stored: LRUCache[tuple[int, int, UUID], Run] = LRUCache(1024)
_fields: LRUCache[Hashable, Field] = LRUCache(
    96 * 2**20, getsizeof=lambda field: 2048 + sum(layer.nbytes for layer in field.layers.values())
)


@dataclass(frozen=True, eq=False)
class HourlyLayers:
    layers: dict[str, NDArray[np.float32]]  # each [hours, points]; NaN where no reading is near in time
    provenance: Provenance
    marks: Sequence[HourlyMarks]


async def issue_of(view: View, issued: str) -> int:
    """The first hour of the forecast that a URL names."""
    region = view.region
    if (key := (region.id, region.revision, region.with_private, issued)) not in _issues:
        hour = None if issued == "latest" else region.clock.hour_of(parse_instant(issued, region.clock, "issued"))
        _issues[key] = await transact(windows.issue, region, hour)
    return _issues[key]


def forecast_hours(view: View) -> range:
    assert view.issued is not None
    return range(view.issued, view.issued + HORIZON_H)


async def period_of(view: View, time: str) -> Period:
    """Refuses a time that has no reading near it and that no means cover, or that the forecast does not reach."""
    region = view.region
    if view.issued is not None:
        return _forecast_period(view, time)
    key = (region.id, region.revision, region.with_private, time)
    if (period := _periods.get(key)) is None:
        if time == "latest":
            period = await transact(windows.latest, region)
        else:
            period = periods.parse(time, region.clock)
            await transact(windows.require_evidence, region, period)
        _periods[key] = period
    return period


async def field(view: View, time: str, options: ProductOptions = products.PLAIN, layers: Sequence[str] = ()) -> Field:
    """A field that has at least `layers`. It is the same object for as long as it is current and in memory."""
    period = await period_of(view, time)
    recipe = products.recipe(view.region, period, options, layers, view.issued)
    return await _field_of(view, await computing.resolve(view, recipe, len(period.hours)), period.hours.start)


async def stored_field(view: View, run_id: UUID, time: str) -> Field:
    """The field of one run, which never changes and so is never marked stale."""
    key = (view.region.id, view.region.revision, run_id)  # A write may have deleted it, or made it private.
    if (run := _stored.get(key)) is None:
        run = _stored[key] = replace(await transact(runs.get, view.region, run_id), stale=False)
    tracks.shown(view, run)
    if run.revision < view.region.grid_revision:
        view = replace(view, region=await transact(regions.on_grid_of, view.region, run.revision))
    clock = view.region.clock
    hour = periods.parse(time, clock).hours.start
    start = clock.start_of(hour)
    if not (run.start <= start < run.end if run.kind in HOURLY else run.kind == "period" and run.start == start):
        raise NotFound(f"Run {run_id} has no field for {time}.")
    return await _field_of(view, run, hour)


async def hourly_fields(view: View, hours: range) -> list[Field]:
    """The fields of the hours that have readings near them, backfilled as one job."""
    region = view.region
    check_size(len(hours) * region.grid.cells * len(region.pollutants) * len(windows.STATISTICS))
    if view.issued is not None:
        return await _forecast_fields(view, hours)
    mappable = await transact(windows.mappable_hours, region, hours)
    recipes = windows.field_recipes(region, mappable)
    found = await transact(runs.newest, region, recipes)
    if runs.due(recipes, found):
        backfill = BackfillRecipe(region.id, hours.start, hours.stop, background=len(recipes) > QUICK_RUNS)
        await computing.resolve(view, backfill, len(hours))
        found = await transact(runs.newest, region, recipes)
    if len(found) < len(recipes):
        raise NotFound("Parts of this period were dropped to save space. Ask with a key, or for a shorter period.")
    stored = {
        int(hour): (run, arrays)
        for run in found.values()
        for hour, arrays in (await transact(runs.parts, run.id)).items()
    }
    return [_assemble(view, stored[hour][0], hour, stored[hour][1]) for hour in mappable]


async def series(view: View, hours: range, where: Station | Sequence[tuple[float, float]]) -> HourlyLayers:
    """At exact points (longitude, latitude), or at a station with its gaps filled."""
    region = view.region
    recipe = SeriesRecipe(region.id, hours.start, hours.stop, background=len(hours) > QUICK_HOURS)
    if isinstance(where, Station):
        recipe = replace(recipe, station=where.station_id)
    else:
        check_inside(view, where)
        check_size(len(hours) * len(where) * len(region.pollutants) * len(windows.STATISTICS))
        points = [[float(lon), float(lat)] for lon, lat in where]
        recipe = replace(recipe, points=points, background=recipe.background or len(points) > QUICK_POINTS)
    await _require_readings(view, hours)
    run = await computing.resolve(view, recipe, len(hours))
    arrays = await transact(runs.part, run.id, "series")
    return _hourly(view, run, {name: arrays[name] for name in run.details["layers"]})


async def samples(view: View, hours: range, count: int) -> HourlyLayers:
    """Joint samples of the cells. Here a layer is a pollutant, and is [samples, hours, cells]."""
    region = view.region
    check_size(4 * count * len(hours) * region.grid.cells * len(region.pollutants))
    await _require_readings(view, hours)
    run = await computing.resolve(view, SamplesRecipe(region.id, hours.start, hours.stop, count), len(hours))
    return _hourly(view, run, await transact(runs.part, run.id, "samples"))


def check_inside(view: View, points: Sequence[tuple[float, float]]) -> None:
    if len(points) > POINTS:
        raise TooLarge(f"There are {len(points):,} points; the limit is {POINTS:,}.")
    inside = lattice.holds(view.region.grid, view.region.boundary, np.array(points, float).reshape(-1, 2))
    if not inside.all():
        lon, lat = points[int(inside.argmin())]
        raise BadInput(f"lon {lon:g}, lat {lat:g} is outside the boundary of {view.region.name!r}.")


def check_size(values: int) -> None:
    if values > limits.RESULT_VALUES:
        raise TooLarge("The result would be too large: ask for a shorter period, or fewer points or samples.")


def described(view: View, run: Run, grid: Grid, arrays: runs.Arrays) -> Field:
    """Those of a run's layers that are among the arrays, in its order, with its period and provenance."""
    layers = {name: arrays[name] for name in run.details["layers"] if name in arrays}
    provenance = computing.provenance(view.region, run)
    return Field(grid, run.start, run.end, layers, provenance, computing.settings(view.region, run))


def _forecast_period(view: View, time: str) -> Period:
    """`latest` is its first hour. The day on which it is issued has its earlier hours as they were then known."""
    clock, hours = view.region.clock, forecast_hours(view)
    period = Period.hour(hours.start) if time == "latest" else periods.parse(time, clock)
    today = periods.local_days(clock, hours[:1])[0]
    if period.hours[-1] not in hours or period.hours.start < today.start:
        raise NoData(windows.forecast_reach(view.region, hours))
    return period


async def _forecast_fields(view: View, hours: range) -> list[Field]:
    fields = []
    for recipe, some in groupby(hours, lambda hour: windows.field_recipe(view.region, hour, issued=view.issued)):
        run = await computing.resolve(view, recipe)
        stored = await transact(runs.parts, run.id)
        fields += [_assemble(view, run, hour, stored[str(hour)]) for hour in some]
    return fields


async def _require_readings(view: View, hours: range) -> None:
    if view.issued is None:
        await transact(windows.require_readings, view.region, hours)


def _hourly(view: View, run: Run, layers: runs.Arrays) -> HourlyLayers:
    tally = computing.tally_of(run)
    return HourlyLayers(layers, computing.provenance(view.region, run), tally.by_hour() if tally else [])


async def _field_of(view: View, run: Run, hour: int) -> Field:
    key = (run.id, run.method, run.stale, hour, view.region.simulated, view.region.attribution)
    if (found := _fields.get(key)) is None:
        arrays = await transact(runs.part, run.id, str(hour) if run.kind in HOURLY else "cells")
        found = _fields[key] = _assemble(view, run, hour, arrays)
    return found


def _assemble(view: View, run: Run, hour: int, arrays: runs.Arrays) -> Field:
    region = view.region
    hourly = run.kind in HOURLY
    start, end = (region.clock.start_of(hour), region.clock.start_of(hour + 1)) if hourly else (run.start, run.end)
    layers = {name: arrays[name] for name in run.details["layers"]}
    provenance = computing.provenance(region, run, hour if hourly else None)
    return Field(region.grid, start, end, layers, provenance, computing.settings(region, run))
