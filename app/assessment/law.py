"""The standards that a year is held against. `docs/assessment.md` gives each rule's source."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from app import thresholds

Averaging = Literal["hour", "day", "year"]

_PER_YEAR = {"hour": 8_760, "day": 365}
# Ozone's days are averaged over so many years, as far as they were measured.
OZONE_YEARS = 3
# Of each quarter, for samples on some days to stand for a year.
LEAST_SAMPLED_SHARE = 0.14


@dataclass(frozen=True)
class Limit:
    pollutant: str
    period: Averaging
    value: float  # µg/m³
    highest: float  # the highest unrounded value that complies
    allowed: int | None  # hours or days over it in a year; None for an annual limit, or where no rule says
    years: int = 1  # over which they are averaged

    @property
    def quantile(self) -> float | None:
        """The one that passes the limit just when a fully measured year has more hours or days than are allowed."""
        return None if self.allowed is None else 1 - self.allowed / _PER_YEAR[self.period]


@dataclass(frozen=True)
class Standard:
    name: str  # as `threshold` takes it
    title: str
    source: str
    least_capture: float  # of a year, for its figures to count
    allowed: Mapping[tuple[str, str], int]  # by pollutant and period

    @property
    def is_law(self) -> bool:
        return self.name in thresholds.ROUNDED

    def limits(self, pollutants: tuple[str, ...]) -> list[Limit]:
        """By pollutant, the annual one first."""
        periods: tuple[Averaging, ...] = ("year", "day", "hour")
        return [
            Limit(
                name,
                period,
                value,
                thresholds.compared(self.name, period, pollutants)[name],
                self.allowed.get((name, period)),
                OZONE_YEARS if self.is_law and name == "o3" else 1,
            )
            for name in pollutants
            for period in periods
            for value in thresholds.values(self.name, period, (name,)).values()
        ]


def _daily(count: int, *pollutants: str) -> dict[tuple[str, str], int]:
    return {(name, "day"): count for name in pollutants}


STANDARDS = {
    standard.name: standard
    for standard in (
        Standard(
            "eu",
            "the EU's pre-2030 limits",
            "Directive 2008/50/EC",
            0.90,
            {("no2", "hour"): 18, ("pm10", "day"): 35, ("o3", "day"): 25},
        ),
        Standard(
            "eu2030",
            "the EU's limits for 2030",
            "Directive (EU) 2024/2881",
            0.85,
            {("no2", "hour"): 3} | _daily(18, "no2", "pm10", "pm25", "o3"),
        ),
        Standard(
            "who",
            "the WHO's guidelines",
            "WHO global air quality guidelines, 2021",
            0.75,
            {("no2", "hour"): 0} | _daily(3, "no2", "pm10", "pm25", "o3"),
        ),
    )
}


def standard(threshold: str | None) -> Standard:
    """A number limits every annual mean. Hours and days over it are counted, and not judged."""
    name = (threshold or thresholds.DEFAULT).lower()
    if name in STANDARDS:
        return STANDARDS[name]
    [value] = thresholds.values(threshold or "", "year", ("any",)).values()
    return Standard(repr(value).removesuffix(".0"), f"a threshold of {value:g} µg/m³", "as requested", 0.75, {})
