"""The model on the simulated city's bus corridor, where the wind carries puffs along the avenue."""

import copy
from dataclasses import replace

import numpy as np
import orjson
import pytest
import safetensors.torch
import torch
from scipy.signal import lfilter

from models.corridor import decomposition, evaluation, features, forecast, gate, level, training
from models.corridor.inputs import Places
from models.corridor.network import Design
from models.stored import Stored
from models.weather import WEATHER
from tests.models.corridor import avenue

CPU = torch.device("cpu")
DAY = 96
TRAINED_UNTIL = 10 * DAY
NOON = TRAINED_UNTIL + DAY // 2
SERIES, PLACES = avenue.build(days=13)


@pytest.fixture(scope="module")
def model():
    return training.train(SERIES.between(0, TRAINED_UNTIL), PLACES, CPU, schedule=training.Schedule(200, 1e-2))


def with_wind(series, from_deg, speed_ms=3):
    weather = series.weather.copy()
    weather[-16:, [WEATHER.index("wind_direction_deg"), WEATHER.index("wind_speed_ms")]] = from_deg, speed_ms
    return replace(series, weather=weather)


@pytest.mark.parametrize(("from_deg", "downwind"), [(260, 1), (80, -1)])
def test_zeta_carries_a_puff_downwind(model, from_deg, downwind):
    """The nodes run from west to east, and only ζ is told where the wind blows."""
    clean = with_wind(SERIES.before(NOON), from_deg)
    values = clean.values.copy()
    values[-1, 14:17] += [6, 10, 6]
    with_puff, without = (
        forecast.predict(model, PLACES, s).quantile(0.5) for s in (replace(clean, values=values), clean)
    )
    rise = (with_puff - without)[0]
    assert 1 <= (rise.argmax() - 15) * downwind <= 4
    assert rise[15 + 2 * downwind] > rise[15 - 2 * downwind] + 1


def test_it_beats_persistence_and_the_simple_forecast_and_its_intervals_hold(model):
    issues = evaluation.scorable_issues(SERIES, TRAINED_UNTIL)[::5]
    ours = evaluation.replay(lambda step: forecast.predict(model, PLACES, SERIES.before(step)), SERIES, issues)
    simple = evaluation.replay(lambda step: forecast.predict_simply(PLACES, SERIES.before(step)), SERIES, issues)
    score = ours[evaluation.MODEL].score()
    assert score.mae < 0.9 * ours[evaluation.PERSISTENCE].score().mae
    assert score.mae < simple[evaluation.MODEL].score().mae
    assert 0.85 <= score.coverage <= 0.95


def test_no_feature_looks_ahead(model):
    def known(series):
        parts = decomposition.decompose(series, model.climate)
        given = level.predictors(series, parts, model.climate)
        levels = level.forecast(given, model.level_weights)
        return features.build(series, PLACES, model.climate, parts, given.now, levels)

    with_stations = replace(SERIES, stations=SERIES.values[:, ::10] * 0.8, stations_xy_m=PLACES.xy_m[::10])
    whole, cut = known(with_stations), known(with_stations.between(0, NOON))
    for name in ("node", "nearby", "shared", "lead", "habit", "wind_m", "level", "offset", "scatter", "level_error"):
        np.testing.assert_allclose(getattr(whole, name)[:NOON], getattr(cut, name), atol=1e-6, err_msg=name)


