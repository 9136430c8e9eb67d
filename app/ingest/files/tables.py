"""A file as tables of unnamed entries, whatever it is packed in. Nothing here knows what a column means."""

import csv
import gzip
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from shlex import quote
from typing import IO
from uuid import uuid4

import polars as pl

from app import limits
from app.errors import AirgridError, BadInput, TooLarge
from app.ingest.files import json_table, kml, workbook
from app.ingest.files.text import Text, encoding_of

WORKBOOK, JSON = "a workbook", "JSON"
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_AS_LAYER = "`airgrid import` or `PUT R/layers/NAME` takes it as a layer."
HEAD_ROWS = 200
COLUMNS = 4 * limits.STATIONS
ARCHIVE_FILES = 10_000
ARCHIVE_DEPTH = 3
PIECE_ROWS = 50_000
PIECE_ENTRIES = 500_000
PARQUET_ENTRIES = 1_000_000_000
BLOCK_BYTES = 2**20
DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError, UnicodeError, csv.Error)


class Unrecognised(BadInput):
    """Not a table that we know. In an archive or a folder, such a file is passed over."""


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts a file's name before a message, once, and explains what the parsers raise."""
    prefix = f"{name}: " if name else ""
    try:
        yield
    except AirgridError as error:
        raise error if str(error).startswith(name) else type(error)(f"{prefix}{error}") from None
    except (*DAMAGED, pl.exceptions.ComputeError, pl.exceptions.PanicException) as error:
        raise BadInput(f"{prefix}It is damaged or cut short ({str(error).splitlines()[0][:200]}).") from None


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    form: str
    head: list[list[str]]  # the first rows as text, all of one length
    # Each has `row` and the columns "0", "1", …; text has one more, for rows that are too long.
    pieces: Callable[[], Iterator[pl.LazyFrame]]
    unnumbered: int = 0  # rows of `head` that are not in `pieces`: the column names of Parquet and JSON
    separator: str | None = None
    title: str = ""  # of its sheet
    hint: str = ""  # for a message, should it not be recognised

    @property
    def part(self) -> str:
        """What it is called within its file or archive."""
        return self.name.removesuffix("]").rpartition(" [")[2] if self.name.endswith("]") else self.name

    @property
    def names(self) -> str:
        """Of its file and its sheet, which may tell its pollutant or its year."""
        return f"{self.name} {self.title}"

    def is_called(self, pattern: str) -> bool:
        file = self.name.removesuffix(f" [{self.part}]")
        return any(name == pattern or fnmatchcase(name, pattern) for name in (self.name, self.part, file))

    def from_row(self, number: int) -> list[list[str]]:
        """As `head`, but from this row on."""
        if number <= len(self.head) - HEAD_ROWS // 2 or len(self.head) < HEAD_ROWS:
            return self.head[number - 1 :]
        rows: list[list[str]] = []
        for piece in self.pieces():
            rows += _text_rows(piece.filter(pl.col("row") >= number).drop("row"))
            if len(rows) >= HEAD_ROWS:
                break
        return [[entry.strip()[:500] for entry in row] for row in rows]


@dataclass
class Unpacker:
    scratch: Path
    encoding: str | None = None
    most_bytes: int = field(default_factory=lambda: limits.UNPACKED_BYTES)
    part: str | None = None  # the table that is asked for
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
                for member in _members(archive, self.most_bytes):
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
            yield from _sheets(path, name, self.scratch, self.part is not None)
        elif kml.MARK.search(start):
            yield _kml(path, name)
        elif start.startswith((*TIFF, b"SQLite format 3")):
            raise Unrecognised(f"It is a raster or a GeoPackage, and no table. {_AS_LAYER}")
        else:
            yield from self._text(path, name)

    def _extract(self, packed: IO[bytes] | gzip.GzipFile) -> Path:
        path = self.scratch / uuid4().hex
        with path.open("wb") as unpacked:
            while block := packed.read(BLOCK_BYTES):
                self.unpacked_bytes += unpacked.write(block)
                _check_unpacked(self.unpacked_bytes, self.most_bytes)
        return path

    def _text(self, path: Path, name: str) -> Iterator[Table]:
        if not (encoding := self.encoding or encoding_of(path)):
            raise Unrecognised("It is not CSV, xlsx, Parquet or JSON. If it is text, give --encoding.")
        text = Text(path, encoding)
        if name.lower().endswith("json") or re.match(r"\s*(\{|\[\s*[\[{\]])", text.read(2048)):
            found = json_table.read(text.read(min(path.stat().st_size, limits.JSON_BYTES) + 1), self.part)
            for one in found:
                title = f"{name} [{one.path}]" if one.path and (found[1:] or self.part) else name
                hint = f" To read the lists inside its records, give --table {quote(one.inner)}." * bool(one.inner)
                yield replace(_named(title, JSON, one.entries.lazy(), one.entries.height, one.above), hint=hint)
            return
        separator, rows = text.head(HEAD_ROWS)
        head = _squared(rows)
        width = len(head[0]) + 1
        pieces = partial(text.pieces, separator, width, _piece_rows(width))
        yield Table(name, f"CSV separated by {separator!r}, {encoding}", head, pieces, separator=separator)


