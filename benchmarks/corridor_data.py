"""Corridors for the benchmarks, read from a real service by the code that its workers use."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from app.simulation import buses
from app.simulation import folder as simulation
from app.store import corridors, database, regions
from benchmarks import cities
from benchmarks.service import running
from models.corridor.inputs import Places, Series
from models.field.evaluation.forecasts import simulated_outlook
from models.missing import Floats
from tests.service import Service
from worker.corridor import field, material
from worker.corridor.records import Records

KOLKATA_TEST = "2024-01-09T00:00:00Z"
ANTWERP_START, ANTWERP_FIXED_HOURS = "2019-04-01T00:00:00Z", 200
STAND_IN_HOURS, STAND_IN_TEST_HOURS, HORIZON = 110 * 24, 20 * 24, 6
SIMULATED_HOURS = range(473_352, 473_352 + 21 * 24)  # three weeks from 2024-01-01


@dataclass(frozen=True)
class Split:
    """Nodes from the training period, and the series of both periods."""

    series: Series
    places: Places
    test: int  # its first step

    def newly_started(self, days: int, tested_days: int) -> "Split":
        """As if the traces began with the test period, whose first days are then all there is to train on."""
        day = self.series.steps_per_day
        end = min(self.test + (days + tested_days) * day, self.series.steps)
        return Split(self.series.between(self.test, end), self.places, days * day)


def folder(name: str) -> Path:
    return Path(os.environ["AIRGRID_TEST_DATA"]) / name


def settings(name: str) -> dict[str, Any]:
    if name == "salt-lake":
        return {"route": json.loads((folder(name) / "rail_lines.geojson").read_text())}
    if name.startswith("antwerp"):
        return {"pollutant": name.removeprefix("antwerp-")}
    return buses.corridor() if name == "simulated" else {"binned": name == "kolkata"}


def write_antwerp(into: Path, pollutant: str) -> None:
    """The vans' hourly means as traces, and the nodes that never move as stations."""
    column = f"{pollutant} (ppb)" if pollutant == "no2" else pollutant
    rows = pl.read_parquet(folder("antwerp") / "benchmark.parquet").filter(pollutant=pollutant)
    rows = rows.rename({"value": column}).with_columns(
        time=datetime.fromisoformat(ANTWERP_START) + pl.duration(hours="hour"),
        # The file names no vans. These numbers come round every third hour, so that no fix seems parked or to jump.
        device_id=pl.format("{}-{}", pl.col("hour") % 3, pl.int_range(pl.len()).over("hour")),
        station_id="node",
    )
    is_fixed = pl.len().over("node") >= ANTWERP_FIXED_HOURS
    rows.filter(~is_fixed).select("device_id", "time", "lon", "lat", column).write_parquet(into / "traces.parquet")
    rows.filter(is_fixed).select("station_id", "time", column).write_parquet(into / "readings.parquet")
    rows.filter(is_fixed).select("station_id", "lon", "lat").unique().write_csv(into / "stations.csv")
    (into / "region.json").write_text(json.dumps({"timezone": "Europe/Brussels", "pollutants": [pollutant]}))


def create(service: Service, name: str) -> str:
    """Imports a city and returns the path of its corridor."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch)
        if name == "simulated":
            simulation.write(source, SIMULATED_HOURS)
            buses.traces(SIMULATED_HOURS.start, SIMULATED_HOURS.stop).write_parquet(source / "traces.parquet")
        elif name.startswith("antwerp"):
            write_antwerp(source, name.removeprefix("antwerp-"))
        else:
            source = folder(name)
        service.run("import", name, source)
    path = f"/v1/regions/{name}/corridors/main"
    service.api.put(path, json=settings(name)).raise_for_status()
    return path


@contextmanager
def reading() -> Iterator[Service]:
    """A service whose database this process reads too."""
    with running() as service:
        os.environ["AIRGRID_HOME"] = str(service.home)
        yield service


def split(service: Service, name: str, test_from: str, test_until: str) -> Split:
    create(service, name)
    start_s, end_s = (datetime.fromisoformat(text).timestamp() for text in (test_from, test_until))
    with database.snapshot() as db:
        region = next(region for region in regions.listed(db) if region.name == name)
        records = Records(db, region, corridors.find(db, region.id, "main"), public=False)
        past, end_s = material.gather(records, start_s), records.end_s(end_s)
        series = records.series(records.bin(past.nodes, past.start_s, end_s), past.nodes, past.start_s, end_s)
        return Split(series, past.places, len(records.steps.edges(past.start_s, start_s)) - 1)


def stations_as_nodes(name: str, pollutant: str, start: str) -> tuple[Split, Floats]:
    """Every second station is a node, visited in half of the hours from 6 to 22.

    Also the field's forecast if, twice a day, it is given the observed weather with a usual forecast's errors."""
    whole, first = cities.load(name).history, cities.hour_of(start)
    whole = replace(whole, pollutants=(pollutant,), readings=whole.readings[..., [whole.pollutants.index(pollutant)]])
    own = whole.between(first, first + STAND_IN_HOURS + HORIZON)
    values, xy_m = own.readings[:-HORIZON, :, 0].astype(float), own.stations.places.xy_m
    is_driven = (own.local_hour[:-HORIZON, None] >= 6) & (own.local_hour[:-HORIZON, None] < 22)
    at_nodes = np.where(is_driven & (np.random.default_rng(0).random(values.shape) < 0.5), values, np.nan)[:, 1::2]
    fixed, issued = whole.with_stations(np.arange(0, len(xy_m), 2)), range(first + 1, first + 1 + STAND_IN_HOURS)
    outlooks = [simulated_outlook(whole, hour, level=1) for hour in issued[::12]]
    plain, with_weather = (field.by_hour(fixed, each, issued, HORIZON, xy_m.mean(axis=0)) for each in ([], outlooks))
    calendar = own.local_hour.astype(float), (own.weekday >= 5) | own.holiday
    series = Series(1, at_nodes, at_nodes * np.nan, values[:, ::2], xy_m[::2], own.weather[:-HORIZON], *calendar, plain)
    return Split(series, Places.plain(xy_m[1::2]), STAND_IN_HOURS - STAND_IN_TEST_HOURS), with_weather
