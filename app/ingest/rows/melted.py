"""Readings and weather, with a row for each value, so that a bad one takes no other with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from shlex import quote

import polars as pl

from app.ingest.kinds import CITYWIDE, SHAPES, Kind
from app.ingest.recognition import names
from app.ingest.recognition.plan import ValueColumn
from app.ingest.report import Report
from app.ingest.rows import periods, sites
from app.ingest.rows.checks import SAMPLE_SPAN, SOURCE, Checks
from app.ingest.rows.flags import FLAGGED, Flags
from app.ingest.rows.plausibility import Plausibility
from app.ingest.values import labels, numbers, words
from app.ingest.values.units import CONCENTRATION, POLLUTANTS, QUANTITIES, WEATHER, Conversion
from app.time.clock import HOUR

SHOWN = 12
# The last rows of a tube table.
_SUMMARY = r"(?i)^(total|sum|average|mean|max(imum)?|min(imum)?|limit|objective|summe|mittel(wert)?|gesamt):?$"
_QUANTITY = pl.col("quantity")


class Values:
    def __init__(self, checks: Checks, flags: Flags) -> None:
        self.plan, self.checks, self.flags = checks.plan, checks, flags
        self.plausibility = Plausibility(checks.plan, checks.report)
        self._passed_over: set[str] = set()  # what the rows name, and we do not know

    @cached_property
    def _headings(self) -> pl.DataFrame:
        """What the heading says of each column of values."""
        records = [
            {"named": one.quantity, "stated": one.unit, "over": one.period or None, "label": one.label}
            | {"later": (one.hour or 0) * HOUR}
            | {role: words.tidy(text) for role, text in one.details.items()}
            for one in self.plan.series
        ]
        texts = dict.fromkeys(("named", "over"), pl.String)
        return pl.DataFrame(records, schema_overrides=texts, infer_schema_length=None)

    def melt(self, rows: pl.DataFrame, roles: Sequence[str] = ()) -> pl.DataFrame:
        """A row for each value, with what its column and those beside it say about it."""
        plan, series = self.plan, self.plan.series
        own = self._headings[pl.int_range(len(series) * rows.height, eager=True) // max(rows.height, 1)]
        said = {role: plan.entry(role).cast(pl.String) for role in ("pollutant", "period", *filter(plan.has, roles))}
        shared = rows.select(pl.exclude(r"^\d+$", *own.columns), **said)
        melted = pl.concat([shared] * len(series), rechunk=True).hstack(own)
        # Columns that share their qualifiers are judged once.
        sharing = defaultdict(list)
        for one in series:
            sharing[one.qualifiers].append(one)
        judged = {key: self._qualified(rows, group) for key, group in sharing.items()}
        melted = melted.hstack(pl.concat([judged[one.qualifiers] for one in series], rechunk=True))
        return melted.with_columns(
            *[pl.col("wall") + pl.col("later")] * plan.by_hours,
            pl.col("named").fill_null(pl.col("pollutant")),
            pl.col("unit").fill_null(pl.col("stated")),
            period=pl.coalesce("over", "period"),
            entry=_stacked([rows[str(one.column)] for one in series]),
        )

    def _qualified(self, rows: pl.DataFrame, group: list[ValueColumn]) -> pl.DataFrame:
        flag, standing = self.flags.objection(rows, *group), self.flags.standing(rows, group[0])
        return pl.DataFrame({"flag": flag, "standing": standing, "unit": self.checks.units(rows, group[0])})

    def checked(self, rows: pl.DataFrame) -> Iterator[tuple[Kind, pl.DataFrame]]:
        plan, checks = self.plan, self.checks
        rows = rows.with_columns(quantity=labels.mapped(rows["named"], self._quantity, pl.String))
        rows = checks.with_number(rows, "value", rows["entry"])
        if plan.kind in CITYWIDE:
            yield plan.kind, self._citywide(rows, plan.kind)
            return
        is_weather = _QUANTITY.is_in(list(WEATHER)).fill_null(False)
        if plan.quantities & WEATHER.keys() and not plan.is_tidy:
            weather, rows = rows.filter(is_weather), rows.filter(~is_weather)
            if weather.height and plan.with_weather:
                yield Kind.WEATHER, self._citywide(weather, Kind.WEATHER)
            elif weather.height:
                checks.report.note("Its weather was left out. To take that, give --kind weather.")
        if rows.height:
            yield Kind.READINGS, self._readings(rows)

    def finish(self, strict: bool) -> None:
        self.plausibility.judge(strict)
        if self._passed_over:
            unknown = sorted(self._passed_over)
            self.checks.report.note(
                f"Passed over as none of ours: {', '.join(name[:60] for name in unknown[:SHOWN])}. If one is, say so, "
                f"as in --code {quote(f'{unknown[0][:60]}=POLLUTANT')}."
            )

    def _quantity(self, named: str) -> str | None:
        """Empty if it is something else, and None if that is a fault."""
        plan = self.plan
        found = named if named in plan.quantities else names.quantity(named, plan.layout)
        if plan.given.pollutant and found in POLLUTANTS and found != plan.given.pollutant:
            self.checks.report.note(f"Only {plan.given.pollutant} was taken, as --pollutant asks.")
            return ""
        if plan.is_tidy:
            return found if found in POLLUTANTS else None
        if found == "" and len(self._passed_over) < 100:
            self._passed_over.add(named)
        return found

    def _readings(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A flagged row stays, without its value, so that it can withdraw a stored reading."""
        plan, checks, reject = self.plan, self.checks, self.checks.report.reject
        is_flagged = pl.col("flag").is_not_null()
        # No tube comes back with nothing in it, but spreadsheets make an empty month 0.
        gap = pl.col("empty") | (plan.by_labels & (pl.col("value") == 0)).fill_null(False)
        if plan.by_labels:
            gap |= pl.col("station_id").str.contains(_SUMMARY).fill_null(False)
        gap &= ~(is_flagged & pl.col("time").is_not_null())
        gap = gap & pl.col("wall").is_null() & _QUANTITY.is_null() if plan.is_tidy else gap
        rows = checks.skip(rows, gap | (_QUANTITY == "").fill_null(False)).with_columns(pollutant=_QUANTITY)
        cause = f"The pollutant is none of {', '.join(POLLUTANTS)}; if it is one, give --code TEXT=POLLUTANT"
        rows = checks.named(reject(rows, _QUANTITY.is_null(), cause, "named"), "station_id")
        if plan.has_periods:
            rows = periods.checked(rows, plan, checks.report).with_columns(pl.col("ending") & ~periods.IS_MEAN)
        rows = checks.timed(rows)
        advice = "" if plan.convention.ending or plan.has_periods else "; if all are daily means, give --period day"
        cause = f"It is a mean over more than an hour{advice}"
        rows = reject(rows, self._is_unusable_mean(rows), cause, "period")

        flagged = rows.filter(is_flagged).with_columns(value=pl.lit(None, pl.Float64))
        rows = checks.numeric(reject(rows, is_flagged, FLAGGED, "flag"), "value", pl.col("value").is_null())
        rows = checks.converted(self._with_units(self.plausibility.without_marks(rows)), "value")
        self.plausibility.see(rows)
        rows = checks.in_range(rows, "value", "no2")
        rows = checks.positions(pl.concat([rows.select(flagged.columns), flagged]), incidental=True)
        # Null where only the spacing of the rows can tell a sample from an hourly value.
        spanned = pl.when(pl.col("span") > timedelta()).then(pl.col("span") <= SAMPLE_SPAN)
        instant = spanned.fill_null(True) if plan.layout.instant else spanned
        tidy = (*SOURCE, "station_id", "time", "pollutant", "value", "ending", "lon", "lat", "standing")
        ends = ["end"] if plan.has_periods and rows["end"].count() else []
        return rows.select(*tidy, *ends, *sites.details(rows, plan), instant=instant)

    def _with_units(self, rows: pl.DataFrame) -> pl.DataFrame:
        """In a publisher's column of units, a gap among ppm is no sign of µg/m³. In a tidy table it is."""
        plan, unit = self.plan, pl.col("unit")
        if plan.is_tidy or plan.given.units or not (rows["unit"] == "").any():
            return rows
        others = [one for one in rows["unit"].unique() if CONCENTRATION.conversion(one) not in (None, Conversion())]
        is_gap = (unit == "") & unit.is_in(others).any().over("station_id", "pollutant")
        return self.checks.report.reject(rows, is_gap, "It has no unit, unlike the other rows") if others else rows

    def _is_unusable_mean(self, rows: pl.DataFrame) -> pl.Expr:
        """One whose period is not known, or that is a running mean or a maximum."""
        said = pl.lit(labels.mapped(rows["period"], labels.is_longer_than_hour, pl.Boolean))
        if self.plan.convention.ending:
            # OpenAQ's exports mix daily means in unannounced. They come at one time of day, or two with summer time.
            time = pl.col("time").dt
            said |= ((time.time().n_unique() <= 2) & (time.date().n_unique() >= 5)).over("station_id", "pollutant")
        if not self.plan.has_periods:
            return said
        is_plain = labels.mapped(rows["period"], labels.is_plain_mean, pl.Boolean)
        return pl.when(periods.IS_MEAN).then(~is_plain).otherwise(said)

    def _citywide(self, rows: pl.DataFrame, kind: Kind) -> pl.DataFrame:
        """Back in a row for each time."""
        plan, checks, value = self.plan, self.checks, pl.col("value")
        is_longer = pl.lit(labels.mapped(rows["period"], labels.is_longer_than_hour, pl.Boolean))
        is_longer |= pl.col("span") > periods.SHORTEST
        rows = checks.skip(rows, pl.col("empty") | pl.col("flag").is_not_null() | is_longer.fill_null(False))
        held = [name for name in SHAPES[kind].values if name in plan.quantities]
        held = held if not plan.has("pollutant") else [name for name in held if (rows["quantity"] == name).any()]
        good = [rows.clear()]
        for name in held:
            one = rows.filter(_QUANTITY.eq(name))
            if name == "wind_direction_deg":
                one = one.with_columns(value.fill_null(numbers.bearing(one["entry"])))
            one = checks.converted(checks.numeric(one.rename({"value": name}), name, pl.col(name).is_null()), name)
            good.append(checks.in_range(one, name, name).rename({name: "value"}).select(rows.columns))
        key = ["station_id", "stamp", "wall", "time"]
        rows = pl.concat(good).with_columns(repeat=pl.int_range(pl.len()).over(*key, "quantity"))
        shared = pl.col(*SOURCE, "ending", "repeated", "span").first()
        spread = (value.filter(_QUANTITY.eq(name)).first().alias(name) for name in held)
        rows = rows.group_by(*key, "repeat", maintain_order=True).agg(shared, *spread).sort("row", maintain_order=True)
        # The readings beside it have said what is wrong with a time.
        quiet = replace(checks, report=Report(tables=checks.report.tables))
        is_beside = plan.kind is Kind.READINGS and not plan.has("pollutant")
        rows = (quiet if is_beside else checks).timed(rows)
        rows = rows.select(*SOURCE, "station_id", "time", "ending", *held)
        return _moved_back(rows, plan.layout.hour_before) if plan.layout.hour_before else rows


def _stacked(columns: list[pl.Series]) -> pl.Series:
    """One under the other, as text if their types differ."""
    alike = len({one.dtype for one in columns}) == 1
    return pl.concat(columns if alike else [one.cast(pl.String) for one in columns], rechunk=True)


def _moved_back(rows: pl.DataFrame, quantities: list[str]) -> pl.DataFrame:
    """Values over the hour before a row's time join the row of that hour."""
    moved = [name for name in quantities if name in rows.columns]
    staying = list(QUANTITIES.keys() & {*rows.columns} - {*moved})
    earlier = rows.drop(staying).with_columns(pl.col("time") - HOUR)
    both = pl.concat([rows.drop(moved), earlier], how="diagonal")
    both = both.filter(pl.any_horizontal(pl.col(*moved, *staying).is_not_null()))
    return both.group_by("station_id", "time", maintain_order=True).agg(pl.all().drop_nulls().last())
