"""Answering with a file: revalidation, HEAD, byte ranges and compression."""

import asyncio
import re
from collections.abc import Callable, Hashable
from typing import Any

from cachetools import LRUCache
from fastapi import Request, Response
from isal import igzip
from starlette.concurrency import run_in_threadpool

from app.api import problems

KEPT_BYTES = 128 * 2**20
_RANGE = re.compile(r"bytes=(?:([0-9]{1,18})-([0-9]{0,18})|-([0-9]{1,18}))")

Responses = dict[int | str, dict[str, Any]]

# GDAL reads one file in many requests.
_bodies: LRUCache[Hashable, bytes] = LRUCache(KEPT_BYTES, getsizeof=lambda body: 1024 + len(body))
# To hold around a download that may take a gigabyte to make.
large = asyncio.Semaphore(2)


def documented(media_type: str, description: str) -> Responses:
    """For a route's `responses`."""
    return {200: {"description": description, "content": {media_type: {}}}}


async def download(
    request: Request, headers: dict[str, str], media_type: str, render: Callable[[], bytes], compress: bool = False
) -> Response:
    """`render` runs in a thread. Its result is kept under the URL and the ETag in `headers`, which must fix it."""
    gzipped = compress and "gzip" in request.headers.get("accept-encoding", "") and "range" not in request.headers
    headers = headers | {"Accept-Ranges": "bytes"}
    if compress:
        headers["Vary"] = "Accept-Encoding"
    if gzipped:
        headers["ETag"] = headers["ETag"].removesuffix('"') + '-gzip"'
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)

    key = (request.scope["path"], request.scope["query_string"], headers["ETag"])
    if (body := _bodies.get(key)) is None:
        body = await run_in_threadpool(lambda: igzip.compress(render(), 1, mtime=0) if gzipped else render())
        if len(body) <= KEPT_BYTES // 2:
            _bodies[key] = body
    if gzipped:
        headers["Content-Encoding"] = "gzip"

    wanted = _wanted_range(request, headers["ETag"], len(body))
    if wanted is None:
        return Response(body, headers=headers, media_type=media_type)
    if not wanted:
        return problems.problem(416, f"The file has {len(body)} bytes.", {"Content-Range": f"bytes */{len(body)}"})
    headers["Content-Range"] = f"bytes {wanted[0]}-{wanted[-1]}/{len(body)}"
    return Response(body[wanted.start : wanted.stop], 206, headers, media_type)


def _wanted_range(request: Request, etag: str, size: int) -> range | None:
    """None for the whole file, which is also the answer to several ranges or a malformed one (RFC 9110, 14.2)."""
    match = _RANGE.fullmatch(request.headers.get("range", ""))
    if match is None or request.headers.get("if-range", etag) != etag:
        return None
    first, last, suffix = match.groups()
    if suffix:
        return range(max(0, size - int(suffix)), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(size, int(last or size) + 1))
