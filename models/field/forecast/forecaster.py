"""A trained network with what is known of its errors: the default one, which any region starts with, or its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from models.device import seeded
from models.field.fitting import newcomers
from models.field.forecast import features, learning, weather
from models.field.forecast.errors import Errors, Forecast
from models.field.forecast.features import Record
from models.field.forecast.network import MEMBERS, Network
from models.field.forecast.weather import HORIZON_H, PAST_H
from models.field.inputs import POLLUTANTS, History
from models.field.prior.parameters import Prior
from models.missing import Floats, Integers
from models.progress import Progress, silent, within
from models.stored import Stored

DEFAULT = Path(__file__).with_name("default.npz")
PREFIX = "forecast."
# With fewer measured hours than this, the default is better than anything they could teach.
LEAST_HOURS = 28 * 24
MOST_STATIONS = 48
HOURS_PER_STEP, MOST_STEPS, RATE, MOST_NOISE = 12, 2500, 2e-3, 1.5
# After so many hours of training, a region's own network has as much say as the default: without a weather forecast,
# and with one. What a city's weather does to it shows far sooner than what its air does by itself.
HALF_SAY_H = (13_000, 1_000)
# The errors are measured on so many forecasts, and trusted half after so many days.
CHECKED, CHECKED_AT_ONCE, HALF_TRUST_DAYS = 320, 40, 60
CHECKED_LEVEL = 0.7


@dataclass(frozen=True, eq=False)
class Forecaster:
    network: Network
    errors: Errors
    # The network's traits are for each pollutant of each of these stations, in turn.
    station_ids: tuple[str, ...] = ()
    xy_m: Floats | None = None
    medians: Floats | None = None  # of POLLUTANTS in training, in µg/m³
    trained: range = range(0)  # the hours; none for the default
    start: Network | None = None  # that it was trained from, and that keeps a say

    def stored_with(self, stored: Stored) -> Stored:
        settings = {"stations": self.station_ids, "hours": [self.trained.start, self.trained.stop]}
        stored = replace(stored, settings={**stored.settings, "forecast": settings})
        return stored.plus(PREFIX, {**self.arrays(), "xy_m": self.xy_m, "medians": self.medians})

    def arrays(self) -> dict[str, Floats]:
        return {**{name: x.numpy() for name, x in self.network.state_dict().items()}, **vars(self.errors)}

    @classmethod
    def restore(cls, stored: Stored, _: torch.device) -> "Forecaster":
        """It is small, and runs on the CPU."""
        settings, arrays = stored.settings["forecast"], stored.arrays(PREFIX)
        (network, errors), ids, hours = _parts(arrays), tuple(settings["stations"]), range(*settings["hours"])
        return cls(network, errors, ids, arrays["xy_m"], arrays["medians"], hours, default().network)

    def record(self, prior: Prior, history: History) -> Record:
        """Its levels are told as training told them, also under another prior."""
        found = Record.of(prior, history)
        if self.medians is None:
            return found
        typical = np.log(self.medians[found.kinds] + prior.pollutants.shift[found.pollutants])
        return replace(found, typical=np.where(np.isnan(typical), found.typical, typical))

    def channels(self, prior: Prior, record: Record) -> list[Tensor]:
        """Each pollutant's stations as the network numbers them."""
        number, position = np.full(len(prior.station_ids), -1), {name: s for s, name in enumerate(self.station_ids)}
        for now, name in enumerate(prior.station_ids):
            if name in position and self.xy_m is not None:
                stayed = np.linalg.norm(self.xy_m[position[name]] - prior.xy_m[now]) <= newcomers.MOVED_M
                number[now] = position[name] if stayed else -1
        each = zip(record.stations, record.kinds, strict=True)
        return [torch.tensor((1 + len(POLLUTANTS) * number[own] + kind) * (number[own] >= 0)) for own, kind in each]

    @torch.no_grad()
    def predict(
        self, record: Record, channels: list[Tensor], issued: Integers, leads: Integers, around: Floats, level: Floats
    ) -> list[Forecast]:
        """For each of the record's pollutants; see `features.inputs`. A time that training has seen is left to the
        member that has not."""
        inputs, hours = features.inputs(record, issued, leads, around, level), record.first_hour + issued
        seen = (self.trained.start <= hours) & (hours < self.trained.stop - 1)
        weights = np.where(seen, learning.member_without(hours) == np.arange(MEMBERS)[:, None], 1 / MEMBERS)
        answers, found = [self.network(inputs, channels)], []
        if self.start:
            has_weather = np.isfinite(around[:, PAST_H:]).any((1, 2))
            share = len(self.trained) / (len(self.trained) + np.take(HALF_SAY_H, has_weather))
            answers, weights = (
                [*answers, self.start(inputs, record.unmet)],
                np.r_[share * weights, (1 - share) * weights],
            )
        for shown, *each in zip(inputs.pollutants, *answers, strict=True):
            members = (torch.cat(parts).numpy() for parts in zip(*(vars(one).values() for one in each), strict=True))
            median, *rest = (np.einsum("mb,mbls->bls", weights, x) for x in members)
            found.append(Forecast(median + 0 * shown.level.numpy(), *rest))
        return found

    def checked(self, record: Record, channels: list[Tensor], trust: float) -> "Forecaster":
        """With the errors that it makes on a record."""
        rows, errors, generator = learning.issue_rows(record), self.errors, np.random.default_rng(0)
        rows, leads = np.sort(generator.choice(rows, min(CHECKED, len(rows)), replace=False)), np.arange(HORIZON_H)
        for mode in (0, 1):
            usable = rows[np.isfinite(record.weather[rows, PAST_H:]).mean((1, 2)) > 0.4] if mode else rows
            if len(usable) < CHECKED_AT_ONCE:
                continue
            batches = []
            for issued in np.array_split(usable, len(usable) // CHECKED_AT_ONCE):
                around, level = record.weather[issued], np.full(len(issued), CHECKED_LEVEL)
                around[:, PAST_H:] = weather.degraded(around[:, PAST_H:], level, generator) if mode else np.nan
                batches.append(self.predict(record, channels, issued, leads, around, level))
            found = [
                Forecast(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))
                for parts in zip(*batches, strict=True)
            ]
            truth = [each.values[usable[:, None] + leads] for each in record.memories]
            errors = errors.after(mode, record.kinds, found, truth, trust * len(usable) / len(rows))
        return replace(self, errors=errors)


