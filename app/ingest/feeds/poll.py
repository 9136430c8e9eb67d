"""What a feed's `run` is handed."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import polars as pl
from pydantic import BaseModel

from app.errors import BadInput, TooLarge
from app.ingest import upload
from app.ingest.feeds.extent import Extent
from app.ingest.feeds.web import FeedFault, Web
from app.ingest.kinds import Kind
from app.ingest.options import Options
from app.ingest.rows.flags import FLAGGED
from app.ingest.storing.places import EARTH
from app.store import database, feeds, regions, stations
from app.store.feeds import Feed
from app.store.regions import Region
from app.store.stations import Station

# Publishers revise and flag values for a day or two.
OVERLAP = timedelta(hours=48)
# OpenAQ passes on many of the EEA's stations, at the same position but for its rounding.
TWIN_M = 100


@dataclass
class Poll:
    region: Region
    feed: Feed
    web: Web
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    share_done: float = 0.0
    changed: int = 0  # rows or features

    @cached_property
    def extent(self) -> Extent:
        return Extent(self.region.boundary, self.feed.margin_m)

    @cached_property
    def stations(self) -> dict[str, Station]:
        """The region's, before this poll stored any."""
        with database.transaction() as db:
            return {station.station_id: station for station in stations.listed(db, self.region.id)}

    @cached_property
    def _deleted(self) -> set[str]:
        with database.transaction() as db:
            return stations.deleted(db, self.region.id)

    def is_welcome(self, station_id: str, lon: float, lat: float, low_cost: bool = False) -> bool:
        """Not if it was deleted, nor a new monitor that another feed brings already: it would count twice."""
        if station_id in self._deleted or station_id in self.stations or low_cost:
            return station_id not in self._deleted
        rivals = (one for one in self.stations.values() if one.polled and not one.low_cost)
        theirs = (one for one in rivals if one.station_id.startswith("openaq-") != station_id.startswith("openaq-"))
        return all(EARTH.inv(lon, lat, one.lon, one.lat)[2] > TWIN_M for one in theirs)

    @property
    def history_start(self) -> datetime:
        return self.now - timedelta(days=self.feed.history_days)

    def each(self, parts: Mapping[str, Callable[[], None]]) -> None:
        """Reads stations or layers in turn. One that fails does not cost the others."""
        faults = []
        for done, (name, read) in enumerate(parts.items(), 1):
            try:
                read()
            except (FeedFault, BadInput, TooLarge) as fault:
                if self.web.ends_poll(fault):
                    raise
                faults.append(f"{name}: {fault}")
            self.share_done = done / len(parts)
        if faults:
            raise FeedFault(f"{len(faults)} of {len(parts)} could not be read. {faults[0]}")

    def cursor(self, key: str) -> datetime | None:
        """How far a part of the feed has been read."""
        return datetime.fromisoformat(self.feed.cursors[key]) if key in self.feed.cursors else None

    def resume_from(self, key: str) -> datetime:
        cursor = self.cursor(key)
        return cursor - OVERLAP if cursor else self.history_start

    def advance(self, key: str, to: datetime) -> None:
        """Call it after storing, so that a crash in between reads again rather than skips."""
        self.feed.cursors[key] = max(to, self.cursor(key) or to).isoformat()
        with database.transaction() as db:
            feeds.set_cursor(db, self.feed, key)

    def remember(self, memory: BaseModel) -> None:
        """For the next poll, as `feed.memory`. As with `advance`, call it after storing."""
        with database.transaction() as db:
            feeds.set_memory(db, self.feed, memory.model_dump(mode="json"))

    def store(
        self, table: bytes | list[dict[str, Any]] | pl.DataFrame, kind: Kind, options: Options | None = None
    ) -> None:
        if isinstance(table, list) and not table:
            return
        with tempfile.NamedTemporaryFile(prefix="airgrid-") as file:
            if isinstance(table, pl.DataFrame):
                table.write_parquet(file.name)
            else:
                file.write(table if isinstance(table, bytes) else orjson.dumps(table))
            file.flush()
            try:
                report = upload.store(self.region, Path(file.name), options or Options(), kind, polled=True)
            except BadInput:
                raise FeedFault(f"{self.web.title} sent {kind} that are not laid out as documented.") from None
        self.changed += report.inserted + report.updated + report.withdrawn
        faults = [cause for cause in report.causes if cause != FLAGGED]
        if faults and not (report.inserted or report.updated or report.unchanged):
            raise FeedFault(f"{self.web.title} sent no usable {kind}. {faults[0]}.")

    def credit(self, text: str) -> None:
        with database.transaction() as db:
            regions.credit(db, self.region.id, " ".join(text.split())[:500])
