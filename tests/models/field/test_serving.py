"""What the service relies on, for the prior and for a trained model alike."""

import json
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from scipy import stats
from scipy.spatial.distance import cdist

from models.field.evaluation import baselines, trials
from models.field.fitting import newcomers
from models.field.learned import denoiser
from models.field.model import FieldModel
from models.field.posterior import at_stations
from models.field.prior.descriptors import Descriptor, View
from models.field.prior.hyperprior import DEFAULT, TermPrior
from models.field.queries import sample, summarise
from models.field.training import fit_prior
from models.field.windows import DAY, Query, Window
from models.refusals import Refusal
from models.stored import Stored
from tests.models.field import world
from tests.models.field.world import CPU, PAST, START, STATIONS, TODAY, TOWN, WHOLE, WINDOW, changed, own_series

CELLS = world.cells()
UNSEEN = trials.unseen(DAY.around(WHOLE, TODAY, 5), np.arange(STATIONS, len(WHOLE.stations.ids)))


def test_the_map_is_as_good_as_idw_where_distance_is_all_and_its_intervals_hold(model):
    ours, idw = (trials.run(each, [UNSEEN]).score() for each in (trials.served_by(model), baselines.idw))
    assert ours.mae < 1.03 * idw.mae and ours.crps < 0.8 * idw.crps
    assert 0.85 < ours.coverage < 0.96


def test_gaps_are_filled_with_true_intervals(model):
    hidden = [trials.remask(DAY.around(TOWN, TODAY, 5))]
    ours, idw = (trials.run(each, hidden).score() for each in (trials.served_by(model), baselines.idw))
    assert ours.mae < 0.6 * idw.mae
    assert 0.85 < ours.coverage < 0.96


def test_a_station_and_a_point_on_it_give_back_its_readings(model):
    np.testing.assert_allclose(own_series(model, WINDOW).p50, WINDOW.readings[DAY.served()], rtol=0.04)
    beside = world.places(WINDOW.stations.places.xy_m + 2)
    np.testing.assert_allclose(summarise(model, Query(WINDOW, beside)).p50, WINDOW.readings[DAY.served()], rtol=0.04)


def test_a_place_does_not_depend_on_what_else_is_asked(model):
    whole = summarise(model, Query(DAY.around(TOWN, TODAY - 24, 3), CELLS))
    part = summarise(model, Query(WINDOW, CELLS[50:52], slice(7, 9)))
    for name, values in vars(part).items():
        np.testing.assert_allclose(values, getattr(whole, name)[31:33, 50:52], rtol=1e-3)


def test_a_reading_outside_a_window_does_not_move_it_even_from_a_new_station(model):
    days = DAY.around(WHOLE.with_stations(np.arange(STATIONS + 1)), TODAY, 3)
    before, after = (summarise(model, Query(each, CELLS)).mean for each in (days, changed(days, np.s_[-30:], 90.0)))
    np.testing.assert_array_equal(before[:24], after[:24])
    assert not np.allclose(before[-24:], after[-24:])


def test_a_long_gap_shows_no_seam_between_windows(model):
    days = changed(DAY.around(TOWN, TODAY, 4), np.s_[DAY.before_h + 5 :, 0], np.nan)
    steps = np.abs(np.diff(np.log(own_series(model, days).p50[:, 0]), axis=0))
    assert steps[23::24].mean() < 2 * steps.mean()


def test_the_map_is_smooth_and_less_certain_away_from_the_stations(model):
    field = summarise(model, Query(WINDOW, CELLS, slice(8, 9)))
    doubt = (field.std / field.mean)[0, :, 1]
    assert np.corrcoef(doubt, cdist(CELLS.xy_m, TOWN.stations.places.xy_m).min(1))[0, 1] > 0.7
    for image in (field.mean[0, :, 1].reshape(12, 12), doubt.reshape(12, 12)):
        assert np.corrcoef(image[1:].ravel(), image[:-1].ravel())[0, 1] > 0.6


