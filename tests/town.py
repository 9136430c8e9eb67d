"""A small made-up town, for tests that need some readings rather than realistic ones."""

import math
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

START = datetime(2024, 1, 8, tzinfo=UTC)
BOUNDARY = {
    "type": "Polygon",
    "coordinates": [[[10.86, 48.34], [10.93, 48.34], [10.93, 48.38], [10.9, 48.39], [10.86, 48.38], [10.86, 48.34]]],
}
REGION = {"boundary": BOUNDARY, "timezone": "Europe/Berlin", "pollutants": ["pm10", "no2"], "cell_size_m": 500}
STATIONS = [
    {"station_id": "north", "name": "North Gate", "lon": 10.895, "lat": 48.378},
    {"station_id": "west", "name": "West Park", "lon": 10.868, "lat": 48.352},
    {"station_id": "east", "name": "East Bridge", "lon": 10.921, "lat": 48.349},
]
LEVELS = {"north": 40, "west": 18, "east": 22}


def time(hour):
    """RFC 3339, so many hours after START."""
    return (START + timedelta(hours=hour)).strftime("%Y-%m-%dT%H:%M:%SZ")


def readings(hours=range(96)):
    """The north is about twice as dirty as the south."""
    rows = []
    for hour in hours:
        noise = random.Random(hour)
        citywide = math.exp(0.4 * math.sin(hour * math.tau / 24) + 0.3 * math.sin(hour / 17))
        for station, level in LEVELS.items():
            for pollutant, share in (("no2", 1), ("pm10", 0.7)):
                value = round(level * share * citywide * noise.lognormvariate(0, 0.06), 1)
                rows.append({"station_id": station, "time": time(hour), "pollutant": pollutant, "value": value})
    return rows


def create(api, name, hours=range(96), **region):
    """Returns the region's path."""
    path = f"/v1/regions/{name}"
    api.put(path, json=REGION | region).raise_for_status()
    api.post(f"{path}/stations", json=STATIONS).raise_for_status()
    if hours:
        assert api.post(f"{path}/readings", json=readings(hours)).json()["rejected"] == 0
    return path


def layer(response, name):
    """A layer of a GeoJSON answer, cell by cell."""
    assert response.status_code == 200, response.text
    return np.array([feature["properties"][name] for feature in response.json()["features"]], float)


def series(api, path, first, end, **where):
    response = api.get(f"{path}/series.csv", params={"start": time(first), "end": time(end), **where})
    assert response.status_code == 200, response.text
    return pl.read_csv(response.content)
