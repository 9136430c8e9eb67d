"""`import airgrid`, against what the routes themselves answer."""

import re
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
import xarray as xr

import airgrid
from tests import buses
from tests import town as made_up
from tests.service import ADMIN_KEY
from tests.town import layer, time

ROOT = Path(__file__).parents[2]
OUTLINE = shapely.geometry.shape(made_up.BOUNDARY)
STATIONS = pd.DataFrame(made_up.STATIONS)
READINGS = pd.DataFrame(made_up.readings()).assign(time=lambda rows: pd.to_datetime(rows["time"]))


def in_metres(frame):
    points = geopandas.points_from_xy(frame["lon"], frame["lat"], crs=4326)
    return geopandas.GeoDataFrame(frame.drop(columns=["lon", "lat"]), geometry=points).to_crs(25832)


@pytest.fixture(scope="module")
def client(service):
    with airgrid.Client(service.url, ADMIN_KEY) as opened:
        yield opened


@pytest.fixture(scope="module")
def region(client, town):
    return client.region("town")


def test_a_field_has_the_routes_values_at_the_routes_places(region, api, town, tmp_path):
    field, answer = region.field(time(30), threshold=30), api.get(f"{town}/fields/{time(30)}.geojson?threshold=30")
    centres = geopandas.GeoDataFrame.from_features(answer.json(), crs=4326).to_crs(field.crs.crs_wkt).centroid
    found = field.sel(x=xr.DataArray(centres.x), y=xr.DataArray(centres.y), method="nearest", tolerance=1)
    for name in ("no2_p95", "pm10_exceedance"):
        np.testing.assert_allclose(found[name], layer(answer, name), atol=0.01)
    np.testing.assert_allclose(found.lon, centres.to_crs(4326).x, atol=1e-5)
    assert (field.run, field.stale, field.no2_mean.units) == (answer.headers["airgrid-run"], 0, "ug m-3")
    field.to_netcdf(tmp_path / "saved.nc")

    hours = region.fields(time(24), time(48))
    assert hours.sizes["time"] == 24
    xr.testing.assert_allclose(hours.no2_mean.sel(time=field.time), region.field(hours.time.values[6]).no2_mean)
    fine = region.field(time(30), resolution_m=50, bbox=(10.89, 48.35, 10.9, 48.36), layers=["no2_mean", "no2_std"])
    assert list(fine) == ["no2_mean", "no2_std"] and np.allclose(np.diff(fine.x), 50)


def test_times_may_be_pythons_but_not_without_a_zone(region):
    assert region.field(date(2024, 1, 9)).start == "2024-01-08T23:00:00Z"
    assert region.field(pd.Timestamp("2024-01-09 07:00", tz="Europe/Berlin")).start == time(30)
    with pytest.raises(airgrid.BadInput, match="no time zone"):
        region.field(datetime.fromisoformat("2024-01-09T07:00"))


def test_series_and_points_come_as_frames(region):
    series = region.series(time(24), time(48), station="north")
    sent = READINGS.query("station_id == 'north' and pollutant == 'no2'").set_index("time")["value"]
    np.testing.assert_allclose(series["no2_measured"], sent[series.index])
    assert len(series) == 24 and series.attrs["model"] == "prior"

    places = pd.DataFrame({"lon": [10.9, 0.0, 10.87], "lat": [48.37, 0.0, 48.35]}, index=["b", "far", "a"])
    with pytest.warns(airgrid.AirgridWarning, match="outside the region"):
        points = region.points(time(30), in_metres(places[places.lon > 0]).reindex(places.index))
    alone = region.series(time(30), time(31), lon=10.87, lat=48.35)
    assert points.loc["a", "no2_mean"] == pytest.approx(alone["no2_mean"].item(), rel=0.03)
    assert list(points.index) == ["b", "far", "a"] and np.isnan(points.loc["far", "no2_mean"])
    assert points.crs == 4326 and points.geometry.x["b"] == pytest.approx(10.9)


def test_forecasts_warnings_and_sites(region):
    forecast = region.forecast()
    with pytest.warns(airgrid.AirgridWarning, match="No weather forecast"):
        first, series = forecast.field(), forecast.series(station="north")
        warned, calm = (region.warnings(threshold=limit, pollutant="no2") for limit in (15, 900))
    assert first.issued == time(96) and list(series.index[[0, -1]]) == list(pd.to_datetime([time(96), time(167)]))
    assert (warned["probability"] >= 0.5).all() and len(warned) and warned.intersects(OUTLINE).all() and calm.empty
    sites = region.siting("no2", count=2)
    assert len(sites) == 2 and sites.within(OUTLINE.buffer(0.005)).all()


