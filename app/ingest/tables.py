"""A file as tables of unnamed cells, whatever it is packed in. Nothing here knows what a column means."""

import codecs
import csv
import gzip
import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from math import inf
from pathlib import Path
from typing import IO
from uuid import uuid4

import charset_normalizer
import fastexcel
import polars as pl

from app import limits
from app.errors import BadInput, TooLarge
from app.ingest import json_table, track

HEAD_ROWS = 200
COLUMNS = 4 * limits.STATIONS
ARCHIVE_FILES = 10_000
ARCHIVE_DEPTH = 3
LINE_BYTES = 2**20
# These are parsed whole, so they take many times their size in memory.
WORKBOOK_BYTES = 200 * 2**20
WORKBOOK_CELLS = 10_000_000
PARQUET_CELLS = 1_000_000_000
BLOCK_BYTES = 2**20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t;|,"
DAMAGED = (
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    NotImplementedError,
    UnicodeError,
    fastexcel.FastExcelError,
    csv.Error,
)


class Unrecognised(BadInput):
    """Not a table that we know. In an archive or a folder, such a file is passed over."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    form: str
    head: list[list[str]]  # the first rows as text, all of one length
    body: pl.LazyFrame  # `row`, and the columns "0", "1", …; text has one more, for rows that are too long
    unnumbered: int = 0  # rows of `head` that are not in `body`: the column names of Parquet and JSON
    separator: str | None = None


@dataclass
class Unpacker:
    scratch: Path
    encoding: str | None = None
    unpacked_bytes: int = 0
    files: list[tuple[str, Path]] = field(default_factory=list)

    def unpack(self, path: Path, name: str, depth: int = 0) -> None:
        """Adds the file to `files`, or what it holds if it is gzip or zip."""
        start = _start(path)
        if depth > ARCHIVE_DEPTH:
            raise TooLarge(f"Archives are nested more than {ARCHIVE_DEPTH} deep.")
        if start.startswith(b"\x1f\x8b"):
            with gzip.open(path) as packed:
                self.unpack(self._extract(packed), name.removesuffix(".gz"), depth + 1)
        elif start.startswith(b"PK\x03\x04") and not _is_workbook(path):
            with zipfile.ZipFile(path) as archive:
                for member in _members(archive):
                    with archive.open(member) as packed:
                        self.unpack(self._extract(packed), member.filename, depth + 1)
        elif len(self.files) == ARCHIVE_FILES:
            raise TooLarge(f"The archive holds more than {ARCHIVE_FILES:,} files.")
        else:
            self.files.append((name, path))

    def tables(self, path: Path, name: str) -> Iterator[Table]:
        start = _start(path)
        if start.startswith(b"PAR1"):
            yield _parquet(path, name)
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield from _sheets(path, name)
        else:
            yield self._text(path, name)

    def _extract(self, packed: IO[bytes] | gzip.GzipFile) -> Path:
        path = self.scratch / uuid4().hex
        with path.open("wb") as unpacked:
            while block := packed.read(BLOCK_BYTES):
                self.unpacked_bytes += unpacked.write(block)
                _check_unpacked(self.unpacked_bytes)
        return path

    def _text(self, path: Path, name: str) -> Table:
        encoding = self.encoding or _encoding(path)
        utf8 = self.scratch / uuid4().hex
        try:
            quoted = _transcode(path, encoding, utf8)
        except (UnicodeError, LookupError) as error:
            raise BadInput(f"It cannot be read as {encoding} text ({error}). Give --encoding.") from None
        if re.match(rb"\s*(\{|\[\s*[\[{\]])", _start(utf8)):
            above, frame = json_table.read(utf8)
            return _named(name, "JSON", frame.lazy(), above)
        return _csv(utf8, name, encoding, quoted)


def is_track(path: Path) -> bool:
    return track.MARK in _start(path)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2048)


def _check_unpacked(size: int) -> None:
    if size > limits.UNPACKED_BYTES:
        raise TooLarge(f"It unpacks to more than {limits.UNPACKED_BYTES / 2**30:g} GiB. Send it in parts.")


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [m for m in archive.infolist() if not m.is_dir() and not re.search(r"(^|/)(__MACOSX|\.\w)", m.filename)]
    _check_unpacked(sum(member.file_size for member in members))
    for member in members:
        if member.header_offset < 0:
            raise zipfile.BadZipFile("its directory is wrong")
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput(f"{member.filename} has a password or an unusual compression. Unpack it first.")
    return members


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        if not {"[Content_Types].xml", "content.xml"} & {*archive.namelist()}:
            return False
        if sum(member.file_size for member in archive.infolist()) > WORKBOOK_BYTES:
            raise TooLarge(f"The workbook unpacks to more than {WORKBOOK_BYTES // 2**20} MiB. Save it as CSV.")
        return True


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(16 * BLOCK_BYTES)
        if file.read(1):
            sample = sample.rstrip(bytes(range(128, 256)))  # not to end within a character
    # Its ranking by how natural a text looks would take UTF-8 with a few symbols for Windows-1252.
    possible = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=inf, preemptive_behaviour=False)
    if not possible:
        raise Unrecognised("It is not CSV, xlsx, Parquet or JSON. If it is text, give --encoding.")
    return min((match.encoding for match in possible), key=ENCODINGS.index)


def _transcode(path: Path, encoding: str, utf8: Path) -> bool:
    """Writes the text as UTF-8 with plain line ends, and says whether it has quotes."""
    quoted = False
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    with path.open(encoding=codec) as text, utf8.open("w", encoding="utf-8", newline="") as out:
        while block := text.read(LINE_BYTES):
            line_end = text.readline(LINE_BYTES)
            if len(line_end) == LINE_BYTES and not re.match(rb"\s*[\[{]", _start(utf8)):
                raise TooLarge(f"A line is longer than {LINE_BYTES:,} characters.")
            quoted = quoted or '"' in block or '"' in line_end
            out.write(block + line_end)
    return quoted


def _csv(utf8: Path, name: str, encoding: str, quoted: bool) -> Table:
    with utf8.open(encoding="utf-8") as text:
        lines = list(islice(text, HEAD_ROWS))
        heads = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS}
        separator = max(heads, key=lambda mark: _even_rows(heads[mark]))
        head = _squared(heads[separator])
        # polars wants the widest row first, and quotes exactly as RFC 4180 has them, which `csv` sees to.
        regular = utf8.with_suffix(".csv")
        with regular.open("w", encoding="utf-8", newline="") as out:
            writer = csv.writer(out, delimiter=separator, lineterminator="\n")
            writer.writerow(range(len(head[0]) + 1))
            text.seek(0)
            if quoted:
                rows = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
                try:
                    writer.writerows(rows)
                except csv.Error as error:
                    raise BadInput(f"The quotes do not pair up at or before line {rows.line_num}: {error}.") from None
            else:
                shutil.copyfileobj(text, out, BLOCK_BYTES)
    utf8.unlink()
    body = pl.scan_csv(regular, separator=separator, infer_schema=False, truncate_ragged_lines=True, glob=False)
    form = f"CSV separated by {separator!r}, {encoding}"
    return Table(name, form, head, body.with_row_index("row", 1), separator=separator)


def _even_rows(rows: list[list[str]]) -> int:
    """How many rows share the most common number of fields."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _squared(rows: list[list[str]]) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    if not any(cell.strip() for row in rows for cell in row):
        raise Unrecognised("It is empty.")
    if width > COLUMNS:
        raise TooLarge(f"It has {width:,} columns; the limit is {COLUMNS:,}.")
    return [[cell.strip()[:500] for cell in row] + [""] * (width - len(row)) for row in rows]


