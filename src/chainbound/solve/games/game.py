"""A game, and the problems that it poses once only one side can change the graph."""

from dataclasses import dataclass, replace

from chainbound.numerics.arrays import Floats, Mask
from chainbound.rows.table import Rows
from chainbound.solve.equation import Equation
from chainbound.solve.fixpoint.certify import certify
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.solution import Solution
from chainbound.solve.objective import End, Objective, Quantity
from chainbound.solve.reductions.costs import cost_problem
from chainbound.solve.reductions.hitting import hitting_problem


@dataclass(frozen=True)
class Game:
    """If the nodes of one side keep all of their edges, then the other alone decides which values are 0, 1 or infinite.

    That one can also go anywhere in an end component, whatever its opponent does. So the problem is posed as if it
    owned every node, and only then are the opponent's nodes given their own sense.
    """

    equation: Equation
    objective: Objective

    def pose(self, rows: Rows, sense: int) -> Problem:
        if self.objective.quantity is Quantity.COST:
            return cost_problem(replace(self.equation, rows=rows), self.objective, sense)
        return hitting_problem(rows, self.objective, sense)

    def solve(
        self, problem: Problem, rows: Rows, opposing: Mask | None, tolerance: float, finely: bool = False
    ) -> Solution:
        """The `problem` of these `rows`, which stays fit for another solve."""
        own = problem.rows
        if opposing is not None:
            rows = rows.opposed_at(opposing)
            own = own.opposed_at(opposing if problem.leaders is None else opposing & (problem.leaders < 0))
        return certify(
            replace(problem, rows=own, cycles=problem.components, _solvers={}), rows, tolerance, finely=finely
        )

    def end(self, solution: Solution, sense: int) -> End:
        return solution.as_end(sign=self._sign(sense), power=self.equation.power)

    def outer_values(self, solution: Solution, sense: int) -> Floats:
        """Nodes x terms: what the side with this sense cannot pass."""
        return self._sign(sense) * solution.vector(solution.sense)

    def _sign(self, sense: int) -> int:
        return -sense if self.objective.quantity is Quantity.COST else 1
