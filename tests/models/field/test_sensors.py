"""Faulty, noisy and low-cost sensors, and what roads may do to a map."""

from dataclasses import replace

import numpy as np
import pytest

from models.field import BEFORE_H, fit_prior, health, posterior, protocols, windows
from models.field.prior import HUMIDITY
from tests.models.field import world
from tests.models.field.world import CPU, PAST, START, STATIONS, TODAY, TOWN, WHOLE, WINDOW, changed

CELLS = world.cells()
FIRST = np.arange(STATIONS) == 0


def suspects(model, window):
    return {(one.station_id, one.pollutant): one.reason for one in health(model, window) if one.suspect}


def test_sound_sensors_are_not_suspect(model):
    assert not suspects(model, windows.around(TOWN, TODAY, 4))


@pytest.mark.parametrize(
    ("fault", "word"),
    [
        (lambda x: 0 * x + 31, "stuck"),
        (lambda x: 0 * x, "stuck"),
        (lambda x: 6 * x, "outside"),
        (lambda x: x + 500, "outside"),
    ],
)
def test_a_faulty_sensor_is_reported_and_does_not_drag_the_map(model, fault, word):
    where = np.s_[BEFORE_H - 10 :, 0, 1]
    faulty = changed(WINDOW, where, fault(WINDOW.readings[where]))
    assert list(suspects(model, faulty)) == [("s0", "no2")]
    assert word in suspects(model, faulty)["s0", "no2"]
    without = posterior(model, changed(WINDOW, where, np.nan), CELLS).mean
    np.testing.assert_allclose(posterior(model, faulty, CELLS).mean, without, rtol=0.03)


def test_a_sensor_that_was_always_wrong_does_not_drag_the_map():
    where = np.s_[:, 0, 1]
    past, window = (changed(each, where, 10 * each.readings[where]) for each in (PAST, WINDOW))
    model = fit_prior(past, CPU)
    assert list(suspects(model, window)) == [("s0", "no2")]
    assert posterior(model, window, CELLS).mean[..., 1].max() < 1.3 * WINDOW.readings[..., 1].max()


def test_a_city_wide_peak_survives(model):
    peak = changed(WINDOW, np.s_[BEFORE_H + 5, :, 0], [420, 510, 300, 380, 250, 460])
    assert not suspects(model, peak)
    assert posterior(model, peak, CELLS).p50[5, :, 0].min() > 220


def test_declared_noise_is_weighed(model):
    remask = protocols.remask(windows.around(TOWN, TODAY, 5))
    told, untold = (
        protocols.run(protocols.served_by(model), [protocols.noisy(remask, 10, x)]).score() for x in (True, False)
    )
    assert told.mae < 0.8 * untold.mae


@pytest.mark.parametrize("known", [True, False])
def test_a_low_cost_sensor_is_calibrated_and_does_not_bias_the_map(known):
    wet = 1 + 0.8 * (TOWN.weather[:, HUMIDITY] > 90)
    town = world.with_sensors(changed(TOWN, np.s_[:, 0, 0], 1.8 * wet * TOWN.readings[:, 0, 0] + 6), low_cost=FIRST)
    past, window = windows.between(town, START, TODAY), windows.around(town, TODAY)
    model = fit_prior(past if known else protocols.without(past, np.array([0])), CPU)
    reference = posterior(fit_prior(PAST, CPU), WINDOW, CELLS).mean[..., 0]
    assert posterior(model, window, CELLS).mean[..., 0].mean() == pytest.approx(reference.mean(), rel=0.05)
    sensor = health(model, window)[0]
    assert 22 * sensor.gain + sensor.offset == pytest.approx(22 * 1.8 + 6, rel=0.25)


def with_kerbs(at_kerb):
    proximity = np.zeros((len(at_kerb), 4, 3))
    proximity[at_kerb] = [0.5, 0.8, 0.93]
    return proximity


@pytest.mark.parametrize("excess", [1.0, 1.8])
def test_roads_show_as_far_as_the_stations_support_it(excess):
    history, at_kerb = windows.with_stations(WHOLE, np.arange(20)), np.arange(20) % 2 == 0
    history = replace(history, readings=history.readings * np.where(at_kerb, excess, 1)[:, None])
    history = world.with_sensors(history, places=replace(history.stations.places, proximity=with_kerbs(at_kerb)))
    model, window = fit_prior(history, CPU), windows.around(history, TODAY)
    points = (replace(world.places(CELLS.xy_m), proximity=with_kerbs(np.full(144, kerb))) for kerb in (True, False))
    kerb, park = (posterior(model, window, each).p50[..., 1].mean() for each in points)
    assert kerb / park == pytest.approx(excess, rel=0.15)


def test_attention_finds_the_radius_that_explains_the_levels():
    buffers = WHOLE.stations.places.buffers.copy()
    buffers[:, 2] = np.random.default_rng(0).uniform(0, 8, (len(buffers), 19))
    history = replace(WHOLE, readings=WHOLE.readings * (1 + buffers[:, 2, [15, 3]]) ** 0.5)
    history = world.with_sensors(
        windows.between(history, START, START + 200), places=replace(WHOLE.stations.places, buffers=buffers)
    )
    attention = fit_prior(history, CPU).radii_attention()
    assert (np.argmax(attention["pm10"]), np.argmax(attention["no2"])) == (15, 3)
    assert sum(attention["no2"]) == pytest.approx(1)
