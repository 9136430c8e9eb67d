"""What a region makes of files that were not written for it."""

import gzip
import io
import zipfile

import numpy as np
import pytest

from tests import town
from tests.geo.test_rasters import write
from tests.uploading import Uploader, counts

HOUR = town.time(0)


@pytest.fixture
def to(api, name):
    return Uploader(api, town.create(api, name, hours=None))


def weather(service, name):
    return service.sql("SELECT temperature_c FROM weather JOIN regions r ON r.id = region_id WHERE name = %s", name)


def test_other_towns_columns_are_skipped_but_a_file_of_nothing_else_is_refused(to):
    report = to.send("files", f"NO2\ntime,Elmtown,West Park,Ashby\n{HOUR},1,2,3\n")
    assert counts(report) == (1, 0, 0, 0) and report["skipped"] == 2 and "Ashby; Elmtown" in " ".join(report["notes"])
    refused = to.api.post(f"{to.path}/files", content=f"NO2\ntime,Elmtown,Ashby\n{HOUR},1,3\n")
    assert refused.status_code == 422 and "None of its stations" in refused.json()["detail"]


@pytest.mark.parametrize(
    ("route", "text", "cause"),
    [
        ("readings", f"site,time,no2\nnowhere,{HOUR},1\n", "The station is unknown"),
        ("readings", f"site,time,no2,valid\nwest,{HOUR},1,N\n", "flags it as invalid"),
        ("stations", "site,lon,lat\nA,200,48\n", "The lon is not"),
        ("weather", f"time,temp (C)\n{HOUR},400\n", "is outside"),
        ("traffic", f"time,vehicles_per_hour\n{HOUR},many\n", "is not a number"),
        ("files", f"device,time,lon,lat,pm25\nbus,{HOUR},,,1\n", "It has no position"),
    ],
)
def test_an_upload_of_which_no_row_is_used_is_an_error_with_the_reasons(to, route, text, cause):
    answer = to.api.post(f"{to.path}/{route}", content=text)
    problem = answer.json()
    assert answer.status_code == 422 and "Row 2" in problem["detail"] and cause in problem["detail"]
    assert counts(problem) == (0, 0, 0, 1) and cause in problem["reasons"][0]["reason"]


@pytest.mark.parametrize("when", [f"{HOUR},", f"{HOUR},{town.time(48)}", f"{town.time(0.1)},{town.time(0.2)}"])
def test_a_value_and_the_flag_that_withdraws_it_can_each_be_sent_twice(to, when):
    for valid, expected in (("Y", (1, 0, 0, 0)), ("Y", (0, 0, 1, 0)), ("N", (0, 0, 0, 1)), ("N", (0, 0, 0, 1))):
        assert counts(to.send("readings", f"site,time,end,no2,valid\nwest,{when},20,{valid}\n")) == expected


def test_one_pass_gives_readings_and_the_weather_of_the_regions_own_stations(to, service, name):
    text = f"site,lon,lat,time,no2,temp (C)\nwest,,,{HOUR},20,4\nfar,11.7,48.9,{HOUR},30,-10\nnone,,,{HOUR},30,40\n"
    assert "weather was left out" in " ".join(to.send("readings", text)["notes"]) and not weather(service, name)
    to.send("files", text)
    assert to.values("west") == {0: 20} and weather(service, name) == [(4,)]


def test_a_regions_own_zone_does_not_move_times_that_are_headed_utc(to):
    report = to.send("files", f"site,time (UTC),no2\nwest,{town.START:%F %R},20\n", timezone="Europe/Berlin")
    assert to.values("west") == {0: 20} and "as its heading says" in report["notes"][0]


def test_one_station_from_two_sources_is_one_witness(api, name):
    spreads = []
    for region, ids in ((name, ["west"]), (f"{name}b", ["west", "openaq-9"])):
        to = Uploader(api, town.create(api, region, hours=range(24)))
        west = next(station for station in town.STATIONS if station["station_id"] == "west")
        for twin in ids[1:]:
            notes = to.send("stations", [west | {"station_id": twin, "lon": west["lon"] + 1e-5}])["notes"]
            assert "count them as one" in notes[0]
            own = [row for row in town.readings(range(24)) if row["station_id"] == "west"]
            to.send("readings", [row | {"station_id": twin} for row in own])
        answer = api.get(f"{to.path}/fields/{town.time(12)}.geojson")
        assert answer.headers["airgrid-stations"] == "3"
        spreads.append([cell["properties"]["no2_std"] for cell in answer.json()["features"]])
    assert spreads[1] == pytest.approx(spreads[0], rel=0.02)


def test_import_gives_each_option_to_the_files_that_take_it(service, to, name, tmp_path):
    (tmp_path / "tubes.csv").write_text("Tube,Easting,Northing,Jan,Feb\nT1,640760,5358060,41.5,38\n")
    (tmp_path / "readings.csv").write_text(f"site,time,Gaz,temp (C)\nwest,{HOUR},20,4\n")
    options = ["--crs", "EPSG:25832", "--year", 2023, "--column", "no2=Gaz"]
    refused = service.run("import", name, tmp_path, *options, "--invalid", 9, check=False)
    assert refused.returncode == 1 and "--invalid 9" in refused.stderr and not to.values("west")
    service.run("import", name, tmp_path, *options)
    tube = to.api.get(f"{to.path}/stations/T1").json()
    assert (tube["lon"], tube["lat"]) == pytest.approx((10.90, 48.36), abs=0.005)
    assert [*to.values("T1").values()] == [41.5, 38] and to.values("west") == {0: 20}
    assert weather(service, name) == [(4,)]


def zipped(**files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        for file, content in files.items():
            members.writestr(file.replace("_", "."), content)
    return archive.getvalue()


def test_layers_as_people_save_them(to, tmp_path):
    def put(layer, content, **params):
        return to.api.put(f"{to.path}/layers/{layer}", content=content, params=params).json()

    write(tmp_path / "p.tif", np.full((4, 4), 25, "float32"))
    tiff = (tmp_path / "p.tif").read_bytes()
    grid = (
        "ncols 2\nnrows 2\nxllcorner 640000\nyllcorner 5358000\ncellsize 500\nNODATA_value -9999\n100 200\n100 -9999\n"
    )
    ring = "<LinearRing><coordinates>10.87,48.35 10.9,48.35 10.9,48.37 10.87,48.35</coordinates></LinearRing>"
    kml = (
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Folder><Placemark><ExtendedData><SchemaData>'
        '<SimpleData name="population">400</SimpleData></SchemaData></ExtendedData><MultiGeometry><Point><coordinates>'
        f"10.89,48.36</coordinates></Point><Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"
        "</MultiGeometry></Placemark></Folder></kml>"
    )
    assert "--crs" in put("population", grid)["detail"]
    assert "400 people" in put("population", grid, crs="25832")["used_for"]
    assert "400 people" in put("population", zipped(p_tif=tiff, readme_txt="People"))["used_for"]
    assert put("population", zipped(doc_kml=kml))["themes"] == {"population": 1}
    [district] = to.api.get(f"{to.path}/layers/population.geojson").json()["features"]
    assert (district["properties"]["population"], district["geometry"]["type"]) == (400, "Polygon")
    table = gzip.compress(b"id,Easting,Northing,aadt\n1,640760,5358060,9000\n")
    assert put("counts", table, crs="EPSG:25832")["themes"] == {"counts": 1}
