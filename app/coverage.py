"""Which hours were measured. A run stores the tally of its hours, and every answer is marked from that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

NEAR_H = 24  # an hour further than this from every reading of a pollutant gets no value
HORIZON_H = 72  # of a forecast
# Of the hours of a mean, as in the EU's directives.
LEAST_SHARE = 0.75
# A mean can stand for a part of a period if it is at most so many times as long as the period.
LONGEST_MEAN = 1.5


class Basis(IntEnum):
    """What a pollutant's value rests on. Several hours have the highest of theirs. NetCDF files hold the numbers."""

    measured = 0  # some station has a reading in the hour, or some device a pass
    gap = 1
    before_first_reading = 2
    past_last_reading = 3
    no_reading_near = 4  # and so no value
    period_means = 5  # too few of a period's hours were measured, but longer means cover it
    forecast = 6


@dataclass(frozen=True)
class Issued:
    """What a forecast of the field rests on. Times are RFC 3339."""

    issued: str
    forecaster: str  # "default", or the version that it was trained with
    weather_issued: str | None
    weather_hours: int  # of its own that a weather forecast covers
    regional_hours: int  # and a regional model's, such as CAMS
    verified_days: int  # of the region's own past forecasts, by which its intervals are set


def covered_by_means(spans: NDArray[np.integer], hours: range) -> int:
    """How many of a period's hours lie in means that can stand for it. Each span is a first hour and an end."""
    inside = (spans[spans[:, 1] - spans[:, 0] <= LONGEST_MEAN * len(hours)] - hours.start).clip(0, len(hours))
    begun, ended = (np.bincount(edges, minlength=len(hours) + 1) for edges in inside.T)
    return int(np.count_nonzero((begun - ended).cumsum()))


@dataclass(frozen=True)
class Coverage:
    """Of one pollutant, in an hour or a period."""

    pollutant: str
    basis: Basis
    hours: int
    measured_hours: int
    stations: int  # that measured it in one hour, at most
    nearest_reading_h: int | None  # from the hour that lies furthest from one
    days_counted: int | None = None  # towards a daily threshold
    devices: int = 0  # with passes in one hour, at most
    covered_hours: int = 0  # by means
    forecast_hours: int = 0

    @property
    def share(self) -> float:
        return self.measured_hours / self.hours

    @property
    def is_measured(self) -> bool:
        """In enough hours for a mean of them."""
        return self.share >= LEAST_SHARE

    @property
    def allows_a_mean(self) -> bool:
        known = self.measured_hours + self.forecast_hours
        return known >= LEAST_SHARE * self.hours or self.basis == Basis.period_means


@dataclass(frozen=True, eq=False)
class HourlyMarks:
    """One pollutant's coverage, hour by hour."""

    pollutant: str
    basis: NDArray[np.int8]
    stations: NDArray[np.int32]
    nearest_reading_h: NDArray[np.float64]  # NaN where no reading is near


