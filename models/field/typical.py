"""What is assumed of a pollutant before its readings say otherwise. Variances are those of log(value + shift)."""

from dataclasses import dataclass

# A row for each timescale and one for the daily profile. The columns are the city as a whole, the contrast between
# its cleaner and dirtier places, and the ranges of `kriging.RANGES_M`.
GASES = (
    (0.005, 0.015, 0.004, 0.003, 0.005, 0.003),
    (0.040, 0.040, 0.002, 0.002, 0.005, 0.016),
    (0.070, 0.030, 0.003, 0.002, 0.002, 0.007),
    (0.025, 0.060, 0.001, 0.001, 0.002, 0.002),
)
PARTICLES = (
    (0.005, 0.020, 0.012, 0.007, 0.004, 0.003),
    (0.030, 0.040, 0.003, 0.003, 0.004, 0.007),
    (0.110, 0.040, 0.003, 0.002, 0.002, 0.003),
    (0.015, 0.040, 0.001, 0.001, 0.001, 0.001),
)
# Dust and fireworks fill a whole city with far heavier tails than a Gaussian's, which would pull them towards a usual
# day. So kriging takes the city's variance of particles at each timescale to be this many times larger.
EPISODES = (2.0, 30.0, 30.0)
WHITE_VARIANCE = 0.002
# The ranges' shares in the long-term level of NO2, beyond what the descriptors explain.
LEVEL_VARIANCES = (0.004, 0.003, 0.003, 0.004)


@dataclass(frozen=True)
class Typical:
    median: float  # µg/m³
    urban_effect: float  # on the log level, per unit of `levels.urbanity`
    site_spread: float  # how much the levels of places differ, relative to NO2
    anomaly_variances: tuple[tuple[float, ...], ...]
    episodes: tuple[float, ...] = (1.0, 1.0, 1.0)


POLLUTANTS = {
    "no2": Typical(20.0, urban_effect=0.13, site_spread=1.0, anomaly_variances=GASES),
    "pm10": Typical(18.0, urban_effect=0.02, site_spread=0.85, anomaly_variances=PARTICLES, episodes=EPISODES),
    "pm25": Typical(12.0, urban_effect=0.02, site_spread=0.85, anomaly_variances=PARTICLES, episodes=EPISODES),
    "o3": Typical(50.0, urban_effect=-0.03, site_spread=0.5, anomaly_variances=GASES),
}
