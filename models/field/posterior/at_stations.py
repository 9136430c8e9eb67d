"""The prior's posterior at the stations: the first of two stages, whose cost does not depend on the places."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.field.gaussian.kalman import Autoregressions
from models.field.gaussian.kriging import fuse
from models.field.posterior import silence
from models.field.prior.parameters import Prior
from models.field.sensors.screening import Screened
from models.missing import Floats, Integers

# Bounds the smoother's memory: the windows in a batch times a block's squared size.
BATCH_WORK, GPU_BATCH_WORK = 40_000, 1_000_000
# A reading with more excess variance than this tells nothing of other places, and would only cost precision.
WEIGHTLESS = 30.0
# Noise hides the air's peaks, and the logarithm's tangent misses them: the most that this adds to a gap's variance.
NOISY_GAPS = 0.5


@dataclass(frozen=True)
class StationPosterior:
    """Anomalies as [windows, hours, S, P]; 0 for a channel that is never measured."""

    components: Tensor  # [J, ...]: the posterior mean at each timescale
    variance: Tensor  # of their sum
    shared: Tensor  # its mean covariance with the pollutant's other channels
    expected: Tensor  # the posterior mean without the hour's own reading
    expected_variance: Tensor
    reading: Tensor  # as far as it speaks for other places; NaN where it does not, or there is none
    excess: Tensor  # the rest of it
    own_reading: Tensor  # as far as it speaks for its own place: all of a reference station's
    sensor_variance: Tensor
    noisy: Tensor  # from 0 to 1: how far noise beyond the usual drowns the channel
    silence: Tensor  # [..., 1, P]: where no station measures, the share of the doubt that lasts for days

    def at(self, window: Integers, hour: Integers | slice) -> "StationPosterior":
        """These [1, hours] as one window or, with a slice, some windows."""
        return StationPosterior(*(array[..., window, hour, :, :] for array in vars(self).values()))


def smooth(prior: Prior, screened: Screened, hours: slice, device: torch.device) -> StationPosterior:
    """From readings [windows, T, S, P]."""
    measured, sensor, wildness, air = (
        torch.tensor(x, dtype=torch.float32, device=device)
        for x in (screened.anomaly, screened.sensor_variance, screened.excess_variance, screened.air_variance)
    )
    reading, noise = torch.where(wildness < WEIGHTLESS, measured, torch.nan), sensor + wildness + air
    shape, timescales_h = reading[:, hours].shape, prior.hyperprior.timescales_h
    components = reading.new_zeros(len(timescales_h), *shape)
    variance, shared, u, D = reading.new_zeros(4, *shape)
    for block in prior.blocks:
        process = Autoregressions(timescales_h, reading.new_tensor(block.covariance))
        others = reading.new_tensor(_mean_of_others(block.pollutant))
        station, pollutant = torch.tensor(np.stack([block.station, block.pollutant]), device=device)
        core = torch.tensor(block.core, device=device)
        at_once = max(1, (GPU_BATCH_WORK if device.type == "cuda" else BATCH_WORK) // len(core) ** 2)
        for start in range(0, len(reading), at_once):
            batch = slice(start, start + at_once)
            own, to = (batch, slice(None), station, pollutant), (batch, slice(None), station[core], pollutant[core])
            smoothed = process.smooth(reading[own], noise[own], hours)
            components[:, *to] = process.components(smoothed.u, hours)[..., core]
            variance[to] = smoothed.V.diagonal(dim1=2, dim2=3)[..., core].clamp(min=0)
            shared[to] = (smoothed.V * others).sum(-1)[..., core].clamp(min=0)
            u[to], D[to] = smoothed.u[:, hours, core], smoothed.D[..., core]

    unusual = (sensor - air - sensor.new_tensor(prior.sites.white)).clamp(min=0)
    unusual = torch.where(measured.isnan(), torch.nan, unusual).nanmean(1, keepdim=True).nan_to_num()
    noisy = unusual / (unusual + variance + air)
    measured, reading, sensor, wildness = (x[:, hours] for x in (measured, reading, sensor, wildness))
    gap, wider = reading.isnan(), sensor.new_tensor(silence.variance_factor(prior, screened.ordinary)[:, hours, None])
    variance, shared = wider * variance, wider * shared
    expected = torch.where(gap, components.sum(0), reading - u / D)
    expected_variance = torch.where(
        gap, (1 + NOISY_GAPS * noisy) * (variance + air), torch.maximum(1 / D - sensor - wildness, air)
    )
    reading = torch.where(wildness > 0, fuse(expected, reading, expected_variance, wildness), reading)
    return StationPosterior(
        components,
        variance,
        torch.minimum(shared, variance),
        expected,
        expected_variance,
        reading,
        excess=(measured - torch.where(gap, expected, reading)).nan_to_num(),
        own_reading=torch.where(torch.tensor(screened.reference, device=device), measured, reading),
        sensor_variance=sensor,
        noisy=noisy,
        silence=1 - 1 / wider**2,
    )


def _mean_of_others(pollutant: Integers) -> Floats:
    others = (pollutant[:, None] == pollutant) & ~np.eye(len(pollutant), dtype=bool)
    return others / np.maximum(others.sum(1, keepdims=True), 1)
