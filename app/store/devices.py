"""The devices that have traces, and the rule on who may learn where and when they were.

A device is private unless it was declared a public vehicle, or its traces are binned. Whatever is served without write
rights is computed from `Audience(public=True)`, which reads no private fix and is not even made stale by one.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.errors import NotFound
from app.recipes import kinds
from app.store import jobs, revisions, tables, versions
from app.store.database import Db
from app.store.regions import Region
from app.store.tables import Name, metadata, models, runs, touches, traces
from app.time.clock import HOUR

# Every change of a fix touches the first of these sources, and that of a public one the second too.
ALL_TRACES, PUBLIC_TRACES = "traces", "public traces"
# A fix informs a field's levels this long before and after it. These sources are touched for all that time.
ALL_PASSES, PUBLIC_PASSES = "passes", "public passes"
REACH = timedelta(days=400)
# A live fix outdates only the maps of these last days, or else every batch of a feed would outdate a year of them.
LIVE = timedelta(days=2)
# Binned traces are stamped with steps, and none is shorter than this.
BIN_US = 300 * 10**6

devices = sa.Table(
    "devices",
    metadata,
    sa.Column("id", sa.Integer, sa.Identity(), primary_key=True),
    tables.region_id(),
    sa.Column("device_id", Name, nullable=False),
    sa.Column("vehicle", sa.Boolean, nullable=False),  # declared a public one
    sa.Column("on_steps", sa.Boolean, nullable=False),  # all its times are multiples of BIN_US
    sa.Column("public", sa.Boolean, nullable=False),  # what `_is_public` last said
    sa.UniqueConstraint("region_id", "device_id"),
)

# Whose fixes a model, or the base that it started from, has learned from. They may be of another region.
model_devices = sa.Table(
    "model_devices",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("device", sa.ForeignKey("devices.id", ondelete="CASCADE"), primary_key=True),
    sa.Index("model_devices_by_device", "device"),
)

_d = devices.c
_corridors = sa.table("corridors", sa.column("region_id"), sa.column("binned"))


@dataclass(frozen=True)
class Audience:
    """Whom something is computed for: anybody who may read the region, or only those who may write to it."""

    region_id: int
    public: bool

    @classmethod
    def of(cls, region: Region) -> "Audience":
        """Of its fields."""
        return cls(region.id, public=not region.with_private)

    @property
    def source(self) -> str:
        """For a run's `sources`."""
        return PUBLIC_TRACES if self.public else ALL_TRACES

    @property
    def passes(self) -> str:
        """For a field's `sources`."""
        return PUBLIC_PASSES if self.public else ALL_PASSES

    @property
    def fixes(self) -> sa.ColumnElement[bool]:
        """The rows of `traces` that it may be computed from."""
        of_region = traces.c.region_id == self.region_id
        shown = sa.select(_d.device_id).where(_d.region_id == self.region_id, _d.public)
        # IS TRUE keeps this a filter on the walk along the key, which a join would not be.
        return of_region & traces.c.device_id.in_(shown).is_(True) if self.public else of_region


def _is_public(
    region_id: int, vehicle: sa.ColumnElement[bool], on_steps: sa.ColumnElement[bool]
) -> sa.ColumnElement[bool]:
    """A corridor's `binned` alone is not enough, or it would publish every raw track in its region."""
    return vehicle | (on_steps & sa.exists().where(_corridors.c.region_id == region_id, _corridors.c.binned))


def exist(db: Db, region_id: int, public: bool) -> bool:
    return db.execute(sa.select(sa.exists().where(_d.region_id == region_id, _d.public == public))).scalar_one()


def for_writers(db: Db, region: Region) -> Region:
    """Without a private device, they share the public's fields."""
    return replace(region, with_private=exist(db, region.id, public=False))


def count_private(db: Db, region_id: int, device_ids: Collection[str]) -> int:
    query = sa.select(sa.func.count()).where(_d.region_id == region_id, ~_d.public, _among(device_ids))
    return db.execute(query).scalar_one()


def public_revision(db: Db, region_id: int) -> int:
    """The region's revision, without the writes that say when a private device was out."""
    is_shown = touches.c.source.not_in([ALL_TRACES, ALL_PASSES])
    shown = sa.select(touches.c.revision).where(touches.c.region_id == region_id, is_shown)
    return db.scalar(shown.order_by(touches.c.revision.desc()).limit(1)) or 0


def ids(db: Db, region_id: int, device_ids: Collection[str]) -> set[int]:
    return set(db.scalars(sa.select(_d.id).where(_d.region_id == region_id, _among(device_ids))))


def numbers(db: Db, region_id: int) -> dict[str, int]:
    return dict(db.execute(sa.select(_d.device_id, _d.id).where(_d.region_id == region_id)).all())


def touch_passes(db: Db, audience: Audience, hours: Collection[datetime]) -> None:
    """For the starts of hours in which fixes have changed."""
    if hours:
        first, live_since = min(hours), datetime.now(UTC) - LIVE
        reach = (first - (LIVE if first >= live_since else REACH), max(hours) + REACH)
        revisions.touch(db, audience.region_id, audience.passes, [reach])


def of_model(db: Db, model_id: int) -> set[int]:
    return set(db.scalars(sa.select(model_devices.c.device).where(model_devices.c.model_id == model_id)))


