"""SA-GNN-LoRA: ζ, two graph attention layers, a GRU for each regime, and linear attention."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from models.corridor.attention import GraphAttention, LinearAttention, LowRankChange
from models.corridor.batches import Batch
from models.corridor.transport import Transport
from models.device import seeded


@dataclass(frozen=True)
class Design:
    """The sizes of the network, and the parts that an ablation leaves out."""

    graph: bool = True
    transport: bool = True
    node_width: int = 24
    message_width: int = 8
    gru_width: int = 64
    head_width: int = 32
    lora_rank: int = 4


class Network(nn.Module):
    """Corrects a baseline and its expected error. It starts at zero, and knows no node by name, so it transfers."""

    seen_inputs: Tensor
    seen_wind: Tensor

    def __init__(self, design: Design, inputs: int, lead_inputs: int, regimes: int) -> None:
        super().__init__()
        self.design = design
        self.sizes = (inputs, lead_inputs, regimes)
        # Weights that never met data are noise: weather that only starts to arrive after training must not reach them.
        self.register_buffer("seen_inputs", torch.ones(inputs))
        self.register_buffer("seen_wind", torch.ones(()))
        node, message = design.node_width, design.message_width
        self.embed = nn.Sequential(nn.Linear(inputs, node), nn.SiLU())
        self.transport = Transport(node, message)
        self.gats = nn.ModuleList(GraphAttention(width, node, heads=2) for width in (node + message, node))
        gru = nn.GRU(2 * node + message, design.gru_width)
        self.grus = nn.ModuleList(copy.deepcopy(gru) for _ in range(regimes))
        self.attention = LinearAttention(design.gru_width, design.head_width, design.lora_rank)
        self.from_state = nn.Linear(design.gru_width, design.head_width)
        self.from_lead = nn.Linear(lead_inputs, design.head_width, bias=False)
        self.head = nn.Linear(design.head_width, 2)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    @contextmanager
    def adapting(self) -> Iterator[list[nn.Parameter]]:
        """The adapters of the attention and of the head, and the head's biases. The head's are merged afterwards."""
        layers = self.from_state, self.from_lead, self.head
        with seeded(0):
            for layer in layers:
                parametrize.register_parametrization(
                    layer, "weight", LowRankChange(layer.weight, self.design.lora_rank)
                )
        adapters = [weight for name, weight in self.named_parameters() if ".lora_" in name]
        yield [*adapters, *(weight for layer in layers for name, weight in layer.named_parameters() if name == "bias")]
        for layer in layers:
            parametrize.remove_parametrizations(layer, "weight")

    def base(self) -> list[nn.Parameter]:
        return [weight for name, weight in self.named_parameters() if ".lora_" not in name]

    def encode(self, batch: Batch) -> Tensor:
        """[L, M, gru_width]: everything below the adapters."""
        # Inputs are only ever added at the end, so an earlier model takes those that it knows.
        own = self.embed(batch.inputs[..., : len(self.seen_inputs)] * self.seen_inputs)
        wind_m = batch.wind_m * self.seen_wind * self.design.transport
        zeta = self.transport(own, batch.edges, batch.edge_m, wind_m)
        attended = self._attend(torch.cat([own, zeta], -1), batch.edges) if self.design.graph else own * 0
        fused = torch.cat([attended, zeta, own], -1)

        state = fused.new_empty(*fused.shape[:2], self.design.gru_width)
        regime = (batch.regime * len(self.grus)).long()
        for number in regime.unique().tolist():
            members = (regime == number).nonzero()[:, 0]
            state[:, members] = self.grus[number](fused.index_select(1, members))[0]
        return state

    def decode(self, state: Tensor, batch: Batch, wanted: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """The correction and the scale, in log units, at the wanted (step, node, lead) indices."""
        step, node, _ = wanted
        summary = self.from_state(self.attention(state)).flatten(0, 1).index_select(0, step * state.shape[1] + node)
        correction, log_scale = self.head(functional.silu(summary + self.from_lead(batch.lead[wanted]))).unbind(-1)
        scatter = batch.scatter[step, node, 0]
        # The level's share of the error is kept out of reach: some dozen days of weather are too few to learn it from.
        return correction * scatter, torch.hypot(log_scale.clamp(-2, 2).exp() * scatter, batch.level_error[wanted])

    def _attend(self, nodes: Tensor, edges: Tensor) -> Tensor:
        nodes = nodes.transpose(0, 1)
        for gat in self.gats:
            nodes = functional.elu(gat(nodes, edges[0]))
        return nodes.transpose(0, 1)
