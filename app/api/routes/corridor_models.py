"""Training, rolling back and evaluating a corridor's models."""

from dataclasses import replace
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from app.api import computing
from app.api.access import NAME_PATTERN, View, view_of
from app.api.calls import transact
from app.api.computing import JobStatus
from app.api.corridors import BY_DEFAULT, DEFAULT_THRESHOLDS, PREFIX, ReadCorridor, WriteCorridor, span_s
from app.api.routes.models import Choice
from app.recipes.kinds import CorridorEvaluationRecipe, CorridorTrainingRecipe
from app.store import corridor_models, corridors
from app.store.corridors import Corridor
from app.time.clock import parse_instant

router = APIRouter(prefix=PREFIX + "/{corridor}", tags=["Corridors"])

_NAME = NAME_PATTERN.strip("^$")


class CorridorTraining(BaseModel, extra="forbid"):
    until: str | None = Field(
        default=None, description="RFC 3339: only earlier steps are used.", examples=["2024-01-09T00:00:00Z"]
    )
    base: str | None = Field(
        default=None,
        pattern=f"^({_NAME}/)?{_NAME}$",
        description="`CORRIDOR` or `REGION/CORRIDOR`, whose model is adapted with LoRA. It may be this corridor.",
    )


class CorridorEvaluation(BaseModel, extra="forbid"):
    start: str | None = Field(default=None, description="RFC 3339. By default the last 30 % of the steps with fixes.")
    end: str | None = Field(default=None, description="RFC 3339, not included.")
    folds: int = Field(default=3, ge=1, le=10, description="A model is trained for each.")
    threshold: float | None = Field(
        default=None, ge=0, lt=1e5, description=f"In µg/m³, for CSI, POD and FAR. {BY_DEFAULT}"
    )


class CorridorModel(BaseModel):
    version: int
    name: str = Field(description="As forecasts give it.", examples=["sa-gnn-lora-1"])
    live: bool
    origin: Literal["trained", "adapted", "transferred"]
    trained_from: datetime
    trained_until: datetime
    created_at: datetime
    nodes: int
    regimes: int
    measured_steps: int
    validation: dict[str, float | None] | None = Field(
        default=None, description="The gate's errors of `this`, the `live` and the `simple` forecaster."
    )


@router.post("/models", status_code=202, response_model=JobStatus)
async def train_corridor_model(named: WriteCorridor, body: CorridorTraining | None = None) -> Response:
    """Trains a model as a job, or with `base` adapts one in seconds. It goes live if it passes the gate."""
    body = body or CorridorTraining()
    base = await _find_base(named.view, body.base) if body.base else None
    until_s = None if body.until is None else parse_instant(body.until, named.view.region.clock, "until").timestamp()
    recipe = CorridorTrainingRecipe(named.view.region.id, named.corridor.id, until_s)
    if base:
        recipe = replace(recipe, base=base.id, public_base=not named.view.caller.sees_private(base.region_id))
    return await computing.start(named.view, recipe)


@router.get("/models")
async def list_corridor_models(named: ReadCorridor) -> list[CorridorModel]:
    """Newest first. A forecast from before the end of the live one's data is made by an older one."""
    public = not named.view.caller.sees_private(named.view.region.id)
    known = await transact(corridor_models.listed, named.corridor, public)
    return [CorridorModel(**vars(version), **version.scores, name=corridor_models.label(version)) for version in known]


@router.put("/models/live")
async def choose_live_corridor_model(named: WriteCorridor, body: Choice) -> list[CorridorModel]:
    """Rolls back, or forward, to a version. With none, forecasts are simple ones and nothing is trained by itself."""
    await transact(corridor_models.set_live, named.corridor, body.version)
    return await list_corridor_models(named)


@router.post("/evaluations", status_code=202, response_model=JobStatus)
async def evaluate_corridor(named: WriteCorridor, body: CorridorEvaluation | None = None) -> Response:
    """Scores rolling-origin folds beside persistence, as a job whose result is the report and its `run`."""
    body = body or CorridorEvaluation()
    period = span_s(body.start, body.end, named.view.region.clock)
    threshold = DEFAULT_THRESHOLDS[named.corridor.pollutant] if body.threshold is None else body.threshold
    recipe = CorridorEvaluationRecipe(
        named.view.region.id, named.corridor.id, *period, body.folds, threshold, public=named.audience.public
    )
    return await computing.start(named.view, recipe)


async def _find_base(view: View, base: str) -> Corridor:
    region, _, name = base.rpartition("/")
    source = await view_of(view.request, region) if region else view
    return await transact(corridors.find, source.region.id, name)
