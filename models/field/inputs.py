"""What the field model is given. T hours, S stations, P pollutants, N places; NaN always means unknown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

WEATHER = (
    "temperature_c",
    "relative_humidity_pct",
    "pressure_hpa",
    "precipitation_mm",
    "wind_speed_ms",
    "wind_direction_deg",
)


@dataclass(frozen=True, eq=False)
class Places:
    """Stations, cells or queried points."""

    xy_m: Floats  # [N, 2], east and north
    buffers: Floats  # [N, channels, 19 radii], see app.geo.descriptors
    proximity: Floats  # [N, road classes, 3 decay lengths]: exp(-distance / length), for a cell its mean over the area
    size_m: float = 0.0  # the side of a cell; 0 for points


@dataclass(frozen=True, eq=False)
class Stations:
    ids: tuple[str, ...]
    places: Places
    site_types: tuple[str | None, ...]  # "traffic", "background", "industrial" or unknown
    noise: Floats  # [S], standard deviation in µg/m³ where the owner gave one
    low_cost: NDArray[np.bool_]  # [S]


@dataclass(frozen=True, eq=False)
class History:
    """Consecutive hours of one region."""

    first_hour: int  # whole hours since 1970 UTC
    pollutants: tuple[str, ...]
    stations: Stations
    readings: Floats  # [T, S, P] in µg/m³
    local_hour: NDArray[np.integer]  # [T], 0 to 23 on the region's clock
    weekday: NDArray[np.integer]  # [T], Monday is 0
    holiday: NDArray[np.bool_]  # [T]
    weather: Floats  # [T, len(WEATHER)]
    traffic: Floats  # [T, counters], vehicles per hour
    traffic_xy_m: Floats  # [counters, 2], NaN for the city-wide series
