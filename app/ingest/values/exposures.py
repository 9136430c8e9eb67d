"""Periods that are written as two dates, as a tube's exposure is: `04/01/2023 - 01/02/2023`, `4 Jan to 1 Feb`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from app.ingest.values import calendar
from app.ingest.values.stamps import Order

DAY = timedelta(days=1)
_TO = r"\s*(?:[-–—_]|to|bis|until|au|al|t/m)\s*"
_MONTH = rf"(?<![^\W\d_])(?:{'|'.join(calendar.MONTHS)})(?![^\W\d_])\.?"
_NTH = r"\d\d?(?:st|nd|rd|th|\.)?"
_DATE = (
    r"\d{4}[-./]\d\d?[-./]\d\d?|\d\d?-\d\d?-\d{4}|\d\d?/\d\d?(?:/\d\d(?:\d\d)?)?|\d\d?\.\d\d?\.(?:\d\d(?:\d\d)?)?"
    rf"|{_NTH}[ -]?{_MONTH}(?:[ ,-]+\d\d(?:\d\d)?)?|{_MONTH}(?:-\d\d|(?: {_NTH})?(?:[ ,-]+\d{{4}})?)"
)
_RANGE = re.compile(rf"(?<![\d./])({_DATE})(?:{_TO}|/(?=\d{{4}}-))({_DATE})(?![\d/])", re.IGNORECASE)
_NUMBERING = re.compile(
    rf"\b(?:exposure|period|round|month|zeitraum|p(?=\d))[ :]*\d?\d?\b|{_MONTH}[-' ]*\d*", re.IGNORECASE
)
_WHOLE = r"\d{1,4}[-./ ]\w+[-./ ]\d{2,4}(?:[ T]\d\d?:\d\d(?::\d\d)?)?"
# In a row of data, with both years. polars reads it too.
IN_A_ROW = rf"^\s*({_WHOLE})(?:{_TO}|/)({_WHOLE})\s*$"

Days = tuple[date, date]


@dataclass(frozen=True)
class Exposure:
    first: str
    last: str

    @property
    def needs_order(self) -> bool:
        return any(re.match(r"\d\d?[-./]\d", text) for text in (self.first, self.last))

    @property
    def has_year(self) -> bool:
        return any(_parts(text, "dmy")[0] for text in (self.first, self.last))

    @property
    def may_be_months(self) -> bool:
        """`Jan 23 - Mar 23` and `01/23 - 03/23` may be of days, or of months with their years."""
        found = [re.fullmatch(r"(?:[^\W\d]+\.? |(?:0?\d|1[012])/)(\d\d)", text) for text in (self.first, self.last)]
        return bool(found[0] and found[1] and 0 <= int(found[1][1]) - int(found[0][1]) <= 1 and int(found[0][1]) > 12)

    def days(self, order: Order, year: int) -> Days | None:
        """Its first and last day. If it names no year, its middle lies in this one."""
        (first_year, first_month, first_day), (last_year, last_month, last_day) = (
            _parts(text, order) for text in (self.first, self.last)
        )
        turns = (last_month, last_day or 31) < (first_month, first_day or 1)
        with suppress(ValueError):
            start = first_year or (last_year - turns if last_year else year)
            first = date(start, first_month, first_day or 1)
            last = date(last_year or start + turns, last_month, last_day or 1)
            last = last if last_day else (last + 31 * DAY).replace(day=1) - DAY
            if not self.has_year and (first + (last - first) / 2).year > year:
                first, last = (day.replace(year=day.year - 1) for day in (first, last))
            return (first, last) if first < last else None
        return None


def find(text: str) -> tuple[Exposure, str] | None:
    """The exposure that a text names, and its other words, without those that only name or number it."""
    if found := _RANGE.search(text):
        return Exposure(found[1], found[2]), _NUMBERING.sub(" ", f"{text[: found.start()]} {text[found.end() :]}")
    return None


def periods(exposures: list[Exposure], order: Order, year: int) -> list[Days] | None:
    """Of a table's columns, each with an end that is left out. `year` is that of the first, if it names none.

    Tubes are changed on the day that ends one period and starts the next. Where periods instead follow each other from
    one day to the next, or are whole months, their last days belong to them."""
    found: list[Days] = []
    for one in exposures:
        days = one.days(order, year)
        if days and found and not one.has_year and days[0] < found[-1][0]:
            days = one.days(order, year := year + 1)
        if days is None:
            return None
        found.append(days)
    steps = {later[0] - earlier[1] for earlier, later in pairwise(found)}
    are_months = all(first.day == (last + DAY).day == 1 for first, last in found)
    is_included = are_months or (DAY in steps and timedelta() not in steps)
    return [(first, last + DAY * is_included) for first, last in found]


def _parts(text: str, order: Order) -> tuple[int, int, int]:
    """Year, month and day, with 0 for what it does not say."""
    digits = re.findall(r"\d+", text)
    numbers = [*map(int, digits), 0, 0]
    if name := re.search(_MONTH, text, re.IGNORECASE):
        month = calendar.MONTHS[name[0].lower().rstrip(".")]
        has_no_day = re.fullmatch(r"\D+(\d{4}|-\d\d)", text)
        year, day = numbers[:2] if has_no_day else numbers[1::-1]
    elif len(digits[0]) == 4:
        year, month, day = numbers[:3]
    else:
        day, month, year = numbers[:3] if order == "dmy" else (numbers[1], numbers[0], numbers[2])
    return year + 2000 if 0 < year < 100 else year, month, day
