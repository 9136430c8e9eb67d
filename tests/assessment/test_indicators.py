"""FAIRMODE's indicators, the chance of breaking a limit and the weather's trend, against closed forms."""

import numpy as np
import pytest
import torch

from app.formats import report
from models.field.assessment import chances, change
from models.field.evaluation import fairmode
from models.field.posterior.marginals import NODES, Marginals

DAYS = np.arange(0, 240, 24)


def test_mqi_is_one_when_the_error_is_twice_the_uncertainty():
    # At NO2's reference value of 200 the uncertainty is 24 % of it.
    found = fairmode.of_hours(np.full(240, 200.0), np.full(240, 296.0), DAYS, "no2")
    assert (found.mqi, found.target_x, found.target_y) == pytest.approx((1, 0, 1))
    assert fairmode.of_mean(40, 30, "no2").annual_mqi == pytest.approx(
        10 / (0.48 * (0.96 * 1600 / 5.2 + 1600 / 5.5) ** 0.5)
    )


def test_ozone_is_judged_by_its_days_peaks_and_the_target_plot_tells_timing_from_spread():
    peaks = np.tile(np.r_[np.zeros(10), np.full(8, 120.0), np.zeros(6)], 10)
    assert fairmode.of_hours(peaks, np.roll(peaks, 2) * 1.18, DAYS, "o3").mqi == pytest.approx(0.5)
    assert fairmode.of_hours(peaks, np.roll(peaks, 6), DAYS, "no2").target_x < 0
    assert fairmode.of_hours(peaks, 2 * peaks, DAYS, "no2").target_x > 0


def test_one_kerb_station_of_four_fails_the_objective_and_is_named():
    hours = np.full(240, 1.0)
    found = [fairmode.of_hours(measured * hours, 37 * hours, DAYS, "no2") for measured in (63, 36, 37, 38)]
    objective = fairmode.objective("no2", "abcd", found)
    assert objective.mqi_90 < 1 and (objective.met, objective.failing) == (False, ["a"])
    stations = [
        {"station_id": name, "pollutant": "no2", "bias": -26.0, "score": {"coverage": coverage}} | vars(each)
        for name, each, coverage in zip("abcd", found, (0.3, 0.5, 0.9, 0.9), strict=True)
    ]
    said = report.objectives({"stations": stations, "objectives": [vars(objective)]})["no2"]
    assert "is not met. The map fails at a (bias -26.0 µg/m³, held 30 %). The map is too sure at b" in said


@pytest.mark.parametrize("median", [22, 27, 33])
def test_the_chance_of_too_many_days_is_that_of_a_simulation(median):
    chance, groups = np.random.default_rng(0), np.log(median) + 0.45 * np.linspace(-2, 2, 20)
    level, local, none = torch.full((1, 1), 0.15**2), torch.full((20, 1), 0.12**2), torch.zeros(1, 1)
    days = Marginals(
        torch.tensor(groups)[:, None].float(),
        level,
        none,
        local,
        none,
        none,
        None,
        none,
        torch.zeros(len(NODES), 1),
        0.0,
    )
    # Each of a group's nine spells lasts two days.
    lasting = chance.normal(0, np.hypot(0.15, chances.WORST_DAYS_SPREAD), (20_000, 1, 1))
    spells = groups[:, None] + lasting + chance.normal(0, 0.12, (20_000, 20, 9))
    simulated = (2 * (spells > np.log(50)).sum((1, 2)) > 35).mean()
    assert chances.of_days(50, 35, np.full(20, 18.0)).chance(days, days).item() == pytest.approx(simulated, abs=0.03)


def test_a_calm_year_is_no_trend_and_the_interval_holds_the_true_one():
    held, errors, day = [], [], np.arange(4 * 365)
    for seed in range(30):
        chance = np.random.default_rng(seed)
        calm, unseen = (np.convolve(chance.normal(size=len(day) + 4), np.ones(5) / 5**0.5, "valid") for _ in range(2))
        calm += 0.6 * (day >= 3 * 365)
        logged = np.log(30 * 0.95 ** (day // 365)) + 0.25 * calm + 0.12 * unseen + 0.2 * np.cos(day / 365 * 2 * np.pi)
        daily = np.exp(logged)[:, None] * [1, 1.6]
        daily[: 2 * 365, 1] = np.nan  # the dirtier station opens later
        growth = change.normalise(daily, calm[:, None], 2019 + day // 365, day % 365 / 365, day % 7).growth_per_year
        low, high = np.quantile(growth[1:], [0.05, 0.95])
        held.append(low < -0.05 < high), errors.append(growth[0] + 0.05)
    assert 0.75 <= np.mean(held) < 1 and abs(np.mean(errors)) < 0.005
