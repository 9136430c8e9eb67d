"""An option wins or is refused, and the advice in a refusal works when it is followed to the letter."""

import json
import re
import shlex
from pathlib import Path

import pytest

import app.ingest
from app.errors import BadInput
from app.ingest.kinds import Kind
from app.ingest.options import Options
from tests.ingest.reading import convert, readings
from tests.ingest.test_layouts import LFU
from tests.ingest.test_reader import zipped
from tests.ingest.test_strangers import NINE, samples

PLAIN = f"site,time,no2\nA,{NINE}Z,10\n"
UTC = {"timezone": "UTC"}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (LFU, {"pollutant": "no2", "timezone": "Europe/Berlin"}, ("Augsburg/Nord", "2019-06-30 22:00", "no2", 5)),
        ("site,time (UTC),no2\nA,2024-06-20 11:00,10\n", {"timezone": "+02:00"}, ("A", NINE, "no2", 10)),
        (PLAIN, {"station": "B"}, ("B", NINE, "no2", 10)),
        (PLAIN.replace("no2", "no2 (ug/m3)"), {"unit": ["ppb"]}, ("A", NINE, "no2", 19.125)),
        (f"site,time,o3,no2\nA,{NINE}Z,1,10\n", {"pollutant": "no2"}, ("A", NINE, "no2", 10)),
        (f"site,time,param,value\nA,{NINE}Z,pm25,1\nA,{NINE}Z,no2,10\n", {"pollutant": "no2"}, ("A", NINE, "no2", 10)),
        (f"site,time,no2,Gaz\nA,{NINE}Z,1,10\n", {"column": ["no2=Gaz"]}, ("A", NINE, "no2", 10)),
        (
            "site,Date Local,Time Local,Date GMT,Time GMT,no2\nA,2024-06-20,09:00,2024-06-21,03:00,10\n",
            {"column": ["clock=Time Local"], **UTC},
            ("A", NINE, "no2", 10),
        ),
        (f"Land,Nr,time,no2\nX,07,{NINE}Z,10\n", {"column": ["station_id=Land+Nr"]}, ("X-07", NINE, "no2", 10)),
        (f"site,time,no2,flag\nA,{NINE}Z,10,suspect\n", {"valid": ["suspect"]}, ("A", NINE, "no2", 10)),
        ("site,time,no2\nA,172/24 09,10\n", {"time_format": "%j/%y %H", **UTC}, ("A", NINE, "no2", 10)),
        (
            "site,time,no2\nA,2024-06-20T11:00:00Z,10\n",
            {"time_format": "%Y-%m-%dT%H:%M:%SZ", "timezone": "Europe/Berlin"},
            ("A", NINE, "no2", 10),
        ),
    ],
)
def test_an_option_wins_over_the_file_and_its_publisher(text, options, expected):
    assert readings(text, **options)[0] == expected


@pytest.mark.parametrize(
    "options",
    [
        {"column": ["pm25=Dust"]},
        {"column": ["noise=site"], "station": "A"},
        {"unit": ["wind_speed_ms=km/h"]},
        {"pollutant": "o3"},
        {"dates": "mdy"},
        {"year": 2024},
        {"crs": "EPSG:27700"},
        {"invalid": ["9"]},
        {"code": ["8=no2"]},
        {"only": ["POC=1"]},
        {"table": "Sheet 2"},
        {"moved": "2024-01-01"},
    ],
    ids=str,
)
def test_an_option_that_applies_to_nothing_is_refused(options):
    with pytest.raises(BadInput, match=next(iter(options))):
        convert(PLAIN, **options)


def test_a_column_may_be_that_of_one_table_in_an_archive():
    archive = zipped(a=PLAIN, b=f"Kod,time,Gaz\nB,{NINE}Z,3\n")
    assert [row[0] for row in readings(archive, column=["station_id=Kod", "no2=Gaz"])] == ["A", "B"]


@pytest.mark.parametrize(
    "text",
    [
        "site,time,no2\n",
        f"site,time,no2\nA,{NINE}Z,\n",
        f"site,time,parameter,value\nA,{NINE}Z,SO2,3\n",
        f"time,PM2.5 AQI,temperature (C)\n{NINE}Z,50,20\n",
        f"site,time,no2,temperature (C)\nA,{NINE}Z,high,20\n",
        f"time,lon,lat,reading2\n{NINE}Z,10,48,7\n",
    ],
)
def test_a_file_that_gives_no_readings_is_no_success(text):
    with pytest.raises(BadInput):
        convert(text)


HOURS = [f"2024-06-20T{hour:02}:00Z" for hour in range(4)]
TWO_SERIES = "site,POC,time,no2\n" + "".join(f"A,{poc},{time},{10 * poc}\n" for time in HOURS for poc in (1, 2))
ONE_SERIES = "site,time,no2\n" + "".join(f"A,{time},{{0}}\n" for time in HOURS)
STACKED = f"Station,A\ntime,no2\n{NINE}Z,10\n\ntime,o3\n{NINE}Z,60\n"
FLAGGED = f"site,time,no2,QC\nA,{NINE}Z,10,1\nB,{NINE}Z,400,7\n"
TUBES = "NO2 2023\nSite,Jan,Feb,Bias adjusted annual mean\nT1,40,50,10\n"
NESTED = json.dumps([{"site": "A", "time": f"{NINE}Z", "sensors": [{"parameter": "no2", "result": 10}]}])

