"""The *classes* of a chain: the largest sets that it can both stay in for ever and move around in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.rows.table import Rows
from chainbound.solve.graph.search import Graph
from chainbound.solve.graph.structure import end_components


@dataclass(frozen=True, eq=False)
class Classes:
    rows: Rows
    label: Ints
    """Each node's class, from 0, or -1."""
    count: int

    @classmethod
    def of(cls, rows: Rows, moving: Mask) -> Classes:
        group = end_components(rows, Graph(rows).into, moving)
        is_used = np.bincount(group[group >= 0]) > 0
        return cls(rows, np.append(is_used.cumsum() - 1, -1)[group], int(is_used.sum()))

    @cached_property
    def exits(self) -> Mask:
        """The entries by which a class can be left."""
        own = np.repeat(self.label, np.diff(self.rows.indptr))
        return (own >= 0) & (self.label[self.rows.indices] != own) & (self.rows.upper > 0)

    @cached_property
    def staying(self) -> Graph:
        """The rows without those members that leave their class."""
        rows = self.rows
        return Graph(rows._replace(upper=np.where(self.exits, 0.0, rows.upper)) if self.exits.any() else rows)

    def spread(self, values: np.ndarray, fill: float = 0) -> np.ndarray:
        """For each node, the value of its class."""
        return np.append(values, np.array(fill, values.dtype))[self.label]

    def any(self, nodes: Mask) -> Mask:
        return np.bincount(self.label[nodes] + 1, minlength=self.count + 1)[1:] > 0

    def greatest(self, values: Floats) -> Floats:
        """For each class, from a value on each node."""
        found = np.full(self.count + 1, -np.inf)
        np.fmax.at(found, self.label, values)
        return found[:-1]

    def best_node(self, scores: Floats) -> Ints:
        """For each class, a node with the greatest score, which must not be NaN."""
        nodes, found = np.flatnonzero(scores == self.spread(self.greatest(scores), np.nan)), np.zeros(self.count, int)
        found[self.label[nodes]] = nodes
        return found
