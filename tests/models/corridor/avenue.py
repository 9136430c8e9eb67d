"""The simulated city's bus corridor as the model's inputs."""

import numpy as np
import shapely

from app.corridor.bins import Bins
from app.corridor.fixes import Usable
from app.corridor.nodes import Nodes
from app.simulation import air, buses, city
from models.corridor.inputs import Places, Series
from models.weather import WEATHER

FIRST_HOUR = 473_352  # 2024-01-01 in UTC
STEP_S = 900
HORIZON = 4
NODES = 30


def build(days):
    line = city.build().avenue
    centres = shapely.line_interpolate_point(line, (np.arange(NODES) + 0.5) / NODES, normalized=True)
    nodes = Nodes(city.EPSG, centres, np.zeros(NODES, int), line.length / NODES / 2)
    traces = buses.traces(FIRST_HOUR, FIRST_HOUR + 24 * days)
    xy_m, pm25 = city.from_lon_lat(traces.select("lon", "lat").to_numpy()), traces["pm25"].to_numpy()
    edges = FIRST_HOUR * 3600 + STEP_S * np.arange(days * 86_400 // STEP_S + 1)
    binned = Bins.of(Usable(traces["time"].dt.epoch("s").to_numpy(), xy_m, pm25, pm25 * np.nan), nodes, edges)
    weather = air.weather(edges[:-1] / 3600)
    hours = np.arange(len(edges) - 1 + HORIZON) * STEP_S / 3600
    series = Series(
        step_h=STEP_S / 3600,
        values=binned.table(binned.values, edges, NODES),
        speed_ms=binned.table(binned.speed_ms, edges, NODES),
        stations=np.empty((len(edges) - 1, 0)),
        stations_xy_m=np.empty((0, 2)),
        weather=np.column_stack([getattr(weather, name) for name in WEATHER]),
        hour=hours % 24,
        day_off=hours // 24 % 7 >= 5,
    )
    return series, Places.plain(nodes.centres_m)
