"""What a table's heading says of a column of values: its pollutant, unit, period and station."""

import re
from dataclasses import dataclass
from functools import cached_property

from app.errors import BadInput
from app.ingest.kinds import Kind
from app.ingest.recognition import names
from app.ingest.recognition.contents import Roles
from app.ingest.recognition.header import Header, nearest
from app.ingest.recognition.names import Column
from app.ingest.recognition.plan import Plan, ValueColumn
from app.ingest.report import Report
from app.ingest.values import labels
from app.ingest.values.units import CONCENTRATION, POLLUTANTS, QUANTITIES, WEATHER
from app.ingest.values.words import fold, runs, split

TITLE_CHARS = 4_000
_TITLE_MEAN = re.compile(
    r"(daily|monthly|annual|(24|8)h(r|our|ourly)?|running|rolling|moving)(mean|average|avg|max)"
    r"|eighthour|tages(mittel|max)|monatsmittel|jahresmittel|gleitend|achtstunden|(24|8)hmw"
    r"|tageswerte|(media|promedio)s?diari|moyennes?journali|medi[ae]giornalier"
)
_INDEX = re.compile(r"\b([dc]?aqi|air quality index|luftqualitätsindex)\b", re.IGNORECASE)
_NO_MEAN = re.compile(r"number of [^.:]{0,30}(means|days|hours|exceed\w+)|percentile|überschreitung\w*", re.IGNORECASE)
_OF_OTHER_TUBES = {"so2", "benzene", "ammonia", "nh3", "sulphur", "sulfur", "voc"}


@dataclass(frozen=True)
class Heading:
    roles: Roles
    plan: Plan  # so far without its series
    report: Report

    @property
    def header(self) -> Header:
        return self.roles.header

    def value(self, column: Column, quantity: str | None) -> ValueColumn:
        header, is_concentration = self.header, quantity in (*POLLUTANTS, None)
        above = header.detail("unit", column.index) or ""
        if quantity and not is_concentration:
            unit = column.unit or (above if QUANTITIES[quantity].conversion(above) else "")
        else:
            unit = column.unit or above or self._unit_in_title
        own = header.detail("period", column.index) or ""
        in_title = self._period_in_title if is_concentration and labels.is_longer_than_hour(own or "unstated") else ""
        return ValueColumn(column.index, quantity, unit, column.period or names.longer_mean(own) or in_title)

    def station(self, column: Column) -> dict[str, str]:
        """Where several stand side by side, the rows above a column or its own name say which is which."""
        header = self.header
        is_one_of_several = header.layout.stations_above or self._is_stacked or len(self.roles.having(column.role)) > 1
        if "station_id" in self.plan.columns or not (is_one_of_several or self._has_owners):
            return {}
        roles = ("station_id", "name", "lon", "lat", "site_type")
        details = {role: text for role in roles if (text := header.detail(role, column.index))}
        above = (nearest(row, column.index) or "" for row in reversed(header.above) if not row[0])
        name = next((text for text in above if fold(text) and not names.pollutants_in(text)), "")
        name = column.owner if self._has_owners else name
        return {"station_id": name} | details if name else details

    def pollutant(self, own_name: str = "") -> str | None:
        """That of an option, or else the only one in the column's name, the title, or the table's name."""
        header, title = self.header, self.header.title[:TITLE_CHARS]
        if header.layout.pollutant:
            return header.layout.pollutant
        all_names = " ".join(header.names)[:TITLE_CHARS] if self.plan.by_labels else ""
        for text in (own_name, title, header.table.names, all_names):
            if named := names.pollutants_in(text):
                return named.pop() if len(named) == 1 else None
        said = f"{title} {header.table.names} {all_names}"
        if self.plan.by_labels and "tube" in fold(said) and not {*split(said)} & _OF_OTHER_TUBES:
            self.report.note("The tubes are taken to measure no2. If they do not, give --pollutant.")
            return "no2"
        return None

    def require_pollutant(self, one: ValueColumn) -> None:
        if one.quantity is None and not self.plan.has("pollutant"):
            raise BadInput(
                f"It does not say which pollutant the column {self.header.names[one.column]!r} holds. Give one of "
                f"{', '.join(POLLUTANTS)}, as in --pollutant no2. If a column names it, give --column pollutant=NAME."
            )

    def fault_of_period(self, one: ValueColumn) -> str:
        """A longer mean is of use if it is a plain one, and the rows say which period it is."""
        plan, name = self.plan, self.header.names[one.column]
        is_day = labels.is_day(one.period) and (plan.by_dates or plan.layout.period)
        is_dated = (plan.has_end or plan.by_labels or is_day) and plan.kind is Kind.READINGS
        is_usable = is_dated and one.quantity not in WEATHER
        if not one.period or (is_usable and labels.is_plain_mean(f"{name} {self.header.title[:TITLE_CHARS]}")):
            return ""
        return (
            f"The column {name!r} is a mean over more than an hour ({one.period}). Plain means are taken with a "
            "column named end; running means and maxima never."
        )

    @cached_property
    def _unit_in_title(self) -> str:
        """Where it names several, or speaks of an index or a count, the unit is stated but not known."""
        title = self.header.title[:TITLE_CHARS]
        found = {run for run, _ in runs(split(title), 4) if run in CONCENTRATION.units}
        if other := (self.plan.by_labels and _NO_MEAN.search(title)) or (not found and _INDEX.search(title)):
            return other[0]
        return "" if not found else found.pop() if len(found) == 1 else "?"

    @cached_property
    def _period_in_title(self) -> str:
        found = _TITLE_MEAN.search(fold(self.header.title))
        return found[0] if found else ""

    @cached_property
    def _is_stacked(self) -> bool:
        """Whether each pollutant has something right above it."""
        return any(all(row[one.index] for one in self.roles.having(*POLLUTANTS)) for row in self.header.above[-1:])

    @cached_property
    def _has_owners(self) -> bool:
        """Whether one pollutant's columns differ in words that nothing explains, as `Elm Road NO2` and `Park NO2`."""
        owners = ({one.owner for one in self.roles.having(pollutant)} - {""} for pollutant in POLLUTANTS)
        return not self.plan.station and any(len(names) > 1 for names in owners)
