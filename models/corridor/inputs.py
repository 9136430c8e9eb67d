"""What the corridor model is given. NaN stands for anything that was not measured."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from models.missing import Floats

# A forecast reads this many days before it is issued, however many are stored.
HISTORY_DAYS = 14


@dataclass(frozen=True, eq=False)
class Places:
    """The N nodes of a corridor."""

    xy_m: Floats  # [N, 2], east and north
    regime: NDArray[np.int64]  # [N], numbered from the cleanest
    land_use: Floats  # [N, kinds], shares of the surroundings; zero without such a layer

    @classmethod
    def plain(cls, xy_m: Floats) -> Self:
        return cls(xy_m, np.zeros(len(xy_m), np.int64), np.zeros((len(xy_m), 0)))


@dataclass(frozen=True, eq=False)
class Series:
    """T consecutive steps. Each row holds only what was known when its step ended."""

    step_h: float
    values: Floats  # [T, N], the mean of the fixes at each node
    speed_ms: Floats  # [T, N]
    stations: Floats  # [T, S], the same pollutant at fixed stations
    stations_xy_m: Floats  # [S, 2]
    weather: Floats  # [T, ·], in the order of `models.weather.WEATHER`
    hour: Floats  # [T + horizon], on the local clock, at the start of each step
    day_off: NDArray[np.bool_]  # [T + horizon]
    field: Floats | None = None  # [T, horizon], how the field's forecast has the stations change, in log units

    @property
    def steps(self) -> int:
        return len(self.values)

    @property
    def horizon(self) -> int:
        return len(self.hour) - self.steps

    @property
    def visited(self) -> NDArray[np.int64]:
        """[T], how many nodes were measured."""
        return np.isfinite(self.values).sum(axis=1)

    @property
    def steps_per_day(self) -> int:
        return round(24 / self.step_h)

    def steps_in(self, hours: float) -> int:
        return max(1, round(hours / self.step_h))

    def recency(self, half_life_days: float) -> Floats:
        """[T], from 1 for the last row."""
        return 0.5 ** (np.arange(self.steps)[::-1] / self.steps_per_day / half_life_days)

    def between(self, start: int, end: int) -> Self:
        known, calendar = slice(start, end), slice(start, end + self.horizon)
        return replace(
            self,
            values=self.values[known],
            speed_ms=self.speed_ms[known],
            stations=self.stations[known],
            weather=self.weather[known],
            hour=self.hour[calendar],
            day_off=self.day_off[calendar],
            field=None if self.field is None else self.field[known],
        )

    def history(self, issued: int) -> slice:
        """The rows that a forecast reads whose first step is `issued`."""
        return slice(max(issued - HISTORY_DAYS * self.steps_per_day, 0), issued)

    def before(self, issued: int) -> Self:
        return self.between(self.history(issued).start, issued)
