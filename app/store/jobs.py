"""Jobs as rows. A worker holds a job under a short lease, so the job of a dead worker returns by itself."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal
from uuid import UUID, uuid4

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app import errors, limits
from app.recipes.kinds import TileRecipe
from app.recipes.recipe import Queue, Recipe
from app.store.database import Db, Query
from app.store.tables import jobs, regions

LEASE = timedelta(seconds=15)
ATTEMPTS = 3
ANONYMOUS = "anonymous"
SCHEDULER = "scheduler"

_OPEN = jobs.c.ended_at.is_(None)
_ABANDONED = _OPEN & (jobs.c.status == "running") & (jobs.c.leased_until < sa.func.now())
_part = jobs.alias("part")
_OPEN_PART = _part.c.ended_at.is_(None) & (_part.c.id == sa.any_(jobs.c.waits_for))
_READY = _OPEN & (jobs.c.status == "queued") & ~sa.exists().where(_OPEN_PART)
_AT_WORK = _OPEN & (jobs.c.status == "running") & ~_ABANDONED
_ENDED: dict[str, Any] = {"ended_at": sa.func.now(), "lease": None, "attachment": None}
CANCELLED = jobs.c.error_kind.is_not_distinct_from(errors.Cancelled.__name__)


@dataclass(frozen=True)
class Job:
    id: UUID
    region_id: int
    kind: str
    params: Mapping[str, Any]
    key: str
    queue: str
    requester: str
    revision: int
    status: Literal["queued", "running", "done", "failed"]
    progress: float
    attempts: int
    waits_for: list[UUID]
    lease: UUID | None
    result: Mapping[str, Any] | None
    error: str | None
    error_kind: str | None
    created_at: datetime
    ended_at: datetime | None

    @property
    def cancelled(self) -> bool:
        return self.error_kind == errors.Cancelled.__name__

    def failure(self) -> errors.AirgridError:
        """The error with which the job failed."""
        return getattr(errors, self.error_kind or "", errors.AirgridError)(self.error)


_COLUMNS = [jobs.c[column.name] for column in fields(Job)]


def submit(db: Db, recipe: Recipe, requester: str, part: bool = False) -> UUID:
    """Queues a job, or joins the open one with the same recipe."""
    priority = 1 if requester == SCHEDULER else 2 * part + 3 * (requester == ANONYMOUS)
    revision = sa.select(regions.c.revision).where(regions.c.id == recipe.region_id).scalar_subquery()
    job_id = uuid4()
    new = insert(jobs).values(
        {"id": job_id, "region_id": recipe.region_id, "kind": recipe.job_kind, "params": recipe.params}
        | {"key": recipe.key, "queue": recipe.queue, "priority": priority, "requester": requester, "part": part}
        | {"revision": sa.func.coalesce(revision, 0), "attachment": recipe.attachment}
    )
    # Whoever waits for a map must not wait for the backfill that happens to include it.
    queue = recipe.queue if recipe.queue == Queue.MAPS else jobs.c.queue
    hurried = {"priority": sa.func.least(jobs.c.priority, priority), "queue": queue}
    # A part that somebody asks for by itself must outlive the cancelling of its whole.
    wanted = hurried | {"part": jobs.c.part & sa.literal(part)}
    joined = new.on_conflict_do_update(index_elements=[jobs.c.key], index_where=_OPEN, set_=wanted)
    found = db.execute(joined.returning(jobs.c.id)).scalar_one()
    if found == job_id and not part and requester != SCHEDULER:
        _check_share(db, recipe, requester)
    return found


def find(db: Db, job_id: UUID) -> Job | None:
    return next(iter(_reported(db, _by_id(), job=job_id)), None)


def get(db: Db, job_id: UUID) -> Job:
    if (job := find(db, job_id)) is None:
        raise errors.NotFound("The region was deleted meanwhile.")
    return job


def attachment(db: Db, job_id: UUID) -> bytes:
    if (found := db.scalar(sa.select(jobs.c.attachment).where(jobs.c.id == job_id))) is None:
        raise errors.Cancelled("The job ended meanwhile.")
    return found


def recent(db: Db, region_id: int, limit: int, kind: str | None = None) -> list[Job]:
    """Newest first, without the parts of larger jobs."""
    query = _select().where(jobs.c.region_id == region_id, ~jobs.c.part)
    if kind:
        query = query.where(jobs.c.kind == kind)
    return _reported(db, query.order_by(jobs.c.created_at.desc()).limit(limit))


def first_failed(db: Db, job_ids: Collection[UUID]) -> Job | None:
    """A cancelled one only if no other failed."""
    failed = sa.select(*_COLUMNS).where(jobs.c.id.in_(job_ids), jobs.c.status == "failed")
    row = db.execute(failed.order_by(CANCELLED).limit(1)).first()
    return Job(*row) if row else None


def open_counts(db: Db) -> dict[str, int]:
    counts = db.execute(sa.select(jobs.c.queue, sa.func.count()).where(_OPEN).group_by(jobs.c.queue))
    return {**dict.fromkeys(map(str, Queue), 0), **{row[0]: row[1] for row in counts}}


def waiting_queues(db: Db) -> set[str]:
    """The queues with a job that could start now."""
    return set(db.scalars(sa.select(jobs.c.queue).where(_READY | _ABANDONED).distinct()))


def has_unserved_region(db: Db, queue: str) -> bool:
    """Whether a job could start whose region has none running in this queue."""
    served = sa.select(jobs.c.region_id).where(jobs.c.queue == queue, _AT_WORK).correlate(None)
    waiting = sa.exists().where(jobs.c.queue == queue, _READY | _ABANDONED, jobs.c.region_id.not_in(served))
    return db.execute(sa.select(waiting)).scalar_one()


def claim(db: Db, queue: str, only_unserved: bool = False) -> Job | None:
    """Regions take turns, so that a job waits for at most one more of each other region's.

    Those with the fewest jobs running go first. Among them, a job whose region has had a turn since it was asked for
    yields to the others, and such regions go round. Priority and age decide the rest.
    """
    give_up, first = _claiming(queue, only_unserved)
    db.execute(give_up)
    job_id = db.scalar(first)
    if job_id is None:
        return None
    start = sa.update(jobs).where(jobs.c.id == job_id).returning(*_COLUMNS)
    leased = {"lease": uuid4(), "leased_until": sa.func.now() + LEASE}
    return Job(*db.execute(start.values(status="running", attempts=jobs.c.attempts + 1, **leased)).one())


def cancel(db: Db, job_id: UUID) -> None:
    _stop(db, jobs.c.id == job_id, errors.Cancelled("The job was cancelled. Asking again starts it anew."))


def abandon(db: Db, region_id: int, what: str, **params: Any) -> None:
    """Stops the region's jobs that have these parameters, since what they name is gone."""
    same = (jobs.c.params[name] == sa.literal(value, jobs.c.params.type) for name, value in params.items())
    _stop(db, sa.and_(jobs.c.region_id == region_id, *same), errors.NotFound(f"{what} meanwhile."))


