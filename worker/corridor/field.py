"""The field's forecast at the stations, issued in every hour from what was known then, as an input of a corridor.

It is the default forecaster's, on the readings as they came. A region's own forecaster, and the screening of its
readings, have seen hours after those for which a corridor learns to forecast.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from app.corridor.steps import Seconds
from app.store.database import Db
from app.store.regions import Region
from models import missing
from models.field.forecast import forecaster
from models.field.forecast.features import Record
from models.field.forecast.memory import Memory
from models.field.forecast.outlooks import Outlook, Source
from models.field.forecast.stations import READ_H, VERIFIED_H
from models.field.forecast.weather import HORIZON_H, PAST_H
from models.field.inputs import POLLUTANTS, History
from models.field.training import fit_prior
from models.missing import Floats, Integers
from worker.field.forecasts import earlier_outlooks
from worker.field.history import Archive

# The scale of the values and the weather forecasts' bias are set at the start of each fixed block of hours, so that
# training and serving give an hour the same forecast.
BLOCK_H = 14 * 24
REACH_H = READ_H + BLOCK_H
FEWEST_HOURS = 24
MOST_STATIONS = 24
FORECASTS_AT_ONCE = 2_000  # times of issue × leads


def by_step(db: Db, region: Region, edges: Seconds, step_h: float, horizon: int, near_m: Floats) -> Floats:
    """[steps, horizon]: the change from each step to those after it. The region has the corridor's pollutant alone."""
    ends_h = (edges[1:] - 60 * region.clock.minute) / 3600
    issued = np.floor(ends_h).astype(int)
    first, stop = issued[0] // BLOCK_H * BLOCK_H, issued[-1] + 1
    history = Archive(db, region).history(range(first - READ_H, stop + HORIZON_H), issued[-1])
    outlooks = earlier_outlooks(db, region, range(first - VERIFIED_H, stop))
    leads = min(int(np.ceil(horizon * step_h)) + 1, HORIZON_H)
    curves = by_hour(history, outlooks, range(issued[0], stop), leads, near_m)[issued - issued[0]]
    # A curve starts at the middle of the last whole hour, and a step is read at its own middle.
    places = (ends_h - issued + 0.5)[:, None] + (np.arange(horizon + 1) - 0.5) * step_h
    found = [
        np.interp(at, np.arange(leads + 1), [0, *curve], right=np.nan) for at, curve in zip(places, curves, strict=True)
    ]
    return np.array(found)[:, 1:] - np.array(found)[:, :1]


def by_hour(history: History, outlooks: Sequence[Outlook], issued: range, leads: int, near_m: Floats) -> Floats:
    """[issued, leads]: the median station's change in log(value + shift) from the hour before each time of issue.

    The history has one pollutant, and the outlooks are in order. NaN is for a time with too few readings before it."""
    found = np.full((len(issued), leads), np.nan)
    for start in range(issued.start // BLOCK_H * BLOCK_H, issued.stop, BLOCK_H):
        stop = min(start + BLOCK_H, issued.stop)
        block = history.between(start - READ_H, stop + HORIZON_H)
        if len(measured := block.measured_hours) < FEWEST_HOURS:
            continue
        settled = max(start, measured[FEWEST_HOURS - 1] + 1)
        if len(hours := np.arange(max(settled, issued.start), stop)):
            own = [each for each in outlooks if start - VERIFIED_H <= each.issued < stop]
            found[hours - issued.start] = _of_block(_nearest(block, settled, near_m), own, settled, hours, leads)
    return found


def _nearest(history: History, settled: int, near_m: Floats) -> History:
    """Stations that had not reported by then come last."""
    is_silent = np.isnan(history.as_of(settled).readings).all((0, 2))
    order = np.lexsort([np.linalg.norm(history.stations.places.xy_m - near_m, axis=1), is_silent])
    return history.with_stations(order[:MOST_STATIONS]).reporting()


def _of_block(history: History, outlooks: Sequence[Outlook], settled: int, hours: Integers, leads: int) -> Floats:
    before, weathers = history.as_of(settled), [each for each in outlooks if each.weather_hours]
    source = Source.of(before, [each for each in weathers if each.issued < settled])
    record = _record(source.filling(history, weathers), max(float(np.nanmedian(before.readings)), 1))
    # The forecast of the hour before stands in for a reading that is late.
    hours = np.r_[hours[0] - 1, hours]
    rows = hours - history.first_hour
    around, error_level = record.weather[rows], np.ones(len(rows))
    around[:, PAST_H:] = np.nan
    for outlook in weathers:
        ages = hours - outlook.issued
        if len(covered := np.flatnonzero((ages >= 0) & (ages < outlook.weather_hours))):
            padded = np.pad(source.corrected(outlook), ((0, HORIZON_H), (0, 0)), constant_values=np.nan)
            around[covered, PAST_H:] = padded[ages[covered, None] + np.arange(HORIZON_H)]
            error_level[covered] = source.level

    def medians(part: Integers) -> Floats:
        given = rows[part], np.arange(leads), around[part], error_level[part]
        return forecaster.default().predict(record, record.unmet, *given)[0].median

    parts = np.array_split(np.arange(len(rows)), 1 + len(rows) * leads // FORECASTS_AT_ONCE)
    foreseen, last = np.concatenate([medians(part) for part in parts]), record.memories[0].values[rows[1:] - 1]
    return missing.median(foreseen[1:] - np.where(np.isnan(last), foreseen[:-1, 0], last)[:, None])


def _record(history: History, median: float) -> Record:
    """No row depends on a later reading."""
    bare = history.with_stations(np.arange(0))
    prior = fit_prior(bare, torch.device("cpu")).prior
    calendar, shift = Record.of(prior, bare), prior.hyperprior.shift_of_median * median
    values = np.log(np.maximum(history.readings[..., 0], 0) + shift)
    return replace(
        calendar,
        pollutants=np.array([0]),
        kinds=np.array([POLLUTANTS.index(history.pollutants[0])]),
        stations=[np.arange(values.shape[1])],
        memories=[Memory.of(values, calendar.slot >= 24)],
        typical=np.log([median + shift]),
    )
