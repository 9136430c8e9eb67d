"""More publishers' tables, in which something beside a value changes its meaning. The values are invented."""

import pytest

from app.errors import BadInput
from tests.ingest.reading import convert, readings

NINE, TEN = "2024-06-20 09:00", "2024-06-20 10:00"

# Each has one hour's value of 20 µg/m³, beside others that must not pass for one.
FILES = {
    "Zurich's intervals": (
        "Datum,Standort,Parameter,Intervall,Einheit,Wert,Status\n2024-06-20T10:00+0100,A,NO2,h1,µg/m3,20,bereinigt\n"
        "2024-06-21T00:00+0100,A,NO2,d1,µg/m3,31,provisorisch\n",
        {},
    ),
    "Lombardy's NA, for not valid": (
        "IdSensore,Data,Valore,Stato\nA,20/06/2024 09:00:00,20,VA\nA,20/06/2024 10:00:00,400,NA\n",
        {"pollutant": "no2", "valid": ["VA"]},
    ),
    "Seoul's instrument status": (
        f"Measurement date,Station code,Item code,Average value,Instrument status\n{NINE},A,9,20,0\n{TEN},A,9,70,1\n",
        {"column": ["pollutant=Item code"], "code": ["9=pm25"], "valid": ["0"]},
    ),
    "a mark for invalid data in ppb": (
        f"site,time,NO2 (ppb)\nA,{NINE},10.4575\nA,{TEN},9999\n",
        {},
    ),
    "a beta monitor's fault in mg/m³": (
        f"site,time,PM10 (mg/m3)\nA,{NINE},0.020\nA,{TEN},0.985\n" + f"A,{NINE},0.020\n",
        {},
    ),
    "a gap among the units": (f"site,time,parameter,value,unit\nA,{NINE},NO2,10.4575,ppb\nA,{TEN},NO2,11,\n", {}),
    "a period above each column": (
        "Station;A;A\nMesskomponente;Feinstaub (PM10);Ozon\nEinheit;µg/m³;µg/m³\n"
        "Messzeit;Gleitende 24-Stundenwerte;Stundenwerte\n20.06.2024 09:00;31;20\n",
        {},
    ),
    "statistics in Spanish": (
        f"id_station;fecha;tipo;contaminante;valor\nA;{NINE};Media horaria;NO2;20\n"
        f"A;{NINE};Media móvil octohoraria;O3;80\nA;{TEN};Máximo diario;NO2;90\n",
        {},
    ),
    "a clock with dots": ("site;Date;Time;NO2\nA;20/06/2024;09.00.00;20\nA;20/06/2024;10.00.00;-200\n", {}),
    "sizes in words": (
        "station,Year,Month,Day,Time [UTC],Particulate matter < 10 µm [µg/m3]\nA,2024,6,20,09:00,20\n",
        {},
    ),
    "sensors indoors": (f"Location ID,Location Type,time,PM2.5\nA,Outdoor,{NINE},20\nB,Indoor,{NINE},90\n", {}),
    "forecasts among the observations": (f"site,time,kind,o3\nA,{NINE},observed,20\nA,{TEN},forecast,90\n", {}),
    "both ends in one entry": (f"site,period,no2\nA,{NINE} - {TEN},20\n", {}),
}


@pytest.mark.parametrize("name", FILES)
def test_only_the_hourly_measurement_is_taken(name):
    content, options = FILES[name]
    assert [(row[0], row[1], row[3]) for row in readings(content, timezone="UTC", **options)] == [("A", NINE, 20)]


def test_an_index_is_no_concentration():
    with pytest.raises(BadInput, match=r"unknown unit \('AQI'\)"):
        convert(f"Hourly AQI values\nsite,time,pm25\nA,{NINE}Z,72\n")


def test_a_zone_that_a_table_names_is_taken_or_else_noted():
    assert readings(f"site,time,timezone,no2\nA,{NINE},UTC,20\n") == [("A", NINE, "no2", 20)]
    _, report = convert(f"site,Date (LST),no2\nA,{NINE},20\n", timezone="America/Chicago")
    assert "headed LST" in report.notes[0]
