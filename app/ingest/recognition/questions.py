"""Columns that were not understood, and might change what the others mean. Each refusal says how to settle it."""

import re
from shlex import quote

from app.errors import BadInput
from app.ingest.kinds import Kind
from app.ingest.recognition import contents, names
from app.ingest.recognition.contents import Roles
from app.ingest.recognition.header import DATE_LIKE
from app.ingest.recognition.layout import word_lists
from app.ingest.recognition.names import GIVEN, MEAN, MENTION
from app.ingest.recognition.plan import Plan
from app.ingest.values import calendar, exposures
from app.ingest.values.units import CONCENTRATION, PARTICLES, POLLUTANTS
from app.ingest.values.words import split

_OF_A_PERIOD = re.compile(r"(q|h|fy)?\d*(st|nd|rd|th)?|quarter|to|bis")
_FINANCIAL_YEAR = re.compile("|".join(rf"(?<![\d/-]){2000 + n}[/-]{n + 1:02}(?![\d/-])" for n in range(12)))
_BOOKKEEPING = re.compile("change|updat|modif|creat|insert|export|publi|opened|closed", re.IGNORECASE)


def about_kind(kind: Kind, roles: Roles) -> None:
    """Weather and stations are what is left when no pollutant is recognised, which may be our failing."""
    header = roles.header
    if kind is Kind.STATIONS:
        about_periods(roles)
    numeric = [index for index in roles.unknown if header.has_numbers(index)]
    suspects = [one.index for one in roles.having(MENTION) if header.has_numbers(one.index) and kind is Kind.WEATHER]
    for index in numeric:
        words = {*split(header.names[index])}
        is_concentration = CONCENTRATION.conversion(header.names[index]) or words & word_lists()["vague"]
        if is_concentration and not names.is_other_substance(header.names[index]):
            suspects.append(index)
    if kind is Kind.WEATHER and names.pollutants_in(f"{header.table.names} {header.title}"):
        suspects += numeric
    if kind is Kind.STATIONS and _has_times_for_each_place(roles):
        suspects += numeric
    if suspects:
        column = header.names[suspects[0]]
        raise BadInput(
            f"No column is known to hold {', '.join(POLLUTANTS)}, but {column!r} may. If it holds PM2.5, say, give "
            f"--column {quote(f'pm25={column}')}. To take only the {kind}, give --kind {kind}."
        )


def about_periods(roles: Roles) -> None:
    """A column for a period must not just be left out. `Q1 2023` and `2022/23` may be of a financial year."""
    header, taken = roles.header, {one.label for one in roles.having(MEAN)}
    if any(one.rank == GIVEN for one in roles.having("value", *POLLUTANTS)):
        return
    # `2010/11` is November only beside a month that can be nothing else.
    months = [one.index for one in roles.having(MEAN) if _FINANCIAL_YEAR.search(one.name)]
    doubtful = [*roles.unknown, *(one.index for one in roles.having(*POLLUTANTS))]
    for index in filter(header.has_numbers, months if len(months) == len(roles.having(MEAN)) > 0 else doubtful):
        name = header.names[index]
        words = [word for word in CONCENTRATION.without_unit(split(name)) if word not in POLLUTANTS]
        has_month = {*words} & calendar.MONTHS.keys()
        is_dated = has_month or re.search(rf"{calendar.YEAR}|\d/\d", name)
        says_no_more = words[1:] and all(word in calendar.MONTHS or _OF_A_PERIOD.fullmatch(word) for word in words)
        found = exposures.find(name) or (calendar.find(name) if has_month else None)
        is_other = {*words} & word_lists()["no_concentration"] or names.is_other_substance(name)
        if (
            index in months
            or (is_dated and says_no_more)
            or (taken and found and found[0] not in taken and not is_other)
        ):
            raise BadInput(
                f"The column {name!r} seems to be for a period, but is not understood. Head it by only its first and "
                "last day, as in 2023-04-01 to 2024-03-31. To take only the stations, give --kind stations."
            )


def _has_times_for_each_place(roles: Roles) -> bool:
    header = roles.header
    dated = [one.index for one in roles.having("time", "date")]
    dated += [index for index in roles.unknown if contents.mostly(header, index, DATE_LIKE.match)]
    who = roles.best("station_id") or roles.best("name")
    ids = header.values(who.index) if who else []
    is_repeated = len({*ids}) <= len(ids) / 2 and not roles.having("moved")
    return any(is_repeated or not contents.is_dates(header, index) for index in dated[:1]) and (is_repeated or not who)


def about_end(roles: Roles, plan: Plan) -> None:
    """A second date in each row, where rows are days apart, is most likely the day when a tube was taken down."""
    header, start = roles.header, roles.best("time") or roles.best("date")
    if not start or plan.has_end or plan.layout.signature or "end" in plan.given.columns or plan.has("period"):
        return

    def day(text: str) -> str:
        return text.replace("T", " ").rsplit(" ", 1)[0] if ":" in text else text

    who = plan.columns.get("station_id")
    rows = [row for row in header.sample if row[start.index]]
    told_apart = [one.index for one in (who, plan.columns.get("pollutant")) if one]
    if len({(day(row[start.index]), *(row[index] for index in told_apart)) for row in rows}) < len(rows):
        return
    for index in roles.unknown:
        is_other_day = all(day(row[index]) != day(row[start.index]) for row in rows)
        name = header.names[index]
        if contents.mostly(header, index, DATE_LIKE.match) and is_other_day and not _BOOKKEEPING.search(name):
            raise BadInput(
                f"The column {name!r} holds dates too. If each value is a mean up to then, give "
                f"--column {quote(f'end={name}')}; if not, --column end=."
            )


def about_dust(roles: Roles) -> None:
    """Beside a gas, particles of no stated size would be left over."""
    header = roles.header
    if not roles.having(*POLLUTANTS) or roles.having(*PARTICLES) or header.given.columns.keys() & {*PARTICLES}:
        return
    for index in [] if header.given.pollutant else roles.unknown:
        name, lists = header.names[index], word_lists()
        words = {*split(name)}
        is_other = words & lists["no_concentration"] or names.is_other_substance(name)
        if words & lists["vague"] and not is_other and header.has_numbers(index):
            raise BadInput(
                f"The column {name!r} may hold particles. If it holds PM2.5, say, give "
                f"--column {quote(f'pm25={name}')}; if not, --column pm25=."
            )


def about_other_time(roles: Roles, plan: Plan) -> None:
    """Of two clocks that state no zone, such as standard and summer time, only the owner knows which is meant."""
    header, own = roles.header, plan.columns.get("time")
    if not own or own.rank == GIVEN or plan.by_dates or plan.layout.signature or contents.has_zone(header, own):
        return
    for index in roles.unknown:
        name = header.names[index]
        is_time = {*split(name)} & {"time", "datetime", "timestamp"} and not _BOOKKEEPING.search(name)
        differs = any(row[index][:16] != row[own.index][:16] for row in header.sample)
        if is_time and differs and contents.mostly(header, index, DATE_LIKE.match):
            raise BadInput(
                f"Both {own.name!r} and {name!r} hold times. Choose the one that --timezone is for, as in "
                f"--column {quote(f'time={name}')}."
            )
