"""Stations, and the periods for which their readings are withdrawn."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSTZMULTIRANGE, Range

from app.errors import NotFound
from app.store import revisions
from app.store.database import Db
from app.store.tables import readings, stations

# For a query that joins readings to their stations.
NOT_WITHDRAWN = ~stations.c.withdrawn.op("@>", is_comparison=True)(readings.c.time)


@dataclass(frozen=True)
class Station:
    id: int
    station_id: str
    name: str | None
    lon: float
    lat: float
    site_type: str | None
    noise: float | None
    low_cost: bool
    withdrawn: list[Range[datetime]]


def listed(db: Db, region_id: int) -> list[Station]:
    s = stations.c
    query = sa.select(
        s.id, s.station_id, s.name, s.position.ST_X(), s.position.ST_Y(), s.site_type, s.noise, s.low_cost, s.withdrawn
    )
    return [Station(*row) for row in db.execute(query.where(s.region_id == region_id).order_by(s.station_id))]


def find(db: Db, region_id: int, id_or_name: str) -> Station:
    known = listed(db, region_id)
    found = [s for s in known if s.station_id == id_or_name] or [s for s in known if s.name == id_or_name]
    if len(found) != 1:
        raise NotFound(f"No station has the id {id_or_name!r}, nor is it the name of exactly one.")
    return found[0]


def delete(db: Db, region_id: int, station: Station) -> None:
    revisions.touch(db, region_id, "stations")
    db.execute(sa.delete(stations).where(stations.c.id == station.id))
    db.execute(sa.delete(readings).where(readings.c.region_id == region_id, readings.c.station == station.id))


def set_withdrawn(db: Db, region_id: int, station: Station, period: revisions.Span, withdrawn: bool) -> None:
    """Withdraws or restores a period. It also covers readings that arrive later, so a feed cannot bring them back."""
    revisions.lock(db, region_id)
    span = sa.literal([Range(*period)], TSTZMULTIRANGE)
    periods = stations.c.withdrawn.op("+" if withdrawn else "-", precedence=100)(span)
    change = sa.update(stations).where(stations.c.id == station.id, stations.c.withdrawn != periods)
    if db.execute(change.values(withdrawn=periods)).rowcount:
        revisions.touch(db, region_id, "readings", [period])
