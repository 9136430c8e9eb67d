"""Samples, and the hourly values that follow from all those stored, however they were sent."""

from datetime import timedelta

import polars as pl

from app.ingest.rows import hourly
from app.ingest.rows.hourly import IS_ALONE, IS_STRAY, OUTAGE, SERIES
from app.ingest.storing import readings
from app.ingest.storing.readings import KEY
from app.ingest.storing.target import Target, spans
from app.store import bulk, tables, uploads
from app.time.clock import HOUR

_COLUMNS = [*KEY, "value", "withdrawn", "standing", "stands_for", "hour"]
_HAS_VALUE = pl.col("value").is_not_null()


def put(target: Target, rows: pl.DataFrame) -> None:
    report = target.report
    stored = _around(target, rows, HOUR)
    rows = rows.join(stored.select(*KEY, withdrawn=pl.coalesce("value", "withdrawn")), KEY, "left")
    rows = rows.with_columns(pl.when(~_HAS_VALUE).then("withdrawn").alias("withdrawn")).select(_COLUMNS)
    target.withdraws |= rows["withdrawn"].count() > 0
    new = readings.admitted(target, rows, stored)
    report.unchanged += rows["value"].count() - new["value"].count()
    known = _merged(new, stored)
    # Whether a row between the hours is left over from an outage takes a wider look, from either side.
    wider = [
        _around(target, known.filter("is_new", IS_STRAY), OUTAGE),
        _around(target, hourly.sampled_hours(known), OUTAGE, alone=True).filter(IS_STRAY),
    ]
    if any(frame.height for frame in wider):
        stored = pl.concat([stored, *wider]).unique(KEY)
        known = _merged(new, stored)

    new = known.filter("is_new")
    demoted = stored.filter(IS_ALONE).join(known.filter(~IS_ALONE), KEY, "semi")
    counted = ~IS_ALONE & _HAS_VALUE
    target.count(new.filter(counted).height, _write(target, new.filter(counted)))
    _write(target, pl.concat([new.filter(~counted), known.filter(~pl.col("is_new")).join(demoted, KEY, "semi")]))
    was_flag = demoted.filter(~_HAS_VALUE).with_columns(time="stands_for")
    bulk.delete(target.db, target.region, uploads.flagged_readings, was_flag)

    changed = pl.concat([new.select(_COLUMNS), demoted])
    hours = pl.concat([changed.select(*SERIES, time=name) for name in ("hour", "stands_for")]).drop_nulls().unique()
    before, after = (_values(frame).join(hours, KEY, "semi") for frame in (stored, known))
    report.hourly_means += after.filter("is_mean", _HAS_VALUE).height
    report.incomplete_hours += after.filter("is_mean", ~_HAS_VALUE).height
    stands = ~pl.col("is_mean") | _HAS_VALUE
    before, after = before.filter(stands), after.filter(stands)

    _make_room(target, hours, before, after)
    readings.put(target, after.filter("is_mean"))
    target.count(new.filter(IS_ALONE, _HAS_VALUE).height, readings.put(target, after.filter(~pl.col("is_mean"))))


def _around(target: Target, rows: pl.DataFrame, margin: timedelta, alone: bool = False) -> pl.DataFrame:
    """The stored samples of these rows' series, in their hours and those beside them."""
    stations, periods = rows["station"].unique().to_list(), spans(rows["hour"].unique(), margin)
    found = uploads.rows_in(target.db, target.region, uploads.samples, stations, periods, alone=alone)
    return hourly.with_hour(found.join(rows, SERIES, "semi"), target.region.clock.minute).select(_COLUMNS)


def _merged(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    kept = stored.join(new, KEY, "anti")
    return hourly.settled(pl.concat([new.with_columns(is_new=True), kept.with_columns(is_new=False)]))


def _write(target: Target, rows: pl.DataFrame) -> bulk.Written:
    return bulk.upsert(target.db, target.region, uploads.samples, rows, nulls_erase=True)


def _values(rows: pl.DataFrame) -> pl.DataFrame:
    """Of each hour, the mean of enough samples or else the last row that stands for it, unless one ranks higher."""
    means = hourly.means(rows).with_columns(is_mean=True)
    alone = rows.filter(IS_ALONE).sort("time").with_columns(time="stands_for", is_mean=False).select(means.columns)
    rivals = pl.concat([alone, means.filter(_HAS_VALUE)]).sort(hourly.RANK, maintain_order=True)
    return pl.concat([means.filter(~_HAS_VALUE), rivals]).unique(KEY, keep="last")


def _make_room(target: Target, hours: pl.DataFrame, before: pl.DataFrame, after: pl.DataFrame) -> None:
    """Sets aside the hourly values that these rows displace, and brings them back where the rows no longer give one."""
    db, region = target.db, target.region
    stations, periods = hours["station"].unique().to_list(), spans(hours["time"].unique())
    current, displaced = (
        uploads.rows_in(db, region, table, stations, periods).join(hours, KEY, "semi")
        for table in (tables.readings, uploads.displaced_readings)
    )
    ours = current.join(before, [*KEY, "value"], "semi")
    theirs = current.join(ours, KEY, "anti")
    bulk.delete(db, region, uploads.displaced_readings, displaced.join(ours.join(after, KEY, "semi"), KEY, "anti"))
    bulk.upsert(db, region, uploads.displaced_readings, theirs.join(after.filter(_HAS_VALUE), KEY, "semi"))
    lapsed = ours.join(after, KEY, "anti")
    readings.remove(target, lapsed.join(displaced, KEY, "anti"))
    restored = lapsed.drop("value").join(displaced.select(*KEY, "value"), KEY)
    readings.put(target, restored)
