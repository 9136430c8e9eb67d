"""Corridors, their nodes, hot spots and features."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import shapely
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, field_validator
from shapely.geometry import mapping
from starlette.concurrency import run_in_threadpool

from app.api import computing, downloads
from app.api.access import Reader, Writer
from app.api.calls import transact
from app.api.corridors import PREFIX, ComputedCorridor, CorridorName, CorridorView, ReadCorridor, WriteCorridor, span_s
from app.corridor import segments
from app.corridor.nodes import Nodes
from app.corridor.steps import DAY_S, instant
from app.errors import BadInput, NoData
from app.formats import corridor as formats
from app.formats import metadata
from app.formats.geojson import MEDIA_TYPE
from app.geo import geojson
from app.recipes.kinds import RankingRecipe, SurveyRecipe
from app.store import corridor_models, corridor_schedule, corridors, runs
from app.store.corridors import CorridorDefinition
from app.store.database import Db
from app.store.regions import Region
from app.time.clock import rfc3339

router = APIRouter(prefix=PREFIX, tags=["Corridors"])

GEOJSON = downloads.documented(MEDIA_TYPE, "A feature per node.") | computing.MAY_WAIT
Since = Annotated[str | None, Query(description="RFC 3339. By default, the first fix.")]
Before = Annotated[str | None, Query(description="RFC 3339, not included. By default, after the last fix.")]
Discard = Annotated[
    bool, Query(description="Deletes the models and forecasts, if the models cannot serve the settings.")
]


class CorridorIn(BaseModel, extra="forbid", allow_inf_nan=False):
    pollutant: Literal["pm10", "pm25", "no2", "o3"] = Field(
        default=corridors.DEFAULT_POLLUTANT, description="The traces' column that is forecast."
    )
    route: dict[str, Any] | None = Field(
        default=None,
        description="GeoJSON with one line or many pieces. Without one, the nodes come from the traces.",
        examples=[{"type": "LineString", "coordinates": [[10.87, 48.36], [10.92, 48.36]]}],
    )
    segment_m: float = Field(default=200, ge=20, le=20_000)
    step: timedelta = Field(
        default=timedelta(hours=1),
        ge=timedelta(minutes=5),
        le=timedelta(hours=3),
        description="ISO 8601, in whole minutes that divide a day.",
        examples=["PT1H"],
    )
    horizon: int = Field(default=6, ge=1, le=corridors.HORIZON, description="Steps in a forecast.")
    binned: bool = Field(default=False, description="The traces are means at fixed places: none is parked or jumps.")
    public_only: bool = Field(default=False, description="Leaves out private devices, also for those who may see them.")

    @field_validator("step")
    @classmethod
    def _fits_the_clock(cls, step: timedelta) -> timedelta:
        if step % timedelta(minutes=1) or timedelta(seconds=DAY_S) % step:
            raise ValueError("a step must be whole minutes and divide a day, as PT5M, PT15M, PT1H and PT3H do")
        return step


class CorridorSummary(BaseModel):
    name: str
    pollutant: str
    segment_m: float
    step: timedelta
    horizon: int
    binned: bool
    public_only: bool
    model: str = Field(description="`simple`, or the live trained version.", examples=["sa-gnn-lora-1"])
    latest_issue: datetime | None = Field(description="What `latest` means for a forecast; null without traces.")


class CorridorOut(CorridorSummary):
    route: dict[str, Any] | None


class RankedFeature(BaseModel):
    feature: str
    pearson: float
    spearman: float
    grey: float = Field(description="The grey relational grade, with ρ = 0.5.")
    pairs: int = Field(description="The node-steps at which both the feature and the pollutant are known.")


@router.get("")
async def list_corridors(view: Reader) -> list[CorridorSummary]:
    """The region's corridors."""
    return await transact(
        lambda db: [_summary(db, CorridorView.of(db, view, each)) for each in corridors.listed(db, view.region.id)]
    )


