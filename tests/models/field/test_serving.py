"""What the service relies on, for the prior and for a trained model alike."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
from scipy.spatial.distance import cdist

from models.field import BEFORE_H, FieldModel, baselines, fit_prior, posterior, protocols, sample, windows
from models.field.windows import SERVED
from tests.models.field import world
from tests.models.field.world import CPU, PAST, START, STATIONS, TODAY, TOWN, WHOLE, WINDOW, changed

CELLS = world.cells()
DAY = slice(None)
UNSEEN = protocols.unseen(windows.around(WHOLE, TODAY, 5), np.arange(STATIONS, len(WHOLE.stations.ids)))


def own_series(model, window):
    return posterior(model, window, window.stations.places, stations=np.arange(len(window.stations.ids)))


def test_the_map_is_as_good_as_idw_where_distance_is_all_and_its_intervals_hold(model):
    ours, idw = (protocols.run(each, [UNSEEN]).score() for each in (protocols.served_by(model), baselines.idw))
    assert ours.mae < 1.03 * idw.mae and ours.crps < 0.8 * idw.crps
    assert 0.85 < ours.coverage < 0.96


def test_gaps_are_filled_with_true_intervals(model):
    trials = [protocols.remask(windows.around(TOWN, TODAY, 5))]
    ours, idw = (protocols.run(each, trials).score() for each in (protocols.served_by(model), baselines.idw))
    assert ours.mae < 0.6 * idw.mae
    assert 0.85 < ours.coverage < 0.96


def test_a_station_and_a_point_on_it_give_back_its_readings(model):
    np.testing.assert_allclose(own_series(model, WINDOW).p50, WINDOW.readings[SERVED], rtol=0.04)
    beside = world.places(WINDOW.stations.places.xy_m + 2)
    np.testing.assert_allclose(posterior(model, WINDOW, beside).p50, WINDOW.readings[SERVED], rtol=0.04)


def test_a_place_does_not_depend_on_what_else_is_asked(model):
    whole = posterior(model, windows.around(TOWN, TODAY - 24, 3), CELLS)
    part = posterior(model, WINDOW, windows.some_places(CELLS, slice(50, 52)), slice(7, 9))
    for name, values in vars(part).items():
        np.testing.assert_allclose(values, getattr(whole, name)[31:33, 50:52], rtol=1e-3)


def test_a_reading_outside_a_window_does_not_move_it_even_from_a_new_station(model):
    days = windows.around(windows.with_stations(WHOLE, np.arange(STATIONS + 1)), TODAY, 3)
    before, after = (posterior(model, each, CELLS).mean for each in (days, changed(days, np.s_[-30:], 90.0)))
    np.testing.assert_array_equal(before[:24], after[:24])
    assert not np.allclose(before[-24:], after[-24:])


def test_a_long_gap_shows_no_seam_between_windows(model):
    days = changed(windows.around(TOWN, TODAY, 4), np.s_[BEFORE_H + 5 :, 0], np.nan)
    steps = np.abs(np.diff(np.log(own_series(model, days).p50[:, 0]), axis=0))
    assert steps[23::24].mean() < 2 * steps.mean()


def test_the_map_is_smooth_and_less_certain_away_from_the_stations(model):
    field = posterior(model, WINDOW, CELLS, slice(8, 9))
    doubt = (field.std / field.mean)[0, :, 1]
    assert np.corrcoef(doubt, cdist(CELLS.xy_m, TOWN.stations.places.xy_m).min(1))[0, 1] > 0.7
    for image in (field.mean[0, :, 1].reshape(12, 12), doubt.reshape(12, 12)):
        assert np.corrcoef(image[1:].ravel(), image[:-1].ravel())[0, 1] > 0.6


def test_intervals_widen_when_every_station_is_silent(model):
    usual, silent = (
        posterior(model, each, CELLS, slice(20, 21)) for each in (WINDOW, changed(WINDOW, np.s_[BEFORE_H:], np.nan))
    )
    assert (silent.std / silent.mean).mean() > 1.3 * (usual.std / usual.mean).mean()


def test_samples_agree_with_the_summaries(model):
    places, window = windows.some_places(CELLS, slice(0, None, 20)), changed(WINDOW, np.s_[BEFORE_H + 3], np.nan)
    summary, drawn = posterior(model, window, places, slice(2, 5)), sample(model, window, places, slice(2, 5), 1000, 0)
    np.testing.assert_allclose(drawn.mean(0), summary.mean, rtol=0.02)
    np.testing.assert_allclose(drawn.std(0), summary.std, rtol=0.15)
    assert np.mean((summary.p05 <= drawn) & (drawn <= summary.p95)) == pytest.approx(0.9, abs=0.02)


def test_samples_join_up_across_chunks_windows_and_counts(model):
    whole = sample(model, windows.around(TOWN, TODAY - 24, 2), CELLS, DAY, 40, 3)
    part = sample(model, WINDOW, windows.some_places(CELLS, slice(5, 9)), slice(2, 4), 5, 3)
    np.testing.assert_allclose(part, whole[:5, 26:28, 5:9], rtol=1e-3)

    error = np.log(whole) - np.log(whole).mean(0)
    assert np.corrcoef(error[:, 23].ravel(), error[:, 24].ravel())[0, 1] > 0.7
    assert np.corrcoef(error[:, :, :-12].ravel(), error[:, :, 12:].ravel())[0, 1] > 0.6


def test_a_draw_of_the_level_lasts_for_weeks(model):
    early, late = (
        np.log(sample(model, windows.around(TOWN, hour), CELLS, DAY, 40, 0)).mean(1) for hour in (START + 72, TODAY)
    )
    assert np.corrcoef((early - early.mean(0)).ravel(), (late - late.mean(0)).ravel())[0, 1] > 0.5


def test_daily_means_from_samples_are_calibrated(model):
    drawn = sample(model, UNSEEN.visible, UNSEEN.places, DAY, 200, 0).reshape(200, 5, 24, -1).mean(2)
    truth, (low, high) = UNSEEN.truth.reshape(5, 24, -1).mean(1), np.quantile(drawn, [0.05, 0.95], axis=0)
    assert 0.82 < np.mean((low <= truth) & (truth <= high)) < 0.98


def test_a_stored_model_gives_the_same_map(model):
    blob, settings = safetensors.torch.save(model.tensors()), json.loads(json.dumps(model.settings(), allow_nan=False))
    restored = FieldModel.restore(safetensors.torch.load(blob), settings, CPU)
    np.testing.assert_array_equal(posterior(restored, WINDOW, CELLS).p95, posterior(model, WINDOW, CELLS).p95)
    with pytest.raises(ValueError, match="format"):
        FieldModel.restore({}, settings | {"format": 99}, CPU)


def test_added_stations_count_at_once(model):
    more = protocols.unseen(windows.around(WHOLE, TODAY, 5), np.arange(26, 46))
    fewer = replace(more, visible=UNSEEN.visible)
    after, before = (protocols.run(protocols.served_by(model), [trial]).score() for trial in (more, fewer))
    assert after.mae < 0.9 * before.mae
    assert after.coverage > 0.85


def test_stations_and_pollutants_are_matched_by_name(model):
    shuffled = windows.with_stations(WINDOW, np.array([3, 0, 5, 1, 4, 2]))
    shuffled = replace(shuffled, pollutants=("no2", "pm10"), readings=shuffled.readings[..., ::-1])
    np.testing.assert_allclose(
        posterior(model, shuffled, CELLS).mean[..., ::-1], posterior(model, WINDOW, CELLS).mean, 1e-3
    )


@pytest.mark.parametrize("change", ["deleted", "moved"])
def test_a_station_leaves_no_certainty_behind(model, change):
    xy_m = WINDOW.stations.places.xy_m
    window = windows.with_stations(WINDOW, np.arange(1, STATIONS))
    if change == "moved":
        window = world.with_sensors(WINDOW, places=world.places(xy_m + 9_000 * (np.arange(STATIONS) == 0)[:, None]))
    beside = world.places(xy_m[:1], 100.0)
    assert posterior(model, window, beside).std.mean() > 1.2 * posterior(model, WINDOW, beside).std.mean()


def test_a_pollutant_added_later_is_mapped(model):
    window = replace(
        WINDOW, pollutants=("o3", *WINDOW.pollutants), readings=WINDOW.readings[..., [0, 0, 1]] * [3, 1, 1]
    )
    mean = posterior(model, window, CELLS).mean
    np.testing.assert_allclose(mean[..., 0].mean(1), 3 * mean[..., 1].mean(1), rtol=0.1)


def test_the_map_stays_sound_when_weather_and_traffic_stop(trained):
    visible = UNSEEN.visible
    bare = replace(
        visible, weather=visible.weather * np.nan, traffic=visible.traffic[:, :0], traffic_xy_m=np.empty((0, 2))
    )
    fed, starved = (
        protocols.run(protocols.served_by(trained), [replace(UNSEEN, visible=x)]).score() for x in (visible, bare)
    )
    assert starved.mae < 1.03 * fed.mae
    assert starved.coverage > 0.85


@pytest.mark.parametrize(("stations", "hours"), [(1, 168), (STATIONS, 1), (1, 1), (2, 30)])
def test_little_data_gives_an_honest_wide_map(stations, hours):
    history = windows.between(windows.with_stations(TOWN, np.arange(stations)), TODAY + 9 - hours, TODAY + 9)
    field = posterior(fit_prior(history, CPU), windows.around(history, TODAY), UNSEEN.places, slice(8, 9))
    assert np.mean((field.p05 <= UNSEEN.truth[8]) & (UNSEEN.truth[8] <= field.p95)) > 0.85
    assert (field.p95 < 3 * field.p50).all()


@pytest.mark.parametrize("value", [-3.0, 0.0, 25.0, 900.0])
def test_constant_readings_give_that_value_and_never_a_negative_one(value):
    history = changed(windows.between(TOWN, TODAY - 100, TODAY + 24), np.s_[:], value)
    model, window = fit_prior(history, CPU), windows.around(history, TODAY)
    np.testing.assert_allclose(posterior(model, window, CELLS).p50, max(value, 0), rtol=0.02, atol=0.01)
    assert sample(model, window, CELLS, DAY, 4, 0).min() >= 0


def test_a_pollutant_that_nobody_measures_is_wide_open():
    model = fit_prior(changed(PAST, np.s_[..., 1], np.nan), CPU)
    field = posterior(model, changed(WINDOW, np.s_[..., 1], np.nan), CELLS)
    assert (field.p05[..., 1] < 5).all() and (field.p95[..., 1] > 70).all()


def test_many_stations_in_blocks_map_better_than_few():
    whole = world.everywhere(110, seed=2)
    past, span, asked = windows.between(whole, TODAY - 200, TODAY), windows.around(whole, TODAY, 2), np.arange(80, 110)
    model = fit_prior(protocols.without(past, asked), CPU)
    trial = protocols.unseen(span, asked)
    trial = replace(trial, visible=protocols.remask(trial.visible).visible)
    ours, idw = (protocols.run(each, [trial]).score() for each in (protocols.served_by(model), baselines.idw))
    assert len(model.prior.blocks) > 2
    assert ours.mae < idw.mae
    assert 0.85 < ours.coverage < 0.96
