"""Deleting a device, with everything that was made from its fixes."""

from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from app.recipes import kinds
from app.store import bins, corridor_models, corridors, devices, fixes, jobs, revisions
from app.store.database import Db
from app.store.devices import ALL_PASSES, PUBLIC_PASSES, REACH, Audience, model_devices
from app.store.fixes import Device
from app.store.tables import models, runs


@dataclass(frozen=True)
class DeletedDevice(Device):
    models: int  # that had learned from it, in any region


def forget(db: Db, region_id: int, device_id: str) -> DeletedDevice:
    """A model's weights cannot unlearn a device, so the model goes."""
    revisions.lock(db, region_id)
    device = fixes.delete_device(db, region_id, device_id)
    jobs.restart(db, region_id, kinds.of_fields(), recalled="corridor")
    span = (device.first, device.last + timedelta.resolution)
    reach = (span[0] - REACH, span[1] + REACH)
    for audience in (Audience(region_id, public) for public in sorted({False, device.public})):
        revisions.touch(db, region_id, audience.source, [span])
        revisions.touch(db, region_id, audience.passes, [reach])
        is_field = runs.c.sources.overlap([ALL_PASSES, PUBLIC_PASSES])
        when = sa.case((is_field, sa.func.tstzrange(*reach)), else_=sa.func.tstzrange(*span))
        read = runs.c.sources.any(audience.source) & runs.c.inputs.overlaps(when)
        db.execute(sa.delete(runs).where(runs.c.region_id == region_id, read))
    bins.drop_all(db, region_id)

    (row,) = devices.ids(db, region_id, [device_id])
    taught = sa.select(models.c.region_id, models.c.subject, sa.func.array_agg(models.c.id)).join(model_devices)
    taught = taught.where(model_devices.c.device == row).group_by(models.c.region_id, models.c.subject)
    lost = db.execute(taught.order_by(models.c.region_id)).all()
    for region, subject, model_ids in lost:
        corridor_models.delete(db, corridors.find(db, region, subject.partition("/")[2]), model_ids)
    db.execute(sa.delete(devices.devices).where(devices.devices.c.id == row))
    return DeletedDevice(**vars(device), models=sum(len(model_ids) for *_, model_ids in lost))