def test_intervals_widen_when_every_station_is_silent(model):
    usual, silent = (
        summarise(model, Query(each, CELLS, slice(20, 21)))
        for each in (WINDOW, changed(WINDOW, np.s_[DAY.before_h :], np.nan))
    )
    assert (silent.std / silent.mean).mean() > 1.3 * (usual.std / usual.mean).mean()


def test_samples_agree_with_the_summaries(model):
    places, window = CELLS[::20], changed(WINDOW, np.s_[DAY.before_h + 3], np.nan)
    summary, drawn = (
        summarise(model, Query(window, places, slice(2, 5))),
        sample(model, Query(window, places, slice(2, 5)), 1000, 0),
    )
    np.testing.assert_allclose(drawn.mean(0), summary.mean, rtol=0.02)
    np.testing.assert_allclose(drawn.std(0), summary.std, rtol=0.15)
    assert np.mean((summary.p05 <= drawn) & (drawn <= summary.p95)) == pytest.approx(0.9, abs=0.02)


def test_samples_join_up_across_chunks_windows_and_counts(model):
    whole = sample(model, Query(DAY.around(TOWN, TODAY - 24, 2), CELLS), 40, 3)
    part = sample(model, Query(WINDOW, CELLS[5:9], slice(2, 4)), 5, 3)
    np.testing.assert_allclose(part, whole[:5, 26:28, 5:9], rtol=1e-3)

    error = np.log1p(whole) - np.log1p(whole).mean(0)
    assert np.corrcoef(error[:, 23].ravel(), error[:, 24].ravel())[0, 1] > 0.7
    assert np.corrcoef(error[:, :, :-12].ravel(), error[:, :, 12:].ravel())[0, 1] > 0.6


def test_a_draw_of_the_level_lasts_for_weeks(model):
    early, late = (
        np.log1p(sample(model, Query(DAY.around(TOWN, hour), CELLS), 40, 0)).mean(1) for hour in (START + 72, TODAY)
    )
    assert np.corrcoef((early - early.mean(0)).ravel(), (late - late.mean(0)).ravel())[0, 1] > 0.5


def test_daily_means_from_samples_are_calibrated(model):
    drawn = sample(model, Query(UNSEEN.history, UNSEEN.places), 200, 0).reshape(200, 5, 24, -1).mean(2)
    truth, (low, high) = UNSEEN.truth.reshape(5, 24, -1).mean(1), np.quantile(drawn, [0.05, 0.95], axis=0)
    assert 0.82 < np.mean((low <= truth) & (truth <= high)) < 0.98


def test_a_stored_model_gives_the_same_map(model):
    stored = model.stored()
    settings, blob = json.loads(json.dumps(stored.settings, allow_nan=False)), safetensors.torch.save(stored.tensors)
    restored = FieldModel.restore(Stored(settings, safetensors.torch.load(blob)), CPU)
    np.testing.assert_array_equal(*(summarise(each, Query(WINDOW, CELLS)).p95 for each in (restored, model)))
    with pytest.raises(Refusal, match="upgrade"):
        FieldModel.restore(Stored(settings | {"format": 99}, {}), CPU)


def test_a_stored_model_keeps_its_own_hyperprior(prior):
    doubtful = fit_prior(
        PAST, CPU, replace(DEFAULT, terms=tuple(replace(t, level=50 * t.level) for t in DEFAULT.terms))
    )
    restored = FieldModel.restore(doubtful.stored(), CPU)
    usual, before, after = (summarise(each, Query(WINDOW, UNSEEN.places)).std for each in (prior, doubtful, restored))
    np.testing.assert_array_equal(after, before)
    assert after.mean() > 1.5 * usual.mean()


