"""What the field model is given. T hours, S stations, P pollutants, N places; NaN always means unknown."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from models.field.observations import Observations
from models.missing import Floats, Integers, Mask

# In the order in which the networks number them.
POLLUTANTS = ("no2", "o3", "pm10", "pm25")
# Two sources often give one station at positions that were rounded differently.
SAME_SITE_M = 100.0


def sites_of(xy_m: Floats) -> Integers:
    """[S]: numbers the sites. A station belongs to that of the first station near it."""
    site = np.arange(len(xy_m))
    for first, second in sorted(KDTree(xy_m).query_pairs(SAME_SITE_M)):
        if site[first] == first and site[second] == second:
            site[second] = first
    return np.unique(site, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Places:
    """Stations, cells or queried points."""

    xy_m: Floats  # [N, 2], east and north
    measure: Callable[[str], Floats]  # of the surroundings, by name: [N], or [N, radii]. See app.geo.descriptors.
    size_m: float = 0.0  # the side of a cell; 0 for points

    def __len__(self) -> int:
        return len(self.xy_m)

    def __getitem__(self, index: Integers | slice) -> "Places":
        return Places(self.xy_m[index], lambda name: self.measure(name)[index], self.size_m)

    def __add__(self, other: "Places") -> "Places":
        return Places(np.r_[self.xy_m, other.xy_m], lambda name: np.r_[self.measure(name), other.measure(name)])


@dataclass(frozen=True, eq=False)
class Stations:
    ids: tuple[str, ...]
    places: Places
    site_types: tuple[str | None, ...]  # "traffic", "background", "industrial" or unknown
    noise: Floats  # [S], standard deviation in µg/m³ where the owner gave one
    low_cost: Mask  # [S]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Integers) -> "Stations":
        ids, site_types = (tuple(labels[i] for i in index) for labels in (self.ids, self.site_types))
        return Stations(ids, self.places[index], site_types, self.noise[index], self.low_cost[index])


@dataclass(frozen=True, eq=False)
class Passes:
    observations: Observations
    describe: Callable[[Floats], Places]

    def where(self, chosen: Mask) -> "Passes":
        return Passes(self.observations[chosen], self.describe)


@dataclass(frozen=True, eq=False)
class History:
    """Consecutive hours of one region."""

    first_hour: int  # whole hours since 1970 UTC
    pollutants: tuple[str, ...]
    stations: Stations
    readings: Floats  # [T, S, P] in µg/m³
    local_hour: Integers  # [T], 0 to 23 on the region's clock
    weekday: Integers  # [T], Monday is 0
    holiday: Mask  # [T]
    weather: Floats  # see models.weather
    traffic: Floats  # [T, counters], vehicles per hour
    traffic_xy_m: Floats  # [counters, 2], NaN for the city-wide series
    passes: Passes | None = None  # of mobile sensors; some may lie outside these hours

    @property
    def end_hour(self) -> int:
        return self.first_hour + len(self.readings)

    @property
    def hours(self) -> Integers:
        return np.arange(self.first_hour, self.end_hour)

    @property
    def measured_hours(self) -> Integers:
        return self.hours[np.isfinite(self.readings).any((1, 2))]

    def between(self, start_hour: int, end_hour: int) -> "History":
        """Hours outside the history are unknown, and its clock runs on through them."""
        wanted = np.arange(start_hour, end_hour) - self.first_hour
        nearest = wanted.clip(0, len(self.readings) - 1)
        days, local_hour = np.divmod(self.local_hour[nearest] + wanted - nearest, 24)
        calendar = local_hour, (self.weekday[nearest] + days) % 7, self.holiday[nearest] & (wanted == nearest)
        readings, weather, traffic = (series[nearest] for series in (self.readings, self.weather, self.traffic))
        for series in (readings, weather, traffic):
            series[wanted != nearest] = np.nan
        return History(
            start_hour,
            self.pollutants,
            self.stations,
            readings,
            *calendar,
            weather,
            traffic,
            self.traffic_xy_m,
            self.passes,
        )

    def as_of(self, issued: int) -> "History":
        """The same hours, with nothing measured from that hour on."""
        return self.without(self.hours >= issued)

    def without(self, hours: Mask) -> "History":
        known = np.where(hours, np.nan, 1)[:, None]
        readings = self.readings * known[..., None]
        passes = self.passes and self.passes.where(np.isin(self.passes.observations.start_hour, self.hours[~hours]))
        return replace(
            self, readings=readings, weather=self.weather * known, traffic=self.traffic * known, passes=passes
        )

    def with_stations(self, index: Integers) -> "History":
        return replace(self, stations=self.stations[index], readings=self.readings[:, index])

    def reporting(self) -> "History":
        """Without the stations that have no reading."""
        return self.with_stations(np.flatnonzero(np.isfinite(self.readings).any((0, 2))))
