"""What the columns hold, where their names say nothing or mislead."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from app.ingest.files.json_table import KEY_COLUMN
from app.ingest.recognition import names
from app.ingest.recognition.header import DATE_LIKE, Header
from app.ingest.recognition.layout import ZONE_WORDS, word_lists
from app.ingest.recognition.names import GIVEN, MEAN, TIME_ROLES, Column, Vocabulary
from app.ingest.values import calendar, exposures, labels, stamps
from app.ingest.values.units import CONCENTRATION, POLLUTANTS, QUANTITIES
from app.ingest.values.words import fold, split

# A spreadsheet keeps a time of day as that time on the day before its calendar starts.
_CLOCK = re.compile(r"'?(\d\d?([:.h]\d{0,2}[^/]*)?|\d{3,4}|(1899|1900)-.*)")
_DOTTED_CLOCK = re.compile(r"[012]?\d\.[0-5]\d\.[0-5]\d")
_DATE_ALONE = re.compile(r"\W?(\d+[-./ ]\w+[-./ ]\d+|(19|20)\d{6})([ T]00:00(:00(\.0+)?)?)?\W?")
_OFFSET = re.compile(r"\d:\d\d(:[\d.]+)? ?(z|utc|[+-]\d\d:?\d\d)$", re.IGNORECASE)
_ZONES = {*map(fold, ZONE_WORDS)}
_IDENTITIES = ("station_id", "name", "id")


@dataclass(frozen=True, eq=False)
class Roles:
    """A table's columns, once their contents have been looked at."""

    header: Header
    columns: list[Column]
    _found: dict[tuple[str, ...], list[Column]] = field(default_factory=dict)

    def having(self, *roles: str) -> list[Column]:
        """Best first."""
        if roles not in self._found:
            self._found[roles] = sorted((one for one in self.columns if one.role in roles), key=lambda one: one.rank)
        return self._found[roles]

    def best(self, role: str) -> Column | None:
        return next(iter(self.having(role)), None)

    @cached_property
    def unknown(self) -> list[int]:
        """The named columns that have no role."""
        known = {index for column in self.columns for index in (column.index, *column.joined)}
        known |= {column.index for column in self.header.columns if column.role in TIME_ROLES}
        return [index for index, name in enumerate(self.header.names) if name and index not in known]

    @property
    def by_dates(self) -> bool:
        """Whether the first rows have dates without a time of day."""
        if self.having("clock", "hour", "elapsed_s"):
            return False
        start = self.best("time") or self.best("date")
        return is_dates(self.header, start.index) if start else bool(self.having("day"))


def look_at(header: Header) -> Roles:
    roles = Roles(header, header.columns)
    for step in (
        _with_both_ends,
        _with_unnamed_time,
        _with_one_time,
        _with_half_days,
        _with_or_without_means,
        _with_qualifiers,
        _with_origin,
    ):
        roles = Roles(header, step(roles))
    return roles


def is_dates(header: Header, index: int) -> bool:
    if header.layout.time_format:
        return not stamps.has_hours(header.layout.time_format)
    starts = (re.sub(exposures.IN_A_ROW, r"\1", value) for value in header.values(index))
    dated = [value for value in starts if DATE_LIKE.match(value) or _DATE_ALONE.fullmatch(value)]
    return bool(dated) and all(map(_DATE_ALONE.fullmatch, dated))


def mostly(header: Header, index: int, test: Callable[[str], object]) -> bool:
    values = header.values(index)
    verdicts = {value: bool(test(value)) for value in {*values}}
    return sum(map(verdicts.__getitem__, values)) > len(values) / 2


def _with_both_ends(roles: Roles) -> list[Column]:
    """An entry such as `04/01/2023 - 01/02/2023` is a start and an end."""
    header = roles.header
    times = roles.having("time", "date")
    for index in (
        []
        if roles.having("end")
        else [one.index for one in times] or [*roles.unknown, *(one.index for one in roles.having("period", "month"))]
    ):
        if mostly(header, index, re.compile(exposures.IN_A_ROW).match):
            rank = min((one.rank for one in times if one.index == index), default=0)
            ends = (
                Column(index, header.names[index], role, rank, part=part)
                for part, role in enumerate(("time", "end"), 1)
            )
            return [*(one for one in roles.columns if one.index != index), *ends]
    return roles.columns


def _with_origin(roles: Roles) -> list[Column]:
    """A column that tells measurements of outdoor air from those indoors, and from forecasts."""
    header, lists = roles.header, word_lists()
    if roles.having("origin") or "origin" in header.given.columns:
        return roles.columns
    said = (
        Column(index, header.names[index], "origin")
        for index in [*roles.unknown, *(one.index for one in roles.having("site_type"))]
        if not header.has_numbers(index)
        and any(fold(text) in lists["measured"] | lists["not_measured"] for text in {*header.values(index)})
    )
    return [*roles.columns, *said]


