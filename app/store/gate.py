"""The one query that every request makes: is this key good, and has this region changed?

Its answer keys all of the gateway's caches, so several gateways agree without talking to each other. It runs on the
event loop, without SQLAlchemy, because its cost is most of a tile's.
"""

import asyncio
from dataclasses import dataclass
from typing import Any

import psycopg

from app.settings import Settings
from app.store.database import CONNECT_OPTIONS
from app.store.keys import Rights

_QUERY = """
SELECT r.id, r.revision, r.public, k.id, k.rights, k.region_id
FROM (SELECT) AS one LEFT JOIN regions r ON r.name = %s LEFT JOIN keys k ON k.digest = %s
"""
_TIMEOUT_S = 10

Question = tuple[str | None, bytes | None]


@dataclass(frozen=True)
class Pass:
    region_id: int | None
    revision: int
    public: bool
    key_id: int | None
    rights: Rights
    key_region_id: int | None


class Gate:
    """Requests with the same question share a query, but only one that starts after they arrived."""

    def __init__(self) -> None:
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._turn = asyncio.Lock()
        self._waiting: dict[Question, asyncio.Task[Pass]] = {}

    async def ask(self, region: str | None, key_digest: bytes | None) -> Pass:
        question = (region, key_digest)
        if question not in self._waiting:
            self._waiting[question] = asyncio.create_task(self._answer(question))
        return await asyncio.shield(self._waiting[question])

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()
            self._connection = None

    async def _answer(self, question: Question) -> Pass:
        async with self._turn:
            del self._waiting[question]
            try:
                return await self._query(question)
            except psycopg.OperationalError:
                # The database may have restarted since the last request.
                await self.close()
                return await self._query(question)

    async def _query(self, question: Question) -> Pass:
        if self._connection is None:
            self._connection = await psycopg.AsyncConnection.connect(
                Settings().database(), autocommit=True, tcp_user_timeout=_TIMEOUT_S * 1000, **CONNECT_OPTIONS
            )
        cursor = await self._connection.execute(_QUERY, question, prepare=True)
        return Pass(*(await cursor.fetchall())[0])
