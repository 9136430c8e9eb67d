"""Files in the manner of publishers for whom we have no layout. Every name and value in them is invented."""

import json

import pytest

from app.ingest.kinds import Kind
from tests.ingest.reading import convert, readings, utc
from tests.ingest.test_reader import zipped

NINE = "2024-06-20 09:00"
UTC = {"timezone": "UTC"}
HOURS = ",".join(map(str, range(1, 25)))

FILES = {
    "CPCB": (
        "CENTRAL POLLUTION CONTROL BOARD,\nStation,Elm Nagar - XPCB\n"
        'Parameter,"PM2.5,NO2,CO"\nAvgPeriod,1 Hours\n,\nPrescribed Standards,,0-60,0-80,0-4\n'
        "From Date,To Date,PM2.5 (ug/m3),NO2 (ug/m3),NOx (ppb),CO (mg/m3)\n"
        "20-06-2024 14:30,20-06-2024 15:30,38,None,9,1\n",
        {"timezone": "Asia/Kolkata"},
        [("Elm Nagar - XPCB", NINE, "pm25", 38)],
    ),
    "LAQN": (
        "Site,Species,ReadingDateTime,Value,Units,Provisional or Ratified\n"
        "EL1,NO2,20/06/2024 09:00,26.6,ug m-3,P\nEL1,NOX,20/06/2024 09:00,50,ug m-3 as NO2,P\n"
        "EL1,PM2.5,20/06/2024 09:00,,ug m-3,P\n",
        UTC,
        [("EL1", NINE, "no2", 26.6)],
    ),
    "LAQN's columns": (
        "MeasurementDateGMT,Elm Road: Nitrogen Dioxide (ug/m3),Elm Road: Oxides of Nitrogen (ug/m3),"
        "Ash Way: Nitrogen Dioxide (ug/m3)\n2024-06-20 09:00,31,80,22\n",
        {},
        [("Ash Way", NINE, "no2", 22), ("Elm Road", NINE, "no2", 31)],
    ),
    "Airparif": (
        ",ORME:NO2,ORME:O3\n,Rue des Ormes,Rue des Ormes\n,ORME,ORME\n,dioxyde d azote,ozone\n,NO2,O3\n"
        ",microg/m3,microg/m3\n2024-06-20 10:00:00Z,17.5,60\n",
        {"label": "end"},
        [("ORME", NINE, "no2", 17.5), ("ORME", NINE, "o3", 60)],
    ),
    "Airparif's one pollutant": (
        ",ORME:NO2,PIN:NO2\n,Rue des Ormes,Les Pins\n,ORME,PIN\n,dioxyde d azote,dioxyde d azote\n,NO2,NO2\n"
        ",microg/m3,microg/m3\n2024-06-20 09:00:00Z,17.5,9\n",
        {},
        [("ORME", NINE, "no2", 17.5), ("PIN", NINE, "no2", 9)],
    ),
    "GIOŚ": (
        "Nr;1;2\nKod stacji;ZzWiaz;ZzBuk\nWskaźnik;NO2;PM10\nCzas uśredniania;1g;1g\nJednostka;ug/m3;mg/m3\n"
        "Kod stanowiska;ZzWiaz-NO2-1g;ZzBuk-PM10-1g\n2024-06-20 11:00;14,5;0,031\n",
        {"timezone": "+01:00", "label": "end"},
        [("ZzBuk", NINE, "pm10", 31), ("ZzWiaz", NINE, "no2", 14.5)],
    ),
    "AirData, by its columns alone": (
        "State Code,County Code,Site Num,Parameter Name,Date Local,Time Local,Date GMT,Time GMT,Sample Measurement,"
        "Units of Measure,Date of Last Change\n"
        "98,005,0002,Ozone,2024-06-20,03:00,2024-06-20,09:00,0.03,Parts per million,2024-09-01\n"
        "98,007,0002,PM2.5 - Local Conditions,2024-06-20,03:00,2024-06-20,09:00,8,"
        "Micrograms/cubic meter (LC),2024-09-01\n"
        "98,007,0002,PM10-2.5 - Local Conditions,2024-06-20,03:00,2024-06-20,09:00,5,ug/m3,2024-09-01\n"
        "98,007,0002,Sulfate PM2.5 LC,2024-06-20,03:00,2024-06-20,09:00,1,Micrograms/cubic meter (LC),2024-09-01\n",
        {"timezone": "America/Chicago"},
        [("98-005-0002", NINE, "o3", 59.86), ("98-007-0002", NINE, "pm25", 8)],
    ),
    "PurpleAir's card": (
        "UTCDateTime,mac_address,current_temp_f,pm1_0_atm,pm2_5_cf_1,pm10_0_cf_1,pm2_5_atm,pm10_0_atm,pm2.5_aqi_atm,"
        "p_2_5_um,pm2_5_atm_b\n"
        + "".join(f"2024/06/20T09:{m:02}:00z,aa:bb,90,3,41,51,30,40,89,7,33\n" for m in range(0, 60, 10)),
        {},
        [("aa:bb", NINE, "pm10", 40), ("aa:bb", NINE, "pm25", 30)],
    ),
    "PurpleAir's API": (
        json.dumps({"fields": ["time_stamp", "sensor_index", "pm2.5_atm"], "data": [[1718874000, 77, 6.5]]}),
        {},
        [("77", NINE, "pm25", 6.5)],
    ),
    "a Plantower's driver": (
        "time,pm10 env,pm25 env,pm100 env\n2024-06-20T09:00Z,4,7,9\n",
        {"station": "s"},
        [("s", NINE, "pm10", 9), ("s", NINE, "pm25", 7)],
    ),
    "Catalonia": (
        f"CODI EOI,DATA,CONTAMINANT,UNITATS,{','.join(f'{h:02}h' for h in range(1, 25))}\n"
        f"0899,20/06/2024,NO2,µg/m3,{',' * 9}44{',' * 14}\n0899,20/06/2024,SO2,µg/m3,{HOURS}\n",
        UTC,
        [("0899", NINE, "no2", 44)],
    ),
    "Barcelona": (
        f"ESTACIO,CODI_CONTAMINANT,ANY,MES,DIA,{','.join(f'H{h:02},V{h:02}' for h in range(1, 25))}\n"
        f"4,8,2024,6,20,{'99,N,' * 9}44,V{',99,N' * 14}\n4,7,2024,6,20{',1,V' * 24}\n",
        {"code": ["8=no2"], **UTC},
        [("4", NINE, "no2", 44)],
    ),
    "a day's hours by number": (
        f"Ozone in ppb\nsite,date,{HOURS}\nA,20240620,{',' * 9}10{',' * 14}\n",
        UTC,
        [("A", NINE, "o3", 19.953)],
    ),
    "New South Wales": (
        "Date,Time,ELMS OZONE 1h average [pphm],ASHBY OZONE 1h average [pphm]\n20/06/2024,20:00,2,1\n",
        {"timezone": "+10:00", "label": "end"},
        [("ASHBY", NINE, "o3", 19.953), ("ELMS", NINE, "o3", 39.907)],
    ),
    "hours as ranges": (
        "site;Datum;Uhrzeit;NO2\nA;20.06.2024;09:00-10:00;5\nA;20.06.2024;10:00-11:00;\n",
        UTC,
        [("A", NINE, "no2", 5)],
    ),
    "the clock before the date": ("site,Date Time,O3\n,,ug/m3\nA,09:00 6/20/2024,5\n", UTC, [("A", NINE, "o3", 5)]),
    "hours that are named by their end": (
        "site,date,hour ending,no2\nA,2024-06-20,10,5\n",
        UTC,
        [("A", NINE, "no2", 5)],
    ),
    "a clock without its colon": ("site,date,time,no2\nA,2024-06-20,900,5\n", UTC, [("A", NINE, "no2", 5)]),
    "columns known by what they hold": (
        "station,when,what,value,in,state\nA,2024-06-20T09:00Z,NO2,10,ppb,ok\nA,2024-06-20T10:00Z,NO2,99,ppb,maintenance\n",
        {},
        [("A", NINE, "no2", 19.125)],
    ),
    "a flag and a unit for each pollutant": (
        "site,time,NO2_Value,NO2_Unit,NO2_flag,O3_Value,O3_Unit,O3_flag,SO2_Value,SO2_flag\n"
        "A,2024-06-20T09:00Z,10,ppb,0,50,ug/m3,invalid,1,invalid\n",
        {},
        [("A", NINE, "no2", 19.125)],
    ),
    "a status after each value": (
        "site,time,SO2,Status,NO2,Status,O3,Status\nA,2024-06-20T09:00Z,1,bad,10,ok,50,bad\n",
        {},
        [("A", NINE, "no2", 10)],
    ),
    "the days on which a station opened and closed": (
        "Date Time,NO2,SiteID,DateStart,DateEnd\n"
        + "".join(f"2024-06-20T{hour}:00Z,{value},7,2006-01-01,2024-12-01\n" for hour, value in (("09", 30), (10, ""))),
        {},
        [("7", NINE, "no2", 30)],
    ),
    "rows of other statistics": (
        f"site,time,statistic,no2\nA,{NINE}Z,mean,30\nA,{NINE}Z,max,90\n",
        {},
        [("A", NINE, "no2", 30)],
    ),
    "a column for each station, and the pollutant as a type": (
        "date,hour,type,东,西\n20240620,9,PM2.5,30,\n20240620,9,PM2.5_24h,20,21\n20240620,9,AQI,50,51\n",
        UTC,
        [("东", NINE, "pm25", 30)],
    ),
    "a value in two units": (f"site,time,NO2 (ppb),NO2 (µg/m3)\nA,{NINE}Z,10,19\n", {}, [("A", NINE, "no2", 19)]),
    "a title that is a pair": (
        "Pollutant,NO2\ntime,A,B\n2024-06-20T09:00Z,1,2\n",
        {},
        [("A", NINE, "no2", 1), ("B", NINE, "no2", 2)],
    ),
    "files joined end to end": (
        "site,time,no2\nA,2024-06-20T09:00Z,1\nsite,time,no2\nB,2024-06-20T09:00Z,2\n",
        {},
        [("A", NINE, "no2", 1), ("B", NINE, "no2", 2)],
    ),
    "JSON with a list for each station": (
        json.dumps({name: [{"time": f"{NINE}Z", "no2": n}] for n, name in enumerate(["A", "B"], 1)}),
        {},
        [("A", NINE, "no2", 1), ("B", NINE, "no2", 2)],
    ),
    "JSON with a list for each pollutant": (
        json.dumps({"site": "A", "data": {name: [{"time": f"{NINE}Z", "value": 3}] for name in ("no2", "o3")}}),
        {"station": "A"},
        [("A", NINE, "no2", 3), ("A", NINE, "o3", 3)],
    ),
    "tenths of the unit": (
        "station,time,PM10 (0.1 µg/m³),NO2 [1/100 ppb],PM2.5 ug/m3,PM0.1 ug/m3\nA,2024-06-20 09:00Z,215,1000,7,1\n",
        {},
        [("A", NINE, "no2", 19.125), ("A", NINE, "pm10", 21.5), ("A", NINE, "pm25", 7)],
    ),
    "tenths in a column of units": (
        "station,time,pollutant,value,unit\nA,2024-06-20 09:00Z,pm10,215,0.1ug/m3\n",
        {},
        [("A", NINE, "pm10", 21.5)],
    ),
    **{
        f"AM and PM beside {names}": (
            f"station,{names},AM/PM,no2\nA,{time},AM,3\nA,{time},PM,4\n",
            UTC,
            [("A", NINE, "no2", 3), ("A", "2024-06-20 21:00", "no2", 4)],
        )
        for names, time in (("date,time", "2024-06-20,9:00"), ("date,hour", "2024-06-20,9"), ("time", NINE))
    },
    "JSON whose stations hold their readings": (
        json.dumps({"Header": [{"rows": 1}], "sites": [{"code": "A", "hours": [{"time": f"{NINE}Z", "pm10": 3}]}]}),
        {},
        [("A", NINE, "pm10", 3)],
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_it_is_read_with_only_what_its_owner_knows(name):
    content, options, expected = FILES[name]
    assert readings(content, **options) == expected


@pytest.mark.parametrize(
    ("name", "pollutant"),
    [
        *dict.fromkeys(["PM1.0", "pm1_0", "PM 1", "PM₁.₀", "PM4.0", "PM10-2.5 (ug/m3)", "PM2.5 AQI", "HNO3"]).items(),
        *dict.fromkeys(["NOx as NO2", "Lead in PM10 (ug/m3)", "Volatile PM10", "pm25_count", "NO2 max"]).items(),
        *dict.fromkeys(["PM10.0", "pm10_0_atm", "Feinstaub (PM10)", "PM10 Total 0-10um STP"], "pm10").items(),
        *dict.fromkeys(["PM2.5_ATM_ug/m3", "PM2.5-88101", "pm2p5", "PM 2,5", "pm25Conc"], "pm25").items(),
        *dict.fromkeys(["NO<sub>2</sub>", "no2ppb", "Nitrogen dioxide (NO2)"], "no2").items(),
    ],
)
def test_a_name_keeps_its_meaning_as_a_column_and_in_one(name, pollutant):
    wide = f'site,time,o3,"{name}"\nA,{NINE}Z,50,7\n'
    long = f'site,time,parameter,value\nA,{NINE}Z,o3,50\nA,{NINE}Z,"{name}",7\n'
    for text in (wide, long):
        assert {row[2] for row in readings(text)} == {"o3", pollutant} - {None}


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("valid", "Y", "N"),
        ("validité", "1", "-1"),
        ("flag", "gültig", "ungültig"),
        ("status", "OK", "calibration"),
        ("Data Quality Flag", "", "Not valid"),
        ("invalid", "0", "1"),
        ("validation_flag", "Y", "N"),
        ("Remarks", "windy", "zero and span check"),
    ],
)
def test_a_value_that_is_flagged_in_any_words_is_not_taken(column, good, bad):
    text = f"site,time,no2,{column}\nA,{NINE}Z,20,{good}\nB,{NINE}Z,400,{bad}\n"
    assert readings(text) == [("A", NINE, "no2", 20)]


