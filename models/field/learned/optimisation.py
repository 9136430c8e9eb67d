"""Annealed gradient descent. Budgets are in steps, so a result does not depend on the machine's load."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from models.progress import Progress

HIDDEN_WIDTH = 32
CHECKS = 6
# The running average of the weights looks back over about this share of the steps so far.
AVERAGED = 0.1


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    plain: bool = False  # Adam alone, with no weight decay

    def optimisers(self, network: nn.Module) -> list[torch.optim.Optimizer]:
        """Muon for the hidden layers, which gets further in a few hundred steps, and AdamW for the rest."""
        if self.plain:
            return [torch.optim.Adam(network.parameters(), self.rate)]
        layers = (layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.GRU))
        hidden = [x for layer in layers for x in layer.parameters() if x.ndim == 2 and min(x.shape) >= HIDDEN_WIDTH]
        rest = [x for x in network.parameters() if all(x is not matrix for matrix in hidden)]
        return [
            torch.optim.Muon(hidden, self.rate, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, self.rate, weight_decay=0.05, fused=True),
        ]


def minimise(
    network: nn.Module,
    loss: Callable[[], Tensor],
    validation_loss: Callable[[nn.Module], float],
    schedule: Schedule,
    progress: Progress,
) -> None:
    """Leaves the network with the best running average of its weights, which may be those it came with.

    It never stops early: a network that starts well is worse while the rate is high, and gains only as it falls.
    """
    steps, optimisers, check = schedule.steps, schedule.optimisers(network.train()), torch.no_grad()(validation_loss)
    average = AveragedModel(network, avg_fn=lambda mean, new, _: mean.lerp(new, min(1, 1 / (AVERAGED * step)))).eval()
    best_loss, best = check(average.module), deepcopy(network.state_dict())
    for step in range(1, steps + 1):
        network.zero_grad()
        loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = schedule.rate * min(10 * step, steps + 1 - step) / steps
            optimiser.step()
        average.update_parameters(network)
        if step * CHECKS // steps > (step - 1) * CHECKS // steps:
            if (current := check(average.module)) < best_loss:
                best_loss, best = current, deepcopy(average.module.state_dict())
            progress(step / steps)
    network.load_state_dict(best)
    network.eval()
