"""A bus that drives through the made-up town, for tests that need some traces rather than realistic ones."""

import math
import random
from datetime import timedelta

from tests import town

LAT = 48.36
WEST, EAST = 10.87, 10.897  # 2 km
ROUTE = {"type": "LineString", "coordinates": [[WEST, LAT], [EAST, LAT]]}
HOT_NODE = 6


def level(hour):
    return 60 * math.exp(0.3 * math.sin(hour * math.tau / 24))


def fixes(hours, start=town.START, device="bus"):
    """One drive in each hour, with two fixes in each of ten segments."""
    return [
        {
            "device_id": device,
            "time": (start + timedelta(hours=hour, seconds=600 + 10 * fix)).isoformat(),
            "lon": WEST + (EAST - WEST) * (fix + 0.1 + 0.8 * (hour * 0.618 % 1)) / 20,
            "lat": LAT,
            "pm25": level(hour) * (1.5 if fix // 2 == HOT_NODE else 1) * random.Random(hour * 20 + fix).gauss(1, 0.05),
        }
        for hour in hours
        for fix in range(20)
    ]


def create(api, name, hours, start=town.START, **region):
    """Returns the paths of the region and of its corridor."""
    path = town.create(api, name, hours=None, pollutants=["pm25"], **region)
    api.post(f"{path}/traces", json=fixes(hours, start)).raise_for_status()
    api.put(f"{path}/corridors/line", json={"route": ROUTE}).raise_for_status()
    return path, f"{path}/corridors/line"
