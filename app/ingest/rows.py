"""A table's cells as checked, tidy rows, a batch at a time. A bad row is rejected with its reason; the rest go on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

import polars as pl

from app.ingest import cells, numbers, times, words
from app.ingest.kinds import Kind
from app.ingest.plan import Plan, Series, conversion
from app.ingest.report import Report
from app.ingest.units import POLLUTANTS, QUANTITIES, SENTINELS

NAME_CHARS = 200
EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
# A mistyped year would become the newest hour. Weather and traffic may be forecasts.
AHEAD = {Kind.READINGS: timedelta(days=2), Kind.TRACES: timedelta(days=2)}
FORECAST = timedelta(days=400)
_IDENTIFIERS = ("station_id", "device_id", "name", "alias")


@dataclass
class RowReader:
    plan: Plan
    convention: times.Convention
    mark: numbers.Mark
    report: Report
    _repeated: list[pl.DataFrame] = field(default_factory=list)
    _direction: int = 0  # negative if the newest rows come first

    def read(self, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            rows = batch.with_columns(self._words(batch))
            if self.plan.kind is Kind.STATIONS:
                yield self._stations(rows)
                continue
            rows = rows.hstack(times.written(batch, self.plan, self.convention.order))
            self._direction += int(rows["wall"].diff().dt.total_microseconds().sign().sum())
            rows = times.localize(self._melt(rows) if self.plan.kind is Kind.READINGS else rows, self.convention)
            if rows["repeated"].any():
                self._repeated.append(rows.filter("repeated"))
                rows = rows.filter(~pl.col("repeated"))
            yield self._checked(rows)
        if self._repeated and self.convention.zone:
            rows = pl.concat(self._repeated)
            series = [name for name in ("station_id", "device_id", "named", "lon", "lat") if name in rows.columns]
            series = series[:1] if self.plan.kind is Kind.TRACES else series
            yield self._checked(times.resolve_repeated(rows, self.convention.zone, series, self._direction < 0))

    def _words(self, batch: pl.DataFrame) -> list[pl.Series]:
        """A column for each role that says who, where or what."""
        roles = [role for role in (*_IDENTIFIERS, "lon", "lat", "site_type") if self.plan.has(role)]
        roles = list(
            dict.fromkeys(["device_id" if self.plan.kind is Kind.TRACES else "station_id", "lon", "lat", *roles])
        )
        found = batch.with_columns(self.plan.cell(role).alias(role) for role in roles).select(roles)
        extract = self.plan.layout.extract
        return [cells.identifier(one, extract.get(one.name)) if one.name in _IDENTIFIERS else one for one in found]

    def _melt(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A row for each value, with what its column says about it."""
        shared = [name for name in rows.columns if not name.isdigit()]
        pieces = []
        for one in self.plan.series:
            named = pl.lit(one.quantity) if one.quantity else self.plan.cell("pollutant").cast(pl.String)
            own = {
                "cell": pl.col(str(one.column)),
                "named": named,
                "unit": self._unit(one),
                "flag": _text(one.flag_column),
                "period": self.plan.cell("period").cast(pl.String),
                "wall": pl.col("wall") + timedelta(hours=one.hour),
            }
            own |= {role: pl.lit(words.tidy(text)) for role, text in one.details.items()}
            pieces.append(rows.select(*(name for name in shared if name not in own), **own))
        return pl.concat(pieces, how="diagonal_relaxed", rechunk=True)

    def _unit(self, series: Series) -> pl.Expr:
        stated = _text(series.unit_column)
        if series.unit_column is None and self.plan.layout.unit_in_flag:
            stated = _text(series.flag_column).str.extract(r"\S\s+(.+)")
        return stated.replace("", None).fill_null(series.unit)

    def _checked(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(ending=self.convention.ending)
        return self._readings(rows) if self.plan.kind is Kind.READINGS else self._measurements(rows)

    def _readings(self, rows: pl.DataFrame) -> pl.DataFrame:
        layout, reject = self.plan.layout, self.report.reject
        rows = rows.with_columns(
            pollutant=cells.mapped(rows["named"], partial(cells.pollutant, layout=layout), pl.String),
            invalid=self._flagged(rows["flag"]),
            longer=cells.mapped(rows["period"], cells.is_longer_than_hour, pl.Boolean),
        )
        rows = self._with_number(rows, "value", rows["cell"])
        if layout.signature:
            rows = self._skip(rows, pl.col("pollutant").is_null())
        if layout.signature or not self._is_long():
            rows = self._skip(rows, pl.col("empty") & ~(pl.col("invalid") & pl.col("time").is_not_null()))
        else:
            rows = self._skip(rows, pl.col("empty") & pl.col("wall").is_null() & pl.col("pollutant").is_null())
        rows = reject(rows, pl.col("pollutant").is_null(), f"The pollutant is none of {', '.join(POLLUTANTS)}", "named")
        rows = self._timed(self._named(rows, "station_id"))
        # Between two local times, the hour in which the clocks go forward seems to last two.
        longest = pl.when(pl.col("offset_s").is_null()).then(2 * times.HOUR).otherwise(times.HOUR)
        longer = pl.col("longer") | (pl.col("span") > longest)
        rows = reject(rows, longer, "It is a mean over more than an hour, not an hourly value", "period")

        flagged = rows.filter("invalid").with_columns(value=pl.lit(None, pl.Float64))
        rows = reject(rows, pl.col("invalid"), "Its publisher flags it as invalid", "flag")
        rows = self._numeric(rows, "value", pl.col("value").is_null())
        rows = self._converted(rows, "value", pl.col("pollutant"))
        rows = self._in_range(rows, "value", "no2")
        rows = pl.concat([rows.select(flagged.columns), flagged])
        instant = (pl.col("span").is_between(timedelta(seconds=1), timedelta(minutes=45))).fill_null(layout.instant)
        rows = self._positions(rows, optional=True).with_columns(instant=instant)
        return rows.select(
            "table", "row", "station_id", "time", "pollutant", "value", "ending", "instant", "lon", "lat",
            *self._station_details(rows),
        )  # fmt: skip

    def _is_long(self) -> bool:
        return self.plan.series[0].quantity is None and not self.plan.series[0].details

    def _measurements(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Weather, traffic and traces, which have a column for each quantity."""
        kind, reject = self.plan.kind, self.report.reject
        quantities = [one.quantity for one in self.plan.series if one.quantity]
        needed = [name for name in quantities if kind is not Kind.TRACES or name in POLLUTANTS]
        for one, name in zip(self.plan.series, quantities, strict=True):
            rows = self._with_number(rows, name, rows[str(one.column)])
            rows = rows.with_columns(unit=self._unit(one), flag=_text(one.flag_column))
            rows = rows.with_columns(pl.when(~self._flagged(rows["flag"])).then(name).alias(name))
            if name in needed:
                unreadable = pl.col(name).is_null() & ~pl.col("empty") & ~self._flagged(rows["flag"])
                rows = self._numeric(rows, name, unreadable)
                rows = self._in_range(self._converted(rows, name, pl.lit(name)), name, name)
            else:
                rows = self._converted(rows, name, pl.lit(name))
                known = QUANTITIES[name]
                rows = rows.with_columns(pl.when(pl.col(name).is_between(known.low, known.high)).then(name).alias(name))

        wanted = quantities if self.plan.layout.sparse else needed
        nothing = pl.all_horizontal(pl.col(wanted).is_null())
        rows = self._skip(rows, nothing if self.plan.layout.signature else nothing & pl.col("wall").is_null())
        rows = self._timed(reject(rows, nothing, f"It has no value for {' or '.join(needed)}"))
        if kind is Kind.WEATHER:
            return rows.select("table", "row", "station_id", "time", "ending", *quantities)
        rows = self._positions(rows, optional=False)
        if kind is Kind.TRAFFIC:
            return rows.select("table", "row", "station_id", "time", "ending", "lon", "lat", *quantities)
        rows = self._named(rows.with_columns(flagged=self._truth(rows, "flagged").fill_null(False)), "device_id")
        return rows.select("table", "row", "device_id", "time", "lon", "lat", *quantities, "flagged")

    def _stations(self, rows: pl.DataFrame) -> pl.DataFrame:
        reject = self.report.reject
        rows = self._positions(self._named(rows, "station_id"), optional=False)
        rows = reject(rows, pl.col("station_id").is_null(), "It has no station_id")
        rows = reject(rows, pl.col("lon").is_null(), "It has no position", "station_id")
        rows = self._with_number(rows, "noise", rows.with_columns(noise=self.plan.cell("noise"))["noise"])
        bad_noise = ~pl.col("empty") & ~pl.col("noise").is_between(0, 1000).fill_null(False)
        rows = reject(rows, bad_noise, "The noise is not a standard deviation from 0 to 1000 µg/m³", "cell")
        details = [*self._station_details(rows), *({"alias"} & {*rows.columns})]
        return rows.select("table", "row", "station_id", "lon", "lat", "noise", *details)

    def _station_details(self, rows: pl.DataFrame) -> list[pl.Series | str]:
        details: list[pl.Series | str] = [rows["name"].str.head(NAME_CHARS)] if "name" in rows.columns else []
        if "site_type" in rows.columns:
            details.append(cells.mapped(rows["site_type"], cells.site_type, pl.String))
        if self.plan.has("low_cost") or self.plan.layout.low_cost:
            details.append(self._truth(rows, "low_cost").fill_null(pl.lit(self.plan.layout.low_cost)).alias("low_cost"))
        return details

    def _truth(self, rows: pl.DataFrame, role: str) -> pl.Series:
        return cells.mapped(rows.with_columns(said=self.plan.cell(role))["said"], cells.truth, pl.Boolean)

    def _flagged(self, flags: pl.Series) -> pl.Series:
        return cells.mapped(flags, partial(cells.is_invalid, layout=self.plan.layout), pl.Boolean).fill_null(False)

    def _skip(self, rows: pl.DataFrame, missing: pl.Expr) -> pl.DataFrame:
        self.report.skipped += rows.filter(missing & pl.col("wall").is_not_null()).height
        return rows.filter(~missing)

    def _with_number(
        self, rows: pl.DataFrame, name: str, cell: pl.Series, mark: numbers.Mark | None = None
    ) -> pl.DataFrame:
        """Adds the number under `name`, the `cell` it came from, and whether that is `empty`."""
        number = numbers.parse(cell, mark or self.mark)
        marked = number.is_in(self.plan.layout.missing).fill_null(False)
        empty = marked | numbers.is_missing(cell) if number.null_count() else marked
        return rows.with_columns(pl.when(~marked).then(number).alias(name), cell=cell, empty=empty)

    def _numeric(self, rows: pl.DataFrame, name: str, bad: pl.Expr) -> pl.DataFrame:
        rows = rows.with_columns(bad=bad)
        if self.mark == "unknown":
            marked = pl.col("bad") & pl.col("cell").cast(pl.String).str.contains(r"^\s*-?\d+([.,]\d{3})+\s*$")
            cause = f"In {name}, the mark may part decimals or thousands: give --decimal point or --decimal comma"
            rows = self.report.reject(rows, marked, cause, "cell")
        return self.report.reject(rows, pl.col("bad"), f"The {name} is not a number", "cell")

    def _converted(self, rows: pl.DataFrame, name: str, quantity: pl.Expr) -> pl.DataFrame:
        value = pl.col(name)
        pairs = rows.filter(value.is_not_null()).with_columns(quantity=quantity).select("quantity", "unit").unique()
        found = [(*pair, by.factor, by.offset) for pair in pairs.rows() if (by := conversion(*pair, self.plan.layout))]
        if len(found) == pairs.height and all(pair[2:] == (1, 0) for pair in found):
            return rows
        schema = {"quantity": pl.String, "unit": pl.String, "factor": pl.Float64, "shift": pl.Float64}
        known = pl.DataFrame(found, pl.Schema(schema), orient="row")
        rows = rows.with_columns(quantity=quantity).join(known, ["quantity", "unit"], "left", maintain_order="left")
        unknown = value.is_not_null() & pl.col("factor").is_null()
        rows = self.report.reject(rows, unknown, f"The unit of {name} is unknown: give --unit", "unit")
        converted = (value * pl.col("factor") + pl.col("shift")).round(9)
        return rows.with_columns(converted).drop("quantity", "factor", "shift")

    def _in_range(self, rows: pl.DataFrame, name: str, quantity: str) -> pl.DataFrame:
        known = QUANTITIES[quantity]
        cause = f"The {name} is outside {known.low:,} to {known.high:,} {known.unit}, or a mark for a missing value"
        bad = ~pl.col(name).is_between(known.low, known.high) | pl.col(name).is_in(SENTINELS) & (quantity in POLLUTANTS)
        return self.report.reject(rows, bad, cause, "cell")

    def _named(self, rows: pl.DataFrame, role: str) -> pl.DataFrame:
        if role in self.plan.columns:
            rows = self.report.reject(rows, pl.col(role).is_null(), f"It has no {role}")
        too_long = pl.col(role).str.len_chars() > NAME_CHARS
        return self.report.reject(rows, too_long, f"The {role} is longer than {NAME_CHARS} characters", role)

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        reject, unknown = self.report.reject, pl.col("time").is_null()
        if rows["time"].null_count():
            rows = reject(rows, pl.col("wall").is_null(), "The time is not a date with a time of day", "stamp")
            if self.convention.zone is None:
                rows = reject(rows, unknown, "The time has no offset from UTC: add one, or give --timezone", "stamp")
            twice = "The clocks went back, so this time came twice, and the file has it once: add its offset"
            rows = reject(rows, unknown & pl.col("repeated"), twice, "wall")
            rows = reject(rows, unknown, f"The clocks of {self.convention.zone} skipped this time", "wall")
        latest = datetime.now(UTC) + AHEAD.get(self.plan.kind, FORECAST)
        outside = ~pl.col("time").is_between(EARLIEST + times.HOUR, latest)
        return reject(rows, outside, "The time is in the future, or before 1970", "stamp")

    def _positions(self, rows: pl.DataFrame, optional: bool) -> pl.DataFrame:
        """An `optional` position that is wrong is dropped, where another takes its row with it."""
        if not (rows["lon"].count() or rows["lat"].count()):
            return rows.with_columns(pl.col("lon", "lat").cast(pl.Float64))
        for axis, limit in (("lon", 180), ("lat", 90)):
            rows = self._with_number(rows, axis, rows[axis], "either")
            good = pl.col(axis).is_between(-limit, limit).fill_null(False)
            if not optional:
                cause = f"The {axis} is not a number of degrees from -{limit} to {limit}"
                rows = self.report.reject(rows, ~good & ~pl.col("empty"), cause, "cell")
            rows = rows.with_columns(pl.when(good).then(axis).alias(axis))
        half = pl.col("lon").is_null() != pl.col("lat").is_null()
        if not optional:
            rows = self.report.reject(rows, half, "It has only one of lon and lat")
        return rows.with_columns(pl.when(~half).then(pl.col(axis)) for axis in ("lon", "lat"))


def _text(column: int | None) -> pl.Expr:
    return pl.lit(None, pl.String) if column is None else pl.col(str(column)).cast(pl.String)
