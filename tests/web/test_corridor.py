import csv
import re
from datetime import timedelta

import pytest
import shapely
from playwright.sync_api import expect

from tests import town
from tests.web.borough import collection

ISSUED = town.START + timedelta(hours=48)


@pytest.fixture(scope="module")
def line(api):
    """A region with only traces."""
    path = town.create(api, "bus-line", hours=(), public=True)
    route = shapely.LineString([(10.87, 48.36), (10.9, 48.36)])
    fixes = [
        {"device_id": f"bus-{stop}", "time": town.time(hour), "lon": 10.871 + stop / 250, "lat": 48.36}
        | {"pm25": 20 + 5 * stop + hour % 5}
        for hour in range(48)
        for stop in range(8)
    ]
    api.post(f"{path}/traces", json=fixes).raise_for_status()
    api.put(f"{path}/layers/roads", json=collection([(route, {"name": "Bus Road"})])).raise_for_status()
    corridor = {"route": route.__geo_interface__, "segment_m": 500, "horizon": 3, "binned": True}
    api.put(f"{path}/corridors/ring", json=corridor).raise_for_status()
    return f"{path}/corridors/ring"


def worst_in(api, line, **query):
    nodes = api.get(f"{line}/forecasts/latest.geojson", params=query).json()["features"]
    return max((node["properties"] for node in nodes), key=lambda node: node["pm25_mean"])


def test_a_region_with_only_traces_opens_on_its_forecast_and_a_steps_link_names_its_issue(visit, api, line):
    page = visit.open(region="bus-line")
    visit.shows("#title", "forecast along ring")
    visit.shows("#unmeasured", "This is the newest forecast, but it was issued")
    page.get_by_label("One step later").click()
    visit.shows("#subtitle", "02:00–03:00 CET, issued 10 Jan 2024, 01:00")
    visit.address_has(f"step=2&pollutant=pm25&layer=mean&time={town.time(48)}")
    visit.settled()
    page.get_by_text("Show the highest").click()
    visit.shows("#place", f"{worst_in(api, line, lead=2)['pm25_mean']:.0f} µg/m³ here")
    expect(page.locator(".chart")).to_be_visible()

    worst = worst_in(api, line)
    page.locator("#finding").get_by_role("button", name=re.compile("Bus Road")).first.click()
    visit.shows("#subtitle", f"0{worst['lead']}:00–")
    visit.address_has(f"node={worst['node']}")
    page.get_by_role("button", name="Downloads and QGIS").click()
    rows = list(csv.DictReader(visit.download("CSV")[1].decode().splitlines()))
    assert max(float(row["pm25_mean"]) for row in rows) == worst["pm25_mean"]


def test_the_highest_is_the_dirtiest_node_itself_even_if_it_lies_on_another_and_no_chance_is_above_0(visit, api, line):
    forecast = api.get(f"{line}/forecasts/latest.geojson?threshold=9999&lead=1").json()
    assert {node["properties"]["pm25_exceedance"] for node in forecast["features"]} == {0}
    beneath = forecast["features"][1]
    stop = beneath["properties"] | {"node": 77, "kind": "cluster", "pm25_mean": 321}
    forecast["features"].append(beneath | {"properties": stop})
    visit.page.route("**/forecasts/latest.geojson*", lambda route: route.fulfill(json=forecast))

    lon, lat = stop["lon"], stop["lat"]
    page = visit.open(region="bus-line", layer="exceedance", threshold=9999, camera=f"{lon},{lat},14")
    page.get_by_text("Show the highest").click()
    visit.shows("#place", "321 µg/m³")
    for node in (beneath["properties"]["node"], 77):
        page.locator("#map canvas").press("Enter")
        visit.address_has(f"node={node}&")


def test_left_open_it_moves_on_from_a_step_that_is_over(visit, line):
    visit.page.clock.set_system_time(ISSUED + timedelta(minutes=10))
    page = visit.open(region="bus-line")
    visit.shows("#subtitle", "01:00–02:00")
    page.clock.fast_forward("01:00:00")
    visit.shows("#subtitle", "02:00–03:00")


def test_a_corridor_of_another_pollutant_is_shown_as_that(visit, api):
    path = town.create(api, "gas-line", hours=(), public=True)
    fixes = [{"device_id": "bus", "time": town.time(hour), "lon": 10.88, "lat": 48.36, "no2": 41} for hour in range(9)]
    api.post(f"{path}/traces", json=fixes).raise_for_status()
    api.put(f"{path}/corridors/ring", json={"binned": True, "pollutant": "no2"}).raise_for_status()
    page = visit.open(region="gas-line", corridor="ring", layer="p50")
    visit.shows("#title", "NO₂")
    visit.settled()
    page.get_by_text("Show the highest").click()
    visit.shows("#place", "41 µg/m³ here")
