"""From a region's record to the network's inputs, for B times of issue, L leads and the P pollutants it measures."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from models.field.forecast import memory, weather
from models.field.forecast.memory import FRESHNESS, LEVEL, RECENT, RECORD, ROUGHNESS, SAME_HOUR, SLOW_SPREAD, Memory
from models.field.forecast.weather import AHEAD_H, HORIZON_H, PAST_H
from models.field.inputs import POLLUTANTS, History
from models.field.prior.background import slots
from models.field.prior.parameters import Prior
from models.field.sensors.screening import calibrated, screen
from models.missing import Floats, Integers, Mask

# A reading that the stations around it doubt by more than this variance is a fault, and no event.
FAULTY = 3.0
# Of `Memory.recent`, what is told of the other pollutants.
TOLD = [0, 3, 6, 7, 10]
# Of the calendar, what is told of the time of issue too.
OF_ISSUE = [0, 1, 6, 7, 12]
CALENDAR, LEAD_H = 15, (1.5, 4, 12, 36)
CITY = RECENT + SAME_HOUR
OWN = CITY + len(memory.FACTS)
# The first inputs say how far ahead the hour is, and of which pollutant.
PLAIN = len(LEAD_H) + len(POLLUTANTS)
# Training adds noise of these sizes to the inputs. Most goes to what is the same throughout a forecast, by which a
# network would recognise the day and recite what followed.
NOISE = np.concatenate(
    [
        [0] * PLAIN + [0.3] * CITY + [0.6] * (OWN - CITY + 1 + len(POLLUTANTS) * (len(TOLD) + 1)),
        [0.05] * CALENDAR + [0.6] * len(OF_ISSUE) + [0],
        0.1 + 0.5 * weather.OF_PAST[0],
        [0.6] * 5 + [0.05] * 2,
        0.1 + 0.5 * weather.OF_PAST[1],
    ]
)
LOCAL = 7 + weather.LOCAL
GENERAL, SEASON = len(NOISE) - LOCAL, slice(1, 5)
YEAR_H = 8766
# Departures of the logarithm are about a third, and the network likes them about 1.
GAIN = 3.0
SPREADS, USUAL_SPREADS = slice(memory.SPREAD, FRESHNESS), (0.3, 0.3, 0.12)


@dataclass(frozen=True, eq=False)
class Record:
    """A history, and the hours of a forecast after it."""

    first_hour: int
    pollutants: Integers  # [P]: those of the history that some station measures
    kinds: Integers  # [P]: among POLLUTANTS
    stations: list[Integers]  # by pollutant
    memories: list[Memory]
    typical: Floats  # [P]: the logarithm of the median
    slot: Integers  # [T]
    calendar: Floats  # [T, CALENDAR]
    weather: Floats  # [T, PAST_H + AHEAD_H, variables]: linearised, as observed around each hour

    @classmethod
    def of(cls, prior: Prior, history: History) -> "Record":
        """The prior must have met the history's stations. The history must go on for the hours to be forecast."""
        slot = slots(history)
        screened = screen(prior, history.stations, calibrated(prior, history), slot, fitting=True)
        values = np.where(screened.excess_variance < FAULTY, screened.anomaly + prior.background.at(slot), np.nan)
        pollutants = np.flatnonzero(np.isfinite(values).any((0, 1)))
        stations = [prior.measuring(pollutant) for pollutant in pollutants.tolist()]
        observed = np.pad(weather.linearised(history.weather), ((PAST_H, AHEAD_H), (0, 0)), constant_values=np.nan)
        return cls(
            history.first_hour,
            pollutants,
            np.array([POLLUTANTS.index(history.pollutants[pollutant]) for pollutant in pollutants], int),
            stations,
            [Memory.of(values[:, own, p], slot >= 24) for p, own in zip(pollutants, stations, strict=True)],
            np.log(prior.pollutants.shift[pollutants] * (1 + 1 / prior.hyperprior.shift_of_median)),
            slot,
            _calendar(history, slot),
            sliding_window_view(observed, PAST_H + AHEAD_H, axis=0).transpose(0, 2, 1),
        )

    @property
    def unmet(self) -> list[Tensor]:
        """The network's numbers for stations that it has not met."""
        return [torch.zeros(len(own), dtype=torch.long) for own in self.stations]