def test_intervals_widen_as_the_last_fix_ages(model):
    def width(silent_steps):
        history = SERIES.before(NOON)
        values = history.values.copy()
        values[len(values) - silent_steps :] = np.nan
        result = forecast.predict(model, PLACES, replace(history, values=values))
        return result.scale[0].mean()

    assert 1.2 * width(0) < width(DAY // 4) < width(2 * DAY)


def test_a_station_that_carries_the_level_through_a_gap_does_not_keep_the_interval_narrow():
    """The station says 10 throughout, as the vehicles did until they stopped."""
    history = SERIES.before(NOON)
    values = np.random.default_rng(0).lognormal(0, 0.02, (history.steps, 1)).repeat(avenue.NODES, axis=1) * 10
    watched = replace(history, values=values, stations=values[:, :1], stations_xy_m=PLACES.xy_m[:1])
    silent = replace(watched, values=np.where(np.arange(history.steps)[:, None] < history.steps - 15, values, np.nan))
    fresh, late = (forecast.predict_simply(PLACES, series).scale[0, 0] for series in (watched, silent))
    assert late == pytest.approx(fresh * 16**0.5, rel=0.1)


def test_intervals_hold_where_the_network_has_learned_no_scatter_of_the_nodes(model):
    """Sparse traces teach it that. Here the nodes then turn out to be noisy."""
    network = copy.deepcopy(model.network)
    network.head.bias[1] = -10
    noisy = replace(SERIES, values=SERIES.values * np.random.default_rng(0).lognormal(0, 0.5, SERIES.values.shape))
    deaf, issues = replace(model, network=network), evaluation.some_issues(noisy, TRAINED_UNTIL, 12)
    outcomes = evaluation.replay(lambda step: forecast.predict(deaf, PLACES, noisy.before(step)), noisy, issues)
    assert 0.85 <= outcomes[evaluation.MODEL].score().coverage <= 0.95


def test_the_gate_keeps_a_spoilt_model_from_replacing_a_good_one(model):
    good, spoilt = (
        gate.Contender(replace(model, level_weights=model.level_weights * factor), PLACES, SERIES) for factor in (1, -5)
    )
    comparison = gate.compare(spoilt, good, 12 * DAY)
    assert not comparison.passes(is_update=False) and not comparison.passes(is_update=True)
    assert replace(comparison, this=comparison.live, live=comparison.this).passes(is_update=False)


def test_the_gate_tests_no_step_that_the_base_has_seen():
    assert gate.first_tested(SERIES) < 12 * DAY <= gate.first_tested(SERIES, seen_by_base=12 * DAY)


def test_adaptation_moves_only_the_adapters_and_fits_other_nodes(model):
    recent = SERIES.between(TRAINED_UNTIL, SERIES.steps)
    half = replace(recent, values=recent.values[:, :12] * 4, speed_ms=recent.speed_ms[:, :12])
    places, before = Places.plain(PLACES.xy_m[:12]), {k: v.clone() for k, v in model.network.state_dict().items()}
    adapted = training.adapt(model, half, places, None)
    moved = {name for name, weight in adapted.network.state_dict().items() if not torch.equal(weight, before[name])}
    head = {name for name in before if name.startswith(("from_state.", "from_lead.", "head."))}
    assert moved == head | {name for name in before if ".lora_" in name}
    change = adapted.network.from_state.weight - before["from_state.weight"]
    assert torch.linalg.matrix_rank(change, atol=1e-5) == model.network.design.lora_rank
    assert all(torch.equal(weight, before[name]) for name, weight in model.network.state_dict().items())
    median = forecast.predict(adapted, places, half.before(2 * DAY + 48)).quantile(0.5)[0]
    assert median.mean() == pytest.approx(np.nanmean(half.values[2 * DAY + 48]), rel=0.25)


def test_a_stored_model_forecasts_the_same(model):
    stored = model.stored()
    tensors = safetensors.torch.load(safetensors.torch.save(stored.tensors))
    restored = forecast.Model.restore(Stored(orjson.loads(orjson.dumps(stored.settings)), tensors), CPU)
    first, second = (forecast.predict(m, PLACES, SERIES.before(NOON)).outcomes for m in (model, restored))
    np.testing.assert_array_equal(first, second)


def test_weather_that_training_never_saw_does_not_reach_the_network():
    bare = replace(SERIES, weather=SERIES.weather * np.nan)
    untaught = training.train(bare.between(0, DAY), PLACES, CPU, schedule=training.Schedule(5, 1e-2))
    first, second = (forecast.predict(untaught, PLACES, series.before(DAY)).outcomes for series in (bare, SERIES))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("value", [0.0, -3.0, 1e4])
def test_one_node_that_never_changes_is_forecast_as_it_is(value):
    short = SERIES.between(0, DAY)
    flat = replace(short, values=np.full((DAY, 1), value), speed_ms=short.speed_ms[:, :1])
    place = Places.plain(PLACES.xy_m[:1])
    trained = training.train(flat, place, CPU, schedule=training.Schedule(5, 1e-2))
    for result in (forecast.predict(trained, place, flat), forecast.predict_simply(place, flat.between(0, 1))):
        np.testing.assert_allclose(result.quantile(0.5), max(value, 0), rtol=0.02, atol=0.05)
        assert np.isfinite(result.outcomes).all()


def hourly(levels, **others):
    """Three nodes that all measure these log values."""
    steps, values = len(levels), np.exp(levels)[:, None].repeat(3, axis=1)
    calendar = {"hour": np.arange(steps + avenue.HORIZON) % 24.0, "day_off": np.zeros(steps + avenue.HORIZON, bool)}
    unknown = {
        "speed_ms": values * np.nan,
        "stations": values[:, :0],
        "weather": np.full((steps, len(WEATHER)), np.nan),
    }
    return replace(SERIES, step_h=1, values=values, **calendar | unknown | others), Places.plain(PLACES.xy_m[:3])


def level_error(trained, places, series, issues):
    outcomes = evaluation.replay(lambda step: forecast.predict(trained, places, series.before(step)), series, issues)
    return outcomes[evaluation.MODEL].score().mae


def test_analogues_find_what_a_linear_forecast_cannot():
    """The evening is dirty if the noon was either clean or dirty, and clean if it was middling."""
    noons = np.random.default_rng(0).uniform(-0.5, 0.5, 30)
    days = np.zeros((30, 24))
    days[:, 9:13], days[:, 13:17] = noons[:, None], 2 * np.abs(noons)[:, None]
    series, places = hourly(3 + days.ravel())
    trained = training.train(series.between(0, 24 * 22), places, CPU, schedule=training.Schedule(0, 1))
    issues = range(24 * 22 + 13, series.steps, 24)
    linear = level_error(replace(trained, analogues=None), places, series, issues)
    assert level_error(trained, places, series, issues) < 0.9 * linear


def test_the_fields_forecast_counts_as_far_as_it_has_been_right():
    levels = 3 + lfilter([1], [1, -0.9], np.random.default_rng(0).normal(0, 0.1, 404))
    changes = np.lib.stride_tricks.sliding_window_view(levels[1:], avenue.HORIZON) - levels[:400, None]
    errors = []
    for foreseen in (changes, changes[::-1], None):
        series, places = hourly(levels[:400], field=foreseen)
        trained = training.train(series.between(0, 300), places, CPU, schedule=training.Schedule(0, 1))
        errors.append(level_error(trained, places, series, range(300, 400, 5)))
    right, wrong, without = errors
    assert right < 0.3 * without and wrong == pytest.approx(without, rel=0.1)


def test_without_the_graph_no_node_hears_of_another():
    """Two nodes trade places, which gives both other neighbours."""
    short, design = SERIES.between(0, DAY), Design(graph=False, transport=False)
    trained = training.train(short, PLACES, CPU, design=design, schedule=training.Schedule(10, 1e-2))
    order = np.r_[0:3, 20, 4:20, 3, 21 : avenue.NODES]
    first, second = (forecast.predict(trained, Places.plain(xy), short) for xy in (PLACES.xy_m, PLACES.xy_m[order]))
    np.testing.assert_allclose(first.location, second.location, atol=1e-6)
