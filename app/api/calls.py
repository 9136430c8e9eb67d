"""Calling the synchronous store from the event loop."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from starlette.concurrency import run_in_threadpool

from app.store import database
from app.store.database import Db

P = ParamSpec("P")
T = TypeVar("T")


async def transact(query: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`query(db, ...)` in a thread, and committed before this returns."""

    def call() -> T:
        with database.transaction() as db:
            return query(db, *args, **kwargs)

    return await run_in_threadpool(call)
