"""The prior's posterior at the stations: the first of two stages, whose cost does not depend on the places."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.field import kalman
from models.field.prior import SCALES, Prior, Screened

# Bounds the smoother's memory: the windows in a batch times a block's squared size.
BATCH_WORK = 40_000


@dataclass(frozen=True)
class Filled:
    """Anomalies as [windows, hours, S, P]; 0 for a channel that is never measured."""

    components: Tensor  # [SCALES, ...]: the posterior mean at each timescale
    variance: Tensor  # of their sum
    shared: Tensor  # its mean covariance with the pollutant's other channels
    expected: Tensor  # the posterior mean without the hour's own reading
    expected_variance: Tensor
    reading: Tensor  # NaN where there is none to believe
    sensor_variance: Tensor

    def at(self, window: NDArray[np.integer], hour: NDArray[np.integer]) -> "Filled":
        """These [1, hours], as one window."""
        return Filled(*(array[..., window, hour, :, :] for array in vars(self).values()))


def fill(prior: Prior, screened: Screened, hours: slice, device: torch.device) -> Filled:
    """From readings [windows, T, S, P]."""
    reading, sensor, air = (
        torch.tensor(x, dtype=torch.float32, device=device)
        for x in (screened.believed, screened.sensor_variance, screened.air_variance)
    )
    noise, shape = sensor + air, reading[:, hours].shape
    components = reading.new_zeros(SCALES, *shape)
    variance, shared, weights, precision = reading.new_zeros(4, *shape)
    for block in prior.blocks:
        covariance, others = reading.new_tensor(block.covariance), reading.new_tensor(_mean_of_others(block.pollutant))
        station, pollutant, core = (
            torch.as_tensor(x, device=device) for x in (block.station, block.pollutant, block.core)
        )
        at_once = len(reading) if device.type == "cuda" else max(1, BATCH_WORK // len(core) ** 2)
        for start in range(0, len(reading), at_once):
            batch = slice(start, start + at_once)
            own = (batch, slice(None), station, pollutant)
            smoothed = kalman.smooth(reading[own], noise[own], covariance, hours)
            to = (batch, slice(None), station[core], pollutant[core])
            components[:, *to] = kalman.components(smoothed.weights, covariance, hours)[..., core]
            variance[to] = smoothed.covariance.diagonal(dim1=2, dim2=3)[..., core].clamp(min=0)
            shared[to] = (smoothed.covariance * others).sum(-1)[..., core].clamp(min=0)
            weights[to], precision[to] = smoothed.weights[:, hours, core], smoothed.precision[..., core]

    reading, sensor = reading[:, hours], sensor[:, hours]
    missing = reading.isnan()
    return Filled(
        components,
        variance,
        torch.minimum(shared, variance),
        expected=torch.where(missing, components.sum(0), reading - weights / precision),
        expected_variance=torch.where(missing, variance + air, torch.maximum(1 / precision - sensor, air)),
        reading=reading,
        sensor_variance=sensor,
    )


def _mean_of_others(pollutant: NDArray[np.integer]) -> NDArray[np.floating]:
    others = (pollutant[:, None] == pollutant) & ~np.eye(len(pollutant), dtype=bool)
    return others / np.maximum(others.sum(1, keepdims=True), 1)