# A file, its options, the part of the advice that is followed, what its owner puts in for a word of it, and the
# first value that then results.
ADVICE = [
    (f"site,time,no2\nA,{NINE},10\n", {}, "--timezone", "UTC", 10),
    ("site,time,no2\nA,2024-03-31 02:00,10\n", {"timezone": "Europe/Berlin"}, r"--timezone=\S+00", None, 10),
    ("site,time,no2\nA,01/02/2024 08:00Z,10\n", {}, "--dates mdy", None, 10),
    ("site,time,no2\nA,13/02/2024 08:00Z,10\nA,02/14/2024 08:00Z,1\n", {}, "--dates dmy", None, 10),
    ("site,time,no2\nA,13/02/2024 08:00Z,10\n", {"dates": "mdy"}, "Leave out --dates", None, 10),
    ("site,time,no2\nA,20x06x24 9,10\n", UTC, "--time-format", "'%dx%mx%y %H'", 10),
    (f"site;time;pm10\nA;{NINE}Z;1.234\nB;{NINE}Z;980\n", {}, "--decimal comma", None, 1234),
    (b"site,time,no2\n\x81\x8d,2024-06-20T09:00Z,10\n", {}, "--encoding", "cp852", 10),
    (PLAIN.replace("no2", "no2 (mol/l)"), {}, "--unit '[^']+'", None, 10),
    (f"site,time,no2,unit\nA,{NINE}Z,10,g/m3\n", {}, "--unit '[^']+'", None, 10),
    (f"time,temperature,wind speed\n{NINE}Z,10,3\n", {}, r"--unit ('[^']+'|\S+/s)", None, 10),
    (ONE_SERIES.format(0.02), {}, "--unit no2=ppm", None, 38.25),
    (ONE_SERIES.format(0.02), {}, "--unit no2=ug/m3", None, 0.02),
    (ONE_SERIES.format(20).replace("no2", "no2 (ppm)"), {}, "--unit no2=ppb", None, 38.25),
    (f"site,time,NO2,NO2\nA,{NINE}Z,10,2\n", {}, "--column '[^']+'", None, 10),
    (f"site,time,pm1_0,pm2_5_x,pm2_5_y,o3\nA,{NINE}Z,1,2,3,10\n", {}, "--column pm25=(?=\\.)", None, 10),
    (f"site,time,NO2 Alphasense\nA,{NINE}Z,10\n", {}, "--column '[^']+'", None, 10),
    (f"time,Dust,temperature (C)\n{NINE}Z,10,20\n", {}, "--column pm25=Dust", None, 10),
    (f"time,Dust,temperature (C)\n{NINE}Z,3,10\n", {}, "--kind weather", None, 10),
    (f"site,time,no2,temperature (C)\nA,{NINE}Z,high,10\n", {}, "--kind weather", None, 10),
    (f"site,time,Gaz\nA,{NINE}Z,10\n", {}, "--column no2=NAME", "Gaz", 10),
    ("site,Czas,no2\nA,1718874000,10\n", {}, "--column time=NAME", "Czas", 10),
    ("Kod,lon,lat\nA,10,48\n", {}, "--column station_id=NAME", "Kod", 10),
    (f"A,{NINE}Z,10\n", {"column": ["no2=#3"]}, "--header-row 0|--column time=#2", None, 10),
    (f"site,time,value\nA,{NINE}Z,10\n", {}, "--pollutant no2", None, 10),
    (f"site,time,Stof,value\nA,{NINE}Z,42602,10\n", {"code": ["42602=no2"]}, "--column pollutant=NAME", "Stof", 10),
    (PLAIN, {"pollutant": "o3"}, "Leave out --pollutant", None, 10),
    (f"site,time,parameter,value\nA,{NINE}Z,Dust,10\n", {}, "--code Dust=POLLUTANT", "pm25", 10),
    (f"site,time,pollutant,value\nA,{NINE}Z,Dust,10\n", {}, "--code TEXT=POLLUTANT", "Dust=pm10", 10),
    (PLAIN + f"B,{NINE}Z,10\n", {"station": "C"}, "Leave out --station", None, 10),
    (PLAIN + f"B,{NINE}Z,10\n", {"station": "C"}, "--column station_id=", None, 10),
    (f"NO2\ntime,A,B\n{NINE}Z,1,10\n", {"station": "C"}, "--column value=NAME", "B", 10),
    (FLAGGED, {}, "--invalid=7", None, 10),
    (FLAGGED, {}, "--valid=1", None, 10),
    (FLAGGED, {}, "--column flag=", None, 10),
    ("id,lon,lat,method\nA,10,48,074\n", {}, "--column method=", None, 10),
    (TWO_SERIES, {}, r"--column \S+POC", None, 10),
    (TWO_SERIES, {}, "--only POC=1", None, 10),
    (zipped(a=ONE_SERIES.format(10), b=ONE_SERIES.format(3)), {}, "--table a", None, 10),
    (zipped(a=PLAIN, b="Site,NO2\nA,12.5\nB,3\n"), {}, "--table a", None, 10),
    (NESTED, {}, "--table sensors", None, 10),
    (STACKED, {}, "--header-row 2", None, 10),
    (STACKED, {}, "--header-row 5", None, 60),
    (samples(*[20] * 11, 999), {}, "--missing none", None, 101.583),
    (samples(*[10] * 9, 600, 600, 999), {}, "--missing 999", None, 117.273),
    ("site,Date,Collected,no2\nA,2023-01-04 10:00Z,2023-02-01 11:00Z,10\n", {}, "--column end=Collected", None, 10),
    ("site,Date,Collected,no2\nA,2023-01-04 10:00Z,2023-02-01 11:00Z,10\n", {}, r"--column end=(?=\.)", None, 10),
    ("site,date,pm10\nA,2024-01-01,10\n", UTC, "--period day", None, 10),
    ("site,time,pm10\n" + "".join(f"A,2024-01-0{day}T09:00Z,10\n" for day in (1, 2, 3)), {}, "--period day", None, 10),
    (f"site,time,no2,Dust\nA,{NINE}Z,10,3\n", {}, "--column pm25=Dust", None, 10),
    (f"site,time_aest,time_local,no2\nA,{NINE},2024-06-20 10:00,10\n", UTC, "--column time=time_aest", None, 10),
    ("Site,lon,lat,NO2\nT1,-2,51,10\n", UTC, "--year 2024", None, 10),
    ("Site,lon,lat,NO2\nT1,10,51,30\n", {}, "--kind stations", None, 10),
    ("Tube,Jan,Feb\nT1,10,20\n", UTC, "--year 2024", None, 10),
    ("Site,Easting,Northing,NO2 2023\nT1,359000,173000,10\n", UTC, "--crs EPSG:27700", None, 10),
    ("NO2\nSite,2023,2023\nT1,20,10\n", UTC, "--column value=#3", None, 10),
    (TUBES, UTC, "--column '[^']+'|--year", "2023", 10),
    ("NO2\nSite,04/01/2023 - 06/02/2023\nT1,10\n", UTC, "--dates dmy", None, 10),
    ("Site,lon,lat,Q1 2023\nT1,10,51,30\n", {}, "--kind stations", None, 10),
    (f"site,time,place,no2\nA,{NINE}Z,indoor,10\n", {}, "--column origin=", None, 10),
    ("site,time,Intervall,no2\nA,2024-06-20T00:00+01:00,d1,10\n", {}, "--period day", None, 10),
    (TUBES, UTC, "--factor", "0.25", 10),
]


