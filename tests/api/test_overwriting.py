"""No upload silently changes what it does not speak of, and none depends on the order of the others."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests import town
from tests.service import eventually
from tests.uploading import HEADER, Uploader, counts

WEST = {"station_id": "west", "lon": 10.868, "lat": 48.352}
ELSEWHERE = WEST | {"lon": 10.915, "lat": 48.375}  # 4.3 km away
EEA = "Samplingpoint,Pollutant,Start,End,Value,Unit,AggType,Validity,Verification\n"


@pytest.fixture
def to(api, name):
    return Uploader(api, town.create(api, name, hours=None))


def no2(station, hour, value, **more):
    return {"station_id": station, "time": town.time(hour), "pollutant": "no2", "value": value, **more}


def eea(verification, *values):
    """From the town's first hour on. None is flagged as invalid."""
    return EEA + "".join(
        f"DE/west,8,2024-01-08 {hour:02}:00:00,2024-01-08 {hour + 1:02}:00:00,{value or -999},ug.m-3,hour,"
        f"{1 if value else -1},{verification}\n"
        for hour, value in enumerate(values, 1)
    )


@pytest.mark.parametrize("called", ["west park", "WEST", "box-7"])
def test_a_match_by_another_name_needs_the_position_to_agree_and_is_reported(to, called):
    to.send("stations", [WEST | {"alias": "box-7"}])
    near = to.send("readings", [no2(called, 0, 10, lon=10.868, lat=48.3529)])
    assert [(m["name"], m["station_id"], m["distance_m"]) for m in near["matches"]] == [(called, "west", 100)]
    assert to.send("readings", [no2(called, 1, 11)])["matches"][0]["distance_m"] is None
    far = to.send("readings", [ELSEWHERE | no2(called, 0, 99)])
    assert far["matches"] == [] and "not taken for west" in far["notes"][0]
    assert (to.values("west"), to.values(called)) == ({0: 10, 1: 11}, {0: 99})


def test_a_bare_number_is_a_feeds_station_only_at_its_position(to):
    to.send("stations", [WEST | {"station_id": "openaq-1", "alias": "1"}])
    to.send("stations", [ELSEWHERE | {"station_id": "sensor-community-1"}])
    assert counts(to.send("readings", [no2("1", 0, 99)], answers=422)) == (0, 0, 0, 1)
    to.send("readings", [WEST | no2("1", 0, 10)])
    to.send("readings", [ELSEWHERE | no2("1", 0, 20)])
    to.send("readings", [no2("1", 0, 30, lon=10.89, lat=48.36)])
    assert [to.values(one) for one in ("openaq-1", "sensor-community-1", "1")] == [{0: 10}, {0: 20}, {0: 30}]


def test_rows_from_far_away_do_not_replace_those_of_the_same_id(to):
    to.send("readings", [no2("west", 0, 10)])
    assert counts(to.send("readings", [ELSEWHERE | no2("west", 0, 99), no2("west", 1, 11, lon=0, lat=0)])) == (
        1,
        0,
        0,
        1,
    )
    assert to.values("west") == {0: 10, 1: 11}


def test_a_second_station_at_the_same_site_is_pointed_out(to):
    report = to.send("stations", [WEST | {"station_id": "openaq-9", "lon": 10.86801}])
    assert "west and openaq-9" in report["notes"][0]


def test_a_moved_station_gives_the_maps_and_series_of_two_stations(api, to, name):
    """The other region has the same readings, under one id for each place."""
    twin = Uploader(api, town.create(api, f"{name}-twin", hours=None))
    twin.send("stations", [ELSEWHERE | {"station_id": "west2"}])
    rows = town.readings(range(96))
    later = [row["station_id"] == "west" and row["time"] >= town.time(40) for row in rows]
    twin.send(
        "readings", [row | {"station_id": "west2"} if moved else row for row, moved in zip(rows, later, strict=True)]
    )
    to.send("readings", rows)
    assert counts(to.send("stations", [ELSEWHERE | {"moved": town.time(40)}])) == (0, 1, 0, 0)
    assert counts(to.send("stations", [ELSEWHERE], moved=town.time(40))) == (0, 0, 1, 0)

    series = town.series(api, to.path, 36, 44, station="west")
    parts = [town.series(api, twin.path, 36, 40, station="west"), town.series(api, twin.path, 40, 44, station="west2")]
    for column in ("no2_mean", "no2_measured"):
        assert series[column].to_numpy() == pytest.approx(pl.concat(parts)[column].to_numpy(), rel=0.01)
    for hour in (39, 40):
        ours, theirs = (api.get(f"{one.path}/fields/{town.time(hour)}.geojson") for one in (to, twin))
        assert town.layer(ours, "no2_mean") == pytest.approx(town.layer(theirs, "no2_mean"), rel=0.01)
        sensors = api.get(f"{to.path}/sensors/{town.time(hour)}").json()
        assert sorted((s["station_id"], s["pollutant"], s["value"]) for s in sensors) == sorted(
            (row["station_id"], row["pollutant"], row["value"]) for row in town.readings([hour])
        )


