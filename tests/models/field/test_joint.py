from dataclasses import replace

import numpy as np
import pytest

from benchmarks import cities
from benchmarks.cities import hour_of
from models.field.evaluation import trials
from models.field.learned.corrections import Learned, Networks
from models.field.learned.covariates import Scaling
from models.field.model import FieldModel
from models.field.queries import summarise
from models.field.training import fit_prior
from models.field.windows import DAY, Query
from tests.models.field import world
from tests.models.field.world import CPU, PAST, TODAY, TOWN, WINDOW, changed


def with_shared_weights(history):
    """The joint network alone, and not adapted."""
    model = fit_prior(history, CPU)
    networks = Networks(*model.prior.measured.shape).eval()
    return replace(model, learned=Learned(model.prior, networks, Scaling.of(history), 1.0, gaps_only=True))


@pytest.fixture(scope="module")
def shared():
    return with_shared_weights(PAST)


def test_the_shared_weights_fill_gaps_in_a_year_that_they_have_not_seen(data):
    history, start = cities.load_aqi36()[0], hour_of("2014-11-01")
    model = with_shared_weights(history.between(start - 24 * 56, start))
    hidden = [trials.remask(DAY.around(history, start, 12))]
    ours, prior = (trials.run(trials.served_by(x), hidden).score() for x in (model, replace(model, learned=None)))
    assert ours.mae < 0.95 * prior.mae and ours.crps < 0.92 * prior.crps


def test_the_order_of_the_stations_does_not_matter(shared):
    window, order = trials.remask(WINDOW).history, np.array([3, 0, 5, 1, 4, 2])
    usual, shuffled = (world.own_series(shared, each).p50 for each in (window, window.with_stations(order)))
    np.testing.assert_allclose(shuffled, usual[:, order], rtol=1e-3)


def test_only_gaps_are_corrected(shared):
    window = trials.remask(WINDOW).history
    gap = np.isnan(DAY.inner(window.readings))
    ours, prior = (world.own_series(each, window).p50 for each in (shared, replace(shared, learned=None)))
    np.testing.assert_allclose(ours[~gap], prior[~gap], rtol=1e-5)
    assert np.abs(ours / prior - 1)[gap].mean() > 0.005


def test_a_gap_does_not_depend_on_what_else_is_asked(trained):
    span = changed(DAY.around(TOWN, TODAY, 3), np.s_[80:90, 2], np.nan)
    span = changed(span, np.s_[50:55, 4], np.nan)
    alone = summarise(trained, Query(span, span.stations.places[2:3], slice(35, 37), np.array([2])))
    together = world.own_series(trained, span)
    for name in ("p05", "p50"):
        np.testing.assert_allclose(getattr(alone, name), getattr(together, name)[35:37, 2:3], rtol=1e-4)


def test_a_place_does_not_depend_on_whether_a_silent_station_is_asked_for_too(trained):
    window = changed(WINDOW, np.s_[:, 1], np.nan)
    beside = world.places(window.stations.places.xy_m[1:2] + 300)
    alone, both = (summarise(trained, Query(window, x)) for x in (beside, beside + window.stations.places[1:2]))
    np.testing.assert_allclose(both.p95[:, :1], alone.p95, rtol=1e-5)


def test_a_point_at_a_station_gets_its_corrected_gaps(shared):
    window = changed(WINDOW, np.s_[55:60, 1], np.nan)
    point = summarise(shared, Query(window, window.stations.places[1:2]))
    np.testing.assert_allclose(point.p50, world.own_series(shared, window).p50[:, 1:2], rtol=1e-3)


def test_the_joint_network_is_stored(shared):
    window = trials.remask(WINDOW).history
    restored = FieldModel.restore(shared.stored(), CPU)
    np.testing.assert_array_equal(world.own_series(restored, window).p95, world.own_series(shared, window).p95)
