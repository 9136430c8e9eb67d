"""Finding a table's header and its layout."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product

import polars as pl

from app.ingest.files.tables import Table, Unrecognised
from app.ingest.options import Options
from app.ingest.recognition import layout as layouts
from app.ingest.recognition import names as naming
from app.ingest.recognition.layout import ZONE_WORDS, Layout
from app.ingest.recognition.names import DOUBTFUL, MEAN, MENTION, TIME_ROLES, Column, Vocabulary
from app.ingest.values import calendar, exposures
from app.ingest.values.units import QUANTITIES
from app.ingest.values.words import fits, fold

HEADER_ROWS = 60
ROWS_UNDER_HEADER = 10
DATE_LIKE = re.compile(
    r"\W?(\d\d?:\d\d\S* )?(\d{4}[-./]\d\d?[-./]\d|\d\d?[-./]\w{1,3}[-./]\d\d|\d\d? [A-Za-z]{3,9} \d{4})"
)
DATE_FORMAT = re.compile(r"(dd?|tt)\W(mm?)\W[yj]{2}|(mm?)\W(dd?)\W[yj]{2}|[yj]{4}\Wmm|hh:mm", re.IGNORECASE)
NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True, eq=False)
class Header:
    """The top of a table, down to its first rows of data."""

    table: Table
    publisher: Layout
    given: Layout  # the user's settings, which win over the publisher's and over whatever the table says
    above: list[Row]  # the other rows of the heading
    names: Row  # each with its entry from the row of units, if there is one
    sample: list[Row]  # the first rows of data
    own_row: Row  # as it is written
    number: int  # of that row
    first_row: int  # the number of the first row of data

    @cached_property
    def layout(self) -> Layout:
        return self.given.over(self.publisher)

    @cached_property
    def columns(self) -> list[Column]:
        """As their names tell."""
        names = self.names
        if "sensor" in self.layout.above:
            names = [self.detail("sensor", index) or name for index, name in enumerate(names)]
        return Vocabulary(self.layout, self.given).columns(names)

    @cached_property
    def title(self) -> str:
        return " ".join(entry for row in self.above for entry in row if entry)

    @property
    def listed(self) -> str:
        return ", ".join(filter(None, self.names))[:300]

    @property
    def home(self) -> str | None:
        """The time zone of the place, if the table tells."""
        zones = [value for one in self.columns if one.role == "timezone" for value in self.values(one.index)]
        with suppress(ValueError):
            return self.layout.home or layouts.parse_zone(next(iter(zones), ""))
        return None

    def beyond(self, used: Collection[int]) -> pl.Expr:
        """What stands to the right of the last name, where a separator inside a field has shifted the others."""
        named = max(index for index, name in enumerate(self.names) if name) + 1
        return pl.col(str(named)).str.strip_chars() if self.table.separator and named not in used else pl.lit("")

    def body(self) -> Iterator[pl.LazyFrame]:
        """All the rows of data, in pieces."""
        return (piece.filter(pl.col("row") >= self.first_row) for piece in self.table.pieces())

    def values(self, index: int) -> list[str]:
        return [row[index] for row in self.sample if row[index]]

    def has_numbers(self, index: int) -> bool:
        return any(map(NUMBER.fullmatch, self.values(index)))

    def detail(self, role: str, column: int | None = None) -> str | None:
        """What the rows above the header say for a role: over a column, or for the whole table."""
        found = self._labels.get(role)
        return self._labelled(*found, column) if found else None

    @cached_property
    def _labels(self) -> dict[str, tuple[int, list[int]]]:
        """For each role, the row above that has its best label, and the columns in which that stands."""
        found: dict[str, tuple[int, list[int]]] = {}
        rows = [[fold(entry.split(":")[0]) for entry in row] for row in self.above]
        for role, labels in self.layout.above.items():
            for label, (number, row) in product(labels, enumerate(rows)):
                if role not in found and (at := [i for i, entry in enumerate(row) if entry and fits(entry, [label])]):
                    found[role] = number, at
        return found

    def _labelled(self, number: int, labels: list[int], column: int | None) -> str | None:
        row = self.above[number]
        if self.layout.above_stacked:
            index = labels[0] if column is None else column
            return self.above[number + 1][index] if index in labels and number + 1 < len(self.above) else None
        beside = [""] * (labels[0] + 1) + row[labels[0] + 1 :]
        return nearest(beside, column) or row[labels[0]].partition(":")[2].strip() or None


def nearest(row: Row, column: int | None) -> str | None:
    """The entry that spans a column: the last one up to it, or else the first."""
    return next(filter(None, chain(reversed(row[: (column or 0) + 1]), row)), None)


def find(table: Table, options: Options) -> Header:
    head, skipped = table.head, 0
    number = options.described.header_row
    given = options.for_table(table.from_row(number)[:2] if number and not table.unnumbered else head[:HEADER_ROWS])
    if table.unnumbered:
        candidates = [table.unnumbered - 1]
    elif given.header_row is None:
        candidates = [index for index, row in enumerate(head[:HEADER_ROWS]) if _may_be_header(row)]
    elif given.header_row == 0:
        layout = options.forced or layouts.known()["table"]
        return Header(table, layout, given, [], [f"#{index + 1}" for index in range(len(head[0]))], head, [], 0, 1)
    else:
        # A table further down shares the title of the first.
        title = head[: min(given.header_row - 1, _first_dated(head), HEADER_ROWS)]
        head, skipped = [*title, *table.from_row(given.header_row)], given.header_row - 1 - len(title)
        if not any(map(any, head[len(title) : len(title) + 1])):
            raise Unrecognised(f"Row {given.header_row} is empty, and so cannot be the header.")
        head, candidates = [row + [""] * (len(head[-1]) - len(row)) for row in head], [len(title)]
    layout, index = _recognise(head, candidates, given, options)
    above, names, first = head[:index], head[index], index + 1
    if not table.unnumbered:
        above, names, first = _whole_heading(given.over(layout), above, names, head[first:], first)
    offset = 1 - table.unnumbered + skipped
    return Header(table, layout, given, above, names, head[first:], head[index], index + offset, first + offset)


def _first_dated(head: list[Row]) -> int:
    """The index of the row above the first that has a date and a number."""
    return next((at - 1 for at, row in enumerate(head) if at and _is_dated(row)), len(head))


def _is_dated(row: Row) -> bool:
    return any(map(DATE_LIKE.match, row)) and any(map(NUMBER.fullmatch, row))


def _may_be_header(row: Row) -> bool:
    entries = [entry for entry in row if entry]
    # A row of data has one exposure at most, and a value.
    if len(exposed := {*filter(exposures.find, entries)}) > 1 or not any(map(NUMBER.fullmatch, entries)):
        entries = ["exposure" if entry in exposed else entry for entry in entries]
    dates = [entry for entry in entries if DATE_LIKE.match(entry)]
    has_dates = dates and not (len(dates) > 2 and all(map(calendar.whole, dates)))
    decimals = [entry for entry in entries if re.match(r"-?\d+[.,]\d", entry) and not calendar.whole(entry)]
    return len(entries) > 1 and not has_dates and len(decimals) < 2


def _recognise(head: list[Row], candidates: list[int], given: Layout, options: Options) -> tuple[Layout, int]:
    known = layouts.known()
    # A description of its own stands alone, where single options only amend the layout that is recognised.
    described = options.layout and not options.forced
    for layout in [] if described else [options.forced] if options.forced else known.values():
        for index in candidates if layout.signature else []:
            above = [entry for row in head[:index] for entry in row]
            if _has_all(head[index], layout.signature) and _has_all(above, layout.signature_above):
                return layout, index

    layout = options.forced or known["table"]
    vocabulary = Vocabulary(given.over(layout), given)
    dated = next(filter(_is_dated, head), [])

    def merit(index: int) -> tuple[bool, bool, int, int]:
        row, below = head[index], head[index + 1 : index + 2]
        columns = [one for one in vocabulary.columns(row) if one.rank < DOUBTFUL and one.role != MENTION]
        # One year is as likely to be a title or a value.
        roles = {one.role for one in columns} - ({MEAN} if sum(one.role == MEAN for one in columns) < 2 else set())
        count = len(roles) or bool(below and DATE_LIKE.match(below[0][0]))
        return count > 0, _reach(row) >= _reach(dated), count, sum(map(bool, row))

    best = max(candidates, key=merit, default=None)
    if best is None or not (merit(best)[0] or given.header_row):
        start = next(row for row in head if any(row))
        raise Unrecognised(
            f"No header with known column names was found; the file starts with {', '.join(start)[:120]!r}. "
            "Name its columns with --column ROLE=NAME, as in --column time=Zeit. If it has no header, give "
            "--header-row 0, and their numbers, as in --column time=#2."
        )
    return layout, best


def _reach(row: Row) -> int:
    return max((index for index, entry in enumerate(row) if entry), default=0)


def _has_all(entries: Row, signature: list[str]) -> bool:
    return all(any(fits(entry, pattern.split("|")) for entry in entries) for pattern in signature)


def _whole_heading(
    layout: Layout, above: list[Row], names: Row, below: list[Row], first: int
) -> tuple[list[Row], Row, int]:
    """A heading may go on under the names, with units, months or stations, and merged cells may start above them."""
    vocabulary = Vocabulary(layout)
    for rows, taken in ((below[:2], 2), (below[:1], 1), (above[-2:], 0), (above[-1:], 0)):
        if exposed := _with_exposures(names, rows, vocabulary):
            names, below, first = exposed, below[taken:], first + taken
            break
    if below and not below[0][0] and sum(one.role == MEAN for one in vocabulary.columns(below[0])) > 1:
        above, names, below, first = [*above, names], below[0], below[1:], first + 1
    if above and any(one.role == MEAN for one in vocabulary.columns(names)):
        names = [name or upper for name, upper in zip(names, above[-1], strict=True)]
        above = [*above[:-1], [upper if upper != name else "" for name, upper in zip(names, above[-1], strict=True)]]

    labels = [label for patterns in layout.above.values() for label in patterns]
    times = next((at for at, row in enumerate(below[:ROWS_UNDER_HEADER]) if DATE_LIKE.match(row[0])), 0)
    for at, row in enumerate(below):
        if at == 0 and _is_units(row) and not fits(row[0], labels):
            names = _with_units(names, row)
        elif at >= times or (any(map(NUMBER.fullmatch, row)) and not fits(row[0], labels)):
            break
        elif _is_units(row):
            names = _with_units(names, ["", *row[1:]])
        else:
            if any(one.role in TIME_ROLES for one in vocabulary.columns(row[:1])):
                names, row = [row[0], *names[1:]], ["", *row[1:]]
            above = [*above, row]
        first += 1
    return above, names, first


def _with_exposures(names: Row, rows: list[Row], vocabulary: Vocabulary) -> Row | None:
    """If these rows say when each column's tubes were out, in one entry or as their first and last days."""
    days = [" - ".join(row[index].removesuffix(" 00:00:00") for row in rows) for index in range(len(names))]
    are_days = [(found := exposures.find(text)) and not found[1].strip() for text in days]
    new = [f"{name} {text}".strip() if is_so else "" for name, text, is_so in zip(names, days, are_days, strict=True)]
    exposed = [one for one in vocabulary.columns(new) if one.role == MEAN]
    return (
        [own or name for own, name in zip(new, names, strict=True)] if len(exposed) == sum(map(bool, new)) > 1 else None
    )


def _with_units(names: Row, units: Row) -> Row:
    return [f"{name} ({unit})" if unit else name for name, unit in zip(names, units, strict=True)]


def _is_units(row: Row) -> bool:
    if any(NUMBER.fullmatch(entry) or DATE_LIKE.match(entry) for entry in row):
        return False
    return any(
        DATE_FORMAT.search(entry)
        or entry.startswith(("(", "["))
        or entry.upper() in ZONE_WORDS
        or entry == "m"
        or (len(fold(entry)) > 1 and any(fold(entry) in quantity.units for quantity in QUANTITIES.values()))
        for entry in row
    )


def seems_to_hold_pollutants(table: Table) -> bool:
    """Of a table that could not be read, as against a page of notes."""
    short = [table.name, *(entry for row in table.head[:HEADER_ROWS] for entry in row if 0 < len(entry) < 50)]
    numeric = [row for row in table.head if any(re.fullmatch(r"\d+[.,]\d+|\d{1,3}", entry) for entry in row[1:])]
    return len(numeric) > 1 and any(map(naming.pollutants_in, dict.fromkeys(short[1:] + short[0].split("[")[1:])))
