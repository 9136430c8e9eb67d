"""Every way into the models, on a pretended GPU. None of this has met a real one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from models.corridor import forecast, training
from models.corridor.examples import Examples
from models.field import queries
from models.field.conditioning import Conditioned
from models.field.evaluation import evidence
from models.field.evaluation.evidence import Evidence
from models.field.forecast import forecaster
from models.field.forecast.foreseen import Issue
from models.field.forecast.outlooks import Outlook
from models.field.inputs import Passes
from models.field.model import FieldModel
from models.field.surface import areas, period_prior
from models.field.training import fit_prior, train
from models.field.windows import DAY, Query
from tests.models.corridor import avenue
from tests.models.field import test_surface, test_surveys, world
from tests.models.field.world import PAST, START, TODAY, TOWN, WINDOW
from tests.models.pretend_gpu import CPU, CUDA, PretendGpu

SHORT = PAST.between(START, START + 24 * 12)
CELLS = world.cells(4, 2_000.0)


@pytest.fixture
def gpu():
    with PretendGpu() as pretended:
        yield pretended
    assert sorted(pretended.faults) == [] and pretended.calls > 100


@pytest.mark.parametrize(
    ("mistake", "refusal"),
    [
        (lambda x: x + torch.ones(3), "mixes devices"),
        (lambda x: torch.nn.Linear(3, 1)(x), "mixes devices"),
        (lambda x: np.exp(x[1:].exp()), "read as an array"),
        (lambda x: torch.ones(3)[x.long()], "index on the GPU"),
        (lambda x: x.index_put_((torch.arange(3),), torch.ones(3)), "another device"),
        (lambda x: torch.randn(3, device=x.device, generator=torch.Generator()), "generator"),
        (lambda x: torch.nn.Linear(3, 1).to(CUDA)(x + torch.ones(3).to(x) * torch.tensor(2)).cpu().tolist(), None),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_pretence_refuses_what_cuda_does(mistake, refusal):
    with PretendGpu() as pretended:
        mistake(torch.zeros(3, device=CUDA))
    assert [refusal in fault for fault in pretended.faults] == ([True] if refusal else [])


def test_a_field_is_trained_restored_and_served(gpu):
    model = FieldModel.restore(train(SHORT, CUDA, effort=0.05).stored(), CUDA)
    assert model.learned
    for places, stations in ((CELLS, None), (TOWN.stations.places, np.arange(world.STATIONS))):
        query = Query(WINDOW, places, slice(2), stations)
        assert np.isfinite(queries.summarise(model, query).p95).all()
        assert np.isfinite(queries.sample(model, query, 4, 0)).all()
    for reader in (
        test_surface.of_hour(model, WINDOW, 7),
        test_surface.of_days(period_prior.fit(model, SHORT, CUDA), TOWN, TODAY, 2, (25, 30), (False, True)),
    ):
        assert reader.at(CELLS, [0, 1]).mixture.summary().isfinite().all()
    assert np.isfinite(
        areas.draw(reader, CELLS, sparse.csc_array(np.full((1, 16), 1 / 16, np.float32)), seed=1)[0]
    ).all()


def test_tubes_and_passes_inform_a_field(gpu):
    model, tubes = fit_prior(TOWN, CUDA), test_surveys.observed(test_surveys.OTHERS, 0, 48)
    assert np.isfinite(evidence.of_mean(model, Evidence(TOWN, tubes, world.places), CELLS)).all()
    passes = test_surveys.fleet([1.0])
    model = Evidence(TOWN, passes, world.places).informing(model, of_mean=False)
    query = Query(replace(WINDOW, passes=Passes(passes, world.places)), CELLS, slice(2))
    assert np.isfinite(queries.sample(model, query, 4, 0)).all()


def test_a_field_is_forecast(gpu):
    foreseen = Issue.of(fit_prior(SHORT, CUDA), forecaster.default(), TOWN, Outlook.none(TODAY, 2)).foreseen()
    assert np.isfinite(foreseen.sample(TOWN.stations.places, 4, 0)).all()
    assert np.isfinite(queries.statistics_given(foreseen, CELLS, None, lambda each: each.summary())).all()


def test_the_paper_preset_is_trained_and_sampled(gpu):
    history = SHORT.with_stations(np.arange(2))
    model = train(history, CUDA, preset="paper", effort=0.01)
    query = Query(DAY.around(history, START + 24 * 5), world.cells(1), slice(1))
    assert model.paper and np.isfinite(queries.sample(model, query, 1, 0)).all()


def test_a_corridor_is_trained_adapted_and_forecast(gpu, monkeypatch):
    (series, places), schedule = avenue.build(days=4), training.Schedule(2, 1e-2)
    lessons = Examples.lessons
    monkeypatch.setattr(Examples, "lessons", lambda data, where, _, *rest: lessons(data, where, 4, *rest))
    model = training.train(series, places, CUDA, schedule=schedule)
    model = training.adapt(forecast.Model.restore(model.stored(), CUDA), series, places, None, schedule)
    assert np.isfinite(forecast.predict(model, places, series.before(330)).quantile(0.5)).all()


def test_chunks_grow_on_a_gpu_only_while_the_stations_are_few(monkeypatch):
    def largest_chunk(device):
        sizes, ask = [], Conditioned.ask
        with monkeypatch.context() as patch, PretendGpu():
            patch.setattr(Conditioned, "ask", lambda *given: sizes.append(len(given[1])) or ask(*given))
            queries.summarise(replace(model, device=device), Query(WINDOW, world.cells(10), slice(1)))
        return max(sizes)

    model = fit_prior(SHORT, CPU)
    monkeypatch.setattr(queries, "CHUNK_PLACES", 10)
    assert (largest_chunk(CPU), largest_chunk(CUDA)) == (40, 100)
    monkeypatch.setattr(queries, "GPU_CHUNK_PAIRS", 40 * world.STATIONS)
    assert largest_chunk(CUDA) == 40
