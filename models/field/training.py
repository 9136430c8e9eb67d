"""Trains a field model."""

from collections.abc import Callable

import torch

from models.field import fitting
from models.field.inputs import History
from models.field.model import FieldModel


def train(
    history: History, device: torch.device, progress: Callable[[float], None], preset: str = "default", seed: int = 0
) -> FieldModel:
    prior = fitting.fit(history, device, work=4 * fitting.QUICK_WORK, rounds=4)
    progress(1.0)
    return FieldModel(prior, device)
