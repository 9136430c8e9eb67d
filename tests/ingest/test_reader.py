"""Any table: however it is saved it gives the same rows, and what is ambiguous is never guessed."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import limits
from app.errors import AirgridError, BadInput, TooLarge
from app.ingest import spool
from app.ingest.files import tables
from tests.ingest.reading import convert, readings, utc

CLEAN = "station_id,time,pollutant,value\nKönig,2024-01-13T08:00:00Z,no2,12.5\nKönig,2024-01-13T08:00:00Z,pm25,1234\n"
EXPECTED = [("König", "2024-01-13 08:00", "no2", 12.5), ("König", "2024-01-13 08:00", "pm25", 1234)]
RECORDS = list(csv.DictReader(CLEAN.splitlines()))


def zipped(**files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        for name, content in files.items():
            members.writestr(name, content)
    return archive.getvalue()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(*rows):
    """The least that makes an xlsx file."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def links(kind, target):
        link = f'<Relationship Id="r1" Type="{relations}/{kind}" Target="{target}"/>'
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{link}</Relationships>'

    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    sheets = '<sheets><sheet name="A" sheetId="1" r:id="r1"/></sheets>'
    parts = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": links("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook {main} xmlns:r="{relations}">{sheets}</workbook>',
        "xl/_rels/workbook.xml.rels": links("worksheet", "worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet {main}><sheetData>{cells}</sheetData></worksheet>",
    }
    return zipped(**parts)


SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("12.5", "12,5").replace("1234", "1.234"),
    "thousands": CLEAN.replace("1234", '"1,234"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("no2", '"no2"'),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "spellings": CLEAN.replace("station_id", "Station ID").replace("no2", "NO₂").replace("pm25", '"PM2,5"'),
    "a title and empty rows": "Air quality, January\nExported,2024-02-01\n\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"a.csv": CLEAN, "README.txt": "Read me.", "__MACOSX/._a.csv": "\0\1"}),
    "Parquet": parquet(pl.read_csv(CLEAN.encode(), try_parse_dates=True)),
    "JSON": json.dumps(RECORDS),
    "JSON under a key": json.dumps({"count": 2, "readings": RECORDS}),
    "JSON lines": "\n".join(map(json.dumps, RECORDS)),
    "JSON columns": json.dumps({name: [record[name] for record in RECORDS] for name in RECORDS[0]}),
    "xlsx": workbook(["Title"], ["Station", "Time", "NO2", "PM2.5"], ["König", "2024-01-13T08:00Z", 12.5, 1234]),
    "a column per pollutant": "Station;Datum;Zeit (MEZ);NO₂ [µg/m³];PM2,5 (mg/m3)\nKönig;13.01.2024;09:00;12,5;1,234\n",
    "a column per station": "time,pollutant,König\n2024-01-13T08:00Z,no2,12.5\n2024-01-13T08:00Z,pm25,1234\n",
    "a row of units": "site,timestamp,no2,pm25\n,UTC,ug/m3,mg/m3\nKönig,2024-01-13 08:00,12.5,1.234\n",
    "a time in parts": "site,year,month,day,hour (UTC),no2,pm25\nKönig,2024,1,13,8,12.5,1234\n",
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_rows_however_they_are_saved(form):
    assert readings(SAME[form]) == EXPECTED
    assert convert(SAME[form])[1].rejected == 0


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-01-13 20:00",
        "2024/01/13 20:00:00.000",
        "13.01.2024 20:00",
        "13.1.24 20:00 Uhr",
        "13/01/2024 20:00",
        "1/13/2024 8:00 PM",
        "13-Jan-2024 20:00",
        "Sat, 13 Jan 2024 19:00:00 GMT",
        "January 13, 2024 8:00 pm",
        "20240113T2000",
        "2024011320",
        "2024-01-13T14:00-0500",
        "45304.8333333333",
        "1705172400",
        "1705172400000",
    ],
)
def test_a_time_in_any_spelling(spelling):
    assert readings(f"site;time;o3\nA;{spelling};1\n", timezone="Europe/Berlin")[0][1] == "2024-01-13 19:00"


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("site,time,no2\nA,01/02/2024 08:00Z,1\n", "--dates"),
        ("site,time,no2\nA,13/02/2024 08:00Z,1\nA,02/14/2024 08:00Z,1\n", "--dates"),
        ("site,time,no2 (mol/l)\nA,2024-01-02T08:00Z,1\n", "--unit"),
        ("site,time,pm10 (ppb)\nA,2024-01-02T08:00Z,1\n", "--unit"),
        ("time,wind speed\n2024-01-02T08:00Z,10\n", "--unit"),
        ("time,temperature\n2024-01-02T08:00Z,40\n", "--unit"),
        ("site,time,NO2,no2\nA,2024-01-02T08:00Z,1,2,3\n", "--column"),
        ("A,2024-01-02T08:00Z,no2,1\n", "--column"),
        ("site,time,pm10 (24h mean)\nA,2024-01-02T08:00Z,1\n", "more than an hour"),
        ("PM10 daily means\ntime,A,B\n2024-01-02T08:00Z,1,2\n", "more than an hour"),
        ("site,date,pm10\nA,2024-01-01,1\nA,2024-01-02,1\nA,2024-01-03,1\n", "whole days"),
        ('site,time,no2\n"A,2024-01-02T08:00Z,1\nB,2024-01-02T08:00Z,1\n', "quotes"),
    ],
)
def test_what_cannot_be_told_is_refused_with_the_way_out(text, option):
    with pytest.raises(BadInput, match=option):
        convert(text)


