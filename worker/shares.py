"""Trainings take hours and a core each, so in a worker of several queues they get only their share of its processes."""

import fcntl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from app.recipes.recipe import Queue


class Shares:
    """Made before the worker's processes are forked. A place is a lock on one byte, which ends with its process."""

    def __init__(self, concurrency: int, queues: int) -> None:
        self._concurrency, self._queues = concurrency, queues
        self._locks = tempfile.TemporaryFile()  # noqa: SIM115

    def of(self, queue: str) -> int:
        return max(1, self._concurrency // self._queues) if queue == Queue.TRAINING else self._concurrency

    @contextmanager
    def place(self, queue: str) -> Iterator[bool]:
        """Yields whether there is one for a job of this queue."""
        try:
            yield queue != Queue.TRAINING or any(map(self._take, range(self.of(queue))))
        finally:
            fcntl.lockf(self._locks, fcntl.LOCK_UN)

    def _take(self, place: int) -> bool:
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
            return True
        return False
