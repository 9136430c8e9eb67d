"""Gaussian noise with the prior's posterior covariance, as a function of the seed, the place and the hour alone.

A field is a sum of travelling waves whose frequencies are drawn from its kernel's spectrum (random Fourier features).
Subtracting what kriging would make of its values at the stations conditions it (Matheron's rule). No draw depends on
which other places or hours are asked for, so samples join up across chunks of a grid and across windows.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.field.inputs import Floats, Places
from models.field.kalman import TIMESCALES_H
from models.field.kriging import RANGES_M
from models.field.levels import COEFFICIENT_SPREADS
from models.field.mapping import MIDDLE_SCALE, Located, Mapper
from models.field.marginals import Marginals

WAVES = 16
LEVEL_WAVES = 48
# How many independent oscillations stand for the series of one linear feature.
COPIES = 8
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
ANOMALY_COLUMNS = 2 * COPIES + 2 * WAVES * len(RANGES_M)
LEVEL_COLUMNS = 1 + len(COEFFICIENT_SPREADS) + 2 * LEVEL_WAVES * len(RANGES_M) + 2 * WAVES
PARTS = len(TIMESCALES_H) + 1


@dataclass(frozen=True)
class Basis:
    """Rows of unit length, one for each place."""

    local: Tensor  # [N, columns]
    level: Tensor


@dataclass(frozen=True)
class Waves:
    """The columns of the local basis are each part's, then the white noise's; the gaps' follow in the coefficients."""

    parts: Tensor  # [PARTS, ranges, WAVES, 2], radians per metre
    level: Tensor  # [ranges, LEVEL_WAVES, 2]
    white: Tensor  # [1, WAVES, 2]
    frequencies: Tensor  # [pairs, P, columns / 2], radians per hour
    amplitudes: Tensor  # [pairs, P, columns / 2], complex
    level_amplitudes: Tensor  # [pairs, P, LEVEL_COLUMNS]
    mixing: Tensor  # [P, P]

    @classmethod
    def of(cls, seed: int, samples: int, correlation: Floats, device: torch.device) -> "Waves":
        """Samples come in ± pairs, and the first ones are the same however many are asked for."""
        space, time, amplitude, level = np.random.default_rng(seed).spawn(4)
        shape = ((samples + 1) // 2, len(correlation))
        uniform = time.random((*shape, PARTS * ANOMALY_COLUMNS // 2 + 2 * WAVES))
        *scales, profile, white, gaps = np.split(uniform, np.cumsum([ANOMALY_COLUMNS // 2] * PARTS + [WAVES]), -1)
        frequencies = [
            *(_autoregressive(part, hours) for part, hours in zip(scales, TIMESCALES_H, strict=True)),
            2 * np.pi / 24 * np.round(6 * profile - 3),
            np.pi * (2 * white - 1),
            _autoregressive(gaps, TIMESCALES_H[MIDDLE_SCALE]),
        ]
        arrays = (
            np.stack([_wavevectors(space, RANGES_M, WAVES) for _ in range(PARTS)]),
            _wavevectors(space, RANGES_M, LEVEL_WAVES),
            _wavevectors(space, RANGES_M[:1], WAVES),
            np.concatenate(frequencies, -1),
            amplitude.standard_normal((*uniform.shape, 2), np.float32).view(np.complex64)[..., 0],
            level.standard_normal((*shape, LEVEL_COLUMNS), np.float32),
            np.linalg.cholesky(correlation).astype(np.float32),
        )
        return cls(*(torch.tensor(array, device=device) for array in arrays))

    def coefficients(self, hours: NDArray[np.integer]) -> Tensor:
        """[pairs, hours, P, columns]: standard normal, for hours since 1970."""
        turns = self.frequencies[:, None] / (2 * np.pi) * self.frequencies.new_tensor(hours)[:, None, None]
        angle = turns.frac_().float().mul_(2 * np.pi)
        turned = self.amplitudes[:, None] * torch.complex(angle.cos(), angle.sin())
        return self.mixing @ torch.view_as_real(turned).flatten(-2)

    def basis(self, mapper: Mapper, located: Located, places: Places, at_station: Tensor) -> Basis:
        """A station's own gaps are as rough as a place's anomaly before any conditioning."""
        xy_m, elsewhere = mapper.xy_m.new_tensor(places.xy_m), ~at_station[:, None]

        def columns(vectors: Tensor, variances: Tensor, own: Tensor, theirs: Tensor, weights: Tensor) -> Tensor:
            linear, ranges = variances.split([len(variances) - len(vectors), len(vectors)])
            here = torch.cat([own * elsewhere * linear.sqrt(), _waves(vectors, ranges, xy_m, places.size_m)], 1)
            there = torch.cat([theirs * linear.sqrt(), _waves(vectors, ranges, mapper.xy_m, 0)], 1)
            return here.float() - (weights * elsewhere).float() @ there.float()

        local = []
        for vectors, part, kriged in zip(self.parts, mapper.parts, located.parts, strict=True):
            variances = torch.cat([part.variances[:2].repeat(COPIES) / COPIES, part.variances[2:]])
            own, theirs = located.features.repeat(1, COPIES), part.features.repeat(1, COPIES)
            local.append(columns(vectors, variances, own, theirs, kriged.weights))
        local.append(_waves(self.white, xy_m.new_tensor([mapper.white]), xy_m, places.size_m))

        solved, level = mapper.levels.kriging, located.level
        explained = columns(self.level, solved.variances, level.features, solved.features, level.kriged.weights)
        kerb = _waves(self.white, xy_m.new_ones(1), xy_m, 0) * (level.kerb_variance + 1e-9).sqrt()[:, None]
        return Basis(*(torch.nn.functional.normalize(torch.cat(x, 1).float()) for x in (local, [explained, kerb])))

    def normal(self, marginals: Marginals, basis: Basis, coefficients: Tensor, pollutant: int) -> Tensor:
        """[2 · pairs, hours, N]: standard normal, and correlated as the posterior is."""
        local, gaps = coefficients[:, :, pollutant].split([basis.local.shape[1], 2 * WAVES], -1)
        level = (self.mixing[pollutant] @ self.level_amplitudes) @ basis.level.T
        draw = (local @ basis.local.T).mul_(marginals.local_variance.sqrt())
        draw.addcmul_(marginals.gap_variance.sqrt(), gaps.sum(-1, keepdim=True) / (2 * WAVES) ** 0.5)
        draw.addcmul_(marginals.level_variance.sqrt(), level[:, None])
        draw /= (marginals.local_variance + marginals.gap_variance + marginals.level_variance).sqrt()
        return torch.stack([draw, -draw], 1).flatten(0, 1)


def _autoregressive(uniform: Floats, timescale_h: float) -> Floats:
    """Frequencies from the spectrum of exp(-|t| / timescale), a Cauchy distribution."""
    return np.tan(np.pi * (uniform - 0.5)) / timescale_h


def _wavevectors(generator: np.random.Generator, ranges_m: tuple[float, ...], waves: int) -> Floats:
    """[ranges, waves, 2], stratified over the spectrum of exp(-distance / range) in the plane."""
    tail = (np.arange(waves) + 1 - generator.random((len(ranges_m), waves))) / waves
    angle = GOLDEN_ANGLE * np.arange(waves) + 2 * np.pi * generator.random((len(ranges_m), 1))
    length = np.sqrt(1 / tail**2 - 1) / np.array(ranges_m)[:, None]
    return np.stack([length * np.cos(angle), length * np.sin(angle)], -1)


def _waves(vectors: Tensor, variances: Tensor, xy_m: Tensor, size_m: float) -> Tensor:
    """[N, 2 · ranges · waves]: each wave's cosine and sine, averaged over a square of the size."""
    amplitude = (variances[:, None] / vectors.shape[1]).sqrt() * torch.sinc(vectors * size_m / (2 * np.pi)).prod(-1)
    angle = (xy_m @ vectors.flatten(0, 1).T / (2 * np.pi)).frac_().float().mul_(2 * np.pi)
    return (torch.stack([angle.cos(), angle.sin()], -1) * amplitude.flatten()[:, None].float()).flatten(1)