def test_a_new_position_counts_from_the_newest_reading_until_it_is_dated_or_called_a_correction(to):
    to.send("readings", town.readings(range(10)))
    assert "after its newest reading" in to.send("stations", [ELSEWHERE])["notes"][0]
    assert to.places("west") == [(10.868, town.time(10)), (10.915, None)]
    to.send("stations", [ELSEWHERE], correct_position=True)
    assert to.places("west") == [(10.915, None)]

    to.send("stations", [WEST])
    to.send("stations", [WEST], moved="2024-01-08")
    dated = [(10.915, town.time(-1)), (10.868, None)]
    assert to.places("west") == dated
    assert counts(to.send("stations", [ELSEWHERE], answers=422)) == (0, 0, 0, 1)  # an old list
    assert counts(to.send("stations", [WEST], correct_position=True)) == (0, 0, 1, 0)
    undated = [ELSEWHERE | {"moved": when} for when in ("soon", "2199-01-01")]
    assert counts(to.send("stations", undated, answers=422))[3] == 2
    assert to.places("west") == dated


def test_a_list_may_hold_a_stations_whole_history(to):
    rows = [(10.87, ""), (10.88, town.time(5)), (10.87, town.time(9)), (10.87, town.time(12))]
    text = "station_id,lon,lat,moved\n" + "".join(f"van,{lon},48.36,{moved}\n" for lon, moved in rows)
    for expected in ((1, 0, 3, 0), (0, 0, 4, 0)):
        assert counts(to.send("stations", text)) == expected
        assert to.places("van") == [(10.87, town.time(5)), (10.88, town.time(9)), (10.87, None)]


def test_a_station_that_its_readings_add_has_the_moves_that_they_show(to):
    lons = [10.87, 10.8701, 10.92, 10.92, 10.875]
    rows = [no2("van", hour, 9, lon=lon, lat=48.36) for hour, lon in enumerate(lons)]
    for expected in ((6, 0, 0, 0), (0, 0, 6, 0)):
        assert counts(to.send("readings", [no2("hut", 0, 9, lon=10.9, lat=48.37), *reversed(rows)])) == expected
        assert to.places("van") == [(10.8701, town.time(2)), (10.92, town.time(4)), (10.875, None)]
        assert to.places("hut") == [(10.9, None)]


def test_a_row_may_give_its_stations_later_place_but_not_one_that_it_had_left(to):
    to.send("stations", [ELSEWHERE], moved=town.time(5))
    rows = [ELSEWHERE | no2("west", 3, 3), WEST | no2("west", 4, 4), WEST | no2("west", 5, 5)]
    assert counts(to.send("readings", rows)) == (2, 0, 0, 1)
    assert counts(to.send("readings", rows, column="lon=")) == (1, 0, 2, 0)
    assert "741 m" in to.send("readings", [ELSEWHERE | no2("west", 6, 6, lon=10.925)])["notes"][0]


def test_a_deleted_station_comes_back_with_its_withdrawal(api, to):
    api.put(f"{to.path}/stations/west/withdrawn", params={"start": town.time(1)}).raise_for_status()
    api.delete(f"{to.path}/stations/west").raise_for_status()
    to.send("readings", [WEST | no2("west", hour, 10) for hour in (0, 1)])
    assert to.values("west") == {0: 10}


@pytest.mark.parametrize("order", ["aba", "ba", "abca", "cab", "together"])
def test_verified_data_holds_against_provisional_data_in_any_order(to, order):
    files = {"a": eea(3, 30, 400, 32, 33), "b": eea(1, 27, None, 32), "c": eea(2, 31, 401, 35, 34)}
    for text in [files["b"] + files["a"].removeprefix(EEA)] if order == "together" else map(files.get, order):
        to.send("files", text)
    assert to.values("west") == {0: 27, 2: 32, 3: 34 if "c" in order else 33}


