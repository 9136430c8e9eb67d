"""Stored traces, and which of their devices are public vehicles. All of it needs write rights."""

from typing import Annotated

import numpy as np
import polars as pl
from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field, StringConstraints

from app.api import downloads
from app.api.access import Writer
from app.api.calls import transact
from app.api.current import End, Start
from app.corridor.fixes import Flag
from app.corridor.steps import Steps
from app.errors import TooLarge
from app.formats import sheet
from app.store import corridors, devices, erasure, fixes
from app.store.database import Db
from app.store.devices import Audience
from app.store.erasure import DeletedDevice
from app.store.fixes import Device
from app.store.regions import Region
from app.time.clock import parse_span

router = APIRouter(prefix="/v1/regions/{region}", tags=["Corridors"])

FURTHER = ("no2", "o3", "pm10")
EXPORTED_FIXES = 2_000_000
DeviceId = Annotated[str, Path(examples=["bus-7"])]


class Vehicles(BaseModel, extra="forbid"):
    device_ids: list[Annotated[str, StringConstraints(pattern=r"^[^\x00]{1,200}$")]] = Field(
        min_length=1, max_length=10_000, examples=[["bus-7"]]
    )


@router.get("/traces")
async def list_devices(view: Writer) -> list[Device]:
    """The devices that have traces."""
    return await transact(fixes.devices, view.region.id)


@router.get("/traces.csv", response_class=Response, responses=downloads.documented("text/csv", "A row per fix."))
async def traces_as_csv(
    view: Writer,
    start: Start,
    end: End,
    device_id: str | None = None,
    corridor: Annotated[str | None, Query(description="Flag as for this corridor, not for hourly steps.")] = None,
) -> Response:
    """Every fix with its `flag`: `ok`, `parked`, `jump`, `null_island`, `outside`, `publisher` or `no_value`.

    The last means no PM2.5, or none of the corridor's pollutant. The others have columns after it, if there are any."""
    period = parse_span(start, end, view.region.clock)
    view.region.clock.hours_between(*period)
    body = await transact(_export, view.region, period[0].timestamp(), period[1].timestamp(), device_id, corridor)
    return Response(body, media_type=sheet.MEDIA_TYPE, headers={"Cache-Control": "no-store"})


@router.delete("/traces/{device_id:path}")
async def delete_traces(view: Writer, device_id: DeviceId) -> DeletedDevice:
    """Deletes a device's fixes and all that was made from them: runs, and the models that learned from it."""
    return await transact(erasure.forget, view.region.id, device_id)


@router.get("/vehicles")
async def list_vehicles(view: Writer) -> list[str]:
    """The ids of the devices that are declared public vehicles."""
    return await transact(devices.vehicles, view.region.id)


@router.post("/vehicles")
async def declare_vehicles(view: Writer, body: Vehicles) -> list[str]:
    """Adds devices to them, before or after their first fix. The region's readers may then learn their tracks."""
    await transact(devices.declare, view.region.id, body.device_ids)
    return await list_vehicles(view)


@router.delete("/vehicles/{device_id:path}", status_code=204)
async def undeclare_vehicle(view: Writer, device_id: DeviceId) -> None:
    """Makes a device private again, and with it what was made from it. Its traces stay."""
    await transact(devices.undeclare, view.region.id, device_id)


def _export(db: Db, region: Region, start_s: float, end_s: float, device_id: str | None, name: str | None) -> bytes:
    writers = Audience(region.id, public=False)
    if fixes.count(db, writers, start_s, end_s, device_id, EXPORTED_FIXES + 1) > EXPORTED_FIXES:
        raise TooLarge(f"The period has over {EXPORTED_FIXES:,} fixes: ask for a shorter one, or for one device_id.")
    corridor = corridors.find(db, region.id, name) if name else None
    steps = corridor.steps(region) if corridor else Steps(region.clock.zone, 3600)
    pollutant, binned = (corridor.pollutant, corridor.binned) if corridor else (corridors.DEFAULT_POLLUTANT, False)
    judged, device_ids = fixes.judged(db, region, writers, steps.edges(start_s, end_s), pollutant, binned, device_id)
    found = judged.fixes
    table = pl.DataFrame(
        {
            "device_id": pl.Series(device_ids, dtype=pl.String).gather(found.device),
            "time": pl.Series(np.round(found.time_s * 1e6).astype(int))
            .cast(pl.Datetime("us"))
            .dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"),
            "lon": found.lon_lat[:, 0],
            "lat": found.lon_lat[:, 1],
            "speed_ms": found.speed_ms,
            "flag": pl.Series([flag.name.lower() for flag in Flag]).gather(judged.flags),
        }
    )
    table = table.filter((found.time_s >= start_s) & (found.time_s < end_s))
    pm25, *others = fixes.read(db, writers, start_s, end_s, ("pm25", *FURTHER), device_id)[1].T
    table.insert_column(table.get_column_index("speed_ms"), pl.Series("pm25", pm25))
    further = {name: column for name, column in zip(FURTHER, others, strict=True) if np.isfinite(column).any()}
    return sheet.to_csv(table.with_columns(**further))
