"""Connections."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

import orjson
import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.json import set_json_dumps
from sqlalchemy import Connection, Engine, Select, create_engine
from sqlalchemy.exc import DBAPIError

from app.errors import AirgridError, BadInput, Unavailable
from app.settings import Settings

Db = Connection
Query = Select[*tuple[Any, ...]]
DATABASE_ERRORS = (DBAPIError, psycopg.Error)
CONNECT_OPTIONS: dict[str, Any] = {"connect_timeout": 5, "application_name": "airgrid"}
# An acknowledged upload is on disk whatever the server's default; compiling costs our queries more than it saves.
SESSION = "SET timezone = 'UTC'; SET synchronous_commit = on; SET jit = off"


def connect() -> psycopg.Connection[Any]:
    connection = psycopg.connect(Settings().database(), **CONNECT_OPTIONS)
    set_json_dumps(partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY), connection)
    connection.execute(SESSION)
    connection.commit()
    return connection


def address_and_password() -> tuple[str, str | None]:
    """For PostgreSQL's own programs."""
    parts = conninfo_to_dict(Settings().database())
    password = parts.pop("password", None)
    return make_conninfo("", **parts), None if password is None else str(password)


@cache
def engine() -> Engine:
    return create_engine(
        "postgresql+psycopg://",
        creator=connect,
        pool_pre_ping=True,
        max_overflow=40,
        hide_parameters=True,
    )


def transaction() -> AbstractContextManager[Db]:
    """Commits when the block ends well."""
    return engine().begin()


@contextmanager
def snapshot() -> Iterator[Db]:
    """A read-only view of the database at one instant."""
    with engine().connect() as db:
        yield db.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)


def explain(error: BaseException) -> AirgridError | None:
    """What a database error means to a user, unless it is a fault of ours."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(cause, psycopg.errors.DiskFull):
        return Unavailable("The database's disk is full. Nothing was stored; free some space and try again.")
    if isinstance(cause, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
        return BadInput(f"A value cannot be stored: {str(cause).splitlines()[0]}")
    if isinstance(cause, psycopg.errors.ForeignKeyViolation):
        return Unavailable("Something this request needs was deleted meanwhile. Try again.")
    if isinstance(cause, psycopg.OperationalError | psycopg.InterfaceError):
        return Unavailable("The database is not answering. Try again shortly.")
    return None


@contextmanager
def explained() -> Iterator[None]:
    """For commands: a database error becomes a message, with the cause that only an operator should see."""
    try:
        yield
    except DATABASE_ERRORS as error:
        raise Unavailable(f"The database refused: {error}") from None