def test_an_operators_correction_and_flag_replace_verified_data_and_hold_against_provisional_data(to):
    to.send("files", eea(3, 30, 400, 32))
    assert counts(to.send("files", eea(1, 30))) == (0, 0, 1, 0)
    to.send("readings", [no2("west", 0, 28, flag=""), no2("west", 1, 400, flag="invalid")])
    again = to.send("files", eea(3, 30, 400, 33))
    assert (counts(again), again["outranked"], to.values("west")) == ((0, 1, 2, 0), 2, {0: 28, 2: 33})
    to.send("files", eea(3, 30, 400), status="verified")
    assert to.values("west") == {0: 30, 1: 400, 2: 33}


@pytest.mark.parametrize(
    "files",
    [
        [HEADER.strip() + f",status\nwest,{town.time(0)},no2,{rest}\n" for rest in ("30,provisional", "27,Verified")],
        [
            HEADER.strip() + f",flag,status\nwest,{town.time(0)},no2,{rest}\n"
            for rest in ("30,,provisional", "27,,final")
        ],
        [f"Date,Time,Nitrogen dioxide,Status\n08/01/2024,01:00:00,{rest} ugm-3\n" for rest in ("30,P", "27,R")],
    ],
    ids=["tidy", "beside a flag", "UK-AIR"],
)
def test_other_files_say_their_status_too(to, files):
    for text in (*files, files[0]):
        to.send("readings", text, station="west")
    assert to.values("west") == {0: 27}


@pytest.mark.parametrize("minutes", [[0], [0, 15, 30]], ids=["hourly", "samples"])
def test_the_file_with_a_withdrawn_value_does_not_bring_it_back_but_another_value_does(to, minutes):
    rows = [no2("west", minute / 60, 400) for minute in minutes]
    for batch in (rows, [rows[0] | {"flag": "invalid"}], rows):
        to.send("readings", batch)
    assert to.values("west") == {}
    to.send("readings", [rows[0] | {"value": 40}])
    assert to.values("west") == {0: 40 if minutes == [0] else 280}


@pytest.mark.parametrize(
    ("samples", "label", "expected"),
    [
        ({0: 400, 5: 10, 10: 10}, "start", {}),
        ({35: 400, 45: 10, 50: 10}, "start", {}),
        ({0: 400, 20: 10, 40: 10, 60: 1, 80: 2, 100: 6}, "start", {0: 140, 1: 3}),
        ({20: 400, 40: 10, 60: 10, 80: 7}, "end", {0: 140}),
        ({0: 400, 30: 10, 5: 10, 10: 10}, "start", {}),  # two at 30 minutes were complete
        ({0: 1, 15: 2, 30: 3, 310: 400, 480: 9}, "start", {0: 2, 8: 9}),  # one is left over from an outage
        ({10: 5, 70: 6, 130: 7}, "start", {0: 5, 1: 6, 2: 7}),
    ],
)
def test_samples_give_the_same_hours_in_any_order_and_batches(to, samples, label, expected):
    """Each station gets the same rows: the first all at once, the second one by one, the others at random."""
    ids, shuffler = [f"s{number}" for number in range(30)], random.Random(0)
    to.send("stations", [WEST | {"station_id": one} for one in ids])
    turns = [[0] * len(samples), range(len(samples))]
    turns += [shuffler.choices(range(len(samples)), k=len(samples)) for _ in ids[2:]]
    for turn in range(len(samples)):
        batch = [
            no2(one, minute / 60, value)
            for one, its in zip(ids, turns, strict=True)
            for (minute, value), when in zip(samples.items(), its, strict=True)
            if when == turn
        ]
        to.send("readings", batch, label=label)
    assert [to.values(one) for one in ids] == [expected] * len(ids)


@pytest.mark.parametrize("order", ["ab", "ba", "aba"])
def test_provisional_samples_neither_replace_nor_dilute_a_verified_hour(to, order):
    batches = {
        "a": [no2("west", minute / 60, 400, status="provisional") for minute in range(0, 120, 10)],
        "b": [no2("west", 0, 27, status="verified")],
    }
    for batch in order:
        to.send("readings", batches[batch])
    assert to.values("west") == {0: 27, 1: 400}


def test_too_few_samples_leave_an_hourly_value_as_it_was(to):
    to.send("readings", town.readings(range(24)))
    before = to.values("west")
    for minute, value in ((0, 400), (30, 10), (5, 10), (10, 10)):
        to.send("readings", [no2("west", 3 + minute / 60, value)])
    assert to.values("west") == before


