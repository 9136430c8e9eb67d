"""A timed route as places and hours with the share of the time spent at each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

STEP_M = 25
MOST_PLACES = 1_000


@dataclass(frozen=True, eq=False)
class Journey:
    xy_m: NDArray[np.float64]  # [places, 2]
    first_hour: int
    shares: NDArray[np.float64]  # [hours, places], summing to 1


def along(xy_m: NDArray[np.float64], hours: NDArray[np.float64]) -> Journey:
    """From vertices and the rising times, in hour numbers, at which they are passed. A repeated vertex is a stop."""
    travelled_m = np.append(0, np.cumsum(np.linalg.norm(np.diff(xy_m, axis=0), axis=1)))
    steps = int(np.clip(np.ceil(travelled_m[-1] / STEP_M), 1, MOST_PLACES))
    marks_m = np.linspace(0, travelled_m[-1], steps + 1)
    places_m = np.column_stack([np.interp(marks_m, travelled_m, axis) for axis in xy_m.T])

    # Between two of these instants, neither the nearest place nor the hour changes.
    midway = np.interp((marks_m[:-1] + marks_m[1:]) / 2, travelled_m, hours)
    instants = np.unique(np.concatenate([hours, midway, np.arange(np.ceil(hours[0]), hours[-1])]))
    middles = (instants[:-1] + instants[1:]) / 2
    place = np.rint(np.interp(middles, hours, travelled_m) / max(marks_m[1], 1e-9)).astype(int)
    first_hour = int(hours[0])
    shares = np.zeros((int(middles[-1]) - first_hour + 1, steps + 1))
    np.add.at(shares, (middles.astype(int) - first_hour, place), np.diff(instants) / (hours[-1] - hours[0]))
    return Journey(places_m, first_hour, shares)
