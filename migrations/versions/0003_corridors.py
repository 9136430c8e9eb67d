"""Corridors and their binned days."""

import sqlalchemy as sa
from alembic import op
from geoalchemy2 import Geometry

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "corridors",
        sa.Column("id", sa.Integer(), sa.Identity(), primary_key=True),
        sa.Column("region_id", sa.Integer(), sa.ForeignKey("regions.id", ondelete="CASCADE"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("route", Geometry("MULTILINESTRING", srid=4326, spatial_index=False)),
        sa.Column("segment_m", sa.Double(), nullable=False),
        sa.Column("step_s", sa.Integer(), nullable=False),
        sa.Column("horizon", sa.Integer(), nullable=False),
        sa.Column("binned", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.UniqueConstraint("region_id", "name"),
    )
    op.create_table(
        "corridor_bins",
        sa.Column("corridor_id", sa.Integer(), sa.ForeignKey("corridors.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("nodes", sa.Text(), primary_key=True),
        sa.Column("day", sa.Integer(), primary_key=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
