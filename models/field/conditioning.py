"""A model that has seen a batch of windows, and can be asked about any place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from models.field.fitting import newcomers
from models.field.gaussian.kriging import fuse
from models.field.inputs import History, Passes, Places
from models.field.learned import features
from models.field.learned.corrections import GAP, PLACE, Gaps
from models.field.model import FieldModel
from models.field.posterior import at_stations
from models.field.posterior.at_places import Kriger, Located
from models.field.posterior.at_stations import StationPosterior
from models.field.posterior.marginals import NODES, Marginals, Mixture
from models.field.posterior.nearness import Nearness
from models.field.posterior.passes import REACH_H, Fresh, Residuals
from models.field.prior import levels
from models.field.prior.background import slots
from models.field.prior.levels import Typed
from models.field.prior.parameters import Prior
from models.field.sensors.screening import calibrated, screen
from models.field.windows import Query, Window
from models.missing import Integers

# A reference station's reading further than this many spreads from what was expected is a local event, not noise.
EVENT_SPREADS = 3.0
# One station divides the doubt of the whole city's anomaly by about one more than this.
STATION_WORTH = 5.0
SPOT_M = 12.0
# Bounds memory: the windows in a batch times the stations.
BATCH_STATIONS = 2_000


@dataclass(frozen=True)
class Asked:
    """Some places, for one pollutant."""

    kriger: Kriger
    located: Located
    near: Tensor  # [n]: the places near a station
    shares: Tensor  # [S, n]: how far each is each of the kriger's stations
    fresh: Fresh | None = None
    in_gaps: Tensor | None = None  # [2, hours, S], as from `Gaps.corrections`

    @property
    def at_station(self) -> Tensor:
        """[N], from 0 to 1."""
        return torch.zeros_like(self.located.unexplained).index_put_((self.near,), self.shares.sum(0).clamp(max=1))


@dataclass(frozen=True)
class Conditioned:
    gaps: Gaps | None  # of a trained model
    history: History
    prior: Prior  # adapted to the history
    krigers: tuple[Kriger, ...]
    hours: Integers  # those asked for, since 1970
    smoothed: StationPosterior  # as one window of those hours
    slot: Integers  # [1, hours]
    fresh: tuple[Fresh | None, ...]  # by pollutant

    @classmethod
    def of(
        cls, model: FieldModel, history: History, window: Window, hours: Integers, at_stations_too: bool = True
    ) -> "Conditioned":
        """`hours` are counted from the first that is served. Only the stations' gaps need margins."""
        prior, slot = newcomers.adapt(model.prior, history), window.stack(slots(history))
        learned = model.learned if prior.blocks else None
        margin_h = max(features.MARGIN_H * (bool(learned) and at_stations_too), REACH_H * bool(history.passes))
        in_span = hours % window.served_h + window.before_h
        read = window.served(margin_h) if margin_h else slice(int(in_span.min()), int(in_span.max()) + 1)
        screened = screen(prior, history.stations, window.stack(calibrated(prior, history)), slot)
        smoothed, slot, gaps = at_stations.smooth(prior, screened, read, model.device), slot[:, read], None
        at = hours[None] // window.served_h, in_span[None] - read.start
        if learned:
            scaling, tensor = learned.scaling, smoothed.expected.new_tensor
            shown = (tensor(window.stack(x)[:, read]) for x in (scaling.covariates(history), scaling.wind(history)))
            gaps = Gaps(learned, prior, history.stations, smoothed, slot, tuple(shown), at)
        krigers = tuple(Kriger.of(prior, history.stations, p, model.device) for p in range(len(history.pollutants)))
        hours, first_hour = history.first_hour + window.before_h + hours, history.first_hour + read.start
        fresh = tuple(_fresh(kriger, history.passes, smoothed, slot, first_hour) for kriger in krigers)
        return cls(gaps, history, prior, krigers, hours, smoothed.at(*at), slot[at], fresh)

    def ask(self, places: Places, stations: Integers) -> list[Asked]:
        """For each pollutant."""
        nearness, asked = Nearness.of(places, stations, self.history.stations), []
        typed, near = (
            nearness.typed(self.history.stations, len(places)),
            self.krigers[0].stations.new_tensor(nearness.place),
        )
        for kriger, measures, fresh in zip(self.krigers, self.prior.measured.T, self.fresh, strict=True):
            shares = self.smoothed.expected.new_tensor(nearness.shares(measures)[:, measures].T)
            asked.append(Asked(kriger, kriger.locate(places, typed), near, shares, fresh))
        return asked

    def mixture(self, asked: list[Asked]) -> Mixture:
        return Mixture([self._marginals(each) for each in self._with_corrections(asked)], self.prior.part_and_whole)

    def _with_corrections(self, asked: list[Asked]) -> list[Asked]:
        """Only the stations' own series need them, so a map of cells does without the networks."""
        if not self.gaps or not len(asked[0].near):
            return asked
        wanted = np.zeros(len(self.history.stations), bool)
        for each in asked:
            wanted[each.kriger.stations[each.shares.any(1)].tolist()] = True
        found = self.gaps.corrections(wanted)
        return [replace(each, in_gaps=found[..., each.kriger.stations, each.kriger.pollutant]) for each in asked]

    def _marginals(self, asked: Asked) -> Marginals:
        kriger, located, own = asked.kriger, asked.located, asked.at_station
        kriged, name = kriger.krige(located, self.smoothed), self.prior.pollutant_names[kriger.pollutant]
        centre = located.background.at(self.slot) + kriged.components.sum(0)
        local, bends = kriged.local_variance, centre.new_zeros(len(NODES), len(own))
        if self.gaps and name in (learned := self.gaps.learned).prior.pollutant_names:
            trained = learned.prior.pollutant_names.index(name)
            bends = learned.bends[trained, PLACE, :, None].lerp(learned.bends[trained, GAP, :, None], own)
            if len(kriger.stations) > 1 and not learned.gaps_only:
                covariates, wind = (x[self.gaps.asked] for x in self.gaps.shown)
                edges = features.place_edges(kriger, located)
                inputs = features.of_places(kriger, located, edges, kriged, self.smoothed, wind)
                correction = learned.network.places[trained](inputs, covariates)
                factor = (2 * correction.log_scale).exp()
                centre, local = centre + correction.nudge, local * factor
                kriged = replace(kriged, gap_variance=kriged.gap_variance * factor)

        centre, elsewhere, one_sided = centre[0], 1 - own**2, kriger.one_sided(located, self.smoothed)
        level = elsewhere * located.level.variance.float() * kriger.sharpness(self.smoothed, self.slot)[0] ** 2
        local, gap, bendable = elsewhere * local[0], elsewhere * kriged.gap_variance[0], torch.ones_like(centre)
        if len(near := asked.near):
            share, low_cost = own[near], centre.new_tensor(kriger.low_cost)
            their_centre, their_variance, their_gaps = self._at_stations(kriger, asked.in_gaps) @ asked.shares
            centre[:, near] = (1 - share) * centre[:, near] + their_centre
            local[:, near] += share * their_variance
            bendable[:, near] = (1 - share + their_gaps).round(decimals=4)
            # A low-cost sensor does not know the level even of its own place.
            level[:, near] += share * (low_cost @ asked.shares) * located.level.variance[near].float()

        shift = float(self.prior.pollutants.shift[kriger.pollutant])
        gain = (kriger.gain_spread * (1 - shift / centre.exp()).clamp(min=0)) ** 2
        one_sided = None if one_sided is None else (elsewhere * one_sided).expand(-1, len(centre), -1)
        silence = self.smoothed.silence[0, ..., kriger.pollutant]
        found = Marginals(centre, level, gain, local, gap, silence, one_sided, bendable, bends, shift)
        return asked.fresh.refined(found, located.support, self.hours, 1 - own) if asked.fresh else found

    def _at_stations(self, kriger: Kriger, in_gaps: Tensor | None) -> Tensor:
        """[3, hours, S]: the centre, the variance, and 1 where there is no reading."""
        smoothed = self.smoothed
        series = (smoothed.expected, smoothed.expected_variance, smoothed.own_reading, smoothed.sensor_variance)
        background = smoothed.expected.new_tensor(self.prior.background.at(self.slot))
        background, expected, variance, reading, noise = (
            x[0][:, kriger.stations, kriger.pollutant] for x in (background, *series)
        )
        gap = reading.isnan()
        if in_gaps is not None:
            expected, variance = expected + in_gaps[0], variance * (2 * in_gaps[1]).exp()
        variance = variance + ((reading - expected) ** 2 - EVENT_SPREADS**2 * (variance + noise)).nan_to_num().clamp(
            min=0
        )
        # Soft consistency. The expectation leaves the hour's own reading out, so that it is counted once, here.
        centre = background + torch.where(gap, expected, fuse(expected, reading, variance, noise))
        return torch.stack([centre, torch.where(gap, variance, variance * noise / (variance + noise)), gap.float()])