def _with_unnamed_time(roles: Roles) -> list[Column]:
    """The first column that holds dates is the time, unless the table is a list of places."""
    header, columns = roles.header, roles.columns
    if roles.having("time", "date", "day", "elapsed_s") or "time" in header.given.columns:
        return columns
    is_placed = bool(roles.having("lon", "x"))
    if is_placed and not roles.having("value", *QUANTITIES, names.MENTION):
        return columns
    taken = {column.index for column in roles.having("end", "moved", "month", "year")}
    for index in [0, *roles.unknown]:
        if index not in taken and mostly(header, index, DATE_LIKE.match):
            return [*(one for one in columns if one.index != index), Column(index, header.names[index], "time")]
    return columns


def has_zone(header: Header, column: Column) -> bool:
    return bool({*split(column.name)} & _ZONES) or mostly(header, column.index, _OFFSET.search)


def _of_rows(roles: Roles) -> tuple[list[Column], list[Column]]:
    """The columns for the start and for the end, without those that tell when the station opened and closed."""
    header, starts, ends = roles.header, roles.having("time", "date", "clock"), roles.having("end", "end_clock")
    who = [one.index for one in roles.having(*_IDENTITIES)[:1]]
    if not starts or not ends or header.layout.signature or ends[0].rank == GIVEN:
        return starts, ends

    def variety(*columns: Column) -> int:
        return len({tuple(row[index] for index in (*who, *(one.index for one in columns))) for row in header.sample})

    opening = [one for one in starts if {*split(one.name)} & {"start", "from", "on", "begin"} and one.rank != GIVEN]
    others = [one for one in starts if one not in opening]
    if opening and others and 2 * variety(*opening) <= variety(*others):
        return others, []
    if header.values(ends[0].index) and 3 * variety(*ends) <= variety(*starts) and ends[0].role == "end":
        return starts, [] if mostly(header, ends[0].index, DATE_LIKE.match) and not _has_gaps(header, ends[0]) else ends
    # An end goes with a start, and not with the time of an entry.
    return [replace(one, rank=0) if one in opening else one for one in starts], ends


def _has_gaps(header: Header, column: Column) -> bool:
    return len(header.values(column.index)) < sum(map(any, header.sample))


def _with_one_time(roles: Roles) -> list[Column]:
    """Of all the columns that tell a time, those that go together: one with the date, and its time of day."""
    header = roles.header

    def is_clock(column: Column) -> bool:
        if column.role == "clock" or column.joined or not header.values(column.index):
            return column.role == "clock"
        if column.role == "time" and roles.having("date") and mostly(header, column.index, _DOTTED_CLOCK.fullmatch):
            return True
        is_whole = mostly(header, column.index, lambda text: DATE_LIKE.match(text) and text[:4] not in ("1899", "1900"))
        return column.role != "date" and not is_whole and mostly(header, column.index, _CLOCK.fullmatch)

    def zone_words(column: Column) -> set[str]:
        return {*split(column.name)} & {*_ZONES, "local"}

    def pair(columns: list[Column], whole: str, day: str, clock: str) -> list[Column]:
        # What the user chose comes first, and then what states its zone.
        ordered = sorted(columns, key=lambda one: (one.rank != GIVEN, not has_zone(header, one), one.rank))
        ordered = sorted(ordered, key=lambda one: one.rank != GIVEN and zone_words(one) != zone_words(ordered[0]))
        clocks = [one for one in ordered if is_clock(one)]
        dates = [one for one in ordered if one not in clocks]
        timed = [one for one in dates if not is_dates(header, one.index)]
        if dates and dates[0].rank != GIVEN and timed and not clocks:
            dates = timed
        wants_clock = not dates or dates[0] not in timed or dates[0].role == "date" or header.layout.time_format
        if clocks and (wants_clock or clocks[0].rank == GIVEN):
            return [*(replace(one, role=day) for one in dates[:1]), replace(clocks[0], role=clock)]
        return [replace(one, role=day if roles.having("hour") and one not in timed else whole) for one in dates[:1]]

    starts, ends = _of_rows(roles)
    if ends and all(is_dates(header, one.index) for one in ends):
        # Beside the days on which a tube was hung and taken down, `Time (hr.)` is how long it hung.
        starts = [one for one in starts if one.rank == GIVEN or not {*split(one.name)} & {"h", "hr", "hrs", "hours"}]
    start, end = pair(starts, "time", "date", "clock"), pair(ends, "end", "end", "end_clock")
    others = [one for one in roles.columns if one.role not in ("time", "date", "clock", "end", "end_clock")]
    if [one.role for one in end] == ["end_clock"] and not any(one.role == "clock" for one in start):
        # Hours that are named by their end take the day of the row.
        has_hours = roles.having("hour") or any(not is_dates(header, one.index) for one in start)
        start, end = (start, []) if has_hours else ([replace(one, role="date") for one in start], end)
    return [*others, *start, *end]


