"""Times as they are written, and as instants."""

from datetime import timedelta

import polars as pl

from app.ingest.kinds import INSTANT
from app.ingest.recognition import convention
from app.ingest.recognition.plan import Convention, Plan
from app.ingest.values import stamps
from app.time.clock import HOUR


def parsed(texts: pl.Series, plan: Plan, dates: bool = False) -> pl.DataFrame:
    if plan.convention.ranged:
        texts = texts.str.replace(convention.HOUR_RANGE, " $1:$2")
    elif plan.layout.time_format:
        texts = pl.select(convention.formatted(pl.lit(texts), plan)).to_series()
    return stamps.parse(texts, plan.convention.order, dates)


def written(entries: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """For each row its `stamp`, `wall` and `offset_s`, and an empty `span`, which `periods` may fill."""
    texts = entries.with_columns(stamp=convention.stamp(plan))["stamp"]
    times = parsed(texts, plan).with_columns(stamp=texts, span=pl.lit(None, pl.Duration("us")))
    if plan.convention.drifting:
        wall = pl.col("wall")
        times = times.with_columns(wall=pl.when(wall.dt.microsecond() > 0).then(wall.dt.round("1m")).otherwise(wall))
    if "elapsed_s" in plan.columns:
        elapsed_s = entries.select(plan.entry("elapsed_s").cast(pl.Int32, strict=False)).to_series()
        times = times.with_columns(pl.col("wall") + pl.duration(seconds=pl.lit(elapsed_s)))
    return times


def localize(rows: pl.DataFrame, how: Convention) -> pl.DataFrame:
    """Adds `time`, null where it cannot be told, and `repeated`, true in the hour that the clock goes through twice."""
    wall, offset_s = pl.col("wall"), pl.col("offset_s")
    fixed = _by_offset(wall, offset_s, how.zone)
    if not how.zone or how.zone[0] in "+-" or not rows["offset_s"].null_count():
        return rows.with_columns(time=fixed, repeated=False)

    early, late = (_on_clock(wall, how.zone, pl.lit(side)) for side in ("earliest", "latest"))
    local = early
    if how.ending:
        # The hour before the clocks go forward may be labelled with the time that they skip.
        skipped = pl.when(wall.dt.minute() == 0).then(_on_clock(wall - HOUR, how.zone, pl.lit("null")) + HOUR)
        local = early.fill_null(skipped)
    return rows.with_columns(
        time=fixed.fill_null(local), repeated=(offset_s.is_null() & (early != late)).fill_null(False)
    )


def instant(wall: pl.Expr, offset_s: pl.Expr, zone: str | None) -> pl.Expr:
    """For the bounds of a long period, to which an hour is nothing: a time that the clocks skip or repeat will do."""
    fixed, first = _by_offset(wall, offset_s, zone), pl.lit("earliest")
    if not zone or zone[0] in "+-":
        return fixed
    return pl.coalesce(fixed, _on_clock(wall, zone, first), _on_clock(wall + HOUR, zone, first))


def _by_offset(wall: pl.Expr, offset_s: pl.Expr, zone: str | None) -> pl.Expr:
    if zone and zone[0] in "+-":
        hours, minutes = zone[1:].split(":")
        offset_s = offset_s.fill_null(int(f"{zone[0]}1") * (int(hours) * 3600 + int(minutes) * 60))
    return (wall - pl.duration(seconds=offset_s)).cast(INSTANT)


def resolve_repeated(rows: pl.DataFrame, zone: str, series: list[str], descending: bool) -> pl.DataFrame:
    """In each series, the rows up to where the clock jumps back are the first pass. Without a jump, nobody knows."""
    night = [*series, pl.col("wall").dt.date()]
    jump = (pl.col("wall").diff() <= timedelta()).fill_null(False)
    rows = rows.sort("row", descending=descending, maintain_order=True).with_columns(jumps=jump.cum_sum().over(night))
    side = pl.when(pl.col("jumps") == 0).then(pl.lit("earliest")).otherwise(pl.lit("latest"))
    known = pl.col("jumps").max().over(night) == 1
    return rows.with_columns(time=pl.when(known).then(_on_clock(pl.col("wall"), zone, side))).drop("jumps")


def _on_clock(wall: pl.Expr, zone: str, side: pl.Expr) -> pl.Expr:
    return wall.dt.replace_time_zone(zone, ambiguous=side, non_existent="null").dt.convert_time_zone("UTC")
