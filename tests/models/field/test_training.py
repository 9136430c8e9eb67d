import json
from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from models.field.evaluation import baselines, trials
from models.field.evaluation.gate import judged, where_it_wins
from models.field.evaluation.report import evaluate
from models.field.learned.examples import COPIED_PER_MISSING, Masks
from models.field.learned.optimisation import Schedule, minimise
from models.field.model import FieldModel
from models.field.queries import sample, summarise
from models.field.training import train
from models.field.windows import DAY, Query, gate_days
from models.progress import silent
from models.refusals import Refusal, TooLittleData
from tests.models.field import world
from tests.models.field.world import CPU, PAST, START, TODAY, TOWN, WINDOW, changed

SPAN = DAY.around(TOWN, TODAY, 5)


def compare(history, candidate, live):
    return judged(history, candidate, live)[1]


def test_the_network_learns_what_the_prior_cannot(trained):
    hidden = [trials.outage(SPAN, np.array([station])) for station in range(world.STATIONS)]
    ours, prior = (trials.run(trials.served_by(x), hidden) for x in (trained, replace(trained, learned=None)))
    assert ours.score().crps < prior.score().crps
    # The town's air is restless by day, so the prior's intervals hold too seldom then and too often by night.
    (day, night), (prior_day, prior_night) = (
        [x.where((x.step % 24 < 12) == is_day).score().coverage for is_day in (True, False)] for x in (ours, prior)
    )
    assert day > prior_day and abs(night - day) < 0.7 * (prior_night - prior_day)


def test_a_network_that_starts_well_still_gains_once_the_rate_has_fallen():
    network, checked = torch.nn.Linear(1, 1, bias=False), []
    torch.nn.init.ones_(network.weight)

    def error(version):
        checked.append(abs(version.weight.item() - 2))
        return checked[-1]

    # The first two thirds of the steps lead away, as a high rate does.
    targets = iter([-3] * 400 + [2] * 200)
    minimise(network, lambda: (network.weight - next(targets)).abs().sum(), error, Schedule(600, 1, 0.5, True), silent)
    assert min(checked[1:5]) > checked[0] == 1 and error(network) < 0.5


def test_training_is_repeatable_and_reports_progress():
    history, reports = PAST.between(START, START + 24 * 12), []
    first, second = (train(history, CPU, report, effort=0.2).stored().tensors for report in (reports.append, silent))
    for name, tensor in first.items():
        np.testing.assert_array_equal(tensor, second[name])
    assert len(reports) > 5 and reports == sorted(reports) and reports[-1] == 1


@pytest.mark.parametrize("history", [PAST.between(START + 24, START + 72), changed(PAST, np.s_[:], np.nan)])
def test_too_short_a_history_trains_to_the_prior_and_does_not_go_live(history):
    model = train(history, CPU, silent)
    assert model.preset == "prior"
    assert not compare(history, model, None).better


def test_one_station_and_an_unmeasured_pollutant_can_be_trained():
    history = changed(TOWN.with_stations(np.array([0])), np.s_[..., 1], np.nan)
    field = summarise(train(history, CPU, silent, effort=0.2), Query(DAY.around(history, TODAY), world.cells()))
    assert (field.p95[..., 0] > 1.5 * field.p05[..., 0]).all() and (field.p95[..., 1] > 70).all()


def test_only_a_better_model_goes_live(trained):
    prior = replace(trained, learned=None)
    assert compare(PAST, trained, None).better
    assert compare(PAST, trained, prior).better
    assert not compare(PAST, trained, trained).better
    assert not compare(PAST, prior, trained).better


def test_a_model_that_harms_unseen_places_stays_out(trained):
    harmful = trained.prior.with_pollutants(..., range_factors=50 * trained.prior.pollutants.range_factors)
    comparison = compare(PAST, replace(trained, prior=harmful), replace(trained, learned=None))
    this, live = comparison.errors["this"], comparison.errors["live"]
    assert this.gaps < live.gaps and not comparison.better


def test_corrections_that_harm_unseen_places_are_kept_to_the_gaps(trained):
    networks = deepcopy(trained.learned.network)
    for head in networks.places:
        head.context.bias.data[0] = 5
    harmful = replace(trained, learned=replace(trained.learned, network=networks))
    served = FieldModel.restore(where_it_wins(PAST, harmful).stored(), CPU)
    second_try, verdict = judged(PAST, harmful, None)
    assert verdict.better and second_try.learned.gaps_only
    errors = compare(PAST, served, harmful).errors
    assert errors["this"].unseen == pytest.approx(errors["prior"].unseen, rel=0.005)
    assert errors["this"].unseen < 0.9 * errors["live"].unseen
    assert errors["this"].gaps == errors["live"].gaps < errors["prior"].gaps


