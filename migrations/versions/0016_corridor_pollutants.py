"""A corridor forecasts a pollutant of its own. Those that exist keep PM2.5."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("corridors", sa.Column("pollutant", sa.Text, nullable=False, server_default="pm25"))
