"""The field's forecast and its warnings, over HTTP."""

import io
import xml.etree.ElementTree as ET
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
import rasterio
import shapely
import xarray
from rasterio.io import MemoryFile

from tests import town
from tests.faults import await_all_jobs
from tests.town import layer, time

WEEK = 7 * 24
TOMORROW = "2024-01-16"  # locally the hours from 191 to 214
WEST, EAST = shapely.box(10.855, 48.338, 10.88, 48.387), shapely.box(10.88, 48.335, 10.935, 48.393)
ROAD = {"type": "LineString", "coordinates": [[10.87, 48.35], [10.92, 48.37]]}
CAP = {"": "urn:oasis:names:tc:emergency:cap:1.2", "atom": "http://www.w3.org/2005/Atom"}


def features(*pairs):
    rows = [{"type": "Feature", "geometry": geometry, "properties": own} for geometry, own in pairs]
    return {"type": "FeatureCollection", "features": rows}


def weather(hours, wind_ms=3.0):
    same = {"temperature_c": 5, "relative_humidity_pct": 70, "pressure_hpa": 960, "precipitation_mm": 0}
    return [{"time": time(hour), "wind_speed_ms": wind_ms, "wind_direction_deg": 250, **same} for hour in hours]


@pytest.fixture(scope="module")
def path(api):
    """A week of readings, and no trained model."""
    path = town.create(api, "foreseen", hours=range(WEEK), simulated=True)
    west, east = WEST.__geo_interface__, EAST.__geo_interface__
    layers = {
        "districts": features((west, {"name": "West <& \x0b>"}), (east, {"name": "East"})),
        "population": features((town.BOUNDARY, {"population": 50_000})),
        "roads": features((ROAD, {"highway": "primary"})),
    }
    for name, content in layers.items():
        api.put(f"{path}/layers/{name}", json=content).raise_for_status()
    return path


def table(response):
    assert response.status_code == 200, response.text
    return pl.read_csv(response.content)


def test_a_week_of_readings_gives_72_hours_that_join_the_map_and_say_what_they_lack(api, path):
    response = api.get(f"{path}/forecasts/latest/series.csv?station=north")
    found, headers = table(response), response.headers
    assert found["time"].to_list() == [time(hour) for hour in range(WEEK, WEEK + 72)]
    assert (headers["airgrid-issued"], headers["airgrid-model"]) == (time(WEEK), "prior")
    assert "No weather forecast" in headers["airgrid-note"] and headers["airgrid-weather-issued"] == "none"
    assert set(found["no2_basis"]) == {"forecast"} and found["no2_nearest_reading_h"].to_list() == [*range(1, 73)]

    later = pl.DataFrame(town.readings(range(WEEK - 24, WEEK + 72))).filter(station_id="north", pollutant="no2")[
        "value"
    ]
    truth, yesterday = later[24:].to_numpy(), np.tile(later[:24], 3)
    assert np.abs(found["no2_p50"].to_numpy() - truth).mean() < np.abs(yesterday - truth).mean()
    low, high = found.select("no2_p05", "no2_p95").to_numpy().T
    assert ((low < truth) & (truth < high)).mean() > 0.8
    width = high / low
    assert width[0] < width[24:].min() and np.median(width) < 5

    last, first = (api.get(f"{path}{part}/fields/latest.geojson") for part in ("", "/forecasts/latest"))
    assert first.json()["start"] == first.json()["issued"] == last.json()["end"]
    step = np.log(layer(first, "no2_p50") / layer(last, "no2_p50"))
    assert step.std() < 0.02 and abs(step.mean()) < 0.2


