"""The corridor that a request's path names, and how much of it the caller may see."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path

from app.api import answers, tracks
from app.api.access import NAME_PATTERN, Reader, View, Writer
from app.api.calls import transact
from app.formats.field import Provenance
from app.store import corridor_models, corridors
from app.store.corridors import Corridor
from app.store.database import Db
from app.store.devices import Audience
from app.time.clock import Clock, parse_span

PREFIX = "/v1/regions/{region}/corridors"
# In µg/m³. The gases' are the EU's for an hour: the limit of NO2, and ozone's information threshold.
DEFAULT_THRESHOLDS = {"pm10": 150, "pm25": 75, "no2": 200, "o3": 180}
BY_DEFAULT = "By default " + ", ".join(f"{value} for `{name}`" for name, value in DEFAULT_THRESHOLDS.items()) + "."
CorridorName = Annotated[str, Path(pattern=NAME_PATTERN, description="The corridor's name.", examples=["avenue"])]


@dataclass(frozen=True)
class CorridorView:
    view: View
    corridor: Corridor
    audience: Audience

    @classmethod
    def of(cls, db: Db, view: View, corridor: Corridor) -> "CorridorView":
        if view.caller.sees_private(view.region.id):
            return cls(view, corridor, corridor_models.audience_of_writers(db, corridor))
        return cls(view, corridor, Audience(view.region.id, public=True))

    def headers(self, provenance: Provenance, public: bool) -> dict[str, str]:
        """For a run, which no shared cache may keep unless it is `public`."""
        return answers.run_headers(self.view, provenance) | ({} if public else {"Cache-Control": "private, no-cache"})


async def _for_reading(view: Reader, corridor: CorridorName) -> CorridorView:
    return await transact(lambda db: CorridorView.of(db, view, corridors.find(db, view.region.id, corridor)))


async def _for_computing(view: Reader, corridor: CorridorName) -> CorridorView:
    named = await _for_reading(view, corridor)
    await tracks.require_something_to_show(view)
    return named


async def _for_writing(view: Writer, corridor: CorridorName) -> CorridorView:
    return await _for_reading(view, corridor)


ReadCorridor = Annotated[CorridorView, Depends(_for_reading)]
ComputedCorridor = Annotated[CorridorView, Depends(_for_computing)]  # for what is made from traces
WriteCorridor = Annotated[CorridorView, Depends(_for_writing)]


def span_s(start: str | None, end: str | None, clock: Clock) -> tuple[float | None, float | None]:
    first, last = parse_span(start, end, clock)
    return first.timestamp() if first else None, last.timestamp() if last else None