def is_packed(path: Path) -> bool:
    """Whether it may hold far more than its size."""
    return _start(path).startswith((b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2048)


def _check_unpacked(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise TooLarge(f"It unpacks to more than {most_bytes / 2**30:g} GiB. Send it in parts.")


def _members(archive: zipfile.ZipFile, most_bytes: int) -> list[zipfile.ZipInfo]:
    members = [m for m in archive.infolist() if not m.is_dir() and not re.search(r"(^|/)(__MACOSX|\.\w)", m.filename)]
    _check_unpacked(sum(member.file_size for member in members), most_bytes)
    for member in members:
        if member.header_offset < 0:
            raise zipfile.BadZipFile("its directory is wrong")
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput(f"{member.filename} has a password or an unusual compression. Unpack it first.")
    return members


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return "[Content_Types].xml" in archive.namelist()


def _squared(rows: list[list[str]]) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    if not any(entry.strip() for row in rows for entry in row):
        raise Unrecognised("It is empty.")
    if width > COLUMNS:
        raise TooLarge(f"It has {width:,} columns; the limit is {COLUMNS:,}.")
    return [[entry.strip()[:500] for entry in row] + [""] * (width - len(row)) for row in rows]


def _text_rows(entries: pl.LazyFrame) -> list[list[str]]:
    return [list(row) for row in entries.head(HEAD_ROWS).select(pl.all().cast(str).fill_null("")).collect().rows()]


def _numbered(entries: pl.LazyFrame) -> pl.LazyFrame:
    return entries.rename({name: str(index) for index, name in enumerate(entries.collect_schema())})


def _piece_rows(width: int) -> int:
    return min(PIECE_ROWS, PIECE_ENTRIES // width)


def _slices(entries: pl.LazyFrame, height: int) -> Iterator[pl.LazyFrame]:
    rows = _piece_rows(len(entries.collect_schema()))
    for start in range(0, height, rows):
        yield entries.slice(start, rows).with_row_index("row", start + 1)


def _named(name: str, form: str, frame: pl.LazyFrame, height: int, above: list[list[str]]) -> Table:
    """A table whose column names are not one of its rows."""
    frame = frame.drop(pl.selectors.nested() | pl.selectors.binary() | pl.selectors.duration())
    entries = _numbered(frame)
    head = _squared([*above, frame.collect_schema().names(), *_text_rows(entries)])
    return Table(name, form, head, partial(_slices, entries, height), unnumbered=len(above) + 1)


def _kml(path: Path, name: str) -> Table:
    marks = [mark for mark in kml.placemarks(path) if len(mark.points) == 1 and not (mark.lines or mark.polygons)]
    if not marks:
        raise Unrecognised(f"It is KML without points, and so no list of stations. {_AS_LAYER}")
    records = [mark.properties | dict(zip(("lon", "lat"), mark.points[0], strict=True)) for mark in marks]
    return _named(name, "KML", json_table.of_records(records).lazy(), len(records), [])


def _parquet(path: Path, name: str) -> Table:
    frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    try:
        height, width = frame.select(pl.len()).collect().item(), len(frame.collect_schema())
    except pl.exceptions.PolarsError as error:
        raise BadInput(f"It is damaged or cut short ({str(error).splitlines()[0][:200]}).") from None
    if height * width > PARQUET_ENTRIES:
        raise TooLarge(f"It unpacks to more than {PARQUET_ENTRIES:,} values. Send it in parts.")
    return _named(name, "Parquet", frame, height, [])


def _sheets(path: Path, name: str, scratch: Path, titled: bool) -> Iterator[Table]:
    files = workbook.sheets(path, Path(tempfile.mkdtemp(dir=scratch)))
    for title, file in files.items():
        entries = _numbered(pl.scan_parquet(file, glob=False))
        pieces = partial(_slices, entries, entries.select(pl.len()).collect().item())
        own = f"{name} [{title}]" if titled or len(files) > 1 else name
        yield Table(own, WORKBOOK, _squared(_text_rows(entries)), pieces, title=title)