def _with_half_days(roles: Roles) -> list[Column]:
    """AM and PM in a column of their own belong to the time of day."""
    header, own = roles.header, roles.best("clock") or roles.best("hour") or roles.best("time")
    for index in roles.unknown if own else ():
        if (halves := {*map(fold, header.values(index))}) and halves <= {"am", "pm"}:
            return [replace(one, joined=(*one.joined, index)) if one is own else one for one in roles.columns]
    return roles.columns


def _with_or_without_means(roles: Roles) -> list[Column]:
    """Columns for months or years hold means only in a table with a row for each site. Rows may name them too."""
    header, means = roles.header, roles.having(MEAN)
    is_timed = bool(roles.having(*TIME_ROLES))
    is_chosen = any(column.rank == GIVEN for column in roles.having("value", *POLLUTANTS))
    if means and not is_chosen and (not is_timed or (len(means) > 1 and roles.having(*_IDENTITIES))):
        return [one for one in roles.columns if one.role not in (*TIME_ROLES, "month")]
    columns = [replace(one, role=one.about) if one.role == MEAN and one.about else one for one in roles.columns]
    columns = [one for one in columns if one.role != MEAN]

    def is_label(text: str) -> bool:
        return not DATE_LIKE.match(text) and bool(calendar.whole(text))

    for one in [] if roles.having("day", "clock", "hour") else roles.having("time", "date", "period"):
        if (one.role != "period" or not is_timed) and mostly(header, one.index, is_label):
            return [*(other for other in columns if other is not one), replace(one, role="month")]
    return columns


def _with_qualifiers(roles: Roles) -> list[Column]:
    """Columns of pollutants, units, standings, flags and periods show what they are by their words."""
    header, found = roles.header, list[Column]()
    if header.layout.signature:
        return roles.columns
    unknown = {*roles.unknown}
    is_list_of_places = roles.having("lon", "x", "point") and not roles.having("value", MEAN)
    vocabulary, lacks_pollutant = Vocabulary(header.layout), not roles.having("pollutant", *POLLUTANTS)
    for index in [*roles.unknown, *(one.index for one in roles.having("site_type", "name") if one.rank != GIVEN)]:
        name, role = header.names[index], None
        if lacks_pollutant and not is_list_of_places and _names_pollutants(header, index, vocabulary):
            role = "pollutant"
        elif index in unknown and not names.is_other_substance(name):
            role = _qualifier(header, index)
            role = role or (
                "station_id" if name == KEY_COLUMN and not roles.having(*_IDENTITIES, "device_id") else None
            )
        if role and role not in header.given.columns:
            found.append(Column(index, name, role, names.WORDY))
    return [*(one for one in roles.columns if all(one.index != other.index for other in found)), *found]


def _names_pollutants(header: Header, index: int, vocabulary: Vocabulary) -> bool:
    texts = {*header.values(index)}
    said = (vocabulary.quantity(text) for text in texts if len(text) < 40 and names.pollutants_in(text))
    return any(one and one.role in POLLUTANTS and not one.owner for one in said)


def _qualifier(header: Header, index: int) -> str | None:
    lists, words = word_lists(), {*split(header.names[index])}
    statuses = {*map(fold, header.layout.statuses)} - {"p", "r", "raw"}
    if words & lists["flag_of_others"]:
        return None
    if words & lists["flag"]:
        return "validity" if words & {"validation", "validity"} else "flag"
    tests: dict[str, Callable[[str], object]] = {
        "unit": lambda text: fold(text) in CONCENTRATION.units,
        "verification": lambda text: fold(text) in statuses,
        "flag": lambda text: len(text) > 1 and (fold(text) in lists["valid"] or fold(text) in lists["invalid"]),
    }
    if "V" in (letters := {*header.values(index)}) and letters <= {"V", "N"}:
        return "validity"
    if header.has_numbers(index):
        return None
    if role := next((role for role, test in tests.items() if mostly(header, index, test)), None):
        return role
    texts = [text for text in {*header.values(index)} if len(text.split()) < 4]
    is_statistic = any(fold(text) in lists["statistic"] or names.longer_mean(text) for text in texts)
    is_statistic |= bool(words & lists["interval"]) and any(map(labels.is_day_or_longer, texts))
    return "period" if is_statistic and not words & {"standard", "frequency"} else None
