"""The stations' forecast as their posterior, which the map's own kriging then carries to any place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from models import missing
from models.field import queries
from models.field.conditioning import Asked, Conditioned
from models.field.fitting import newcomers
from models.field.forecast import errors, stations
from models.field.forecast.forecaster import Forecaster
from models.field.forecast.outlooks import Outlook
from models.field.forecast.stations import READ_H, AtStations
from models.field.forecast.weather import HORIZON_H
from models.field.inputs import History, Places
from models.field.model import FieldModel
from models.field.posterior.at_places import MIDDLE_SCALE
from models.field.posterior.at_stations import StationPosterior
from models.field.posterior.marginals import Marginals
from models.field.posterior.samples import Basis, Waves
from models.field.prior.background import slots
from models.field.windows import Window
from models.missing import Floats, Integers

# The smoother reads these hours before the time of issue, and they can be served as they were then known.
SMOOTHED_H = 72
# The error of a station without a record of its own, against that of the others.
UNRECORDED = 1.5
# Where no station tells how far places differ in an hour, the map allows for more. A forecast does so gradually.
UNWITNESSED_ONSET_H = 12


@dataclass(frozen=True)
class Skewed(Marginals):
    skew: Tensor  # [hours, 1]: of the anomaly

    def value(self, normal: Tensor) -> Tensor:
        share = self.bendable * (self.local_variance + self.gap_variance) / self.variance
        return super().value(torch.addcmul(normal, share * self.skew, normal.abs()))


@dataclass(frozen=True)
class Shocked(Waves):
    """The error that the whole city shares has draws of its own, as the last column of the coefficients."""

    shocks: Tensor  # [pairs, hours, P]
    first_hour: int

    def coefficients(self, hours: Integers) -> Tensor:
        return torch.cat([super().coefficients(hours), self.shocks[:, hours - self.first_hour, :, None]], -1)

    def normal(self, marginals: Marginals, basis: Basis, coefficients: Tensor, pollutant: int) -> Tensor:
        share, shock = marginals.gap_variance / marginals.variance, coefficients[:, :, pollutant, -1:]
        others = replace(marginals, gap_variance=torch.zeros_like(share), one_sided=None)
        rest = super().normal(others, basis, coefficients[..., :-1], pollutant).mul_((1 - share).sqrt())
        return rest.addcmul_(share.sqrt(), torch.stack([shock, -shock], 1).flatten(0, 1))


@dataclass(frozen=True)
class Foreseen(Conditioned):
    """Some hours before the time of issue, as they were then known, and those of the forecast."""

    at_stations: AtStations
    skew: Tensor  # [hours, P]

    def during(self, hours: range) -> "Foreseen":
        rows = np.array(hours) - self.hours[0]
        smoothed = self.smoothed.at(0 * rows[None], rows[None])
        return replace(self, hours=self.hours[rows], smoothed=smoothed, slot=self.slot[:, rows], skew=self.skew[rows])

    def shocks(self, count: int, seed: int) -> Floats:
        """[count, hours, P]: the city's errors as standard normal values, the same whichever hours are asked for."""
        forecast, span_h = self.at_stations, SMOOTHED_H + HORIZON_H
        # With the same draws for every time of issue, what they lack by chance would be lacking every day.
        generator = np.random.default_rng([seed, forecast.issued])
        white = generator.standard_normal((count, span_h, len(forecast.shares)), np.float32)
        values, vectors = np.linalg.eigh(forecast.correlation)
        mixing = vectors * np.sqrt(values.clip(1e-3))
        white = white @ (mixing / np.linalg.norm(mixing, axis=1, keepdims=True)).T
        rows = self.hours - forecast.issued + SMOOTHED_H
        roots = np.linalg.cholesky(errors.autocorrelation(forecast.shares, np.arange(-SMOOTHED_H, HORIZON_H)))[:, rows]
        return np.stack([white[..., p] @ root.T for p, root in enumerate(roots)], -1)

    def sample(self, places: Places, samples: int, seed: int, named: Integers | None = None) -> Floats:
        """Joint samples [samples, hours, N, P] in µg/m³."""
        waves = Waves.of(seed, samples, self.prior, self.skew.device)
        shocks = self.skew.new_tensor(self.shocks((samples + 1) // 2, seed))
        shocked = Shocked(**vars(waves), shocks=shocks, first_hour=int(self.hours[0]))
        return queries.sample_given(self, shocked, places, named, samples)

    def _marginals(self, asked: Asked) -> Marginals:
        found, kriger = super()._marginals(asked), asked.kriger
        lead = self.skew.new_tensor(self.hours - self.at_stations.issued)[:, None]
        early = (lead >= 0) * torch.exp(-lead / UNWITNESSED_ONSET_H) / self.prior.hyperprior.usual_witnesses
        found.local_variance.mul_(1 - early * (1 - asked.at_station))
        if len(near := asked.near):
            # At a station the map counts all doubt as the place's own, but most of a forecast's is the city's.
            shared = (lead >= 0) * self.smoothed.shared[0][:, kriger.stations, kriger.pollutant] @ asked.shares
            shared = torch.minimum(shared * asked.at_station[near], 0.999 * found.local_variance[:, near])
            found.local_variance[:, near] -= shared
            found.gap_variance[:, near] += shared
        return Skewed(**vars(found), skew=self.skew[:, kriger.pollutant, None])


@dataclass(frozen=True, eq=False)
class Issue:
    """One forecast."""

    model: FieldModel  # a prior that has met the history's stations
    history: History
    at_stations: AtStations

    @classmethod
    def of(
        cls,
        model: FieldModel,
        forecaster: Forecaster,
        history: History,
        outlook: Outlook,
        earlier: Sequence[Outlook] = (),
    ) -> "Issue":
        """Nothing that the history holds from the outlook's time of issue on is used, except its calendar."""
        history = history.between(outlook.issued - READ_H, outlook.issued + HORIZON_H).as_of(outlook.issued)
        prior = newcomers.adapt(model.prior, history)
        found = stations.forecast(forecaster, prior, history, outlook, earlier)
        return cls(FieldModel(prior, model.device), history, found)

    @torch.no_grad()
    def foreseen(self, past_h: int = 1) -> Foreseen:
        """With up to SMOOTHED_H hours before the time of issue."""
        issued, window = self.at_stations.issued, Window(SMOOTHED_H - past_h, past_h, 0)
        past = Conditioned.of(self.model, self.history.between(issued - SMOOTHED_H, issued), window, np.arange(past_h))
        slot, tensor = slots(self.history)[-HORIZON_H:], past.smoothed.expected.new_tensor
        anomaly, shared, own, skew = map(tensor, self._anomalies(slot))
        # What the prior expects of the present anomalies keeps its timescale, so that no place jumps.
        fading = tensor(np.exp(-np.arange(1, HORIZON_H + 1) / np.array(past.prior.hyperprior.timescales_h)[:, None]))
        components = past.smoothed.components[:, :, -1:] * fading[:, None, :, None, None]
        components[MIDDLE_SCALE] += anomaly - components.sum(0)
        none, unread = torch.zeros_like(anomaly), torch.full_like(anomaly, torch.nan)
        ahead = StationPosterior(
            components,
            variance=shared + own,
            shared=shared,
            expected=anomaly,
            expected_variance=shared + own,
            reading=unread,
            excess=none,
            own_reading=unread,
            sensor_variance=none + 1,
            noisy=none,
            silence=none[:, :, :1],
        )
        parts = zip(vars(past.smoothed).values(), vars(ahead).values(), strict=True)
        whole = {
            "hours": np.arange(issued - past_h, issued + HORIZON_H),
            "smoothed": StationPosterior(*(torch.cat(pair, -3) for pair in parts)),
            "slot": np.c_[past.slot, slot[None]],
        }
        skew = torch.cat([skew.new_zeros(past_h, skew.shape[-1]), skew[0, :, 0]])
        return Foreseen(**vars(past) | whole, at_stations=self.at_stations, skew=skew)

    def _anomalies(self, slot: Integers) -> Floats:
        """[4, 1, HORIZON_H, S, P]: the median less the background, the city's variance, a station's own, the skew."""
        prior = self.model.prior
        found, background = np.zeros((4, HORIZON_H, *prior.measured.shape)), prior.background.at(slot)
        found[1:3] = 0.1  # for a pollutant that has no forecast, and is not served
        for pollutant, each in self.at_stations.forecasts.items():
            index = prior.measuring(pollutant)
            anomaly, unrecorded = each.median - background[:, index, pollutant], np.isnan(each.median)
            found[0][:, index, pollutant] = np.where(unrecorded, missing.mean(anomaly)[:, None], anomaly)
            found[2][:, index, pollutant] = (each.own_scale * np.where(unrecorded, UNRECORDED, 1)) ** 2
            found[1, ..., pollutant], found[3, ..., pollutant] = each.city_scale**2, each.skew
        return found[:, None]
