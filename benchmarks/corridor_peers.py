"""Other forecasters: LightGBM, and the SA-GNN-LoRA paper's baselines. Each gives [T, N, horizon] from row T."""

import lightgbm
import numpy as np
import torch
from torch import Tensor, nn

from models import missing
from models.corridor import causal
from models.corridor.inputs import Series
from models.missing import Floats

WINDOW = 24
WIDTH = 128
UPDATES = 600
RECURRENT = {"RNN": nn.RNN, "LSTM": nn.LSTM, "GRU": nn.GRU}


def boosted_trees(series: Series, test: int, with_stations: bool) -> Floats:
    """On log values, as a correction to the fleet's level plus the node's offset, from lags, ages and the hour."""
    values = np.log1p(np.maximum(series.values, 0))
    offset = np.nan_to_num(missing.mean((values - missing.median(values)[:, None])[:test], axis=0))
    fleet = missing.median(values - offset)
    level = causal.last_value(fleet)
    shared = [level, causal.age(fleet), series.hour[: series.steps]]
    shared += [causal.lag(level, steps) - level for steps in (1, 2, 3, 6, 12, *range(18, 25), 48)]
    if with_stations:
        for other in (np.log1p(missing.median(series.stations)) - level, *series.weather.T[:2]):
            shared += [other, *(other - causal.lag(other, steps) for steps in (1, 3, 24))]
        shared += [] if series.field is None else list(series.field.T)
    residual = values - fleet[:, None] - offset
    own = [offset, causal.last_value(residual), causal.age(residual), causal.decayed_mean(residual, 24)]
    table = np.stack(np.broadcast_arrays(*(column[:, None] for column in shared), *own), axis=-1)

    baseline = level[:, None] + offset
    misses = causal.ahead(values, series.horizon) - baseline[..., None]
    predicted = np.full(misses.shape, np.nan)
    for lead in range(series.horizon):
        known = np.isfinite(misses[..., lead])
        known[test - lead - 1 :] = False
        options = {"objective": "l1", "learning_rate": 0.05, "min_data_in_leaf": 50, "verbose": -1, "seed": 0}
        trees = lightgbm.train(options, lightgbm.Dataset(table[known], misses[..., lead][known]), 400)
        wanted = slice(test - 1, None)
        change = trees.predict(table[wanted].reshape(-1, table.shape[-1]))
        predicted[wanted, :, lead] = np.expm1(baseline[wanted] + np.reshape(change, baseline[wanted].shape))
    return predicted


class Sequential(nn.Module):
    def __init__(self, kind: str, inputs: int, horizon: int) -> None:
        super().__init__()
        dense = nn.Sequential(nn.Flatten(), nn.Linear(WINDOW * inputs, WIDTH), nn.ReLU())
        self.body = RECURRENT[kind](inputs, WIDTH, batch_first=True) if kind in RECURRENT else dense
        self.head = nn.Linear(WIDTH, horizon)

    def forward(self, windows: Tensor) -> Tensor:
        state = self.body(windows)
        return self.head(state[0][:, -1] if isinstance(state, tuple) else state)


def sequence_network(kind: str, series: Series, test: int) -> Floats:
    """ANN, RNN, LSTM or GRU on a day of one node's values, their ages, the fleet, stations, weather and hour."""
    values = np.log1p(np.maximum(series.values, 0))
    middle, spread = np.nanmean(values[:test]), np.nanstd(values[:test])
    values = (values - middle) / spread
    angle = 2 * np.pi / 24 * series.hour[: series.steps]
    shared = [causal.last_value(missing.median(values)), np.sin(angle), np.cos(angle)]
    shared += [(np.log1p(missing.median(series.stations)) - middle) / spread]
    shared += [(series.weather[:, 0] - 20) / 5, (series.weather[:, 1] - 75) / 20]
    own = [causal.last_value(values), 0.5 ** (causal.age(values) / 6)]
    table = np.nan_to_num(np.stack(np.broadcast_arrays(*(column[:, None] for column in shared), *own), axis=-1))
    windows = torch.tensor(table, dtype=torch.float32).unfold(0, WINDOW, 1).mT  # starts at row WINDOW - 1
    future = torch.tensor(causal.ahead(values, series.horizon)[WINDOW - 1 :], dtype=torch.float32)
    examples = future[: test - WINDOW - series.horizon].isfinite().any(-1).nonzero()

    torch.manual_seed(0)
    network = Sequential(kind, table.shape[-1], series.horizon)
    optimiser = torch.optim.AdamW(network.parameters(), 3e-3)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, UPDATES)
    for _ in range(UPDATES):
        row, node = examples[torch.randint(len(examples), (128,))].T
        error = network(windows[row, node]) - future[row, node]
        optimiser.zero_grad()
        error[error.isfinite()].square().mean().backward()
        optimiser.step()
        cosine.step()
    predicted = np.full((*values.shape, series.horizon), np.nan)
    with torch.no_grad():
        for row in range(test - 1, series.steps):
            predicted[row] = np.expm1(network(windows[row - WINDOW + 1]).numpy() * spread + middle)
    return predicted
