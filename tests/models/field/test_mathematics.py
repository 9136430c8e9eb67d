"""The parts against closed forms and other libraries."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pykrige.ok import OrdinaryKriging
from scipy import stats

from models.field.evaluation import baselines, trials
from models.field.gaussian.blockwise import Blockwise
from models.field.gaussian.kalman import Autoregressions
from models.field.gaussian.kernel import Kernel, Support, Term
from models.field.gaussian.kriging import Kriging
from models.field.learned import denoiser, graph
from models.field.learned.covariates import Scaling
from models.field.paper import samplers
from models.field.paper.samplers import ALPHA_BAR, Evidence
from models.field.posterior.marginals import NODES, Marginals, Mixture
from models.field.prior.hyperprior import DEFAULT
from models.weather import WEATHER
from tests.models.field import world


def test_the_smoother_equals_dense_gaussian_conditioning():
    random, hours, channels, timescales_h = np.random.default_rng(0), 12, 3, (1.5, 8, 120)
    roots = random.normal(size=(len(timescales_h), channels, channels))
    covariance, noise = roots @ roots.transpose(0, 2, 1), random.uniform(0.1, 1, (hours, channels))
    readings = np.where(random.random(noise.shape) < 0.3, np.nan, random.normal(size=noise.shape))
    readings[5] = np.nan
    lag = np.abs(np.subtract.outer(np.arange(hours), np.arange(hours)))
    dense = sum(np.kron(np.exp(-lag / tau), part) for tau, part in zip(timescales_h, covariance, strict=True))
    seen = np.isfinite(readings).ravel()
    inverse = np.linalg.inv((dense + np.diag(noise.ravel()))[seen][:, seen])

    process = Autoregressions(timescales_h, torch.tensor(covariance[:, None]))
    smoothed = process.smooth(torch.tensor(readings[None]), torch.tensor(noise[None]), slice(None))

    mean = process.components(smoothed.u, slice(None)).sum(0)
    np.testing.assert_allclose(mean.ravel(), dense[:, seen] @ inverse @ readings.ravel()[seen], atol=1e-9)
    expected = (dense - dense[:, seen] @ inverse @ dense[seen]).reshape(hours, channels, hours, channels)
    np.testing.assert_allclose(smoothed.V[0], np.einsum("titj->tij", expected), atol=1e-9)
    np.testing.assert_allclose(smoothed.D.ravel()[seen], inverse.diagonal(), atol=1e-9)


def test_kriging_agrees_with_pykrige():
    random = np.random.default_rng(0)
    stations, points, values = random.uniform(0, 9_000, (7, 2)), random.uniform(0, 9_000, (5, 2)), random.normal(size=7)
    # PyKrige's range is three times ours; a vast constant term makes simple kriging ordinary.
    peer = OrdinaryKriging(*stations.T, values, "exponential", {"psill": 2.0, "range": 12_000, "nugget": 0})
    mean, variance = peer.execute("points", *points.T)

    at, to = (Support(torch.tensor(xy), features={"city": torch.ones(len(xy)).double()}) for xy in (stations, points))
    kernel = Kernel((Term("city"), Term("district", 4_000)), torch.tensor([1e5, 2]).double())
    kriged = Kriging.of(kernel, at, torch.zeros(7)).at(to)

    np.testing.assert_allclose(kriged.weights.numpy() @ values, mean, atol=1e-3)
    np.testing.assert_allclose(kriged.variance, variance, atol=1e-3)


def test_a_kernel_is_the_sum_of_its_terms():
    a = Support(torch.tensor([[0.0, 0], [300, 400]]), features={"slope": torch.tensor([1.0, 2])})
    kernel = Kernel((Term("slope"), Term("near", 250), Term("far", 1_000)), torch.tensor([0.5, 2, 3]))
    between = 0.5 * 1 * 2 + 2 * np.exp(-2) + 3 * np.exp(-0.5)
    np.testing.assert_allclose(kernel.covariance(a, a), [[5.5, between], [between, 7]], rtol=1e-6)
    np.testing.assert_allclose(kernel.diagonal(a), [5.5, 7])
    assert kernel["near"] == 2


@pytest.mark.parametrize("size_m", [0.0, 10.0, 100.0])
def test_blockwise_kriging_is_plain_kriging(size_m):
    random = np.random.default_rng(0)

    def support(xy_m, size_m=0.0):
        features = {"city": np.ones(len(xy_m)), "slope": random.normal(size=len(xy_m)), "own": random.random(len(xy_m))}
        return Support(torch.tensor(xy_m), size_m, {name: torch.tensor(x) for name, x in features.items()})

    known = support(random.uniform(-2_000, 2_000, (300, 2)))
    near = known.xy_m.numpy() + random.normal(0, 15, (300, 2))
    asked = support(np.r_[random.uniform(-3_000, 3_000, (2_000, 2)), near], size_m)
    terms = (Term("city"), Term("slope"), Term("site", 30), Term("near", 700), Term("far", 4_000), Term("own", 30))
    kernel = Kernel(terms, torch.tensor([0.5, 0.01, 0.004, 0.003, 0.003, 0.01]).double())
    kriging = Kriging.of(kernel, known, torch.full((300,), 0.001))
    values = torch.linalg.cholesky(torch.linalg.inv(kriging.inverse)) @ torch.tensor(random.normal(size=300))
    mean, variance = Blockwise(kriging, kriging.inverse @ values).at(asked)
    exact = kriging.at(asked)
    np.testing.assert_allclose(mean, exact.weights @ values, atol=0.004)
    np.testing.assert_allclose(variance.sqrt(), exact.variance.sqrt(), atol=0.003)


def test_untrained_marginals_are_a_shifted_lognormal():
    one = torch.ones(1, 1)
    variances = (share * one for share in (0.03, 0.01, 0.03, 0.02))
    marginals = Mixture([Marginals(3.5 * one, *variances, one, None, one, torch.zeros(len(NODES), 1), 5.0)], None)
    law = stats.lognorm(0.3, loc=-5, scale=np.exp(3.5))
    np.testing.assert_allclose(marginals.summary().ravel(), [law.mean(), law.std(), *law.ppf([0.05, 0.5, 0.95])], 1e-3)


def test_the_denoiser_learns_heavy_tails_and_skew_in_a_few_steps():
    laws = [stats.laplace(scale=0.7), stats.gumbel_r(loc=np.log(np.log(2)))]
    residuals = [torch.tensor(law.rvs(50_000, random_state=0), dtype=torch.float32) for law in laws]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        moved = denoiser.fit(residuals, torch.Generator().manual_seed(0)).bends().numpy() + NODES
    for law, row in zip(laws, moved, strict=True):
        np.testing.assert_allclose(law.cdf(row), stats.norm.cdf(NODES), atol=0.02)


def exact_denoiser(x, t):
    """For a clean value from N(1, 0.5²)."""
    return (1 - ALPHA_BAR[t]) ** 0.5 * (x - ALPHA_BAR[t] ** 0.5) / (0.25 * ALPHA_BAR[t] + 1 - ALPHA_BAR[t])


def draw(evidence, solver, steps):
    generator = torch.Generator().manual_seed(0)
    return samplers.reverse(exact_denoiser, evidence, solver, steps, lambda: torch.randn(20_000, generator=generator))


@pytest.mark.parametrize(("solver", "steps"), [("ddpm", 200), ("ddim", 200), ("dpm++", 20)])
def test_each_solver_recovers_a_known_gaussian(solver, steps):
    drawn = draw(Evidence(torch.tensor(torch.nan), 0.0, "soft"), solver, steps)
    assert (drawn.mean(), drawn.std()) == pytest.approx((1, 0.5), abs=0.02)


def test_soft_consistency_trusts_a_reading_as_far_as_its_noise_allows():
    def mean(consistency, variance):
        return float(draw(Evidence(torch.tensor(2.0), variance, consistency), "dpm++", 20).mean())

    assert mean("hard", 1.0) == mean("naive", 1.0) == pytest.approx(2)
    assert mean("none", 0.0) == pytest.approx(1, abs=0.02)
    assert 1 < mean("soft", 10.0) < mean("soft", 0.1) < mean("soft", 0.0) == pytest.approx(2, abs=0.01)


def test_the_graph_is_sparse_symmetric_and_normalised_and_joins_all_stations():
    cells = world.cells()
    nodes = world.places(np.concatenate([cells.xy_m[[0, 11, 143]] + 40, cells.xy_m]))
    weights = graph.dual_view(DEFAULT, nodes, 3, world.CPU)[0]
    edges = torch.zeros(weights.shape, dtype=torch.bool).index_put_(tuple(weights.indices()), torch.tensor(True))
    assert edges[:3, :3].all() and edges.diagonal().all() and torch.equal(edges, edges.T)
    assert edges.sum() < 2 * graph.TOP_K * len(edges)
    np.testing.assert_allclose(weights.to_dense().sum(1), 1, atol=1e-5)


@pytest.mark.parametrize(("from_deg", "upwind", "downwind"), [(270, 3, 5), (90, 5, 3), (0, 7, 1)])
def test_a_node_hears_more_from_upwind(from_deg, upwind, downwind):
    """On a grid of three by three, numbered from the south-west."""
    weather = world.WINDOW.weather.copy()
    weather[:, [WEATHER.index("wind_speed_ms"), WEATHER.index("wind_direction_deg")]] = 8, from_deg
    wind = torch.tensor(Scaling.of(world.PAST).wind(replace(world.WINDOW, weather=weather))[None, :1])
    edges, convolution = graph.dual_view(DEFAULT, world.cells(3), 0, world.CPU), graph.WindConv(4, gradients=False)
    with torch.no_grad():
        convolution.mix.weight.copy_(torch.cat([torch.zeros(4, 4), torch.eye(4)], 1))
        convolution.mix.bias.zero_()

    def heard_from(node, wind):
        x = torch.zeros(9, 1, 1, 4)
        x[node, ..., 0] = 1
        return convolution(x, edges, wind)[4, 0, 0, 0].item()

    assert heard_from(upwind, wind) > heard_from(upwind, 0 * wind) > 2 * heard_from(downwind, wind) > 0
    assert heard_from(upwind, 0 * wind) == pytest.approx(heard_from(downwind, 0 * wind))


def test_idw_weighs_by_inverse_squared_distance():
    trial = trials.unseen(world.WINDOW, np.array([0]))
    xy_m = world.WINDOW.stations.places.xy_m
    expected = np.average(world.WINDOW.readings[48, 1:, 0], weights=1 / ((xy_m[1:] - xy_m[0]) ** 2).sum(1))
    assert baselines.idw(trial)[0, 0, 0, 0] == pytest.approx(expected)
