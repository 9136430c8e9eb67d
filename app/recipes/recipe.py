"""The same recipe names a job, and the runs that answer it."""

import hashlib
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, Self, dataclass_transform

import orjson


class Queue(StrEnum):
    MAPS = "maps"  # seconds of work that somebody waits for
    BACKGROUND = "background"  # periods and refreshes
    FEEDS = "feeds"  # mostly waiting for other people's servers
    TRAINING = "training"


TIME_LIMIT_S: dict[str, int] = {
    Queue.MAPS: 900,
    Queue.BACKGROUND: 4 * 3600,
    Queue.FEEDS: 4 * 3600,
    Queue.TRAINING: 12 * 3600,
}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class _Frozen:
    """Makes each subclass a frozen dataclass. Without that, its fields would silently be missing from its key."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class Recipe(_Frozen):
    """A subclass's own fields are the job's parameters, and must be JSON."""

    by_kind: ClassVar[dict[str, type["Recipe"]]] = {}
    job_kind: ClassVar[str]
    usual_queue: ClassVar[Queue]
    method: ClassVar[int]  # one of `methods`, if the job makes a run

    region_id: int
    background: bool = field(default=False, kw_only=True)  # keeps it from holding up the maps
    # Input that is too large or too private for the parameters, one of which must be its digest. It is stored only for
    # as long as the job is open.
    attachment: bytes | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __init_subclass__(cls, kind: str = "", queue: Queue = Queue.MAPS, method: int = 0) -> None:
        super().__init_subclass__()
        cls.job_kind, cls.usual_queue, cls.method = kind, queue, method
        if kind:
            cls.by_kind[kind] = cls

    @property
    def queue(self) -> Queue:
        return Queue.BACKGROUND if self.background else self.usual_queue

    @property
    def params(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)[len(fields(Recipe)) :]}

    def for_audience(self, private: bool) -> Self:
        """With or without the private devices, if it is of a kind that leaves the choice to whoever asks."""
        return self

    def as_issued(self, issued: int | None) -> Self:
        """Of that forecast, if it is of a kind that can be."""
        return self

    @cached_property
    def key(self) -> str:
        canonical = orjson.dumps([self.region_id, self.job_kind, self.params], option=orjson.OPT_SORT_KEYS)
        return hashlib.sha256(canonical).hexdigest()[:32]
