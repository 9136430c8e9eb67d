"""Corridors and their settings."""

from dataclasses import dataclass, fields
from typing import Final

import shapely
import sqlalchemy as sa
from geoalchemy2 import Geometry
from geoalchemy2.shape import from_shape, to_shape

from app.corridor.steps import DAY_S, Steps
from app.errors import Conflict, NotFound, TooLarge
from app.store import devices, jobs, revisions, versions
from app.store.database import Db
from app.store.regions import Region
from app.store.tables import created_at, metadata, region_id, runs

NODES = 3_000
HORIZON = 72
FORECAST_VALUES = 100_000  # nodes × horizon
DAILY_VALUES = 300_000  # nodes × steps in a day
CORRIDORS = 200
DEFAULT_POLLUTANT: Final = "pm25"
# A model's nodes, steps and values follow from these settings. The keys are the API's names.
SHAPING = {"route": "route", "segment_m": "segment_m", "step": "step_s", "binned": "binned", "pollutant": "pollutant"}

corridors = sa.Table(
    "corridors",
    metadata,
    sa.Column("id", sa.Integer, sa.Identity(), primary_key=True),
    region_id(),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("route", Geometry("MULTILINESTRING", srid=4326, spatial_index=False)),
    sa.Column("segment_m", sa.Double, nullable=False),
    sa.Column("step_s", sa.Integer, nullable=False),
    sa.Column("horizon", sa.Integer, nullable=False),
    sa.Column("binned", sa.Boolean, nullable=False),
    sa.Column("public_only", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("pollutant", sa.Text, nullable=False, server_default=DEFAULT_POLLUTANT),
    created_at(),
    sa.UniqueConstraint("region_id", "name"),
)


@dataclass(frozen=True)
class CorridorDefinition:
    name: str
    route: shapely.MultiLineString | None
    segment_m: float
    step_s: int
    horizon: int
    binned: bool
    public_only: bool
    pollutant: str

    @property
    def subject(self) -> str:
        return f"corridor/{self.name}"

    @property
    def node_limit(self) -> int:
        return min(NODES, FORECAST_VALUES // self.horizon, DAILY_VALUES * self.step_s // DAY_S)

    def steps(self, region: Region) -> Steps:
        return Steps(region.clock.zone, self.step_s)


@dataclass(frozen=True)
class Corridor(CorridorDefinition):
    """A redefined corridor has a new id, so nothing computed for the old definition can answer for it."""

    id: int
    region_id: int


def put(db: Db, region: Region, definition: CorridorDefinition, discard_models: bool) -> tuple[Corridor, bool]:
    """Also says whether it is new. Models and forecasts stay, unless the models cannot serve and may be discarded."""
    revisions.lock(db, region.id)
    existing = listed(db, region.id)
    old = next((corridor for corridor in existing if corridor.name == definition.name), None)
    if old and vars(definition).items() <= vars(old).items():
        return old, False
    if not old and len(existing) >= CORRIDORS:
        raise TooLarge(f"The region has {CORRIDORS} corridors, which is the limit.")
    if old and (misfit := _misfit(db, old, definition)):
        if not discard_models:
            raise Conflict(
                f"The corridor's trained models {misfit}. Nothing was changed. Make another corridor, or add "
                "`?discard_models=true` to delete this one's models and forecasts."
            )
        versions.delete_all(db, region.id, old.subject)
        db.execute(sa.delete(runs).where(runs_of(old), runs.c.kind == "forecast"))
    if old:
        db.execute(sa.delete(corridors).where(corridors.c.id == old.id))
        jobs.abandon(db, region.id, "The corridor was redefined", corridor=old.id)
    route = from_shape(definition.route, srid=4326) if definition.route else None
    db.execute(sa.insert(corridors).values({**vars(definition), "route": route, "region_id": region.id}))
    new = find(db, region.id, definition.name)
    if old:
        # They keep their keys, so they open by their ids and answer no recipe of the new definition.
        moved = runs.c.params.concat(sa.func.jsonb_build_object("corridor", new.id))
        db.execute(sa.update(runs).where(runs_of(old)).values(params=moved))
    devices.reconsider(db, region.id)
    return new, old is None


def listed(db: Db, region_id: int) -> list[Corridor]:
    return _select(db, corridors.c.region_id == region_id)


def exist(db: Db) -> bool:
    """In any region."""
    return db.execute(sa.select(corridors.c.id).limit(1)).first() is not None


def find(db: Db, region_id: int, name: str) -> Corridor:
    if not (found := _select(db, corridors.c.region_id == region_id, corridors.c.name == name)):
        raise NotFound(f"There is no corridor {name!r}.")
    return found[0]


def get(db: Db, corridor_id: int) -> Corridor:
    if not (found := _select(db, corridors.c.id == corridor_id)):
        raise NotFound("The corridor was deleted or redefined meanwhile.")
    return found[0]


def delete(db: Db, corridor: Corridor) -> None:
    versions.delete_all(db, corridor.region_id, corridor.subject)
    db.execute(sa.delete(corridors).where(corridors.c.id == corridor.id))
    db.execute(sa.delete(runs).where(runs_of(corridor)))
    devices.reconsider(db, corridor.region_id)
    jobs.abandon(db, corridor.region_id, "The corridor was deleted", corridor=corridor.id)


def runs_of(corridor: Corridor) -> sa.ColumnElement[bool]:
    return (runs.c.region_id == corridor.region_id) & (runs.c.params["corridor"].as_integer() == corridor.id)


def _misfit(db: Db, old: Corridor, new: CorridorDefinition) -> str | None:
    """Why the stored models could not serve the new definition."""
    if not (known := versions.listed(db, old.region_id, old.subject)):
        return None
    if changed := [name for name, own in SHAPING.items() if getattr(old, own) != getattr(new, own)]:
        return f"cannot serve another {' and '.join(changed)} (a setting that is left out goes back to its default)"
    if (nodes := max(version.scores["nodes"] for version in known)) > new.node_limit:
        return f"have {nodes:,} nodes, and this horizon allows {new.node_limit:,}"
    return None


def _select(db: Db, *conditions: sa.ColumnElement[bool]) -> list[Corridor]:
    query = sa.select(*(corridors.c[column.name] for column in fields(Corridor))).where(*conditions)
    rows = db.execute(query.order_by(corridors.c.name)).mappings()
    return [Corridor(**{**row, "route": row["route"] and to_shape(row["route"])}) for row in rows]