def outcome(content, options):
    """The rows, and all that was said."""
    options = dict(options)
    kind = options.pop("kind", None)
    try:
        rows, report = convert(content, kind and Kind(kind), **options)
    except BadInput as refusal:
        return None, str(refusal)
    return rows, " ".join([*report.notes, *report.causes])


def followed(advice, filling, options):
    if advice.startswith("Leave out"):
        return {name: value for name, value in options.items() if f"--{name}" not in advice}
    words = shlex.split(re.sub("NAME|(TEXT=)?POLLUTANT", filling or "", re.sub(r"^(--[\w-]+)=", r"\1 ", advice)))
    name, value = words[0][2:].replace("-", "_"), (words[1:] or shlex.split(filling))[0]
    is_list = name != "kind" and Options.model_fields[name].default == []
    return options | {name: [*options.get(name, []), value] if is_list else value}


@pytest.mark.parametrize(("content", "options", "pattern", "filling", "value"), ADVICE, ids=[one[2] for one in ADVICE])
def test_advice_works_when_it_is_followed(content, options, pattern, filling, value):
    _, said = outcome(content, options)
    advice = [found[0] for found in re.finditer(pattern, said)]
    assert advice, said
    for one in advice:
        options = followed(one, filling, options)
    rows, said_then = outcome(content, options)
    assert rows is not None, said_then
    first = next(name for name in ("value", "temperature_c", "lon") if name in rows.columns)
    assert rows[first][0] == pytest.approx(value, abs=1e-3)


def test_every_option_that_a_message_names_has_its_advice_tested():
    """Those that need a region are followed in the tests of the API and of the commands."""
    elsewhere = {"--moved", "--correct-position", "--status", "--issued", "--track", "--label", "--layout"}
    sources = [path for path in Path(app.ingest.__file__).parent.rglob("*.py") if path.parent.name != "feeds"]
    named = {option for path in sources for option in re.findall(r"--[a-z][a-z-]+", path.read_text())}
    assert named - elsewhere <= {option for entry in ADVICE for option in re.findall(r"--[a-z][a-z-]+", entry[2])}
