"""What is assumed of a pollutant before its readings say otherwise. Variances are those of log(value + shift)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Typical:
    median: float  # µg/m³
    urban_effect: float  # on the log level, per unit of `levels.urbanity`
    site_spread: float  # how much places differ, relative to NO2


POLLUTANTS = {
    "no2": Typical(20.0, urban_effect=0.13, site_spread=1.0),
    "pm10": Typical(18.0, urban_effect=0.03, site_spread=0.65),
    "pm25": Typical(12.0, urban_effect=0.03, site_spread=0.65),
    "o3": Typical(50.0, urban_effect=-0.03, site_spread=0.5),
}

# A row for each timescale and one for the daily profile. The columns are the city as a whole, the contrast between
# its cleaner and dirtier places, and the ranges of `kriging.RANGES_M`.
ANOMALY_VARIANCES = (
    (0.010, 0.020, 0.004, 0.003, 0.004, 0.004),
    (0.060, 0.040, 0.002, 0.002, 0.003, 0.005),
    (0.080, 0.040, 0.003, 0.002, 0.002, 0.003),
    (0.020, 0.050, 0.001, 0.001, 0.001, 0.001),
)
WHITE_VARIANCE = 0.003
# The ranges' shares in the long-term level of NO2, beyond what the descriptors explain.
LEVEL_VARIANCES = (0.006, 0.004, 0.004, 0.006)