def _text_rows(cells: pl.LazyFrame) -> list[list[str]]:
    return [list(row) for row in cells.head(HEAD_ROWS).select(pl.all().cast(str).fill_null("")).collect().rows()]


def _numbered(cells: pl.LazyFrame) -> pl.LazyFrame:
    return cells.rename({name: str(index) for index, name in enumerate(cells.collect_schema())})


def _named(name: str, form: str, frame: pl.LazyFrame, above: list[list[str]]) -> Table:
    """A table whose column names are not one of its rows."""
    frame = frame.drop(pl.selectors.nested() | pl.selectors.binary() | pl.selectors.duration())
    cells = _numbered(frame)
    head = _squared([*above, frame.collect_schema().names(), *_text_rows(cells)])
    return Table(name, form, head, cells.with_row_index("row", 1), unnumbered=len(above) + 1)


def _parquet(path: Path, name: str) -> Table:
    frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    try:
        values = frame.select(pl.len()).collect().item() * len(frame.collect_schema())
    except pl.exceptions.PolarsError as error:
        raise BadInput(f"It is damaged or cut short ({str(error).splitlines()[0][:200]}).") from None
    if values > PARQUET_CELLS:
        raise TooLarge(f"It unpacks to more than {PARQUET_CELLS:,} values. Send it in parts.")
    return _named(name, "Parquet", frame, [])


def _sheets(path: Path, name: str) -> Iterator[Table]:
    workbook = fastexcel.read_excel(path.read_bytes())
    for title in workbook.sheet_names:
        sheet = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        if sheet.height * sheet.width > WORKBOOK_CELLS:
            raise TooLarge(f"The sheet {title} has more than {WORKBOOK_CELLS:,} cells. Save it as CSV.")
        if sheet.height:
            cells = _numbered(sheet.to_polars().lazy())
            label = name if len(workbook.sheet_names) == 1 else f"{name} [{title}]"
            yield Table(label, "a workbook", _squared(_text_rows(cells)), cells.with_row_index("row", 1))
