"""Time is served in windows of a day, each computed from the readings around it and from no others."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.field.inputs import History, Places, Stations

WINDOW_H = 24
BEFORE_H = 48
AFTER_H = 24
SPAN_H = BEFORE_H + WINDOW_H + AFTER_H
SERVED = slice(BEFORE_H, BEFORE_H + WINDOW_H)


def count(history: History) -> int:
    """How many consecutive windows a history holds, with their margins."""
    windows, rest = divmod(len(history.readings) - BEFORE_H - AFTER_H, WINDOW_H)
    if windows < 1 or rest:
        raise ValueError(f"Expected {BEFORE_H} + a multiple of {WINDOW_H} + {AFTER_H} hours: {len(history.readings)}.")
    return windows


def stack(series: NDArray) -> NDArray:
    """[hours, ...] as overlapping [windows, SPAN_H, ...]."""
    return np.moveaxis(sliding_window_view(series, SPAN_H, axis=0)[::WINDOW_H], -1, 1)


def around(history: History, first_hour: int, windows: int = 1) -> History:
    """The hours that consecutive windows rest on."""
    return between(history, first_hour - BEFORE_H, first_hour + windows * WINDOW_H + AFTER_H)


def between(history: History, start_hour: int, end_hour: int) -> History:
    """Hours outside the history are unknown, and its clock runs on through them."""
    wanted = np.arange(start_hour, end_hour) - history.first_hour
    nearest = wanted.clip(0, len(history.readings) - 1)
    outside = wanted != nearest
    days, local_hour = np.divmod(history.local_hour[nearest] + wanted - nearest, 24)

    def cut(series: NDArray) -> NDArray:
        part = series[nearest]
        part[outside] = np.nan
        return part

    return replace(
        history,
        first_hour=start_hour,
        readings=cut(history.readings),
        local_hour=local_hour,
        weekday=(history.weekday[nearest] + days) % 7,
        holiday=history.holiday[nearest] & ~outside,
        weather=cut(history.weather),
        traffic=cut(history.traffic),
    )


def end_hour(history: History) -> int:
    return history.first_hour + len(history.readings)


def some_places(places: Places, index: NDArray | slice) -> Places:
    return Places(places.xy_m[index], places.buffers[index], places.proximity[index], places.size_m)


def joined_places(first: Places, second: Places) -> Places:
    return Places(
        np.concatenate([first.xy_m, second.xy_m]),
        np.concatenate([first.buffers, second.buffers]),
        np.concatenate([first.proximity, second.proximity]),
    )


def some_stations(stations: Stations, index: NDArray[np.integer]) -> Stations:
    return Stations(
        ids=tuple(stations.ids[i] for i in index),
        places=some_places(stations.places, index),
        site_types=tuple(stations.site_types[i] for i in index),
        noise=stations.noise[index],
        low_cost=stations.low_cost[index],
    )


def with_stations(history: History, index: NDArray[np.integer]) -> History:
    return replace(history, stations=some_stations(history.stations, index), readings=history.readings[:, index])
