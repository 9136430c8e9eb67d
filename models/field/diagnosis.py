"""How far each sensor can be trusted."""

from dataclasses import dataclass

import numpy as np

from models.field import adaptation, windows
from models.field.inputs import History
from models.field.model import FieldModel
from models.field.prior import IGNORED, INSTRUMENT_VARIANCE, SCALES, SITE_ALONE, logged, screen, slots

# Fewer doubted hours than this in a day are a passing local event, not a fault.
SUSPECT_H = 3
# A sensor is erratic whose own variance is this many times what usually sets a station apart.
ERRATIC = 6.0


@dataclass(frozen=True)
class SensorHealth:
    station_id: str
    pollutant: str
    suspect: bool
    reason: str | None
    noise: float  # standard deviation in µg/m³ at the station's usual level
    gain: float  # reading = gain · truth + offset; 1 and 0 for a reference station
    offset: float


def health(model: FieldModel, window: History) -> list[SensorHealth]:
    """For every pollutant that a station measures, judged on the hours that the window serves."""
    prior = adaptation.adapt(model.prior, window)
    sites, usual, stations = prior.sites, prior.pollutants, window.stations
    screened = screen(prior, stations, logged(window, usual.shift, sites.calibration), slots(window))
    served = slice(windows.BEFORE_H, -windows.AFTER_H)
    hours, stuck, wild = (x[served].sum(0) for x in (np.isfinite(screened.anomaly), screened.stuck, screened.wild))
    erratic = sites.unshared[:SCALES].sum(0) + sites.white > ERRATIC * (
        usual.variances[:, :SCALES, SITE_ALONE:].sum((1, 2)) + usual.white
    )
    noise = np.sqrt(sites.white + INSTRUMENT_VARIANCE) * np.exp(sites.level)

    def reason(station: int, pollutant: int) -> str | None:
        enough = np.clip(hours[station, pollutant], 1, SUSPECT_H)
        if stuck[station, pollutant] >= enough:
            return f"stuck at one value for {stuck[station, pollutant]} h while its neighbours changed"
        if wild[station, pollutant] >= enough:
            return f"far outside the range of its neighbours for {wild[station, pollutant]} h"
        if stations.low_cost[station]:
            return None
        if sites.level_noise[station, pollutant] >= IGNORED:
            return "its long-term level is far from what the other stations suggest"
        return (
            "it follows the other stations much less than they follow each other"
            if erratic[station, pollutant]
            else None
        )

    return [
        SensorHealth(
            stations.ids[station],
            window.pollutants[pollutant],
            suspect=(why := reason(station, pollutant)) is not None,
            reason=why,
            noise=float(np.fmax(noise[station, pollutant], stations.noise[station])),
            gain=float(sites.calibration[0, station, pollutant]),
            offset=float(sites.calibration[1, station, pollutant]),
        )
        for station, pollutant in zip(*np.nonzero(prior.measured), strict=True)
    ]