def restart(db: Db, region_id: int, kinds: Collection[str], recalled: str | None = None) -> None:
    """The open jobs of these kinds start again, on what is stored now.

    So do those with the parameter that is `recalled`, and of those the ended ones go. Call it before dealing with runs:
    a job that is just ending has then either stored its run, or never will.
    """
    own, is_recalled = jobs.c.region_id == region_id, jobs.c.params.has_key(recalled) if recalled else sa.false()
    again = sa.update(jobs).values(status="queued", lease=None, attempts=0, progress=0)
    db.execute(again.where(own, _OPEN, jobs.c.kind.in_(kinds) | is_recalled))
    db.execute(sa.delete(jobs).where(own, ~_OPEN, is_recalled))


@cache
def _claiming(queue: str, only_unserved: bool) -> tuple[sa.Update, Query]:
    """Kept, since building them takes longer than running them."""
    reason = f"Its worker died {ATTEMPTS} times: the job crashes it, runs out of memory or passes its time limit."
    hopeless = sa.update(jobs).where(_ABANDONED, jobs.c.attempts >= ATTEMPTS)
    turns = _turns(queue)
    last_turn = sa.case((turns.c.last_end > jobs.c.created_at, turns.c.last_end))
    first = (
        sa.select(jobs.c.id)
        .join(turns, turns.c.region_id == jobs.c.region_id)
        .where(jobs.c.queue == queue, _READY | _ABANDONED, turns.c.running == 0 if only_unserved else sa.true())
        .order_by(turns.c.running, last_turn.nulls_first(), jobs.c.priority, jobs.c.created_at)
        .limit(1)
        .with_for_update(skip_locked=True, of=jobs)
    )
    return hopeless.values(status="failed", error=reason, **_ENDED), first


def renew(db: Db, job: Job, progress: float) -> bool:
    """Like the four below, this does nothing and returns False if the job is no longer this worker's."""
    return _change(db, job, progress=progress, leased_until=sa.func.now() + LEASE)


