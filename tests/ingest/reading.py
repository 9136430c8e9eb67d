"""Reading a text as `airgrid convert` does, but in this process."""

import tempfile
from datetime import datetime
from pathlib import Path

import polars as pl

from app.ingest import export, reader
from app.ingest.options import Options


def convert(content, kind=None, tracks=(), **options):
    """The tidy rows and the report of a text, bytes or a path."""
    with tempfile.TemporaryDirectory() as folder:
        path = content if isinstance(content, Path) else Path(folder, "file")
        if not isinstance(content, Path):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        given = Options(**{"filename": path.name} | options)
        with reader.read([path, *tracks], given, kind, given.minute) as intake:
            parts = list(export.tidy(intake, export.main_kind(intake)))
    return pl.concat(parts) if parts else pl.DataFrame(), intake.report.finished()


def readings(content, **options):
    """Station, time, pollutant and value of each row."""
    rows, _ = convert(content, **options)
    times = pl.col("time").dt.to_string("%Y-%m-%d %H:%M")
    return rows.select("station_id", times, "pollutant", pl.col("value").round(3)).rows()


def utc(text):
    return datetime.fromisoformat(f"{text}Z")
