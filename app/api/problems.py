"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app import errors
from app.api import ows
from app.api.computing import StillComputing
from app.ingest.report import NothingUsable
from app.store import database

STATUSES: Mapping[type[errors.AirgridError], int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.NoData: 404,
    errors.TooSlow: 408,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.BadInput: 422,
    errors.Busy: 429,
    errors.Unavailable: 503,
}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "5"},
}
FAULTS_LISTED = 10
DETAIL_CHARACTERS = 4000

Model = TypeVar("Model", bound=BaseModel)

log = logging.getLogger(__name__)


class Problem(BaseModel, extra="allow"):
    """For an upload of which no row could be used, it also has the members of the report."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="What was wrong, where, and what to do.")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any) -> Response:
    printable = detail[:DETAIL_CHARACTERS].encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable, **members).model_dump_json()
    return Response(body, status, headers or HEADERS.get(status), "application/problem+json")


def validated(model: type[Model], given: Mapping[str, Any]) -> Model:
    """For parameters that a route has put together itself."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


def install(app: FastAPI) -> None:
    known = (errors.AirgridError, RequestValidationError, HTTPException, ClientDisconnect, OSError, StillComputing)
    for kind in (*known, *database.DATABASE_ERRORS, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, StillComputing):
        return error.response
    status, detail = _explained(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    if ows.is_wanted(request):
        return ows.report(error, status, detail[:DETAIL_CHARACTERS], headers or HEADERS.get(status))
    return problem(status, detail, headers, **error.report.model_dump() if isinstance(error, NothingUsable) else {})


def _explained(error: BaseException) -> tuple[int, str]:
    # FastAPI wraps whatever is raised while it reads a body.
    if isinstance(error, HTTPException) and isinstance(
        error.__cause__, (errors.AirgridError, *database.DATABASE_ERRORS)
    ):
        error = error.__cause__
    if isinstance(error, HTTPException) and isinstance(error.__cause__, RecursionError):
        error = errors.TooLarge("The JSON is nested too deeply.")
    match error:
        case errors.AirgridError():
            return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 500), str(error)
        case RequestValidationError():
            return 422, _list_faults(error.errors())
        case HTTPException():
            return error.status_code, error.detail
        case ClientDisconnect():
            return 400, "The request's body was cut short. Nothing was stored."
    if meaning := database.explain(error):
        log.warning("The database refused: %s", error)
        return _explained(meaning)
    log.error("request failed", exc_info=error)
    if isinstance(error, OSError):
        return 503, f"The server could not use its disk or network: {error.strerror}. Nothing was stored."
    return 500, "The server failed. Its log has the details."


def _list_faults(faults: Sequence[Any]) -> str:
    listed = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults[:FAULTS_LISTED]]
    unlisted = len(faults) - len(listed)
    return "; ".join(listed) + (f"; and {unlisted:,} more" if unlisted else "")
