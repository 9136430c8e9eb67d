"""A corridor's forecasts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

import polars as pl
from cachetools import LRUCache
from fastapi import APIRouter, Depends, Path, Query, Response

from app.api import computing, downloads, tracks
from app.api.access import View
from app.api.calls import transact
from app.api.corridors import BY_DEFAULT, DEFAULT_THRESHOLDS, PREFIX, ComputedCorridor, CorridorView, ReadCorridor
from app.api.map_parameters import Column, Row, RunId, Zoom, tile_at
from app.errors import BadInput, NotFound
from app.formats import cog, geojson, metadata, sheet, vector_tiles
from app.formats import corridor as formats
from app.formats.corridor import StoredForecast
from app.recipes.kinds import ForecastRecipe
from app.store import corridor_schedule, runs
from app.store.runs import Run
from app.time.clock import parse_instant, rfc3339

router = APIRouter(prefix=PREFIX + "/{corridor}", tags=["Corridors"], default_response_class=Response)

Issued = Annotated[
    str, Path(description="`latest`, or an RFC 3339 time inside the forecast's first step.", examples=["latest"])
]
Threshold = Annotated[float | None, Query(ge=0, lt=1e5, description=f"In µg/m³, for the exceedance. {BY_DEFAULT}")]
Lead = Annotated[int | None, Query(ge=1, description="Only this step, counted from 1. A COG or tile has the first.")]

_forecasts: LRUCache[UUID, StoredForecast] = LRUCache(32)


@dataclass(frozen=True)
class IssuedForecast:
    view: View
    forecast: StoredForecast
    members: dict[str, Any]  # what every format says of the whole
    headers: dict[str, str]
    lead: int | None

    def table(self, default_lead: int | None = None) -> pl.DataFrame:
        return self.forecast.table(self.members["threshold"], self.lead or default_lead)

    async def answer(self, media_type: str, render: Callable[[], bytes]) -> Response:
        compress = media_type != cog.MEDIA_TYPE
        return await downloads.download(self.view.request, self.headers, media_type, render, compress)


async def _by_time(
    named: ComputedCorridor, issued: Issued, threshold: Threshold = None, lead: Lead = None
) -> IssuedForecast:
    view, corridor, audience = named.view, named.corridor, named.audience
    if issued == "latest":
        issued_s = await transact(corridor_schedule.latest_issue_s, view.region, corridor, audience, datetime.now(UTC))
    else:
        issued_s = corridor.steps(view.region).start_of(parse_instant(issued, view.region.clock, "issued").timestamp())
    run = await computing.resolve(view, ForecastRecipe(view.region.id, corridor.id, issued_s, public=audience.public))
    return await _opened(named, run, threshold, lead)


async def _by_run(named: ReadCorridor, run: RunId, threshold: Threshold = None, lead: Lead = None) -> IssuedForecast:
    """It is never marked stale. Nor is it cached for good, since deleting a device must take it back."""
    found = await tracks.stored_run(named.view, run)
    if found.kind != ForecastRecipe.job_kind or found.params["corridor"] != named.corridor.id:
        raise NotFound(f"Run {run} is not a forecast of the corridor {named.corridor.name!r}.")
    return await _opened(named, replace(found, stale=False), threshold, lead)


async def _opened(named: CorridorView, run: Run, threshold: float | None, lead: int | None) -> IssuedForecast:
    view, edges_s = named.view, run.details["edges_s"]
    if lead and lead >= len(edges_s):
        raise BadInput(f"lead {lead} is past the forecast's horizon of {len(edges_s) - 1} steps.")
    if (forecast := _forecasts.get(run.id)) is None:
        forecast = _forecasts[run.id] = StoredForecast(await transact(runs.parts, run.id), edges_s)

    provenance, in_sample = computing.provenance(view.region, run), run.details["in_sample"]
    about = {
        "corridor": named.corridor.name,
        "issued": rfc3339(run.start),
        "in_sample": in_sample,
        "pollutant": forecast.pollutant,
        "threshold": DEFAULT_THRESHOLDS[forecast.pollutant] if threshold is None else threshold,
    }
    headers = named.headers(provenance, tracks.is_public(run)) | {"Airgrid-In-Sample": str(in_sample).lower()}
    return IssuedForecast(view, forecast, about | metadata.of_provenance(provenance), headers, lead)


def _documented(media_type: str, description: str) -> downloads.Responses:
    return downloads.documented(media_type, description) | computing.MAY_WAIT


def _offer(path: str, found: Any) -> None:
    """Every format of the forecast that the dependency `found` gives."""

    @router.get(f"{path}.geojson", responses=_documented(geojson.MEDIA_TYPE, "A feature per node and step."))
    @router.head(f"{path}.geojson", include_in_schema=False)
    async def forecast_as_geojson(
        issue: IssuedForecast = found,
        geometry: Annotated[Literal["lines", "points"], Query(description="Only a route has lines.")] = "lines",
    ) -> Response:
        """The steps from `issued` on, made only from earlier data.

        `in_sample` is true if all the corridor's models were trained on later data. Without any, `model` is `simple`.
        """
        nodes = issue.forecast.nodes

        def render() -> bytes:
            return formats.to_geojson(
                issue.table(), nodes.shapes if geometry == "lines" else nodes.centres, issue.members
            )

        return await issue.answer(geojson.MEDIA_TYPE, render)

    @router.get(f"{path}.csv", responses=_documented(sheet.MEDIA_TYPE, "A row per node and step."))
    async def forecast_as_csv(issue: IssuedForecast = found) -> Response:
        """The same as a table."""
        return await issue.answer(sheet.MEDIA_TYPE, lambda: formats.to_csv(issue.table(), issue.members))

    @router.get(f"{path}.tif", responses=_documented(cog.MEDIA_TYPE, "A named band per layer, NaN off the corridor."))
    @router.head(f"{path}.tif", include_in_schema=False)
    async def forecast_as_cog(issue: IssuedForecast = found) -> Response:
        """One step as a Cloud Optimized GeoTIFF. Its first two bands are the mean and the standard deviation."""
        nodes = issue.forecast.nodes
        return await issue.answer(cog.MEDIA_TYPE, lambda: formats.to_cog(nodes, issue.table(1), issue.members))

    @router.get(f"{path}/{{z}}/{{x}}/{{y}}.mvt", responses=_documented(vector_tiles.MEDIA_TYPE, "The layer `nodes`."))
    async def forecast_as_tile(z: Zoom, x: Column, y: Row, issue: IssuedForecast = found) -> Response:
        """One step as a Mapbox Vector Tile. A feature's id is its node."""
        tile = tile_at(z, x, y)
        return await issue.answer(
            vector_tiles.MEDIA_TYPE, lambda: formats.to_tile(issue.forecast, issue.table(1), tile)
        )


_offer("/forecasts/{issued}", Depends(_by_time))
_offer("/runs/{run}/forecast", Depends(_by_run))
