"""Tables as councils keep them for diffusion tubes: a row for each site, and a column for each period."""

import re
from dataclasses import replace
from shlex import quote

from app.errors import BadInput
from app.ingest.recognition.contents import Roles
from app.ingest.recognition.header import nearest
from app.ingest.recognition.names import MEAN, Column
from app.ingest.recognition.plan import Plan
from app.ingest.report import Report
from app.ingest.values import calendar, exposures
from app.ingest.values.calendar import Label
from app.ingest.values.exposures import Exposure
from app.ingest.values.stamps import Order


def columns(roles: Roles, plan: Plan, report: Report) -> list[Column]:
    """One for each period and pollutant, with its year. A year that has months is left out: it would count twice."""
    found = sorted(roles.having(MEAN), key=lambda column: column.index)
    exposed = [one for one in found if isinstance(one.label, Exposure)]
    found = [one for one in found if one not in exposed]
    months = _with_years([one for one in found if _label(one).month], roles, plan) + _with_days(exposed, roles)
    years = [one for one in found if not _label(one).month]
    by_months = {_label(one).year for one in months}
    left = [one for one in years if _label(one).year in by_months or None in by_months]
    if months and (left := left + roles.having("value", "no2")):
        choice = f"--column {quote(f'value={min(left, key=lambda one: one.rank).name}')}"
        report.note(
            "The months were taken, and the annual means left out. Months are usually raw: to adjust them for bias, "
            f"give --factor. To take an annual mean instead, give {choice}, with --year if it names none."
        )
    best: dict[tuple[Label, str | None], Column] = {}
    for one in sorted([*months, *(one for one in years if one not in left)], key=lambda column: column.rank):
        first = best.setdefault((_label(one), one.about), one)
        if first is not one and first.rank == one.rank:
            raise BadInput(
                f"Both {first.name!r} and {one.name!r} are for {one.label}. Delete one of them, or take a single "
                f"column, as in --column value=#{one.index + 1}."
            )
    return sorted(best.values(), key=lambda column: column.index)


def year_of_rows(roles: Roles) -> str:
    """The period of a single column of values, or the year of the months that the rows name. Empty if they do."""
    header, month = roles.header, roles.best("month")
    if month and all((label := calendar.whole(text)) and label.year for text in header.values(month.index)[:1]):
        return ""
    values = roles.having("value", "no2", "o3", "pm10", "pm25")
    if not month and values and (exposed := exposures.find(values[0].name)):
        return str(_with_days([replace(values[0], label=exposed[0])], roles)[0].label)
    if not month and not header.given.year and values and (own := calendar.find(values[0].name)):
        return str(replace(own[0], year=own[0].year or _year(roles)))
    return str(_year(roles))


def _label(column: Column) -> Label:
    assert isinstance(column.label, Label)
    return column.label


def _with_years(months: list[Column], roles: Roles, plan: Plan) -> list[Column]:
    """A month takes the year above it, or else the table's, which goes on where January follows December."""
    if plan.has("year") and not plan.given.year:
        return months
    dated, turns = [], 0
    rows = [row for row in roles.header.above[-1:] if not plan.given.year]
    for previous, one in zip([None, *months], months, strict=False):
        label = _label(one)
        turns += bool(previous and (_label(previous).month, label.month) == (12, 1))
        above = (calendar.whole(nearest(row, one.index) or "") for row in rows)
        year = label.year or next((found.year for found in above if found), None) or _year(roles) + turns
        dated.append(replace(one, label=Label(year, label.month)))
    return dated


def _with_days(columns: list[Column], roles: Roles) -> list[Column]:
    """The order of day and month is the one in which all the columns' dates make sense."""
    named = [one.label for one in columns if isinstance(one.label, Exposure)]
    if not named:
        return []
    given, first = roles.header.layout.dates, columns[0].name
    if all(one.may_be_months for one in named) and not given:
        raise BadInput(f"In {first!r} the numbers may be days or years. Write the years in full.")
    year = 0 if all(one.has_year for one in named) else _year(roles)
    orders: list[Order] = [given] if given else ["dmy"] if "." in named[0].first else ["dmy", "mdy"]
    # Each pollutant's columns start again.
    distinct = list(dict.fromkeys(named))
    readings = {tuple(found) for order in orders if (found := exposures.periods(distinct, order, year))}
    if not readings:
        wrong = next(
            (column.name for column, one in zip(columns, named, strict=True) if not one.days(orders[0], year or 2000)),
            first,
        )
        raise BadInput(
            f"{wrong!r} is no period from one day to a later one, read as {' or '.join(orders)}. Correct it."
        )
    if len(readings) > 1:
        raise BadInput(f"In {first!r} the day or the month may come first. Give --dates dmy or --dates mdy.")
    labels = {one: Label(days[0].year, days[0].month, days) for one, days in zip(distinct, readings.pop(), strict=True)}
    return [replace(column, label=labels[one]) for column, one in zip(columns, named, strict=True)]


def _year(roles: Roles) -> int:
    header = roles.header
    if header.layout.year:
        return header.layout.year
    for text in (header.title, " ".join(header.names), header.table.names):
        if years := {*re.findall(calendar.YEAR, text)}:
            if len(years) == 1:
                return int(years.pop())
            break
    raise BadInput("It does not say which year its means are of. Give --year, as in --year 2024.")