def private_models(db: Db, model_ids: Collection[int]) -> set[int]:
    resting = sa.select(model_devices.c.model_id).join(devices).where(~_d.public)
    return set(db.scalars(resting.where(model_devices.c.model_id.in_(model_ids)).distinct()))


def vehicles(db: Db, region_id: int) -> list[str]:
    return list(db.scalars(sa.select(_d.device_id).where(_d.region_id == region_id, _d.vehicle).order_by(_d.device_id)))


def declare(db: Db, region_id: int, device_ids: Collection[str]) -> None:
    """As public vehicles, also before their first fix."""
    revisions.lock(db, region_id)
    rows = sa.select(sa.literal(region_id), sa.func.unnest(_texts({*device_ids})), sa.true(), sa.true(), sa.false())
    new = insert(devices).from_select(["region_id", "device_id", "vehicle", "on_steps", "public"], rows)
    db.execute(new.on_conflict_do_update(index_elements=["region_id", "device_id"], set_={"vehicle": True}))
    reconsider(db, region_id)


def undeclare(db: Db, region_id: int, device_id: str) -> None:
    revisions.lock(db, region_id)
    theirs = (_d.region_id == region_id) & (_d.device_id == device_id)
    if not db.execute(sa.update(devices).where(theirs, _d.vehicle).values(vehicle=False)).rowcount:
        raise NotFound(f"The device {device_id!r} is not declared a public vehicle.")
    has_fixes = sa.exists().where(traces.c.region_id == region_id, traces.c.device_id == device_id)
    db.execute(sa.delete(devices).where(theirs, ~has_fixes))
    reconsider(db, region_id)


def register(db: Db, region: Region, fixes: pl.DataFrame, changed_hours: Collection[datetime]) -> None:
    """For whoever has stored fixes, and holds the region's lock."""
    found = fixes.group_by("device_id").agg(on_steps=(pl.col("time").dt.epoch("us") % BIN_US == 0).all())
    lists = _texts(found["device_id"].to_list()), sa.literal(found["on_steps"].to_list(), sa.ARRAY(sa.Boolean))
    sent = sa.func.unnest(*lists).table_valued("device_id", sa.column("on_steps", sa.Boolean)).render_derived()
    public = _is_public(region.id, sa.false(), sent.c.on_steps)
    # Leaving out those that are known spares the sequence of ids, which every attempt to insert would advance.
    known = sa.exists().where(_d.region_id == region.id, _d.device_id == sent.c.device_id)
    rows = sa.select(sa.literal(region.id), sent.c.device_id, sa.false(), sent.c.on_steps, public).where(~known)
    db.execute(sa.insert(devices).from_select(["region_id", "device_id", "vehicle", "on_steps", "public"], rows))
    off_steps = _among(found.filter(~pl.col("on_steps"))["device_id"].to_list())
    db.execute(sa.update(devices).where(_d.region_id == region.id, _d.on_steps, off_steps).values(on_steps=False))
    reconsider(db, region.id)

    if shown := list(db.scalars(sa.select(_d.device_id).where(_d.region_id == region.id, _d.public))):
        past = timedelta(minutes=region.clock.minute)
        times = fixes.filter(pl.col("device_id").is_in(shown))["time"]
        if hours := {*changed_hours} & {*((times - past).dt.truncate("1h").unique() + past)}:
            revisions.touch(db, region.id, PUBLIC_TRACES, [(hour, hour + HOUR) for hour in hours])
            touch_passes(db, Audience(region.id, public=True), hours)


def reconsider(db: Db, region_id: int) -> None:
    """Applies the rule after anything that it depends on has changed."""
    public = _is_public(region_id, _d.vehicle, _d.on_steps)
    change = sa.update(devices).where(_d.region_id == region_id, _d.public != public).values(public=public)
    changed = {row.id: row.public for row in db.execute(change.returning(_d.id, _d.public))}
    if not changed:
        return
    revisions.touch(db, region_id, PUBLIC_TRACES)
    revisions.touch(db, region_id, PUBLIC_PASSES)
    theirs = model_devices.c.device == sa.any_(sa.literal([*changed], sa.ARRAY(sa.Integer)))
    subjects = sa.select(models.c.region_id, models.c.subject).join(model_devices).where(theirs).distinct()
    for region, subject in db.execute(subjects.order_by(models.c.region_id)).all():
        revisions.touch(db, region, versions.source(subject))
    if not all(changed.values()):
        _retract(db, region_id)


def _retract(db: Db, region_id: int) -> None:
    """What was made for the public is kept, but no longer answers its recipe, and opens only with write rights."""
    jobs.restart(db, region_id, kinds.of_fields(), recalled="public")
    published = sa.update(runs).where(runs.c.region_id == region_id, runs.c.sources.any(PUBLIC_TRACES))
    private = sa.func.array_replace(runs.c.sources, PUBLIC_TRACES, ALL_TRACES)
    db.execute(published.values(sources=private, key=sa.cast(runs.c.id, sa.Text)))


def _texts(texts: Collection[str]) -> sa.BindParameter[list[str]]:
    return sa.literal([*texts], sa.ARRAY(sa.Text))


def _among(device_ids: Collection[str]) -> sa.ColumnElement[bool]:
    return _d.device_id == sa.any_(_texts(device_ids))
