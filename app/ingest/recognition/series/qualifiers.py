"""Which of a table's columns of units, flags and standings belong to which column of values."""

import re
from collections import Counter
from dataclasses import replace

from app.ingest.kinds import Kind
from app.ingest.recognition.contents import Roles
from app.ingest.recognition.names import QUALIFIERS, Column
from app.ingest.recognition.plan import Plan, ValueColumn
from app.ingest.values.units import POLLUTANTS
from app.ingest.values.words import fold


def attached(roles: Roles, plan: Plan, series: list[ValueColumn]) -> list[ValueColumn]:
    """One that has a name to itself is for the whole row, or for the quantity that it names.

    Where several share a name, each is for the value that it follows, or for the hour that has its number."""
    columns = {one.index: one for one in roles.having(*QUALIFIERS) if one not in plan.columns.values()}
    kinds = {index: (one.role, one.about or re.sub(r"\d+", "", fold(one.name))) for index, one in columns.items()}
    counts = Counter(kinds.values())
    single = [one for index, one in columns.items() if counts[kinds[index]] == 1]
    by_number = {number(one.name): one for index, one in columns.items() if counts[kinds[index]] > 1}

    def of(one: ValueColumn) -> tuple[Column, ...]:
        following: list[Column] = []
        while (index := one.column + 1 + len(following)) in columns:
            following.append(columns[index])
        own = [column for column in following if counts[kinds[column.index]] > 1]
        if one.hour is not None and (numbered := by_number.get(number(roles.header.names[one.column]))):
            own = [numbered]
        shared = [column for column in single if _is_for(column, one, plan, column in following, len(series) > 1)]
        return tuple(column for column in (*own, *shared) if column.about in (None, one.quantity))

    return [replace(one, qualifiers=of(one)) for one in series]


def _is_for(column: Column, one: ValueColumn, plan: Plan, follows: bool, is_one_of_several: bool) -> bool:
    if column.role == "remark":
        return not (one.label and is_one_of_several)  # On a row of months, it is about one of them.
    if column.role != "unit" or column.about or follows:
        return True
    is_main = one.quantity in (*POLLUTANTS, None) or plan.kind is Kind.WEATHER
    return is_main and not (one.unit and is_one_of_several and one.quantity)


def number(name: str) -> int | None:
    found = re.search(r"\d\d?", name)
    return int(found[0]) if found else None