def test_a_term_and_a_descriptor_are_added_by_naming_them():
    term = TermPrior("block", 150.0, {"gases": [0.002] * 4, "particles": [0.002] * 4}, level=0.002)
    homes = Descriptor("homes", 0.3, (View("residential"),))
    hyperprior = replace(DEFAULT, terms=(*DEFAULT.terms, term), descriptors=(*DEFAULT.descriptors, homes))
    share = np.tile(np.arange(len(WHOLE.stations)) % 2.0, (19, 1)).T
    history = replace(WHOLE, readings=WHOLE.readings * (1 + share[:, :1]))
    history = world.with_sensors(history, places=world.places(WHOLE.stations.places.xy_m, residential=share))
    model = fit_prior(history.between(TODAY - 200, TODAY), CPU, hyperprior)
    twins = world.places(CELLS.xy_m[[70, 70]], residential=share[:2])
    without, among_homes = sample(model, Query(DAY.around(history, TODAY), twins), 20, 0).mean((0, 1))
    np.testing.assert_allclose(among_homes / without, 2, rtol=0.2)


def test_a_prior_cannot_be_written_to(prior):
    adapted = newcomers.adapt(prior.prior, DAY.around(WHOLE, TODAY))
    for record in (adapted, adapted.sites, adapted.pollutants, *adapted.blocks):
        for array in (value for value in vars(record).values() if isinstance(value, np.ndarray)):
            with pytest.raises(ValueError, match="read-only"):
                array[...] = 0


def test_a_window_of_another_shape_serves_the_same_hours_alike(model):
    ahead = Window(before_h=72, served_h=72, after_h=0)
    other = summarise(model, Query(ahead.around(TOWN, TODAY), CELLS, window=ahead))
    assert len(other.p50) == 72
    np.testing.assert_allclose(other.p50[:24], summarise(model, Query(WINDOW, CELLS)).p50, rtol=0.02)


def test_the_denoiser_reaches_what_is_served(trained):
    """Taught heavy tails, it must give a served value the quantiles of Student's t in place of the normal's."""
    law, network = stats.t(3, scale=0.6), deepcopy(trained.learned.network)
    residuals = torch.tensor(law.rvs(20_000, random_state=0), dtype=torch.float32)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network.denoiser = denoiser.fit([residuals] * 4, torch.Generator().manual_seed(0))
    query = Query(changed(WINDOW, np.s_[:, 0], np.nan), WINDOW.stations.places[:1], stations=np.array([0]))

    def log_width(steps):
        served = summarise(replace(trained, learned=replace(trained.learned, network=network, steps=steps)), query)
        return np.log(served.p95 + trained.prior.pollutants.shift) - np.log(served.p05 + trained.prior.pollutants.shift)

    np.testing.assert_allclose(log_width(6) / log_width(0), law.ppf(0.95) / stats.norm.ppf(0.95), atol=0.05)


def test_added_stations_count_at_once(model):
    more = trials.unseen(DAY.around(WHOLE, TODAY, 5), np.arange(26, 46))
    fewer = replace(more, history=UNSEEN.history)
    after, before = (trials.run(trials.served_by(model), [trial]).score() for trial in (more, fewer))
    assert after.mae < 0.9 * before.mae
    assert 0.85 < after.coverage < 0.97


def test_stations_and_pollutants_are_matched_by_name(model):
    shuffled = WINDOW.with_stations(np.array([3, 0, 5, 1, 4, 2]))
    shuffled = replace(shuffled, pollutants=("no2", "pm10"), readings=shuffled.readings[..., ::-1])
    np.testing.assert_allclose(
        summarise(model, Query(shuffled, CELLS)).mean[..., ::-1], summarise(model, Query(WINDOW, CELLS)).mean, 1e-3
    )


@pytest.mark.parametrize("change", ["deleted", "moved"])
def test_a_station_leaves_no_certainty_behind(model, change):
    xy_m = WINDOW.stations.places.xy_m
    window = WINDOW.with_stations(np.arange(1, STATIONS))
    if change == "moved":
        window = world.with_sensors(WINDOW, places=world.places(xy_m + 9_000 * (np.arange(STATIONS) == 0)[:, None]))
    beside = world.places(xy_m[:1], 100.0)
    assert summarise(model, Query(window, beside)).std.mean() > 1.2 * summarise(model, Query(WINDOW, beside)).std.mean()


