"""Traces and traffic, whose values stay together with their row's position."""

from datetime import timedelta
from functools import partial

import polars as pl

from app.ingest.kinds import Kind
from app.ingest.recognition import names
from app.ingest.recognition.plan import ValueColumn
from app.ingest.rows.checks import SOURCE, Checks, is_believable
from app.ingest.rows.flags import Flags
from app.ingest.values import labels
from app.ingest.values.units import PARTICLES, POLLUTANTS, QUANTITIES

SPARSE_GAP = timedelta(seconds=5)


def checked(rows: pl.DataFrame, checks: Checks, flags: Flags) -> pl.DataFrame:
    """A wrong value is left out. It takes its row with it only if that has nothing else that it is for."""
    plan = checks.plan
    series = {one.quantity: one for one in plan.series if one.quantity}
    entries = {name: rows[str(one.column)] for name, one in series.items()}
    for one in (one for one in plan.series if one.quantity is None):
        named = labels.mapped(plan.entries(rows, "pollutant"), partial(names.quantity, layout=plan.layout), pl.String)
        wanted = [plan.given.pollutant] if plan.given.pollutant else list(POLLUTANTS)
        series |= dict.fromkeys(wanted, one)
        entries |= {name: rows[str(one.column)].set(named.ne_missing(name), None) for name in wanted}
    needed = [name for name in series if plan.kind is Kind.TRAFFIC or name in POLLUTANTS]
    rows = rows.with_columns(entry.alias(f"{name}_entry") for name, entry in entries.items())
    for name, one in series.items():
        rows = _with_value(rows, name, one, checks, flags)

    nothing = pl.all_horizontal(pl.col(list(series) if plan.layout.sparse else needed).is_null())
    is_wrong = pl.any_horizontal(f"{name}_wrong" for name in needed)
    rows = checks.skip(rows, nothing & (~is_wrong if plan.layout.signature else pl.col("wall").is_null()))
    for name in series:
        wrong, entry = pl.col(f"{name}_wrong"), f"{name}_entry"
        if name in needed and rows[f"{name}_wrong"].any():
            rows = checks.with_number(rows, "number", rows[entry])
            rows = checks.numeric(rows, name, wrong & nothing & pl.col("number").is_null())
            rows = checks.report.reject(rows, wrong & nothing, checks.out_of_range(name, name), entry)
        checks.report.leave_out(rows, wrong, f"The {name} is no believable number", entry)
    rows = checks.report.reject(rows, nothing, f"It has no value for {' or '.join(needed)}")
    rows = checks.positions(checks.timed(rows))
    if plan.kind is Kind.TRAFFIC:
        return rows.select(*SOURCE, "station_id", "time", "ending", "lon", "lat", *series)
    flagged = labels.mapped(plan.entries(rows, "flagged"), labels.truth, pl.Boolean)
    rows = checks.named(rows.with_columns(flagged=flagged), "device_id")
    rows = rows.select(*SOURCE, "device_id", "time", "lon", "lat", *series, "flagged")
    return _gathered(rows) if plan.layout.sparse else rows


def _with_value(rows: pl.DataFrame, name: str, series: ValueColumn, checks: Checks, flags: Flags) -> pl.DataFrame:
    is_valid = flags.objection(rows, series).is_null()
    rows = checks.with_number(rows, name, rows[f"{name}_entry"])
    rows = rows.with_columns(
        pl.when(is_valid).then(name).alias(name),
        pl.col("empty") | ~is_valid,
        unit=checks.units(rows, series).fill_null(series.unit),
        quantity=pl.lit(name),
    )
    rows = checks.converted(rows, name).with_columns(pl.when(is_believable(name, name)).then(name).alias(name))
    return rows.with_columns((pl.col(name).is_null() & ~pl.col("empty")).alias(f"{name}_wrong"))


def _gathered(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with particles, each with the other sensors' values that are nearest in time."""
    main = next(name for name in (*PARTICLES, *POLLUTANTS) if name in rows.columns)
    fixes = rows.drop_nulls(main).sort("time")
    for name in QUANTITIES.keys() & {*rows.columns} - {main}:
        values = rows.select("time", name).drop_nulls().sort("time")
        fixes = fixes.drop(name).join_asof(values, on="time", strategy="nearest", tolerance=SPARSE_GAP)
    return fixes
