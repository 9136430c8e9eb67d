"""The forecast at the stations, corrected by how the last weeks' forecasts have verified.

Those are made again from the data of their time, so that a forecast follows from the data alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from models import missing
from models.field.forecast import errors, weather
from models.field.forecast.errors import Forecast
from models.field.forecast.forecaster import Forecaster
from models.field.forecast.outlooks import Outlook, Source
from models.field.forecast.weather import HORIZON_H, PAST_H
from models.field.inputs import History
from models.field.prior.parameters import Prior
from models.missing import Floats, Integers

# Of the hours that are read, the last are verified. The spacing takes those forecasts round the clock.
READ_H, VERIFIED_H, SPACING_H = 42 * 24, 28 * 24, 11
LEADS = np.array([0, 2, 5, 9, 14, 20, 28, 37, 47, 59, 71])
# After so many verified days, they count as much as what the default forecaster knew, or a trained one.
HALF_TRUST_DAYS = (10, 20)
# The same for how long an error lasts, which changes with the season.
HALF_TRUST_LASTING_DAYS = 10
# The weeks to come differ from those that verified, which makes an interval hold less often than it did there.
DRIFT = 0.04
# With a record of a few days, the usual values and the level are themselves in doubt.
SHORT_RECORD, SHORT_RECORD_DAYS = 0.15, 4
# The city's error is regressed on how far the regional model lies from the forecast, and on the boundary layer's
# logarithm. These are the prior means and spreads of the two weights, which set in over the first hours.
WEIGHTS, WEIGHT_SPREADS, ONSET_H = np.array([0.2, 0.0]), np.array([0.25, 0.1]), 6
VERIFIED_PER_WITNESS = 6


@dataclass(frozen=True, eq=False)
class AtStations:
    issued: int
    forecasts: dict[int, Forecast]  # by pollutant, as [HORIZON_H, its stations], if any has a record
    shares: Floats  # [P, shapes]: see `errors.autocorrelation`
    correlation: Floats  # [P, P] of the city's errors
    verified_days: int


def forecast(
    forecaster: Forecaster, prior: Prior, history: History, outlook: Outlook, earlier: Sequence[Outlook] = ()
) -> AtStations:
    """The history holds READ_H hours before the time of issue, and the forecast's own without a reading. The prior has
    met its stations. `earlier` are in order."""
    issued, count, mode = outlook.issued, len(history.pollutants), int(outlook.weather_hours > 0)
    earlier = [each for each in earlier if issued - VERIFIED_H <= each.issued < issued]
    source, past, known = Source.of(history, earlier), _past_outlooks(issued, earlier, count), forecaster.errors
    record = forecaster.record(prior, source.filling(history, earlier).as_of(issued))
    shares, correlation, own = np.tile(known.shares[mode, 0], (count, 1)), np.eye(count), record.pollutants
    shares[own] = known.shares[mode, record.kinds]
    correlation[np.ix_(own, own)] = known.correlation[mode][np.ix_(record.kinds, record.kinds)]
    if not len(own):
        return AtStations(issued, {}, shares, correlation, 0)

    def predict(outlooks: Sequence[Outlook], leads: Integers) -> list[Forecast]:
        rows = np.array([each.issued for each in outlooks]) - record.first_hour
        around, level = record.weather[rows], np.array([source.level_of(each) for each in outlooks])
        # Where no weather forecast was kept, the observed weather with such errors stands in.
        around[:, PAST_H:] = weather.degraded(around[:, PAST_H:], level, np.random.default_rng(issued))
        for ahead, each in zip(around[:, PAST_H:], outlooks, strict=True):
            if each.weather_hours or not mode:
                ahead[:] = source.corrected(each) if mode else np.nan
        return forecaster.predict(record, forecaster.channels(prior, record), rows, leads, around, level)

    verified = np.array([each.issued for each in past])[:, None] + LEADS - record.first_hour
    present, hindcasts, forecasts, days = predict([outlook], np.arange(HORIZON_H)), predict(past, LEADS), {}, [0.0]
    for index, pollutant in enumerate(own.tolist()):
        now, then = Forecast(*(x[0] for x in vars(present[index]).values())), hindcasts[index]
        if np.isfinite(now.median).any():
            error, shift = record.memories[index].values[verified] - then.median, prior.pollutants.shift[pollutant]
            nudge, nudges = _from_covariates(outlook, past, pollutant, shift, now, then, error)
            days.append(float(np.isfinite(error).any(2).mean(1).sum()) * SPACING_H / 24)
            expected, half_days = known.log_scale[mode, record.kinds[index]], HALF_TRUST_DAYS[bool(forecaster.trained)]
            factor = _widening(then.normals(error - nudges), days[-1], expected, half_days)
            trust = days[-1] / (days[-1] + HALF_TRUST_LASTING_DAYS)
            shares[pollutant] = errors.tilted(shares[pollutant], then.city_normals(error - nudges), LEADS, trust)
            forecasts[pollutant] = Forecast(
                now.median + nudge, factor * now.city_scale, factor * now.own_scale, now.skew
            )
    return AtStations(issued, forecasts, shares, correlation, round(max(days)))


def _widening(normals: Floats, days: float, expected: Floats, half_days: float) -> Floats:
    """[HORIZON_H, 1]: the factor on the spreads, from the errors of so many days and its expected logarithm."""
    expected = expected + SHORT_RECORD * np.exp(-days / SHORT_RECORD_DAYS)
    surprise = np.nan_to_num(errors.lacking(normals, LEADS) - expected)
    return errors.by_lead(expected + days / (days + half_days) * surprise + DRIFT)[:, None]


def _past_outlooks(issued: int, earlier: Sequence[Outlook], pollutants: int) -> list[Outlook]:
    """One for each stretch of SPACING_H hours: the last that was issued in it, or else an empty one."""
    first = -(-(issued - VERIFIED_H) // SPACING_H)
    found = {each.issued // SPACING_H: each for each in earlier}
    blank = Outlook.none(0, pollutants)
    return [found.get(n) or replace(blank, issued=n * SPACING_H) for n in range(first, (issued - 1) // SPACING_H + 1)]


def _from_covariates(
    outlook: Outlook,
    past: Sequence[Outlook],
    pollutant: int,
    shift: float,
    now: Forecast,
    then: Forecast,
    error: Floats,
) -> tuple[Floats, Floats]:
    """What a Bayesian regression on the verified errors adds to this forecast [HORIZON_H, 1], and to the past ones."""

    def covariates(outlooks: Sequence[Outlook], leads: Integers, median: Floats) -> Floats:
        regional = np.log(np.stack([each.regional[leads, pollutant] for each in outlooks]).clip(0) + shift)
        layer = np.log(np.stack([each.boundary_layer_m[leads] for each in outlooks]).clip(0) + 100)
        return np.stack([regional - missing.mean(median), layer], -1).reshape(-1, 2)

    ahead = np.arange(HORIZON_H)
    x = np.r_[covariates([outlook], ahead, now.median), covariates(past, LEADS, then.median)]
    x[:, np.isnan(x[:HORIZON_H]).all(0)] = np.nan
    leads = np.r_[ahead, np.tile(LEADS, len(past))]
    hour = (leads + np.repeat([each.issued for each in (outlook, *past)], [HORIZON_H] + [len(LEADS)] * len(past))) % 24
    # A coarse model has its own level and its own day, which say nothing of ours.
    same = hour // 3 == np.arange(8)[:, None]
    x = np.nan_to_num(x - missing.mean(x[None], 1, same[..., None])[hour // 3]).clip(-1.5, 1.5)
    x *= -np.expm1(-(leads[:, None] + 1) / ONSET_H)
    city = missing.mean(error).ravel()
    weighted = x[HORIZON_H:].T * np.isfinite(city) / (VERIFIED_PER_WITNESS * then.city_scale.ravel() ** 2)
    precision = np.diag(WEIGHT_SPREADS**-2.0)
    weights = np.linalg.solve(
        weighted @ x[HORIZON_H:] + precision, weighted @ np.nan_to_num(city) + precision @ WEIGHTS
    )
    added = x @ weights
    return added[:HORIZON_H, None], added[HORIZON_H:].reshape(len(past), -1, 1)
