"""Risk-sensitive times. E[g^H] - 1 is a total cost of g - 1 a step, with a discount that grows, so it may diverge."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.rounding import LARGEST, Enclosure
from chainbound.rows.table import LEAST, Rows, precise_rows
from chainbound.runtime.workers import checkpoint
from chainbound.solve.equation import Equation
from chainbound.solve.fixpoint.certify import Workspace
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.prove import proven_divergent
from chainbound.solve.graph.search import distances
from chainbound.solve.graph.structure import Reachability
from chainbound.solve.matrices import best_matrix, with_helper_values
from chainbound.solve.objective import End, Objective
from chainbound.solve.reductions.cost_equation import Discount, with_costs
from chainbound.solve.step import relative_error

# These shape only the search for divergence, whose finding the prover checks.
_CAP = 1e280  # the value of a state that is stopped
_SUSPECT = 1e180  # that of a state which owes its own to a stopped one
_BETTER = 1e-12  # the relative gain for which a row is switched
_MAX_SOLVES, _MAX_STATES = 5_000, 20_000


def risk_sensitive_time(
    rows: Rows, objective: Objective, workspace: Workspace, sense: int, start: Floats | None
) -> End:
    target, risk, rate = objective.target, objective.risk, objective.rate
    stopped = np.where(target, 0.0, np.inf)
    if rate is not None and risk >= rate:  # no state is left that fast
        return End(enclosure=Enclosure(stopped, stopped))
    growth = _Growth(rows=rows, excess=float(np.expm1(risk)) if rate is None else risk / (rate - risk), sense=sense)
    end = growth.solved(workspace, ~target, stopped, start)
    found = end.enclosure
    if found.errors().max() > workspace.tolerance and len(target) <= _MAX_STATES:
        capped = growth.capped(target, np.isinf(found.low))
        diverging = proven_divergent(growth.equation(~target), capped * (capped > _SUSPECT), np.isinf(found.low), sense)
        end = growth.solved(Workspace(workspace.tolerance), ~target & ~diverging, stopped, guess=capped)
        found = end.enclosure.within(*found)
    with np.errstate(over="ignore"):
        times = (np.where(np.isinf(each), each, np.minimum(np.log1p(each) / risk, LARGEST)) for each in found)
        return End(enclosure=Enclosure(*times).widened(3), start=end.start)  # two in the logarithm, and the quotient


@dataclass(frozen=True, kw_only=True)
class _Growth:
    rows: Rows
    excess: float
    """g - 1, to two roundings."""
    sense: int

    def equation(self, moving: Mask) -> Equation:
        rows = self.rows._replace(mass_roundings=max(self.rows.mass_roundings, 3))  # those of g
        discount, nothing = Discount(kept=1 + self.excess, lost=-self.excess), np.zeros(len(moving))
        return with_costs(
            rows, moving, discount, leaving=np.where(moving, self.excess, 0.0), arriving=nothing, along=nothing[:0]
        )

    def solved(
        self,
        workspace: Workspace,
        moving: Mask,
        stopped: Floats,
        start: Floats | None = None,
        guess: Floats | None = None,
    ) -> End:
        """`stopped` has the values of the other states. The rows that are best for `guess` do not diverge."""
        equation = self.equation(moving)
        pose = partial(self._problem, equation, stopped, guess)
        return workspace.solve(self.sense, equation.rows, pose, start).as_end()

    def _problem(self, equation: Equation, stopped: Floats, guess: Floats | None) -> Problem:
        rows, moving, stopped = equation.rows, equation.moving, equation.rows.padded(stopped, 0)
        ends = ~moving & np.isfinite(stopped)
        ends[-1] = False  # the sink takes a negative share, which is no way to stop
        reach = Reachability(rows, ends, moving)
        finite = reach.surely(-self.sense)
        finite[-1] = True
        free = finite & moving
        return Problem(
            rows=rows.avoiding(~finite) if self.sense == LEAST and not reach.graph_is_fixed else rows,
            graph=reach.graph,
            free=free,
            known=Enclosure(
                np.where(free, equation.costs, np.where(finite, stopped, np.inf)),
                np.where(finite & ~free, stopped, np.inf),
            ),
            costs=equation.costs,
            sense=self.sense,
            guess=lambda: (
                distances(reach.into, ends, finite).astype(float)
                if guess is None
                else with_helper_values(equation, guess, self.sense)
            ),
            may_loop=self.sense == LEAST,
            may_diverge=True,
        )

    def capped(self, target: Mask, infinite: Mask) -> Floats:
        """Roughly, E[g^H] where the process may stop at the price _CAP. States start stopped, and go on once that pays.

        So every policy that is tried converges. A slightly slower growth leaves the prover room for its rounding.
        """
        plain, sense = Equation(rows=self.rows, moving=np.ones(self.rows.n_nodes, bool)), self.sense
        error = _BETTER if self.rows.kinds.any() else relative_error(self.equation(~target), is_compensated=False)
        slower = replace(self, excess=max(self.excess - 8 * error * (1 + self.excess), self.excess / 2), sense=LEAST)
        stopped, open_to = np.where(target, 0.0, np.where(infinite, np.inf, _CAP)), ~target & ~infinite
        values, going_on = stopped + 1, np.zeros(len(target), bool)
        matrix = best_matrix(plain, np.zeros(len(target)), sense)
        for solves in range(_MAX_SOLVES):
            checkpoint("Looking for divergence, round %d", solves + 1)
            best = best_matrix(plain, values, sense)
            with np.errstate(invalid="ignore"):
                better = open_to & (sense * (best @ values - matrix @ values) > _BETTER * values)
            improved = sparse.diags_array(1.0 * better) @ best + sparse.diags_array(1.0 * ~better) @ matrix
            matrix = improved if sense == LEAST else matrix
            joining = open_to & ~going_on & ((1 + slower.excess) * (matrix @ values) < _CAP)
            if not (joining.any() or better.any()):
                break
            if sense != LEAST and not joining.any():  # a slower policy may diverge, so start again from the cap
                matrix, values, going_on = improved, stopped + 1, np.zeros(len(target), bool)
            else:
                going_on |= joining
                found = replace(slower, rows=precise_rows(matrix)).solved(Workspace(_BETTER / 10), going_on, stopped)
                values = np.where(infinite, np.inf, np.minimum(found.enclosure.high + 1, _CAP))
        return np.minimum(values, _CAP)