def test_a_pollutant_added_later_is_mapped(model):
    window = replace(
        WINDOW, pollutants=("o3", *WINDOW.pollutants), readings=WINDOW.readings[..., [0, 0, 1]] * [3, 1, 1]
    )
    mean = summarise(model, Query(window, CELLS)).mean
    np.testing.assert_allclose(mean[..., 0].mean(1), 3 * mean[..., 1].mean(1), rtol=0.1)


def test_the_map_stays_sound_when_weather_and_traffic_stop(trained):
    visible = UNSEEN.history
    bare = replace(
        visible, weather=visible.weather * np.nan, traffic=visible.traffic[:, :0], traffic_xy_m=np.empty((0, 2))
    )
    fed, starved = (
        trials.run(trials.served_by(trained), [replace(UNSEEN, history=x)]).score() for x in (visible, bare)
    )
    assert starved.mae < 1.03 * fed.mae
    assert 0.85 < starved.coverage < 0.96


@pytest.mark.parametrize(("stations", "hours"), [(1, 168), (STATIONS, 1), (1, 1), (2, 30)])
def test_little_data_gives_an_honest_wide_map(stations, hours):
    history = TOWN.with_stations(np.arange(stations)).between(TODAY + 9 - hours, TODAY + 9)
    field = summarise(fit_prior(history, CPU), Query(DAY.around(history, TODAY), UNSEEN.places, slice(8, 9)))
    assert np.mean((field.p05 <= UNSEEN.truth[8]) & (UNSEEN.truth[8] <= field.p95)) > 0.8
    # One hour has too few values to count the misses, so the other side is the width against the errors' size.
    assert (field.p95 - field.p05).mean() < 2 * 3.29 * np.sqrt(np.mean((field.p50 - UNSEEN.truth[8]) ** 2))


@pytest.mark.parametrize("value", [-3.0, 0.0, 25.0, 900.0])
def test_constant_readings_give_that_value_and_never_a_negative_one(value):
    history = changed(TOWN.between(TODAY - 100, TODAY + 24), np.s_[:], value)
    model, window = fit_prior(history, CPU), DAY.around(history, TODAY)
    np.testing.assert_allclose(summarise(model, Query(window, CELLS)).p50, max(value, 0), rtol=0.02, atol=0.02)
    assert sample(model, Query(window, CELLS), 4, 0).min() >= 0


def test_a_pollutant_that_nobody_measures_is_wide_open():
    model = fit_prior(changed(PAST, np.s_[..., 1], np.nan), CPU)
    field = summarise(model, Query(changed(WINDOW, np.s_[..., 1], np.nan), CELLS))
    assert (field.p05[..., 1] < 5).all() and (field.p95[..., 1] > 70).all()


def test_many_stations_in_blocks_map_better_than_few():
    whole = world.everywhere(110, seed=2)
    past, span, asked = whole.between(TODAY - 200, TODAY), DAY.around(whole, TODAY, 2), np.arange(80, 110)
    model = fit_prior(trials.without(past, asked), CPU)
    trial = trials.unseen(span, asked)
    trial = replace(trial, history=trials.remask(trial.history).history)
    ours, idw = (trials.run(each, [trial]).score() for each in (trials.served_by(model), baselines.idw))
    assert len(model.prior.blocks) > 2
    assert ours.mae < idw.mae
    assert 0.85 < ours.coverage < 0.96


def test_blocks_smoothed_together_give_the_numbers_of_one_at_a_time(monkeypatch):
    whole = trials.remask(world.everywhere(110, seed=2)).history
    model, span = fit_prior(whole.between(TODAY - 200, TODAY), CPU), DAY.around(whole, TODAY, 2)
    assert len({(block.pollutant[0], block.core.sum()) for block in model.prior.blocks}) < len(model.prior.blocks)
    together = own_series(model, span)
    monkeypatch.setattr(at_stations, "BATCH_WORK", 1)
    alone = own_series(model, span)
    np.testing.assert_allclose([together.mean, together.std], [alone.mean, alone.std], rtol=1e-3)
