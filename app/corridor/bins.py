"""Means of the fixes by node and step."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from app.corridor.fixes import Floats, Usable
from app.corridor.nodes import Nodes
from app.corridor.steps import Seconds


@dataclass(frozen=True, eq=False)
class Bins:
    """A row for each node and step with a fix."""

    start_s: Seconds
    node: NDArray[np.int64]
    fixes: NDArray[np.int64]
    values: Floats
    speed_ms: Floats
    last_fix_s: Floats

    @classmethod
    def of(cls, fixes: Usable, nodes: Nodes, edges: Seconds) -> Self:
        node = nodes.at(fixes.xy_m)
        on = node >= 0
        step = np.searchsorted(edges, fixes.time_s[on], "right") - 1
        keys, row, counts = np.unique(step * len(nodes) + node[on], return_inverse=True, return_counts=True)
        values, speed_ms = (group_mean(each[on], row, len(keys)) for each in (fixes.values, fixes.speed_ms))
        last_fix_s = np.full(len(keys), -np.inf)
        np.maximum.at(last_fix_s, row, fixes.time_s[on])
        return cls(edges[keys // len(nodes)], keys % len(nodes), counts, values, speed_ms, last_fix_s)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        nothing = np.empty(0, np.int64)
        columns: list[Any] = [[nothing, *(getattr(part, column.name) for part in parts)] for column in fields(cls)]
        return cls(*map(np.concatenate, columns))

    def between(self, start_s: float, end_s: float) -> Self:
        kept = (self.start_s >= start_s) & (self.start_s < end_s)
        return type(self)(*(column[kept] for column in vars(self).values()))

    def table(self, values: Floats, edges: Seconds, nodes: int) -> Floats:
        """One of the columns as [steps, nodes], NaN where there was no fix."""
        table = np.full((len(edges) - 1, nodes), np.nan)
        table[np.searchsorted(edges, self.start_s), self.node] = values
        return table


def group_mean(values: Floats, group: NDArray[np.int64], groups: int) -> Floats:
    """NaN is skipped, and is the mean of a group with nothing else."""
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=groups)
    return np.bincount(group[known], values[known], groups) / np.where(counts > 0, counts, np.nan)
