"""Tube tables, by months or by the days on which the tubes were changed. Every name and value is invented."""

from itertools import pairwise

import polars as pl
import pytest

from app.errors import BadInput
from tests.ingest.reading import convert, readings, utc
from tests.ingest.test_reader import workbook

ON, CHANGED, OFF = "04/01/2023", "01/02/2023", "28/02/2023"


def periods(content, **options):
    rows, report = convert(content, timezone="UTC", **options)
    assert not report.rejected, report.reasons
    return rows.select(pl.col("time", "end").dt.to_string("%F"), "value").rows()


def headed(*names):
    return f"NO2 2023\nSite;{';'.join(names)}\nT1;{';'.join(map(str, range(41, 41 + len(names))))}\n"


@pytest.mark.parametrize(
    "content",
    [
        headed(f"{ON} - {CHANGED}", f"{CHANGED} - {OFF}"),
        headed("01/04/23-02/01/23", "02/01/23-02/28/23"),
        headed("2023-01-04/2023-02-01", "2023-02-01 to 2023-02-28"),
        headed("4th Jan to 1st Feb", "1st Feb to 28th Feb", "Annual mean"),
        headed("04-Jan-23 – 01-Feb-23", "01-Feb-23 – 28-Feb-23"),
        headed("Jan 4 - Feb 1, 2023", "Feb 1 - Feb 28, 2023"),
        headed("NO2 04.01.-01.02.2023", "NO2 01.02.-28.02.2023"),
        headed("Jan (04/01-01/02)", "Feb (01/02-28/02)"),
        headed(f'"Period 1\n{ON} -\n{CHANGED}"', f'"Period 2\n{CHANGED} -\n{OFF}"'),
        headed(f"{ON} - 31/01/2023", f"{CHANGED} - 27/02/2023"),
        f"NO2,Start,{ON},{CHANGED}\n,End,{CHANGED},{OFF}\nSite,Name,Jan,Feb\nT1,Elm,41,42\n",
        f"NO2\nSite,Name,Jan,Feb\nOn,,{ON},{CHANGED}\nOff,,{CHANGED},{OFF}\nT1,Elm,41,42\n",
        f"NO2\nSite,Jan,Feb\n,{ON} - {CHANGED},{CHANGED} - {OFF}\nT1,41,42\n",
        f"Site,Exposure,NO2\nT1,{ON} - {CHANGED},41\nT1,{CHANGED} - {OFF},42\n",
        f"Site,Date On,Date Off,Time (hr.),NO2\nT1,{ON},{CHANGED},672,41\nT1,{CHANGED},{OFF},648,42\n",
    ],
)
def test_a_tubes_own_days_are_its_period(content):
    assert periods(content) == [("2023-01-04", "2023-02-01", 41), ("2023-02-01", "2023-02-28", 42)]


def test_a_spreadsheets_dates_above_the_columns():
    days = [f"2023-{day} 00:00:00" for day in ("01-04", "02-01", "03-01")]
    sheet = workbook(["NO2"], ["On", *days[:2]], ["Off", *days[1:]], ["Site", "P1", "P2"], ["T1", 41, 42])
    assert periods(sheet) == [("2023-01-04", "2023-02-01", 41), ("2023-02-01", "2023-03-01", 42)]


@pytest.mark.parametrize(
    ("names", "days"),
    [
        (("29 Dec - 2 Feb", "2 Feb - 1 Mar"), ("2022-12-29", "2023-02-02", "2023-03-01")),
        (
            ("1 Nov - 6 Dec", "6 Dec - 3 Jan", "3 Jan - 31 Jan"),
            ("2023-11-01", "2023-12-06", "2024-01-03", "2024-01-31"),
        ),
        (("Jan-Mar", "Apr-Jun"), ("2023-01-01", "2023-04-01", "2023-07-01")),
        (("Apr-21 to Mar-22", "Apr 2022 - Mar 2023"), ("2021-04-01", "2022-04-01", "2023-04-01")),
    ],
)
def test_years_turn_and_months_are_whole(names, days):
    assert [one[:2] for one in periods(headed(*names))] == list(pairwise(days))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (headed(f"{ON} - {CHANGED}", f"{CHANGED} - 31/02/2023"), "31/02/2023' is no period"),
        (headed("Jan 23 - Mar 23", "Apr 23 - Jun 23"), "days or years"),
        (headed("2011/12", "2012/13"), "'2011/12' seems to be for a period"),
        (headed("Jan", "Feb (late)", "Mar"), "late\\)' seems to be for a period"),
        ("Site,lon,lat,Q1 2023,Q2 2023\nT1,-2,51,41,42\n", "'Q1 2023' seems to be for a period"),
    ],
)
def test_a_period_in_doubt_is_neither_guessed_nor_left_out(content, cause):
    with pytest.raises(BadInput, match=cause):
        periods(content)


def test_counts_and_shares_in_a_councils_report_are_no_concentrations():
    rows, report = convert("NO2: Number of 1-Hour Means > 200µg/m3\nSite,2022,2023\nA1,3,12\n", timezone="UTC")
    assert rows.is_empty() and "Number of 1-Hour Means" in report.reasons[0].reason
    rows, _ = convert("NO2 2023\nSite,Row,Jan,Feb\nT1,Result,40,41\nT1,Data capture (%),100,100\n", timezone="UTC")
    assert rows["value"].to_list() == [40, 41]
    with pytest.raises(BadInput, match="--only Row=a"):
        convert("NO2 2023\nSite,Row,Jan,Feb,Mar\nT1,a,40,41,42\nT1,b,672,672,840\n", timezone="UTC")


