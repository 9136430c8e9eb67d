"""Samples, stations' other names, and feeds."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "samples",
        sa.Column("region_id", sa.Integer(), primary_key=True),
        sa.Column("time", sa.DateTime(timezone=True), primary_key=True),
        sa.Column("station", sa.Integer(), sa.ForeignKey("stations.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("pollutant", sa.Text(collation="C"), primary_key=True),
        sa.Column("value", sa.Double()),
    )
    op.create_index("samples_by_station", "samples", ["station"])
    op.create_table(
        "station_aliases",
        sa.Column("region_id", sa.Integer(), sa.ForeignKey("regions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("alias", sa.Text(collation="C"), primary_key=True),
        sa.Column("station", sa.Integer(), sa.ForeignKey("stations.id", ondelete="CASCADE"), nullable=False),
    )
    op.create_table(
        "feeds",
        sa.Column("region_id", sa.Integer(), sa.ForeignKey("regions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("history_days", sa.Integer(), nullable=False),
        sa.Column("margin_m", sa.Double(), nullable=False),
        sa.Column("cursors", postgresql.JSONB(), nullable=False, server_default="{}"),
        sa.Column("polled_at", sa.DateTime(timezone=True)),
        sa.Column("succeeded_at", sa.DateTime(timezone=True)),
        sa.Column("paused_until", sa.DateTime(timezone=True)),
        sa.Column("error", sa.Text()),
        sa.Column("rows", sa.Integer(), nullable=False, server_default="0"),
    )
