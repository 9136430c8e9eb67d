"""From the city to the kerb, from the past into the forecast, and from the year to where to measure next."""

import io
import json
import re
from datetime import timedelta

import fastexcel
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests import town
from tests.web import borough as made_up


def test_the_slider_goes_on_into_the_forecast_whose_link_keeps_its_hour_and_issue(visit, api, borough):
    visit.page.clock.set_system_time(made_up.NOW)
    page = visit.open(region="borough", pollutant="no2")
    visit.shows("#subtitle", "14:00–15:00")
    page.get_by_label("One step later").click()
    visit.shows("#subtitle", "15:00–16:00 CET, forecast issued 31 Jan 2024, 15:00")
    visit.shows("#badges", "Forecast")
    highest = town.layer(api.get(f"{borough}/forecasts/latest/fields/latest.geojson"), "no2_mean").max()
    visit.shows("#finding .headline", f"to {highest:.0f} µg/m³")
    expect(page.locator("#stations")).not_to_contain_text("µg/m³")

    page.get_by_role("button", name="Downloads and QGIS").click()
    hour = town.time(made_up.HOURS.stop)
    assert f"time={hour}&issued={hour}" in page.get_by_label("This view", exact=True).input_value()
    name, picture = visit.download("Picture (PNG)")
    assert "issued" in name and Image.open(io.BytesIO(picture)).width > 1000

    earlier = town.time(500)
    visit.open(region="borough", time=town.time(510), issued=earlier)
    visit.shows("#subtitle", "forecast issued 28 Jan 2024, 21:00")
    visit.shows("#badges", "Already over")


def test_kerbs_are_listed_by_street_and_the_colours_fit_what_is_in_view(visit, api, borough):
    hour = town.time(30)
    kerbs = town.layer(api.get(f"{borough}/streets/{hour}.geojson"), "no2_mean")
    page = visit.open(region="borough", pollutant="no2", time=hour)
    page.get_by_label("Kerbs").check()
    worst = page.locator("#finding").get_by_role("button", name="Königstraße")
    expect(worst).to_contain_text(f"{kerbs.max():.0f} µg/m³")

    page.get_by_role("button", name="Fit to the view").click()
    visit.address_has("range=")
    low, high = map(float, re.search(r"range=([\d.]+),([\d.]+)", page.url).groups())
    assert low <= kerbs.min() and kerbs.max() <= high < low + 2 * (kerbs.max() - kerbs.min())
    page.get_by_role("button", name="Usual scale").click()
    visit.shows("#legend", "200")

    page.get_by_role("button", name="Downloads and QGIS").click()
    name, picture = visit.download("Picture (PNG)")
    is_drawn = np.ptp(np.array(Image.open(io.BytesIO(picture)).convert("RGB"))[200:1100, 100:1200], axis=-1) > 40
    assert "streets" in name and 0.001 < is_drawn.mean() < 0.02, "Only the three roads have a colour."


def test_an_episode_keeps_its_contrast_and_its_warning_leads_to_its_map(visit, api, name):
    path = town.create(api, name, hours=(), pollutants=["pm10"], public=True)
    smog = [row | {"value": 25 * row["value"]} for row in town.readings() if row["pollutant"] == "pm10"]
    api.post(f"{path}/readings", json=smog).raise_for_status()
    values = town.layer(api.get(f"{path}/fields/latest.geojson"), "pm10_mean")
    assert values.min() > 150

    visit.page.clock.set_system_time(town.START + timedelta(hours=96))
    page = visit.open(region=name)
    visit.shows("#badges", "Off the usual scale")
    stops = [float(label) for label in page.locator("#legend li").all_inner_texts()]
    assert 150 < stops[0] <= values.min() and values.max() <= stops[-1] < 1.5 * values.max()

    visit.shows("#warning-strip", "Today: alert for PM10")
    page.locator("#warnings").get_by_role("button", name="Tomorrow: alert for PM10").click()
    visit.shows("#title", "PM10: chance of exceeding the daily threshold of 90 µg/m³")
    visit.shows("#subtitle", "13 January 2024, forecast issued")
    expect(page.locator("#spans .warned").first).to_be_visible()


def test_the_years_assessment_and_the_proposed_sites_open_beside_the_map(visit, service, api, name):
    path = town.create(api, name, hours=(), pollutants=["no2"])
    year = {"pollutant": "no2", "start": "2022-01-01", "end": "2023-01-01"}
    tubes = [year | {"station_id": station, "value": level + 3} for station, level in town.LEVELS.items()]
    api.post(f"{path}/readings", json=tubes).raise_for_status()
    page = visit.open(region=name, key=service.key(region=name), layer="exceedance", threshold="eu")
    visit.shows("#finding .headline", "North Gate measured above the annual EU limit")

    page.get_by_role("button", name="Annual assessment").click()
    visit.shows("#assessment", api.get(f"{path}/assessments/2022.json?threshold=eu").json()["summary"])
    visit.shows("#assessment", "did not meet")
    assert fastexcel.read_excel(visit.download("Save the workbook")[1]).sheet_names
    with page.context.expect_page() as report:
        page.get_by_text("Open the report").click()
    expect(report.value.locator("body")).to_contain_text("did not meet")
    page.bring_to_front()

    page.get_by_role("button", name="Where to measure next").click()
    page.get_by_label("New stations").select_option("3")
    expect(page.locator("#siting li")).to_have_count(3)
    best = json.loads(visit.download("Save as GeoJSON")[1])["features"][0]["geometry"]["coordinates"]
    page.locator("#siting li button").first.click()
    visit.address_has("point=")
    chosen = map(float, re.search(r"point=([\d.]+),([\d.]+)", page.url).groups())
    assert list(chosen) == pytest.approx(best, abs=1e-5)
