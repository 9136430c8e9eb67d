"""The checks that rows go through. Each returns the rows that pass, and reports the others with a reason."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from shlex import quote

import polars as pl

from app.errors import BadInput
from app.ingest.kinds import CITYWIDE, Kind
from app.ingest.recognition.plan import Plan, ValueColumn
from app.ingest.report import Report
from app.ingest.values import grids, numbers
from app.ingest.values.units import POLLUTANTS, QUANTITIES, SENTINELS
from app.time.clock import HOUR

NAME_CHARS = 200
SOURCE = ("table", "row")
SAMPLE_SPAN = timedelta(minutes=45)
EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)
# By which a sender's clock may be fast. An hour that has begun is no future, though its end may label it.
SKEW = timedelta(minutes=5)
WIDEST_OFFSET = timedelta(hours=14)
# Only weather and traffic may be forecasts.
FORECAST = timedelta(days=400)
_CONVERSIONS = pl.Schema({"quantity": pl.String, "unit": pl.String, "factor": pl.Float64, "offset": pl.Float64})


@dataclass(frozen=True)
class Checks:
    plan: Plan
    report: Report

    def with_number(
        self, rows: pl.DataFrame, name: str, entry: pl.Series, mark: numbers.Mark | None = None
    ) -> pl.DataFrame:
        """Adds the number under `name`, and for the checks that follow its `entry` and whether that is `empty`."""
        number = numbers.parse(entry, mark or self.plan.decimal_mark)
        marked = number.is_in(self.plan.layout.missing).fill_null(False)
        empty = marked | numbers.is_missing(entry) if number.null_count() else marked
        return rows.with_columns(pl.when(~marked).then(number).alias(name), entry=entry, empty=empty)

    def skip(self, rows: pl.DataFrame, which: pl.Expr) -> pl.DataFrame:
        """For rows that are no fault. Those without a time, such as a footer, are not even counted."""
        kept = rows.filter(~which)
        self.report.skipped += rows["wall"].count() - kept["wall"].count()
        return kept

    def numeric(self, rows: pl.DataFrame, name: str, unreadable: pl.Expr) -> pl.DataFrame:
        if self.plan.decimal_mark == "unknown":
            grouped = pl.col("entry").cast(pl.String).str.contains(r"^\s*-?\d+([.,]\d{3})+\s*$")
            cause = f"In {name}, the mark may part decimals or thousands: give --decimal point or --decimal comma"
            rows = self.report.reject(rows, unreadable & grouped, cause, "entry")
        return self.report.reject(rows, unreadable, f"The {name} is not a number", "entry")

    def units(self, rows: pl.DataFrame, series: ValueColumn) -> pl.Series:
        """For each row the unit beside its value, or null."""
        units = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
        for one in series.qualifier("unit")[:1]:
            units = rows[str(one.index)].cast(pl.String).replace("", None)
        for one in series.qualifier("flag") if self.plan.layout.unit_in_flag else []:
            units = units.fill_null(rows[str(one.index)].str.extract(r"\S\s+(.+)"))
        return units

    def converted(self, rows: pl.DataFrame, name: str) -> pl.DataFrame:
        """From the `unit` of each row, for its `quantity`."""
        plan, value, known = self.plan, pl.col(name), []
        pairs = rows.lazy().filter(value.is_not_null()).select("quantity", "unit").unique().collect().rows()
        for quantity, unit in pairs:
            if by := plan.conversion(quantity, unit):
                factor = (plan.layout.factor or 1) if quantity in POLLUTANTS else 1
                known.append((quantity, unit, by.factor * factor, by.offset))
            if QUANTITIES[quantity].conversion(unit) not in (None, by):
                self.report.note(
                    f"{quantity} was read in {plan.given_unit(quantity)}, though the file says {unit[:60]!r}."
                )
        if len(known) == len(pairs) and all((factor, offset) == (1, 0) for *_, factor, offset in known):
            return rows
        conversions = pl.DataFrame(known, _CONVERSIONS, orient="row")
        rows = rows.join(conversions, ["quantity", "unit"], "left", maintain_order="left")
        for quantity in sorted({pair[0] for pair in {*pairs} - {one[:2] for one in known}}):
            unknown = value.is_not_null() & pl.col("factor").is_null() & (pl.col("quantity") == quantity)
            cause = f"The unit is unknown; say which, as in --unit {quote(f'{quantity}={QUANTITIES[quantity].unit}')}"
            rows = self.report.reject(rows, unknown, cause, "unit")
        # A mark for a missing value must still be one afterwards.
        is_mark = value.is_in(SENTINELS) & pl.col("quantity").is_in(list(POLLUTANTS))
        converted = (value * pl.col("factor") + pl.col("offset")).round(9)
        return rows.with_columns(pl.when(is_mark).then(value).otherwise(converted)).drop("factor", "offset")

    def in_range(self, rows: pl.DataFrame, name: str, quantity: str) -> pl.DataFrame:
        return self.report.reject(rows, ~is_believable(name, quantity), self.out_of_range(name, quantity), "entry")

    def out_of_range(self, name: str, quantity: str) -> str:
        known = QUANTITIES[quantity]
        return f"The {name} is outside {known.low:,} to {known.high:,} {known.unit}, or a mark for a missing value"

    def named(self, rows: pl.DataFrame, role: str) -> pl.DataFrame:
        if role in self.plan.columns or self.plan.kind is Kind.STATIONS:
            rows = self.report.reject(rows, pl.col(role).is_null(), f"It has no {role}")
        too_long = pl.col(role).str.len_chars() > NAME_CHARS
        return self.report.reject(rows, too_long, f"The {role} is longer than {NAME_CHARS} characters", role)

    def timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        reject, unknown = self.report.reject, pl.col("time").is_null()
        if rows["time"].null_count():
            cause = "The time is not a date with a time of day; if it is one, describe it with --time-format"
            rows = reject(rows, pl.col("wall").is_null(), cause, "stamp")
            if self.plan.convention.zone is None:
                cause = "The time has no offset from UTC, and no time zone is known: add one, or give --timezone"
                rows = reject(rows, unknown, cause, "stamp")
            twice = "The clocks went back, and the file does not show which pass of this time it means: add its offset"
            skipped = (
                f"The clocks of {self.plan.convention.zone} skipped this time: for a file that keeps winter "
                "time all year, give its offset, as in --timezone=+01:00"
            )
            rows = reject(rows, unknown & pl.col("repeated"), twice, "wall")
            rows = reject(rows, unknown, skipped, "wall")
        now = datetime.now(UTC) + (FORECAST if self.plan.kind in (*CITYWIDE, Kind.TRAFFIC) else timedelta())
        is_sample = pl.col("span").is_between(timedelta(), SAMPLE_SPAN, "right").fill_null(self.plan.layout.instant)
        start = pl.when(pl.col("ending") & ~is_sample).then(pl.col("time") - HOUR).otherwise("time")
        cause = "The time is in the future: check the year and the order of day and month"
        rows = reject(rows, start > now + WIDEST_OFFSET, cause, "stamp")
        cause = (
            "The time is in the future by hours or less: check the sender's clock, whether hours are labelled by "
            "their end (--label end), and the zone (--timezone; against a wrong Z or offset, with --time-format)"
        )
        rows = reject(rows, start > now + SKEW, cause, "stamp")
        return reject(rows, pl.col("time") < EARLIEST, "The time is before 1970", "stamp")

    def positions(self, rows: pl.DataFrame, incidental: bool = False) -> pl.DataFrame:
        """A position may be empty. A wrong one takes its row with it, unless it is only `incidental` to the row."""
        if not (rows["lon"].count() or rows["lat"].count()):
            return rows.with_columns(pl.col("lon", "lat").cast(pl.Float64))
        rows = self._in_degrees(rows)
        for axis, limit in (("lon", 180), ("lat", 90)):
            rows = self.with_number(rows, axis, rows[axis], "either")
            if rows.select((pl.col(axis).is_null() & ~pl.col("empty")).any()).item():
                rows = rows.with_columns(pl.col(axis).fill_null(numbers.degrees(rows["entry"])))
            good = pl.col(axis).is_between(-limit, limit).fill_null(False)
            wrong, cause = ~good & ~pl.col("empty"), f"The {axis} is not a number of degrees from -{limit} to {limit}"
            if incidental:
                self.report.leave_out(rows, wrong, cause, "entry")
            else:
                rows = self.report.reject(rows, wrong, cause, "entry")
            rows = rows.with_columns(pl.when(good).then(axis).alias(axis))
        half = pl.col("lon").is_null() != pl.col("lat").is_null()
        if not incidental:
            rows = self.report.reject(rows, half, "It has only one of lon and lat")
        return rows.with_columns(pl.when(~half).then(pl.col(axis)) for axis in ("lon", "lat"))

    def _in_degrees(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not (crs := self.plan.layout.crs):
            return rows
        lon, lat = grids.to_degrees(rows["lon"], rows["lat"], crs)
        if lon.count() and lon.is_infinite().sum() > lon.count() / 2:
            raise BadInput(f"Its positions do not lie where {crs} is used. Check --crs, and that x comes before y.")
        return rows.with_columns(lon, lat)


def is_believable(name: str, quantity: str) -> pl.Expr:
    within = pl.col(name).is_between(QUANTITIES[quantity].low, QUANTITIES[quantity].high)
    return within & ~pl.col(name).is_in(SENTINELS) if quantity in POLLUTANTS else within
