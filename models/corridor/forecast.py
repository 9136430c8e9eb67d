"""A trained model, and forecasts with or without one."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import stats

from models.corridor import analogues, batches, causal, decomposition, features, level, spread
from models.corridor.analogues import Analogues
from models.corridor.decomposition import Climate
from models.corridor.inputs import Places, Series
from models.corridor.network import Design, Network
from models.missing import Floats, Integers
from models.scores import QUANTILE_LEVELS
from models.stored import Stored

FORMAT = 1
# The errors' shape is kept as its quantiles at the middles of 200 equal slices of probability.
PROBABILITIES = (np.arange(200) + 0.5) / 200
# Errors in units of their mean size, before any have been counted.
DEFAULT_SHAPE = stats.t.ppf(PROBABILITIES, df=4)
# In log units from the median. Of the measurements in validation, 1 in 5,000 lay further out than the first.
MEAN_REACH, QUANTILE_REACH = 2.5, 4


@dataclass(frozen=True, eq=False)
class Calibration:
    """Learned on days that the network was not trained on."""

    trust: Floats  # [horizon], the share of the network's correction that held there
    stretch: Floats  # [horizon], of the network's scale
    shape: Floats  # quantiles of error / scale

    def to_horizon(self, horizon: int) -> Self:
        """At leads that the network has not learned, its correction is left out."""
        added = (0, max(horizon - len(self.trust), 0))
        trust, stretch = np.pad(self.trust, added), np.pad(self.stretch, added, "edge")
        return replace(self, trust=trust[:horizon], stretch=stretch[:horizon])


@dataclass(frozen=True, eq=False)
class Model:
    climate: Climate
    level_weights: Floats
    analogues: Analogues | None  # release 0.1.0 kept none
    network: Network
    calibration: Calibration

    def stored(self) -> Stored:
        settings = {"format": FORMAT, "design": asdict(self.network.design), "sizes": self.network.sizes}
        arrays = {"level_weights": self.level_weights, **vars(self.climate), **vars(self.calibration)}
        stored = Stored(settings, {}).plus("", arrays).plus("network.", self.network.state_dict())
        return stored.plus("analogues.", vars(self.analogues) if self.analogues else {})

    @classmethod
    def restore(cls, stored: Stored, device: torch.device) -> Self:
        stored.require_format(FORMAT)
        network = stored.fill(Network(Design(**stored.settings["design"]), *stored.settings["sizes"]), device)
        kept = Analogues(**arrays) if (arrays := stored.arrays("analogues.")) else None
        return cls(stored.record(Climate), stored.arrays()["level_weights"], kept, network, stored.record(Calibration))


@dataclass(frozen=True, eq=False)
class Forecast:
    """log(value + shift) is distributed as location + scale × shape."""

    location: Floats  # [horizon, N]
    scale: Floats  # [horizon, N]
    shape: Floats
    shift: float

    @cached_property
    def outcomes(self) -> Floats:
        """[horizon, N, 200]: equally likely concentrations. Uncut, the highest would decide a wide forecast's mean."""
        return self._concentration(self.shape[None, None].astype(np.float32), MEAN_REACH)

    def quantile(self, probability: float) -> Floats:
        return self._concentration(np.interp([probability], PROBABILITIES, self.shape))[..., 0]

    def at(self, nodes: Integers) -> Self:
        return replace(self, location=self.location[:, nodes], scale=self.scale[:, nodes])

    def scored(self) -> Floats:
        """[1 + quantiles, horizon, N], as `Outcomes` holds a prediction."""
        quantiles = self._concentration(np.interp(QUANTILE_LEVELS, PROBABILITIES, self.shape))
        return np.concatenate([self.outcomes.mean(-1)[None], np.moveaxis(quantiles, -1, 0)])

    def _concentration(self, errors: Floats, reach: float = QUANTILE_REACH) -> Floats:
        departure = np.clip(self.scale[..., None] * errors, -reach, reach)
        return np.maximum(np.exp(self.location[..., None] + departure) - self.shift, 0)


def predict(model: Model, places: Places, series: Series) -> Forecast:
    """The steps that follow the series."""
    parts = decomposition.decompose(series, model.climate)
    given = level.predictors(series, parts, model.climate)
    weights = level.to_horizon(model.level_weights, series, given)
    # The errors that size the intervals are those of the trained weights, which have not been fitted to them.
    known = features.build(series, places, model.climate, parts, given.now, level.forecast(given, weights))
    levels = analogues.mixed(model.analogues, series, parts, given, level.revise(series, parts, given, weights))
    windows = batches.ending_at(np.array([series.steps - 1]), np.arange(len(places.xy_m))[None])
    batch = batches.batch(known, places, windows, model.network.seen_wind.device)
    newest = torch.zeros_like(batch.baseline, dtype=torch.bool)
    newest[-1] = True
    with torch.inference_mode():
        outputs = model.network.decode(model.network.encode(batch), batch, newest.nonzero(as_tuple=True))
    correction, scale = (output.cpu().numpy().reshape(-1, series.horizon).T for output in outputs)
    node_error = np.sqrt(np.maximum(scale**2 - known.level_error[-1, :, None] ** 2, 0))
    calibration = model.calibration.to_horizon(series.horizon)
    return Forecast(
        location=levels[:, None] + parts.offset[-1] + calibration.trust[:, None] * correction,
        scale=calibration.stretch[:, None] * spread.scale(series, known, node_error),
        shape=calibration.shape,
        shift=model.climate.shift,
    )


def predict_simply(places: Places, series: Series) -> Forecast:
    """With nothing trained: the level follows its daily profile, and each node's last residual fades."""
    climate = decomposition.blank_climate(series)
    parts = decomposition.decompose(series, climate)
    given = level.predictors(series, parts, climate)
    levels = level.forecast(given, level.default_weights(series, given))
    known = features.build(series, places, climate, parts, given.now, levels)

    residual, previous = parts.residual, causal.lag(parts.residual, 1)
    paired = np.isfinite(residual * previous)
    persistence = np.clip((residual * previous)[paired].sum() / ((previous[paired] ** 2).sum() + 0.1), 0, 0.95)
    steps_since = causal.age(residual)[-1] + np.arange(1, series.horizon + 1)[:, None]
    lingering = persistence**steps_since * np.nan_to_num(causal.last_value(residual)[-1])
    location = levels[-1, :, None] + parts.offset[-1] + lingering
    scale = spread.scale(series, known, np.full(location.shape, known.scatter[-1]))
    return Forecast(location, scale, DEFAULT_SHAPE, climate.shift)
