"""Tidy rows wait here, on disk once there are many, and come back in order of time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import polars as pl

from app.errors import TooLarge

PART_ROWS = 100_000
UNTIMED_ROWS = 500_000
# Small groups of sorted rows let a part be read without the rest.
GROUP_ROWS = 10_000
FILES_PER_PART = 30


@dataclass
class Spool:
    """Rows with a column `hour` are split between whole hours; others stay in one part."""

    folder: Path
    _waiting: list[pl.DataFrame] = field(default_factory=list)
    _waiting_rows: int = 0
    _files: list[Path] = field(default_factory=list)

    def add(self, rows: pl.DataFrame) -> None:
        self._waiting.append(rows)
        self._waiting_rows += rows.height
        if "hour" not in rows.columns and self._waiting_rows > UNTIMED_ROWS:
            raise TooLarge(f"A list of stations is limited to {UNTIMED_ROWS:,} rows.")
        if "hour" in rows.columns and self._waiting_rows >= PART_ROWS:
            self._files.append(self.folder / f"{uuid4().hex}.parquet")
            rows = pl.concat(self._waiting, how="diagonal_relaxed").sort("hour")
            rows.write_parquet(self._files[-1], compression="lz4", row_group_size=GROUP_ROWS)
            self._waiting, self._waiting_rows = [], 0

    def _scan(self) -> pl.LazyFrame:
        frames = [*map(pl.scan_parquet, self._files), *(frame.lazy() for frame in self._waiting)]
        return pl.concat(frames, how="diagonal_relaxed")

    def parts(self) -> Iterator[pl.DataFrame]:
        if not self._files:
            yield pl.concat(self._waiting, how="diagonal_relaxed")
            return
        hours = self._scan().group_by("hour").len().sort("hour").collect(engine="streaming")
        parts = hours.select("hour", part=pl.col("len").cum_sum() // PART_ROWS)
        # A load reads at least one group of rows from every file, so with many files it takes several parts.
        per_load = 1 + len(self._files) // FILES_PER_PART
        for _, load in parts.group_by(pl.col("part") // per_load, maintain_order=True):
            rows = self._scan().filter(_within(load)).collect()
            for part in load.partition_by("part"):
                yield rows.filter(_within(part))


def _within(hours: pl.DataFrame) -> pl.Expr:
    return pl.col("hour").is_between(hours["hour"][0], hours["hour"][-1])
