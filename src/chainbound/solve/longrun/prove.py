"""The prover of gains. Whatever is proposed to it can cost time, but never truth.

Let each state's cost be less a number g. If some values, the *bias*, then have no drift above 0 in a class under the
best rows that stay, the costs of n steps add up to at most n g and the bias's spread. So the gain is at most g. The
same holds from below.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.table import scratch_for
from chainbound.solve.fixpoint.sweep import Aim, Findings, Summary, sweep
from chainbound.solve.longrun.classes import Classes
from chainbound.solve.policy import Policy


class GainBound(NamedTuple):
    """On one side of each class's extreme gain."""

    gains: Floats
    bias: Floats
    """Nodes x terms. Where one policy proves the bound, it is infinite on the nodes that this keeps clear of."""

    def tightened(self, other: GainBound, direction: int, classes: Classes) -> GainBound:
        is_better, terms = (
            direction * other.gains < direction * self.gains,
            max(self.bias.shape[1], other.bias.shape[1]),
        )
        own, theirs = (np.pad(each.bias, ((0, 0), (0, terms - each.bias.shape[1]))) for each in (self, other))
        return GainBound(
            np.where(is_better, other.gains, self.gains), np.where(classes.spread(is_better)[:, None], theirs, own)
        )


class GainProver:
    def __init__(self, classes: Classes, among: Mask, costs: Enclosure, sense: int) -> None:
        """For the classes `among` these."""
        self._classes, self._among, self._costs, self.sense = classes, among, costs, sense
        self.nodes = np.flatnonzero(classes.spread(among)).astype(np.uint32)
        rows, size = classes.staying.rows, classes.rows.n_nodes
        self.scratch, self.is_state = scratch_for(rows), np.arange(size) < rows.n_states
        self.findings = Findings(defect=np.zeros(size), outflow=np.zeros(size), proven=np.ones(size, bool))

    def check(
        self, trial: GainBound, direction: int, margins: Floats, policy: Policy, *, improves: bool = True
    ) -> tuple[GainBound, Summary]:
        """The bound, which is infinite for each class that fails. This also fills `findings`."""
        classes, gains = self._classes, trial.gains
        costs = self._costs.end(direction) - classes.spread(gains) * self.is_state  # one rounding, as the sweep allows
        aim = Aim(
            costs=costs,
            sense=int(self.sense),
            direction=int(direction),
            margins=classes.spread(margins),
            improves=improves,
            may_stay=True,
        )
        given = classes.staying.rows, self.nodes, np.zeros(len(self.nodes), bool), aim, trial.bias, policy
        summary = Summary(*sweep(*given, self.findings, self.scratch))
        is_proven = self._among & ~classes.any(~self.findings.proven) & np.isfinite(gains)
        return GainBound(np.where(is_proven, gains, direction * np.inf), trial.bias), summary
