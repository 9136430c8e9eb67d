"""One job from claim to end."""

import importlib
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from app.errors import AirgridError, Conflict, NoData, Unavailable
from app.recipes import kinds
from app.store import database, jobs, regions, retention, runs, workers
from app.store.database import Db
from app.store.jobs import Job
from models.refusals import Refusal, TooLittleData
from worker import gpu
from worker.work import Outcome, PartsNeeded, Work

# A job that has lost its lease gets this long to notice, which spares its process and what that has cached.
GRACE_S = 1
SIDE_BY_SIDE = 2
# torch reports a failed allocation as a RuntimeError.
STARVED = re.compile("out of memory|allocate memory|not enough memory|bad_alloc|ALLOC_FAILED")

log = logging.getLogger(__name__)


class LeaseLost(Exception):
    """The job was cancelled, its inputs are gone, or another worker has it now."""


def work_once(queue: str, only_unserved: bool = False) -> bool:
    """Says whether there was a job."""
    with database.transaction() as db:
        job = jobs.claim(db, queue, only_unserved)
    if job is None:
        return False
    started = time.monotonic()
    ending = _attempt(job)
    log.info("job", extra={"job": job.id, "kind": job.kind, "ending": ending, "seconds": time.monotonic() - started})
    if ending == "GPU lost":
        os._exit(0)  # Only a new process gets a new context. The worker starts one in this one's place.
    return True


def _attempt(job: Job) -> str:
    try:
        with _leased(job) as progress:
            with database.snapshot() as db:
                region, recipe = regions.get(db, job.region_id), kinds.BY_NAME[job.kind](job.region_id, **job.params)
                region = replace(region, with_private=job.params.get("private", False))
                work = Work(job, db, region, progress, region.revision, recipe.method)
                outcome = importlib.import_module(f"worker.jobs.{job.kind}").run(work, recipe)
            with database.transaction() as db:
                _store(db, work, outcome)
        return "done"
    except LeaseLost:
        return "lost"
    except PartsNeeded as needed:
        with database.transaction() as db:
            # One order for all, so that two jobs with parts in common cannot deadlock.
            recipes = sorted(needed.recipes, key=lambda recipe: recipe.key)
            if not jobs.postpone(db, job, [jobs.submit(db, recipe, job.requester, part=True) for recipe in recipes]):
                db.rollback()
                return "lost"
        # Each job that ends wakes one worker, so parts run side by side only if more are woken now, or by a pulse.
        for part in recipes[1:SIDE_BY_SIDE]:
            workers.wake(part.queue)
        return "waiting"
    except Exception as error:
        return _give_up_or_retry(job, error)


def _store(db: Db, work: Work, outcome: Outcome) -> None:
    job = work.job
    if isinstance(outcome, runs.Result):
        outcome = {"run": runs.save(db, job, work.revision, work.method, outcome)}
        if job.requester == jobs.ANONYMOUS:
            retention.cap_anonymous_runs(db, job.region_id)
    elif callable(outcome):
        outcome = outcome(db)
    if not jobs.finish(db, job, outcome):
        raise LeaseLost


def _give_up_or_retry(job: Job, error: Exception) -> str:
    if isinstance(error, AirgridError):
        reason = error
    elif isinstance(error, Refusal):
        reason = (NoData if isinstance(error, TooLittleData) else Conflict)(str(error))
    else:
        log.error("job crashed", exc_info=error, extra={"job": job.id})
        if gpu.is_lost():
            _retry_or_fail(job, Unavailable("The GPU failed. The worker's log has the details."), outage=True)
            return "GPU lost"
        starved = isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and STARVED.search(str(error)))
        crash = "ran out of memory" if starved else f"crashed ({type(error).__name__})"
        reason = database.explain(error) or AirgridError(f"The job {crash}. The worker's log has the details.")
    return _retry_or_fail(job, reason, outage=reason is not error and isinstance(reason, Unavailable))


def _retry_or_fail(job: Job, reason: AirgridError, outage: bool) -> str:
    with database.transaction() as db:
        if outage and job.attempts < jobs.ATTEMPTS:
            jobs.retry(db, job)
            return "retry"
        jobs.fail(db, job, reason)
        return "failed"


@contextmanager
def _leased(job: Job) -> Iterator[Callable[[float], None]]:
    """Renews the lease for the length of the block. Yields the function that takes the job's progress."""
    share_done = 0.0
    ended, lost = threading.Event(), threading.Event()

    def progress(share: float) -> None:
        nonlocal share_done
        if lost.is_set():
            raise LeaseLost
        share_done = min(float(share), 1.0)

    def renew() -> None:
        while not lost.is_set() and not ended.wait(1):
            with suppress(*database.DATABASE_ERRORS), database.transaction() as db:
                if not jobs.renew(db, job, share_done):
                    lost.set()
        if not ended.wait(GRACE_S):
            # Nothing else stops work that reports no progress. The worker starts another process in this one's place.
            log.info("job", extra={"job": job.id, "kind": job.kind, "ending": "stopped"})
            os._exit(0)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield progress
    finally:
        ended.set()
