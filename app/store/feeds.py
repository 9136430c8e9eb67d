"""A region's feeds, and how each has fared."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from app.store import tables
from app.store.tables import Instant, metadata

feeds = sa.Table(
    "feeds",
    metadata,
    tables.region_id(primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("history_days", sa.Integer, nullable=False),
    sa.Column("margin_m", sa.Double, nullable=False),
    sa.Column("cursors", JSONB, nullable=False, server_default="{}"),
    sa.Column("polled_at", Instant),
    sa.Column("succeeded_at", Instant),
    sa.Column("paused_until", Instant),
    sa.Column("error", sa.Text),
    sa.Column("rows", sa.Integer, nullable=False, server_default="0"),
)