@dataclass(frozen=True)
class Reports:
    """Of one pollutant in consecutive hours. Hours are counted from the first of them."""

    pollutant: str
    stations: list[int]  # with a reading, in each hour
    previous: int | None  # the nearest measured hours outside, where they matter and there are any
    following: int | None
    days_counted: int | None = None
    devices: list[int] | None = None  # with a pass, in each hour, if any has one
    covered_hours: int = 0  # by means, where the hours are a period whose mean is wanted
    issued: int | None = None  # the hours from this one on are forecast

    @cached_property
    def measured(self) -> NDArray[np.bool_]:
        return np.add(self.stations, self.devices or 0) > 0

    @cached_property
    def _placed(self) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
        """Each hour's basis and distance from a reading, however far that is."""
        hours = np.arange(len(self.stations))
        outside = [hour for hour in (self.previous, self.following) if hour is not None]
        measured = np.sort(np.r_[-np.inf, np.flatnonzero(self.measured), outside, np.inf])
        index = np.searchsorted(measured, hours)
        since, until = hours - measured[index - 1], measured[index] - hours
        cases = [until == 0, np.isinf(until), np.isinf(since)]
        basis = np.select(cases, [Basis.measured, Basis.past_last_reading, Basis.before_first_reading], Basis.gap)
        if self.issued is not None:
            basis[hours >= self.issued] = Basis.forecast
        return basis.astype(np.int8), np.minimum(since, until)

    @property
    def near(self) -> NDArray[np.bool_]:
        return (self._placed[1] <= NEAR_H) | (self.issued is not None)

    def by_hour(self) -> HourlyMarks:
        basis, distance_h = self._placed
        return HourlyMarks(
            self.pollutant,
            np.where(self.near, basis, np.int8(Basis.no_reading_near)),
            np.array(self.stations, np.int32),
            np.where(self.near, distance_h, np.nan),
        )

    def coverage(self, rows: slice = slice(None)) -> Coverage:
        (basis, distance_h), stations = (each[rows] for each in self._placed), self.stations[rows]
        has_value = self.near[rows].any()
        measured_hours = int(self.measured[rows].sum())
        by_means = measured_hours < LEAST_SHARE * len(stations) <= self.covered_hours
        return Coverage(
            self.pollutant,
            Basis.period_means if by_means else Basis(int(basis.max())) if has_value else Basis.no_reading_near,
            hours=len(stations),
            measured_hours=measured_hours,
            stations=max(stations),
            nearest_reading_h=int(distance_h.max()) if has_value else None,
            days_counted=self.days_counted,
            devices=max(self.devices[rows]) if self.devices else 0,
            covered_hours=self.covered_hours if by_means else 0,
            forecast_hours=int((basis == Basis.forecast).sum()),
        )


@dataclass(frozen=True)
class Tally:
    stations: list[int]  # with a reading of anything, in each hour
    pollutants: list[Reports]

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> "Tally":
        return cls(stored["stations"], [Reports(**reports) for reports in stored["pollutants"]])

    def stored(self) -> dict[str, Any]:
        """`asdict` would take a tenth of a second to copy a year's lists."""
        pollutants = [{each.name: getattr(one, each.name) for each in fields(one)} for one in self.pollutants]
        return {"stations": self.stations, "pollutants": pollutants}

    def coverage(self, rows: slice = slice(None)) -> tuple[Coverage, ...]:
        return tuple(reports.coverage(rows) for reports in self.pollutants)

    def by_hour(self) -> list[HourlyMarks]:
        return [reports.by_hour() for reports in self.pollutants]

    def with_days_counted(self, days: Mapping[str, int]) -> "Tally":
        return replace(self, pollutants=[replace(r, days_counted=days.get(r.pollutant)) for r in self.pollutants])


def joined(hourly: Iterable[Sequence[Coverage]], hours: int) -> tuple[Coverage, ...]:
    """Of a period, from those of its hours that were served."""

    def join(parts: Sequence[Coverage]) -> Coverage:
        valued = [part for part in parts if part.nearest_reading_h is not None]
        return Coverage(
            parts[0].pollutant,
            max((part.basis for part in valued), default=Basis.no_reading_near),
            hours,
            measured_hours=sum(part.measured_hours for part in parts),
            stations=max(part.stations for part in parts),
            nearest_reading_h=max((part.nearest_reading_h or 0 for part in valued), default=None),
            devices=max(part.devices for part in parts),
            forecast_hours=sum(part.forecast_hours for part in parts),
        )

    return tuple(map(join, _by_pollutant(hourly)))


def stacked(hourly: Iterable[Sequence[Coverage]]) -> list[HourlyMarks]:
    return [
        HourlyMarks(
            parts[0].pollutant,
            np.array([part.basis for part in parts], np.int8),
            np.array([part.stations for part in parts], np.int32),
            np.array([part.nearest_reading_h for part in parts], float),
        )
        for parts in _by_pollutant(hourly)
    ]


def _by_pollutant(hourly: Iterable[Sequence[Coverage]]) -> Iterable[Sequence[Coverage]]:
    """Nothing, if one of the hours comes from a run without a tally."""
    return zip(*hourly, strict=False)
