"""Forecasts from past times of issue against what was then measured, beside persistence."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models import missing, scores
from models.field import queries
from models.field.evaluation.fairmode import UNCERTAINTY, Uncertainty
from models.field.forecast import weather
from models.field.forecast.foreseen import Issue
from models.field.forecast.outlooks import Outlook
from models.field.forecast.weather import HORIZON_H, SPEED
from models.field.inputs import History
from models.field.surface.sums import OZONE_MEAN_H
from models.missing import Floats

BANDS = ((1, 6), (7, 24), (25, 48), (49, 72))
BEFORE_H, SAMPLES, LEAST_HOURS = 56, 100, 18
LEVELS = np.array([0.05, 0.5, 0.95])


@dataclass(frozen=True)
class Hours:
    """Errors of the median in µg/m³. Persistence is the same hour of the last day that was measured."""

    pollutant: str
    leads: str
    count: int
    mae: float
    persistence_mae: float | None
    coverage: float


@dataclass(frozen=True)
class Days:
    """Of a local day's mean or, for ozone, highest 8-hour mean. Persistence is the last whole day's."""

    pollutant: str
    days_ahead: int
    count: int
    mae: float
    persistence_mae: float
    coverage: float
    mqi_f_90: float  # FAIRMODE's forecast indicator, which should be at most 1 at 90 % of the stations
    threshold: float
    hits: int  # a day over it that was given a probability of a half or more
    misses: int
    false_alarms: int
    persistence_hits: int
    persistence_false_alarms: int
    brier: float
    persistence_brier: float


@dataclass(frozen=True, eq=False)
class Verified:
    """I forecasts at N places."""

    issued: np.ndarray  # [I]
    midnight: np.ndarray  # [I, 4]: the first rows of yesterday, today, tomorrow and the day after, in `truth`
    truth: Floats  # [I, BEFORE_H + HORIZON_H, N, P]
    quantiles: Floats  # [I, LEVELS, HORIZON_H, N, P]
    daily: Floats  # [I, 2, SAMPLES, N, P]: tomorrow, and the day after

    @classmethod
    def of(cls, issue: Issue, whole: History, unseen: bool = False) -> "Verified":
        """At the stations of a history that goes on past the time of issue: the forecast's own, or other places."""
        issued, places = issue.at_stations.issued, whole.stations.places
        named, measured = (
            None if unseen else np.arange(len(places)),
            whole.between(issued - BEFORE_H, issued + HORIZON_H),
        )
        # Ozone's first running means of tomorrow may reach back before the time of issue.
        foreseen, midnight = (
            issue.foreseen(OZONE_MEAN_H),
            BEFORE_H - measured.local_hour[BEFORE_H] + 24 * np.arange(-1, 3),
        )
        quantiles = queries.statistics_given(foreseen, places, named, lambda each: each.quantiles(LEVELS))[
            :, -HORIZON_H:
        ]
        drawn = foreseen.sample(places, SAMPLES, issued, named)
        daily = np.stack([_daily(drawn, first - BEFORE_H + OZONE_MEAN_H, whole.pollutants) for first in midnight[2:]])
        unserved = np.where(np.isin(np.arange(len(whole.pollutants)), [*issue.at_stations.forecasts]), 0, np.nan)
        return cls(*(np.asarray(x)[None] for x in (issued, midnight, measured.readings + unserved, quantiles, daily)))

    @classmethod
    def join(cls, parts: Iterable["Verified"]) -> "Verified":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, index: np.ndarray) -> "Verified":
        return Verified(*(array[index] for array in vars(self).values()))

    def hours(self, pollutants: tuple[str, ...], bands: Iterable[tuple[int, int]] = BANDS) -> list[Hours]:
        last_day = self.truth[:, BEFORE_H - 24 : BEFORE_H]
        last_day = np.where(np.isnan(last_day), self.truth[:, BEFORE_H - 48 : BEFORE_H - 24], last_day)
        persistence, found = np.tile(last_day, (1, HORIZON_H // 24, 1, 1)), []
        for p, name in enumerate(pollutants):
            for first, last in bands:
                truth, same = (x[:, first - 1 : last, :, p] for x in (self.truth[:, BEFORE_H:], persistence))
                if (seen := np.isfinite(truth)).any():
                    low, median, high = (x[seen] for x in self.quantiles[:, :, first - 1 : last, :, p].swapaxes(0, 1))
                    errors = np.abs(median - truth[seen]).mean(), missing.mean(np.abs(same - truth).ravel())
                    mae, theirs = (float(x) for x in errors)
                    held = scores.coverage(truth[seen], low, high)
                    found.append(Hours(name, f"{first}-{last}", len(low), mae, theirs if theirs >= 0 else None, held))
        return found

    def measured_days(self, pollutants: tuple[str, ...]) -> Floats:
        """[4, I, N, P], as `midnight`."""
        each = zip(self.truth, self.midnight, strict=True)
        return np.array(
            [[_daily(truth[None], first, pollutants)[0] for first in days] for truth, days in each]
        ).swapaxes(0, 1)

    def days(self, pollutants: tuple[str, ...], thresholds: Mapping[str, float]) -> list[Days]:
        yesterday, _, *ahead = self.measured_days(pollutants)
        found = []
        for p, name in enumerate(pollutants):
            for day, measured in enumerate(ahead):
                if not (seen := np.isfinite(measured + yesterday)[..., p]).any():
                    continue
                drawn, truth, same = self.daily[:, day, :, :, p].swapaxes(0, 1), measured[..., p], yesterday[..., p]
                low, median, high = np.quantile(drawn, LEVELS, axis=0, method="weibull")
                compared = (truth, median, same) if name != "no2" else self._hourly(day, p)
                threshold, truth, same = thresholds[name], truth[seen], same[seen]
                chance, over, lasting = (drawn > threshold).mean(0)[seen], truth > threshold, same > threshold
                warned = chance >= 0.5
                outcomes = (warned & over, ~warned & over, warned & ~over, lasting & over, lasting & ~over)
                hits, misses, false_alarms, their_hits, their_false_alarms = (int(x.sum()) for x in outcomes)
                found.append(
                    Days(
                        name, day + 1, len(truth),
                        float(np.abs(median[seen] - truth).mean()), float(np.abs(same - truth).mean()),
                        scores.coverage(truth, low[seen], high[seen]), _indicator(compared, UNCERTAINTY[name]),
                        threshold, hits, misses, false_alarms, their_hits, their_false_alarms,
                        float(np.mean((chance - over) ** 2)), float(np.mean(lasting != over)),
                    )
                )  # fmt: skip
        return found

    def _hourly(self, day: int, pollutant: int) -> tuple[Floats, Floats, Floats]:
        """[I · 24, N]: a day's readings, their forecast, and yesterday's."""
        issue, rows = np.arange(len(self.issued))[:, None], self.midnight[..., None] + np.arange(24)
        truth, same = (self.truth[issue, rows[:, which], :, pollutant] for which in (day + 2, 0))
        median = self.quantiles[issue, 1, rows[:, day + 2] - BEFORE_H, :, pollutant]
        return (
            truth.reshape(-1, truth.shape[-1]),
            median.reshape(-1, truth.shape[-1]),
            same.reshape(-1, truth.shape[-1]),
        )


def simulated_outlook(history: History, issued: int, level: float) -> Outlook:
    """The weather that was later observed, with `level` times the usual errors of a weather forecast."""
    observed = weather.linearised(history.between(issued, issued + HORIZON_H).weather)
    [ahead] = weather.degraded(observed[None], np.array([level]), np.random.default_rng([issued, 1]))
    ahead[:, SPEED] = (np.exp(ahead[:, SPEED]) - weather.CALM_MS).clip(0)
    return replace(Outlook.none(issued, len(history.pollutants)), weather=ahead)


def _daily(hourly: Floats, first: int, pollutants: tuple[str, ...]) -> Floats:
    """[any, hours, N, P] to [any, N, P], for the 24 hours from a row."""
    own = hourly[:, first : first + 24]
    found = np.where(np.isfinite(own).sum(1) >= LEAST_HOURS, missing.mean(own, 1), np.nan)
    if "o3" in pollutants:
        p = pollutants.index("o3")
        running = sliding_window_view(hourly[:, first + 1 - OZONE_MEAN_H : first + 24, :, p], OZONE_MEAN_H, 1)
        found[..., p] = np.fmax.reduce(missing.mean(running), 1) + 0 * found[..., p]
    return found


def _indicator(compared: tuple[Floats, Floats, Floats], uncertainty: Uncertainty) -> float:
    """A station's RMSE over that of persistence, which is given its reading's uncertainty on the worse side."""
    truth, median, same = compared
    doubt = uncertainty.of(same)
    ours, theirs = (missing.mean(x**2, 0) for x in (median - truth + 0 * same, np.abs(same - truth) + doubt))
    ratios = np.sqrt(ours / theirs)
    return float(np.quantile(ratios[np.isfinite(ratios)], 0.9, method="interpolated_inverted_cdf"))
