"""The `paper` preset: STGPD as published. The whole network runs on every node at every step, from white noise.

It is the baseline, not the product. Its graph joins the places that are asked for, so a place's numbers depend on the
others, and its samples are independent from window to window.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch_geometric.data import Data

from models.field import diffusion, examples, graph, sensors, windows
from models.field.covariates import COVARIATES, Scaling
from models.field.diffusion import ALPHA_BAR, Consistency, Evidence, K, Solver
from models.field.inputs import Floats, History, Places
from models.field.levels import COEFFICIENT_SPREADS, RADII, descriptor_vectors
from models.field.optimisation import Schedule, minimise
from models.field.windows import AFTER_H, BEFORE_H, WINDOW_H

WIDTH = 64
BATCH = 32
RATE = 1e-3
TRAINING_STEPS = 3_000
SAMPLES = 20
HIDDEN_SHARE = 0.2
# The graph compares every pair of nodes, and every step runs on all of them.
MOST_PLACES = 5_000
NODES_AT_ONCE = 2_000


class PaperNetwork(nn.Module):
    """ε_θ, with the z-scores of the training period."""

    centre: Tensor
    spread: Tensor

    def __init__(self, pollutants: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(pollutants))
        self.register_buffer("spread", torch.ones(pollutants))
        self.radii = nn.Parameter(torch.zeros(pollutants, RADII))
        self.read = nn.Linear(3 * pollutants, WIDTH)
        self.descriptors = nn.Linear(pollutants * len(COEFFICIENT_SPREADS), WIDTH)
        self.covariates = nn.Linear(COVARIATES, WIDTH)
        self.step = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.body = graph.GraphGRU(WIDTH, WIDTH, gradients=False)
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, pollutants))

    def forward(
        self, x: Tensor, t: Tensor, visible: Tensor, scene: "Scene", covariates: Tensor, wind: Tensor
    ) -> Tensor:
        """`x` and `visible` are [B, T, nodes, P], and `t` is [B]."""
        angles = t[:, None] * K ** -torch.linspace(0, 1, WIDTH // 2, device=t.device)
        attended = torch.einsum("pr,rnf->npf", self.radii.softmax(1), scene.descriptors).flatten(1)
        h = self.read(torch.cat([x, visible.nan_to_num(), visible.isfinite()], -1).permute(2, 0, 1, 3))
        h = h + (self.covariates(covariates) + self.step(torch.cat([angles.sin(), angles.cos()], 1))[:, None])
        h = self.body(h + self.descriptors(attended)[:, None, None], scene.graph, wind)
        # For a field of unit variance and nothing else known, the best guess of the noise is this multiple of x.
        return self.head(h).permute(1, 2, 0, 3) * _at(t).sqrt() + (1 - _at(t)).sqrt() * x


def _at(t: Tensor) -> Tensor:
    """ᾱ_t as [B, 1, 1, 1]."""
    return torch.tensor(ALPHA_BAR, device=t.device)[t, None, None, None]


@dataclass(frozen=True)
class Scene:
    graph: Data
    descriptors: Tensor  # [radii, nodes, features]

    @classmethod
    def of(cls, nodes: Places, stations: int, device: torch.device) -> "Scene":
        by_radius = np.nan_to_num([descriptor_vectors(nodes, None, radius) for radius in np.eye(RADII)])
        return cls(
            graph.dual_view(nodes, stations, device), torch.tensor(by_radius, dtype=torch.float32, device=device)
        )


@dataclass(frozen=True)
class Sampler:
    solver: Solver = "dpm++"
    steps: int = 20
    consistency: Consistency = "soft"
    noise: float = 0.05  # σ_y in z-scores, where a station has none of its own


@dataclass(frozen=True, eq=False)
class Paper:
    network: PaperNetwork
    scaling: Scaling
    pollutants: tuple[str, ...]
    sampler: Sampler = field(default_factory=Sampler)

    @torch.no_grad()
    def sample(self, window: History, places: Places, stations: NDArray[np.integer], samples: int, seed: int) -> Tensor:
        """[samples, hours, N, P] in µg/m³, for every hour that is served."""
        if window.pollutants != self.pollutants or len(stations) > MOST_PLACES:
            raise ValueError(
                f"This `paper` model maps {self.pollutants} at up to {MOST_PLACES} places: use the default preset."
            )
        network, known, elsewhere = self.network, len(window.stations.ids), np.flatnonzero(stations < 0)
        tensor, served = network.centre.new_tensor, slice(BEFORE_H, -AFTER_H)
        nodes = windows.joined_places(window.stations.places, windows.some_places(places, elsewhere))
        node = stations.copy()
        node[elsewhere] = known + np.arange(len(elsewhere))
        scene = Scene.of(nodes, known, network.centre.device)

        padding = (0, 0, 0, len(elsewhere))
        visible = nn.functional.pad(
            (tensor(window.readings[served]) - network.centre) / network.spread, padding, value=torch.nan
        )
        noise = nn.functional.pad(tensor(window.stations.noise)[:, None] / network.spread, padding).nan_to_num(
            self.sampler.noise
        )
        days = [
            x.unflatten(0, (-1, WINDOW_H))
            for x in (
                visible,
                tensor(self.scaling.covariates(window)[served]),
                tensor(self.scaling.wind(window)[served]),
            )
        ]
        generator = torch.Generator().manual_seed(seed)
        rows = torch.arange(len(days[0])).repeat(samples).split(max(1, NODES_AT_ONCE // len(nodes.xy_m)))
        drawn = torch.cat([self._reverse(scene, noise**2, generator, *(x[some] for x in days)) for some in rows])
        return (
            (drawn[:, :, node] * network.spread + network.centre)
            .clamp(min=0)
            .reshape(samples, -1, len(node), len(self.pollutants))
        )

    def _reverse(
        self,
        scene: Scene,
        variance: Tensor,
        generator: torch.Generator,
        visible: Tensor,
        covariates: Tensor,
        wind: Tensor,
    ) -> Tensor:
        return diffusion.reverse(
            lambda x, t: self.network(x, torch.full((len(x),), t, device=x.device), visible, scene, covariates, wind),
            Evidence(visible, variance, self.sampler.consistency),
            self.sampler.solver,
            self.sampler.steps,
            lambda: torch.randn(visible.shape, generator=generator).to(visible),
        )


def train(history: History, device: torch.device, progress: Callable[[float], None], effort: float) -> Paper:
    """Noise prediction on readings hidden at random (eq. 6), on the stations' graph. Draws from torch's generator."""
    network, scaling = PaperNetwork(len(history.pollutants)).to(device), Scaling.of(history)
    tensor, pooled = network.centre.new_tensor, history.readings.reshape(-1, len(history.pollutants))
    centre = np.nan_to_num(sensors.mean_of_known(pooled, 0))
    network.centre, network.spread = (
        tensor(centre),
        tensor(np.fmax(sensors.mean_of_known((pooled - centre) ** 2, 0), 1) ** 0.5),
    )
    scene = Scene.of(history.stations.places, len(history.stations.ids), device)

    history = examples.padded(history)
    values = (tensor(history.readings) - network.centre) / network.spread
    covariates, wind = tensor(scaling.covariates(history)), tensor(scaling.wind(history))
    validation = torch.as_tensor(examples.held_out(history.first_hour + np.arange(len(values))), device=device)
    batch = max(1, min(BATCH, NODES_AT_ONCE // len(history.stations.ids)))

    def loss(scored: Tensor, generator: torch.Generator | None = None) -> Tensor:
        middles = (scored & values.isfinite().any((1, 2))).nonzero()[:, 0].cpu()
        hours = (
            middles[torch.randint(len(middles), (batch, 1), generator=generator)]
            + torch.arange(WINDOW_H)
            - WINDOW_H // 2
        )
        clean, t = values[hours], torch.randint(1, K + 1, (batch,), generator=generator).to(device)
        hidden = torch.rand(clean.shape, generator=generator).to(device) < HIDDEN_SHARE
        noise = torch.randn(clean.shape, generator=generator).to(device)
        noisy = _at(t).sqrt() * clean.nan_to_num() + (1 - _at(t)).sqrt() * noise
        guess = network(noisy, t, torch.where(hidden, torch.nan, clean), scene, covariates[hours], wind[hours])
        target = hidden & clean.isfinite() & scored[hours][..., None, None]
        return ((guess - noise) ** 2 * target).sum() / target.sum().clamp(min=1)

    def validation_loss() -> float:
        generator = torch.Generator().manual_seed(0)
        return sum(float(loss(validation, generator)) for _ in range(8))

    days = np.isfinite(history.readings).any((1, 2)).sum() / WINDOW_H
    steps = max(20, int(effort * np.clip(10 * days, 100, TRAINING_STEPS)))
    minimise(network, lambda: loss(~validation), validation_loss, Schedule(steps, batch, RATE, plain=True), progress)
    return Paper(network.eval(), scaling, history.pollutants)


@dataclass(frozen=True)
class Ensemble:
    """One pollutant's samples [samples, hours, N], with the statistics of `Marginals` (eq. 13)."""

    samples: Tensor

    def quantiles(self, levels: Floats) -> Tensor:
        ordered = self.samples.sort(0).values
        # The k-th of n samples estimates the level k / (n + 1).
        position = ordered.new_tensor(levels * (len(ordered) + 1) - 1).clamp(0, len(ordered) - 1)
        return ordered[position.floor().long()].lerp(ordered[position.ceil().long()], position.frac()[:, None, None])

    def summary(self) -> Tensor:
        moments = torch.stack([self.samples.mean(0), self.samples.std(0)])
        return torch.cat([moments, self.quantiles(np.array([0.05, 0.5, 0.95]))])
