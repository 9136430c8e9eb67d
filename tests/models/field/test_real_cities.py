"""The untrained map on real and simulated cities. `benchmarks/field_accuracy.py` has the whole test periods."""

from dataclasses import replace

import numpy as np

from app.simulation import air
from app.simulation.city import CENTRE_M
from benchmarks import cities
from benchmarks.cities import hour_of
from models.field import baselines, fit_prior, health, posterior, protocols, windows
from models.field.protocols import Outcomes, Trial
from tests.models.field.world import CPU

EIGHT_WEEKS_H = 8 * 7 * 24


def test_berlin_is_mapped_much_better_than_by_idw(data):
    history, start = cities.load("berlin").history, hour_of("2023-05-01")
    past, span = windows.between(history, start - EIGHT_WEEKS_H, start), windows.around(history, start, 14)
    ours, idw = [], []
    for fold in np.arange(16).reshape(2, 8).T:
        trials = [protocols.unseen(span, fold)]
        ours.append(protocols.run(protocols.served_by(fit_prior(protocols.without(past, fold), CPU)), trials))
        idw.append(protocols.run(baselines.idw, trials))
    score = Outcomes.join(ours).score()
    assert score.mae < 0.7 * Outcomes.join(idw).score().mae
    assert 0.85 < score.coverage < 0.95


def test_new_year_in_augsburg_survives(data):
    city, midnight = cities.load("augsburg"), hour_of("2020-01-01")
    model = fit_prior(windows.between(city.history, midnight - EIGHT_WEEKS_H, midnight + 24), CPU)
    window = windows.around(city.history, midnight - 24, 2)
    field = posterior(model, window, city.cells(566.5), slice(20, 28))
    assert field.p50[..., 0].mean(1).max() > 0.6 * np.nanmedian(window.readings[..., 0], 1).max() > 50
    assert not any(one.suspect for one in health(model, window))


def test_the_simulated_city_is_right_at_points_all_over_it():
    start = hour_of("2026-02-01")
    city = cities.simulated(range(start - 24 * 28, start + 96))
    xy_m = city.cells(700).xy_m
    described = city.descriptors.at_points(xy_m)
    points = replace(city.history.stations.places, xy_m=xy_m, buffers=described.buffers, proximity=described.proximity)
    truth = air.concentration(xy_m - CENTRE_M, np.arange(start, start + 72, dtype=float))[..., :2]
    trial = Trial(
        windows.around(city.history, start, 3), slice(None), points, np.full(len(xy_m), -1), np.arange(len(xy_m)), truth
    )
    ours, idw = (
        protocols.run(x, [trial]).score() for x in (protocols.served_by(fit_prior(city.history, CPU)), baselines.idw)
    )
    assert ours.mae < 0.7 * idw.mae
    assert ours.coverage > 0.85
