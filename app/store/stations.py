"""Stations, the places where they have stood, and the periods for which their readings are withdrawn."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.dialects.postgresql import TSTZMULTIRANGE, Range, insert

from app import limits
from app.errors import NotFound, TooLarge
from app.store import jobs, means, revisions
from app.store.database import Db
from app.store.tables import deleted_stations, readings, stations
from app.time.clock import Clock, rfc3339

# Two reference stations this near draw the same air, and are most likely one that two sources list.
ONE_INLET_M = 5.0
# For a query of readings. It is no join, which the planner would make a loop over all stations for each reading while
# it has no statistics of a new region.
_WITHDRAWING = sa.select(stations.c.id).where(~sa.func.isempty(stations.c.withdrawn))
_WITHDRAWN = sa.select(stations.c.withdrawn).where(stations.c.id == readings.c.station).correlate(readings)
NOT_WITHDRAWN = readings.c.station.not_in(_WITHDRAWING) | ~_WITHDRAWN.scalar_subquery().bool_op("@>")(readings.c.time)


@dataclass(frozen=True)
class Place:
    lon: float
    lat: float
    site_type: str | None = None
    until: datetime | None = None  # the first hour in which the station stood elsewhere
    guessed: bool = False  # nobody gave that date


@dataclass(frozen=True)
class Station:
    """Its position and site type are the present ones."""

    id: int
    station_id: str
    name: str | None
    lon: float
    lat: float
    site_type: str | None
    noise: float | None
    low_cost: bool
    withdrawn: list[Range[datetime]]
    former_places: tuple[Place, ...] = ()  # oldest first
    polled: Mapping[str, Any] | None = None  # what its feed last said of it
    method: str | None = None  # as stated
    hourly: bool = False  # it has had an hourly reading

    def method_given(self, taken_as_passive: Collection[int]) -> str:
        return self.method or ("passive" if self.id in taken_as_passive else "reference")

    @property
    def places(self) -> tuple[Place, ...]:
        return (*self.former_places, Place(self.lon, self.lat, self.site_type))

    def at(self, places: tuple[Place, ...]) -> "Station":
        present = places[-1]
        return replace(self, lon=present.lon, lat=present.lat, site_type=present.site_type, former_places=places[:-1])


@dataclass(frozen=True)
class Placement:
    """A station while it stood at one place, which to a model is a station of its own."""

    station: Station
    lon: float
    lat: float
    site_type: str | None
    since: datetime | None
    until: datetime | None

    @property
    def label(self) -> str:
        return self.station.station_id + (f" (until {rfc3339(self.until)})" if self.until else "")

    def within(self, hours: range, clock: Clock) -> range:
        start = max(hours.start, clock.hour_of(self.since)) if self.since else hours.start
        return range(start, max(start, min(hours.stop, clock.hour_of(self.until)) if self.until else hours.stop))


_PLACES = TypeAdapter(tuple[Place, ...])


def listed(db: Db, region_id: int, named: Collection[str] | None = None) -> list[Station]:
    """All of them, or those with these ids."""
    ids = sa.literal(list(named or ()), sa.ARRAY(sa.Text))
    return _listed(db, region_id, sa.true() if named is None else stations.c.station_id == sa.any_(ids))


def _listed(db: Db, region_id: int, which: sa.ColumnElement[bool]) -> list[Station]:
    s = stations.c
    query = sa.select(
        s.id, s.station_id, s.name, s.position.ST_X(), s.position.ST_Y(), s.site_type, s.noise, s.low_cost, s.withdrawn
    ).add_columns(s.former_places, s.polled, s.method, s.hourly)
    rows = db.execute(query.where(s.region_id == region_id, which).order_by(s.station_id))
    return [replace(Station(*row), former_places=_PLACES.validate_python(row.former_places)) for row in rows]


def placements(db: Db, region_id: int) -> list[Placement]:
    """Of the stations with hourly readings."""
    return [placement for station in _listed(db, region_id, stations.c.hourly) for placement in placements_of(station)]


def placements_of(station: Station) -> list[Placement]:
    return [
        Placement(station, place.lon, place.lat, place.site_type, since, place.until)
        for place, since in zip(station.places, [None, *(left.until for left in station.former_places)], strict=True)
    ]


def mark_hourly(db: Db, region_id: int, ids: Collection[int]) -> None:
    """For whoever stores their hourly readings."""
    s = stations.c
    among = s.id == sa.any_(sa.literal(list(ids), sa.ARRAY(sa.Integer)))
    if db.execute(sa.update(stations).where(among, ~s.hourly).values(hourly=True)).rowcount:
        total = db.execute(sa.select(sa.func.count()).where(s.region_id == region_id, s.hourly)).scalar_one()
        if total > limits.STATIONS:
            raise TooLarge(f"{total:,} stations would have hourly readings; the limit is {limits.STATIONS:,}.")
        revisions.touch(db, region_id, "stations")


def put(db: Db, region_id: int, wanted: Sequence[Station]) -> list[str]:
    """By `station_id`, and without changing a withdrawal. Returns those that come back with the one they had."""
    if not wanted:
        return []
    d = deleted_stations.c
    back = sa.delete(deleted_stations).where(d.region_id == region_id, d.station_id.in_([s.station_id for s in wanted]))
    withdrawn: dict[str, Any] = dict(db.execute(back.returning(d.station_id, d.withdrawn)).all())
    details = ("name", "site_type", "noise", "low_cost", "polled", "method")
    records = [
        {name: getattr(station, name) for name in ("station_id", *details)}
        | {"region_id": region_id, "withdrawn": withdrawn.get(station.station_id, [])}
        | {"position": f"SRID=4326;POINT({station.lon!r} {station.lat!r})"}
        | {"former_places": _PLACES.dump_python(station.former_places, mode="json")}
        for station in wanted
    ]
    new = insert(stations)
    changes = {name: new.excluded[name] for name in (*details, "position", "former_places")}
    db.execute(new.on_conflict_do_update(index_elements=["region_id", "station_id"], set_=changes), records)
    return [station_id for station_id, periods in withdrawn.items() if periods]


def deleted(db: Db, region_id: int) -> set[str]:
    return set(db.scalars(sa.select(deleted_stations.c.station_id).where(deleted_stations.c.region_id == region_id)))


def find(db: Db, region_id: int, id_or_name: str) -> Station:
    found = listed(db, region_id, [id_or_name]) or _listed(db, region_id, stations.c.name == id_or_name)
    if len(found) != 1:
        raise NotFound(f"No station has the id {id_or_name!r}, nor is it the name of exactly one.")
    return found[0]


def delete(db: Db, region_id: int, station: Station) -> None:
    revisions.touch(db, region_id, "stations")
    names = [column.name for column in deleted_stations.c]
    record = sa.select(*(stations.c[name] for name in names)).where(stations.c.id == station.id)
    db.execute(insert(deleted_stations).from_select(names, record).on_conflict_do_nothing())
    db.execute(sa.delete(stations).where(stations.c.id == station.id))
    db.execute(sa.delete(readings).where(readings.c.region_id == region_id, readings.c.station == station.id))
    jobs.abandon(db, region_id, f"Station {station.station_id!r} was deleted", station=station.station_id)


def set_withdrawn(db: Db, region_id: int, station: Station, period: revisions.Span, withdrawn: bool) -> None:
    """Withdraws or restores a period. It also covers readings that arrive later, so a feed cannot bring them back."""
    revisions.lock(db, region_id)
    span = sa.literal([Range(*period)], TSTZMULTIRANGE)
    periods = stations.c.withdrawn.op("+" if withdrawn else "-", precedence=100)(span)
    change = sa.update(stations).where(stations.c.id == station.id, stations.c.withdrawn != periods)
    if db.execute(change.values(withdrawn=periods)).rowcount:
        revisions.touch(db, region_id, "readings", [period])
        if means.exist(db, region_id, station.id):
            revisions.touch(db, region_id, means.SOURCE)
