"""What a map may be made from, who gets which, and what it says of that."""

import io
import json
from datetime import UTC, datetime, timedelta

import pytest
import rasterio

from tests import town as made_up
from tests.uploading import Uploader

HOUR = made_up.time(2)
TUBES = [
    {"station_id": f"t{n}", "lon": 10.87 + n / 100, "lat": 48.35 + n % 3 / 100, "pollutant": "no2", "value": 30 + 3 * n}
    for n in range(6)
]
ROAD = {"type": "LineString", "coordinates": [[10.87, 48.36], [10.92, 48.36]]}


def tubes(start, end):
    return [tube | {"start": start, "end": end} for tube in TUBES]


def drive(device, hours, start=made_up.START, value=60):
    """Northwards, a fix every 10 s."""
    return [
        {"device_id": device, "time": (start + timedelta(hours=hour, seconds=1 + 10 * n)).isoformat(), "no2": value}
        | {"lon": 10.9, "lat": 48.35 + n / 1000}
        for hour in hours
        for n in range(20)
    ]


def region(api, name, hours=()):
    return Uploader(api, made_up.create(api, name, hours, pollutants=["no2"], cell_size_m=1000, public=True))


def field(client, to, time=HOUR, **params):
    answer = client.get(f"{to.path}/fields/{time}.geojson", params=params)
    assert answer.status_code == 200, answer.text
    return answer


def test_every_upload_says_what_it_is_used_for(api, name):
    to, when = region(api, name), {"time": HOUR}
    reading = {"station_id": "north", "pollutant": "no2", "value": 30} | when
    for route, rows, words in (
        ("stations", made_up.STATIONS, "where readings were taken"),
        ("readings", [reading], "Hourly readings give"),
        ("readings", [reading | {"pollutant": "o3"}], "until o3 is among"),
        ("readings", tubes("2023-01-01", "2024-01-01"), "Means inform"),
        ("traces", drive("van", [0]), "write rights"),
        ("weather", [when | {"temperature_c": 3}], "weather"),
        ("traffic", [when | {"vehicles_per_hour": 300}], "hourly traffic"),
    ):
        assert words in to.send(route, rows)["used_for"], route
    assert "Nothing" in to.send("readings", [reading | {"value": "high"}], answers=422)["used_for"]


def test_a_map_names_its_evidence_in_every_format(api, name):
    to = region(api, name, range(6))
    assert field(api, to).headers["airgrid-evidence"] == "stations"
    to.send("readings", tubes("2023-01-01", "2024-01-01"))
    to.send("traces", drive("van", [1]))
    road = {"type": "Feature", "geometry": ROAD, "properties": {"highway": "primary", "aadt": 20_000}}
    api.put(f"{to.path}/layers/roads", json={"type": "FeatureCollection", "features": [road]}).raise_for_status()
    kinds = ["stations", "means", "traces", "roads", "traffic"]
    assert field(api, to).json()["evidence"] == kinds
    with rasterio.open(io.BytesIO(api.get(f"{to.path}/fields/{HOUR}.tif").content)) as cog:
        assert cog.tags()["evidence"] == "; ".join(kinds)
    span = {"start": HOUR, "end": made_up.time(3)}
    for path, params in (("fields.nc", span), ("series.csv", span | {"station": "west"})):
        assert api.get(f"{to.path}/{path}", params=params).headers["airgrid-evidence"] == ", ".join(kinds)
    assert api.get(f"/stac/collections/{name}/items").json()["features"][0]["properties"]["airgrid:evidence"] == kinds


def test_tubes_alone_give_the_periods_that_they_cover_and_no_others(api, name):
    to = region(api, name)
    to.send("readings", tubes("2022-01-01", "2023-01-01") + tubes("2023-01-01", "2023-02-01"))
    assert api.get(to.path).json()["mean_periods"] == ["2022"]
    for time in ("2022-06-01T08:00:00Z", "2022-06-01", "2022-06", "2023", "2023-01-10--2023-01-20"):
        refusal = api.get(f"{to.path}/fields/{time}.geojson")
        assert refusal.status_code == 404 and refusal.json()["detail"].endswith(": 2022."), time
    january = field(api, to, "2023-01")
    assert (january.json()["no2_basis"], january.json()["evidence"]) == ("period_means", ["means"])
    assert (made_up.layer(january, "no2_mean") > 0).all()
    assert api.get(f"{to.path}/fields/2023-01.geojson", params={"samples": 20}).status_code == 404
    assert field(api, to, "latest").json()["start"] == "2021-12-31T23:00:00Z"


