"""The rows under a header, a batch at a time."""

from collections.abc import Iterator

import polars as pl

from app.errors import BadInput
from app.ingest.kinds import CITYWIDE, Kind
from app.ingest.recognition import names
from app.ingest.recognition.layout import word_lists
from app.ingest.recognition.plan import Plan
from app.ingest.report import Report
from app.ingest.values import labels
from app.ingest.values.words import fold

BATCH_VALUES = 50_000
_TOO_LONG = "It has more fields than the header; put a field that holds the separator in quotes"
_NOT_MEASURED = "It is no measurement of outdoor air; to take it all the same, give --column origin="


def of(plan: Plan, report: Report) -> Iterator[pl.DataFrame]:
    """The columns in use, without empty rows, rows that are too long, and repeats of the header."""
    header, used = plan.header, [str(index) for index in plan.used]
    # In Parquet and JSON, a record with nothing in it is a fault to report, not a matter of looks.
    filled = pl.lit(True) if header.table.unnumbered else pl.concat_str(used, ignore_nulls=True).str.contains(r"\S")
    asked = [pl.col(str(index)).cast(pl.String).str.strip_chars() == text for index, text in plan.only.items()]
    values_per_row = len(plan.series) if plan.kind in (Kind.READINGS, *CITYWIDE) else 1
    for piece in header.body():
        entries = piece.select(
            "row", *used, beyond=header.beyond(plan.used), table=pl.lit(len(report.tables) - 1)
        ).collect()
        entries, is_last = _to_next_header(entries, piece, plan, report)
        for batch in entries.filter(filled, *asked).iter_slices(max(BATCH_VALUES // values_per_row, 100)):
            batch = report.reject(batch, pl.col("beyond") != "", _TOO_LONG, "beyond").drop("beyond")
            if origin := plan.columns.get("origin"):
                is_other = labels.mapped(
                    batch[str(origin.index)], lambda text: fold(text) in word_lists()["not_measured"], pl.Boolean
                )
                batch = report.reject(batch, pl.lit(is_other), _NOT_MEASURED, str(origin.index))
            yield batch
        if is_last:
            return


def _to_next_header(
    entries: pl.DataFrame, piece: pl.LazyFrame, plan: Plan, report: Report
) -> tuple[pl.DataFrame, bool]:
    """Files are joined end to end, and some exports put a second table under the first. True if one starts here."""
    header = plan.header
    key = next((plan.columns[role] for role in ("time", "date", "station_id") if role in plan.columns), None)
    if header.table.unnumbered or not header.number or key is None:
        return entries, False
    own = header.own_row
    is_header = (pl.col(str(key.index)) == own[key.index]).fill_null(False)
    if not own[key.index] or not entries.select(is_header.any()).item():
        return entries, False
    for number, *row in piece.filter(is_header).collect().rows():
        found = [(entry or "").strip() for entry in row]
        if all(found[index] == own[index] for index in plan.used):
            continue
        listed = ", ".join(filter(None, found))[:120]
        if header.given.header_row is None and any(map(names.pollutants_in, found)):
            raise BadInput(
                f"Another table starts in row {number}, with the columns {listed}. Read one at a time: give "
                f"--header-row {header.number}, and then --header-row {number}."
            )
        report.note(f"Not read: another table from row {number} on, with the columns {listed}.")
        return entries.filter(~is_header, pl.col("row") < number), True
    return entries.filter(~is_header), False
