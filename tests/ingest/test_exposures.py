"""Tube tables that give the days on which the tubes were changed. Every name and value is invented."""

from itertools import pairwise

import polars as pl
import pytest

from app.errors import BadInput
from tests.ingest.reading import convert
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
