"""A worker's pulse: it tells the gateways that the worker lives, and makes up for whatever the broker loses."""

import logging
import time
from typing import Any

from celery.worker import state

from app.store import database, jobs, workers

# A worker that sits idle for this many pulses while its jobs wait has stopped hearing the broker.
DEAF_PULSES = 3

log = logging.getLogger(__name__)


def beat(consumer: Any, queues: list[str]) -> None:
    """Runs for ever, in a thread beside Celery's consumer."""
    unheard, accepted = 0, 0
    while True:
        try:
            with database.transaction() as db:
                workers.announce(db, consumer.hostname, queues)
            called = not wake_for_waiting_jobs().isdisjoint(queues)
        except database.DATABASE_ERRORS as error:
            log.warning("The database is not answering: %s", error)
            called = False
        idle = not state.active_requests and accepted == state.all_total_count[0]
        unheard, accepted = unheard + 1 if called and idle else 0, state.all_total_count[0]
        if unheard == DEAF_PULSES:
            # If Redis dies during an acknowledgement, Celery waits for it for ever and takes no further message.
            consumer.call_soon(_reconnect)
            unheard = 0
        time.sleep(workers.PULSE_S)


def wake_for_waiting_jobs() -> set[str]:
    """Returns the queues that were woken."""
    with database.transaction() as db:
        queues = jobs.waiting_queues(db)
    return {queue for queue in queues if workers.wake(queue)}


def _reconnect() -> None:
    """The consumer answers this error with a new connection."""
    raise ConnectionError("The worker gets no wake-ups although its jobs are waiting.")
