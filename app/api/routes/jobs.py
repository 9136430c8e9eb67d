"""Jobs."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response

from app.api import computing, tracks
from app.api.access import Anyone, Caller, KeyedReader, Writer
from app.api.calls import transact
from app.api.computing import JobStatus
from app.api.current import End, Start
from app.errors import NotFound, Unauthorized
from app.recipes.kinds import BackfillRecipe, RefreshRecipe
from app.store import jobs, regions, windows
from app.store.jobs import Job
from app.time.clock import parse_span

router = APIRouter(prefix="/v1", tags=["Jobs"])


@router.get("/jobs/{job_id}")
async def get_job(job_id: UUID, caller: Anyone) -> JobStatus:
    """A job's state. Jobs are kept for a week after they end."""
    return JobStatus.of(await _visible(job_id, caller))


@router.delete("/jobs/{job_id}")
async def cancel_job(job_id: UUID, caller: Anyone) -> JobStatus:
    """Stops a job and the parts that nothing else needs. It ends as `failed`, and whoever waits for it gets 409.

    A job is shared by all who ask for the same, so this needs write rights. One that has ended stays as it is.
    """
    caller.require("write", caller.region_id)
    caller.require("write", (await _visible(job_id, caller)).region_id)
    await transact(jobs.cancel, job_id)
    return JobStatus.of(await transact(jobs.get, job_id))


@router.get("/regions/{region}/jobs")
async def list_jobs(view: KeyedReader, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[JobStatus]:
    """The region's jobs, newest first."""
    recent = await transact(jobs.recent, view.region.id, limit)
    return [JobStatus.of(seen) for job in recent if (seen := tracks.job_as_seen(view.caller, job))]


@router.post("/regions/{region}/backfills", status_code=202, response_model=JobStatus)
async def start_backfill(view: Writer, start: Start, end: End) -> Response:
    """Computes the hourly fields of a period ahead of need, as one job that all workers share."""
    hours = view.region.clock.hours_between(*parse_span(start, end, view.region.clock))
    await transact(windows.require_readings, view.region, hours)
    return await computing.start(view, BackfillRecipe(view.region.id, hours.start, hours.stop, background=True))


@router.post("/regions/{region}/refreshes", status_code=202, response_model=JobStatus)
async def start_refresh(view: Writer) -> Response:
    """Runs the hourly refresh now."""
    return await computing.start(view, RefreshRecipe(view.region.id))


async def _visible(job_id: UUID, caller: Caller) -> Job:
    job = (found := await transact(jobs.find, job_id)) and tracks.job_as_seen(caller, found)
    if job is None or not caller.sees(await transact(regions.get, job.region_id)):
        raise NotFound(f"There is no job {job_id}.") if caller.rights else Unauthorized("This needs a key.")
    return job
