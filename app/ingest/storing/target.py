"""Where an upload goes, and the account of what it has changed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from app.ingest.intake import Intake
from app.ingest.kinds import Kind
from app.ingest.report import Report
from app.store.bulk import Written
from app.store.database import Db
from app.store.regions import Region
from app.time.clock import HOUR


@dataclass
class Target:
    db: Db
    region: Region
    intake: Intake
    polled: bool  # the rows come from a feed, and so give way to whatever a person has done
    touched: dict[Kind, set[datetime]] = field(default_factory=lambda: defaultdict(set))
    with_means: set[int] = field(default_factory=set)  # stations
    reporting: set[str] = field(default_factory=set)  # the file's names for the region's own stations
    strangers: set[str] = field(default_factory=set)  # the columns of stations that the region does not have
    has_hours: bool = False
    withdraws: bool = False  # its flags have withdrawn a value, now or when it was sent before
    devices: set[str] = field(default_factory=set)
    pollutants: set[str] = field(default_factory=set)

    @property
    def report(self) -> Report:
        return self.intake.report

    @property
    def has_result(self) -> bool:
        report = self.report
        return any((report.inserted, report.updated, report.unchanged, report.outranked, self.withdraws))

    def count(self, rows: int, written: Written) -> None:
        self.report.inserted += written.inserted
        self.report.updated += written.updated
        self.report.unchanged += max(0, rows - written.inserted - written.updated)


def spans(hours: Iterable[datetime], margin: timedelta = timedelta()) -> list[tuple[datetime, datetime]]:
    """Hours, given by their starts, with a margin on both sides and neighbours joined."""
    joined: list[tuple[datetime, datetime]] = []
    for hour in sorted(hours):
        start = hour - margin
        first = joined.pop()[0] if joined and joined[-1][1] >= start else start
        joined.append((first, hour + HOUR + margin))
    return joined
