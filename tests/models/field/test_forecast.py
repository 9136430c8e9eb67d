"""The forecast in a made-up town whose air is known everywhere, and follows its wind."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from models.field.evaluation.forecasts import BEFORE_H, Verified, simulated_outlook
from models.field.forecast import features, forecaster
from models.field.forecast.errors import autocorrelation, tilted
from models.field.forecast.foreseen import Issue
from models.field.forecast.outlooks import Outlook, Source
from models.field.forecast.stations import LEADS
from models.field.forecast.weather import DIRECTION, HORIZON_H, PRESSURE, SPEED, TEMPERATURE, linearised
from models.field.model import FieldModel
from models.stored import Stored
from tests.models.field.world import CPU, HOURS, START, STATIONS, TODAY, TOWN, WHOLE, changed

ISSUES = range(START + 20 * 24, START + HOURS - HORIZON_H, 41)
BLIND = replace(TOWN, weather=np.full_like(TOWN.weather, np.nan))


def drifting(seed, hours):
    kept = np.exp(-1 / hours)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], np.random.default_rng(seed).normal(size=HOURS))


def windy():
    """An east wind brings twice the pollution of a west wind, which no other city could have taught."""
    weather = np.tile([10.0, 60, 1000, 0, 3, 0], (HOURS, 1))
    weather[:, TEMPERATURE] += 3 * drifting(1, 20)
    weather[:, DIRECTION] = 140 * drifting(2, 14) % 360
    factor = np.exp(0.6 * np.sin(np.radians(weather[:, DIRECTION])))
    return replace(TOWN, weather=weather, readings=TOWN.readings * factor[:, None, None])


def issue(prior, history, hour, outlook=None, earlier=(), own=None):
    return Issue.of(prior, own or forecaster.default(), history, outlook or Outlook.none(hour, 2), earlier)


def test_intervals_hold_at_stations_at_unseen_places_and_for_tomorrows_mean(prior):
    issues, elsewhere = [issue(prior, BLIND, hour) for hour in ISSUES], WHOLE.with_stations(np.arange(STATIONS, 30))
    for at, unseen in ((BLIND, False), (elsewhere, True)):
        verified = Verified.join(Verified.of(each, at, unseen) for each in issues)
        hours, days = verified.hours(TOWN.pollutants), verified.days(TOWN.pollutants, {"pm10": 45, "no2": 50})
        assert 0.85 < np.mean([row.coverage for row in hours]) < 0.97
        assert 0.8 < np.mean([row.coverage for row in days]) < 0.99
        assert unseen or all(row.mae < row.persistence_mae for row in hours)


def test_a_city_that_has_been_harder_to_forecast_than_it_looks_gets_wider_intervals(prior):
    """Its weather forecasts claim calms and gales that have nothing to do with its air."""
    history = replace(TOWN, weather=np.tile([10.0, 60, 1000, 0, 3, 270], (HOURS, 1)))
    history.weather[:, SPEED] *= np.exp(drifting(3, 20))
    outlooks = [simulated_outlook(history, hour, 0) for hour in range(TODAY - 28 * 24, TODAY + 1, 12)]
    found = issue(prior, history, TODAY, outlooks[-1], outlooks).at_stations
    record = features.Record.of(prior.prior, history.between(START, TODAY + HORIZON_H).as_of(TODAY))
    row, around = np.array([TODAY - START]), linearised(history.between(TODAY - 168, TODAY + HORIZON_H).weather)
    raw = forecaster.default().predict(record, record.unmet, row, np.arange(HORIZON_H), around[None], np.zeros(1))
    assert found.verified_days > 20
    assert found.forecasts[1].city_scale[24:].mean() > 1.25 * raw[1].city_scale[0, 24:].mean()


def test_a_weather_forecasts_bias_is_removed_and_its_errors_are_measured():
    history = windy()
    for level in (0.5, 1.5):
        outlooks = [simulated_outlook(history, hour, level) for hour in range(START, TODAY, 24)]
        offset = np.array([3, 0, 70, 0, 0, 0])
        source = Source.of(history, [replace(each, weather=each.weather + offset) for each in outlooks])
        assert source.level == pytest.approx(level, rel=0.12)
        assert source.bias.mean(0)[[TEMPERATURE, PRESSURE]] == pytest.approx([3, 70], abs=0.5)
    first = replace(outlooks[-1], weather=outlooks[-1].weather + offset)
    assert Source.of(history, []).corrected(first)[:, PRESSURE].mean() == pytest.approx(1000, abs=4)


@pytest.mark.parametrize(("covariate", "left"), [("regional", 0.8), ("boundary_layer_m", 0.95)])
def test_a_regional_model_or_the_boundary_layer_counts_as_far_as_it_has_been_right(prior, covariate, left):
    def errors(foreseen):
        hours = range(TODAY - 28 * 24, TODAY + 73, 12)
        outlooks = [replace(Outlook.none(hour, 2), **{covariate: foreseen(hour)}) for hour in hours]
        verified = Verified.join(
            Verified.of(issue(prior, BLIND, x.issued, x, outlooks), BLIND) for x in outlooks[-7::2]
        )
        return np.mean([row.mae for row in verified.hours(TOWN.pollutants, [(7, 72)])])

    def truthful(hour):
        city = TOWN.between(hour, hour + HORIZON_H).readings.mean(1)
        return 0.6 * city if covariate == "regional" else 20_000 / city.mean(1)

    without = errors(lambda hour: np.nan * truthful(hour))
    assert errors(truthful) < left * without
    assert errors(lambda hour: truthful(START + hour * 7919 % 800)) < 1.06 * without


@pytest.mark.parametrize("timescale_h", [5, 20])
def test_the_citys_error_lasts_about_as_long_as_verified_ones_did(timescale_h):
    leads = np.arange(HORIZON_H)
    drawn = lfilter([1], [1, -np.exp(-1 / timescale_h)], np.random.default_rng(0).normal(size=(2_000, HORIZON_H)))
    true, normals = np.corrcoef(drawn.T), (drawn / drawn.std(0))[:, LEADS]
    normals[::3, 4] = np.nan
    shares = tilted(forecaster.default().errors.shares[0, 3], normals, LEADS, trust=1)
    found = autocorrelation(shares, leads)
    assert true[16:40, 16:40].mean() < found[16:40, 16:40].mean() < true[16:40, 16:40].mean() + 0.12
    assert found[:24, :24].mean() < found[48:, 48:].mean()


def test_what_few_samples_lack_by_chance_differs_from_one_forecast_to_the_next(prior):
    foreseen = issue(prior, BLIND, TODAY).foreseen()
    shocks = [replace(foreseen, at_stations=replace(foreseen.at_stations, issued=TODAY + 1)), foreseen]
    late, early = (each.shocks(200, 0)[:, row, 0] for each, row in zip(shocks, (31, 30), strict=True))
    assert abs(np.corrcoef(late, early)[0, 1]) < 0.25


def test_training_learns_a_citys_own_wind_and_is_stored_whole(prior):
    history = windy()
    own = forecaster.train(prior.prior, history.between(START, TODAY), effort=2)
    restored = forecaster.Forecaster.restore(own.stored_with(Stored({}, {})), CPU)

    def error(by):
        outlooks = [simulated_outlook(history, hour, 0) for hour in range(TODAY, TODAY + 73, 24)]
        verified = Verified.join(Verified.of(issue(prior, history, x.issued, x, own=by), history) for x in outlooks)
        return np.mean([row.mae for row in verified.hours(TOWN.pollutants, [(7, 72)])])

    assert error(restored) == pytest.approx(error(own)) and error(own) < 0.92 * error(None)
    assert forecaster.train(prior.prior, history.between(START, START + 7 * 24)) is None


def test_no_later_reading_or_weather_reaches_a_forecast(prior):
    later = changed(TOWN, slice(TODAY - START, None), 500)
    later = replace(later, weather=np.where((later.hours >= TODAY)[:, None], 1, later.weather))
    same, other = (Verified.of(issue(prior, history, TODAY), TOWN) for history in (TOWN, later))
    np.testing.assert_array_equal(same.quantiles, other.quantiles)


@pytest.mark.parametrize("silent", [np.s_[:, 0], np.s_[TODAY - START - 20 :], np.s_[: TODAY - START - 1]])
def test_a_silent_station_late_readings_and_a_single_hour_still_give_a_forecast(prior, silent):
    whole, gappy = (Verified.of(issue(prior, each, TODAY), TOWN) for each in (BLIND, changed(BLIND, silent, np.nan)))
    truth, (low, median, high) = whole.truth[0, BEFORE_H:], gappy.quantiles[0]
    assert ((low < truth) & (truth < high)).mean() > 0.75 and np.median(high / median) < 4
    assert np.abs(np.log(median / whole.quantiles[0, 1])).mean() < 0.5


def test_samples_are_joint_over_hours_places_and_pollutants(prior):
    foreseen = issue(FieldModel(prior.prior, CPU), BLIND, TODAY).foreseen()
    places = WHOLE.stations.places[np.array([0, 20])]
    drawn = np.log(foreseen.sample(places, 400, 0) + 10)[:, 1:]
    np.testing.assert_allclose(
        np.log(foreseen.during(range(TODAY + 30, TODAY + 31)).sample(places, 400, 0) + 10), drawn[:, 30:31], atol=1e-3
    )
    own = drawn[:, 30, 0, 0]
    next_hour, next_day, elsewhere, other = (
        np.corrcoef(own, x)[0, 1]
        for x in (drawn[:, 31, 0, 0], drawn[:, 66, 0, 0], drawn[:, 30, 1, 0], drawn[:, 30, 0, 1])
    )
    assert next_hour > 0.8 > 0.5 > next_day and 0.3 < elsewhere < 0.95 and other > 0.2


def test_the_scores_of_a_forecast_are_those_worked_out_by_hand():
    """Two days of 10, then one of 30 that was forecast as 26, within 21 to 31."""
    truth = np.where(np.arange(BEFORE_H + HORIZON_H) < BEFORE_H + 24, 10.0, 30)[None, :, None, None]
    quantiles = np.array([21.0, 26, 31])[None, :, None, None, None] * np.ones((1, 3, HORIZON_H, 1, 1))
    daily = np.linspace(21, 31, 100)[None, None, :, None, None] * np.ones((1, 2, 100, 1, 1))
    verified = Verified(np.zeros(1), BEFORE_H + 24 * np.arange(-1, 3)[None], truth, quantiles, daily)
    first, _, second, _ = verified.hours(("pm25",))
    assert (first.mae, first.persistence_mae, first.coverage) == (16, 0, 0)
    assert (second.mae, second.persistence_mae, second.coverage) == (4, 20, 1)
    tomorrow, _ = verified.days(("pm25",), {"pm25": 25})
    assert (tomorrow.hits, tomorrow.misses, tomorrow.persistence_hits, tomorrow.persistence_brier) == (1, 0, 0, 1)
    assert tomorrow.brier == pytest.approx(0.4**2)
    assert tomorrow.mqi_f_90 == pytest.approx(4 / (20 + 0.36 * np.sqrt(0.75 * 100 + 12.5**2)))