LONDON = {"timezone": "Europe/London"}
JANUARY, FEBRUARY, MARCH = (utc(f"2023-{month:02}-01T00:00") for month in (1, 2, 3))
TUBES = {
    "a column for each month": (
        "Diffusion tubes 2023\nSite ID,Site Type,Jan,Feb,Annual Mean: Raw Data,Comment\n"
        "T1,Roadside,41.5,-,41.5,Feb missing\n",
        {},
    ),
    "months with their years": ("Tube,NO2 Jan-23,NO2 Feb-23\nT1,41.5,0\n", {}),
    "months as a spreadsheet keeps them": (
        workbook(["NO2"], ["Site", *(f"2023-0{month}-01 00:00:00" for month in (1, 2, 3))], ["T1", 41.5]),
        {},
    ),
    "months under a merged cell": ("Site ID,Name,NO2 (µg/m3),\n,,Jan,Feb\nT1,Elm,41.5,\n", {"year": 2023}),
    "months under their years": ("NO2,2022,2023,\nSite,Dec,Jan,Feb\nT1,,41.5,\n", {}),
    "a year that starts in April": ("NO2\nSite,Nov,Dec,Jan\nT1,,,41.5\n", {"year": 2022}),
    "a row for each site and year": ("Site,Year,Jan,Feb\nT1,2023,41.5,\n", {"pollutant": "no2"}),
    "a row for each month": ("Site,Year,Month,NO2\nT1,2023,January,41.5\n", {}),
    "a month as a date": ("Site,Date,NO2\nT1,2023-01,41.5\n", {}),
    "days and times of hanging": (
        "Site,Date On,Time On,Date Off,Time Off,NO2\nT1,01/01/2023,00:00,01/02/2023,00:00,41.5\n",
        {"dates": "dmy"},
    ),
    "a date and the day it came off": ("Site,Date,Date Off,NO2\nT1,2023-01-01,2023-02-01,41.5\n", {}),
    "a column for each tube": ("NO2 2023\nMonth,T1,T2\nJanuary,41.5,\n", {}),
    "three tubes at one site": ("NO2 2023\nSite,Jan,Feb\nT1,40,\nT1,41,\nT1,43.5,\n", {}),
    "a row that sums up": ("NO2 2023\nSite,Jan,Feb\nT1,41.5,\nAverage,41.5,\n", {}),
    "raw months, adjusted for bias": ("NO2 2023\nSite,Jan,Feb\nT1,50,\n", {"factor": 0.83}),
}


@pytest.mark.parametrize("name", TUBES)
def test_a_tube_table_gives_the_means_of_its_months(name):
    content, options = TUBES[name]
    rows, report = convert(content, **LONDON, **options)
    assert rows.select("station_id", "time", "end", "pollutant", "value").rows() == [
        ("T1", JANUARY, FEBRUARY, "no2", 41.5)
    ]
    assert not report.rejected


def test_a_shift_that_ends_at_a_time_of_day_is_a_mean_into_the_next_day():
    rows, _ = convert("site,Date,Start time,End time,no2\nA,2024-01-01,22:00,06:00,55\n", timezone="UTC")
    assert rows.select("time", "end").rows() == [(utc("2024-01-01T22:00"), utc("2024-01-02T06:00"))]


def test_years_that_may_be_months_are_refused():
    with pytest.raises(BadInput, match="'2010/11' seems to be for a period"):
        convert("site,lon,lat,2010/11,2011/12\nA,-2.6,51.4,40.5,38.5\n", **LONDON)


def test_a_november_among_other_months_is_one():
    found = readings(
        "site,lon,lat,2010-10,2010-11,2010-12\nA,-2.6,51.4,40.5,38.5,30\n", pollutant="no2", timezone="UTC"
    )
    assert [row[1] for row in found] == [f"2010-{month}-01 00:00" for month in (10, 11, 12)]


def test_annual_means_at_national_grid_positions():
    text = (
        "Table A.4 – Annual Mean NO2 Monitoring Results (µg/m3)\n"
        "Diffusion Tube ID,X OS Grid Ref (Easting),Y OS Grid Ref (Northing),Valid Data Capture 2023 (%) (2),2022,2023,"
        "2023 bias adjusted\nT1,651409.903,313177.270,92,30.5,33,28\nNotes:,,,,,,\n"
    )
    rows, _ = convert(text, crs="27700", **LONDON)
    assert rows.select(pl.col("time", "end").dt.year(), "value").rows() == [(2022, 2023, 30.5), (2023, 2024, 28)]
    # The worked example of the Ordnance Survey's guide to coordinate systems, in ETRS89.
    assert rows.select("lon", "lat").row(0) == pytest.approx((1.716074, 52.658008), abs=1e-4)
    grouped = text.replace("651409.903,313177.270", '651.410,"313,177"')
    assert convert(grouped, crs="27700", **LONDON)[0]["lon"][0] == pytest.approx(1.716074, abs=1e-4)
    with pytest.raises(BadInput, match="do not lie where EPSG:25832"):
        convert(text, crs="EPSG:25832", **LONDON)
