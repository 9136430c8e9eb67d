"""Which times can be mapped, and which run holds an hour's field. That follows from the hour and the grid alone."""

from collections.abc import Iterable

from app.coverage import HORIZON_H, LEAST_SHARE, LONGEST_MEAN, NEAR_H
from app.errors import NoData
from app.recipes.kinds import FieldForecastRecipe, FieldRecipe
from app.store import hourly, means, passes
from app.store.database import Db
from app.store.regions import Region
from app.time import periods, spans
from app.time.clock import rfc3339
from app.time.periods import Period

WINDOW_H = 24
STATISTICS = ("mean", "std", "p05", "p50", "p95")
CELL_HOURS_PER_RUN = 150_000
# More than a day, so that a station whose clock is a day ahead is seen beside the others.
COMPARED_H = 30
ENOUGH_STATIONS = 5
SHOWN_PERIODS = 12


def layer_names(region: Region) -> list[str]:
    return [f"{pollutant}_{statistic}" for pollutant in region.pollutants for statistic in STATISTICS]


def run_hours(region: Region, hour: int, issued: int | None = None) -> range:
    """A whole window or forecast, or a slice of it on a grid so large that the rest would keep somebody waiting."""
    lengths = (*[HORIZON_H] * (issued is not None), 24, 12, 6, 3, 2)
    length = next((n for n in lengths if n * region.grid.cells <= CELL_HOURS_PER_RUN), 1)
    first = hour - (hour - (issued or 0)) % length
    return range(first, first + length)


def field_recipe(region: Region, hour: int, background: bool = False, issued: int | None = None) -> FieldRecipe:
    """With `issued`, of that forecast."""
    hours, kind = run_hours(region, hour, issued), FieldRecipe if issued is None else FieldForecastRecipe
    return kind(region.id, hours.start, hours.stop, background=background, private=region.with_private, issued=issued)


def field_recipes(region: Region, hours: Iterable[int], background: bool = True) -> list[FieldRecipe]:
    firsts = sorted({run_hours(region, hour).start for hour in hours})
    return [field_recipe(region, first, background) for first in firsts]


def mappable_hours(db: Db, region: Region, hours: range) -> list[int]:
    """The hours that have a reading or a pass near them. Refuses a period that has none."""
    around = range(hours.start - NEAR_H, hours.stop + NEAR_H)
    measured = {*hourly.measured_hours(db, region, around), *passes.measured_hours(db, region, around)}
    if not measured:
        raise no_data(db, region, hours)
    near = {hour + offset for hour in measured for offset in range(-NEAR_H, NEAR_H + 1)}
    return [hour for hour in hours if hour in near]


def require_readings(db: Db, region: Region, hours: range) -> None:
    """For what is served hour by hour."""
    if not _is_near_a_reading(db, region, hours):
        raise no_data(db, region, hours)


def require_evidence(db: Db, region: Region, period: Period) -> None:
    """For a period's mean, which the region's own means may give."""
    hours = period.hours
    if not _is_near_a_reading(db, region, hours) and not any(spans.cover(s, hours) for s in means.spans(db, region)):
        raise no_data(db, region, hours)


def _is_near_a_reading(db: Db, region: Region, hours: range) -> bool:
    around = range(hours.start - NEAR_H, hours.stop + NEAR_H)
    return bool(hourly.period(db, region, around) or passes.period(db, region, around))


def measured_period(db: Db, region: Region) -> range | None:
    """From the first hour with a reading or a pass to the last."""
    return _hull(hourly.period(db, region), passes.period(db, region))


def extent(db: Db, region: Region) -> range | None:
    """With the means too."""
    return _hull(measured_period(db, region), means.period(db, region))


def _hull(*parts: range | None) -> range | None:
    found = [part for part in parts if part]
    return range(min(part.start for part in found), max(part.stop for part in found)) if found else None


def data_period(db: Db, region: Region) -> range:
    if (period := measured_period(db, region)) is None:
        raise NoData(what_there_is(db, region))
    return period


def settled_period(db: Db, region: Region) -> range | None:
    """From the first reading to the hour that `latest` means, which an early or misdated row cannot move.

    That is the newest hour in which half of the stations reported that lately did, or else enough of them for a map.
    Where no station is near in time to the newest pass, it is that pass's hour.
    """
    period, driven = hourly.period(db, region), passes.period(db, region)
    if (both := _hull(period, driven)) is None:
        return None
    if driven and (period is None or driven.stop > period.stop + NEAR_H):
        return range(both.start, passes.last_moving_hour(db, region, driven[-1]) + 1)
    counts = hourly.newest_counts(db, region, COMPARED_H)
    quorum = min(max(counts.values(), default=0) / 2, ENOUGH_STATIONS)
    return range(both.start, next((hour for hour, count in counts.items() if count >= quorum), both[-1]) + 1)


def latest_hour(db: Db, region: Region) -> int:
    return (settled_period(db, region) or data_period(db, region))[-1]


def latest(db: Db, region: Region) -> Period:
    """An hour, or in a region that has only means the newest of their periods."""
    if measured_period(db, region) is None and (times := mean_periods(db, region)):
        return periods.parse(times[-1], region.clock)
    return Period.hour(latest_hour(db, region))


def issue(db: Db, region: Region, hour: int | None) -> int:
    """The first hour of a forecast: this one, or else the one after the latest map's."""
    issued = latest_hour(db, region) + 1 if hour is None else hour
    if not hourly.period(db, region, range(issued - NEAR_H, issued)):
        raise NoData(
            f"A forecast issued at {rfc3339(region.clock.start_of(issued))} needs a station's reading in the {NEAR_H} "
            f"hours before. {what_there_is(db, region)}"
        )
    return issued


def forecast_reach(region: Region, hours: range) -> str:
    first, end = (rfc3339(region.clock.start_of(hour)) for hour in (hours.start, hours.stop))
    return f"This forecast has the hours from {first} until {end}, and the local days that end within them."


def mean_periods(db: Db, region: Region) -> list[str]:
    return spans.times(means.spans(db, region), region.clock)


def no_data(db: Db, region: Region, hours: range) -> NoData:
    if extent(db, region) is None:
        return NoData(what_there_is(db, region))
    asked = rfc3339(region.clock.start_of(hours.start))
    what = asked if len(hours) == 1 else f"the {len(hours):,} hours from {asked}"
    return NoData(f"No reading lies within {NEAR_H} hours of {what}. {what_there_is(db, region)}")


def what_there_is(db: Db, region: Region) -> str:
    sentences = []
    if period := measured_period(db, region):
        first, last = (rfc3339(region.clock.start_of(hour)) for hour in (period[0], period[-1]))
        sentences.append(f"The region has readings from {first} to {last}.")
    if covered := means.period(db, region):
        since, until = (region.clock.local(hour).date() for hour in (covered.start, covered.stop))
        times = mean_periods(db, region)
        listed = ", ".join(["…"] * (len(times) > SHOWN_PERIODS) + times[-SHOWN_PERIODS:])
        sentences.append(
            f"Its means run from {since} to {until}. They give no hours, but the mean map of a period of which they "
            f"cover {LEAST_SHARE:.0%}, unless they are over {LONGEST_MEAN:g} times as long"
            + (f": {listed}." if times else ".")
        )
    return " ".join(sentences) or (
        f"Region {region.name!r} has no readings of {', '.join(region.pollutants)} yet: upload some."
    )