@dataclass(frozen=True)
class OfPollutant:
    """What its S stations show."""

    city: Tensor  # [B, L, OWN]: the mean of their rows
    departures: Tensor  # [B, L, S, OWN]: of their rows from that
    level: Tensor  # [B, 1, S]; NaN for a station without a record
    ahead_h: Tensor  # [B, L, 1]: from the last reading
    truth: Tensor  # [B, L, S]

    @classmethod
    def of(cls, each: Memory, until: Integers, issued: Integers, hours: Integers, day_off: Mask) -> "OfPollutant":
        """From the readings up to the rows `until` [B], for the rows `hours` [B, L]."""
        last = np.where(until >= 0, each.last[until.clip(0)], -1)
        known = each.known[last] & ((last >= 0) & (issued - last <= HORIZON_H))[:, None]
        facts, last = each.facts[last], last.clip(0)
        level = np.where(known, facts[..., LEVEL], np.nan)[:, None]
        facts[..., SPREADS] = np.log(facts[..., SPREADS] + 0.02) / GAIN
        rows = np.empty((*hours.shape, known.shape[1], OWN), np.float32)
        rows[..., :RECENT], rows[..., CITY:] = each.recent[last, None], facts[:, None]
        rows[..., RECENT:CITY] = each.at_hours_of(last, hours, day_off)
        city = (known / np.maximum(known.sum(1, keepdims=True), 1)).astype(np.float32)[:, None, None] @ rows
        departures, ahead_h = (rows - city) * known[:, None, :, None], (hours - last[:, None]).astype(np.float32)
        return cls(*map(torch.from_numpy, (city[:, :, 0], departures, level, ahead_h[..., None], each.values[hours])))

    @property
    def spread(self) -> Tensor:
        """[B, 1, 1]: the unit of the network's answers."""
        return (GAIN * self.city[:, :1, CITY + SLOW_SPREAD, None]).exp()

    def described(self, kind: int) -> list[Floats]:
        """The first of the general inputs."""
        city, known = GAIN * self.city.numpy(), self.level.isfinite().numpy()
        facts = city[..., CITY:]
        facts[..., LEVEL] = 0
        facts[..., SPREADS] -= np.log(USUAL_SPREADS)
        facts[..., [FRESHNESS, RECORD]] = facts[..., [FRESHNESS, RECORD]] / GAIN - 1
        facts[..., ROUGHNESS] /= 2
        disagreement = np.abs(self.departures[:, :1, :, 1].numpy()).sum(-1) / np.maximum(known.sum(-1), 1)
        fading = np.exp((1 - self.ahead_h.numpy()) / np.array(LEAD_H))
        return [2 * fading - 0.5, 1.5 * np.eye(len(POLLUTANTS))[kind], city, GAIN * disagreement[..., None]]

    def told(self) -> Floats:
        """[B, 1 + TOLD], to the other pollutants."""
        is_known = self.level.isfinite().any(-1).numpy()
        return np.c_[GAIN * self.city[:, 0, TOLD].numpy(), is_known] * is_known


@dataclass(frozen=True)
class Inputs:
    pollutants: list[OfPollutant]
    general: Tensor  # [P, B, L, GENERAL]
    local: Tensor  # [P, B, L, LOCAL]: what means something else in each city


def inputs(
    record: Record, issued: Integers, leads: Integers, around: Floats, error_level: Floats, late_h: Integers | int = 0
) -> Inputs:
    """`issued` [B] are rows of the record, and `leads` [L] count from 0. `around` is the weather as it was then known,
    with `error_level` [B] times the usual errors. Each pollutant's readings [P, B] end `late_h` early."""
    hours, shape = issued[:, None] + leads, (len(record.memories), len(issued), len(leads))
    each = zip(record.memories, np.broadcast_to(issued - 1 - late_h, shape[:2]), strict=True)
    pollutants = [OfPollutant.of(one, until, issued, hours, record.slot[hours] >= 24) for one, until in each]
    told = np.zeros((len(issued), len(POLLUTANTS), len(TOLD) + 1))
    told[:, record.kinds] = np.stack([one.told() for one in pollutants], 1)
    of_weather, of_wind = weather.inputs(around, leads)
    shared = [
        told.reshape(len(issued), 1, -1),
        record.calendar[hours],
        record.calendar[(issued - 1).clip(0)][:, None, OF_ISSUE],
        np.where(np.isfinite(around[:, PAST_H:]).any((1, 2)), error_level, 0)[:, None, None],
        of_weather,
    ]
    # The sun keeps its own time, whatever the clock does.
    sun = 2 * np.pi * (record.first_hour + hours[..., None]) / [YEAR_H, YEAR_H / 2, 24]
    waves = np.stack([np.sin(sun), np.cos(sun)], -1).reshape(*hours.shape, -1)
    general, local = (np.empty((*shape, size), np.float32) for size in (GENERAL, LOCAL))
    for p, one in enumerate(pollutants):
        _lay(general[p], [*one.described(record.kinds[p]), *shared])
        _lay(local[p], [one.city[..., CITY + LEVEL, None].numpy() - record.typical[p], waves, of_wind])
    return Inputs(pollutants, torch.from_numpy(general.clip(-6, 6)), torch.from_numpy(local))


def _lay(into: Floats, parts: list[Floats]) -> None:
    """Side by side, broadcasting each."""
    ends = np.cumsum([part.shape[-1] for part in parts])
    for part, end in zip(parts, ends, strict=True):
        into[..., end - part.shape[-1] : end] = part


def _calendar(history: History, slot: Integers) -> Floats:
    angle, off = 2 * np.pi / 24 * history.local_hour, slot >= 24
    waves = [wave(times * angle) for times in (1, 2, 3) for wave in (np.sin, np.cos)]
    # The small hours belong to the evening before.
    days = [slot // 24 == 1, slot // 24 == 2, history.weekday == 0, history.weekday == 4, history.holiday]
    earlier = [np.pad(off, (hours, 0), "edge")[: len(off)] for hours in (6, 24)]
    return np.stack([*waves, *days, *earlier, off * np.sin(angle), off * np.cos(angle)], 1, dtype=np.float32)
