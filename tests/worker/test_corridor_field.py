"""The field's forecast as a corridor's input."""

from dataclasses import replace

import numpy as np

from models.field.evaluation.forecasts import simulated_outlook
from tests.models.field.world import ORIGIN_M, START, TOWN
from worker.corridor import field

NO2 = replace(TOWN, pollutants=("no2",), readings=TOWN.readings[..., 1:])
OUTLOOKS = [simulated_outlook(NO2, hour, level=1) for hour in range(START + 5, START + 600, 12)]
LEADS = 4


def foreseen(history, outlooks, issued):
    return field.by_hour(history, outlooks, issued, LEADS, ORIGIN_M)


def test_training_sees_each_hour_as_a_forecast_issued_then_would():
    """Which knows no later reading, weather or weather forecast. The hours lie in three blocks."""
    whole = foreseen(NO2, OUTLOOKS, range(START, START + 600))
    assert np.isnan(whole[: field.FEWEST_HOURS]).all() and np.isfinite(whole[field.FEWEST_HOURS + 1 :]).all()
    for row in (30, 150, 160, 599):
        known = [each for each in OUTLOOKS if each.issued <= START + row]
        then = foreseen(NO2.as_of(START + row), known, range(START + row, START + row + 1))
        np.testing.assert_allclose(whole[row], then[0], atol=1e-5)


def test_it_foresees_the_stations_changes_also_when_their_last_hour_is_late():
    rows = np.arange(400, 500)
    logs = np.log(NO2.readings[..., 0] + np.median(NO2.readings) / 2)
    truth = np.median(logs[rows + 2] - logs[rows - 1], axis=1)
    late = NO2.without(NO2.hours % 3 == 0)
    for history in (NO2, late):
        found = foreseen(history, [], range(START + 400, START + 500))[:, 2]
        assert np.abs(found - truth).mean() < 0.8 * np.abs(truth).mean()
