"""An upload's report, in words."""

from collections.abc import Iterator

from app.ingest.report import Report
from app.time.clock import rfc3339

SHOWN = 8


def lines(report: Report, stored: bool) -> Iterator[str]:
    for table in report.tables[:SHOWN]:
        yield f"{table.file}: {table.kind}, read as {table.layout} ({table.form})"
        yield "  Columns:  " + _some([f"{name} → {meaning}" for name, meaning in table.columns.items()], "; ")
        if table.unused:
            yield f"  Not used: {_some(table.unused, '; ')}"
        if table.time_convention:
            yield f"  Times:    {table.time_convention}"
    if len(report.tables) > SHOWN:
        yield f"… and {len(report.tables) - SHOWN:,} more tables"
    if report.stations:
        yield f"  Stations: {len(report.stations):,} ({_some(report.stations, ', ')})"
    if report.start and report.end:
        yield f"  Period:   {rfc3339(report.start)} to {rfc3339(report.end)}"
    counts = {"inserted": report.inserted, "updated": report.updated, "unchanged": report.unchanged} if stored else {}
    counts["rejected"] = report.rejected
    rarer = {
        "skipped as missing or not ours": report.skipped,
        "optional values left out": report.left_out,
        "withdrawn": report.withdrawn,
        "outranked": report.outranked,
        "hourly means made": report.hourly_means,
        "hours too incomplete for a mean": report.incomplete_hours,
    }
    counts |= {what: count for what, count in rarer.items() if count}
    yield "  Rows:     " + ", ".join(f"{count:,} {what}" for what, count in counts.items())
    for cause, count in report.causes.items():
        first = report.first_reason(cause)
        yield f"  Rejected: {count:,}, first in row {first.row}. {first.reason}"
    if report.used_for:
        yield f"  Used for: {report.used_for}"
    for note in report.notes:
        yield f"  Note:     {note}"


def text(report: Report, stored: bool) -> str:
    """A file's words must not reach the terminal as control codes."""
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines(report, stored))


def _some(items: list[str], separator: str) -> str:
    return separator.join(items[:SHOWN] + ["…"] * (len(items) > SHOWN))
