"""The one equation that every objective comes down to."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.kernels import device
from chainbound.rows.oracles import Oracle
from chainbound.rows.sets import RowSets
from chainbound.rows.table import Rows

NO_COST, ONE_A_STEP = np.zeros(1), np.ones(1)
COST_ROUNDINGS = 3
"""A node's cost is within so many roundings of the exact one, and one underflow. It is 0 only if that is."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Equation:
    """v = costs + T v on the `moving` nodes, where T takes each row's extreme expectation. The others stay."""

    rows: Rows
    moving: Mask
    costs: Floats = field(default_factory=lambda: NO_COST)
    """One for each node, or a single one that every state has and no helper."""
    power: int = 0
    """Costs and values are in units of 2^power."""
    sets: RowSets | None = None
    """Those that the rows stand for, if any has an oracle, which is then asked in place of its row."""

    @cached_property
    def oracles(self) -> dict[int, Oracle]:
        return {state: each for state, each in self.sets.oracles.items() if self.moving[state]} if self.sets else {}


@device
def cost_at(rows: Rows, costs: Floats, node: int) -> float:
    return costs[node] if len(costs) > 1 else costs[0] if node < rows.n_states else 0.0
