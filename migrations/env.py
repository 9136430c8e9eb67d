"""Runs the migrations, on the caller's connection or, under the `alembic` command, on the configured database."""

from collections.abc import Mapping
from contextlib import nullcontext

from alembic import context
from geoalchemy2 import alembic_helpers

from app.store import database, schema


def is_ours(name: str | None, kind: str, parents: Mapping[str, str | None]) -> bool:
    """PostGIS's own tables are not ours to drop."""
    return kind != "table" or name in schema.all_tables().tables


given = context.config.attributes.get("connection")
with nullcontext(given) if given else database.transaction() as db:
    context.configure(
        connection=db,
        target_metadata=schema.all_tables() if not given else None,
        include_name=is_ours,  # type: ignore[arg-type]
        render_item=alembic_helpers.render_item,
    )
    context.run_migrations()
