"""Means over more than an hour. Standings and flags hold as for hourly values."""

import polars as pl

from app.ingest.kinds import Kind
from app.ingest.rows import hourly
from app.ingest.storing import readings
from app.ingest.storing.target import Target
from app.store import bulk, means, revisions, tables, uploads
from app.time.clock import HOUR

KEY = [*readings.KEY, "end"]
_HAS_VALUE = pl.col("value").is_not_null()


def put(target: Target, rows: pl.DataFrame) -> None:
    """Both ends go to the nearest start of an hour. A row without a value withdraws the stored mean."""
    db, region, report = target.db, target.region, target.report
    ends = (hourly.hour_of(pl.col(name) + HOUR / 2, region.clock.minute) for name in ("time", "end"))
    rows = target.intake.distinct(rows.with_columns(ends), Kind.READINGS, KEY)
    report.cover(rows.filter(_HAS_VALUE))
    given = rows["value"].count()

    starts = rows.select(pl.min("time"), last=pl.max("time") + HOUR).row(0)
    stored = uploads.rows_in(db, region, tables.means, rows["station"].unique().to_list(), [starts])
    rows = readings.admitted(target, rows.select(*KEY, "value", "standing"), stored, KEY)
    valid, flagged = rows.filter(_HAS_VALUE), rows.filter(~_HAS_VALUE)
    written = bulk.upsert(db, region, tables.means, valid.with_columns(withdrawn=None), nulls_erase=True)
    target.count(given, written)
    last_values = stored.select(*KEY, withdrawn=pl.coalesce("value", "withdrawn"))
    flagged = flagged.join(last_values, KEY, "left")
    bulk.upsert(db, region, tables.means, flagged, nulls_erase=True)
    target.withdraws |= flagged["withdrawn"].count() > 0
    withdrawn = stored.filter(_HAS_VALUE).join(flagged, KEY, "semi").height
    report.withdrawn += withdrawn
    if written.inserted or written.updated or withdrawn:
        revisions.touch(db, region.id, means.SOURCE)
    target.with_means.update(rows["station"].unique())


def note_methods(target: Target) -> None:
    if target.with_means and (passive := target.with_means & means.taken_as_passive(target.db, target.region.id)):
        target.report.note(
            f"Stations taken to be passive samplers, since they state no method and have only means of a week or "
            f"more: {len(passive):,}. If they are not, upload them as stations with `method`."
        )
