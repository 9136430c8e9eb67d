"""`airgrid import` and `airgrid convert`, as a user runs them."""

import json

import polars as pl
import shapely

from tests import town
from tests.ingest.test_layouts import GPX, LFU, TRAKPRO


def test_a_city_folder_becomes_a_region_with_its_stations_readings_and_layers(service, api, name, tmp_path):
    settings = {"timezone": "Europe/Berlin", "pollutants": ["no2"], "cells": 40}
    road = {"type": "LineString", "coordinates": [[10.87, 48.35], [10.92, 48.36]]}
    for file, document in {"region.json": settings, "boundary.geojson": town.BOUNDARY, "roads.geojson": road}.items():
        (tmp_path / file).write_text(json.dumps(document))
    pl.DataFrame(town.readings(range(2))).write_parquet(tmp_path / "hourly.parquet")
    pl.DataFrame(town.STATIONS).write_csv(tmp_path / "sites.csv")
    (tmp_path / "README.txt").write_text("Notes on this folder.")
    printed = service.run("import", name, tmp_path).stdout
    assert "12 inserted" in printed and "2024-01-08T00:00:00Z to 2024-01-08T01:00:00Z" in printed
    assert api.get(f"/v1/regions/{name}").json()["cells"] == 40
    assert [layer["name"] for layer in api.get(f"/v1/regions/{name}/layers").json()] == ["roads"]


def test_a_log_and_its_track_make_a_region_around_the_fixes(service, api, name, tmp_path):
    (log := tmp_path / "log.csv").write_text(TRAKPRO)
    (track := tmp_path / "walk.gpx").write_text(GPX)
    refused = service.run("import", name, log, "--track", track, check=False)
    assert refused.returncode == 1 and "--timezone" in refused.stderr
    printed = service.run("import", name, log, "--track", track, "--timezone", "Asia/Kolkata").stdout
    assert "1 inserted" in printed and "no position" in printed
    region = api.get(f"/v1/regions/{name}").json()
    assert region["pollutants"] == ["pm25"] and shapely.box(*region["bbox"]).contains(shapely.Point(77.002, 13.001))


def test_convert_prints_tidy_csv_and_fails_when_no_row_can_be_used(service, tmp_path):
    (file := tmp_path / "NO2_2019.csv").write_text(LFU, encoding="cp1252")
    done = service.run("convert", file)
    assert done.stdout.splitlines() == [
        "station_id,time,pollutant,value,lon,lat",
        "Augsburg/Nord,2019-06-30T23:00:00Z,no2,5.0,,",
        "München/Süd,2019-07-01T22:00:00Z,no2,8.0,,",
    ]
    assert "UTC+01:00 all year" in done.stderr
    file.write_text(TRAKPRO)
    refused = service.run("convert", file, check=False)
    assert refused.returncode == 1 and "--timezone" in refused.stderr and not refused.stdout
