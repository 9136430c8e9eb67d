"""What users stored with release 0.1.0 opens whole. `make.py` made the backup, and recorded that release's answers.

These tests stay for good. If one fails, mend the code or write a migration: never make the record again.
They share one restored service, so those that write to it come last.
"""

import csv
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray

from tests.service import Service, eventually

HERE = Path(__file__).parent
RECORD = zipfile.ZipFile(HERE / "answers.zip")
INDEX = json.loads(RECORD.read("index.json"))
ANSWERS = INDEX["answers"]
R, TOWN = "/v1/regions/city", "/v1/regions/town"
C = f"{R}/corridors/avenue"
# A migration may change these without changing what a user stored.
BOOKKEEPING = {"revision", "size_bytes", "airgrid-age"}
STATISTICS = ("_mean", "_std", "_p05", "_p50", "_p95")


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    """Retention is put off, since what it drops depends on how long ago the backup was made."""
    service = Service(tmp_path_factory.mktemp("restored"), retention_days=100_000)
    service.run("restore", HERE / "backup.dump")
    with service:
        yield service


def parsed(content, content_type):
    if "json" in content_type:
        return json.loads(content)
    if "csv" in content_type:
        return list(csv.DictReader(io.StringIO(content.decode())))
    if "tiff" in content_type:
        with rasterio.open(io.BytesIO(content)) as cog:
            bands = dict(zip(cog.descriptions, np.nan_to_num(cog.read(), nan=-1).tolist(), strict=True))
            return bands | {"crs": cog.crs.to_epsg(), "transform": list(cog.transform)}
    with xarray.open_dataset(io.BytesIO(content), decode_times=False) as netcdf:
        return {name: np.nan_to_num(values, nan=-1).tolist() for name, values in netcdf.variables.items()}


def then(group, url):
    answer = ANSWERS[group][url]
    return parsed(RECORD.read(answer["file"]), answer["headers"]["content-type"])


def now(service, group, url):
    """The headers and the body of today's answer."""
    body = ANSWERS[group][url]["body"]
    response = service.api.request("POST" if body else "GET", url, json=body)
    assert response.status_code == 200, response.text
    return dict(response.headers), parsed(response.content, response.headers["content-type"])


