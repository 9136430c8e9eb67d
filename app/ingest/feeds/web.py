"""Asking another service politely, and not waiting for it for ever."""

import io
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import IO, Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from app.errors import Unavailable
from app.ingest.feeds.settings import FeedSettings

T = TypeVar("T")

TRIES = 3
REPLY_BYTES = 64 * 2**20
LONGEST_PAUSE_S = 24 * 3600
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class FeedFault(Unavailable):
    """Its message names the service, but never an address or a reply, either of which may hold a key."""

    def __init__(self, message: str, status: int | None = None, resume_at: datetime | None = None) -> None:
        super().__init__(message)
        self.status, self.resume_at = status, resume_at


class Web:
    """One service, for the length of one poll."""

    def __init__(self, title: str, settings: FeedSettings, budget_s: float | None = None) -> None:
        self.title, self.settings = title, settings
        self._deadline = time.monotonic() + (budget_s or settings.feed_budget_s)
        self._not_before = 0.0
        self._clients: dict[str, httpx.Client] = {}

    def __enter__(self) -> "Web":
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients.values():
            client.close()

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def get(self, base: str, path: str, **request: Any) -> bytes:
        self.fetch(body := io.BytesIO(), "GET", base, path, REPLY_BYTES, **request)
        return body.getvalue()

    def parsed(self, shape: type[T], base: str, path: str, **request: Any) -> T:
        try:
            return TypeAdapter(shape).validate_json(self.get(base, path, **request))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the reply"
            raise FeedFault(f"{self.title} did not answer as documented ({place}: {first['type']}).") from None

    def fetch(self, into: IO[bytes], method: str, base: str, path: str, limit_bytes: int, **request: Any) -> None:
        """Tries again when the service is busy or failing, after the time it asks for."""
        for attempt in range(1, TRIES + 1):
            self._wait()
            try:
                with self._client(base).stream(method, path, **request) as reply:
                    self._note_limits(reply, attempt)
                    if reply.is_success:
                        return self._receive(reply, into, limit_bytes)
            except httpx.TimeoutException:
                raise FeedFault(f"{self.title} did not answer in time.") from None
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise FeedFault(f"{self.title} cannot be reached ({type(error).__name__}).") from None
            if reply.status_code not in (408, 429) and not reply.is_server_error:
                break
        hint = ": check the key" if reply.status_code in (401, 403) else ""
        raise FeedFault(f"{self.title} answered {reply.status_code}{hint}.", reply.status_code, self._resume_at())

    def _client(self, base: str) -> httpx.Client:
        if not self.settings.feeds:
            raise FeedFault(f"{self.title} was not asked, because AIRGRID_FEEDS is off.")
        if base not in self._clients:
            contact = f" ({self.settings.contact})" if self.settings.contact else ""
            self._clients[base] = httpx.Client(
                base_url=base,
                headers={"User-Agent": f"airgrid/{version('airgrid')}{contact}"},
                timeout=self.settings.feed_timeout_s,
                trust_env=httpx.URL(base).host not in LOOPBACK,
            )
        return self._clients[base]

    def _receive(self, reply: httpx.Response, into: IO[bytes], limit_bytes: int) -> None:
        for block in reply.iter_bytes():
            into.write(block)
            if into.tell() > limit_bytes:
                raise FeedFault(f"{self.title} sent more than {limit_bytes // 2**20:,} MiB at once.")
            if self.is_late:
                raise self._out_of_time()

    def _note_limits(self, reply: httpx.Response, attempt: int) -> None:
        pause_s = _seconds(reply.headers.get("retry-after", ""))
        if pause_s is None and (reply.status_code == 429 or reply.headers.get("x-ratelimit-remaining") == "0"):
            pause_s = _seconds(reply.headers.get("x-ratelimit-reset", ""))
        if pause_s is None:
            pause_s = 30 if reply.status_code == 429 else attempt if reply.is_server_error else 0
        self._not_before = time.monotonic() + min(pause_s, LONGEST_PAUSE_S)

    def _wait(self) -> None:
        if self.is_late or self._not_before > self._deadline:
            raise self._out_of_time()
        time.sleep(max(0, self._not_before - time.monotonic()))

    def _resume_at(self) -> datetime | None:
        left_s = self._not_before - time.monotonic()
        return datetime.now(UTC) + timedelta(seconds=left_s) if left_s > TRIES else None

    def _out_of_time(self) -> FeedFault:
        resume_at = self._resume_at()
        cause = "asks for a pause" if resume_at else "took too long"
        return FeedFault(f"{self.title} {cause}. The next poll goes on from here.", resume_at=resume_at)


def _seconds(header: str) -> float | None:
    """A delay, given as such or as the date of its end."""
    with suppress(ValueError, TypeError):
        if header.isdigit():
            return float(header)
        return max(0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    return None
