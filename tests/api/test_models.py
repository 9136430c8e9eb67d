"""Training, versions and evaluation, on the simulated city, whose true air is known on every cell."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely

import airgrid
from app.simulation import air, city, folder
from app.time.clock import EPOCH, HOUR, rfc3339
from tests import town as made_up
from tests.service import ADMIN_KEY, eventually
from tests.town import layer

HOURS = range(480_000, 480_000 + 70 * 24)
PATH = "/v1/regions/simulated"


def time(hour):
    return rfc3339(EPOCH + hour * HOUR)


def field(api, hour):
    return api.get(f"{PATH}/fields/{time(hour)}.geojson")


def import_city(service, name, scratch, hours):
    folder.write(scratch, hours)
    for file in scratch.glob("traces*"):
        file.unlink()
    service.run("import", name, scratch)


@pytest.fixture(scope="module")
def trained(service, api, tmp_path_factory):
    """The run that the prior made before training."""
    import_city(service, "simulated", tmp_path_factory.mktemp("city"), HOURS)
    before = field(api, HOURS[-30])
    assert "Version 1 is live" in service.run("train", "simulated", "--until", time(HOURS[-7 * 24])).stdout
    return before


def test_maps_switch_to_the_trained_model_and_roll_back(service, api, trained):
    after = field(api, HOURS[-30])
    assert (trained.headers["airgrid-model"], after.headers["airgrid-model"]) == ("prior", "stgpd-1")
    [model] = api.get(f"{PATH}/models").json()
    assert model["trained_until"] == time(HOURS[-7 * 24])
    assert model["validation"]["this"] < model["validation"]["prior"]
    assert len(model["radii_m"]) == 19 and sum(model["radii_attention"]["no2"]) == pytest.approx(1, abs=0.01)

    service.run("models", "simulated", "--use", "0")
    assert (layer(field(api, HOURS[-30]), "no2_mean") == layer(trained, "no2_mean")).all()
    service.run("models", "simulated", "--use", "1")
    assert (layer(field(api, HOURS[-30]), "no2_mean") == layer(after, "no2_mean")).all()


def test_a_model_that_is_no_better_stays_off_the_air(service, api, trained):
    again = service.done(api.post(f"{PATH}/models", json={"until": time(HOURS[-7 * 24])}))
    assert (again["live"], api.get(PATH).json()["model"]) == (False, "stgpd-1")


@pytest.mark.parametrize("pollutant", folder.MAPPED)
def test_the_map_holds_the_truth_on_every_cell_and_beats_inverse_distance(api, trained, pollutant):
    hours = np.array(HOURS[-6 * 24 :: 11])
    fields = [field(api, hour) for hour in hours.tolist()]
    low, median, high = (np.array([layer(f, f"{pollutant}_{name}") for f in fields]) for name in ("p05", "p50", "p95"))
    cells = shapely.get_parts(shapely.from_geojson(fields[0].text))
    centres_m = city.from_lon_lat(shapely.get_coordinates(shapely.centroid(cells)))
    steps_m = np.linspace(-94, 94, 4)
    within_m = centres_m[:, None] + np.stack(np.meshgrid(steps_m, steps_m), axis=-1).reshape(-1, 2)
    channel = air.POLLUTANTS.index(pollutant)
    truth = air.concentration(within_m.reshape(-1, 2), hours)[..., channel].reshape(*median.shape, -1).mean(axis=2)

    sites_m = np.array([site.xy_m for site in city.build().sites])
    weights = np.linalg.norm(centres_m[:, None] - sites_m, axis=2) ** -2
    idw = air.concentration(sites_m, hours)[..., channel] @ weights.T / weights.sum(axis=1)
    assert abs(median - truth).mean() < 0.8 * abs(idw - truth).mean()
    # Simulated air is smoother than the real air that the hyperprior expects.
    assert 0.85 < ((low <= truth) & (truth <= high)).mean() < 0.99


def test_a_late_reading_remakes_only_the_days_around_it(api, trained):
    before = [field(api, hour).headers["airgrid-run"] for hour in (HOURS[100], HOURS[300])]
    late = {"station_id": "SIM3", "time": time(HOURS[100]), "pollutant": "no2", "value": 17.77}
    api.post(f"{PATH}/readings", json=[late]).raise_for_status()
    after = [field(api, hour).headers["airgrid-run"] for hour in (HOURS[100], HOURS[300])]
    assert after[0] != before[0] and after[1] == before[1]


def test_evaluation_writes_every_protocol_as_json_and_a_report_in_which_names_stay_text(service, api, name, tmp_path):
    path = made_up.create(api, name, hours=range(14 * 24))
    api.post(f"{path}/stations", json=[{"station_id": "<script>", "lon": 10.9, "lat": 48.36}])
    twin = [row | {"station_id": "<script>"} for row in made_up.readings(range(14 * 24)) if row["station_id"] == "east"]
    api.post(f"{path}/readings", json=twin)
    with ThreadPoolExecutor() as beside, airgrid.Client(service.url, ADMIN_KEY) as client:
        scores = beside.submit(client.region(name).evaluate, effort=0.1)  # The two share one job.
        printed = service.run("evaluate", name, "--effort", "0.1", "-o", tmp_path / "report").stdout
        assert scores.result()["results"] == json.loads((tmp_path / "report.json").read_text())["results"]
    assert "where no station stands" in printed

    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert {result["method"] for result in results if result["protocol"] == "unseen"} == {
        "model",
        "prior",
        "kriging",
        "idw",
    }
    assert {"remask", "outage", "unseen_nowcast", "fewer_hours", "noise"} <= {result["protocol"] for result in results}
    ahead = json.loads((tmp_path / "report.json").read_text())["forecasts"]
    assert {row["leads"] for row in ahead["hours"]} == {"1-6", "7-24", "25-48", "49-72"} and "mqi_f_90" in printed
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert all(title in page for title in ("Reliability", "Spread against distance", "Forecasts at", "FAIRMODE"))


def test_training_on_too_little_says_how_much_is_needed(service, api, town):
    assert "at least 72 hours" in service.ended(api.post(f"{town}/models", json={"until": made_up.time(30)}))["error"]


def test_a_model_refuses_in_its_own_words(service, api, name):
    path = made_up.create(api, name, hours=range(9 * 24))
    early = service.ended(api.post(f"{path}/evaluations", json={"start": made_up.time(-5)}))
    assert "needs readings before the test period" in early["error"]

    service.done(api.post(f"{path}/models", json={"preset": "paper"}))
    api.put(f"{path}/models/live", json={"version": 1}).raise_for_status()
    api.put(path, json=made_up.REGION | {"pollutants": ["pm10", "no2", "o3"]}).raise_for_status()
    refused = api.get(f"{path}/fields/latest.geojson")
    assert refused.status_code == 409
    assert "maps pm10, no2 at up to 5,000 places: train one of the default preset" in refused.json()["detail"]


def test_a_live_region_is_trained_by_the_refresh_once(service, api, name, tmp_path):
    import_city(service, name, tmp_path, folder.recent_hours(15 * 24))
    service.sql("UPDATE regions SET created_at = now() - interval '2 days' WHERE name = %s", name)
    for _ in range(2):
        service.done(api.post(f"/v1/regions/{name}/refreshes"))
        eventually(lambda: api.get(f"/v1/regions/{name}/models").json(), 300)
    assert [job["kind"] for job in api.get(f"/v1/regions/{name}/jobs").json()].count("train") == 1
