"""The light denoiser, which gives the standardised residual its skew and its tails.

It acts on each value alone. Its flow is then one increasing function of the noise, which is tabulated once: quantiles
follow in closed form, and samples keep the prior's correlations.
"""

from math import pi

import numpy as np
import torch
from torch import Tensor, nn

from models.field.learned.network import from_zero
from models.field.posterior.marginals import NODES

WIDTH = 32
STEPS = 6
TRAINING_STEPS = 300
BATCH = 512
# The residuals are summarised by this many quantiles.
ATOMS = 300
# A standard normal counts as this many residuals, so that a few of them bend it little.
GAUSSIAN_WEIGHT = 300
# Past this the residuals say too little, and the tails go on as a normal's.
BENT_WITHIN = 2.75
LEAST_ANGLE = 0.08


class Denoiser(nn.Module):
    """The learned part of the flow, for several kinds of residual."""

    def __init__(self, kinds: int) -> None:
        super().__init__()
        self.read, self.kind = nn.Linear(3, WIDTH), nn.Embedding(kinds, WIDTH)
        last = from_zero(WIDTH, 1)
        self.rest = nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), last)

    def forward(self, x: Tensor, angle: Tensor) -> Tensor:
        """[kinds, any]"""
        inputs = torch.stack([x, torch.tanh(2 * x), 3 * angle - 2], -1)
        return self.rest(self.read(inputs) + self.kind.weight[:, None])[..., 0]

    @torch.no_grad()
    def bends(self, steps: int = STEPS) -> Tensor:
        """[kinds, NODES]: how far the probability flow of x = cos θ · clean + sin θ · noise moves each normal value.

        Where the clean residual and the noise share a covariance, the Gaussian part of that flow stands still. Only the
        learned part is left to integrate, by the midpoint rule, so a few steps keep the spread that DDIM would shrink.
        """
        x = start = self.kind.weight.new_tensor(NODES).clamp(-BENT_WITHIN, BENT_WITHIN).repeat(len(self.kind.weight), 1)
        step = pi / 2 / max(steps, 1)
        for angle in np.linspace(pi / 2, step, steps).tolist():
            middle = x - step / 2 * self(x, torch.full_like(x, angle))
            x = x - step * self(middle, torch.full_like(x, angle - step / 2))
        return x.cummax(1).values - start


def fit(residuals: list[Tensor], generator: torch.Generator) -> Denoiser:
    """Flow matching. The target is the mean over every clean value that could have led to x, so it has no noise."""
    levels = (torch.arange(ATOMS) + 0.5) / ATOMS
    normal = torch.special.ndtri(levels)
    atoms = normal.repeat(len(residuals), 1)
    for row, values in zip(atoms, residuals, strict=True):
        if len(values):
            # The median stays where the network put it.
            row.lerp_((values - values.median()).cpu().quantile(levels), len(values) / (len(values) + GAUSSIAN_WEIGHT))

    denoiser = Denoiser(len(residuals))
    optimiser = torch.optim.Adam(denoiser.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=TRAINING_STEPS, pct_start=0.1)
    shape = (len(residuals), BATCH // 2)
    for _ in range(TRAINING_STEPS):
        angle = LEAST_ANGLE + (pi / 2 - LEAST_ANGLE) * torch.rand(shape, generator=generator)
        cos, sin = angle.cos(), angle.sin()
        x = cos * atoms.gather(1, torch.randint(ATOMS, shape, generator=generator))
        x += sin * torch.randn(shape, generator=generator)
        noises = (x[..., None] - cos[..., None] * atoms[:, None]) / sin[..., None]
        clean = ((-0.5 * noises**2).clamp(min=-60).softmax(-1) @ atoms[..., None])[..., 0]
        loss = nn.functional.mse_loss(denoiser(x, angle), (cos * x - clean) / sin)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return denoiser