def test_one_late_date_settles_the_order_for_the_whole_file():
    text = "site,time,no2\n" + "".join(f"S{n},01/02/2024 08:00Z,1\n" for n in range(500)) + "A,01/13/2024 08:00Z,1\n"
    assert readings(text)[0][1] == "2024-01-02 08:00"


def test_a_mark_that_may_part_thousands_is_not_guessed():
    text = "time;vehicles_per_hour\n2024-01-02T08:00Z;980\n2024-01-02T09:00Z;1.234\n"
    assert "--decimal" in convert(text)[1].reasons[0].reason
    assert convert(text, decimal="comma")[0]["vehicles_per_hour"].to_list() == [980, 1234]


def test_bad_rows_are_rejected_one_by_one_with_their_numbers():
    rows = {
        "A,2024-01-02T08:00Z,no2,-1.5": None,
        "A,2024-01-02T09:00,no2,1": "no offset",
        "A,2024-01-02T10:00Z,no2,NaN": "not a number",
        "A,2024-01-02T11:00Z,no2,-999": "missing value",
        "A,2024-01-02T12:00Z,so2,1": "pollutant",
        "A,2024-02-30T13:00Z,no2,1": "not a date",
        "A,2204-01-02T14:00Z,no2,1": "future",
        "A,2024-01-02T15:00Z,no2,12,5": "more fields",
        ",2024-01-02T16:00Z,no2,1": "no station_id",
        "A,2024-01-02T17:00Z,no2,": "not a number",
        "A,2024-01-02T18:00Z,no2,inf": "not a number",
        "A,2024-01-02T19:00Z,no2,1": "later row",
        "A,2024-01-02T20:00+01:00,no2,2": None,
    }
    kept, report = convert("station_id,time,pollutant,value\n\n" + "\n".join(rows))
    assert kept["value"].to_list() == [-1.5, 2]
    expected = {number: cause for number, cause in enumerate(rows.values(), 3) if cause}
    assert [reason.row for reason in report.reasons] == list(expected)
    assert all(expected[reason.row] in reason.reason for reason in report.reasons)


def test_a_unit_in_both_the_name_and_the_row_of_units_keeps_its_column():
    rows, report = convert("time,relative_humidity_pct,wind_speed_ms,sun\n,%,m/s,h\n2024-01-02T08:00Z,46.5%,2,1\n")
    assert rows.row(0)[1:] == (46.5, 2) and report.tables[0].unused == ["sun (h)"]


def test_line_breaks_in_quotes_do_not_shift_row_numbers_across_pieces(monkeypatch):
    monkeypatch.setattr(tables, "PIECE_ROWS", 64)
    good = "".join(f'S{number},10,48,"three\nshort\nlines"\n' for number in range(150))
    rows, report = convert(f"station_id,lon,lat,name\n{good}last,10,99,\n")
    assert rows["name"].to_list() == ["three short lines"] * 150 and report.reasons[0].row == 152


def test_hours_that_a_spreadsheet_has_let_drift_stay_whole():
    drifted = workbook(["site", "time", "no2"], ["A", "2024-01-13 07:59:58.995", 1])
    assert readings(drifted, timezone="UTC")[0][1] == "2024-01-13 08:00"


@pytest.mark.parametrize(("column", "kept"), [("flag", 1), ("valid", 0)])
def test_false_is_invalid_only_in_a_column_of_validity(column, kept):
    assert len(readings(f"site,time,no2,{column}\nA,2024-01-02T08:00Z,1,False\n")) == kept


def test_a_workbook_with_a_cell_in_the_far_corner_is_refused_rather_than_fatal():
    with zipfile.ZipFile(io.BytesIO(workbook(["time"], [7]))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    far = {name: xml.replace(b"<c><v>", b'<c r="XFD1048576"><v>') for name, xml in parts.items()}
    with pytest.raises(TooLarge, match="stray cells"):
        convert(zipped(**far))


def test_geojson_points_are_stations():
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [10.5, 48.5]}}
    features = [point | {"properties": {"code": "001", "type": "Urban Traffic"}}]
    rows, _ = convert(json.dumps({"type": "FeatureCollection", "features": features}))
    assert rows.rows() == [("001", 10.5, 48.5, "traffic")]


