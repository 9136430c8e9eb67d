"""Corridors of other pollutants than PM2.5. The bus measures fixed multiples of its PM2.5."""

import io

import polars as pl
import pytest
import rasterio

from tests import buses, town

FACTORS = {"pm10": 2, "no2": 3, "o3": 0.5}
HOURS = 50


@pytest.fixture(scope="module")
def region(api):
    path = town.create(api, "gases", hours=None, pollutants=["pm25", "no2"])
    fixes = [
        fix | {name: fix["pm25"] * factor for name, factor in FACTORS.items()} for fix in buses.fixes(range(HOURS))
    ]
    # A second vehicle has a sensor for PM10 alone, and has left the route.
    fixes.append({"device_id": "van", "time": town.time(1), "lon": 10.9, "lat": 48.37, "pm10": 9})
    api.post(f"{path}/traces", json=fixes).raise_for_status()
    for name in ("pm25", *FACTORS):
        api.put(f"{path}/corridors/{name}", json={"route": buses.ROUTE, "pollutant": name}).raise_for_status()
    return path


def table(response):
    return pl.read_csv(response.raise_for_status().content)


@pytest.mark.parametrize(("name", "threshold"), [("pm10", 150), ("no2", 200), ("o3", 180)])
def test_a_corridor_forecasts_its_own_pollutant_against_its_own_threshold(api, region, name, threshold):
    own = table(api.get(f"{region}/corridors/{name}/forecasts/latest.csv"))
    scaled = {"threshold": threshold / FACTORS[name]}
    pm25 = table(api.get(f"{region}/corridors/pm25/forecasts/latest.csv", params=scaled))
    assert own.columns == [column.replace("pm25", name) for column in pm25.columns]
    assert own[f"{name}_p95"].to_list() == pytest.approx((pm25["pm25_p95"] * FACTORS[name]).to_list(), rel=1e-3)
    assert own[f"{name}_exceedance"].to_list() == pytest.approx(pm25["pm25_exceedance"].to_list(), abs=0.01)


def test_bands_hot_spots_and_flags_are_of_that_pollutant(api, region):
    with rasterio.open(io.BytesIO(api.get(f"{region}/corridors/no2/forecasts/latest.tif").content)) as raster:
        assert raster.descriptions[:2] == ("no2_mean", "no2_std")
    (spot,) = api.get(f"{region}/corridors/no2/hotspots.geojson").json()["features"]
    assert spot["properties"]["no2_excess"] == pytest.approx(3 * 60 * 0.5, rel=0.1)
    period = {"start": town.time(0), "end": town.time(2), "device_id": "van"}
    flagged = [table(api.get(f"{region}/traces.csv", params=period | {"corridor": name})) for name in ("pm10", "no2")]
    assert [each.select("flag", "pm10").row(0) for each in flagged] == [("ok", 9), ("no_value", 9)]


def test_the_commands_train_and_forecast_it_and_its_model_serves_no_other(service, api, region, tmp_path):
    path = f"{region}/corridors/trained"
    api.put(path, json={"route": buses.ROUTE, "pollutant": "no2"}).raise_for_status()
    service.run("train", "gases", "--corridor", "trained")
    service.run("forecast", "gases", "trained", "--lead", "1", "-o", tmp_path / "next.csv")
    first = pl.read_csv(tmp_path / "next.csv")
    assert first["model"][0] == "sa-gnn-lora-1"
    assert first["no2_p50"].median() == pytest.approx(3 * buses.level(HOURS), rel=0.1)
    refusal = api.put(path, json={"route": buses.ROUTE})
    assert refusal.status_code == 409 and "another pollutant" in refusal.json()["detail"]


def test_an_earlier_run_keeps_its_pollutant_when_the_corridor_changes(api, region):
    path = f"{region}/corridors/changing"
    api.put(path, json={"route": buses.ROUTE, "pollutant": "o3"}).raise_for_status()
    before = api.get(f"{path}/forecasts/latest.csv")
    api.put(path, json={"route": buses.ROUTE}).raise_for_status()
    assert table(api.get(f"{path}/runs/{before.headers['airgrid-run']}/forecast.csv")).equals(table(before))
    assert "pm25_mean" in table(api.get(f"{path}/forecasts/latest.csv")).columns
