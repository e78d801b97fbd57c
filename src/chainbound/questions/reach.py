"""Which states can, must or cannot reach a target, and where can the chain get stuck?"""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from chainbound.chain.family import Family
from chainbound.chain.model import Chain
from chainbound.display import Table, Tabular
from chainbound.numerics.arrays import Mask
from chainbound.questions.question import hitting_parts
from chainbound.rows.table import GREATEST, LEAST
from chainbound.solve.fixpoint.oracles import structural_members
from chainbound.solve.graph.search import Predecessors, distances
from chainbound.solve.graph.structure import Reachability, end_components
from chainbound.states.space import Selection


@dataclass(frozen=True, eq=False, repr=False)
class Reach(Tabular):
    """Masks in the order of `chain.states`, found from the structure of the rows alone."""

    chain: Chain
    can: Mask
    """Some matrix may reach the target."""
    can_surely: Mask
    """Some matrix reaches it with probability 1: the least mean time is finite."""
    must: Mask
    """Every matrix does: the greatest mean time is finite."""
    traps: Mask
    """The states that some matrix returns to for ever, without reaching the target."""
    _reach: Reachability = field(repr=False)

    @property
    def cannot(self) -> Mask:
        return ~self.can

    def stuck_from(self, states: Selection) -> list[Hashable]:
        """The traps that the chain may end in, from any of these states."""
        rows, moving = self._reach.rows, self._reach.moving
        present = (rows.upper > 0) & moving[rows.sources()]
        ends = np.append(0, present.cumsum())[rows.indptr].astype(np.uint32)
        forward = Predecessors(ends, rows.indices[present], rows.indices[:0])
        reached = distances(forward, rows.padded(self.chain.mask(states), False), moving) >= 0
        return [self.chain.states[at] for at in np.flatnonzero(reached[: rows.n_states] & self.traps).tolist()]

    def _table(self, brief: bool) -> Table:
        masks = {name: getattr(self, name) for name in ("can", "can_surely", "must", "traps")}
        return Table("Which states reach the target", {"state": self.chain.states, **masks}, 1)


def reachability(chain: Chain, target: Selection, avoid: Selection | None = None) -> Reach:
    """How the states stand to `target`, before entering any of `avoid`."""
    chain.require_no_actions()
    (chain, goal, moving), size = hitting_parts(chain, target, avoid), len(chain.states)
    if isinstance(rows := chain.rows, Family) and ((rows.base.lower == 0) & (rows.base.upper > 0)).any():
        chain.require_separate_rows()  # it matters which edges can vanish together
    members = structural_members(chain.rows, goal, moving) if chain.rows.oracles else {}
    reach = Reachability(chain.rows.table_with(members), goal, moving)
    least, greatest = reach.decided(LEAST), reach.decided(GREATEST)
    traps = end_components(reach.rows, reach.into, least.never & reach.moving) >= 0
    return Reach(
        chain=chain,
        can=~greatest.never[:size],
        can_surely=greatest.surely[:size],
        must=least.surely[:size],
        traps=traps[:size],
        _reach=reach,
    )
