"""Rows that are means over more than an hour: those with an `end`, and the days of a daily download."""

from datetime import UTC, datetime, timedelta

import polars as pl

from app.ingest.recognition import convention
from app.ingest.recognition.plan import Convention, Plan
from app.ingest.report import Report
from app.ingest.rows import times
from app.ingest.rows.checks import SKEW
from app.ingest.values import calendar, labels, stamps
from app.time.clock import HOUR

# A shorter period is an hour, or part of one.
SHORTEST = timedelta(minutes=90)
IS_MEAN = pl.col("end").is_not_null()


def written(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Adds `until`, the end as written, with its offset; `span`; and `in_days`, whether both ends are plain dates."""
    wall, until = pl.col("wall"), pl.col("until")
    if plan.has_end:
        said = rows.select(convention.end_stamp(plan)).to_series()
        ends = times.parsed(said, plan, dates=True)
        if not plan.has("end"):  # A time of day alone may be the next day's.
            ends = ends.with_columns(wall=pl.when(wall <= rows["wall"]).then(wall + timedelta(days=1)).otherwise(wall))
    else:
        said = rows["stamp"]
        ends = times.parsed(said, plan, dates=True)
        is_day = labels.mapped(plan.entries(rows, "period"), labels.is_day, pl.Boolean) | (not plan.has("period"))
        starts_day = _is_date("wall", "offset_s") | bool(plan.layout.period)
        ends = ends.with_columns(wall=pl.when(is_day & starts_day).then(wall + timedelta(days=1)))
    rows = rows.with_columns(end_entry=said.cast(pl.String), until=ends["wall"], until_offset_s=ends["offset_s"])
    if rows["wall"].null_count():
        midnights = times.parsed(rows["stamp"], plan, dates=True)["wall"]
        rows = rows.with_columns(wall=pl.when(until.is_null()).then(wall).otherwise(wall.fill_null(midnights)))
    change_s = (pl.col("until_offset_s") - pl.col("offset_s")).fill_null(0)
    return rows.with_columns(
        span=until - wall - pl.duration(seconds=change_s),
        in_days=_is_date("wall", "offset_s") & _is_date("until", "until_offset_s"),
    )


def labelled(rows: pl.DataFrame) -> pl.DataFrame:
    """As `written`, for values whose month or year their column's `label` and their row name between them."""
    own = (
        pl.col(name).str.strip_chars().str.strip_suffix(".0").fill_null("")
        for name in ("year", "month")
        if name in rows.columns
    )
    parts = [pl.when(pl.col("label") != "").then("label"), *own]
    texts = rows.select(pl.concat_str(parts, separator="|", ignore_nulls=True)).to_series()
    found = {text: calendar.period(text) or (None, None) for text in texts.unique()}
    wall, until = (
        texts.replace_strict(list(found), pl.Series([one[at] for one in found.values()], dtype=pl.Date)).cast(
            stamps.WALL
        )
        for at in (0, 1)
    )
    no_offset = pl.lit(None, pl.Int64)
    rows = rows.with_columns(stamp=texts, end_entry=texts, wall=wall, until=until, span=until - wall, in_days=True)
    return rows.with_columns(offset_s=no_offset, until_offset_s=no_offset)


def _is_date(wall: str, offset_s: str) -> pl.Expr:
    return (pl.col(offset_s).is_null() & (pl.col(wall) == pl.col(wall).dt.truncate("1d"))).fill_null(False)


def localize(rows: pl.DataFrame, how: Convention) -> pl.DataFrame:
    """Adds `end`, which only a mean has. Plain dates are the region's days, unless the file has a zone of its own."""
    own = times.instant(pl.col("until"), pl.col("until_offset_s"), how.zone)
    first, end = (times.instant(pl.col(name), pl.lit(None, pl.Int64), how.days_zone) for name in ("wall", "until"))
    rows = rows.with_columns(
        time=pl.when("in_days").then(first).otherwise("time"),
        end=own.fill_null(pl.when(_is_date("until", "until_offset_s")).then(end)),
    )
    # Between two local times, an hour in which the clocks change seems to last two, or none.
    is_mean = (pl.col("span") > SHORTEST) & (pl.col("end") - pl.col("time") > SHORTEST).fill_null(True)
    return rows.with_columns(
        end=pl.when(is_mean).then("end"), is_mean=is_mean.fill_null(False), repeated=pl.col("repeated") & ~is_mean
    )


def checked(rows: pl.DataFrame, plan: Plan, report: Report) -> pl.DataFrame:
    """A mean whose end is in doubt must not pass for an hour."""
    reject = report.reject
    if plan.has_end:
        is_dated = pl.col("end_entry").str.contains(r"\d[-./]\w+[-./]\d") | pl.lit(plan.by_dates)
        rows = reject(rows, pl.col("until").is_null() & is_dated, "The end is not a date or a time", "end_entry")
        backwards = (pl.col("span") < -HOUR) | (pl.col("in_days") & (pl.col("span") <= timedelta()))
        rows = reject(rows, backwards, "The end is not after the start; a day as the end is left out", "end_entry")
    elif plan.by_labels:
        rows = reject(rows, pl.col("wall").is_null(), "It names no month or year", "stamp")
    else:
        rows = reject(
            rows,
            ~pl.col("is_mean"),
            "It has a date only, and is no daily mean: add an end, or give --period day",
            "stamp",
        )
    cause = "The end has no offset from UTC, and no time zone is known: add one, or give --timezone"
    rows = reject(rows, pl.col("is_mean") & ~IS_MEAN & pl.col("time").is_not_null(), cause, "end_entry")
    return reject(rows, pl.col("end") > datetime.now(UTC) + SKEW, "The period ends in the future", "end_entry")


def split(readings: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of an hour or less, and the means."""
    if "end" not in readings.columns:
        return readings, readings.clear()
    return readings.filter(~IS_MEAN).drop("end"), readings.filter(IS_MEAN)
