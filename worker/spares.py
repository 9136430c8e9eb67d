"""Extra processes that keep other regions moving while long jobs hold all of a worker's own.

A spare is forked only when such a region waits, and ends soon after, so an idle worker pays nothing for it.
"""

import ctypes
import multiprocessing
import signal
import time
from contextlib import suppress
from typing import Any

import psutil
from celery.worker import state

from app.recipes.recipe import TIME_LIMIT_S, Queue
from app.store import database, jobs
from worker import runner

# A job that has run for longer holds others up.
PATIENCE_S = {Queue.MAPS: 1, Queue.BACKGROUND: 3, Queue.FEEDS: 2, Queue.TRAINING: 60}
MOST = {Queue.MAPS: 3, Queue.BACKGROUND: 2, Queue.FEEDS: 3, Queue.TRAINING: 1}
LOOK_S = 0.1
# A spare ends when it has had no job for so long, or the worker's own processes have been free for so long.
IDLE_S = 60
RELIEVED_S = 3

_forking = multiprocessing.get_context("fork")


def watch(worker: Any, queue: Queue, share: int) -> None:
    """Runs for ever, in a thread of the worker's main process. The queue may have a `share` of its processes."""
    blocked_at = _forking.RawValue(ctypes.c_double)
    spares: list[_Spare] = []
    while True:
        time.sleep(2 * LOOK_S)
        spares = [spare for spare in spares if spare.is_alive()]
        long_ago = time.time() - PATIENCE_S[queue]
        held = _held_since(long_ago)
        if len(held) < worker.concurrency and held.count(queue) < share:
            continue
        blocked_at.value = time.monotonic()
        if len(spares) < MOST[queue] and all(0 < spare.busy_since.value < long_ago for spare in spares):
            with suppress(*database.DATABASE_ERRORS, OSError):
                if _is_wanted(queue):
                    (spare := _Spare(queue, blocked_at)).start()
                    spares.append(spare)


def _held_since(instant: float) -> list[str]:
    """The queue of each process that is."""
    started = [task for task in state.requests.copy().values() if task.time_start and task.time_start < instant]
    # Celery takes some seconds to forget the task of a process that has ended.
    return [task.args[0] for task in started if psutil.pid_exists(task.worker_pid or -1)]


def _is_wanted(queue: Queue) -> bool:
    with database.transaction() as db:
        return jobs.has_unserved_region(db, queue)


class _Spare(multiprocessing.context.ForkProcess):
    def __init__(self, queue: Queue, blocked_at: ctypes.c_double) -> None:
        super().__init__(daemon=True)
        self._queue, self._blocked_at = queue, blocked_at
        self.busy_since = _forking.RawValue(ctypes.c_double)  # 0 while idle

    def run(self) -> None:
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(stop, signal.SIG_DFL)
        database.engine().dispose(close=False)
        worked_at = time.monotonic()
        while (now := time.monotonic()) - worked_at < IDLE_S and now - self._blocked_at.value < RELIEVED_S:
            self.busy_since.value = time.time()
            signal.alarm(TIME_LIMIT_S[self._queue])
            if runner.work_once(self._queue, only_unserved=True):
                worked_at = time.monotonic()
            else:
                self.busy_since.value = 0
                time.sleep(LOOK_S)
