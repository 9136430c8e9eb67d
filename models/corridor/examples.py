"""A series made ready to learn from: the level's weights, the network's features, and what each is scored on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor

from models.corridor import batches, causal, decomposition, features, level
from models.corridor.analogues import Analogues
from models.corridor.batches import Batch
from models.corridor.decomposition import Climate
from models.corridor.features import Features
from models.corridor.inputs import Places, Series
from models.missing import Floats

FOLDS = 5
PATCH_NODES = 40
# The first steps of a window only warm the GRU up.
WARM_UP_STEPS = 3
MEMORY_HALF_LIFE_DAYS = 60


@dataclass(frozen=True, eq=False)
class Lesson:
    """A batch, and the K measurements that it is scored on. Nothing that was filled in is scored."""

    batch: Batch
    scored: tuple[Tensor, ...]  # step, node and lead, each [K]
    miss: Tensor  # [K], the measurement less the baseline
    level_miss: Tensor  # [K], the part of that which all nodes share
    importance: Tensor  # [K], turns an error of the logarithm into one of the concentration


@dataclass(frozen=True, eq=False)
class Examples:
    places: Places
    features: Features
    level_weights: Floats
    analogues: Analogues
    values: Floats  # [T, N], log(value + shift)
    level_miss: Floats  # [T, horizon]
    fold: NDArray[np.int64]  # [T]
    recency: Floats  # [T]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.places.xy_m)

    def lessons(
        self, rows: NDArray[np.bool_], count: int, windows: int, random: np.random.Generator, device: torch.device
    ) -> Iterator[Lesson]:
        """Windows around measurements in the given rows, scored on those rows alone."""
        values = np.where(rows[:, None], self.values, np.nan)
        row, node = np.nonzero(np.isfinite(values[1:]))
        chance = self.recency[row] / self.recency[row].sum()
        picked = random.choice(len(row), (count, windows), p=chance)
        last_rows = row[picked] + random.integers(batches.WINDOW_STEPS - WARM_UP_STEPS, size=picked.shape)
        size = min(PATCH_NODES, len(self.places.xy_m))
        patches = self._tree.query(self.places.xy_m[node[picked]], k=range(1, size + 1))[1]
        future = causal.ahead(values, len(self.level_weights))
        return (
            self._lesson(batches.ending_at(np.minimum(last, len(values) - 1), nodes), future, device)
            for last, nodes in zip(last_rows, patches, strict=True)
        )

    def _lesson(self, windows: batches.Windows, future: Floats, device: torch.device) -> Lesson:
        batch = batches.batch(self.features, self.places, windows, device)
        truth = torch.as_tensor(windows.cut(future), dtype=torch.float32, device=device)
        truth[:WARM_UP_STEPS] = torch.nan
        scored = truth.isfinite().nonzero(as_tuple=True)
        baseline = batch.baseline[scored]
        level_miss = torch.as_tensor(windows.spread(self.level_miss), dtype=torch.float32, device=device)[scored]
        return Lesson(batch, scored, truth[scored] - baseline, level_miss, (baseline - baseline.mean()).exp())


def prepare(series: Series, places: Places, climate: Climate, level_weights: Floats | None = None) -> Examples:
    """The level's weights are fitted unless they are given."""
    parts = decomposition.decompose(series, climate)
    given = level.predictors(series, parts, climate)
    recency = series.recency(MEMORY_HALF_LIFE_DAYS)
    fold = _folds(series, series.visited > 0)
    future = causal.ahead(parts.level, series.horizon)
    if level_weights is None:
        importance = level.weigh(series, parts, given) * recency[:, None] / recency[np.isfinite(parts.level)].mean()
        prior = level.default_weights(series, given)
        level_weights = level.fit(given, future, importance, prior)
        levels = level.cross_fit(given, future, importance, prior, fold)
    else:
        level_weights = level.to_horizon(level_weights, series, given)
        levels = level.forecast(given, level_weights)
    return Examples(
        places=places,
        features=features.build(series, places, climate, parts, given.now, levels),
        level_weights=level_weights,
        analogues=Analogues.of(series, parts, given, level_weights),
        values=climate.to_log(series.values),
        level_miss=future - levels,
        fold=fold,
        recency=recency,
    )


def _folds(series: Series, measured: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Blocks of up to a day's measured steps, dealt out in turn from the newest."""
    block = np.clip(measured.sum() // (2 * FOLDS), 1, series.steps_per_day)
    return (measured.sum() - measured.cumsum()) // block % FOLDS
