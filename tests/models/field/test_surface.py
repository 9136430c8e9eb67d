"""A surface against the two ways that are exact but slow: an hour's summaries, and sums of joint samples."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from models.field import queries
from models.field.conditioning import Conditioned
from models.field.model import FieldModel
from models.field.posterior.marginals import SUMMARY_NORMALS, normal_of
from models.field.surface import areas, period, period_prior, table
from models.field.surface.classes import worst_class
from models.field.surface.lattice import Lattice
from models.field.surface.reading import Reader
from models.field.surface.sums import Days
from models.field.training import fit_prior
from models.field.windows import DAY, Query
from tests.models.field.world import CPU, ORIGIN_M, START, TODAY, TOWN, WINDOW, cells, changed, places

LATTICE = Lattice.over(ORIGIN_M + np.array([[0], [8_000]]), TOWN.stations)
RANDOM = np.random.default_rng(0)
# Anywhere, at every distance from a station, and outside the town.
AROUND_M = TOWN.stations.places.xy_m[:, None] + np.geomspace(1, 600, 12)[:, None] * RANDOM.normal(size=(12, 2))
XY_M = np.concatenate([ORIGIN_M + RANDOM.uniform(-3_000, 11_000, (60, 2)), AROUND_M.reshape(-1, 2)])
PLACES = {
    "points": places(XY_M, nearness=np.nan),
    "roadsides": places(XY_M, near_main_15m=RANDOM.uniform(0, 0.6, len(XY_M))),
    "pixels": places(XY_M, 10.0),
    "cells": cells(8, 1_000.0),
}


def of_hour(model, window, hour):
    with torch.no_grad():
        conditioned = Conditioned.of(model, window, DAY, np.array([hour]))
    return Reader.of(conditioned.prior, window.stations, LATTICE, table.of_hour(conditioned, LATTICE))


def of_days(model, history, first_hour, count, thresholds=(np.nan, np.nan), by_peak=(False, False)):
    hours = [range(first_hour + 24 * day, first_hour + 24 * (day + 1)) for day in range(count)]
    everything = np.ones((24 * count, 2), bool)
    days = Days(hours, everything, everything[:count], np.array(thresholds), np.array(by_peak), np.zeros(2))
    return Reader.of(model.prior, history.stations, LATTICE, period.tabulate(model, history, LATTICE, days))


def summary(reader, where):
    """[statistics, N, P]"""
    return reader.at(where, [0, 1]).mixture.summary()[:, 0].numpy()


@pytest.mark.parametrize("where", PLACES)
def test_an_hour_is_that_of_the_exact_path(model, where):
    window = changed(WINDOW, (slice(50, 60), 2), np.nan)
    exact = queries.summarise(model, Query(window, PLACES[where], slice(7, 8)))
    found = summary(of_hour(model, window, 7), PLACES[where])
    for name, values in zip(vars(exact), found, strict=True):
        off = np.abs(values - getattr(exact, name)[0]) / exact.mean[0]
        # The two paths approximate a wide cell's mean in different ways.
        usual, worst = (0.006, 0.05) if where == "cells" else (0.005, 0.03)
        assert off.mean() < usual and off.max() < worst, name


def test_a_wild_reading_widens_the_hour_around_it_on_its_own_side(prior):
    window = changed(WINDOW, (55, 0), 900)
    where = places(AROUND_M[0])
    exact, calm = (queries.summarise(prior, Query(w, where, slice(7, 8))).p95[0] for w in (window, WINDOW))
    assert (exact / calm).min() > 1.05
    assert summary(of_hour(prior, window, 7), where)[-1] == pytest.approx(exact, rel=0.06)


@pytest.mark.parametrize(("count", "where"), [(1, "points"), (3, "cells"), (20, "roadsides"), (20, "cells")])
def test_a_period_is_that_of_joint_samples(prior, count, where):
    first_hour, where, thresholds = START + 72, PLACES[where][::3], np.array([24.0, 45.0])
    history = changed(changed(TOWN, (slice(80, 92), slice(None)), np.nan), (slice(100, 300), 1), np.nan)
    query = Query(DAY.around(history, first_hour - 24, count + 1), where, slice(17, None))
    drawn = queries.sample(prior, query, 600, seed=1)
    reader = of_days(prior, history, first_hour, count, thresholds, by_peak=(False, True))
    (mean, std, p05, _, p95), means = summary(reader, where), drawn[:, 7:].mean(1)
    assert mean == pytest.approx(means.mean(0), rel=0.02)
    assert np.median(std / means.std(0)) == pytest.approx(1, abs=0.08)
    # At a station, samples let the instrument's small errors last, and the surface takes them to pass.
    assert 0.87 < ((p05 < means) & (means < p95))[:, std > 0.02 * mean].mean() < 0.93

    daily = drawn[:, 7:, :, 0].reshape(600, count, 24, -1).mean(2)
    peaks = sliding_window_view(drawn[..., 1], 8, 1).mean(-1).reshape(600, count, 24, -1).max(2)
    for found, days, threshold in zip(reader.at(where, [0, 1]).days_over, (daily, peaks), thresholds, strict=True):
        expected = (days > threshold).sum(1).mean(0)
        assert expected.max() > 0.05 * count
        assert np.abs(found.numpy() - expected).mean() < 0.03 * count


@pytest.mark.parametrize("count", [3, 30])
def test_the_means_of_areas_are_those_of_joint_samples(prior, count):
    where, first_hour, thresholds = cells(6, 1_300.0), START + 72, np.array([24.0, 33.0])
    shares = np.array([np.ones(36) / 36, np.arange(36) // 6 == 0, np.arange(36) == 14], np.float32)
    shares /= shares.sum(1, keepdims=True)
    drawn = shares @ queries.sample(prior, Query(DAY.around(TOWN, first_hour, count), where), 400, seed=1)
    reader = of_days(prior, TOWN, first_hour, count, thresholds)
    means, days_over = areas.draw(reader, where, sparse.csc_array(shares), seed=1)
    assert pytest.approx(drawn.mean((0, 1)), rel=0.01) == means.mean(1).T
    # Each side differs by about 5 % from seed to seed.
    assert pytest.approx(drawn.mean(1).std(0), rel=0.2) == means.std(1).T
    expected = (drawn.reshape(400, count, 24, 3, 2).mean(2) > thresholds).sum(1).mean(0)
    assert pytest.approx(expected, abs=0.1 + 0.03 * count) == days_over.T


def test_at_a_reference_station_the_mean_and_the_days_over_are_the_measured_ones(prior):
    reader, readings = of_days(prior, TOWN, START, 30, (24.0, 33.0)), TOWN.readings[: 30 * 24]
    mean, std, *_ = summary(reader, TOWN.stations.places)
    assert mean == pytest.approx(readings.mean(0), rel=0.003)
    assert (std < 0.003 * mean).all()
    counts = (readings.reshape(30, 24, -1, 2).mean(1) > [24, 33]).sum(0)
    assert np.transpose(reader.at(TOWN.stations.places, [0, 1]).days_over) == pytest.approx(counts, abs=0.9)


def test_two_days_at_a_station_leave_its_mean_of_forty_in_doubt():
    errors = []
    for station in range(6):
        history = changed(TOWN, (slice(48, None), station), np.nan)
        reader = of_days(period_prior.fit(None, history, CPU), history, START, 40)
        mean, std, *_ = summary(reader, TOWN.stations.places)[:, station]
        errors += list((mean - TOWN.readings[:, station].mean(0)) / std)
    assert 0.5 < np.sqrt(np.mean(np.square(errors))) < 1.5


def test_nothing_jumps_on_the_way_out_of_a_station(prior):
    walk = places(TOWN.stations.places.xy_m[0] + np.arange(0, 1_500, 0.5)[:, None] * [0.6, 0.8])
    mean, _, p05, _, p95 = summary(of_days(prior, TOWN, START, 10), walk)
    assert max(np.abs(np.diff(x, axis=0) / mean[1:]).max() for x in (mean, p05, p95)) < 0.02


def test_fine_particles_stay_under_coarse_ones():
    readings = TOWN.readings[..., :1] * [1, 1.2]
    readings[:, :3, 1] = readings[:, 3:, 0] = np.nan
    history = replace(TOWN, pollutants=("pm10", "pm25"), readings=readings)
    coarse, fine = np.moveaxis(
        summary(of_days(fit_prior(history, CPU), history, START, 10), cells())[[0, 2, 3, 4]], -1, 0
    )
    assert (fine <= coarse).all() and (fine > 0.99 * coarse).any()


def test_a_trained_model_takes_the_levels_of_a_long_period(prior):
    halved = replace(TOWN, readings=TOWN.readings * np.where(np.arange(6) == 2, 0.5, 1)[:, None])
    moved = period_prior.fit(prior, halved, CPU).prior.sites.level - prior.prior.sites.level
    shift, before = prior.prior.pollutants.shift, TOWN.between(START, TODAY).readings
    expected = np.log(halved.readings + shift).mean(0) - np.log(before + shift).mean(0)
    assert moved == pytest.approx(expected, abs=0.04)


def test_a_pollutant_that_nobody_measures_has_a_table_too():
    history = changed(TOWN, (..., 0), np.nan)
    model = FieldModel(fit_prior(history, CPU).prior, CPU)
    assert np.isfinite(summary(of_days(model, history, START, 9, (24.0, 45.0)), PLACES["points"])).all()


def test_the_chance_of_passing_a_value_is_that_of_a_log_normal():
    values = torch.tensor(np.exp(3 + 0.3 * SUMMARY_NORMALS)[:, None] - 5)
    found = [normal_of(np.exp(3 + 0.3 * normal) - 5, values, 5).item() for normal in (-4.5, -0.4, 2, 6)]
    assert found == pytest.approx([-4.5, -0.4, 2, 6])


@pytest.mark.parametrize(
    ("correlation", "normal", "expected"), [(0, 0.5, 3), (0, 0.6, 2), (0.8, 0.2, 3), (0.8, 0.35, 2)]
)
def test_two_pollutants_near_a_bound_together_pass_it(correlation, normal, expected):
    """Two normals both stay below 0.545 half of the time, and below 0.25 with a correlation of 0.8."""
    matrix = np.array([[1, correlation], [correlation, 1]])
    assert worst_class(torch.tensor([2.0]), torch.full((2, 1), normal), matrix).item() == expected
