"""What is measured, the range in which a value is believable, and the units it may come in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from app.ingest.values.words import fold, plain, runs, split

# Litres per mole at 20 °C and 1013.25 hPa, the conditions to which the EU refers gases.
MOLAR_VOLUME_L = 24.0551
# Whole numbers of tenths or hundredths of the unit that follows, as in `0.1 µg/m³` and `1/10 °C`.
FRACTION = r"(?<![\w.,])(?<!pm )(?:0[.,](?P<zeros>0*)1|1/10(?P<more>0*)|tenths(?: of)?)(?![\d.,]) ?"


@dataclass(frozen=True)
class Conversion:
    factor: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Measurand:
    unit: str  # in which it is stored
    low: float
    high: float
    units: Mapping[str, Conversion]  # by folded spelling
    needs_unit: bool = False  # several units are in common use, and their values overlap

    def conversion(self, text: str) -> Conversion | None:
        """From the unit that a text such as `P ugm-3 (FIDAS)` or `Ozon in µg/m³` names."""
        if fraction := re.search(rf"{FRACTION}(?P<rest>.+)", plain(text), re.IGNORECASE):
            unit, places = self.named(fraction["rest"]), 1 + len(fraction["zeros"] or fraction["more"] or "")
            if unit and fold(fraction["rest"]).startswith(unit):
                return replace(self.units[unit], factor=self.units[unit].factor / 10**places)
        return self.units.get(self.named(text))

    def named(self, text: str) -> str:
        """That unit, folded."""
        return next((run for run, _ in runs(split(text), 4) if run in self.units), "")

    def without_unit(self, words: list[str]) -> list[str]:
        for run, place in runs(words, 4):
            if run in self.units:
                return self.without_unit(words[: place.start] + words[place.stop :])
        return words


def _spelled(spellings: str, factor: float = 1.0, offset: float = 0.0) -> dict[str, Conversion]:
    return {fold(spelling): Conversion(factor, offset) for spelling in spellings.split()}


_MASS = _spelled(
    "ug/m3 ug/Nm3 mcg/m3 microg/m3 micrograms/m3 micrograms/cubicmeter microgramspercubicmeter microgramspercubicmetre "
    "мкг/м3"
) | _spelled("mg/m3 milligramspercubicmeter мг/м3", 1000)
_SPEED = (
    _spelled("m/s ms-1 mps m/sec")
    | _spelled("km/h kmh-1 kph km/hr", 1 / 3.6)
    | _spelled("mph", 0.44704)
    | _spelled("kn kt kts knots", 1852 / 3600)
)


def _concentration(grams_per_mole: float | None = None) -> Measurand:
    units = dict(_MASS)
    if grams_per_mole:
        per_ppb = grams_per_mole / MOLAR_VOLUME_L
        units |= _spelled("ppb ppbv nmol/mol partsperbillion", per_ppb)
        units |= _spelled("pphm partsperhundredmillion", 10 * per_ppb)
        units |= _spelled("ppm ppmv umol/mol partspermillion", 1000 * per_ppb)
    return Measurand("µg/m³", -50, 50_000, units)


POLLUTANTS = {
    "pm10": _concentration(),
    "pm25": _concentration(),
    "no2": _concentration(46.0055),
    "o3": _concentration(47.9982),
}
# Its units are those of any pollutant.
CONCENTRATION = POLLUTANTS["no2"]
PARTICLES = ("pm25", "pm10")
WEATHER = {
    "temperature_c": Measurand(
        "°C",
        -90,
        70,
        _spelled("°C ºC C celsius centigrade")
        | _spelled("°F ºF F fahrenheit", 5 / 9, -160 / 9)
        | _spelled("K kelvin", 1, -273.15),
        needs_unit=True,
    ),
    "relative_humidity_pct": Measurand("%", 0, 105, _spelled("% percent %rh")),
    "pressure_hpa": Measurand(
        "hPa",
        400,
        1100,
        _spelled("hPa mbar mb millibars")
        | _spelled("Pa", 0.01)
        | _spelled("kPa", 10)
        | _spelled("inHg", 33.8639)
        | _spelled("mmHg", 1.33322),
    ),
    "precipitation_mm": Measurand("mm", 0, 500, _spelled("mm mm/h l/m2") | _spelled("inch inches in", 25.4)),
    "wind_speed_ms": Measurand("m/s", 0, 120, _SPEED, needs_unit=True),
    "wind_direction_deg": Measurand("°", 0, 360, _spelled("° º degree degrees grad")),
}
QUANTITIES = {
    **POLLUTANTS,
    **WEATHER,
    "boundary_layer_height_m": Measurand("m", 0, 10_000, _spelled("m") | _spelled("km", 1000) | _spelled("ft", 0.3048)),
    "speed_ms": Measurand("m/s", 0, 150, _SPEED, needs_unit=True),
    "vehicles_per_hour": Measurand("vehicles/h", 0, 10_000_000, _spelled("vehicles/h veh/h kfz/h 1/h perhour count")),
}
# Loggers' marks for a missing value that would otherwise pass as measurements.
SENTINELS = (9999.0, 9999.9, 9999.99)
