"""Which workers are alive, and the wake-ups that send them to the jobs table."""

import logging
from datetime import timedelta
from functools import cache

import sqlalchemy as sa
from celery import Celery
from kombu.exceptions import OperationalError
from sqlalchemy.dialects.postgresql import insert

from app.recipes.recipe import TIME_LIMIT_S
from app.settings import Settings
from app.store.database import Db
from app.store.tables import workers

WAKE_TASK = "airgrid.wake"
PULSE_S = 2
SILENCE = timedelta(seconds=4 * PULSE_S)

_ALIVE = sa.select(sa.func.count()).where(workers.c.seen_at > sa.func.now() - SILENCE)

log = logging.getLogger(__name__)


@cache
def broker() -> Celery:
    celery = Celery("airgrid", broker=Settings().broker())
    celery.conf.update(
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
        broker_connection_max_retries=None,
        broker_transport_options={"max_retries": 0, "socket_timeout": 5, "socket_connect_timeout": 2},
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    return celery


def wake(queue: str) -> bool:
    """Says whether the broker took the wake-up. A lost one only delays a job, since workers look for missed jobs."""
    name = str(queue)
    try:
        # A job may be of a queue that only a later release knows.
        broker().send_task(WAKE_TASK, args=[name], queue=name, expires=60, time_limit=TIME_LIMIT_S.get(name))
    except OperationalError as error:
        log.warning("The broker is not answering: %s", error)
        return False
    return True


def broker_answers() -> bool:
    try:
        with broker().connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError:
        return False
    return True


def announce(db: Db, name: str, queues: list[str]) -> None:
    seen = {"queues": queues, "seen_at": sa.func.now()}
    db.execute(insert(workers).values(name=name, **seen).on_conflict_do_update(index_elements=["name"], set_=seen))


def alive(db: Db, queue: str) -> int:
    return db.execute(_ALIVE.where(workers.c.queues.contains([str(queue)]))).scalar_one()


def alive_on(db: Db, host: str) -> int:
    return db.execute(_ALIVE.where(workers.c.name.endswith(f"@{host}", autoescape=True))).scalar_one()
