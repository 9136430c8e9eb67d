"""The dual-view graph of STGPD (section 3.3): nodes are neighbours by being near, or by being alike."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import coalesce, scatter, to_undirected

from models.field.inputs import Floats, Places
from models.field.levels import RADIUS_LOG_PRIOR, descriptor_vectors, softmax

GEOGRAPHIC_SHARE = 0.7  # α
TOP_K = 8
# More stations than this keep only their top k, like any node, or the edges would grow with the square.
LARGEST_CLIQUE = 40
ROWS_AT_ONCE = 1_024
# The wind speed at which an upwind edge gains, and a downwind edge loses, three quarters of the most it can.
BRISK_WIND_MS = 4.0
EPSILON = 1e-12


def reach_m(xy_m: Floats) -> float:
    """σ_d: the usual distance to a node's third nearest."""
    count = min(4, len(xy_m))
    return max(100.0, float(np.median(KDTree(xy_m).query(xy_m, [count])[0]))) if count else 100.0


def affinity(to_m: Tensor, to_vectors: Tensor, from_m: Tensor, from_vectors: Tensor, reach: float) -> Tensor:
    """[to, from] by equations 1 to 3."""
    distance = torch.cdist(to_m, from_m, compute_mode="donot_use_mm_for_euclid_dist")
    geographic = (-0.5 * (distance / reach) ** 2).softmax(1)
    semantic = (nn.functional.normalize(to_vectors) @ nn.functional.normalize(from_vectors).T).clamp(min=0)
    return GEOGRAPHIC_SHARE * geographic + (1 - GEOGRAPHIC_SHARE) * semantic / (semantic.sum(1, keepdim=True) + 0.1)


def directions(offset_m: Tensor, reach: float) -> Tensor:
    """[..., 2]: unit vectors, which fade out over the last metres so that no map has a kink at a station."""
    return offset_m / (offset_m.norm(dim=-1, keepdim=True) + reach / 10)


def dual_view(places: Places, stations: int, device: torch.device) -> Data:
    """The first `stations` places are stations. An edge carries its weight, and that times its east and north."""
    xy_m = torch.tensor(places.xy_m, dtype=torch.float64)
    raw = np.ma.masked_invalid(descriptor_vectors(places, None, softmax(RADIUS_LOG_PRIOR)))
    vectors, reach = torch.tensor(((raw - raw.mean(0)) / (raw.std(0) + 1e-3)).filled(0)), reach_m(places.xy_m)
    edges, weights = [], []
    for rows in torch.arange(len(xy_m)).split(ROWS_AT_ONCE):
        weight = affinity(xy_m[rows], vectors[rows], xy_m, vectors, reach)
        kept = torch.zeros_like(weight, dtype=torch.bool).scatter_(1, weight.topk(min(TOP_K, len(xy_m))).indices, True)
        kept[torch.arange(len(rows)), rows] = True
        if stations <= LARGEST_CLIQUE:
            kept[rows < stations, :stations] = True
        row, column = kept.nonzero().T
        edges.append(torch.stack([rows[row], column]))
        weights.append(weight[kept])
    edge_index, weight = coalesce(*to_undirected(torch.cat(edges, 1), torch.cat(weights), reduce="max"))
    to, source = edge_index
    weight = (weight / (scatter(weight, to)[to] + EPSILON))[:, None]
    edge_attr = torch.cat([weight, weight * directions(xy_m[source] - xy_m[to], reach)], 1).float()
    adjacency = [
        torch.sparse_coo_tensor(edge_index, column, (len(xy_m),) * 2, device=device, check_invariants=True).coalesce()
        for column in edge_attr.T
    ]
    return Data(adjacency=adjacency, num_nodes=len(xy_m))


def upwind(speed_ms: Floats, direction_deg: Floats) -> Floats:
    """[..., 2]: points to where the wind comes from, with a length below 1; 0 where it is unknown."""
    angle = np.radians(direction_deg)
    return np.nan_to_num(np.tanh(speed_ms / BRISK_WIND_MS)[..., None] * np.stack([np.sin(angle), np.cos(angle)], -1))


class WindConv(MessagePassing):
    """A residual graph convolution on G_t, whose edge weights are w · (1 + upwind · direction).

    That is linear in the wind, so three fixed sparse matrices serve every hour. With `gradients` a node also hears
    the east and north sums themselves, from which it can follow a front where no wind is measured.
    """

    def __init__(self, width: int, gradients: bool) -> None:
        super().__init__(aggr="sum")
        self.gradients = gradients
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear((4 if gradients else 2) * width, width)

    def forward(self, x: Tensor, graph: Data, wind: Tensor) -> Tensor:
        """`x` is [nodes, batch, hours, width], and `wind` [batch, hours, 2] as from `upwind`."""
        own = self.norm(x)
        mean, east, north = (self.propagate(matrix, x=own.flatten(1)).view_as(x) for matrix in graph.adjacency)
        heard = mean.addcmul(wind[..., :1], east).addcmul(wind[..., 1:], north)
        return x + nn.functional.silu(self.mix(torch.cat([own, heard, *([east, north] if self.gradients else [])], -1)))

    def message_and_aggregate(self, adj_t: Tensor, x: Tensor) -> Tensor:
        return torch.sparse.mm(adj_t, x)


class GraphGRU(nn.Module):
    """The bidirectional graph-recurrent network: messages in space, a GRU each way in time, and messages again."""

    def __init__(self, width: int, memory: int, gradients: bool) -> None:
        super().__init__()
        self.before, self.after = WindConv(width, gradients), WindConv(width, gradients)
        self.recur = nn.GRU(width, memory, batch_first=True, bidirectional=True)
        self.merge = nn.Linear(2 * memory, width)

    def forward(self, x: Tensor, graph: Data, wind: Tensor) -> Tensor:
        x = self.before(x, graph, wind)
        return self.after(x + self.merge(self.recur(x.flatten(0, 1))[0]).view_as(x), graph, wind)
