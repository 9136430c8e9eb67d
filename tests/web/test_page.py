import csv
import json
import re
from statistics import mean

import pytest
from playwright.sync_api import expect
from shapely.geometry import shape

from tests import town as made_up
from tests.service import ADMIN_KEY, eventually

MARKUP = '=<img src=x onerror="alert(1)">, <b>'


def readings_at(station, pollutant, hours):
    rows = made_up.readings(hours)
    return [row["value"] for row in rows if (row["station_id"], row["pollutant"]) == (station, pollutant)]


def test_a_link_shows_its_hour_in_the_legends_colours_on_the_regions_clock(visit, service, api, town):
    key, hour = service.key(region="town"), made_up.time(30)
    cell = api.get(f"{town}/fields/{hour}.geojson").json()["features"][20]
    middle = shape(cell["geometry"]).centroid
    page = visit.open(
        region="town", key=key, pollutant="no2", time=hour, palette="greys", range="0,100",
        camera=f"{middle.x},{middle.y},15",
    )  # fmt: skip

    visit.shows("#subtitle", "9 Jan 2024, 07:00–08:00 CET")
    visit.shows("#badges", "Untrained model")
    visit.shows("#legend", "µg/m³")
    visit.shows("#about", "of 3 stations")
    (reading,) = readings_at("north", "no2", [30])
    expect(page.locator("#stations").get_by_role("button", name="North Gate")).to_contain_text(f"{reading:.0f} µg/m³")

    value = cell["properties"]["no2_mean"]
    # ColorBrewer's five greys, at 0, 25, 50, 75 and 100.
    darker, lighter = ((0xF7, 0xCC, 0x96, 0x63, 0x25)[int(value // 25) + step] for step in (1, 0))
    grey = lighter + (darker - lighter) * (value % 25) / 25
    eventually(lambda: visit.colour_in_the_middle() == pytest.approx([grey] * 3, abs=2), 20, "the cell's colour")
    assert not any(key in request.headers.get("referer", "") for request in visit.requests)


def test_zoomed_in_a_region_with_roads_is_drawn_at_10_m_and_without_them_from_its_cells(visit, api, name):
    path, hour = made_up.create(api, name, public=True), made_up.time(30)
    road = {"type": "LineString", "coordinates": [[10.87, 48.36], [10.92, 48.36]]}
    feature = {"type": "Feature", "geometry": road, "properties": {"highway": "primary"}}
    api.put(f"{path}/layers/roads", json={"type": "FeatureCollection", "features": [feature]}).raise_for_status()
    answer = api.post(f"{path}/points/{hour}.geojson", content="id,lon,lat\na,10.9,48.36\n").json()
    value = answer["features"][0]["properties"]["no2_mean"]
    # A metre north of the hairline that marks the road.
    view = {"region": name, "pollutant": "no2", "time": hour, "palette": "greys", "camera": "10.9,48.36001,17.5"}

    # In the middle of this scale lies the third of ColorBrewer's five greys.
    visit.open(**view, range=f"0,{2 * value}")
    eventually(lambda: visit.colour_in_the_middle() == pytest.approx([0x96] * 3, abs=10), 60, "the road's colour")
    assert any("resolution_m=10" in request.url for request in visit.requests)

    api.delete(f"{path}/layers/roads")
    visit.open(**view)
    visit.requests.clear()
    visit.shows("#legend", "µg/m³")
    visit.settled()
    assert not any("resolution_m" in request.url for request in visit.requests)


def test_an_officer_finds_where_the_limit_was_probably_broken_and_can_share_it(visit, api, public_town):
    page = visit.open(region="public-town", pollutant="no2", time=made_up.time(56))
    page.get_by_label("Over the limit").check()
    page.get_by_label("Day", exact=True).check()
    page.get_by_role("combobox", name="Limit").select_option("who")
    visit.address_has("layer=exceedance&time=2024-01-10&threshold=who")
    page.reload()

    cells = api.get(f"{public_town}/fields/2024-01-10.geojson?threshold=who").json()["features"]
    probably = mean(cell["properties"]["no2_exceedance"] >= 0.5 for cell in cells)
    assert 0.01 < probably < 0.99
    visit.shows("#title", "daily WHO guideline of 25 µg/m³")
    visit.shows("#finding", f"Probably above the daily WHO guideline in {probably:.0%} of the area")
    visit.shows("#finding .headline", "North Gate measured above the daily WHO guideline")
    local_day = range(47, 71)
    visit.shows("#stations", f"{mean(readings_at('north', 'no2', local_day)):.0f} µg/m³")


def test_the_keyboard_chooses_a_place_and_plays_the_hours(visit, public_town):
    page = visit.open(region="public-town", time=made_up.time(92))
    visit.settled()
    page.locator("#map canvas").press("Enter")
    expect(page.locator(".chart path.band")).to_have_attribute("d", re.compile("Z$"))
    with page.expect_download() as download:
        page.get_by_text("Download as CSV").press("Enter")
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [row["time"] for row in rows] == [made_up.time(hour) for hour in range(24, 96)]

    page.get_by_role("slider").press("ArrowRight")
    visit.shows("#subtitle", "22:00–23:00")
    page.get_by_label("Play").press("Space")
    visit.shows("#subtitle", "forecast issued 12 Jan 2024, 01:00")
    page.get_by_label("Pause").press("Space")
    expect(page.get_by_label("Play")).to_be_visible()


def test_a_typed_key_opens_a_private_region_and_stays_out_of_every_address(visit, town):
    basemap = {"basemap_url": f"{visit.root}/basemap/{{z}}/{{x}}/{{y}}.png", "basemap_attribution": "© Town Hall"}
    visit.page.route("**/settings.json", lambda route: route.fulfill(json=visit.fetch(route).json() | basemap))
    page = visit.open(region="town")
    for key, complaint in (("mistaken", "A key is needed"), (ADMIN_KEY, "That key does not work")):
        visit.shows("#status", complaint)
        page.get_by_placeholder("Key").fill(key)
        page.keyboard.press("Enter")
    visit.shows("#credit", "© Town Hall")

    visit.settled()
    page.get_by_role("button", name="Downloads and QGIS").click()
    links = [link.input_value() for link in page.locator("dialog input").all()]
    assert f"{visit.root}{town}/wmts/1.0.0/WMTSCapabilities.xml?key=READ_ONLY_KEY" in links
    assert json.loads(visit.download("GeoJSON")[1])["start"] == made_up.time(95)
    assert ADMIN_KEY not in " ".join([page.url, *links, *(request.url for request in visit.requests)])
    tiles = [request for request in visit.requests if "/basemap/" in request.url]
    assert tiles and not any("authorization" in request.headers for request in tiles)


def test_it_says_what_is_going_on_while_there_is_no_map(visit, public_town):
    page, held = visit.page, []
    page.route("**/tilejson.json*", lambda route: held.append(route))

    def next_request():
        return visit.until(lambda: held).pop()

    visit.open(region="public-town", time=made_up.time(30))
    next_request().fulfill(status=202, json={"status": "running", "progress": 0.4})
    visit.shows("#status", "40% done")
    for status, title in ((429, "busy"), (503, "unavailable")):
        headers = {"Content-Type": "application/problem+json", "Retry-After": "1"}
        next_request().fulfill(status=status, headers=headers, body=json.dumps({"detail": "The cause."}))
        visit.shows("#status", re.compile(f"{title}.*The cause. Trying again", re.DOTALL))

    route = next_request()
    tilejson = visit.fetch(route).json()
    tilejson["provenance"]["stale"] = True
    route.fulfill(json=tilejson)
    visit.shows("#badges", "Out of date")
    expect(page.locator("#status")).to_be_hidden()

    page.unroute("**/tilejson.json*")
    visit.open(region="public-town", time="2023-06-01")
    visit.shows("#status", "The region has readings from 8 Jan 2024, 01:00")
    page.get_by_role("button", name="Show the latest map").click()
    visit.shows("#subtitle", "12 Jan 2024, 00:00–01:00")


def test_names_from_files_stay_text_and_fit_a_phone(visit, api, name):
    path = made_up.create(api, name, public=True, simulated=True, attribution=[MARKUP])
    station = {"station_id": MARKUP, "name": MARKUP + "W" * 80, "lon": 10.9, "lat": 48.36}
    api.post(f"{path}/stations", json=[station]).raise_for_status()
    rows = [row | {"station_id": MARKUP, "value": 17} for row in made_up.readings() if row["station_id"] == "west"]
    api.post(f"{path}/readings", json=rows).raise_for_status()
    district = {"type": "Feature", "geometry": made_up.BOUNDARY, "properties": {"name": MARKUP}}
    api.put(f"{path}/layers/districts", json={"type": "FeatureCollection", "features": [district]}).raise_for_status()

    visit.page.set_viewport_size({"width": 340, "height": 640})
    page = visit.open(region=name, time="2024-01-09", areas="districts", station=MARKUP)
    for section in ("#finding", "#place", "#stations", "#about"):
        visit.shows(section, MARKUP)
    visit.shows("#place", "17 µg/m³ measured")
    visit.shows("#badges", "Simulated data")
    assert page.locator("aside img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 340


@pytest.mark.parametrize(
    ("zone", "time", "span"),
    [
        ("Europe/Berlin", "2020-10-25", ["2020-10-24T22:00:00Z", "2020-10-25T23:00:00Z"]),
        ("America/Sao_Paulo", "2018-11-04", ["2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z"]),
        ("Asia/Kolkata", "2024-02", ["2024-01-31T18:30:00Z", "2024-02-29T18:30:00Z"]),
        ("Pacific/Kiritimati", "2023", ["2022-12-31T10:00:00Z", "2023-12-31T10:00:00Z"]),
    ],
)
def test_periods_start_at_the_regions_own_midnight(visit, zone, time, span):
    assert visit.on_the_clock("new Clock(given[0], 0, 0).span(given[1]).map(rfc3339)", [zone, time]) == span


def test_an_hour_that_no_station_measured_says_so_above_the_map(visit, public_town):
    page = visit.open(region="public-town", pollutant="no2", time=made_up.time(-2))
    visit.shows("#badges", "Before the first reading")
    visit.shows("#unmeasured", "No station measured NO2 in this hour")
    visit.shows("#about", "from the readings of other hours")

    visit.open(region="public-town", pollutant="no2", time=made_up.time(95))
    visit.shows("#about", "of 3 stations")
    expect(page.locator("#unmeasured")).to_be_empty()
    expect(page.locator("#badges")).not_to_contain_text("first reading")


def test_a_region_of_tubes_opens_on_its_last_year_and_names_its_evidence(visit, service, api, name):
    path = made_up.create(api, name, hours=(), pollutants=["no2"], public=True)
    years = [{"start": f"{year}-01-01", "end": f"{year + 1}-01-01"} for year in (2021, 2022)]
    tubes = [{"station_id": "north", "pollutant": "no2", "value": 35} | year for year in years]
    api.post(f"{path}/readings", json=tubes).raise_for_status()
    eventually(lambda: api.post(f"{path}/refreshes") and service.client().get(f"{path}/fields/2022.tif").is_success)
    visit.open(region=name)
    visit.shows("#subtitle", "2022")
    visit.shows("#badges", "From period means")
    visit.shows("#about", "It rests on period means.")
    page = visit.open(region=name, key=service.key(region=name))
    visit.shows("#subtitle", "2022")
    page.locator("#earlier").click()
    visit.shows("#subtitle", "2021")


def test_a_page_that_lost_a_script_says_to_reload_which_mends_it(visit, borough):
    visit.page.route("**/legend.js", lambda route: route.abort("connectionreset"), times=1)
    page = visit.open(region="borough")
    expect(page.get_by_text("If this stays, reload it.")).to_be_visible()

    page.reload()
    visit.shows("#legend", "µg/m³")
    expect(page.get_by_text("If this stays, reload it.")).to_have_count(0)
