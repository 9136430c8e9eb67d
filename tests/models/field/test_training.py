import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from models.field import (
    FieldModel,
    TooLittleData,
    baselines,
    compare,
    evaluate,
    posterior,
    protocols,
    sample,
    train,
    windows,
)
from tests.models.field import world
from tests.models.field.world import CPU, PAST, START, TODAY, TOWN, WINDOW, changed

SPAN = windows.around(TOWN, TODAY, 5)


def quietly(_):
    pass


def test_the_network_learns_what_the_prior_cannot(trained):
    trials = [protocols.outage(SPAN, np.array([station])) for station in range(world.STATIONS)]
    ours, prior = (protocols.run(protocols.served_by(x), trials) for x in (trained, replace(trained, learned=None)))
    assert ours.score().crps < prior.score().crps
    by_day = [x.where(x.hour % 24 < 12).score().coverage for x in (ours, prior)]
    assert by_day[0] > by_day[1] + 0.04


def test_training_is_repeatable_and_reports_progress():
    history, reports = windows.between(PAST, START, START + 24 * 12), []
    first, second = (train(history, CPU, report, effort=0.2).tensors() for report in (reports.append, quietly))
    for name, tensor in first.items():
        np.testing.assert_array_equal(tensor, second[name])
    assert len(reports) > 5 and reports == sorted(reports) and reports[-1] == 1


@pytest.mark.parametrize("history", [windows.between(PAST, START + 24, START + 72), changed(PAST, np.s_[:], np.nan)])
def test_too_short_a_history_trains_to_the_prior_and_does_not_go_live(history):
    model = train(history, CPU, quietly)
    assert model.preset == "prior"
    assert not compare(history, model, None).better


def test_one_station_and_an_unmeasured_pollutant_can_be_trained():
    history = changed(windows.with_stations(TOWN, np.array([0])), np.s_[..., 1], np.nan)
    field = posterior(train(history, CPU, quietly, effort=0.2), windows.around(history, TODAY), world.cells())
    assert (field.p95[..., 0] > 1.5 * field.p05[..., 0]).all() and (field.p95[..., 1] > 70).all()


def test_only_a_better_model_goes_live(trained, prior):
    assert compare(PAST, trained, None).better
    assert compare(PAST, trained, prior).better
    assert not compare(PAST, trained, trained).better
    assert not compare(PAST, prior, trained).better


def test_a_hidden_value_changes_no_prediction(trained):
    remask = protocols.remask(WINDOW)
    other = protocols.remask(changed(WINDOW, np.isnan(remask.visible.readings), 400.0))
    predict = protocols.served_by(trained)
    np.testing.assert_array_equal(predict(remask), predict(other))


def test_a_nowcast_sees_nothing_later():
    for trial in protocols.nowcasts(protocols.outage(SPAN, np.array([2]))):
        now = windows.BEFORE_H + trial.hours.start
        assert np.isnan(trial.visible.readings[now + 1 :]).all() and np.isnan(trial.visible.weather[now + 1 :]).all()
        np.testing.assert_array_equal(trial.truth[0, 0], TOWN.readings[trial.visible.first_hour + now - START, 2])


def test_the_paper_preset_trains_restores_and_fills_gaps():
    model = train(windows.with_stations(PAST, np.arange(3)), CPU, quietly, "paper", effort=0.3)
    model = FieldModel.restore(model.tensors(), model.settings(), CPU)
    window = windows.with_stations(WINDOW, np.arange(3))
    trials = [protocols.remask(window)]
    ours, idw = (protocols.run(each, trials).score() for each in (protocols.served_by(model), baselines.idw))
    assert ours.mae < 1.2 * idw.mae
    assert sample(model, window, world.cells(3), slice(2), 2, 0).shape == (2, 2, 9, 2)


def test_an_evaluation_holds_every_protocol_beside_the_peers():
    history = changed(
        windows.between(windows.with_stations(TOWN, np.arange(3)), TODAY - 24 * 12, TODAY + 72), np.s_[:, 2, 0], np.nan
    )
    evaluation = evaluate(history, TODAY, CPU, quietly, effort=0.2)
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
        evaluate(history, START, CPU, quietly)