def test_a_fleet_alone_gives_a_map_of_its_last_hour_on_the_road(api, anonymous, name):
    to = region(api, name)
    depot = [fix | {"lat": 48.35} for fix in drive("van", [3, 3.1, 3.2])]
    to.send("traces", drive("van", range(3)) + depot)
    assert api.get(to.path).json()["latest_hour"] == HOUR
    about = field(api, to, "latest").json()
    assert (about["no2_basis"], about["no2_devices"], about["stations"]) == ("measured", 1, 0)
    assert about["evidence"] == ["traces"] and (made_up.layer(field(api, to), "no2_mean") > 0).all()
    assert anonymous.get(to.path).json()["latest_hour"] is None
    refusal = anonymous.get(f"{to.path}/fields/{HOUR}.geojson")
    assert refusal.status_code == 404 and "2024" not in refusal.json()["detail"]


PRODUCTS = (
    "",
    f"/fields/{HOUR}.geojson",
    f"/fields/{HOUR}.geojson?threshold=40",
    f"/fields/{HOUR}.tif?resolution_m=250",
    f"/tiles/{HOUR}/no2_std/13/4344/2833.png?resolution_m=50",
    f"/fields/{made_up.time(7)}.tif",
    "/fields/latest.geojson",
    f"/series.csv?lon=10.9&lat=48.36&start={HOUR}&end={made_up.time(9)}",
)


def test_a_private_device_changes_nothing_that_the_public_gets(service, api, anonymous, name):
    to, reader = region(api, name, range(6)), service.client(service.key("read"))

    def published():
        answers = {path: anonymous.get(to.path + path).raise_for_status() for path in PRODUCTS}
        items = anonymous.get(f"/stac/collections/{name}/items").json()["features"]
        status = next(each for each in reader.get("/v1/status").json()["regions"] if each["name"] == name)
        jobs = {job["id"] for job in reader.get(f"{to.path}/jobs").json() if job["kind"] != "refresh"}
        bodies = {path: (each.headers.get("etag"), each.content) for path, each in answers.items()}
        return bodies | {"items": items, "status": status, "jobs": jobs}

    # The scheduler's first refresh of a new region would otherwise make a second run of the same hours.
    service.done(api.post(f"{to.path}/refreshes"))
    before = published()
    assert field(api, to).json()["run"] == field(anonymous, to).json()["run"]
    to.send("traces", drive("walker", [2, 7, 60]))
    own = [api.get(to.path + path).raise_for_status() for path in PRODUCTS[1:]]
    assert all("traces" in each.headers["airgrid-evidence"] for each in own)
    assert all(each.headers["cache-control"].startswith("private") for each in own)
    assert own[0].json()["no2_devices"] == 1
    assert published() == before

    run = own[0].json()["run"]
    by_run = f"{to.path}/runs/{run}/fields/{HOUR}.geojson"
    assert [client.get(by_run).status_code for client in (api, anonymous, reader)] == [200, 401, 403]
    item = f"/stac/collections/{name}/items/20240108T0200Z_{run}"
    assert [client.get(item).status_code for client in (api, anonymous)] == [200, 404]

    api.delete(f"{to.path}/traces/walker").raise_for_status()
    assert api.get(by_run).status_code == api.get(item).status_code == 404
    assert field(api, to).content == before[PRODUCTS[1]][1]


@pytest.mark.parametrize(("route", "status"), [("vehicles", 401), ("traces", 404)])
def test_a_public_vehicle_can_be_taken_back_from_maps_months_away(api, anonymous, name, route, status):
    to = region(api, name, range(6))
    without = field(anonymous, to).json()["run"]
    api.post(f"{to.path}/vehicles", json={"device_ids": ["bus"]}).raise_for_status()
    to.send("traces", drive("bus", [24 * 200]))
    about = field(anonymous, to).json()
    assert about["evidence"] == ["stations", "traces"]
    by_run = f"{to.path}/runs/{about['run']}/fields/{HOUR}.geojson"
    assert "immutable" not in anonymous.get(by_run).raise_for_status().headers["cache-control"]

    api.delete(f"{to.path}/{route}/bus").raise_for_status()
    assert anonymous.get(by_run).status_code == status
    assert anonymous.get(f"{to.path}/runs/{without}/fields/{HOUR}.geojson").status_code == 200
    assert field(anonymous, to).json()["evidence"] == ["stations"]


