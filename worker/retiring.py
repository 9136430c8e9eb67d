"""A process that has worked holds up to hundreds of megabytes, and makes way for a fresh fork once it is idle."""

import os
import threading
from typing import Any

from celery import signals

from app.recipes.recipe import Queue

# Jobs that follow each other share their imports and caches, which are worth more the longer they took to fill.
IDLE_PER_BUSY, LEAST_IDLE_S = 20, 5
MOST_IDLE_S: dict[str, float] = {Queue.BACKGROUND: 600, Queue.FEEDS: LEAST_IDLE_S, Queue.TRAINING: 15}

_timer: threading.Timer | None = None
_idle_s = 0.0


def once_idle(queue: str, busy_s: float) -> None:
    """Call it at the end of a task."""
    global _idle_s
    _idle_s = min(_idle_s + IDLE_PER_BUSY * busy_s, MOST_IDLE_S[queue])
    signals.task_postrun.connect(_start)
    signals.task_prerun.connect(_cancel)


def _start(**_: Any) -> None:
    global _timer
    # A wake-up that arrives just then is lost, and is sent again like any other.
    _timer = threading.Timer(max(_idle_s, LEAST_IDLE_S), os._exit, [0])
    _timer.daemon = True
    _timer.start()


def _cancel(**_: Any) -> None:
    if _timer:
        _timer.cancel()
