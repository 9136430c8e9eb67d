"""Gradient descent with early stopping. Budgets are in steps, so a result does not depend on the machine's load."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

CHECKS = 10
# Training stops after this many checks in a row without a better validation loss.
PATIENCE = 4


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    decay: float = 0.05


def minimise(
    network: nn.Module,
    loss: Callable[[], Tensor],
    validation_loss: Callable[[], float],
    schedule: Schedule,
    progress: Callable[[float], None],
) -> None:
    """Leaves the network with the best running average of its weights, which may be those it came with."""
    steps = schedule.steps
    optimiser = torch.optim.AdamW(network.parameters(), schedule.rate, weight_decay=schedule.decay, fused=True)
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(10 * (step + 1), steps - step) / steps)
    weights = [parameter.data for parameter in network.parameters()]
    average = deepcopy(weights)

    def swap() -> None:
        for one, other in zip(weights, average, strict=True):
            kept = one.clone()
            one.copy_(other)
            other.copy_(kept)

    with torch.no_grad():
        best_loss, best, waited = validation_loss(), deepcopy(network.state_dict()), 0
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        rates.step()
        for mean, weight in zip(average, weights, strict=True):
            mean.lerp_(weight, min(1, CHECKS / step))
        if step * CHECKS // steps > (step - 1) * CHECKS // steps:
            swap()
            with torch.no_grad():
                current = validation_loss()
            waited += 1
            if current < best_loss:
                best_loss, best, waited = current, deepcopy(network.state_dict()), 0
            swap()
            progress(step / steps)
            if waited == PATIENCE:
                break
    network.load_state_dict(best)