def _fresh(
    kriger: Kriger, passes: Passes | None, smoothed: StationPosterior, slot: Integers, first_hour: int
) -> Fresh | None:
    """From the first window of the batch."""
    prior, pollutant = kriger.prior, kriger.pollutant
    if not passes or not (survey := prior.surveys.get(prior.pollutant_names[pollutant])):
        return None
    row = passes.observations.start_hour - first_hour
    chosen = np.flatnonzero((passes.observations.pollutant == pollutant) & (row >= 0) & (row < slot.shape[1]))
    if not len(chosen):
        return None
    own = passes.observations[chosen[np.argsort(row[chosen], kind="stable")]]
    # A fleet passes the same spots again and again.
    _, first, spot = np.unique(own.xy_m // SPOT_M @ [1, 2**24], return_index=True, return_inverse=True)
    places, row = passes.describe(own.xy_m[first]), own.start_hour - first_hour
    located = kriger.locate(places, Typed(*np.zeros((2, len(places)))), levels.on_the_road(prior.hyperprior, places))
    components = smoothed.components[:, 0][..., kriger.stations, pollutant]
    anomaly = sum(x @ part.weights.float().T for x, part in zip(components, located.parts, strict=False))
    expected = (located.background.at(slot[0].copy()) + anomaly)[row, spot].double().cpu().numpy()
    devices, device = np.unique(own.instrument, return_inverse=True)
    expected += np.array([survey.gains.get(each, 0.0) for each in devices.tolist()])[device]
    expected += prior.hyperprior.instruments.on_road * kriger.levels.known.typical.traffic
    value = np.log(own.value.clip(0) + prior.pollutants.shift[pollutant]) - expected
    measured = smoothed.reading[0][:, kriger.stations, pollutant].isfinite().sum(1).double()[row]
    city_share = float((1 / (1 + STATION_WORTH * measured)).mean())
    return Fresh.of(Residuals(own.xy_m, own.start_hour * 1.0, value, np.ones(len(own))), city_share)


def condition(model: FieldModel, query: Query) -> Iterator[Conditioned]:
    """The hours in order, in batches of windows that give the same numbers as one window at a time."""
    history, window, wanted = query.history, query.window, query.wanted
    # What is learned of a newcomer, or of the passes, must come from one window's readings only.
    any_new = newcomers.unmet(newcomers.align(model.prior, history), history).any()
    at_stations_too = bool(len(Nearness.of(query.places, query.station_of_place, history.stations).place))
    batch = (
        wanted
        // window.served_h
        // (1 if any_new or history.passes else 1 + BATCH_STATIONS // (1 + len(history.stations)))
    )
    for number in np.unique(batch):
        some = wanted[batch == number]
        first, last = some[[0, -1]] // window.served_h
        part = window.around(history, query.first_served_hour + first * window.served_h, last + 1 - first)
        yield Conditioned.of(model, part, window, some - first * window.served_h, at_stations_too)
