"""A trained model, and forecasts with or without one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from models.corridor import batches, causal, decomposition, features, level
from models.corridor.decomposition import Climate
from models.corridor.inputs import Array, Places, Series
from models.corridor.network import Design, Network

FORMAT = 1
# The errors' shape is kept as its quantiles at the middles of 200 equal slices of probability.
PROBABILITIES = (np.arange(200) + 0.5) / 200
# Errors in units of their mean size, before any have been counted.
DEFAULT_SHAPE = stats.t.ppf(PROBABILITIES, df=4)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Learned on days that the network was not trained on."""

    trust: Array  # [horizon], the share of the network's correction that held there
    stretch: Array  # [horizon], of the network's scale
    shape: Array  # quantiles of error / scale


@dataclass(frozen=True, eq=False)
class Model:
    climate: Climate
    level_weights: Array
    network: Network
    calibration: Calibration

    def settings(self) -> dict[str, Any]:
        return {"format": FORMAT, "design": asdict(self.network.design), "sizes": self.network.sizes}

    def tensors(self) -> dict[str, Tensor]:
        arrays = {"level_weights": self.level_weights, **vars(self.climate), **vars(self.calibration)}
        weights = {f"network.{name}": weight for name, weight in self.network.state_dict().items()}
        return {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()} | weights

    @classmethod
    def restore(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device) -> Self:
        def arrays(*names: str) -> list[Array]:
            return [tensors[name].numpy() for name in names]

        network = Network(Design(**settings["design"]), *settings["sizes"])
        network.load_state_dict({name: tensors[f"network.{name}"] for name in network.state_dict()})
        shift, typical, *departures = arrays("shift", "typical", "departure_sum", "departure_count")
        return cls(
            Climate(float(shift), float(typical), *departures),
            tensors["level_weights"].numpy(),
            network.requires_grad_(False).to(device),
            Calibration(*arrays("trust", "stretch", "shape")),
        )


@dataclass(frozen=True, eq=False)
class Forecast:
    """log(PM2.5 + shift) is distributed as location + scale × shape."""

    location: Array  # [horizon, N]
    scale: Array  # [horizon, N]
    shape: Array
    shift: float

    @cached_property
    def outcomes(self) -> Array:
        """[horizon, N, 200]: equally likely concentrations, in rising order."""
        return self._concentration(self.shape[None, None].astype(np.float32))

    def quantile(self, probability: float) -> Array:
        return self._concentration(np.interp([probability], PROBABILITIES, self.shape))[..., 0]

    def _concentration(self, errors: Array) -> Array:
        # However wide the interval, no outcome lies over e⁴ times from the median, so that the mean stays finite.
        spread = np.clip(self.scale[..., None] * errors, -4, 4)
        return np.maximum(np.exp(self.location[..., None] + spread) - self.shift, 0)


def predict(model: Model, places: Places, series: Series) -> Forecast:
    """The steps that follow the series."""
    parts = decomposition.decompose(series, model.climate)
    given = level.predictors(series, parts, model.climate)
    # The errors that size the intervals are those of the trained weights, which have not been fitted to them.
    known = features.build(series, places, model.climate, parts, given.now, level.forecast(given, model.level_weights))
    levels = level.forecast(given, level.revise(series, parts, given, model.level_weights))[-1, :, None]
    windows = batches.ending_at(np.array([series.steps - 1]), np.arange(len(places.xy_m))[None])
    batch = batches.batch(known, places, windows, model.network.seen_wind.device)
    newest = torch.zeros_like(batch.baseline, dtype=torch.bool)
    newest[-1] = True
    with torch.inference_mode():
        outputs = model.network.decode(model.network.encode(batch), batch, newest.nonzero(as_tuple=True))
    correction, scale = (output.cpu().numpy().reshape(-1, series.horizon).T for output in outputs)
    calibration = model.calibration
    return Forecast(
        location=levels + parts.offset[-1] + calibration.trust[:, None] * correction,
        scale=calibration.stretch[:, None] * scale,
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
    scale = np.hypot(known.level_error[-1, :, None], known.scatter[-1])
    return Forecast(location, np.broadcast_to(scale, location.shape), DEFAULT_SHAPE, climate.shift)