def test_a_ratified_value_holds_against_a_provisional_one():
    assert readings(f"site,time,no2,Ratified\nA,{NINE}Z,20,yes\nA,{NINE}Z,30,no\n") == [("A", NINE, "no2", 20)]


BEIJING = "No,year,month,day,hour,PM2.5,TEMP,PRES,wd,WSPM,station\n1,2024,6,20,9,35,21.5,-1,NNW,2,Elm\n"
UNITS = {"unit": ["temperature_c=C", "wind_speed_ms=m/s"], **UTC}


def test_weather_beside_readings_is_read_too_and_a_bad_value_costs_only_itself():
    rows, report = convert(BEIJING, Kind.WEATHER, **UNITS)
    assert rows.rows() == [(utc("2024-06-20T09:00"), 21.5, None, 2, 337.5)] and report.rejected == 1
    rows, report = convert(BEIJING, **UNITS)
    assert rows["value"].to_list() == [35] and "also holds weather" in report.notes[0]


def test_weather_by_code_in_a_column_for_each_hour():
    heading = "MAGNITUD;PUNTO_MUESTREO;ANO;MES;DIA;" + ";".join(f"H{h:02};V{h:02}" for h in range(1, 25))
    lines = (f"{code};1_{code}_98;2024;01;20;{value};V" + ";0;N" * 23 for code, value in ((83, 4.5), (88, 9), (81, 2)))
    rows, report = convert("\n".join([heading, *lines]))
    assert rows.rows() == [(utc("2024-01-19T23:00"), 4.5, 2)] and report.tables[0].kind == "weather"


