"""Regions."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import shapely
import sqlalchemy as sa
from geoalchemy2.shape import from_shape, to_shape
from sqlalchemy.dialects.postgresql import insert

from app.errors import Conflict, NotFound
from app.geo.grid import Grid
from app.recipes import kinds
from app.store import jobs, revisions
from app.store.database import Db
from app.store.tables import citywide_samples, former_grids, means, readings, regions, traces, traffic, weather
from app.time.clock import Clock


@dataclass(frozen=True, eq=False)
class RegionDefinition:
    """What a user says of a region."""

    name: str
    boundary: shapely.Geometry
    grid: Grid
    clock: Clock
    pollutants: tuple[str, ...]
    holidays: str | None  # a country with an optional subdivision, such as "DE-BY"
    public: bool
    simulated: bool
    attribution: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Region(RegionDefinition):
    """A stored region at one revision. Its `grid` stays the same object for as long as the grid is unchanged."""

    id: int
    revision: int
    grid_revision: int
    created_at: datetime
    with_private: bool = False  # its fields rest on private devices too, as for a caller with write rights


# Credits come from users, files and feeds, and go into every format. XML, as in WMTS and COGs, cannot hold these.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_AS_STORED = ("name", "holidays", "public", "simulated")
_GRID = ("epsg", "cell_size_m", "west_m", "north_m", "width", "mask")
_MODELLED = (*_GRID, "timezone", "pollutants", "holidays")


def put(db: Db, definition: RegionDefinition) -> tuple[Region, bool]:
    """Creates or redefines a region, and says whether it is new. Its data stay, and so do their credits."""
    values = _columns(definition)
    boundary = from_shape(definition.boundary, srid=4326)
    create = insert(regions).values(boundary=boundary, **values).on_conflict_do_nothing().returning(regions.c.id)
    if (created := db.scalar(create)) is not None:
        return get(db, created), True

    old = db.execute(sa.select(regions).where(regions.c.name == definition.name).with_for_update(key_share=True)).one()
    owed = [line for line in old.owed_credits if line not in values["attribution"]]
    values["attribution"] = [*values["attribution"], *owed] if values["attribution"] else old.attribution
    changed = {name for name, value in values.items() if getattr(old, name) != value}
    if changed or to_shape(old.boundary) != definition.boundary:
        if "minute" in changed and _has_hourly_rows(db, old.id):
            raise Conflict(
                f"timezone: hours in {values['timezone']} start at another minute than the stored hours of "
                f"{old.timezone}. Create a new region and import the data again."
            )
        revision = revisions.touch(db, old.id, "region", [revisions.ALWAYS] if changed & {*_MODELLED} else [])
        if changed & {*_GRID, "minute"}:
            values["grid_revision"] = revision
            former = {name: getattr(old, name) for name in (*_GRID, "minute")}
            db.execute(sa.insert(former_grids).values(region_id=old.id, replaced_revision=revision, **former))
            jobs.restart(db, old.id, kinds.ON_THE_GRID)
        db.execute(sa.update(regions).where(regions.c.id == old.id).values(boundary=boundary, **values))
    return get(db, old.id), False


def get(db: Db, region_id: int) -> Region:
    row = db.execute(sa.select(regions).where(regions.c.id == region_id)).first()
    if row is None:
        raise NotFound("The region was deleted meanwhile.")
    return _region(row)


def on_grid_of(db: Db, region: Region, revision: int) -> Region:
    """The region with the cells and the hours that it had at a revision."""
    later = (former_grids.c.region_id == region.id) & (former_grids.c.replaced_revision > revision)
    row = db.execute(sa.select(former_grids).where(later).order_by(former_grids.c.replaced_revision).limit(1)).first()
    if row is None:
        return region
    grid = _grid(*(getattr(row, name) for name in _GRID))
    return replace(region, grid=grid, clock=replace(region.clock, minute=row.minute))


def listed(db: Db) -> list[Region]:
    return [_region(row) for row in db.execute(sa.select(regions).order_by(regions.c.name))]


def exist(db: Db) -> bool:
    return db.scalar(sa.select(regions.c.id).limit(1)) is not None


def credit(db: Db, region_id: int, attribution: str) -> None:
    """Adds a line to the credits that every output carries, for as long as the region lasts."""
    owe = sa.update(regions).where(regions.c.id == region_id, ~regions.c.owed_credits.contains([attribution]))
    db.execute(owe.values(owed_credits=sa.func.array_append(regions.c.owed_credits, attribution)))
    add = sa.update(regions).where(regions.c.id == region_id, ~regions.c.attribution.contains([attribution]))
    if db.execute(add.values(attribution=sa.func.array_append(regions.c.attribution, attribution))).rowcount:
        revisions.touch(db, region_id, "region", [])


def delete(db: Db, region_id: int) -> None:
    db.execute(sa.delete(regions).where(regions.c.id == region_id))
    for table in (readings, traces, citywide_samples):
        db.execute(sa.delete(table).where(table.c.region_id == region_id))


def _has_hourly_rows(db: Db, region_id: int) -> bool:
    hourly = (readings, means, weather, traffic)
    return any(db.scalar(sa.select(sa.exists().where(table.c.region_id == region_id))) for table in hourly)


def _columns(definition: RegionDefinition) -> dict[str, Any]:
    grid = definition.grid
    return {
        **{name: getattr(definition, name) for name in _AS_STORED},
        "timezone": definition.clock.zone.key,
        "minute": definition.clock.minute,
        "pollutants": list(definition.pollutants),
        "attribution": list(definition.attribution),
        **{name: getattr(grid, name) for name in ("epsg", "cell_size_m", "west_m", "north_m")},
        "width": grid.mask.shape[1],
        "mask": grid.mask.tobytes(),
    }


@lru_cache(maxsize=2048)
def _grid(epsg: int, cell_size_m: float, west_m: float, north_m: float, width: int, mask: bytes) -> Grid:
    return Grid(epsg, cell_size_m, west_m, north_m, np.frombuffer(mask, np.bool_).reshape(-1, width))


def _region(row: sa.Row[*tuple[Any, ...]]) -> Region:
    return Region(
        **{name: getattr(row, name) for name in (*_AS_STORED, "id", "revision", "grid_revision", "created_at")},
        boundary=to_shape(row.boundary),
        grid=_grid(*(getattr(row, name) for name in _GRID)),
        clock=Clock(ZoneInfo(row.timezone), row.minute),
        pollutants=tuple(row.pollutants),
        attribution=tuple(_UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", line) for line in row.attribution),
    )
