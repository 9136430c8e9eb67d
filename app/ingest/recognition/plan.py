"""All that is decided about a table before its rows are read: their kind, and where and how each thing is written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from app.ingest.kinds import Kind
from app.ingest.recognition.header import Header
from app.ingest.recognition.layout import Layout
from app.ingest.recognition.names import Column
from app.ingest.values import exposures, numbers, stamps
from app.ingest.values.units import POLLUTANTS, QUANTITIES, WEATHER, Conversion
from app.ingest.values.words import fold


@dataclass(frozen=True)
class ValueColumn:
    """A column of measurements."""

    column: int
    quantity: str | None  # None where each row names its own
    unit: str = ""  # as the heading states it
    period: str = ""  # as the heading states it, if that is more than an hour
    hour: int | None = None  # of the row's day
    label: str = ""  # its month or year
    details: Mapping[str, str] = field(default_factory=dict)  # of its own station, by role
    qualifiers: tuple[Column, ...] = ()  # the columns with its unit, its flags and its standing

    def qualifier(self, *roles: str) -> list[Column]:
        return [column for column in self.qualifiers if column.role in roles]


@dataclass(frozen=True)
class Convention:
    """How a table writes its times."""

    zone: str | None = None  # of times that carry no offset
    order: stamps.Order | None = None
    ending: bool = False  # a time is the end of the period it stands for
    drifting: bool = False  # a spreadsheet that fills in a series of hours loses milliseconds with each
    days_zone: str | None = None  # of periods between plain dates
    in_days: bool = False  # the table has only those, as far as its first rows tell
    needs_order: bool = False  # some dates have the year last
    ranged: bool = False  # a time is followed by the end of its hour

    def __str__(self) -> str:
        if self.in_days and self.days_zone:
            order = {"dmy": "; day first", "mdy": "; month first", None: ""}[self.order]
            return f"dates are whole days in {self.days_zone}{order}; a period's end is left out"
        zone = f"UTC{self.zone} all year" if self.zone and self.zone[0] in "+-" else self.zone
        parts = [
            f"times without an offset are {zone.replace('+00:00 all year', '')}" if zone else "times carry offsets",
            {"dmy": "day first", "mdy": "month first", None: None}[self.order],
            f"a period is labelled by its {'end' if self.ending else 'start'}",
        ]
        return "; ".join(filter(None, parts))


@dataclass(frozen=True, eq=False)
class Plan:
    kind: Kind
    header: Header
    columns: Mapping[str, Column]  # by role
    details: Mapping[str, str]  # by role: what holds for every row
    series: list[ValueColumn] = field(default_factory=list)
    by_dates: bool = False  # its first rows have dates without a time of day
    by_labels: bool = False  # its values are means over the months or years that it names
    only: Mapping[int, str] = field(default_factory=dict)  # the rows in which these columns hold these texts
    station: str | None = None  # that an option gives
    with_weather: bool = False  # beside its readings
    convention: Convention = field(default_factory=Convention)
    decimal_mark: numbers.Mark = "point"

    @property
    def layout(self) -> Layout:
        return self.header.layout

    @property
    def given(self) -> Layout:
        return self.header.given

    @property
    def identity(self) -> str:
        return "device_id" if self.kind is Kind.TRACES else "station_id"

    @property
    def has_end(self) -> bool:
        """Beside a start."""
        by_clocks = "end_clock" in self.columns and "clock" in self.columns
        return ("end" in self.columns or by_clocks) and any(map(self.has, ("time", "date", "day")))

    @cached_property
    def has_periods(self) -> bool:
        """Whether its readings may be means over more than an hour."""
        is_daily = self.by_dates and (self.has("period") or any(one.period for one in self.series))
        return self.kind is Kind.READINGS and (self.has_end or self.by_labels or is_daily or bool(self.layout.period))

    @cached_property
    def by_hours(self) -> bool:
        """Whether it has a column for each hour of the day."""
        return any(one.hour is not None for one in self.series)

    @property
    def is_tidy(self) -> bool:
        """Then a gap or another pollutant is a fault, whereas a publisher's file is full of them."""
        named = self.columns.get("pollutant")
        is_ours = named is not None and fold(named.name) == "pollutant" and not self.layout.signature
        return is_ours and len(self.series) == 1 and self.kind is Kind.READINGS

    @cached_property
    def used(self) -> set[int]:
        """The indices of the columns that are read."""
        columns = [*self.columns.values(), *(column for one in self.series for column in one.qualifiers)]
        indices = {index for column in columns for index in (column.index, *column.joined)}
        return indices | {one.column for one in self.series} | {*self.only}

    @cached_property
    def quantities(self) -> set[str]:
        """That it may hold."""
        named = {one.quantity for one in self.series if one.quantity}
        return named | ({*POLLUTANTS, *WEATHER} if any(one.quantity is None for one in self.series) else set())

    def has(self, role: str) -> bool:
        return role in self.columns or role in self.details

    def entry(self, role: str) -> pl.Expr:
        if role not in self.columns:
            return pl.lit(self.details.get(role), pl.String)
        parts = [pl.col(str(index)) for index in (self.columns[role].index, *self.columns[role].joined)]
        if part := self.columns[role].part:
            return parts[0].str.extract(exposures.IN_A_ROW, part)
        if len(parts) == 1:
            return parts[0]
        texts = (part.cast(pl.String).str.strip_chars() for part in parts)
        return pl.concat_str(texts, separator=" " if role in ("time", "end", "clock", "hour") else "-")

    def entries(self, rows: pl.DataFrame, role: str) -> pl.Series:
        return rows.with_columns(self.entry(role).alias(role))[role]

    def given_unit(self, quantity: str) -> str:
        """`--unit ppb` is for every pollutant that can be stated so."""
        return _unit(self.given, quantity)

    def conversion(self, quantity: str, stated: str) -> Conversion | None:
        """From the unit that an option gives, or else the file, or else its layout. None if that is unknown."""
        known, usual = QUANTITIES[quantity], _unit(self.layout, quantity)
        found = known.conversion(self.given_unit(quantity)) or known.conversion(stated) or known.conversion(usual)
        return found or (None if stated or known.needs_unit else Conversion())


def _unit(layout: Layout, quantity: str) -> str:
    general = layout.units.get("value", "")
    is_meant = quantity in POLLUTANTS and general and POLLUTANTS[quantity].conversion(general)
    return layout.units.get(quantity) or (general if is_meant else "")
