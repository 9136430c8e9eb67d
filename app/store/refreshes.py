"""How far each region's hourly refresh has got."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.store.database import Db
from app.store.tables import refreshes, regions

# Publishers need some minutes to release the hour that has just ended.
DELAY_MIN = 10


def round_of(now: datetime, minute: int) -> int:
    """The number of the refresh that is due by now, on a clock whose hours start at this minute."""
    return (int(now.timestamp()) // 60 - minute - DELAY_MIN) // 60


def due(db: Db, now: datetime) -> list[int]:
    query = sa.select(regions.c.id, regions.c.minute, refreshes.c.hour).outerjoin_from(regions, refreshes)
    return [region for region, minute, last in db.execute(query) if last is None or last < round_of(now, minute)]


def newest_hour(db: Db, region_id: int) -> int | None:
    """The newest hour that had readings at the last refresh."""
    return db.scalar(sa.select(refreshes.c.newest_hour).where(refreshes.c.region_id == region_id))


def record(db: Db, region_id: int, round_: int, newest: int | None) -> None:
    values = {"hour": round_, "newest_hour": newest}
    new = insert(refreshes).values(region_id=region_id, **values)
    db.execute(new.on_conflict_do_update(index_elements=["region_id"], set_=values))