def test_every_format_and_resolution_of_an_hour_agrees(api, path):
    base, when = f"{path}/forecasts/{time(WEEK)}", time(WEEK + 30)
    cells = api.get(f"{base}/fields/{when}.geojson")
    means = layer(cells, "no2_mean")
    for query, tolerance in (("", 1e-3), ("&resolution_m=100", 0.03)):
        with (
            MemoryFile(api.get(f"{base}/fields/{when}.tif?layers=no2_mean{query}").content) as file,
            file.open() as tif,
        ):
            assert np.nanmean(tif.read(1)) == pytest.approx(means.mean(), rel=tolerance)
            assert tif.tags()["issued"] == time(WEEK)
    whole = xarray.open_dataset(io.BytesIO(api.get(f"{base}/fields.nc").content))["no2_mean"]
    assert len(whole) == 72 and float(whole[30].mean()) == pytest.approx(means.mean(), rel=1e-3)

    for lon, lat in ((10.9, 48.36), (10.895, 48.378)):
        row = table(api.get(f"{base}/series.csv", params={"lon": lon, "lat": lat, "start": when}))[0]
        point = table(api.post(f"{base}/points/{when}.csv", content=f"id,lon,lat\na,{lon},{lat}"))
        for name in ("no2_p05", "no2_p50", "no2_p95"):
            assert point[name][0] == pytest.approx(row[name][0], rel=0.02)

    tilejson = api.get(f"{path}/forecasts/latest/tiles/{when}/no2_mean/tilejson.json").json()
    urls = [url.format(z=12, x=2171, y=1417) for url in (*tilejson["tiles"], *tilejson["run_tiles"])]
    by_time, by_run = (api.get(url).raise_for_status().content for url in urls)
    assert by_time == by_run != api.get(f"{path}/tiles/latest/no2_mean/12/2171/1417.png").content
    assert api.get(f"{base}/fields/{when}.png").content.startswith(b"\x89PNG")
    assert len(layer(api.get(f"{base}/streets/{when}.geojson"), "no2_p95")) > 30
    assert api.get(f"{base}/tiles/{when}/no2_mean/15/17375/11337.png?resolution_m=10").status_code == 200


def test_tomorrows_mean_in_closed_form_is_that_of_the_joint_samples(api, path):
    url = f"{path}/forecasts/latest/fields/{TOMORROW}.geojson?threshold=27"
    closed, sampled = api.get(url), api.get(f"{url}&samples=1000")
    for name in ("no2_mean", "no2_p05", "no2_p95"):
        assert np.abs(np.log(layer(closed, name) / layer(sampled, name))).mean() < 0.04
    chance = layer(closed, "no2_exceedance")
    assert np.abs(chance - layer(sampled, "no2_exceedance")).mean() < 0.04 and 0.1 < chance.mean() < 0.9
    assert closed.json()["no2_basis"] == "forecast"
    west, east = layer(api.get(f"{path}/forecasts/latest/areas/districts/{TOMORROW}.geojson"), "no2_mean")
    assert west < layer(closed, "no2_mean").mean() < east
    assert closed.headers["airgrid-run"] not in api.get("/stac/collections/foreseen/items").raise_for_status().text


@pytest.mark.parametrize(
    ("asked", "status", "words"),
    [
        (f"latest/fields/{time(WEEK - 1)}.tif", 404, f"from {time(WEEK)} until {time(WEEK + 72)}"),
        (f"latest/fields/{time(WEEK + 72)}.tif", 404, "until"),
        ("latest/fields/2024-01-18.tif", 404, "local days that end within"),
        (f"latest/series.csv?station=west&end={time(WEEK)}", 404, "until"),
        (f"{time(WEEK + 25)}/fields/latest.tif", 404, "needs a station's reading"),
        ("tomorrow/fields/latest.tif", 422, "issued"),
    ],
)
def test_what_a_forecast_does_not_reach_is_refused(api, path, asked, status, words):
    response = api.get(f"{path}/forecasts/{asked}")
    assert response.status_code == status and words in response.json()["detail"]


def test_nothing_later_changes_a_forecast_not_even_a_model_but_an_earlier_weather_forecast_does(service, api, name):
    path = town.create(api, name, hours=range(90))
    api.post(f"{path}/weather", json=weather(range(90))).raise_for_status()
    url = f"{path}/forecasts/{time(90)}/series.csv?lon=10.9&lat=48.36"
    before = api.get(url)
    api.post(f"{path}/readings", json=[row | {"value": 3 * row["value"]} for row in town.readings(range(90, 100))])
    api.post(f"{path}/weather", json=weather(range(90, 170), 9)).raise_for_status()
    api.post(f"{path}/weather", params={"issued": time(91)}, json=weather(range(91, 170), 9)).raise_for_status()
    assert api.get(url).headers["airgrid-run"] == before.headers["airgrid-run"]
    api.put(f"{path}/models/live", json={"version": service.done(api.post(f"{path}/models"))["version"]})
    again = api.get(url)
    assert again.headers["airgrid-run"] != before.headers["airgrid-run"] and again.content == before.content
    assert api.get(f"{path}/forecasts/latest/fields/latest.tif").headers["airgrid-model"] == "stgpd-1"

    means = []
    for wind_ms in (0.8, 7):
        api.post(f"{path}/weather", params={"issued": time(88)}, json=weather(range(88, 170), wind_ms))
        means.append(table(response := api.get(url))["no2_p50"].mean())
    assert means[0] > 1.3 * means[1]
    assert response.headers["airgrid-weather-issued"] == time(88) and "airgrid-note" not in response.headers
    assert "weather_forecast" in response.headers["airgrid-evidence"]


