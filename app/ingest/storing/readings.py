"""Hourly values. One replaces another only if its standing allows, and a flag outlasts the value that it withdrew."""

import polars as pl

from app.ingest.kinds import Kind
from app.ingest.storing.target import Target
from app.store import bulk, stations, tables, uploads
from app.store.bulk import Written
from app.store.standing import Standing
from app.time.clock import HOUR

KEY = ["station", "time", "pollutant"]
_STANDING, _THEIRS = pl.col("standing"), pl.col("standing_stored")
_IS_OUTRANKED = (_STANDING < _THEIRS) & (_STANDING != Standing.UNSTATED)
# An older file may be sent after a newer one, whereas a poll is always the publisher's last word.
_REPEATS_WITHDRAWN = (
    (pl.col("value") == pl.col("withdrawn_stored"))
    & (_STANDING <= _THEIRS)
    & _STANDING.is_between(Standing.PROVISIONAL, Standing.UNSTATED)
)


def put(target: Target, rows: pl.DataFrame) -> Written:
    """A row without a value withdraws the stored reading."""
    if rows.is_empty():
        return Written()
    db, region = target.db, target.region
    rows = rows.select(*KEY, "value", "standing")
    first, last, lowest = rows.select(pl.min("time"), last=pl.max("time") + HOUR, lowest=_STANDING.min()).row(0)
    ids, period = rows["station"].unique().to_list(), [(first, last)]
    flags = uploads.rows_in(db, region, uploads.flagged_readings, ids, period)
    rivals = flags.with_columns(value=pl.lit(None, pl.Float64), withdrawn="value")
    if lowest < Standing.UNSTATED:
        higher = uploads.rows_in(db, region, tables.readings, ids, period, above=lowest)
        rivals = pl.concat([rivals, higher], how="diagonal")
    rows = admitted(target, rows, rivals)

    valid, flagged = rows.drop_nulls("value"), rows.filter(pl.col("value").is_null())
    stations.mark_hourly(db, region.id, valid["station"].unique().to_list())
    written = bulk.upsert(db, region, tables.readings, valid)
    bulk.delete(db, region, uploads.flagged_readings, flags.join(valid, KEY, "semi"))
    withdrawn = remove(target, flagged).select(*KEY, "value")
    bulk.upsert(db, region, uploads.flagged_readings, flagged.drop("value").join(withdrawn, KEY, "left"))
    target.withdraws |= bool(withdrawn.height or flags.join(flagged, KEY, "semi")["value"].count())
    target.touched[Kind.READINGS].update(written.hours)
    return written


def admitted(target: Target, rows: pl.DataFrame, stored: pl.DataFrame, key: list[str] = KEY) -> pl.DataFrame:
    """The rows that may replace what is stored under their keys. They inherit its standing, if that is higher."""
    if stored.is_empty():
        return rows
    theirs = stored.select(*key, pl.col("value", "withdrawn", "standing").name.suffix("_stored"))
    both = rows.join(theirs, key, "left").with_columns(held=(_IS_OUTRANKED | _REPEATS_WITHDRAWN).fill_null(False))
    target.report.outrank(both.filter("held", pl.col("value").ne_missing(pl.col("value_stored"))).height)
    return (
        both.filter(~pl.col("held")).with_columns(standing=pl.max_horizontal(_STANDING, _THEIRS)).select(rows.columns)
    )


def remove(target: Target, keys: pl.DataFrame) -> pl.DataFrame:
    """Returns the readings that there were."""
    gone = bulk.delete(target.db, target.region, tables.readings, keys)
    target.report.withdrawn += gone.height
    target.touched[Kind.READINGS].update(gone["time"].unique())
    return gone
