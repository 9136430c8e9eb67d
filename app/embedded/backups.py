"""Backups. The database holds everything, so a backup is one archive of `pg_dump`."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from app.embedded import programs, server
from app.errors import BadInput, Conflict, Unavailable
from app.settings import Settings
from app.store import database, schema

# PostGIS's container image comes with further extensions, which the database that is restored into may lack or have.
ONLY_OURS = ("--extension=postgis", "--exclude-schema=tiger*", "--exclude-schema=topology")


def back_up(settings: Settings, target: Path) -> None:
    """Consistent also while the service runs. The file appears only once it is whole."""
    if target.exists():
        raise Conflict(f"{target} exists already: choose another name.")
    if not (settings.database_url or (settings.home / "postgres").exists()):
        raise BadInput(f"There is no database in {settings.home}: set AIRGRID_HOME or AIRGRID_DATABASE_URL.")
    draft = target.with_name(f"{target.name}.partial")
    try:
        draft.touch(mode=0o600)
        with _database(settings):
            _run(settings, "pg_dump", "--format=custom", "--compress=zstd:1", *ONLY_OURS, f"--file={draft}")
        draft.rename(target)
    finally:
        draft.unlink(missing_ok=True)


def restore(settings: Settings, source: Path) -> None:
    """Only into an empty database, so that it can never overwrite anything."""
    with _database(settings), database.explained():
        with database.transaction() as db:
            if not schema.is_empty(db):
                raise Conflict("This database is already in use. Restore into a new AIRGRID_HOME or an empty database.")
        _run(settings, "pg_restore", "--no-owner", "--no-privileges", "--single-transaction", str(source.resolve()))
        with database.transaction() as db:
            schema.migrate(db)
            schema.analyze(db)


@contextmanager
def _database(settings: Settings) -> Iterator[None]:
    """Starts the embedded database for the length of the block, unless a server has it running."""
    with ExitStack() as running:
        if not settings.database_url:
            with suppress(Conflict):
                server.start_storage(settings, running.enter_context(server.supervising(settings)))
        yield


def _run(settings: Settings, program: str, *arguments: str) -> None:
    address, password = database.address_and_password()
    command = [str(programs.ensure(settings.cache) / program), f"--dbname={address}", *arguments]
    # Every user of the machine can read a command line, but not its environment.
    secret = {"PGPASSWORD": password} if password else {}
    done = subprocess.run(command, env={**os.environ, **secret}, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(done.stderr.strip())
