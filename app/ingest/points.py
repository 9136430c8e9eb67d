"""A list of points to answer for, such as addresses. Every row is kept, in order, or else the list is refused."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from app.errors import BadInput, TooLarge
from app.ingest.files.tables import Unpacker, Unrecognised, naming
from app.ingest.options import Options
from app.ingest.recognition import header as headers
from app.ingest.recognition.header import Header
from app.ingest.rows.checks import NAME_CHARS
from app.ingest.values import labels, numbers

_ID_ROLES = ("id", "station_id", "name")


def read(path: Path, options: Options, most_rows: int, most_bytes: int) -> pl.DataFrame:
    """`id`, `lon`, `lat` and `site_type`. A row without a position, as a geocoder leaves some, has null for it."""
    pieces, rows = [], 0
    with TemporaryDirectory(prefix="airgrid-") as folder, naming(options.filename):
        unpacker = Unpacker(Path(folder), options.encoding, most_bytes)
        unpacker.unpack(path, options.filename)
        for piece in _pieces(*_only_list(unpacker, options)):
            if (rows := rows + piece.height) > most_rows:
                raise TooLarge(f"The list has over {most_rows:,} points, which is the limit. Send it in parts.")
            pieces.append(piece)
    if not rows:
        raise BadInput("The list has a header, but no points.")
    return pl.concat(pieces)


def _only_list(unpacker: Unpacker, options: Options) -> tuple[Header, dict[str, int]]:
    """A workbook or an archive may hold other things beside it."""
    found, faults = [], []
    for name, path in unpacker.files:
        for table in unpacker.tables(path, name):
            try:
                header = headers.find(table, options)
                found.append((header, _columns(header)))
            except Unrecognised:
                faults.append(", ".join(next(row for row in table.head if any(row)))[:120])
    if len(found) > 1:
        raise BadInput(f"It holds {len(found)} lists of points. Send one at a time.")
    if not found:
        raise BadInput(
            f"A list of points needs the columns id, lon and lat, but it starts with {next(iter(faults), '')!r}. "
            "Rename them, or give --column lon=NAME and so on."
        )
    return found[0]


def _columns(header: Header) -> dict[str, int]:
    known = {column.role: column.index for column in sorted(header.columns, key=lambda one: (-one.rank, -one.index))}
    columns = {role: known[role] for role in ("lon", "lat", "site_type") if role in known}
    others = [index for index, name in enumerate(header.names) if name and index not in columns.values()]
    if not (others and "lon" in columns and "lat" in columns):
        raise Unrecognised
    return columns | {"id": next((known[role] for role in _ID_ROLES if role in known), others[0])}


def _pieces(header: Header, columns: dict[str, int]) -> Iterator[pl.DataFrame]:
    entries = {"site_type": pl.lit(None, pl.String)} | {role: pl.col(str(index)) for role, index in columns.items()}
    filled = pl.concat_str("id", "lon", "lat", ignore_nulls=True).str.contains(r"[\p{L}\p{N}]")
    for piece in header.body():
        rows = piece.select("row", beyond=header.beyond(columns.values()), **entries).collect()
        rows = rows if header.table.unnumbered else rows.filter(filled)
        ids = rows["id"].cast(pl.String).str.strip_chars()
        _refuse(rows, rows["beyond"] != "", "beyond", "has more fields than the header; put such a field in quotes")
        _refuse(rows, ids.str.len_chars() > NAME_CHARS, "id", f"has an id of over {NAME_CHARS} characters")
        site_types = labels.mapped(rows["site_type"], labels.site_type, pl.String)
        position = {"lon": _degrees(rows, "lon", 180), "lat": _degrees(rows, "lat", 90)}
        yield pl.DataFrame({"id": ids, **position, "site_type": site_types})


def _degrees(rows: pl.DataFrame, axis: str, limit: int) -> pl.Series:
    degrees = numbers.parse(rows[axis], "either")
    doubtful = rows.filter(~degrees.is_between(-limit, limit).fill_null(False))
    cause = f"has a {axis} that is not a number of degrees from -{limit} to {limit}"
    _refuse(doubtful, ~numbers.is_missing(doubtful[axis]), axis, cause)
    return degrees


def _refuse(rows: pl.DataFrame, bad: pl.Series, shown: str, cause: str) -> None:
    if bad.any():
        row, entry = rows.filter(bad).select("row", shown).row(0)
        raise BadInput(f"Row {row} {cause}: {str(entry)[:60]!r}.")
