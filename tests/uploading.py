"""Uploads to one region, and what it then holds."""

import csv
import io
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

import psycopg
import sqlalchemy as sa

from app.store import regions
from tests import town

HEADER = "station_id,time,pollutant,value\n"


def counts(report):
    return tuple(report[count] for count in ("inserted", "updated", "unchanged", "rejected"))


@contextmanager
def region_in(service, name):
    """A connection to the service's database and a region there, for what no route shows."""
    connect = lambda: psycopg.connect(service.settings.database())  # noqa: E731
    with sa.create_engine("postgresql+psycopg://", creator=connect, poolclass=sa.NullPool).begin() as db:
        yield db, next(region for region in regions.listed(db) if region.name == name)


@dataclass
class Uploader:
    api: object
    path: str

    def send(self, route, content, *, answers=200, **params):
        body = {"json": content} if isinstance(content, list) else {"content": content}
        answer = self.api.post(f"{self.path}/{route}", params=params, **body)
        assert answer.status_code == answers, answer.text
        return answer.json()

    def values(self, station):
        """Its NO2, by hours since the town's start."""
        text = self.api.get(f"{self.path}/readings.csv", params={"station": station}).raise_for_status().text
        rows = (row for row in csv.DictReader(io.StringIO(text)) if row["pollutant"] == "no2")
        return {(datetime.fromisoformat(r["time"]) - town.START) / timedelta(hours=1): float(r["value"]) for r in rows}

    def places(self, station):
        """The longitude of each, and until when it stood there."""
        found = self.api.get(f"{self.path}/stations/{station}").raise_for_status().json()
        return [*((place["lon"], place["until"]) for place in found["former_places"]), (found["lon"], None)]


def rows_of(service, region):
    return list(csv.DictReader(io.StringIO(service.api.get(f"{region}/readings.csv").text)))


def stored(service, region):
    rows = rows_of(service, region)
    return {(row["station_id"], row["time"], row["pollutant"]): float(row["value"]) for row in rows}