def test_a_corridors_forecast_is_a_frame_of_its_nodes(client, api, name):
    _, corridor = buses.create(api, name, range(30))
    found = client.region(name).corridor_forecast(corridor.rpartition("/")[2], time(29), lead=2, threshold=20)
    answer = api.get(f"{corridor}/forecasts/{time(29)}.geojson?lead=2&threshold=20")
    np.testing.assert_allclose(found["pm25_exceedance"], layer(answer, "pm25_exceedance"))
    assert len(found) == 10 and found["pm25_p50"].idxmax() == buses.HOT_NODE and found.attrs["issued"] == time(29)
    assert (found["valid_start"] == time(30)).all()


def test_frames_are_stored_as_they_are(client, name):
    region = client.put_region(name, geopandas.GeoSeries([OUTLINE], crs=4326).to_crs(3857), "Europe/Berlin", ["no2"])
    ids = {"north": "007", "west": "NA", "east": "-x"}
    region.upload(in_metres(STATIONS.replace(ids)).set_index("station_id"))
    np.testing.assert_allclose(region.stations().set_index("station_id").loc[[*ids.values()], "lon"], STATIONS["lon"])

    sent = READINGS.query("pollutant == 'no2'").replace(ids).reset_index(drop=True)
    local = sent.assign(time=sent["time"].dt.tz_convert("Asia/Tokyo"), pollutant=sent["pollutant"].astype("category"))
    assert region.upload(local[:90], "readings")["inserted"] == 90
    naive = sent[90:180].assign(time=sent["time"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None))
    region.upload(naive.set_index("time").rename_axis(None), timezone="Europe/Berlin")
    region.upload(pl.DataFrame(sent[180:].to_dict("list")))
    stored, expected = (x.set_index(["station_id", "time"])["value"] for x in (region.readings(), sent))
    np.testing.assert_allclose(stored[expected.index], expected)
    assert len(stored) == len(sent) and name in client.regions().index

    with pytest.warns(airgrid.AirgridWarning, match="Rejected rows: 1. The first is row 2"):
        region.upload(sent[:2].assign(station_id=["007", "unknown"]))
    with pytest.raises(airgrid.Refused, match="No row could be used") as refusal:
        region.upload(sent[:2].assign(station_id="unknown"))
    assert [reason["row"] for reason in refusal.value.problem["reasons"]] == [1, 2]
    region.delete()
    with pytest.raises(airgrid.Refused) as refusal:
        region.info()
    assert refusal.value.status == 404


@pytest.mark.filterwarnings("ignore::airgrid.AirgridWarning")
def test_layers_figures_and_files(client, api, name, tmp_path):
    path, region = made_up.create(api, name), client.region(name)
    road = shapely.LineString([(10.87, 48.36), (10.88, 48.36)])
    region.upload_layer("roads", geopandas.GeoDataFrame({"highway": ["primary"]}, geometry=[road], crs=4326))
    districts = geopandas.GeoDataFrame({"name": ["all"]}, geometry=[OUTLINE], crs=4326)
    region.upload_layer("districts", districts.to_crs(25832))
    for found, route in (
        (region.streets(time(30)), "streets"),
        (region.areas("districts", time(30)), "areas/districts"),
    ):
        np.testing.assert_allclose(found["no2_mean"], layer(api.get(f"{path}/{route}/{time(30)}.geojson"), "no2_mean"))
    assert region.samples(time(30), time(32), 4).no2.shape[:2] == (4, 2)

    sent = READINGS.query("station_id == 'north' and pollutant == 'no2'")["value"]
    figures = region.statistics("2024-01").set_index(["station_id", "pollutant"])
    assert figures.loc[("north", "no2"), "mean"] == pytest.approx(sent.mean(), abs=0.06)
    saved = region.download("readings.csv", tmp_path / "saved.csv", station="north")
    assert len(pd.read_csv(saved)) == 2 * len(sent)
    with pytest.raises(airgrid.AirgridError, match="72 hours"):
        region.train(until=date(2024, 1, 9))


@pytest.mark.parametrize("url", ["localhost:8000", "http://host:port"])
def test_a_bad_address_is_named(url):
    with pytest.raises(airgrid.BadInput, match="must look like"):
        airgrid.Client(url)


def test_the_page_of_docs_runs_beside_a_users_own_app_and_without_torch(service, name, tmp_path):
    (tmp_path / "app.py").write_text("raise SystemExit('the user\\'s own app')")
    geopandas.GeoSeries([OUTLINE], crs=4326).to_file(tmp_path / "boundary.geojson")
    road = shapely.LineString([(10.87, 48.36), (10.92, 48.365)])
    geopandas.GeoDataFrame({"highway": ["primary"]}, geometry=[road], crs=4326).to_file(tmp_path / "roads.geojson")
    STATIONS.to_csv(tmp_path / "stations.csv", index=False)
    READINGS.to_csv(tmp_path / "readings.csv", index=False)
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    script = script.replace('"augsburg"', repr(name)).replace('"DEBY007"', '"north"')
    script += "import sys; assert not {'torch', 'app', 'models'} & {*sys.modules}"
    env = service.env | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "no2.png").read_bytes().startswith(b"\x89PNG")