def test_training_never_sees_the_days_of_the_gate():
    history = PAST.between(START, START + 24 * 12)
    other = changed(history, np.isin(history.hours // 24 * 24, gate_days(history)), 300.0)
    first, second = (train(each, CPU, effort=0.1).stored().tensors for each in (history, other))
    assert len(gate_days(history))
    for name, tensor in first.items():
        np.testing.assert_array_equal(tensor, second[name])


def test_a_hidden_value_changes_no_prediction(trained):
    remask = trials.remask(WINDOW)
    other = trials.remask(changed(WINDOW, np.isnan(remask.history.readings), 400.0))
    predict = trials.served_by(trained)
    np.testing.assert_array_equal(predict(remask), predict(other))


def test_a_nowcast_sees_nothing_later():
    for trial in trials.nowcasts(trials.outage(SPAN, np.array([2]))):
        now = DAY.before_h + trial.hours.start
        assert np.isnan(trial.history.readings[now + 1 :]).all() and np.isnan(trial.history.weather[now + 1 :]).all()
        np.testing.assert_array_equal(trial.truth[0, 0], TOWN.readings[trial.history.first_hour + now - START, 2])


def test_the_paper_preset_trains_restores_and_fills_gaps():
    model = train(PAST.with_stations(np.arange(3)), CPU, silent, "paper", effort=0.3)
    model = FieldModel.restore(model.stored(), CPU)
    window = WINDOW.with_stations(np.arange(3))
    hidden = [trials.remask(window)]
    ours, idw = (trials.run(each, hidden).score() for each in (trials.served_by(model), baselines.idw))
    assert ours.mae < 1.2 * idw.mae
    assert sample(model, Query(window, world.cells(3), slice(2)), 2, 0).shape == (2, 2, 9, 2)
    with pytest.raises(Refusal, match="5,000 places"):
        summarise(model, Query(window, world.cells(71)))


def test_an_evaluation_holds_every_protocol_beside_the_peers():
    history = changed(TOWN.with_stations(np.arange(3)).between(TODAY - 24 * 12, TODAY + 72), np.s_[:, 2, 0], np.nan)
    evaluation = evaluate(history, TODAY, CPU, silent, effort=0.2)
    json.dumps(asdict(evaluation), allow_nan=False)
    mae = {(x.protocol, x.setting, x.method): x.score.mae for x in evaluation.results if x.pollutant == "no2"}
    plain = ("remask", "outage", "unseen", "outage_nowcast", "unseen_nowcast")
    assert {(name, None, method) for name in plain for method in ("model", "prior", "idw", "kriging")} <= set(mae)
    assert mae["remask", None, "model"] < mae["outage", None, "model"] < mae["unseen", None, "model"]
    assert mae["noise", 0, "model"] < mae["noise", 20, "model"] < mae["noise", 20, "idw"]
    assert mae["fewer_hours", 1.0, "model"] < mae["fewer_hours", 0.01, "model"]
    assert len(evaluation.stations) == 5
    # Of three stations in order, the 90th percentile lies 0.7 of the way from the second to the third.
    _, second, third = sorted(one.mqi for one in evaluation.stations if one.pollutant == "no2")
    assert evaluation.objectives[0].mqi_90 == pytest.approx(second + 0.7 * (third - second))
    with pytest.raises(TooLittleData):
        evaluate(history, START, CPU, silent)


def test_copied_masks_are_the_regions_own_gaps_and_not_its_padding_or_idle_sensors():
    readings = PAST.readings.copy()
    readings[:, 1][np.arange(len(readings)) % 10 < 3] = np.nan
    readings[:300, 2] = readings[480:504] = np.nan
    masks, generator = Masks.of(DAY.padded(replace(PAST, readings=readings))), np.random.default_rng(0)
    assert masks.gaps.any((0, 2)).tolist() == [False, True, False, False, False, False]
    assert masks.copied == pytest.approx(COPIED_PER_MISSING * 0.3 / 6, rel=0.1)
    hidden, future = replace(masks, copied=1).drawn(generator)
    assert future == len(hidden) == DAY.span_h and hidden[DAY.served(), 1].any() and not hidden[:, 0].any()
    assert Masks.of(DAY.padded(PAST)).copied == 0
