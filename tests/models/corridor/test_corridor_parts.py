"""The corridor model's parts against closed forms and other libraries."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch.nn import functional

from models import missing
from models.corridor import causal, forecast, graph, ranking
from models.corridor.attention import GraphAttention, LinearAttention, LoraLinear
from models.corridor.inputs import Places, Series
from models.corridor.transport import Transport, advection


def gappy(*shape):
    random = np.random.default_rng(0)
    return np.where(random.random(shape) < 0.4, np.nan, random.normal(size=shape))


def test_the_causal_statistics_equal_those_of_pandas():
    values = gappy(60, 5)
    frame = pd.DataFrame(values)
    np.testing.assert_allclose(causal.decayed_mean(values, 4), frame.ewm(halflife=4).mean().fillna(0), atol=1e-4)
    np.testing.assert_array_equal(causal.last_value(values), frame.ffill())
    np.testing.assert_array_equal(missing.median(values), frame.median(axis=1))
    np.testing.assert_array_equal(causal.ahead(values, 3)[..., 1], frame.shift(-2))
    assert causal.age(np.array([np.nan, 1, np.nan, np.nan, 2])).tolist() == [np.inf, 0, 1, 2, 0]


@pytest.mark.parametrize("count", [1, 2, 20])
def test_graph_attention_is_a_softmax_over_each_nodes_own_edges(count):
    torch.manual_seed(0)
    sources, targets = torch.tensor(graph.edges(np.random.default_rng(0).random((count, 2))))
    layer, nodes = GraphAttention(5, 6, heads=2), torch.randn(count, 4, 5)
    state, found = layer.lin(nodes).view(count, 4, 2, 3), layer(nodes, sources)
    for node in range(count):
        theirs = state[sources[targets == node]]
        score = functional.leaky_relu((theirs * layer.att_src + state[node] * layer.att_dst).sum(-1), 0.2)
        torch.testing.assert_close(found[node], torch.einsum("elh,elhc->lhc", score.softmax(0), theirs).flatten(1))


def test_advection_is_the_wind_along_an_edge_over_its_length():
    edges_m = torch.tensor([[200.0, 0], [-200, 0], [0, 200], [100, 100 * 3**0.5]])
    assert advection(torch.tensor([600.0, 0]), edges_m).tolist() == pytest.approx([3, 0, 0, 1.5])


def test_zeta_moves_what_it_takes_and_only_between_nodes_that_the_wind_joins():
    torch.manual_seed(0)
    xy_m = torch.tensor([[0.0, 0], [200, 0], [0, 200]])
    edges = torch.tensor([[0, 1, 0, 2], [1, 0, 2, 0]])
    eastwards = torch.tensor([500.0, 0]).expand(1, 4, 2)
    zeta = Transport(6, 3)(torch.randn(1, 3, 6), edges, xy_m[edges[1]] - xy_m[edges[0]], eastwards)[0]
    assert zeta[1].abs().min() > 0
    assert torch.equal(zeta[0], -zeta[1])
    assert not zeta[2].any()


def test_linear_attention_equals_its_recurrent_form():
    torch.manual_seed(0)
    layer, state = LinearAttention(8, 4, 2), torch.randn(6, 1, 8)
    memory, total, expected = torch.zeros(4, 4), torch.zeros(4), []
    for x in state[:, 0]:
        query, key = functional.elu(layer.query(x)) + 1, functional.elu(layer.key(x)) + 1
        memory, total = memory + torch.outer(key, layer.value(x)), total + key
        expected.append(x + layer.output(query @ memory / (query @ total)))
    torch.testing.assert_close(layer(state)[:, 0], torch.stack(expected))


def test_an_adapter_starts_as_nothing_and_has_its_rank():
    layer, x = LoraLinear(8, 8, rank=2), torch.eye(8)
    assert torch.equal(layer(x), layer.base(x))
    torch.nn.init.normal_(layer.lora_b)
    assert torch.linalg.matrix_rank(layer(x) - layer.base(x), atol=1e-4) == 2


def test_a_forecast_with_normal_errors_is_log_normal():
    shape = stats.norm.ppf(forecast.PROBABILITIES)
    result = forecast.Forecast(np.array([[4.0]]), np.array([[0.3]]), shape, shift=10)
    expected = stats.lognorm(0.3, loc=-10, scale=np.exp(4))
    assert result.outcomes.mean() == pytest.approx(expected.mean(), rel=1e-3)
    assert result.outcomes.std() == pytest.approx(expected.std(), rel=0.01)
    assert result.quantile(0.95) == pytest.approx(expected.ppf(0.95), rel=1e-3)


def test_the_ranking_agrees_with_scipy_and_leaves_out_what_is_absent():
    random = np.random.default_rng(0)
    weather = np.full((200, 6), np.nan)
    weather[:, :2] = random.normal(size=(200, 2))
    pm25 = np.exp(3 - weather[:, :1] / 2 + random.normal(0, 0.1, (200, 1)))
    series = Series(1, pm25, pm25 * np.nan, pm25[:, :0], np.empty((0, 2)), weather, np.arange(201) % 24, np.zeros(201))
    ranked = ranking.rank(series, Places.plain(np.zeros((1, 2))), [], "pm25")
    assert ranked[0].feature == "temperature_c"
    assert ranked[0].pearson == pytest.approx(stats.pearsonr(weather[:, 0], pm25[:, 0]).statistic)
    assert ranked[0].spearman == pytest.approx(stats.spearmanr(weather[:, 0], pm25[:, 0]).statistic)
    assert not {"wind_speed_ms", "vehicle_speed_ms", "day_off"} & {row.feature for row in ranked}


def test_the_grey_grade_is_dengs():
    # Scaled, the sequences differ by 0, 1/2 and 1/2, which gives coefficients of 1, 1/2 and 1/2.
    assert ranking.grey_grade(np.array([10.0, 20, 30]), np.array([1.0, 5, 3])) == pytest.approx(2 / 3)
