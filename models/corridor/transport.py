"""The transport embedding ζ: what the wind brings to a node, less what it takes away."""

import torch
from torch import Tensor, nn


def advection(wind_m: Tensor, edge_m: Tensor) -> Tensor:
    """max(0, v cos θ / d) of PM2.5-GNN, per step: how many times the air crosses an edge. [..., E] from [..., E, 2]."""
    return torch.relu((wind_m * edge_m).sum(-1) / edge_m.square().sum(-1).clamp(min=1))


class Transport(nn.Module):
    """A message carries its source's state, gated by both nodes and the edge, as far as the wind blows that way."""

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        self.from_source = nn.Linear(width, 2 * message_width)
        self.from_target = nn.Linear(width, message_width, bias=False)
        self.from_edge = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, message_width))

    def forward(self, state: Tensor, edges: Tensor, edge_m: Tensor, wind_m: Tensor) -> Tensor:
        """ζ [L, M, message_width] from the state [L, M, width]."""
        steps, nodes, _ = state.shape
        crossings = advection(wind_m, edge_m)
        step, edge = crossings.nonzero(as_tuple=True)
        source, target = edges[:, edge] + step * nodes
        crossings = crossings[step, edge]
        distance = edge_m.norm(dim=-1)[edge].div(1000).log1p()

        state = state.flatten(0, 1)
        load, source_gate = self.from_source(state).index_select(0, source).chunk(2, dim=-1)
        target_gate = self.from_target(state).index_select(0, target)
        gate = source_gate + target_gate + self.from_edge(torch.stack([crossings.log1p(), distance], dim=-1))
        flow = -torch.expm1(-crossings)[:, None] * gate.sigmoid() * load
        zeta = flow.new_zeros(len(state), flow.shape[1]).index_add(0, target, flow).index_add(0, source, -flow)
        return zeta.unflatten(0, (steps, nodes))
