"""Ranks features by Pearson's and Spearman's correlation with the pollutant, and by grey relational analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from models import missing
from models.corridor import causal
from models.corridor.inputs import Places, Series
from models.missing import Floats
from models.weather import WEATHER

DISTINGUISHING = 0.5  # ρ
LEAST_PAIRS = 10
ROLLING_H = 6


@dataclass(frozen=True)
class Ranked:
    feature: str
    pearson: float
    spearman: float
    grey: float
    pairs: int


def rank(series: Series, places: Places, land_uses: Sequence[str], pollutant: str) -> list[Ranked]:
    """Best first, by the mean of each feature's three ranks. Features that are absent or constant are left out."""
    measured = np.isfinite(series.values)
    truth = series.values[measured]
    found = []
    for name, table in _candidates(series, places, land_uses, pollutant):
        # Rounding errors must not rank values that are equal.
        values = np.broadcast_to(table, measured.shape)[measured].astype(float).round(5)
        x, y = values[np.isfinite(values)], truth[np.isfinite(values)]
        if len(x) >= LEAST_PAIRS and np.ptp(x) > 0 and np.ptp(y) > 0:
            pearson, spearman = np.corrcoef(x, y)[0, 1], np.corrcoef(rankdata(x), rankdata(y))[0, 1]
            grey = grey_grade(y, -x if spearman < 0 else x)
            found.append(Ranked(name, float(pearson), float(spearman), grey, len(x)))
    strengths = np.abs([(row.pearson, row.spearman, row.grey) for row in found]).reshape(-1, 3)
    return [found[index] for index in np.argsort(-rankdata(strengths, axis=0).sum(axis=1), stable=True)]


def grey_grade(reference: Floats, compared: Floats) -> float:
    """Deng's grade, the mean of (Δmin + ρ Δmax) / (Δ + ρ Δmax).

    Both sequences are scaled from 0 to 1, so Δmin = 0 and Δmax = 1 for every feature, which keeps grades comparable.
    """
    delta = np.abs(_unit(reference) - _unit(compared))
    return float(np.mean(DISTINGUISHING / (delta + DISTINGUISHING)))


def _unit(values: Floats) -> Floats:
    """The extreme thousandths are cut, or one outlier would set the scale."""
    cut = np.clip(values, *np.quantile(values, [0.001, 0.999], method="nearest"))
    return (cut - cut.min()) / (np.ptp(cut) or 1)


def _candidates(
    series: Series, places: Places, land_uses: Sequence[str], pollutant: str
) -> Iterator[tuple[str, Floats]]:
    """Each broadcasts to [T, N]."""
    weather = dict(zip(WEATHER, series.weather.T[..., None], strict=True))
    origin = np.radians(weather.pop("wind_direction_deg"))
    yield from (("wind_from_east", np.sin(origin)), ("wind_from_north", np.cos(origin)))
    for name, values in weather.items():
        recent = np.stack([causal.lag(values, steps) for steps in range(series.steps_in(ROLLING_H))], axis=-1)
        mean = missing.mean(recent)
        yield from ((name, values), (f"{name}_mean_{ROLLING_H}h", mean))
        yield f"{name}_std_{ROLLING_H}h", np.sqrt(missing.mean((recent - mean[..., None]) ** 2))
    yield "vehicle_speed_ms", series.speed_ms
    yield f"stations_{pollutant}", missing.mean(series.stations)[:, None]
    yield f"last_{pollutant}", causal.lag(causal.last_value(series.values), 1)
    angle = 2 * np.pi / 24 * series.hour[: series.steps, None]
    yield from (("hour_sin", np.sin(angle)), ("hour_cos", np.cos(angle)))
    yield "day_off", series.day_off[: series.steps, None].astype(float)
    yield from ((f"land_{name}", shares) for name, shares in zip(land_uses, places.land_use.T, strict=True))
