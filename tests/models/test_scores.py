import numpy as np
import pytest
import scoringrules
from scipy import stats
from sklearn import metrics

from models import scores

TRUTH, GUESS = np.random.default_rng(0).uniform(5, 100, (2, 500))


def test_point_scores_agree_with_scikit_learn():
    assert scores.mae(TRUTH, GUESS) == pytest.approx(metrics.mean_absolute_error(TRUTH, GUESS))
    assert scores.rmse(TRUTH, GUESS) == pytest.approx(metrics.root_mean_squared_error(TRUTH, GUESS))
    assert scores.r2(TRUTH, GUESS) == pytest.approx(metrics.r2_score(TRUTH, GUESS))
    assert scores.mape(TRUTH, GUESS) == pytest.approx(100 * metrics.mean_absolute_percentage_error(TRUTH, GUESS))
    assert scores.brier(TRUTH > 50, GUESS / 100) == pytest.approx(metrics.brier_score_loss(TRUTH > 50, GUESS / 100))


def test_crps_from_many_quantiles_is_that_of_the_distribution():
    levels = (np.arange(999) + 0.5) / 999
    expected = scoringrules.crps_normal(TRUTH, GUESS, 20.0).mean()
    assert scores.crps(TRUTH, stats.norm.ppf(levels[:, None], GUESS, 20), levels) == pytest.approx(expected, rel=1e-3)


def test_events_are_counted():
    events = scores.events(np.array([80, 80, 80, 10, 10.0]), np.array([90, 90, 10, 90, 10.0]), 75)
    assert (events.csi, events.pod, events.far) == pytest.approx((2 / 4, 2 / 3, 1 / 3))


def test_undefined_scores_are_none():
    zeros = np.zeros(3)
    assert scores.r2(zeros, zeros) is scores.mape(zeros, zeros) is scores.events(zeros, zeros, 75).csi is None


def test_mqi_is_one_when_the_error_is_twice_the_uncertainty():
    # At the reference value of 200 µg/m³, the uncertainty of NO2 is 24 %.
    assert scores.mqi(np.full(4, 200.0), np.full(4, 296.0), scores.FAIRMODE["no2"]) == pytest.approx(1)