def test_small_batches_and_parts_give_what_one_large_one_does(monkeypatch):
    start = datetime(2023, 10, 28, 20, tzinfo=UTC)
    instants = [start + timedelta(minutes=10 * step) for step in range(60)]
    text = "site,time,no2\n" + "".join(
        f"{site},{instant.astimezone(ZoneInfo('Europe/Berlin')):%d.%m.%Y %H:%M},{step}\n"
        for site in "ABCDEFG"
        for step, instant in enumerate(instants)
    )
    monkeypatch.setattr(tables, "PIECE_ROWS", 64)
    monkeypatch.setattr(spool, "PART_ROWS", 90)
    assert readings(text, timezone="Europe/Berlin") == [
        (site, f"{start + timedelta(hours=hour):%Y-%m-%d %H:%M}", "no2", 6 * hour + 2.5)
        for hour in range(10)
        for site in "ABCDEFG"
    ]


CHANGES = {
    "Europe/Berlin": ("2023-03-26T01:00", "2023-10-29T01:00"),
    "America/St_Johns": ("2023-03-12T05:30", "2023-11-05T04:30"),
    "Australia/Sydney": ("2023-04-01T16:00", "2023-09-30T16:00"),
    "America/Santiago": ("2023-04-02T03:00", "2023-09-03T04:00"),
    "Asia/Kathmandu": ("2023-01-01T00:15", "2023-06-01T00:15"),
}


@given(
    zone=st.sampled_from(list(CHANGES)),
    change=st.integers(0, 1),
    hours=st.tuples(st.integers(-30, -3), st.integers(3, 30)),
    spelling=st.sampled_from(["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M %p", "%Y%m%d%H%M"]),
    label=st.sampled_from(["start", "end"]),
    newest_first=st.booleans(),
)
def test_local_hours_come_back_as_the_instants_they_were_written_from(
    zone, change, hours, spelling, label, newest_first
):
    starts = [utc(CHANGES[zone][change]) + timedelta(hours=hour) for hour in range(*hours)]
    labels = [(start + timedelta(hours=label == "end")).astimezone(ZoneInfo(zone)) for start in starts]
    lines = [f"A,{time:{spelling}},{number}\n" for number, time in enumerate(labels)]
    text = "site,time,no2\n" + "".join(lines[:: -1 if newest_first else 1])
    rows, _ = convert(text, timezone=zone, label=label, dates="mdy" if "/" in spelling else None)
    assert rows.select("time", "value").rows() == list(zip(starts, range(len(starts)), strict=True))


@given(
    values=st.lists(st.decimals(-20, 5000, places=2), min_size=1, max_size=8),
    station=st.text(
        st.characters(categories=["Lu", "Ll", "Nd"], max_codepoint=255) | st.sampled_from(",;\"'"), min_size=1
    ),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_dialect_gives_back_what_was_written(values, station, separator, mark, encoding):
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    writer.writerow(["station_id", "time", "pollutant", "value"])
    for hour, value in enumerate(values):
        writer.writerow([station, f"2024-01-01T{hour:02}:00:00Z", "o3", str(value).replace(".", mark)])
    rows, _ = convert(text.getvalue().encode(encoding))
    assert rows.select("station_id", "value").rows() == [(station, float(value)) for value in values]


@settings(max_examples=200)
@given(
    form=st.sampled_from(list(SAME)), at=st.integers(0, 10**6), length=st.integers(0, 30), junk=st.binary(max_size=4)
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(form, at, length, junk):
    content = SAME[form].encode() if isinstance(SAME[form], str) else SAME[form]
    at %= len(content)
    try:
        rows, report = convert(content[:at] + junk + content[at + length :])
    except AirgridError as refusal:
        assert str(refusal)
    else:
        assert report.rejected == sum(report.causes.values()) and rows.height <= 6


def test_an_archive_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**6)
    blank = b"\n" * (10**6 + 1)
    for packed in (gzip.compress(blank), zipped(a=blank), zipped(a=gzip.compress(blank))):
        with pytest.raises(TooLarge, match="unpacks"):
            convert(packed)


@pytest.mark.parametrize("text", ['[{"a":' * 100_000, "[" + '{"a":' * 40 + "1" + "}" * 40 + "]"], ids=["endless", "40"])
def test_deeply_nested_json_is_refused(text):
    with pytest.raises(TooLarge, match="nested"):
        convert(text)
