"""What a job is asked to do. The same recipe names the job, and the runs that answer it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import orjson

# Every worker listens here, so that the scheduler's ticks never wait behind wake-ups.
TICK_QUEUE = "ticks"


class Queue(StrEnum):
    MAPS = "maps"  # seconds of work that somebody waits for
    BACKGROUND = "background"  # periods and refreshes
    FEEDS = "feeds"  # mostly waiting for other people's servers
    TRAINING = "training"


@dataclass(frozen=True, eq=False)
class Recipe:
    region_id: int
    kind: str  # a module of worker.jobs
    params: Mapping[str, Any]  # JSON
    queue: Queue = Queue.MAPS

    @cached_property
    def key(self) -> str:
        canonical = orjson.dumps([self.region_id, self.kind, self.params], option=orjson.OPT_SORT_KEYS)
        return hashlib.sha256(canonical).hexdigest()[:32]