def test_weather_and_traffic_in_pieces_are_those_of_the_whole_hour(to, service, name):
    for minute, value in ((20, 1), (60, 7), (0, 2), (40, 6), (20, 1)):
        to.send("weather", [{"time": town.time(minute / 60), "precipitation_mm": value, "pressure_hpa": 900 + value}])
        to.send("traffic", [{"time": town.time(minute / 60), "vehicles_per_hour": value, "lon": 10.9, "lat": 48.36}])
    rest = "JOIN regions r ON r.id = region_id WHERE name = %s ORDER BY time"
    assert service.sql(f"SELECT precipitation_mm, pressure_hpa FROM weather {rest}", name) == [(9, 903), (7, 907)]
    assert service.sql(f"SELECT vehicles_per_hour FROM traffic {rest}", name) == [(3,), (7,)]


def test_a_fix_sent_again_without_its_flag_stays_flagged(to):
    fix = {"device_id": "bus", "time": town.time(0), "lon": 10.9, "lat": 48.36, "pm25": 9}
    to.send("traces", [fix | {"flagged": True}])
    assert counts(to.send("traces", [fix])) == (0, 0, 1, 0)
    assert counts(to.send("traces", [fix | {"flagged": False}])) == (0, 1, 0, 0)


@pytest.mark.parametrize("hours", [1, 3, 24])
def test_in_nepal_a_utc_hour_goes_to_the_local_hour_that_it_overlaps_most(api, service, name, hours):
    to = Uploader(api, town.create(api, name, hours=None, timezone="Asia/Kathmandu"))
    to.send("readings", [no2("west", hour, hour) for hour in range(hours)])
    to.send("weather", [{"time": town.time(hour), "temperature_c": hour} for hour in range(hours)])
    assert to.values("west") == {hour + 0.25: hour for hour in range(hours)}
    query = "SELECT min(time) FROM weather JOIN regions r ON r.id = region_id WHERE name = %s"
    assert service.sql(query, name) == [(town.START + timedelta(minutes=15),)]


@pytest.mark.parametrize(
    ("route", "row"),
    [
        ("readings", {"station_id": "west", "no2": 9}),
        ("traces", {"device_id": "bus", "lon": 10.9, "lat": 48.36, "pm25": 9}),
    ],
)
def test_no_reading_is_from_the_future_but_a_clock_may_be_a_little_fast(to, route, row):
    now = datetime.now(UTC)
    report = to.send(route, [row | {"time": (now + timedelta(minutes=ahead)).isoformat()} for ahead in (2, 40, 1380)])
    assert counts(report) == (1, 0, 0, 2)
    assert "--timezone" in report["reasons"][0]["reason"] and "year" in report["reasons"][1]["reason"]


def test_weather_may_be_a_forecast_which_a_feed_may_replace(to, service, name):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    rows = [{"time": (now + timedelta(days=ahead)).isoformat(), "temperature_c": 9} for ahead in (-1, 1)]
    assert counts(to.send("weather", rows)) == (2, 0, 0, 0)
    query = "SELECT uploaded > 0 FROM weather JOIN regions r ON r.id = region_id WHERE name = %s ORDER BY time"
    assert service.sql(query, name) == [(True,), (False,)]


def test_the_hour_in_progress_may_be_labelled_by_its_end(to):
    end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    rows = [{"station_id": "west", "end": time.isoformat(), "no2": 9} for time in (end, end + timedelta(hours=2))]
    assert counts(to.send("readings", rows)) == (1, 0, 0, 1)


def test_a_stored_row_from_the_future_is_kept_and_waits_for_its_hour(api, to, service, name):
    hour = (datetime.now(UTC) - town.START) // timedelta(hours=1)
    to.send("readings", town.readings(range(hour - 30, hour - 1)))
    of_west = "FROM stations s JOIN regions r ON r.id = s.region_id WHERE r.name = %s AND station_id = 'west'"
    service.sql(f"INSERT INTO readings SELECT r.id, %s, s.id, 'no2', 400 {of_west}", town.time(hour + 2), name)
    assert api.get(to.path).json()["latest_hour"] == town.time(hour - 2)
    series = town.series(api, to.path, hour + 2, hour + 3, station="west")
    assert series["no2_measured"].to_list() == [None] and series["no2_mean"][0] < 60
    assert to.values("west")[hour + 2] == 400

    # In place of waiting for that hour, another is made to have just begun.
    def latest():
        return api.get(f"{to.path}/fields/latest.geojson").json()["start"]

    assert latest() == town.time(hour - 2)
    copy = "SELECT region_id, time + '1 hour', station, pollutant, value FROM readings JOIN regions ON id = region_id"
    service.sql(f"INSERT INTO readings {copy} WHERE name = %s AND time = %s", name, town.time(hour - 2))
    service.sql(f"INSERT INTO early_hours SELECT r.id, %s {of_west}", town.time(hour - 1), name)
    eventually(lambda: latest() == town.time(hour - 1))
