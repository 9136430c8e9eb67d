"""Maps follow the data, and nothing else."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import shapely

from tests import town as made_up
from tests.town import STATIONS, layer, series, time


def field(api, path, hour=40, **options):
    return api.get(f"{path}/fields/{time(hour)}.geojson", **options)


def correct(api, path, hour, value):
    row = {"station_id": "west", "time": time(hour), "pollutant": "no2", "value": value}
    return api.post(f"{path}/readings", json=[row]).json()


def test_the_first_map_comes_from_the_prior_and_is_dirty_where_the_station_is(api, town):
    response = field(api, town)
    assert (response.headers["airgrid-model"], response.headers["airgrid-stations"]) == ("prior", "3")
    centres = shapely.get_coordinates(shapely.centroid(shapely.get_parts(shapely.from_geojson(response.text))))
    distance = np.linalg.norm((centres[:, None] - [(s["lon"], s["lat"]) for s in STATIONS]) * [0.66, 1], axis=2)
    north, west, _ = distance.argmin(axis=0)
    mean, relative_std = layer(response, "no2_mean"), layer(response, "no2_std") / layer(response, "no2_mean")
    assert mean[north] > mean[west]
    assert relative_std[distance.min(axis=1).argmax()] > relative_std[west]
    assert (layer(response, "no2_p05") >= 0).all()


def test_a_corrected_reading_makes_a_new_run_and_an_unchanged_one_does_not(api, name):
    path = made_up.create(api, name)
    first = field(api, path)
    api.post(f"{path}/readings", json=made_up.readings())
    assert field(api, path, headers={"If-None-Match": first.headers["etag"]}).status_code == 304

    old_value = next(r["value"] for r in made_up.readings([40]) if r["station_id"] == "west")
    assert correct(api, path, 40, old_value * 1.3)["updated"] == 1
    second = field(api, path, headers={"If-None-Match": first.headers["etag"]})
    assert layer(second, "no2_mean").mean() > layer(first, "no2_mean").mean()
    by_run = api.get(f"{path}/runs/{first.headers['airgrid-run']}/fields/{time(40)}.geojson")
    assert (layer(by_run, "no2_mean") == layer(first, "no2_mean")).all()

    correct(api, path, 24 * 200, 20)
    assert field(api, path).headers["airgrid-run"] == second.headers["airgrid-run"]


def test_the_order_of_uploads_and_requests_changes_no_number(api, town, name):
    path = made_up.create(api, name, hours=range(50, 96))
    field(api, path, 70)
    api.post(f"{path}/readings", json=made_up.readings(range(50)))
    field(api, path, 3)
    assert (layer(field(api, path), "no2_p95") == layer(field(api, town), "no2_p95")).all()


def test_an_hour_far_from_all_readings_is_refused_with_the_period_that_has_data(api, town):
    response = field(api, town, 200)
    assert response.status_code == 404
    assert time(0) in response.json()["detail"] and time(95) in response.json()["detail"]


def test_impatient_requests_join_one_job(service, api, name):
    path = made_up.create(api, name)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: field(api, path, headers={"Prefer": "wait=0"}), range(4)))
    waiting = [answer for answer in answers if answer.status_code == 202]
    assert len({answer.headers["location"] for answer in waiting}) == 1
    assert int(waiting[0].headers["retry-after"]) > 0
    assert service.done(waiting[0])["run"] == field(api, path).headers["airgrid-run"]


def test_withdrawn_readings_leave_the_map_and_the_export_until_restored(api, name):
    path = made_up.create(api, name)
    before = layer(field(api, path), "no2_mean")
    period = {"start": time(0), "end": time(96)}
    api.put(f"{path}/stations/north/withdrawn", params=period).raise_for_status()
    api.post(f"{path}/readings", json=made_up.readings())
    assert layer(field(api, path), "no2_mean").max() < before.max()
    assert "north" not in api.get(f"{path}/readings.csv", params=period).text

    assert api.delete(f"{path}/stations/North Gate/withdrawn").json()["withdrawn"] == []
    assert (layer(field(api, path), "no2_mean") == before).all()


def test_a_deleted_station_leaves_the_map(api, name):
    path = made_up.create(api, name)
    field(api, path)
    assert api.delete(f"{path}/stations/north").status_code == 204
    assert [station["station_id"] for station in api.get(f"{path}/stations").json()] == ["east", "west"]
    assert field(api, path).headers["airgrid-stations"] == "2"


def test_a_stations_series_fills_its_gap(api, name):
    path = made_up.create(api, name)
    api.put(f"{path}/stations/west/withdrawn", params={"start": time(45), "end": time(51)})
    truth = pl.DataFrame(made_up.readings(range(40, 56))).filter(station_id="west", pollutant="no2")
    filled = series(api, path, 40, 56, station="west")
    assert filled["time"].to_list() == truth["time"].to_list()
    assert (filled["no2_p50"] / truth["value"] - 1)[5:11].abs().mean() < 0.15
    assert filled["no2_std"][8] > filled["no2_std"][1]
    assert filled.columns[11:13] == ["pm10_measured", "no2_measured"]
    assert filled["no2_measured"].to_list() == [*truth["value"][:5], *[None] * 6, *truth["value"][11:]]


@pytest.mark.parametrize("where", [{"station": "west"}, {"lon": 10.9, "lat": 48.36}])
def test_a_large_series_is_made_by_seasons_and_a_new_reading_redoes_only_the_last(service, api, name, where):
    path = made_up.create(api, name, [*range(96), *range(2_400, 2_496)])
    silent = [{"station_id": f"s{n}", "lon": 10.87 + n / 1_000, "lat": 48.36} for n in range(40)]
    api.post(f"{path}/stations", json=silent).raise_for_status()
    rows = [row | {"station_id": each["station_id"]} for each in silent for row in made_up.readings([5])[:1]]
    api.post(f"{path}/readings", json=rows).raise_for_status()

    def made():
        query = "SELECT count(*) FROM runs JOIN regions r ON r.id = region_id WHERE kind = 'series' AND r.name = %s"
        return service.sql(query, name)[0][0]

    whole, first = series(api, path, 0, 2_500, **where), made()
    assert first > 4
    api.post(f"{path}/readings", json=made_up.readings([2_496])).raise_for_status()
    again = series(api, path, 0, 2_500, **where)
    assert made() == first + 2
    doubt, former_doubt = ((x["no2_std"] / x["no2_mean"])[2_496] for x in (again, whole))
    assert again[:96].equals(whole[:96]) and doubt < former_doubt
    for start in (0, 2_400):
        short = series(api, path, start, start + 96, **where)
        np.testing.assert_allclose(again["no2_mean"][start : start + 96], short["no2_mean"], rtol=1e-3)
        assert again["no2_basis"][start : start + 96].equals(short["no2_basis"])


def test_a_points_series_is_empty_past_the_readings_and_the_same_however_it_is_cut(api, town):
    whole = series(api, town, 30, 130, lon=10.9, lat=48.36)
    assert whole["no2_mean"].is_null().to_list() == [hour > 95 + 24 for hour in range(30, 130)]
    piece = series(api, town, 47, 50, lon=10.9, lat=48.36)
    assert piece["no2_mean"].to_numpy() == pytest.approx(whole["no2_mean"][17:20].to_numpy(), abs=0.01)


def test_a_point_outside_the_boundary_is_refused(api, town):
    response = api.get(f"{town}/series.csv", params={"lon": 48.36, "lat": 10.9, "start": time(0), "end": time(2)})
    assert response.status_code == 422 and "outside the boundary" in response.text


def test_a_backfill_stores_every_window_of_its_period(service, api, name):
    path = made_up.create(api, name)
    service.done(api.post(f"{path}/backfills", params={"start": time(0), "end": time(96)}))
    assert [field(api, path, hour, headers={"Prefer": "wait=0"}).status_code for hour in (0, 30, 60, 95)] == [200] * 4


def test_sensors_are_listed_with_the_hours_readings(api, town):
    sensors = api.get(f"{town}/sensors/{time(40)}").json()
    assert {(s["station_id"], s["pollutant"]): s["value"] for s in sensors} == {
        (row["station_id"], row["pollutant"]): row["value"] for row in made_up.readings([40])
    }
    assert not any(sensor["suspect"] for sensor in sensors)


def test_the_command_writes_the_map(service, api, town, tmp_path):
    service.run("field", "town", time(40), "-o", tmp_path / "map.tif")
    assert (tmp_path / "map.tif").read_bytes() == api.get(f"{town}/fields/{time(40)}.tif").content
    assert "no region 'nowhere'" in service.run("field", "nowhere", check=False).stderr


def test_a_point_at_negative_zero_is_answered(api, name):
    """PostgreSQL's JSON drops the sign, so the stored parameters no longer hash to the job's key."""
    path = f"/v1/regions/{name}"
    square = {"type": "Polygon", "coordinates": [[[-0.01, 51], [0.01, 51], [0.01, 51.01], [-0.01, 51.01], [-0.01, 51]]]}
    api.put(path, json=made_up.REGION | {"boundary": square}).raise_for_status()
    api.post(f"{path}/stations", json=[station | {"lon": 0.005, "lat": 51.005} for station in made_up.STATIONS])
    api.post(f"{path}/readings", json=made_up.readings(range(24)))
    assert made_up.series(api, path, 0, 2, lon="-0.0", lat=51.005)["no2_mean"].null_count() == 0
