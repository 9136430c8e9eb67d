"""The prior's posterior at the stations: the first of two stages, whose cost does not depend on the places."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from models.field.gaussian.kalman import Autoregressions
from models.field.gaussian.kriging import fuse
from models.field.posterior import silence
from models.field.prior.parameters import Block, Prior
from models.field.sensors.screening import Screened
from models.missing import Floats, Integers

# Bounds the smoother's memory: a batch's windows times its blocks' squared sizes.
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
    for batch, blocks in _batches(prior.blocks, len(reading), device):
        channels = np.stack([[block.station, block.pollutant] for block in blocks], 1)
        station, pollutant = torch.tensor(channels, device=device)
        core, others = torch.tensor(blocks[0].core, device=device), _mean_of_others(blocks[0].pollutant)
        own, to = (batch, slice(None), station, pollutant), (batch, slice(None), station[:, core], pollutant[:, core])
        y, H = (x[own].transpose(1, 2).flatten(0, 1) for x in (reading, noise))
        covariance = reading.new_tensor(np.stack([block.covariance for block in blocks], 1))
        if len(blocks) > 1:
            covariance = covariance.repeat(1, len(y) // len(blocks), 1, 1)
        process = Autoregressions(timescales_h, covariance)
        smoothed = process.smooth(y, H, hours)
        for whole, part in (
            (components, process.components(smoothed.u, hours)),
            (variance, smoothed.V.diagonal(dim1=2, dim2=3).clamp(min=0)),
            (shared, (smoothed.V * reading.new_tensor(others)).sum(-1).clamp(min=0)),
            (u, smoothed.u[:, hours]),
            (D, smoothed.D),
        ):
            whole[..., *to] = part[..., core].unflatten(-3, (-1, len(blocks))).transpose(-3, -2)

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


def _batches(blocks: tuple[Block, ...], windows: int, device: torch.device) -> Iterator[tuple[slice, list[Block]]]:
    """Windows and blocks to smooth together. Blocks of one make-up fill the room that few windows leave."""
    alike = defaultdict(list)
    for block in blocks:
        alike[block.pollutant.tobytes(), block.core.tobytes()].append(block)
    for group in alike.values():
        room = max(1, (GPU_BATCH_WORK if device.type == "cuda" else BATCH_WORK) // len(group[0].core) ** 2)
        together = max(1, room // windows)
        for first, start in product(range(0, len(group), together), range(0, windows, room)):
            yield slice(start, start + room), group[first : first + together]


def _mean_of_others(pollutant: Integers) -> Floats:
    others = (pollutant[:, None] == pollutant) & ~np.eye(len(pollutant), dtype=bool)
    return others / np.maximum(others.sum(1, keepdims=True), 1)
