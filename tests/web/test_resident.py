"""Somebody who lives there, on a phone."""

import re
from bisect import bisect_left

import polars as pl
from playwright.sync_api import expect

from tests import town
from tests.web import borough as made_up

CLASSES = ["Good", "Fair", "Moderate", "Poor", "Very poor", "Extremely poor"]
BOUNDS = {"pm10": (15, 45, 120, 195, 270), "no2": (10, 25, 60, 100, 150), "o3": (60, 100, 120, 160, 180)}


def worst_class(hours):
    return CLASSES[max(bisect_left(bounds, hours[f"{name}_p50"].max()) for name, bounds in BOUNDS.items())]


def test_she_finds_her_street_and_reads_the_air_now_and_tomorrow(phone, api, borough):
    phone.page.clock.set_system_time(made_up.NOW)
    page = phone.open(region="borough")
    box, results = page.get_by_placeholder("Find your street"), page.locator("#search li")
    phone.settled()
    phone.until(lambda: box.fill("mill") or results.count() == 2)
    assert {"north-west", "south-east"} == {re.search(r"\w+-\w+", text)[0] for text in results.all_inner_texts()}
    box.fill("nowhere")
    phone.shows("#search", "No street or station")
    box.fill("koenigstr. 12")
    results.get_by_role("button").tap()
    phone.shows("#place h2", "Königstraße")

    where = {"lon": 10.895, "lat": 48.36}
    now = town.series(api, borough, made_up.HOURS[-1], made_up.HOURS.stop, **where)
    span = {"start": "2024-02-01", "end": "2024-02-02"}
    tomorrow = pl.read_csv(api.get(f"{borough}/forecasts/latest/series.csv", params=where | span).content)
    phone.shows(".outlook", f"Now: {worst_class(now)}")
    phone.shows(".outlook", f"Tomorrow: {worst_class(tomorrow)}")
    expect(page.locator(".chart svg")).to_have_accessible_name(re.compile("From 28 Jan 2024, 15:00 to 3 Feb 2024"))
    expect(page.locator(".chart path.ahead")).to_have_attribute("d", re.compile("^M"))
    expect(page.locator("#badges")).not_to_contain_text("old")

    for selector in ("#map", "#legend", ".outlook li:nth-child(3)"):
        assert phone.is_in_plain_sight(selector), selector
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_her_location_is_named_by_its_street_or_said_to_be_outside(phone, borough):
    context = phone.page.context
    context.grant_permissions(["geolocation"])
    context.set_geolocation({"longitude": 2.35, "latitude": 48.85})
    page = phone.open(region="borough")
    phone.settled()
    page.get_by_label("My location").tap()
    phone.shows("#notice", "You are outside the map of borough")

    context.set_geolocation({"longitude": 10.872, "latitude": 48.3725})
    page.reload()
    phone.settled()
    page.get_by_label("My location").tap()
    phone.shows("#place h2", "Near Mill Lane")
    phone.shows("#place [data-value]", "at this spot")
    phone.shows(".outlook", "Last known, 31 Jan 2024")
    expect(page.locator(".outlook")).not_to_contain_text(re.compile("Now|Tomorrow"))


def test_the_focus_follows_a_station_to_its_place_and_comes_back(phone, borough):
    page = phone.open(region="borough")
    phone.settled()
    station = page.locator("#stations").get_by_role("button", name="East Bridge")
    station.press("Enter")
    expect(page.locator("#place h2")).to_be_focused()
    assert phone.is_in_plain_sight("#place h2") and phone.is_in_plain_sight("#legend")
    page.get_by_label("Close this place").press("Enter")
    expect(station).to_be_focused()
    expect(station).to_be_in_viewport()


def test_two_pollutants_that_may_each_pass_a_bound_make_the_next_class_likely(visit, borough):
    """Each stays fair with a chance of 56 %, and both with 31 %. With little doubt, they stay."""
    hours = [{"no2": (24, 37), "pm10": (43, 71)}, {"no2": (24, 24.5), "pm10": (43, 44)}, {"no2": (24, 37)}]
    script = """async (hours) => {
        const aqi = await import(new URL("aqi.js", document.querySelector("script[src]").src));
        const worstIn = (hour) => aqi.likelyWorstOf(["no2", "pm10"], (name, each) => hour[name]?.[+(each === "p95")]);
        return hours.map((hour) => aqi.classAt(worstIn(hour).severity).label);
    }"""
    assert visit.open(region="borough").evaluate(script, hours) == ["Moderate", "Fair", "Fair"]
