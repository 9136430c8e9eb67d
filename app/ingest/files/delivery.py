"""All that was sent: the tables of a file or an archive, and the GPX tracks that came with them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from app.ingest.files import track
from app.ingest.files.tables import Table, Unpacker, Unrecognised, naming


@dataclass
class Delivery:
    unpacker: Unpacker
    files: list[tuple[str, Path]]  # without the tracks
    track: pl.DataFrame | None
    passed_over: list[Unrecognised] = field(default_factory=list)

    @classmethod
    def of(cls, paths: list[Path], name: str, unpacker: Unpacker) -> "Delivery":
        """`name` is that of the first path."""
        with naming(name):
            for path in paths:
                unpacker.unpack(path, name if path is paths[0] else path.name)
        files, tracks = [], []
        for own, path in unpacker.files:
            with naming(own):
                if track.is_track(path):
                    tracks.append(track.read(path))
                else:
                    files.append((own, path))
        if tracks and not files:
            raise Unrecognised("A GPX track holds no measurements. Give it with --track, beside the instrument's log.")
        return cls(unpacker, files, pl.concat(tracks) if tracks else None)

    def tables(self) -> Iterator[Table]:
        """Only the part that the unpacker was asked for, if any. A file that holds no table is passed over."""
        wanted, parts, is_found = self.unpacker.part, [], False
        for name, path in self.files:
            try:
                with naming(name):
                    found = list(self.unpacker.tables(path, name))
            except Unrecognised as fault:
                self.passed_over.append(fault)
                continue
            for table in found:
                parts.append(table.part)
                if wanted is None or table.is_called(wanted):
                    is_found = True
                    yield table
        if parts and not is_found:
            self.passed_over.append(
                Unrecognised(f"It has no table {wanted!r}, but {', '.join(map(repr, parts))[:300]}.")
            )
