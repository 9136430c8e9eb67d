"""Readings, weather and traffic as arrays over consecutive hours, with NaN where there is no value."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from app.store import tables
from app.store.database import Db, Query
from app.store.regions import Region
from app.store.stations import NOT_WITHDRAWN, Placement, Station

# A series crosses the wire as one packed string, which is many times faster than a row per value.
_PACKED = np.dtype([("seconds", ">f8"), ("value", ">f8")])
_REGION = sa.bindparam("region", type_=sa.Integer)


def readings(db: Db, region: Region, placements: Sequence[Placement], hours: range) -> NDArray[np.float32]:
    """[hours, placements, the region's pollutants] in µg/m³, without withdrawn readings."""
    columns = defaultdict(list)
    for column, placement in enumerate(placements):
        columns[placement.station.id].append(column)
    values = np.full((len(hours), len(placements), len(region.pollutants)), np.nan, np.float32)
    for station, pollutant, packed in db.execute(_readings(tuple(region.pollutants)), _bound(region, hours)):
        for column in columns[station]:
            _unpack(packed, hours, values[:, column, region.pollutants.index(pollutant)])
    for column, placement in enumerate(placements):
        there = placement.within(hours, region.clock)
        values[: there.start - hours.start, column] = values[there.stop - hours.start :, column] = np.nan
    return values


def measured_at(db: Db, region: Region, station: Station, hours: range) -> dict[str, NDArray[np.float64]]:
    """One station's usable readings by pollutant, to their last digit."""
    r = tables.readings.c
    query = _usable(region.pollutants, r.pollutant, _pack(r.time, r.value)).group_by(r.pollutant)
    values = {pollutant: np.full(len(hours), np.nan) for pollutant in region.pollutants}
    for pollutant, packed in db.execute(query.where(r.station == station.id, _during(r.time)), _bound(region, hours)):
        _unpack(packed, hours, values[pollutant])
    return values


def weather(db: Db, region: Region, hours: range) -> NDArray[np.float32]:
    """[hours, tables.WEATHER]"""
    series = db.execute(_weather(), _bound(region, hours)).one()
    values = np.full((len(hours), len(tables.WEATHER)), np.nan, np.float32)
    for index, packed in enumerate(series):
        _unpack(packed or b"", hours, values[:, index])
    return values


def traffic(db: Db, region: Region, hours: range) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Vehicles per hour [hours, counters], and each counter's longitude and latitude, NaN for the city-wide one."""
    counters = db.execute(_traffic(), _bound(region, hours)).all()
    values = np.full((len(hours), len(counters)), np.nan, np.float32)
    for index, (_, _, packed) in enumerate(counters):
        _unpack(packed, hours, values[:, index])
    return values, np.array([(lon, lat) for lon, lat, _ in counters], float).reshape(-1, 2)


def period(db: Db, region: Region, within: range | None = None) -> range | None:
    """From the first hour with a usable reading to the last."""
    first, last = db.execute(_ends(tuple(region.pollutants), within is not None), _bound(region, within)).one()
    return range(region.clock.hour_of(first), region.clock.hour_of(last) + 1) if first else None


def measured_hours(db: Db, region: Region, hours: range) -> list[int]:
    """Those with a usable reading, in order."""
    time = tables.readings.c.time
    query = _usable(region.pollutants, time).where(_during(time)).distinct().order_by(time)
    return [region.clock.hour_of(instant) for instant in db.scalars(query, _bound(region, hours))]


def reporting(db: Db, region: Region) -> set[int]:
    """The stations that have any usable reading. This reads them all, so it is for training and not for maps."""
    return set(db.scalars(_usable(region.pollutants, tables.readings.c.station).distinct(), _bound(region)))


def newest_counts(db: Db, region: Region, hours: int) -> dict[int, int]:
    """For that many of the newest hours with a usable reading, newest first, how many stations have one."""
    r = tables.readings.c
    query = _usable(region.pollutants, r.time, sa.func.count(r.station.distinct())).group_by(r.time)
    return {
        region.clock.hour_of(time): count
        for time, count in db.execute(query.order_by(r.time.desc()).limit(hours), _bound(region))
    }


# Every map runs these four, and building one takes longer than running it.
@cache
def _readings(pollutants: tuple[str, ...]) -> Query:
    r = tables.readings.c
    query = _usable(pollutants, r.station, r.pollutant, _pack(r.time, r.value))
    return query.where(_during(r.time)).group_by(r.station, r.pollutant)


@cache
def _weather() -> Query:
    w = tables.weather.c
    return sa.select(*(_pack(w.time, w[name]) for name in tables.WEATHER)).where(
        w.region_id == _REGION, _during(w.time)
    )


@cache
def _traffic() -> Query:
    t = tables.traffic.c
    query = sa.select(t.lon, t.lat, _pack(t.time, t.vehicles_per_hour)).group_by(t.lon, t.lat).order_by(t.lon, t.lat)
    return query.where(t.region_id == _REGION, _during(t.time))


@cache
def _ends(pollutants: tuple[str, ...], is_bounded: bool) -> Query:
    time = tables.readings.c.time
    query = _usable(pollutants, time).where(_during(time) if is_bounded else sa.true()).limit(1)
    return sa.select(*(query.order_by(order).scalar_subquery() for order in (time, time.desc())))


def _bound(region: Region, hours: range | None = None) -> dict[str, Any]:
    """The parameters of `_usable` and `_during`."""
    span = {} if hours is None else {"since": hours.start, "before": hours.stop}
    return {"region": region.id, **{name: region.clock.start_of(hour) for name, hour in span.items()}}


def _usable(pollutants: Sequence[str], *columns: sa.ColumnElement[Any]) -> Query:
    r = tables.readings.c
    return (
        sa.select(*columns)
        .where(r.region_id == _REGION, r.pollutant.in_(pollutants), NOT_WITHDRAWN)
        .where(r.time <= sa.func.now())  # see `tables.early_hours`
    )


def _during(time: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    return (time >= sa.bindparam("since")) & (time < sa.bindparam("before"))


def _pack(time: sa.ColumnElement[Any], value: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    pair = sa.func.float8send(sa.func.date_part("epoch", time)).op("||")(sa.func.float8send(value))
    return sa.func.string_agg(pair, sa.literal_column("''::bytea"))


def _unpack(packed: bytes, hours: range, into: NDArray[np.floating]) -> None:
    series = np.frombuffer(packed, _PACKED)
    into[(series["seconds"] // 3600).astype(int) - hours.start] = series["value"]
