"""Binned days, kept so that a forecast reads a day of fixes at most, however many a fleet sends."""

from collections.abc import Mapping

import safetensors.numpy
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.corridor.bins import Bins
from app.corridor.fixes import LOOKBACK_S
from app.corridor.steps import DAY_S, LONGEST_S
from app.store.corridors import Corridor, corridors
from app.store.database import Db
from app.store.devices import Audience
from app.store.tables import metadata, touches

# Part of the key: raise it when the flags or the bins change, and the days are made again.
FORMAT = 2

bins = sa.Table(
    "corridor_bins",
    metadata,
    sa.Column("corridor_id", sa.ForeignKey("corridors.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("nodes", sa.Text, primary_key=True),  # their digest, and for whom
    sa.Column("day", sa.Integer, primary_key=True),  # since 1970 UTC: the steps that end in it
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),  # safetensors
)


def fresh(db: Db, corridor: Corridor, audience: Audience, digest: str, days: range) -> dict[int, Bins]:
    start_s = sa.cast(bins.c.day, sa.BigInteger) * DAY_S
    read = sa.func.tstzrange(*map(sa.func.to_timestamp, (start_s - LONGEST_S - LOOKBACK_S, start_s + DAY_S)))
    changed = sa.exists().where(
        touches.c.region_id == corridor.region_id,
        touches.c.revision > bins.c.revision,
        touches.c.source.in_([audience.source, "region"]),
        touches.c.hours.op("&&")(read),
    )
    query = sa.select(bins.c.day, bins.c.data).where(
        bins.c.corridor_id == corridor.id,
        bins.c.nodes == _key(digest, audience.public),
        bins.c.day.between(days.start, days.stop - 1),
        ~changed,
    )
    return {day: Bins(**safetensors.numpy.load(data)) for day, data in db.execute(query)}


def keep(db: Db, corridor: Corridor, audience: Audience, digest: str, revision: int, days: Mapping[int, Bins]) -> None:
    key = {"corridor_id": corridor.id, "nodes": _key(digest, audience.public), "revision": revision}
    rows = [{**key, "day": day, "data": safetensors.numpy.save(vars(days[day]))} for day in sorted(days)]
    new = insert(bins)
    values = {"revision": new.excluded.revision, "data": new.excluded.data}
    db.execute(new.on_conflict_do_update(constraint=bins.primary_key, set_=values), rows)


def drop_others(db: Db, corridor: Corridor, digest: str) -> None:
    """Of nodes that a newer model has replaced."""
    db.execute(
        sa.delete(bins).where(
            bins.c.corridor_id == corridor.id, bins.c.nodes.not_in([_key(digest, True), _key(digest, False)])
        )
    )


def drop_all(db: Db, region_id: int) -> None:
    theirs = sa.select(corridors.c.id).where(corridors.c.region_id == region_id)
    db.execute(sa.delete(bins).where(bins.c.corridor_id.in_(theirs)))


def _key(digest: str, public: bool) -> str:
    return f"{FORMAT}-{digest}" + "-public" * public
