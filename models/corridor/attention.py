"""Attention over a node's neighbours, and linear attention over time with low-rank adapters on its projections."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class GraphAttention(nn.Module):
    """Veličković et al. (2018). Every node has equally many neighbours, so the softmax is a dense one."""

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.lin, self.bias = nn.Linear(inputs, outputs, bias=False), nn.Parameter(torch.zeros(outputs))
        self.att_src, self.att_dst = (nn.Parameter(torch.empty(1, heads, outputs // heads)) for _ in range(2))
        for weight in (self.lin.weight, self.att_src[0], self.att_dst[0]):
            nn.init.xavier_uniform_(weight)

    def forward(self, nodes: Tensor, sources: Tensor) -> Tensor:
        """[M, L, outputs] from [M, L, inputs] and the edges' sources, in the order of their targets."""
        state = self.lin(nodes).unflatten(-1, self.att_src.shape[1:])
        around = len(nodes), len(sources) // len(nodes)
        theirs = (state * self.att_src).sum(-1).index_select(0, sources).unflatten(0, around)
        weights = functional.leaky_relu(theirs + (state * self.att_dst).sum(-1)[:, None], 0.2).softmax(1)
        heard = weights[..., None] * state.index_select(0, sources).unflatten(0, around)
        return heard.sum(1).flatten(-2) + self.bias


class LoraLinear(nn.Module):
    """W x + B A x (Hu et al. 2022). B starts at zero, so a new adapter changes nothing."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.base = nn.Linear(inputs, outputs)
        self.lora_a = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.lora_b = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.base.weight + self.lora_b @ self.lora_a, self.base.bias)


class LowRankChange(nn.Module):
    """W + B A, as a parametrisation of a layer that has no adapter of its own."""

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        outputs, inputs = weight.shape
        self.lora_a = nn.Parameter((torch.randn(rank, inputs) / inputs**0.5).to(weight.device))
        self.lora_b = nn.Parameter(weight.new_zeros(outputs, rank))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + self.lora_b @ self.lora_a


class LinearAttention(nn.Module):
    """Causal attention with the kernel φ(q)·φ(k), φ = elu + 1 (Katharopoulos et al. 2020)."""

    def __init__(self, width: int, inner: int, rank: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (LoraLinear(width, inner, rank) for _ in range(3))
        self.output = LoraLinear(inner, width, rank)

    def forward(self, state: Tensor) -> Tensor:
        """[L, M, width] to the same."""
        by_node = state.transpose(0, 1)
        query, key = functional.elu(self.query(by_node)) + 1, functional.elu(self.key(by_node)) + 1
        # A window has fewer steps than the keys have channels, so the L × L form is the cheaper way to the same sums.
        weights = (query @ key.mT).tril()
        attended = weights @ self.value(by_node) / (weights.sum(-1, keepdim=True) + 1e-6)
        return state + self.output(attended).transpose(0, 1)