def finish(db: Db, job: Job, result: Mapping[str, Any] | None) -> bool:
    return _change(db, job, status="done", progress=1, result=result, **_ENDED)


def fail(db: Db, job: Job, error: errors.AirgridError) -> bool:
    return _change(db, job, **_failed_with(error))


def retry(db: Db, job: Job) -> bool:
    return _change(db, job, status="queued", lease=None)


def postpone(db: Db, job: Job, parts: list[UUID]) -> bool:
    """Puts a job back until its parts have ended."""
    return _change(db, job, status="queued", lease=None, attempts=0, waits_for=parts)


def _change(db: Db, job: Job, **values: Any) -> bool:
    held = sa.update(jobs).where(jobs.c.id == job.id, jobs.c.lease == job.lease, _OPEN)
    return bool(db.execute(held.values(values)).rowcount)


def _failed_with(error: errors.AirgridError) -> dict[str, Any]:
    reason = {"error": str(error), "error_kind": type(error).__name__}
    return {"status": "failed", **_ENDED, **reason}


def _stop(db: Db, which: sa.ColumnElement[bool], error: errors.AirgridError) -> None:
    """Ends jobs, and those of their parts that no other job waits for. A worker notices when it renews its lease."""
    ended = db.scalars(sa.update(jobs).where(which, _OPEN).values(_failed_with(error)).returning(jobs.c.waits_for))
    if parts := [part for waits_for in ended for part in waits_for]:
        needed = sa.select(sa.func.unnest(jobs.c.waits_for)).where(_OPEN).correlate(None)
        unneeded = errors.Cancelled("The job that this was part of has ended.")
        _stop(
            db,
            (jobs.c.id == sa.any_(sa.literal(parts, jobs.c.waits_for.type))) & jobs.c.part & jobs.c.id.not_in(needed),
            unneeded,
        )


@cache
def _turns(queue: str) -> sa.CTE:
    """For each region with open jobs in the queue: how many are running, and when its last one ended."""
    earlier = jobs.alias("earlier")
    same = (earlier.c.region_id == jobs.c.region_id) & (earlier.c.queue == queue)
    last_end = sa.select(sa.func.max(earlier.c.ended_at)).where(same).scalar_subquery()
    turns = sa.select(jobs.c.region_id, sa.func.count().filter(_AT_WORK).label("running"), last_end.label("last_end"))
    return turns.where(jobs.c.queue == queue, _OPEN).group_by(jobs.c.region_id).cte().prefix_with("MATERIALIZED")


@cache
def _select() -> Query:
    parts_left = sa.select(sa.func.coalesce(sa.func.sum(1 - _part.c.progress), 0)).where(_OPEN_PART)
    return sa.select(*_COLUMNS, parts_left.scalar_subquery())


@cache
def _by_id() -> Query:
    return _select().where(jobs.c.id == sa.bindparam("job"))


def _reported(db: Db, query: Query, **parameters: Any) -> list[Job]:
    """To its requester, a job that waits for its parts is running, and as far along as they are."""
    found = []
    for *columns, parts_left in db.execute(query, parameters):
        job = Job(*columns)
        if job.waits_for and job.ended_at is None:
            job = replace(job, status="running", progress=0.99 * (1 - parts_left / len(job.waits_for)))
        found.append(job)
    return found


def _check_share(db: Db, recipe: Recipe, requester: str) -> None:
    # Requests that arrive together must be counted one after another.
    db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(requester))))
    theirs = sa.select(sa.func.count()).where(jobs.c.requester == requester, ~jobs.c.part)
    allowed = limits.QUEUED_JOBS_PER_KEY
    if requester == ANONYMOUS:
        theirs, allowed = theirs.where(jobs.c.region_id == recipe.region_id), limits.QUEUED_ANONYMOUS_JOBS
        # One look at a street map takes dozens of small jobs, which must not use up what other readers need.
        is_tile = recipe.job_kind == TileRecipe.job_kind
        alike = (jobs.c.kind == TileRecipe.job_kind) == is_tile
        this_hour = theirs.where(alike, jobs.c.created_at > sa.func.now() - timedelta(hours=1))
        hourly = limits.ANONYMOUS_TILES_PER_HOUR if is_tile else limits.ANONYMOUS_JOBS_PER_HOUR
        if db.execute(this_hour).scalar_one() > hourly:
            raise errors.Busy("Readers without a key have used this hour's computing. Stored maps are still served.")
    if db.execute(theirs.where(_OPEN)).scalar_one() > allowed:
        raise errors.Busy(f"You have {allowed} jobs in the queue, which is the limit. Ask again when some have ended.")