def test_a_warning_is_where_and_when_the_forecast_probably_passes_the_threshold(api, path):
    assert api.get(f"{path}/warnings.json").json()["warnings"] == []
    found = api.get(f"{path}/warnings.json?threshold=27&pollutant=no2&period=day").json()["warnings"]
    [warning] = (each for each in found if each["day"] == TOMORROW)
    cells = api.get(f"{path}/forecasts/latest/fields/{TOMORROW}.geojson?threshold=27")
    chance = layer(cells, "no2_exceedance")
    assert (warning["start"], warning["end"]) == (time(191), time(215))
    assert warning["probability"] == pytest.approx(chance.max(), abs=0.05)
    centres = [shapely.geometry.shape(cell["geometry"]).centroid for cell in cells.json()["features"]]
    inside = shapely.contains(shapely.geometry.shape(warning["geometry"]), centres)
    assert inside.sum() == warning["cells"] and inside[chance > 0.58].all() and not inside[chance < 0.42].any()
    assert warning["people"] == pytest.approx(50_000 * inside.mean(), rel=0.2)
    assert warning["people_over"]["mean"] == pytest.approx(50_000 * chance.mean(), rel=0.15)
    assert warning["districts"][0]["name"] == "East"
    assert sum(each["people"] for each in warning["districts"]) == pytest.approx(warning["people"], rel=0.01)


def test_the_feed_holds_a_cap_alert_for_each_warning(api, path):
    query = "threshold=10&pollutant=no2"
    warnings = api.get(f"{path}/warnings.json?{query}").json()["warnings"]
    response = api.get(f"{path}/warnings.atom?{query}")
    alerts = ET.fromstring(response.content).findall("atom:entry/atom:content/alert", CAP)
    assert response.headers["content-type"] == "application/atom+xml" and len(alerts) == len(warnings) >= 3
    alert = alerts[0]
    names = [child.tag.partition("}")[2] for child in alert]
    assert names == ["identifier", "sender", "sent", "status", "msgType", "scope", "note", "incidents", "info"]
    assert alert.findtext("status", namespaces=CAP) == "Exercise"
    assert alert.findtext("info/onset", namespaces=CAP) == "2024-01-15T01:00:00+01:00"
    assert "West <& \N{REPLACEMENT CHARACTER}>" in alert.findtext("info/area/areaDesc", namespaces=CAP)
    ring = [tuple(map(float, pair.split(","))) for pair in alert.findtext("info/area/polygon", namespaces=CAP).split()]
    assert ring[0] == ring[-1] and shapely.Polygon(ring).contains(shapely.Point(48.36, 10.9))


def test_the_refresh_issues_the_forecast_and_the_directives_warnings(service, api, name):
    now = int((datetime.now(UTC) - town.START).total_seconds() // 3600)
    path = town.create(api, name, hours=())
    smog = [
        row | {"value": 14 * row["value"]} for row in town.readings(range(now - 96, now)) if row["pollutant"] == "pm10"
    ]
    api.post(f"{path}/readings", json=smog).raise_for_status()
    service.done(api.post(f"{path}/refreshes"))
    await_all_jobs(service)
    stored = {str(run) for (run,) in service.sql("SELECT id FROM runs")}
    field, warned = (
        api.get(f"{path}/forecasts/latest/fields/{time(now + 71)}.geojson"),
        api.get(f"{path}/warnings.json"),
    )
    assert {field.headers["airgrid-run"], warned.headers["airgrid-run"]} <= stored
    assert np.isnan(layer(field, "no2_mean")).all() and warned.json()["without_forecast"] == ["no2"]
    rules = {(each["level"], each["threshold"], each["consecutive"]) for each in warned.json()["warnings"]}
    assert rules == {("information", 90, 1), ("alert", 90, 3)}


def test_the_commands_fetch_an_hour_a_place_and_the_warnings(service, path, tmp_path):
    done = service.run("forecast", "foreseen", "--lead", 3, "-o", tmp_path / "hour.tif")
    with rasterio.open(tmp_path / "hour.tif") as tif:
        assert tif.tags()["start"] == time(WEEK + 2) and "No weather forecast" in done.stderr
    assert len(service.run("forecast", "foreseen", "--station", "west").stdout.splitlines()) == 73
    assert "East" in service.run("warnings", "foreseen", "--threshold", 10, "--pollutant", "no2").stdout
