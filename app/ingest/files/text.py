"""Delimited text, in pieces of bounded size."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from math import inf
from pathlib import Path
from typing import IO

import charset_normalizer
import polars as pl

from app.errors import BadInput, TooLarge

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t;|,"
SAMPLE_BYTES = 8 * 2**20
LINE_CHARS = 2**20
PIECE_CHARS = 4 * 2**20


def encoding_of(path: Path) -> str | None:
    """None if it is not text."""
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES)
        if file.read(1):
            sample = sample.rstrip(bytes(range(128, 256)))  # not to end within a character
    # Its ranking by how natural a text looks would take UTF-8 with a few symbols for Windows-1252.
    possible = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=inf, preemptive_behaviour=False)
    return min((match.encoding for match in possible), key=ENCODINGS.index, default=None)


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str

    def read(self, chars: int) -> str:
        with self._opened() as file:
            return file.read(chars)

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        try:
            codec = "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
            with self.path.open(encoding=codec) as file:
                yield file
        except (ValueError, LookupError) as error:
            raise BadInput(f"It cannot be read as {self.encoding} text ({error}). Give --encoding.") from None

    def head(self, count: int) -> tuple[str, list[list[str]]]:
        """The separator under which most rows have the same number of fields, and the first rows."""
        with self._opened() as file:
            lines = _lines(file, count)
        heads = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS}

        def even_rows(mark: str) -> int:
            return max(Counter(len(row) for row in heads[mark] if len(row) > 1).values(), default=0)

        separator = max(heads, key=even_rows)
        return separator, heads[separator]

    def pieces(self, separator: str, width: int, rows: int) -> Iterator[pl.LazyFrame]:
        """Up to so many rows at a time. polars' own streaming reads ahead, by hundreds of megabytes."""
        # polars takes the number of columns from the first row.
        names, done = separator.join(map(str, range(width))) + "\n", 0
        with self._opened() as file:
            while piece := _lines(file, rows, PIECE_CHARS):
                text = "".join(piece)
                if '"' in text:
                    more = chain.from_iterable(iter(partial(_lines, file, 1), []))
                    text = _requoted(chain(piece, more), len(piece), separator, done)
                source = (names + text).encode()
                entries = pl.scan_csv(source, separator=separator, infer_schema=False, truncate_ragged_lines=True)
                yield entries.with_row_index("row", done + 1)
                done += len(piece)


def _lines(file: IO[str], most: int, most_chars: float = inf) -> list[str]:
    """The next ones, with no step of Python for each: that would slow every upload."""
    lines: list[str] = []
    chars, rest = 0, islice(iter(partial(file.readline, LINE_CHARS), ""), most)
    while chars < most_chars and (more := list(islice(rest, 64))):
        lengths = list(map(len, more))
        if max(lengths) == LINE_CHARS:
            raise TooLarge(f"A line is longer than {LINE_CHARS:,} characters.")
        lines += more
        chars += sum(lengths)
    return lines


def _requoted(lines: Iterator[str], count: int, separator: str, done: int) -> str:
    """So many rows, quoted exactly as RFC 4180 and polars want. A field with line breaks makes them take more lines."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(islice(rows, count))
    except csv.Error as error:
        raise BadInput(f"The quotes do not pair up at or before line {done + rows.line_num}: {error}.") from None
    return text.getvalue()