def test_a_bad_optional_value_leaves_its_row():
    rows, report = convert("station_id,lon,lat,noise\nA,10,48,loud\n")
    assert rows.rows() == [("A", 10, 48, None)] and (report.left_out, report.rejected) == (1, 0)
    rows, report = convert(f"device,time,lon,lat,pm25,pm10\nbus,{NINE}Z,10,48,12,error\n")
    assert rows.select("pm25", "pm10").rows() == [(12, None)] and (report.left_out, report.rejected) == (1, 0)


@pytest.mark.parametrize("position", ["48°30'00\"N;3°45'W", "48.5 N;3.75 W"])
def test_positions_in_degrees_and_minutes(position):
    assert convert(f"id;lat;lon\nA;{position}\n")[0].rows() == [("A", -3.75, 48.5)]


def test_a_position_in_one_column_and_points_in_kml():
    mark = (
        '<Placemark><name>Elm</name><ExtendedData><Data name="site id"><value>A</value></Data></ExtendedData>'
        "<Point><coordinates>-3.75,48.5,0</coordinates></Point></Placemark>"
    )
    kml = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Folder>{mark}</Folder></Document></kml>'
    for content in ("site id;name;geo_point_2d\nA;Elm;48.5, -3.75\n", kml, zipped(**{"doc.kml": kml})):
        assert convert(content)[0].rows() == [("A", "Elm", -3.75, 48.5)]


def samples(*values):
    return "site,time,no2\n" + "".join(f"A,2024-06-20T09:{5 * n:02}Z,{value}\n" for n, value in enumerate(values))


def test_a_mark_for_a_missing_value_is_told_from_a_peak_by_its_neighbours():
    assert readings(samples(*[20] * 10, 999, -9))[0][3] == 20
    assert readings(samples(*[900] * 11, 999))[0][3] == 908.25


def test_doubts_that_are_too_weak_to_refuse_a_file_are_noted():
    swapped = "site,time,pm25,pm10\n" + "".join(f"A,2024-06-20T0{hour}:00Z,30,10\n" for hour in range(3))
    daily = "site,time,no2\n" + "".join(f"A,2024-06-2{day}T09:00Z,30\n" for day in range(3))
    for text, words in ((swapped, "above PM10"), (daily, "days apart"), (samples(0.1), "another unit")):
        assert words in convert(text)[1].notes[0]