@router.put("/{corridor}", responses={201: {"model": CorridorOut, "description": "Created."}})
async def put_corridor(
    view: Writer,
    corridor: CorridorName,
    response: Response,
    body: CorridorIn | None = None,
    discard_models: Discard = False,
) -> CorridorOut:
    """Creates a corridor, or changes its settings. Those that its trained models cannot serve are refused with 409."""
    definition = await run_in_threadpool(_define, view.region, corridor, body or CorridorIn())
    stored, created = await transact(corridors.put, view.region, definition, discard_models)
    response.status_code = 201 if created else 200
    return await get_corridor(await transact(CorridorView.of, view, stored))


@router.get("/{corridor}")
async def get_corridor(named: ReadCorridor) -> CorridorOut:
    """A corridor's settings and route."""
    summary, route = await transact(_summary, named), named.corridor.route
    return CorridorOut(**dict(summary), route=mapping(route) if route else None)


@router.delete("/{corridor}", status_code=204)
async def delete_corridor(named: WriteCorridor) -> None:
    """Deletes a corridor with its models, forecasts and evaluations. The traces stay."""
    await transact(corridors.delete, named.corridor)


@router.get("/{corridor}/nodes.geojson", response_class=Response, responses=GEOJSON)
async def nodes_as_geojson(named: ComputedCorridor, start: Since = None, end: Before = None) -> Response:
    """The nodes that a period's fixes give, with their regime, mean and excess. `fixes` counts the fixes by flag."""
    return await _survey(named, start, end, hot_only=False)


@router.get("/{corridor}/hotspots.geojson", response_class=Response, responses=GEOJSON)
async def hot_spots_as_geojson(named: ComputedCorridor, start: Since = None, end: Before = None) -> Response:
    """The nodes that are clearly dirtier than the others at the same times, worst first."""
    return await _survey(named, start, end, hot_only=True)


@router.get("/{corridor}/features", responses=computing.MAY_WAIT)
async def rank_features(named: ComputedCorridor) -> list[RankedFeature]:
    """The features that the corridor has, by how closely they go with its pollutant."""
    recipe = RankingRecipe(named.view.region.id, named.corridor.id, public=named.audience.public)
    run = await computing.resolve(named.view, recipe)
    return [RankedFeature(**row) for row in run.details["features"]]


async def _survey(named: CorridorView, start: str | None, end: str | None, hot_only: bool) -> Response:
    view = named.view
    period = span_s(start, end, view.region.clock)
    recipe = SurveyRecipe(view.region.id, named.corridor.id, *period, public=named.audience.public)
    run = await computing.resolve(view, recipe)
    parts, provenance = await transact(runs.parts, run.id), computing.provenance(view.region, run)

    def render() -> bytes:
        nodes = Nodes.from_arrays(parts["nodes"])
        table = formats.survey_table(nodes, parts["columns"])
        if hot_only:
            table = table.filter("hot_spot").sort(f"{named.corridor.pollutant}_excess", descending=True)
        about = {"corridor": named.corridor.name, "start": rfc3339(run.start), "end": rfc3339(run.end), **run.details}
        return formats.to_geojson(table, nodes.shapes, about | metadata.of_provenance(provenance))

    headers = named.headers(provenance, recipe.public)
    return await downloads.download(view.request, headers, MEDIA_TYPE, render, compress=True)


def _define(region: Region, name: str, body: CorridorIn) -> CorridorDefinition:
    route = None
    if body.route is not None:
        lines = [part for part in geojson.parts(body.route, "route") if isinstance(part, shapely.LineString)]
        if not (route := shapely.MultiLineString([line for line in lines if not line.is_empty])):
            raise BadInput("route has no LineString or MultiLineString.")
    step_s = int(body.step.total_seconds())
    definition = CorridorDefinition(
        name, route, body.segment_m, step_s, body.horizon, body.binned, body.public_only, body.pollutant
    )
    if route:
        segments.cut(route, region.grid, body.segment_m, definition.node_limit)
    return definition


def _summary(db: Db, named: CorridorView) -> CorridorSummary:
    region, corridor, audience = named.view.region, named.corridor, named.audience
    try:
        latest = instant(corridor_schedule.latest_issue_s(db, region, corridor, audience, datetime.now(UTC)))
    except NoData:
        latest = None
    return CorridorSummary(
        **vars(corridor),
        step=timedelta(seconds=corridor.step_s),
        model=corridor_models.label(next(iter(corridor_models.usable(db, corridor, audience.public)), None)),
        latest_issue=latest,
    )
