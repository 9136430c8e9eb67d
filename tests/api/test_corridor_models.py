"""Training, adapting and evaluating corridors over HTTP."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from tests import buses, town
from tests.service import eventually

UNTIL = 50
HOURS = 72


def stations_and_weather(api, region, hours, factor=1):
    readings = [
        {"station_id": "north", "time": town.time(h), "pollutant": "pm25", "value": buses.level(h) * factor}
        for h in hours
    ]
    weather = [
        {"time": town.time(h), "temperature_c": h % 24 / factor, "wind_speed_ms": factor, "wind_direction_deg": h * 4}
        for h in hours
    ]
    api.post(f"{region}/readings", json=readings).raise_for_status()
    api.post(f"{region}/weather", json=weather).raise_for_status()


@pytest.fixture(scope="module")
def trained(service, api):
    region, corridor = buses.create(api, "trained-buses", range(HOURS))
    stations_and_weather(api, region, range(HOURS))
    service.done(api.post(f"{corridor}/models", json={"until": town.time(UNTIL)}))
    return region, corridor


def forecast(api, corridor, hour):
    return api.get(f"{corridor}/forecasts/{town.time(hour)}.geojson").raise_for_status().json()


def medians(result):
    return [feature["properties"]["pm25_p50"] for feature in result["features"]]


def test_a_forecast_of_a_time_that_the_model_has_seen_is_labelled_in_sample(api, trained):
    labels = [forecast(api, trained[1], hour) for hour in (UNTIL - 1, UNTIL)]
    assert [(label["model"], label["in_sample"]) for label in labels] == [
        ("sa-gnn-lora-1", True),
        ("sa-gnn-lora-1", False),
    ]
    assert api.put(trained[1], json={"route": buses.ROUTE}).json()["model"] == "sa-gnn-lora-1"


def test_nothing_from_the_time_of_issue_onward_moves_a_forecast(service, api, name, trained):
    """Two regions share their past and differ in all that follows. Each trains and forecasts for itself."""
    region, corridor = buses.create(api, name, range(UNTIL))
    stations_and_weather(api, region, range(UNTIL))
    stations_and_weather(api, region, range(UNTIL, HOURS), factor=5)
    # The bus stays where its last drive ended, which must not turn that drive's last fix into a parked one.
    staying = [buses.fixes([UNTIL - 1])[-1] | {"time": town.time(hour), "pm25": 700} for hour in range(UNTIL, HOURS)]
    crowd = [fix | {"pm25": 500} for n in range(60) for fix in buses.fixes([UNTIL], device=f"van-{n}")[3:4]]
    api.post(f"{region}/traces", json=staying + crowd).raise_for_status()
    service.done(api.post(f"{corridor}/models", json={"until": town.time(UNTIL)}))
    assert forecast(api, corridor, UNTIL)["features"] == forecast(api, trained[1], UNTIL)["features"]


def test_a_late_fix_moves_a_forecast_and_deleting_its_device_moves_it_back(service, api, trained):
    region, corridor = trained
    before = forecast(api, corridor, 60)
    api.post(f"{region}/traces", json=[fix | {"pm25": 300} for fix in buses.fixes([59], device="a/b")])
    late = forecast(api, corridor, 60)
    assert late["features"][0]["properties"]["pm25_p50"] > 1.2 * before["features"][0]["properties"]["pm25_p50"]

    assert api.delete(f"{region}/traces/a%2Fb").json()["fixes"] == 20
    assert not service.sql("SELECT 1 FROM runs WHERE id = %s", late["run"])
    assert [device["device_id"] for device in api.get(f"{region}/traces").json()] == ["bus"]
    assert forecast(api, corridor, 60)["features"] == before["features"]
    assert api.delete(f"{region}/traces/a%2Fb").status_code == 404


def test_a_new_corridor_is_too_short_to_train_but_starts_from_anothers_model(service, api, name, trained):
    region, corridor = buses.create(api, name, range(60, 80))
    assert "in 48 steps, and there are 20" in service.ended(api.post(f"{corridor}/models"))["error"]
    base = {"base": "trained-buses/line"}
    assert service.client(service.key("write", name)).post(f"{corridor}/models", json=base).status_code == 404

    assert service.done(api.post(f"{corridor}/models", json=base))["origin"] == "transferred"
    result = forecast(api, corridor, 80)
    assert (result["model"], result["in_sample"]) == ("sa-gnn-lora-1", False)
    assert result["features"][0]["properties"]["pm25_p50"] == pytest.approx(buses.level(80), rel=0.15)

    api.put(f"{corridor}/models/live", json={"version": None}).raise_for_status()
    assert forecast(api, corridor, 80)["model"] == "simple"
    api.put(f"{corridor}?discard_models=true", json={"route": buses.ROUTE, "step": "PT30M"}).raise_for_status()
    assert api.get(f"{corridor}/models").json() == []
    assert "same step" in service.ended(api.post(f"{corridor}/models", json=base))["error"]
    api.delete(region).raise_for_status()


def test_another_horizon_keeps_the_models_and_settings_that_they_cannot_serve_are_refused(service, api, name, trained):
    _, corridor = buses.create(api, name, range(60, 80))
    service.done(api.post(f"{corridor}/models", json={"base": "trained-buses/line"}))
    models, six = api.get(f"{corridor}/models").json(), forecast(api, corridor, 80)
    for horizon in (2, 12):
        assert api.put(corridor, json={"route": buses.ROUTE, "horizon": horizon}).status_code == 200
        result = forecast(api, corridor, 80)
        assert (result["model"], len(result["features"])) == ("sa-gnn-lora-1", 10 * horizon)
        assert medians(result)[:20] == pytest.approx(medians(six)[:20], rel=1e-3)
    last = result["features"][-1]["properties"]
    assert 0 < last["pm25_p05"] < buses.level(91) < last["pm25_p95"]

    for change in ({"step": "PT30M"}, {"segment_m": 500}, {"binned": True}, {"route": None}):
        refusal = api.put(corridor, json={"route": buses.ROUTE, "horizon": 12} | change)
        assert refusal.status_code == 409
        assert f"another {next(iter(change))}" in refusal.json()["detail"]
    assert api.get(f"{corridor}/models").json() == models
    assert api.get(f"{corridor}/runs/{six['run']}/forecast.geojson").json() == six


def test_a_model_that_is_worse_than_the_simple_forecast_stays_off_until_it_is_chosen(service, api, name, trained):
    """It learns that the air always returns to 60, and is tested on hours in which it stays at 900."""
    region, corridor = buses.create(api, name, range(1))
    noise = {hour: random.Random(hour).lognormvariate(0, 0.5) for hour in range(1, 48)}
    fixes = [fix | {"pm25": 60 * noise[hour]} for hour in noise for fix in buses.fixes([hour])]
    fixes += [fix | {"pm25": 900} for fix in buses.fixes(range(48, 60))]
    api.post(f"{region}/traces", json=fixes).raise_for_status()
    result = service.done(api.post(f"{corridor}/models"))
    assert (result["live"], result["validated_from"]) == (False, town.time(48))
    assert result["validation"]["this"] > result["validation"]["simple"]
    assert forecast(api, corridor, 60)["model"] == "simple"
    api.put(f"{corridor}/models/live", json={"version": 1}).raise_for_status()
    assert forecast(api, corridor, 60)["model"] == "sa-gnn-lora-1"


def test_a_forecast_keeps_its_numbers_at_the_url_of_its_run(api, name, trained):
    region, corridor = buses.create(api, name, range(5))
    by_time = {end: api.get(f"{corridor}/forecasts/latest{end}") for end in (".csv", ".tif", "/10/542/354.mvt")}
    run = by_time[".csv"].headers["airgrid-run"]
    api.post(f"{region}/traces", json=[fix | {"pm25": 300} for fix in buses.fixes([4])]).raise_for_status()
    assert api.get(f"{corridor}/forecasts/latest.csv").headers["airgrid-run"] != run
    for end, answer in by_time.items():
        assert api.get(f"{corridor}/runs/{run}/forecast{end}").raise_for_status().content == answer.content
    survey = api.get(f"{corridor}/nodes.geojson").json()["run"]
    for wrong in (f"{corridor}/runs/{survey}", f"{trained[1]}/runs/{run}"):
        assert api.get(f"{wrong}/forecast.csv").status_code == 404


def test_the_refresh_forecasts_and_adapts_to_the_latest_days(service, api, name, trained):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    start = now - timedelta(hours=50)
    region, corridor = buses.create(api, name, range(20), start)
    service.done(api.post(f"{corridor}/models", json={"base": "trained-buses/line"}))
    # The gate's verdict depends on the time of day, since the base has learned when its own air is worst.
    api.put(f"{corridor}/models/live", json={"version": 1}).raise_for_status()
    api.post(f"{region}/traces", json=buses.fixes(range(20, 50), start)).raise_for_status()

    service.done(api.post(f"{region}/refreshes"))
    newest, first = eventually(lambda: len(found := api.get(f"{corridor}/models").json()) == 2 and found)
    assert newest["live"] == (newest["validation"]["this"] <= 1.02 * newest["validation"]["live"])
    api.put(f"{corridor}/models/live", json={"version": 2}).raise_for_status()
    assert (newest["origin"], datetime.fromisoformat(newest["trained_until"])) == ("adapted", now)
    assert "forecast" in {job["kind"] for job in api.get(f"{region}/jobs").json()}
    assert api.get(f"{corridor}/forecasts/latest.csv").headers["airgrid-model"] == newest["name"]
    earlier = api.get(f"{corridor}/forecasts/{first['trained_until']}.csv").headers
    assert (earlier["airgrid-model"], earlier["airgrid-in-sample"]) == (first["name"], "false")


def test_an_evaluation_scores_what_was_measured_beside_persistence(service, api, trained):
    body = {"start": town.time(UNTIL), "folds": 2, "threshold": 60}
    report = service.done(api.post(f"{trained[1]}/evaluations", json=body))
    assert [(fold["start"], fold["end"]) for fold in report["folds"]] == [
        (town.time(50), town.time(61)),
        (town.time(61), town.time(72)),
    ]
    model, persistence = (row for row in report["summary"] if row["lead"] == 3)
    assert model["count"] == persistence["count"] == 2 * 9 * 10

    def measured(hour, node):
        return sum(fix["pm25"] for fix in buses.fixes([hour])[2 * node : 2 * node + 2]) / 2

    hours = [*range(52, 61), *range(63, 72)]
    errors = [abs(measured(hour, node) - measured(hour - 3, node)) for hour in hours for node in range(10)]
    assert persistence["mae"] == pytest.approx(sum(errors) / len(errors))
    assert model["mae"] < persistence["mae"] / 2
    assert all(model[name] is not None for name in ("rmse", "r2", "mape", "csi", "pod", "far", "coverage"))

    service.sql("UPDATE jobs SET ended_at = ended_at - interval '1 year' WHERE kind = 'corridor_evaluation'")
    service.done(api.post(f"{trained[0]}/refreshes"))
    assert "corridor_evaluation" not in {job["kind"] for job in api.get(f"{trained[0]}/jobs").json()}
    (listed,) = api.get(f"{trained[0]}/evaluations").json()
    assert (listed["run"], listed["corridor"]) == (report["run"], "line")
    assert api.get(f"{trained[0]}/evaluations/{report['run']}.json").json().items() >= report.items()


def test_a_weather_forecast_reaches_a_corridor_through_the_field_from_its_time_of_issue_on(api, trained):
    region, corridor = trained
    before = [medians(forecast(api, corridor, hour)) for hour in (65, 66)]
    storm = [{"time": town.time(h), "wind_speed_ms": 15, "precipitation_mm": 5} for h in range(66, 90)]
    api.post(f"{region}/weather", params={"issued": town.time(66)}, json=storm).raise_for_status()
    after = [medians(forecast(api, corridor, hour)) for hour in (65, 66)]
    assert after[0] == before[0] and after[1] != before[1]
