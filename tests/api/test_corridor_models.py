"""Training, adapting and evaluating corridors over HTTP."""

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
    api.put(corridor, json={"route": buses.ROUTE, "step": "PT30M"}).raise_for_status()
    assert api.get(f"{corridor}/models").json() == []
    assert "same step" in service.ended(api.post(f"{corridor}/models", json=base))["error"]
    api.delete(region).raise_for_status()


def test_the_refresh_forecasts_and_adapts_to_the_latest_days(service, api, name, trained):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    start = now - timedelta(hours=50)
    region, corridor = buses.create(api, name, range(20), start)
    service.done(api.post(f"{corridor}/models", json={"base": "trained-buses/line"}))
    api.post(f"{region}/traces", json=buses.fixes(range(20, 50), start)).raise_for_status()

    service.done(api.post(f"{region}/refreshes"))
    newest, first = eventually(lambda: len(found := api.get(f"{corridor}/models").json()) == 2 and found)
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