@cache
def default(path: Path = DEFAULT) -> Forecaster:
    """`benchmarks.refit_forecasts` makes it."""
    with np.load(path) as arrays:
        return Forecaster(*_parts({name: array.astype(np.float32) for name, array in arrays.items()}))


def pretrain(records: Sequence[Record], steps: int, progress: Progress = silent) -> Forecaster:
    """From scratch, on several cities, with nothing that is one city's own."""
    with seeded(0):
        learning.learn(network := Network(), records, None, steps, np.random.default_rng(0), progress)
    forecaster = Forecaster(network, Errors.unknown(), trained=range(2**31))
    for count, record in enumerate({id(each): each for each in records}.values(), 1):
        forecaster = forecaster.checked(record, record.unmet, 1 / min(count, 3))
    return replace(forecaster, trained=range(0))


def train(
    prior: Prior, history: History, progress: Progress = silent, effort: float = 1.0, start: Forecaster | None = None
) -> Forecaster | None:
    """Teaches the default a region's own winds, seasons and stations. None if the history is too short for that."""
    hours, start = len(history.measured_hours), start or default()
    if hours < LEAST_HOURS:
        return None
    longest = np.argsort(-np.isfinite(history.readings).sum((0, 2)), kind="stable")[:MOST_STATIONS]
    history = history.with_stations(np.sort(longest))
    prior = newcomers.adapt(prior, history)
    record = Record.of(prior, history)
    if not len(record.pollutants) or not len(learning.issue_rows(record)):
        return None
    medians = np.full(len(POLLUTANTS), np.nan)
    medians[record.kinds] = np.exp(record.typical) - prior.pollutants.shift[record.pollutants]
    with seeded(0):
        network = Network(len(prior.station_ids) * len(POLLUTANTS))
        network.load_state_dict({**start.network.state_dict(), "traits": 0.1 * torch.randn(network.traits.shape)})
        span = range(history.first_hour, history.end_hour)
        own = Forecaster(network, start.errors, prior.station_ids, prior.xy_m, medians, span, start.network)
        steps, channels = int(effort * min(hours / HOURS_PER_STEP, MOST_STEPS)) + 1, own.channels(prior, record)
        rate = RATE * min(1, hours / features.YEAR_H)
        noise, generator = min(np.sqrt(features.YEAR_H / hours), MOST_NOISE), np.random.default_rng(0)
        learning.learn(network, [record], channels, steps, generator, within(progress, 0, 0.9), rate, noise)
    return own.checked(record, channels, hours / (hours + 24 * HALF_TRUST_DAYS))


def _parts(arrays: dict[str, Floats]) -> tuple[Network, Errors]:
    network = Network(arrays["traits"].shape[1] - 1)
    network.load_state_dict({name: torch.from_numpy(arrays[name]) for name in network.state_dict()})
    errors = Errors(*(arrays[name].astype(float) for name in vars(Errors.unknown())))
    return network.eval().requires_grad_(False), errors
