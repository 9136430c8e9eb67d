"""Storing what was read in a region, in one transaction."""

from pathlib import Path

import polars as pl

from app.errors import BadInput
from app.ingest import reader
from app.ingest.kinds import Kind
from app.ingest.options import Options
from app.ingest.report import NothingUsable, Report
from app.ingest.rows import hourly, periods
from app.ingest.storing import citywide, matching, means, outlooks, purpose, readings, samples, stations
from app.ingest.storing.readings import KEY
from app.ingest.storing.target import Target, spans
from app.store import bulk, counters, database, devices, regions, revisions, tables
from app.store.devices import Audience
from app.store.regions import Region
from app.store.standing import Standing


def store(region: Region, path: Path, options: Options, kind: Kind | None = None, polled: bool = False) -> Report:
    """The file is read to its end first, so that the region's other writers wait only for the writing."""
    clock = region.clock
    kind = outlooks.kind_for(options, kind, clock)
    reading = reader.read([path], options, kind, clock.minute, clock.zone.key, strict=not polled)
    with reading as intake, database.transaction() as db:
        revisions.lock(db, region.id)
        if regions.get(db, region.id).clock.minute != region.clock.minute:
            raise BadInput("The region's time zone was changed meanwhile. Send the file again.")
        _write(target := Target(db, region, intake, polled))
    report = intake.report.finished()
    # Only now, so that a flag holds even where its value has yet to come.
    if not (polled or target.has_result):
        raise NothingUsable(report, options.filename)
    return report


def _write(target: Target) -> None:
    db, region, intake = target.db, target.region, target.intake
    writers = {Kind.STATIONS: stations.put, Kind.READINGS: _readings, Kind.TRACES: _traces, Kind.OUTLOOK: outlooks.put}
    counted_until = counters.counted_until(db, region.id)
    for kind in Kind:
        for rows in intake.parts(kind):
            if kind in writers:
                writers[kind](target, rows)
            else:
                rows = intake.distinct(matching.of_own_stations(target, rows), kind)
                _put(target, citywide.by_hour(target, rows, kind), kind)
    matching.account_for_other_towns(target)
    for kind, hours in target.touched.items():
        if hours:
            revisions.touch(db, region.id, kind.value, spans(hours))
    if hours := target.touched[Kind.TRAFFIC]:
        counters.touch_if_changed(db, region.id, counted_until, min(hours))
    revisions.touch_when_begun(db, region.id, target.touched[Kind.READINGS])
    devices.touch_passes(db, Audience(region.id, public=False), target.touched[Kind.TRACES])
    means.note_methods(target)
    target.report.used_for = purpose.of(target)
    for credit in intake.credits if target.report.inserted or target.report.updated else []:
        regions.credit(db, region.id, credit)


def _readings(target: Target, rows: pl.DataFrame) -> None:
    report, region = target.report, target.region
    rows = matching.with_stations(target, rows)
    if target.polled:
        rows = rows.with_columns(standing=pl.lit(Standing.POLLED.value, pl.Int32))
    for pollutant in sorted({*rows["pollutant"].unique()} - {*region.pollutants}):
        report.note(f"{pollutant} is stored, but not mapped until it is among the region's pollutants.")
    target.pollutants.update(rows["pollutant"].unique())
    rows, longer = periods.split(rows)
    target.has_hours |= rows.height > 0
    if longer.height:
        means.put(target, longer)
    rows = target.intake.distinct(rows, Kind.READINGS, KEY)
    report.cover(rows.drop_nulls("value"))

    def on_clock(start: str) -> pl.Expr:
        is_period = pl.col("ending") | pl.col("instant").is_not_null()
        return hourly.on_clock(pl.col(start), is_period, region.clock.minute)

    values, others = hourly.split(rows)
    if values.select((on_clock("time") != pl.col("time")).any()).item():
        report.note("Hourly values that start inside an hour of the region's clock were given to the nearest.")
        values = values.with_columns(time=on_clock("time"), off=(on_clock("time") - pl.col("time")).abs())
        nearest = values.filter(pl.col("off") == pl.col("off").min().over(KEY))
        report.skipped += values.height - nearest.height
        values = target.intake.distinct(nearest, Kind.READINGS, KEY)
    target.count(values["value"].count(), readings.put(target, values))
    if others.height:
        samples.put(target, others.with_columns(stands_for=on_clock("stands_for")).unique(KEY, keep="last"))


def _traces(target: Target, rows: pl.DataFrame) -> None:
    if rows["device_id"].null_count():
        raise BadInput("The file names no device. Give --station, or add a column named device_id.")
    cause = "It has no position, and no --track covers its time; a log that stood still takes --kind readings"
    rows = target.intake.distinct(target.report.reject(rows, pl.col("lon").is_null(), cause), Kind.TRACES)
    # A fix that says nothing of its flag keeps the stored one.
    _put(target, rows.drop_nulls("flagged"), Kind.TRACES)
    _put(target, rows.filter(pl.col("flagged").is_null()).drop("flagged"), Kind.TRACES)
    target.devices.update(rows["device_id"].unique())
    target.pollutants.update(name for name in tables.POLLUTANTS if name in rows.columns and rows[name].count())
    devices.register(target.db, target.region, rows, target.touched[Kind.TRACES])


def _put(target: Target, rows: pl.DataFrame, kind: Kind) -> None:
    target.report.cover(rows)
    written = bulk.upsert(target.db, target.region, tables.metadata.tables[kind], rows)
    target.count(rows.height, written)
    target.touched[kind].update(written.hours)
