"""Bringing the database to this release's tables."""

import importlib
import pkgutil

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, func, inspect, select, text

from app import store
from app.errors import Conflict
from app.store import tables
from app.store.database import Db

MIGRATION_LOCK = 0x6169_7267


def all_tables() -> MetaData:
    for module in pkgutil.iter_modules(store.__path__, f"{store.__name__}."):
        importlib.import_module(module.name)
    return tables.metadata


def alembic_config(db: Db) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "migrations:.")
    return config


def migrate(db: Db) -> None:
    db.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
    if not _is_current(db):
        command.upgrade(alembic_config(db), "head")


def require_current(db: Db) -> None:
    if not _is_current(db):
        raise Conflict("The database's tables are missing or from an older release: run `airgrid migrate`.")


def is_empty(db: Db) -> bool:
    return not inspect(db).has_table(tables.regions.name)


def analyze(db: Db) -> None:
    db.execute(text("ANALYZE"))


def _is_current(db: Db) -> bool:
    scripts = ScriptDirectory.from_config(alembic_config(db))
    applied = set(MigrationContext.configure(db).get_current_heads())
    if unknown := applied - {script.revision for script in scripts.walk_revisions()}:
        raise Conflict(f"The database is from a newer release of airgrid (schema {max(unknown)}): upgrade airgrid.")
    return applied == set(scripts.get_heads())