def test_live_fixes_outdate_the_present_and_leave_the_past(api, name):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    to, times = region(api, name), [(now - timedelta(hours=ago)).strftime("%FT%TZ") for ago in (24 * 100, 3)]
    to.send("traces", drive("bus", [-24 * 100, -3], now))
    past, present = (field(api, to, time).json()["run"] for time in times)
    to.send("traces", drive("bus", [-2], now))
    assert [field(api, to, time).json()["run"] in (past, present) for time in times] == [True, False]


def grid_of_tubes(dirty_road=2.0):
    """Every third hangs at the kerb of ROAD."""
    return [
        {"station_id": f"t{n}", "lon": 10.872 + n / 650, "lat": 48.36007 if n % 3 == 0 else 48.346 + n % 7 / 700}
        | {"pollutant": "no2", "value": (20 + n % 4) * (dirty_road if n % 3 == 0 else 1)}
        | {"start": "2023-01-01", "end": "2024-01-01"}
        for n in range(30)
    ]


def put_road(api, to, **properties):
    corners = [
        {"type": "LineString", "coordinates": [[x, y], [x, y + 0.001]]} for x in (10.86, 10.93) for y in (48.34, 48.39)
    ]
    tags = [{"highway": "primary"} | properties, *[{"highway": "residential"}] * 4]
    features = [
        {"type": "Feature", "geometry": g, "properties": p} for g, p in zip([ROAD, *corners], tags, strict=True)
    ]
    api.put(f"{to.path}/layers/roads", json={"type": "FeatureCollection", "features": features}).raise_for_status()


def at_points(api, to, time, *points):
    table = "id,lon,lat\n" + "".join(f"{n},{lon},{lat}\n" for n, (lon, lat) in enumerate(points))
    answer = api.post(f"{to.path}/points/{time}.geojson", content=table, headers={"Content-Type": "text/csv"})
    return made_up.layer(answer, "no2_p50")


def test_tubes_alone_show_the_street_and_their_evaluation_says_what_the_roads_added(service, api, name, tmp_path):
    to = region(api, name)
    put_road(api, to)
    to.send("readings", grid_of_tubes())
    kerb, garden = at_points(api, to, "2023", (10.8955, 48.35993), (10.8955, 48.352))
    assert (kerb, garden) == pytest.approx((43, 21.5), rel=0.12)

    printed = service.run("evaluate", name, "-o", tmp_path / "report").stdout
    report = json.loads((tmp_path / "report.json").read_text())
    errors = {row["method"]: row["score"]["mae"] for row in report["results"] if row["protocol"] == "left_out_means"}
    assert errors["model"] < 2.5 and errors["model"] < errors["without_roads"]
    assert "without roads" in printed and "without roads" in (tmp_path / "report.html").read_text()


def test_traffic_tubes_and_passes_each_change_an_hours_map(api, name):
    to, spot = region(api, name, range(6)), (10.9, 48.36005)
    put_road(api, to, aadt=3_000)
    [quiet] = at_points(api, to, HOUR, spot)
    put_road(api, to, aadt=60_000)
    [busy] = at_points(api, to, HOUR, spot)
    assert busy > 1.1 * quiet

    cells = made_up.layer(field(api, to), "no2_p50")
    to.send("traces", drive("van", [0, 1, 3, 4], value=40) + drive("van", [2], value=160))
    [with_passes] = at_points(api, to, HOUR, spot)
    assert with_passes > 1.15 * busy and (made_up.layer(field(api, to), "no2_p50") / cells).max() > 1.15

    [before] = at_points(api, to, HOUR, other := (10.88, 48.36005))
    to.send("readings", [tube | {"start": made_up.time(0), "end": made_up.time(6)} for tube in grid_of_tubes(9)])
    assert at_points(api, to, HOUR, other)[0] > 1.2 * before
