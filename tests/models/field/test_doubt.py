"""Intervals that must allow for what nobody has told: a kerb, new noise, a gain, hours without a reading."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.field_calibration import simulated_without_roads
from models.field.evaluation import trials
from models.field.queries import health, summarise
from models.field.training import fit_prior
from models.field.windows import DAY, Query
from tests.models.field import world
from tests.models.field.world import CPU, START, STATIONS, TODAY, TOWN, WHOLE, changed

SPAN = DAY.around(TOWN, TODAY - 24 * 14, 19)
UNSEEN = np.arange(STATIONS, len(WHOLE.stations))
NO_ROADS = world.places(WHOLE.stations.places.xy_m, nearness=np.nan)


def held(model, hidden):
    return trials.run(trials.served_by(model), hidden).score().coverage


@pytest.mark.parametrize("noise", [10, 20])
def test_noise_that_starts_after_training_is_followed(model, noise):
    remask = trials.remask(SPAN)
    own = replace(remask, truth=DAY.inner(remask.history.readings))
    for trial in (remask, own):
        assert 0.82 < held(model, [trials.noisy(trial, noise, declared=False)]) < 0.96
    found = [one.noise for one in health(model, trials.noisy(remask, noise, declared=False).history)]
    assert np.median(found) == pytest.approx(noise, rel=0.4)


def test_hours_after_the_last_reading_are_calibrated(model):
    days = [DAY.around(TOWN, hour) for hour in range(START + 48, TODAY + 72, 24)]
    hidden = [trials.hiding(day, (np.arange(DAY.span_h) >= DAY.before_h - 6)[:, None, None]) for day in days]
    assert 0.85 < held(model, hidden) < 0.99


def test_a_region_of_low_cost_sensors_carries_their_unknown_gain():
    parts = []
    for gain in np.geomspace(0.55, 1.8, 7):
        cheap = world.with_sensors(replace(TOWN, readings=gain * TOWN.readings), low_cost=np.ones(STATIONS, bool))
        trial = replace(trials.unseen(DAY.around(WHOLE, TODAY, 3), UNSEEN), history=DAY.around(cheap, TODAY, 3))
        parts.append(held(fit_prior(cheap.between(TODAY - 300, TODAY), CPU), [trial]))
    assert 0.85 < np.mean(parts) < 0.96


@pytest.fixture(scope="module")
def kerbs():
    """The first station is at a kerb, where NO2 is twice as high, and no layer has the roads."""
    town = changed(TOWN, np.s_[:, 0, 1], 2 * TOWN.readings[:, 0, 1])
    types = ("traffic", *["background"] * (STATIONS - 1))
    town = world.with_sensors(town, site_types=types, places=NO_ROADS[:STATIONS])
    return fit_prior(town.between(START, TODAY), CPU), DAY.around(town, TODAY)


def test_nothing_jumps_on_the_way_from_a_kerb_station(kerbs):
    model, window = kerbs
    away = world.places(window.stations.places.xy_m[0] + np.outer(np.arange(200), [1, 0]), nearness=np.nan)
    field = summarise(model, Query(window, away))
    for daily in (values[..., 1].mean(0) for values in (field.p05, field.p50, field.p95)):
        assert np.abs(np.diff(np.log(daily))).max() < 0.04
    assert field.p50[:, 0, 1].mean() > 1.3 * field.p50[:, -1, 1].mean()


def test_without_roads_a_point_may_be_at_a_kerb_and_a_cell_is_not(kerbs):
    model, window = kerbs
    points = NO_ROADS[UNSEEN]
    at_kerbs = 1.6 * DAY.inner(DAY.around(WHOLE, TODAY).readings)[:, UNSEEN, 1]
    point, cell = (summarise(model, Query(window, each)) for each in (points, replace(points, size_m=500.0)))
    assert np.mean(at_kerbs < point.p95[..., 1]) > 0.8 > np.mean(at_kerbs < cell.p95[..., 1])


def test_without_layers_a_centre_that_no_station_stands_in_is_held():
    outcomes = simulated_without_roads(24, seed=1)
    no2 = outcomes.where(outcomes.pollutant == 1).score()
    assert 0.88 < no2.coverage < 0.96


def test_a_site_type_counts_without_roads(kerbs):
    model, window = kerbs
    spot, silent = np.array([STATIONS]), changed(DAY.around(WHOLE, TODAY), np.s_[:], np.nan)
    readings = np.concatenate([window.readings, silent.readings[:, spot]], 1)

    def served(site_type):
        history = replace(silent.with_stations(np.arange(STATIONS + 1)), readings=readings)
        types = (*window.stations.site_types, site_type)
        history = world.with_sensors(history, site_types=types, places=NO_ROADS[: STATIONS + 1])
        return summarise(model, Query(history, history.stations.places[spot], stations=spot)).p50[..., 1].mean()

    assert served("traffic") > 1.2 * served(None) > 1.2 * served("background")


@pytest.mark.parametrize("spell_h", [12, 17], ids=["daily", "irregular"])
def test_an_unknown_level_counts_for_more_in_the_hours_when_places_differ_most(spell_h):
    """Each site has an excess of its own, like a street's, in every second spell of hours and none in between."""
    excess, is_sharp = np.random.default_rng(0).normal(0, 0.6, WHOLE.readings.shape[1:]), WHOLE.hours // spell_h % 2
    town, hidden = replace(WHOLE, readings=WHOLE.readings * np.exp(np.multiply.outer(is_sharp, excess))), UNSEEN[::2]
    model = fit_prior(trials.without(town, hidden).between(START, TODAY), CPU)
    trial = trials.unseen(DAY.around(town, TODAY - 24 * 14, 19), hidden)
    outcomes = trials.run(trials.served_by(model), [trial])
    flat, sharp = (outcomes.where(is_sharp[outcomes.step - START] == x).score().coverage for x in (0, 1))
    assert sharp > 0.8 and flat < 0.97
