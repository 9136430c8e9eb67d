"""Fits the covariances between a block's channels.

The cosine transform makes the hours of a stretch nearly independent, so the likelihood needs only one scatter matrix
for each band of frequencies (Whittle's approximation), however long the history. Gaps are filled by posterior draws
between rounds (stochastic EM).
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.fft import dct

from models.field.gaussian.kalman import Autoregressions
from models.field.prior.parameters import Block, Prior
from models.missing import Floats

STRETCH_H = 96
BAND_EDGES = (0, 1, 2, 4, 7, 12, 20, 34, 58, STRETCH_H)
LEAST_STRETCHES = 4
ITERATIONS = 8
# How many observations the covariance that follows from the places alone is worth, besides one for each channel.
SHRINKAGE = 10.0


def stretches(anomaly: Floats, prior: Prior, work: int) -> Floats:
    """[stretches, STRETCH_H, S, P], spread evenly over those that have a fair share of readings."""
    padding = np.full((-len(anomaly) % STRETCH_H, *anomaly.shape[1:]), np.nan)
    every = np.concatenate([padding, anomaly]).reshape(-1, STRETCH_H, *anomaly.shape[1:])
    readings = np.isfinite(every).sum((1, 2, 3))
    useful = np.flatnonzero(readings > readings.max() / 10)[::-1]
    affordable = max(LEAST_STRETCHES, work // sum(len(block.core) ** 2 for block in prior.blocks))
    return every[useful[np.linspace(0, len(useful) - 1, min(affordable, len(useful))).round().astype(int)]]


def refit(prior: Prior, anomalies: Floats, device: torch.device, generator: torch.Generator) -> Prior:
    """One round for every block, from `stretches`."""
    fitted = [_fit_block(prior, block, anomalies, device, generator) for block in prior.blocks]
    for block, white in fitted:
        prior = prior.with_sites(block.station[block.core], block.pollutant[block.core], white=white[block.core])
    return replace(prior, blocks=tuple(block for block, _ in fitted))


def _fit_block(
    prior: Prior, block: Block, anomalies: Floats, device: torch.device, generator: torch.Generator
) -> tuple[Block, Floats]:
    """With its white noise, by minorisation-maximisation (Zhou et al. 2019), shrunk towards the usual covariance."""
    anomaly = torch.tensor(anomalies[..., block.station, block.pollutant], device=device)
    tensor, timescales_h = anomaly.new_tensor, prior.hyperprior.timescales_h
    white, covariance = tensor(prior.sites.white[block.station, block.pollutant]), tensor(block.covariance)
    completed = Autoregressions(timescales_h, covariance.float()[:, None]).complete(
        anomaly.float(), white.float().expand_as(anomaly), generator
    )

    transform, sizes = tensor(dct(np.eye(STRETCH_H), norm="ortho", axis=0)), np.diff(BAND_EDGES).tolist()
    bands = [band.flatten(0, 1) for band in (transform @ completed.double()).split(sizes, 1)]
    count = anomaly.isfinite().double().mean() * tensor([len(band) for band in bands])
    scatter = torch.stack([band.T @ band / len(band) for band in bands])
    # [J, bands]: the variance that a unit autoregression has in each.
    spectra = (transform @ Autoregressions(timescales_h, covariance).autocorrelations(STRETCH_H) * transform).sum(-1)
    response = torch.stack([band.mean(1) for band in spectra.split(sizes, 1)], 1)

    weight, exposure = SHRINKAGE + len(white), response * count
    usual = tensor(prior.usual_covariance(block.station, block.pollutant))
    usual_white = tensor(prior.pollutants.white[block.pollutant])
    for _ in range(ITERATIONS):
        inverse = torch.linalg.inv(torch.tensordot(response.T, covariance, 1) + white.diag())
        seen = inverse @ scatter @ inverse
        pull = covariance @ torch.tensordot(exposure, seen, 1) @ covariance + weight * usual
        root = torch.linalg.cholesky(torch.tensordot(exposure, inverse, 1) + weight * torch.linalg.inv(covariance))
        values, vectors = torch.linalg.eigh(root.mT @ pull @ root)
        half = torch.linalg.solve_triangular(root.mT, vectors * values.clamp(min=1e-12)[:, None] ** 0.25, upper=True)
        covariance = half @ half.mT
        seen_white, expected_white = (count @ x.diagonal(dim1=1, dim2=2) for x in (seen, inverse))
        white = ((white**2 * seen_white + SHRINKAGE * usual_white) / (expected_white + SHRINKAGE / white)).sqrt()
    return replace(block, covariance=covariance.cpu().numpy()), white.cpu().numpy()
