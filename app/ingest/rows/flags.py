"""What the columns beside a value say of it: whether it is valid, and how far it has been checked."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from shlex import quote

import polars as pl

from app.errors import BadInput
from app.ingest.recognition.layout import Layout, word_lists
from app.ingest.recognition.names import FLAG_ROLES, Column
from app.ingest.recognition.plan import ValueColumn
from app.ingest.values import labels, numbers
from app.ingest.values.words import fold, split
from app.store.standing import Standing

FLAGGED = "Its publisher flags it as invalid"
SHOWN = 12
_NOTHING = ("", "-", "na", "n/a", "nan", "none", "null")


@dataclass
class Flags:
    layout: Layout
    _unknown: dict[Column, set[str]] = field(default_factory=lambda: defaultdict(set))

    def objection(self, rows: pl.DataFrame, *series: ValueColumn) -> pl.Series:
        """The flag that makes a row's values invalid, or null. The columns of values share their qualifiers."""
        found = _nulls(rows, pl.String)
        for column in series[0].qualifier(*FLAG_ROLES):
            flags = rows[str(column.index)].cast(pl.String)
            verdicts = {flag: self._is_invalid(flag, column.role) for flag in flags.drop_nulls().unique()}
            if unknown := [flag for flag, verdict in verdicts.items() if verdict is None]:
                # The flag of a gap need not be known.
                values = (rows[str(one.column)] for one in series)
                beside = flags.filter(
                    pl.select(pl.any_horizontal(~numbers.is_missing(one) for one in values)).to_series()
                )
                self._ask_later(column, sorted({*unknown} & {*beside.unique()}))
            if invalid := [flag for flag, verdict in verdicts.items() if verdict]:
                found = found.fill_null(pl.select(pl.when(flags.is_in(invalid)).then(flags)).to_series())
        return found

    def standing(self, rows: pl.DataFrame, series: ValueColumn) -> pl.Series:
        found = _nulls(rows, pl.Int32)
        if self.layout.status:
            return found.fill_null(Standing[self.layout.status.upper()].value)
        for column in [*series.qualifier("verification"), *series.qualifier("flag")]:
            found = found.fill_null(labels.mapped(rows[str(column.index)], partial(self._standing, column), pl.Int32))
        return found.fill_null(Standing.UNSTATED.value)

    def ask(self) -> None:
        """Once the table is read, so that one answer covers all its flags."""
        if self._unknown:
            column, flags = next(iter(self._unknown)), sorted(set().union(*self._unknown.values()))[:SHOWN]
            raise BadInput(
                f"The column {column.name!r} holds {', '.join(repr(flag[:40]) for flag in flags)}, which "
                f"may mean valid or invalid. Name the flags of one kind, as in --invalid={quote(flags[-1][:40])} or "
                f"--valid={quote(flags[0][:40])}. If it holds no flags, give --column {column.role}=."
            )

    def _ask_later(self, column: Column, flags: list[str]) -> None:
        if flags and len(self._unknown[column]) < SHOWN:
            self._unknown[column].update(flag.strip() for flag in flags[:SHOWN])

    def _is_invalid(self, text: str, role: str) -> bool | None:
        """By the whole flag or its first word. A sign counts: the EEA's -1 is the opposite of its 1."""
        layout, lists, first = self.layout, word_lists(), _first_word(text)
        said = {labels.code(text), first}
        if said & {*map(labels.code, layout.invalid)}:
            return True
        # Where the valid flags are named, NA may well be the publisher's "not valid".
        if first in _NOTHING and not (layout.valid and first.isalpha()):
            return False
        if role == "remark":
            return bool({*split(text)} & lists["invalid"])
        if layout.valid:
            return not said & {*map(labels.code, layout.valid)}
        if fold(text) in lists["invalid"] or fold(first) in lists["invalid"]:
            return True
        if layout.invalid or fold(first) in lists["valid"] or self._status(text):
            return False
        truth = labels.truth(first)
        if role == "validity":
            return True if first in ("-1", "-99") else None if truth is None else not truth
        # Under a name such as `flag` or `status`, publishers agree on 0 and on little else.
        return truth if role == "flagged" or first in ("0", "true", "false") else None

    def _standing(self, column: Column, text: str) -> int | None:
        is_number = _first_word(text).lstrip("-").isdigit()
        status = None if is_number and column.role == "flag" else self._status(text)
        if status is None and fold(column.name) in ("ratified", "verified", "validated"):
            status = {True: "verified", False: "provisional", None: None}[labels.truth(text)]
        return Standing[status.upper()].value if status else None

    def _status(self, text: str) -> str | None:
        statuses = {word.casefold(): status for word, status in self.layout.statuses.items()}
        return statuses.get(text.strip().casefold()) or statuses.get(_first_word(text).rstrip("*"))


def _first_word(text: str) -> str:
    return labels.code(next(iter(text.split()), ""))


def _nulls(rows: pl.DataFrame, dtype: type[pl.DataType]) -> pl.Series:
    return pl.repeat(None, rows.height, dtype=dtype, eager=True)
