"""Reading and deleting stored traces."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import sqlalchemy as sa

from app.corridor.fixes import LOOKBACK_S, Fixes, Floats, Judged, judge
from app.corridor.steps import Seconds, instant
from app.errors import NotFound
from app.store.database import Db, Query
from app.store.devices import Audience
from app.store.devices import devices as registry
from app.store.regions import Region
from app.store.tables import traces

_t = traces.c


@dataclass(frozen=True)
class Device:
    device_id: str
    fixes: int
    first: datetime
    last: datetime
    public: bool  # a declared vehicle, or binned


def judged(
    db: Db,
    region: Region,
    audience: Audience,
    edges: Seconds,
    pollutant: str,
    binned: bool,
    device_id: str | None = None,
) -> tuple[Judged, Sequence[str]]:
    """The fixes of these steps with their flags, and the ids that their device numbers stand for."""
    fixes, _, device_ids = read(db, audience, edges[0] - LOOKBACK_S, edges[-1], [pollutant], device_id)
    return judge(fixes, region.grid, edges, binned), device_ids


def read(
    db: Db, audience: Audience, start_s: float, end_s: float, pollutants: Sequence[str], device_id: str | None = None
) -> tuple[Fixes, Floats, Sequence[str]]:
    """The fixes with the first pollutant as their value, all values as [fixes, pollutants], and the devices' ids."""
    columns = (sa.func.date_part("epoch", _t.time), _t.lon, _t.lat, _t.speed_ms, *(_t[name] for name in pollutants))
    # A device's fixes cross the wire as one packed string, which is many times faster than a row per fix.
    packing = np.dtype([("numbers", ">f8", len(columns)), ("flagged", "?")])
    row: sa.ColumnElement[bytes] = sa.func.boolsend(_t.flagged)
    for column in reversed(columns):
        row = sa.func.float8send(sa.func.coalesce(column, sa.literal_column("'NaN'::float8"))).op("||")(row)
    query = sa.select(_t.device_id, sa.func.string_agg(row, sa.literal_column("''::bytea"))).group_by(_t.device_id)
    found = sorted(db.execute(query.where(_of(audience, start_s, end_s, device_id))))

    rows = np.frombuffer(b"".join(packed for _, packed in found), packing)
    device = np.repeat(np.arange(len(found)), [len(packed) // packing.itemsize for _, packed in found] or 0)
    order = np.lexsort([rows["numbers"][:, 0], device])
    numbers = rows["numbers"].astype(float)[order]
    fixes = Fixes(device, numbers[:, 0], numbers[:, 1:3], numbers[:, 4], numbers[:, 3], rows["flagged"][order])
    return fixes, numbers[:, 4:], [name for name, _ in found]


def time_after(db: Db, audience: Audience, start_s: float, end_s: float, fixes: int) -> float | None:
    """Of the fix that follows so many others in a period."""
    query = sa.select(_t.time).where(_of(audience, start_s, end_s)).order_by(_t.time).offset(fixes).limit(1)
    return found.timestamp() if (found := db.scalar(query)) else None


def newest_s(db: Db, audience: Audience, before_s: float | None = None) -> float | None:
    newest = db.scalar(sa.select(_t.time).where(_of(audience, None, before_s)).order_by(_t.time.desc()).limit(1))
    return newest.timestamp() if newest else None


def oldest_s(db: Db, audience: Audience) -> float | None:
    oldest = db.scalar(sa.select(_t.time).where(audience.fixes).order_by(_t.time).limit(1))
    return oldest.timestamp() if oldest else None


def count(db: Db, audience: Audience, start_s: float, end_s: float, device_id: str | None, at_most: int) -> int:
    rows = sa.select(_t.time).where(_of(audience, start_s, end_s, device_id)).limit(at_most).subquery()
    return db.execute(sa.select(sa.func.count()).select_from(rows)).scalar_one()


def devices(db: Db, region_id: int) -> list[Device]:
    query = (
        _described(region_id, _t.device_id, _t.time)
        .where(_t.region_id == region_id)
        .group_by(_t.device_id)
        .order_by(_t.device_id)
    )
    return [Device(*row) for row in db.execute(query)]


def delete_device(db: Db, region_id: int, device_id: str) -> Device:
    """Only its fixes: `erasure.forget` does the rest."""
    gone = sa.delete(traces).where(_t.region_id == region_id, _t.device_id == device_id).returning(_t.time).cte()
    deleted = Device(*db.execute(_described(region_id, sa.literal(device_id), gone.c.time)).one())
    if not deleted.fixes:
        raise NotFound(f"There are no traces of the device {device_id!r}.")
    return deleted


def _described(region_id: int, device_id: sa.ColumnElement[str], time: sa.ColumnElement[datetime]) -> Query:
    """The columns of a `Device`."""
    public = sa.exists().where(registry.c.region_id == region_id, registry.c.device_id == device_id, registry.c.public)
    return sa.select(device_id, sa.func.count(), sa.func.min(time), sa.func.max(time), public)


def _of(
    audience: Audience, start_s: float | None, end_s: float | None, device_id: str | None = None
) -> sa.ColumnElement[bool]:
    conditions = [audience.fixes]
    if start_s is not None:
        conditions.append(_t.time >= instant(start_s))
    if end_s is not None:
        conditions.append(_t.time < instant(end_s))
    if device_id is not None:
        conditions.append(_t.device_id == device_id)
    return sa.and_(*conditions)
