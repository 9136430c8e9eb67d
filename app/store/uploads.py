"""What uploads read and write beside their bulk rows: stations' other names, samples and flags."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.store import bulk, tables
from app.store.database import Db, Query
from app.store.regions import Region
from app.store.stations import NOT_WITHDRAWN
from app.store.tables import Instant, Name, metadata, readings, stations
from app.time.clock import HOUR

# Values minutes apart. They are kept so that an hour's mean can be completed or corrected by a later upload.
samples = sa.Table(
    "samples",
    metadata,
    sa.Column("region_id", sa.Integer, primary_key=True),
    sa.Column("time", Instant, primary_key=True),
    sa.Column("station", sa.ForeignKey("stations.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("pollutant", Name, primary_key=True),
    sa.Column("value", sa.Double),  # null once its publisher has flagged it as invalid
    sa.Column("withdrawn", sa.Double, info=tables.bookkeeping()),  # the value that it had then
    tables.standing(),
    sa.Column("stands_for", Instant, info=tables.bookkeeping()),  # see `app.ingest.rows.hourly`
    sa.Index("samples_by_station", "station"),
    sa.Index("samples_alone", "region_id", "time", postgresql_where=sa.text("stands_for IS NOT NULL")),
)


def _set_aside(name: str) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        sa.Column("region_id", sa.Integer, primary_key=True),
        sa.Column("time", Instant, primary_key=True),
        sa.Column("station", sa.ForeignKey("stations.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("pollutant", Name, primary_key=True),
        sa.Column("value", sa.Double),
        tables.standing(),
        sa.Index(f"{name}_by_station", "station"),
    )


# The hours that are flagged as invalid, each with the value that this withdrew.
flagged_readings = _set_aside("flagged_readings")
# Hourly values that gave way to one from `samples`, and come back if further samples undo that.
displaced_readings = _set_aside("displaced_readings")

# Other names under which a station's readings come, such as the EEA's sampling points.
station_aliases = sa.Table(
    "station_aliases",
    metadata,
    tables.region_id(primary_key=True),
    sa.Column("alias", Name, primary_key=True),
    sa.Column("station", sa.ForeignKey("stations.id", ondelete="CASCADE"), nullable=False),
)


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


def rows_in(
    db: Db,
    region: Region,
    table: sa.Table,
    station_keys: Sequence[int | str],
    spans: Sequence[tuple[datetime, datetime]],
    above: int | None = None,
    alone: bool = False,
) -> pl.DataFrame:
    """These stations' rows in these times, perhaps only those `above` a standing, or the samples that are `alone`."""
    query = _rows_in(table, above is not None, alone)
    if not spans:
        return pl.DataFrame(schema=bulk.schema_of(query.selected_columns))
    starts, ends = map(list, zip(*spans, strict=True))
    return bulk.frame(db, query, region=region.id, stations=list(station_keys), starts=starts, ends=ends, above=above)


@cache
def _rows_in(table: sa.Table, above: bool, alone: bool) -> Query:
    """Kept, since building it takes longer than running it."""
    t = table.c
    starts, ends = (sa.cast(sa.bindparam(name, []), sa.ARRAY(Instant)) for name in ("starts", "ends"))
    span = sa.func.unnest(starts, ends).table_valued("first", "last").render_derived()
    within = sa.select(*(column for column in t if column is not t.region_id)).where(
        t.region_id == sa.bindparam("region", 0),
        t.station == sa.any_(sa.bindparam("stations", [], sa.ARRAY(type(t.station.type)()))),
        t.standing > sa.bindparam("above", 0) if above else sa.true(),
        t.stands_for.is_not(None) if alone else sa.true(),
    )
    # OFFSET keeps the planner from flattening this into a join, so that each span is one walk along the key.
    found = within.where(t.time >= span.c.first, t.time < span.c.last).offset(0).lateral()
    return sa.select(found).select_from(span).join(found, sa.true())


def uploaded_weather(db: Db, region: Region, since: Any) -> pl.DataFrame:
    """`time` and `uploaded`."""
    w = tables.weather.c
    return bulk.frame(
        db, sa.select(w.time, w.uploaded).where(w.region_id == region.id, w.time >= since, w.uploaded != 0)
    )


def newest_readings(db: Db, region_id: int) -> dict[int, datetime]:
    """By station, the last hour of its readings and means, withdrawn or not. This reads them all."""
    r, m = readings.c, tables.means.c
    hours = sa.union_all(
        sa.select(r.station, r.time).where(r.region_id == region_id, r.time <= sa.func.now()),
        sa.select(m.station, m.end - HOUR).where(m.region_id == region_id),
    ).subquery()
    return dict(db.execute(sa.select(hours.c.station, sa.func.max(hours.c.time)).group_by(hours.c.station)).all())


def readings_in(db: Db, region: Region, hours: range, station: int | None) -> pl.DataFrame:
    """Station_id, time, pollutant and value, in order of time and without withdrawn readings."""
    r = readings.c
    query = (
        sa.select(r.station.label("station_id"), r.time, r.pollutant, r.value)
        .where(r.region_id == region.id, NOT_WITHDRAWN, sa.true() if station is None else r.station == station)
        .where(r.time >= region.clock.start_of(hours.start), r.time < region.clock.start_of(hours.stop))
    )
    names = db.execute(sa.select(stations.c.id, stations.c.station_id).where(stations.c.region_id == region.id)).all()
    named = pl.col("station_id").replace_strict(dict(names), return_dtype=pl.String)
    return bulk.frame(db, query).with_columns(named.cast(pl.String)).sort("time", "station_id", "pollutant")


def stored_hours(db: Db, region: Region) -> range:
    """From the first hour with a reading of any pollutant to the last."""
    time = readings.c.time
    first, last = db.execute(
        sa.select(sa.func.min(time), sa.func.max(time)).where(readings.c.region_id == region.id)
    ).one()
    return range(region.clock.hour_of(first), region.clock.hour_of(last) + 1) if first else range(0)
