"""Models to and from their stored form."""

from collections.abc import Mapping
from functools import cache

import safetensors.torch
import torch

import models.device
from app.settings import Settings


@cache
def device() -> torch.device:
    """Called first in the worker's child process, since CUDA does not survive a fork."""
    return models.device.choose(Settings().device)


def dump(tensors: Mapping[str, torch.Tensor]) -> bytes:
    return safetensors.torch.save(
        {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    )


def load(weights: bytes) -> dict[str, torch.Tensor]:
    return safetensors.torch.load(weights)