def assert_holds(found, recorded, where):
    """Equal, except that later releases may add members, columns and headers."""
    if isinstance(recorded, dict):
        for name in recorded.keys() - BOOKKEEPING:
            assert name in found, f"{where} has lost {name}"
            assert_holds(found[name], recorded[name], f"{where}.{name}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), where
        for index, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert found == recorded, where


def assert_unchanged(service, group):
    for url, answer in ANSWERS[group].items():
        headers, body = now(service, group, url)
        assert_holds(headers, answer["headers"], f"The headers of {url}")
        assert_holds(body, then(group, url), url)


def statistics(body, names):
    rows = body if isinstance(body, list) else [feature["properties"] for feature in body["features"]]
    return np.array([[row[name] for name in names] for row in rows], float)


def departure(found, recorded, ending=STATISTICS):
    """The root mean square difference of the statistic that differs most, as a share of that statistic."""
    first = recorded[0] if isinstance(recorded, list) else recorded["features"][0]["properties"]
    names = [name for name in first if name.endswith(ending)]
    new, old = statistics(found, names), statistics(recorded, names)
    assert np.array_equal(np.isnan(new), np.isnan(old))
    return (np.sqrt(np.nanmean((new - old) ** 2, axis=0)) / np.nanmean(old, axis=0)).max()


def test_regions_stations_readings_traces_layers_and_models_are_as_they_were(restored):
    assert_unchanged(restored, "data")


def test_a_feed_keeps_its_settings(restored):
    [feed], [recorded] = restored.api.get(f"{TOWN}/feeds").json(), then("feeds", f"{TOWN}/feeds")
    assert (feed["name"], feed["history_days"], feed["margin_m"]) == ("open-meteo", 2, 1234)
    assert feed["succeeded_at"] == recorded["succeeded_at"]


@pytest.mark.parametrize("group", ["runs", "passing"])
def test_a_run_keeps_its_numbers_at_its_own_url(restored, group):
    """Those that are passing are a superseded run and an evaluation's job, which retention drops in time."""
    assert_unchanged(restored, group)


@pytest.mark.parametrize("url", ANSWERS["by time"], ids=lambda url: url.removeprefix(R).partition("?")[0])
def test_a_url_by_time_gives_the_stored_run_unchanged_or_a_newer_one(restored, url):
    headers, body = now(restored, "by time", url)
    recorded_headers, recorded = ANSWERS["by time"][url]["headers"], then("by time", url)
    if "exposure" in url:
        assert body["provenance"]["model"] == recorded["provenance"]["model"]
        is_the_stored_run = body["provenance"]["run"] == recorded["provenance"]["run"]
    else:
        assert headers.get("airgrid-model") == recorded_headers.get("airgrid-model")
        is_the_stored_run = headers.get("airgrid-run") == recorded_headers.get("airgrid-run")
    if url.endswith("/features"):
        # It names no run, and is made again. The recorded rank correlations rest on rounding errors among ties.
        new, old = ({row["feature"]: row["pearson"] for row in rows} for rows in (body, recorded))
        assert new == pytest.approx(old, abs=1e-3)
    elif is_the_stored_run:
        assert_holds(body, recorded, url)
    elif url.partition("?")[0].endswith((".csv", ".geojson")):
        assert departure(body, recorded) < 0.25
    else:
        assert len(body) >= len(recorded)


def test_stored_traces_and_what_was_made_from_them_are_private(restored):
    reader = restored.client(INDEX["keys"]["read"])
    assert [device["public"] for device in restored.api.get(f"{R}/traces").json()] == [False, False, False]
    assert reader.get(f"{C}/forecasts/latest.csv").status_code == 403
    assert reader.get(f"{C}/models").json() == []


def test_a_corridors_evaluation_has_become_a_run(restored):
    (url,) = (url for url in ANSWERS["passing"] if url.startswith("/v1/jobs"))
    job = then("passing", url)
    assert_holds(restored.api.get(f"{R}/evaluations/{job['id']}.json").json(), job["result"], url)


def test_queued_jobs_get_done(restored):
    for job_id in INDEX["queued"]:

        def ended(job_id=job_id):
            job = restored.api.get(f"/v1/jobs/{job_id}").raise_for_status().json()
            return job if job["ended_at"] else None

        assert (job := eventually(ended, 600))["status"] == "done", job


@pytest.mark.parametrize(
    ("key", "statuses"),
    [
        ("admin", [200, 200, 200, 200]),
        ("write", [200, 200, 200, 403]),
        ("read", [200, 403, 403, 403]),
        ("bound", [404, 404, 200, 403]),
        ("revoked", [401, 401, 401, 401]),
    ],
)
def test_a_key_keeps_its_rights(restored, key, statuses):
    client = restored.client(INDEX["keys"][key])
    assert [client.get(url).status_code for url in (R, f"{R}/traces", f"{TOWN}/traces", "/v1/keys")] == statuses


@pytest.mark.parametrize(
    ("path", "version", "model", "tolerance", "std_tolerance"),
    [(R, None, "stgpd-1", 0.1, 0.25), (C, None, "sa-gnn-lora-2", 0.15, 0.15), (R, 2, "stgpd-2", 0.5, 0.5)],
)
def test_a_stored_model_serves_times_that_have_no_run(restored, path, version, model, tolerance, std_tolerance):
    """A better method may move the numbers a little. Without their networks' weights they depart by 0.42, 0.36 and 1.

    The last is of the `paper` preset, whose statistics come from 20 samples.
    """
    if version:
        restored.api.put(f"{path}/models/live", json={"version": version}).raise_for_status()
    try:
        for url in ANSWERS[model]:
            headers, body = now(restored, model, url)
            assert (headers["airgrid-model"], headers["airgrid-stale"]) == (model, "false")
            for ending in STATISTICS:
                bound = std_tolerance if ending == "_std" else tolerance
                assert departure(body, then(model, url), ending) < bound, (url, ending)
    finally:
        if version:
            restored.api.put(f"{path}/models/live", json={"version": 1}).raise_for_status()


@pytest.mark.parametrize("table", ["readings", "weather", "traffic"])
def test_what_was_uploaded_is_all_there_to_the_last_digit(restored, table):
    """Weather, traffic and withdrawn readings cannot be read back, but sending them again changes nothing."""
    report = restored.api.post(f"{R}/{table}", content=RECORD.read(f"uploaded/{table}")).json()
    assert (report["inserted"], report["updated"], report["rejected"]) == (0, 0, 0)
    assert report["unchanged"] >= 24 * 24


def test_a_sample_sent_by_alias_completes_the_hour_whose_others_were_stored(restored):
    sample = {"station_id": "box-7", "time": "2024-03-03T02:30:00Z", "pollutant": "pm10", "value": 33}
    restored.api.post(f"{R}/readings", json=[sample]).raise_for_status()
    hour = restored.api.get(f"{R}/readings.csv?station=cheap&start=2024-03-03T02:00:00Z&end=2024-03-03T03:00:00Z")
    assert [float(row["value"]) for row in parsed(hour.content, "csv")] == [(28 + 29 + 33) / 3]
