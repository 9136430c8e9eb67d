"""A field model holds its own hyperprior. Those of release 0.1.0 get the one that its code held."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    update = sa.text(
        "UPDATE models SET settings = settings"
        " || jsonb_build_object('format', 2, 'hyperprior', CAST(:data AS jsonb))"
        " || jsonb_build_object('gaps_only', false, 'generation', 1, 'joint_share', 0)"
        " WHERE subject = 'field' AND settings->>'format' = '1'"
    )
    op.execute(update.bindparams(data=Path(__file__).with_suffix(".json").read_text("utf-8")))
