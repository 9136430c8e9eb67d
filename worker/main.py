"""The Celery application. Its tasks carry no work: they send a worker to the jobs table."""

import importlib
import sys
import threading
import time
from datetime import UTC, datetime
from typing import Any

from celery import beat, signals

from app import logs, memory
from app.recipes.kinds import RefreshRecipe
from app.recipes.recipe import Queue
from app.store import corridors, database, jobs, refreshes, regions, revisions, schema, workers
from worker import preloading, pulse, retiring, runner, spares
from worker.shares import Shares

TICK_TASK = "airgrid.tick"
TICK_S = 20
# A shorter job frees little, and the next would only have to ask for it again.
LARGE_JOB_S = 0.3
FORECASTER = "worker.jobs.forecast"

_shares: Shares  # set before the processes are forked

app = workers.broker()
app.conf.beat_schedule = {"tick": {"task": TICK_TASK, "schedule": TICK_S}}


class Scheduler(beat.Scheduler):
    """It runs each tick itself. That waits for no worker, and leaves idle ones as small as they were forked."""

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        self.app.tasks[entry.task].apply()


@app.task(name=workers.WAKE_TASK)
def wake(queue: str) -> None:
    started = time.monotonic()
    with _shares.place(queue) as is_free:
        has_worked = is_free and runner.work_once(queue)
    busy_s = time.monotonic() - started
    if Queue.MAPS not in _queues() or (has_worked and queue == Queue.TRAINING):
        retiring.once_idle(queue, busy_s)
    if has_worked:
        pulse.wake_for_waiting_jobs()
        if busy_s > LARGE_JOB_S:
            memory.give_back()
    elif queue == Queue.MAPS and FORECASTER not in sys.modules:
        with database.transaction() as db:
            is_needed = corridors.exist(db)
        if is_needed:  # Loading it takes a second, which the first forecast should not have to wait for, and 90 MB.
            importlib.import_module(FORECASTER)


@app.task(name=TICK_TASK)
def tick(all_regions: bool = False) -> None:
    """A refresh is due once in each hour of a region's clock. Its key collapses duplicates, so any tick is safe."""
    with database.transaction() as db:
        revisions.touch_begun(db)
        for region_id in [r.id for r in regions.listed(db)] if all_regions else refreshes.due(db, datetime.now(UTC)):
            jobs.submit(db, RefreshRecipe(region_id), jobs.SCHEDULER)
    pulse.wake_for_waiting_jobs()


@signals.beat_init.connect
def _catch_up_after_a_start(**_: Any) -> None:
    tick.apply([True])


@signals.setup_logging.connect
def _log_as_json(**_: Any) -> None:
    logs.configure()


@signals.worker_init.connect
def _check_and_load(sender: Any, **_: Any) -> None:
    global _shares
    _shares = Shares(sender.concurrency, len(_queues()))
    try:
        with database.transaction() as db:
            schema.require_current(db)
        preloading.worker(_queues())
    except Exception as error:
        raise SystemExit(f"airgrid: {error}") from None  # Celery would log any other exception and go on


@signals.worker_process_init.connect
def _forget_the_parents_connections(**_: Any) -> None:
    database.engine().dispose(close=False)


@signals.worker_ready.connect
def _start_pulse(sender: Any, **_: Any) -> None:
    threading.Thread(target=pulse.beat, args=(sender, _queues()), daemon=True).start()
    for queue in _queues():
        threading.Thread(target=spares.watch, args=(sender.controller, queue, _shares.of(queue)), daemon=True).start()
    if Queue.MAPS in _queues():
        workers.wake(Queue.MAPS)  # to load the forecaster


def _queues() -> list[str]:
    return list(app.amqp.queues.consume_from)
