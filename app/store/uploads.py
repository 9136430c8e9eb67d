"""What uploads read and write beside their bulk rows: stations, their other names, and samples."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.store import bulk, tables
from app.store.bulk import Written
from app.store.database import Db
from app.store.regions import Region
from app.store.stations import NOT_WITHDRAWN
from app.store.tables import Instant, Name, metadata, readings, stations

# Values minutes apart. They are kept so that an hour's mean can be completed or corrected by a later upload.
samples = sa.Table(
    "samples",
    metadata,
    sa.Column("region_id", sa.Integer, primary_key=True),
    sa.Column("time", Instant, primary_key=True),
    sa.Column("station", sa.ForeignKey("stations.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("pollutant", Name, primary_key=True),
    sa.Column("value", sa.Double),  # null once its publisher has flagged it as invalid
    sa.Index("samples_by_station", "station"),
)

# Other names under which a station's readings come, such as the EEA's sampling points.
station_aliases = sa.Table(
    "station_aliases",
    metadata,
    tables.region_id(primary_key=True),
    sa.Column("alias", Name, primary_key=True),
    sa.Column("station", sa.ForeignKey("stations.id", ondelete="CASCADE"), nullable=False),
)

_DETAILS = ("name", "site_type", "noise", "low_cost")


def put_stations(db: Db, region_id: int, rows: pl.DataFrame) -> Written:
    """A detail that a row leaves empty keeps what is stored."""
    stored = {row.station_id: row for row in db.execute(sa.select(stations).where(stations.c.region_id == region_id))}
    records = []
    for row in rows.iter_rows(named=True):
        old = stored.get(row["station_id"])
        record = {name: getattr(old, name, None) if row.get(name) is None else row[name] for name in _DETAILS}
        position = f"SRID=4326;POINT({row['lon']!r} {row['lat']!r})"
        identity = {"region_id": region_id, "station_id": row["station_id"], "position": position}
        records.append(record | identity | {"low_cost": bool(record["low_cost"])})
    if not records:
        return Written()
    new = insert(stations).values(records)
    changes = {name: new.excluded[name] for name in (*_DETAILS, "position")}
    differs = sa.or_(*(value.is_distinct_from(stations.c[name]) for name, value in changes.items()))
    upsert = new.on_conflict_do_update(index_elements=["region_id", "station_id"], set_=changes, where=differs)
    changed = list(db.scalars(upsert.returning(stations.c.station_id)))
    updated = sum(station_id in stored for station_id in changed)
    return Written(len(changed) - updated, updated)


def put_aliases(db: Db, region_id: int, stations_by_alias: dict[str, int]) -> None:
    if stations_by_alias:
        new = insert(station_aliases)
        db.execute(
            new.on_conflict_do_update(index_elements=["region_id", "alias"], set_={"station": new.excluded.station}),
            [{"region_id": region_id, "alias": alias, "station": one} for alias, one in stations_by_alias.items()],
        )


def aliases(db: Db, region_id: int) -> dict[str, int]:
    a = station_aliases.c
    return dict(db.execute(sa.select(a.alias, a.station).where(a.region_id == region_id)).all())


def samples_in(
    db: Db, region: Region, station_ids: Sequence[int], spans: Sequence[tuple[datetime, datetime]]
) -> pl.DataFrame:
    """Station, pollutant, time and value."""
    starts, ends = (sa.cast([span[side] for span in spans], sa.ARRAY(Instant)) for side in (0, 1))
    span = sa.func.unnest(starts, ends).table_valued("first", "last").render_derived()
    s = samples.c
    within = sa.select(s.station, s.pollutant, s.time, s.value).where(
        s.region_id == region.id, s.time >= span.c.first, s.time < span.c.last, s.station.in_(station_ids)
    )
    # OFFSET keeps the planner from flattening this into a join, so that each span is one walk along the key.
    found = within.offset(0).lateral()
    return bulk.frame(db, sa.select(found).select_from(span).join(found, sa.true()))


def readings_in(db: Db, region: Region, hours: range, station: int | None) -> pl.DataFrame:
    """Station_id, time, pollutant and value, in order of time and without withdrawn readings."""
    r = readings.c
    query = (
        sa.select(stations.c.station_id, r.time, r.pollutant, r.value)
        .join_from(readings, stations, stations.c.id == r.station)
        .where(r.region_id == region.id, NOT_WITHDRAWN, sa.true() if station is None else r.station == station)
        .where(r.time >= region.clock.start_of(hours.start), r.time < region.clock.start_of(hours.stop))
    )
    return bulk.frame(db, query).sort("time", "station_id", "pollutant")


def stored_hours(db: Db, region: Region) -> range:
    """From the first hour with a reading of any pollutant to the last."""
    time = readings.c.time
    first, last = db.execute(
        sa.select(sa.func.min(time), sa.func.max(time)).where(readings.c.region_id == region.id)
    ).one()
    return range(region.clock.hour_of(first), region.clock.hour_of(last) + 1) if first else range(0)
