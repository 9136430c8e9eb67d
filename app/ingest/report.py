"""What an upload answers: what the file was taken to be, and what became of each row."""

from datetime import datetime
from itertools import islice

import polars as pl
from pydantic import BaseModel, Field

from app import limits
from app.errors import BadInput
from app.time.clock import HOUR

REASONS_PER_CAUSE = 100
SHOWN_CAUSES = 5
SHOWN_CHARS = 60
SHOWN_MATCHES = 20


class Reason(BaseModel):
    row: int = Field(description="As a spreadsheet numbers it, the header included; in Parquet and JSON, from 1.")
    reason: str
    file: str | None = Field(default=None, description="Inside an archive or a workbook.")


class Understood(BaseModel):
    """What one table was taken to be."""

    file: str
    form: str = Field(examples=["CSV separated by ';', utf_8"])
    layout: str
    kind: str
    columns: dict[str, str] = Field(description="The file's columns that were used, each with its meaning and unit.")
    unused: list[str] = Field(description="Its other columns.")
    time_convention: str | None = None


class Match(BaseModel):
    """Rows that went to a station whose id they do not give."""

    name: str = Field(description="As the file has it.")
    station_id: str
    by: str = Field(description="`alias`, a feed's `number`, `id` in another case, or `name`.")
    distance_m: float | None = Field(description="Between the station and the file's position for it, if it has one.")


class Report(BaseModel):
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    rejected: int = 0
    reasons: list[Reason] = Field(default=[], description=f"The first {REASONS_PER_CAUSE} rejected rows of each cause.")
    causes: dict[str, int] = Field(default={}, description="How many rows were rejected for each cause.")
    skipped: int = Field(
        default=0, description="Values that are missing, or of other pollutants or towns, where that is no fault."
    )
    left_out: int = Field(default=0, description="Optional values that are wrong, whose rows were kept without them.")
    withdrawn: int = Field(
        default=0, description="Stored readings that were removed because they are now flagged invalid."
    )
    outranked: int = Field(
        default=0, description="Rows that changed nothing because a value or flag of higher standing holds."
    )
    matches: list[Match] = []
    hourly_means: int = Field(default=0, description="Hours that were averaged from values minutes apart.")
    incomplete_hours: int = Field(default=0, description="Hours with too few such values for a mean, so far.")
    stations: list[str] = Field(default=[], description="The stations or devices with accepted rows.")
    start: datetime | None = None
    end: datetime | None = None
    tables: list[Understood] = []
    notes: list[str] = []
    used_for: str = Field(default="", description="What the rows will be used for.")

    def note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) < REASONS_PER_CAUSE:
            self.notes.append(text)

    def outrank(self, rows: int) -> None:
        self.outranked += rows
        if rows:
            self.note(
                "Some rows were left out: provisional values replace neither verified ones nor your own, and a value "
                "that was withdrawn does not come back. To store them nevertheless, give --status verified."
            )

    def match(self, match: Match) -> None:
        if len(self.matches) < limits.STATIONS and all(known.name != match.name for known in self.matches):
            self.matches.append(match)

    def reject(self, rows: pl.DataFrame, bad: pl.Expr, cause: str, shown: str | None = None) -> pl.DataFrame:
        """Records the bad rows, each with its value in the column `shown`, and returns the others."""
        is_bad = rows.with_columns(bad.fill_null(False).alias("is_bad"))["is_bad"]
        count = int(is_bad.sum())
        if not count:
            return rows
        room = max(0, REASONS_PER_CAUSE - self.causes.get(cause, 0))
        text = (pl.col(shown) if shown else pl.lit(None)).cast(pl.String).str.head(SHOWN_CHARS)
        first = rows.filter(is_bad).select("table", "row", shown=text).sort("table", "row").head(room)
        for table, row, value in first.rows():
            reason = cause if value is None else f"{cause}: {value!r}"
            self.reasons.append(Reason(row=row, reason=reason, file=self.tables[table].file or None))
        self.causes[cause] = self.causes.get(cause, 0) + count
        self.rejected += count
        return rows.filter(~is_bad)

    def leave_out(self, rows: pl.DataFrame, bad: pl.Expr, cause: str, shown: str) -> None:
        """Records optional values that are wrong, whose rows are kept without them."""
        found = rows.select("row", shown, is_bad=bad).filter("is_bad")
        if found.height and not any(cause in note for note in self.notes):
            row, value, _ = found.row(0)
            self.note(f"Left out of their rows, first in row {row}: {cause}: {str(value)[:SHOWN_CHARS]!r}.")
        self.left_out += found.height

    def cover(self, rows: pl.DataFrame) -> None:
        """Widens the stations and the period by those of accepted rows."""
        for column in {"station_id", "device_id"} & {*rows.columns}:
            self.stations = sorted({*self.stations, *rows[column].drop_nulls().unique()})[: limits.OTHER_STATIONS]
        if "time" in rows.columns and rows.height:
            time = pl.when("ending").then("hour").otherwise("time") if "ending" in rows.columns else pl.col("time")
            last_hour = (pl.col("end") - HOUR).fill_null(time) if "end" in rows.columns else time
            first, last = rows.select(first=time.min(), last=last_hour.max()).row(0)
            self.start, self.end = min(self.start or first, first), max(self.end or last, last)

    def first_reason(self, cause: str) -> Reason:
        return next(reason for reason in self.reasons if reason.reason.startswith(cause))

    def finished(self) -> "Report":
        if self.matches:
            self.matches.sort(key=lambda match: match.name)
            shown = [f"{match.name!r} as {match.station_id}, by {match.by}" for match in self.matches[:SHOWN_MATCHES]]
            self.note(f"Matched {'; '.join(shown + ['…'] * (len(self.matches) > SHOWN_MATCHES))}.")
        self.reasons.sort(key=lambda reason: (reason.file or "", reason.row))
        return self


class NothingUsable(BadInput):
    """No row of a file could be used. Its report says why."""

    def __init__(self, report: Report, filename: str) -> None:
        why = [f"{report.rejected:,} rejected."] if report.rejected else []
        for cause in islice(report.causes, SHOWN_CAUSES):
            first = report.first_reason(cause)
            why.append(f"Row {first.row}: {first.reason}.")
        if not why:
            skipped = f"{report.skipped:,} values are missing or not ours." if report.skipped else "It has none."
            why = [skipped, *report.notes]
        super().__init__(" ".join([f"{filename}: No row could be used.".removeprefix(": "), *why]))
        self.report = report
