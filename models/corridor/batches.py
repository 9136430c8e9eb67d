"""Cuts the features into the tensors of one pass: B windows of L steps, each over a patch of n nodes."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.corridor import graph
from models.corridor.features import Features
from models.corridor.inputs import Places
from models.missing import Floats

WINDOW_STEPS = 16


@dataclass(frozen=True, eq=False)
class Windows:
    rows: NDArray[np.int64]  # [B, L]
    nodes: NDArray[np.int64]  # [B, n]

    def cut(self, values: Floats) -> Floats:
        """[L, B·n, ...] from [T, N, ...]."""
        picked = values[self.rows.T[:, :, None], self.nodes]
        return picked.reshape(len(picked), self.nodes.size, *values.shape[2:])

    def spread(self, values: Floats) -> Floats:
        """[L, B·n, ...] from [T, ...]."""
        return np.repeat(values[self.rows.T], self.nodes.shape[1], axis=1)


@dataclass(frozen=True, eq=False)
class Batch:
    """The patches lie side by side as one graph of M = B·n nodes."""

    inputs: Tensor  # [L, M, ·]
    lead: Tensor  # [L, M, horizon, ·]
    regime: Tensor  # [M], from 0 for the cleanest to just under 1
    edges: Tensor  # [2, E]
    edge_m: Tensor  # [E, 2], from source to target
    wind_m: Tensor  # [L, E, 2]
    baseline: Tensor  # [L, M, horizon], level plus offset
    scatter: Tensor  # [L, M, 1]
    level_error: Tensor  # [L, M, horizon]


def ending_at(last_rows: NDArray[np.int64], nodes: NDArray[np.int64]) -> Windows:
    return Windows(np.maximum(last_rows[:, None] + np.arange(1 - WINDOW_STEPS, 1), 0), nodes)


def batch(features: Features, places: Places, windows: Windows, device: torch.device) -> Batch:
    def tensor(values: Floats) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=device)

    nodes = windows.nodes.ravel()
    size = windows.nodes.shape[1]
    edges = np.concatenate([graph.edges(places.xy_m[patch]) + i * size for i, patch in enumerate(windows.nodes)], 1)
    xy_m = places.xy_m[nodes]
    place = np.broadcast_to(features.place[nodes], (WINDOW_STEPS, len(nodes), features.place.shape[1]))
    habits = [
        Windows(np.maximum(windows.rows - back, 0), windows.nodes).cut(features.habit) for back in features.steps_back
    ]
    habit = np.stack(habits, axis=-1, dtype=np.float32)[..., None]
    inputs = [windows.cut(features.node), windows.spread(features.shared), place, windows.cut(features.nearby)]
    return Batch(
        inputs=tensor(np.concatenate(inputs, axis=-1)),
        lead=tensor(np.concatenate([windows.spread(features.lead), habit], axis=-1)),
        regime=tensor((places.regime[nodes] + 0.5) / (places.regime.max() + 1)),
        edges=torch.as_tensor(edges, device=device),
        edge_m=tensor(xy_m[edges[1]] - xy_m[edges[0]]),
        wind_m=tensor(windows.spread(features.wind_m)[:, edges[0]]),
        baseline=tensor(windows.spread(features.level) + windows.cut(features.offset)[..., None]),
        scatter=tensor(windows.spread(features.scatter)[..., None]),
        level_error=tensor(windows.spread(features.level_error)),
    )
