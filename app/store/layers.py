"""A region's geodata."""

import sqlalchemy as sa

from app.geo import layers as geodata
from app.store.database import Db
from app.store.tables import layers


def load_all(db: Db, region_id: int) -> list[geodata.Layer]:
    query = sa.select(layers.c.data).where(layers.c.region_id == region_id).order_by(layers.c.name)
    return [geodata.from_blob(blob) for blob in db.scalars(query)]
