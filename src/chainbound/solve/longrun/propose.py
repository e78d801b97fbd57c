"""Policy iteration on gain and bias. Nothing here needs to be right for a bound to hold.

Each class has a *reference*: a state that the policy keeps coming back to. A correction of the bias is then what is
collected on the way there, less the change in gain for each step on that way.
"""

import numpy as np
from scipy import sparse

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.exact import two_product
from chainbound.numerics.kernels import kernel, signed
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.table import Rows
from chainbound.runtime.workers import checkpoint
from chainbound.solve.fixpoint.propose import MAX_ROUNDS, Patience, accuracy_for
from chainbound.solve.fixpoint.values import shift_all
from chainbound.solve.graph.components import components
from chainbound.solve.graph.search import distances, transposed
from chainbound.solve.linear.solver import LinearSolver
from chainbound.solve.longrun.classes import Classes
from chainbound.solve.longrun.prove import GainBound, GainProver
from chainbound.solve.policy import choose_all, empty_policy, only_policy

_ROUGH, _CLOSE = 1e-3, 1e-6  # by which a solve shrinks the defects while the policy changes, and at most at first
_WALK = 16  # jumps for each node of a class
_FAR = 1e12  # steps to a reference, from which another is tried
_MULTIPLIER, _MODULUS = 48_271, 2**31 - 1  # of Lehmer's random numbers


class GainIteration:
    def __init__(
        self, classes: Classes, among: Mask, costs: Enclosure, sense: int, terms: int, eliminates: bool
    ) -> None:
        self._classes, self._among, self._terms, self._eliminates = classes, among, terms, eliminates
        self._prover = prover = GainProver(classes, among, costs, sense)
        self._rows = rows = classes.staying.rows
        self._inside, self._outflow = classes.spread(among), prover.findings.outflow
        self._gains, self._bias = np.zeros(classes.count), np.zeros((rows.n_nodes, terms))
        self._policy = only_policy(rows, self._outflow) if rows.is_precise() else empty_policy(rows)
        if not rows.is_precise():
            choose_all(rows, prover.nodes, costs.high, float(sense), self._policy, self._outflow, prover.scratch)
        self._references = classes.best_node(prover.is_state.astype(float))
        self._solver: LinearSolver | None = None
        self._steps: Floats | None = None
        """To the reference, under the present policy."""
        self.is_affordable = True

    def bound(self, direction: int, share: float, scale: float) -> GainBound:
        """Aim at a margin of this share of the gain, or of the scale."""
        patience, before = Patience(), None
        for number in range(MAX_ROUNDS):
            margins = share * np.maximum(np.abs(self._gains), scale)
            found, summary = self._prover.check(GainBound(self._gains, self._bias), direction, margins, self._policy)
            if summary.switched:
                self._steps = None
            if before is not None:
                patience.note(before, summary, has_run_away=False)
            if summary.excess <= 0.5 or patience.is_spent or number + 1 == MAX_ROUNDS:
                break
            checkpoint("Policy iteration on the gain, round %d: %d rows changed", number + 1, summary.switched)
            is_rough = summary.switched > len(self._prover.nodes) / 1000
            with np.errstate(all="ignore"):
                self._correct(direction, margins, _ROUGH if is_rough else accuracy_for(summary.excess))
            before = summary
            if not self.is_affordable:
                break
        return found._replace(bias=found.bias.copy())

    def turn(self, direction: int, share: float, scale: float) -> None:
        """Move the gain from its margin on the other side to that on this one, which often needs no more."""
        self._gains = self._gains + direction * 2 * share * np.maximum(np.abs(self._gains), scale)

    def _correct(self, direction: int, margins: Floats, accuracy: float) -> None:
        defect, classes = self._prover.findings.defect, self._classes
        if self._steps is None:
            accuracy = max(accuracy, _CLOSE)
            self._steps = self._evaluate(direction, margins, accuracy)
        if not self.is_affordable:
            return
        collected, rows, own = self._solve(defect, accuracy), self._rows, self._references
        onward = sparse.csr_array(
            (self._policy.masses, rows.indices.view(np.int32), rows.indptr.view(np.int32)), (rows.n_nodes,) * 2
        )[own]
        change = np.where(self._among, (defect[own] + onward @ collected[0]) / (1 + onward @ self._steps[0]), 0.0)
        paid = two_product(-classes.spread(change), self._steps)  # type: ignore[arg-type]
        shift_all(self._bias, self._prover.nodes, np.vstack([collected, *paid]), self._prover.scratch.spill)
        self._gains = self._gains + change

    def _evaluate(self, direction: int, margins: Floats, accuracy: float) -> Floats:
        """Find references for a new policy, and the steps to them."""
        classes, recurrent = self._classes, self._inside
        if self._rows.edges_can_vanish():
            recurrent = self._keep_one_closed_set(direction, margins)
        starts = np.where(recurrent[self._references], self._references, classes.best_node(1.0 * recurrent))
        steps = self._steps_to(first := self._often_visited(starts), accuracy)
        ways = np.nan_to_num(steps[0], nan=np.inf)
        if (classes.greatest(ways) > _FAR).any():  # a walk may have missed the part where the chain mostly is
            second = self._often_visited(classes.best_node(np.where(recurrent, ways, -1.0)))
            others = np.nan_to_num(self._steps_to(second, accuracy)[0], nan=np.inf)
            steps = self._steps_to(
                np.where(classes.greatest(others) <= classes.greatest(ways), second, first), accuracy
            )
        return steps

    def _steps_to(self, references: Ints, accuracy: float) -> Floats:
        if self._solver is None or not np.array_equal(references, self._references):
            self._references, free = references, self._inside.copy()
            free[references] = False
            parts = components(self._rows, free).in_rising_order()
            self._solver = LinearSolver(self._rows, self._classes.staying, parts, self._terms, drains=True)
            if self._eliminates and free.any():
                self.is_affordable = self._solver.insist_on_elimination() or not (
                    self._terms > 2 or self._solver.iterates()
                )
        self._solver.forget_policy()
        return self._solve(self._prover.is_state.astype(float), accuracy)

    def _solve(self, amounts: Floats, accuracy: float) -> Floats:
        assert self._solver is not None
        if not self.is_affordable:
            return np.zeros((1, len(amounts)))
        return self._solver.solve(self._policy.masses, self._outflow, amounts, accuracy)

    def _often_visited(self, starts: Ints) -> Ints:
        """By a walk from these nodes. A reference that does nearly as well stays, and with it the solver."""
        classes, visits = self._classes, np.zeros(self._rows.n_nodes)
        lengths = _WALK * np.bincount(classes.label + 1)[1:] * self._among
        _walk(self._rows, self._policy.masses, self._outflow, starts, lengths, visits)
        visits[self._references] *= 1 if self._solver is None else 8
        return classes.best_node(np.where(self._prover.is_state, visits, -1.0))

    def _keep_one_closed_set(self, direction: int, margins: Floats) -> Mask:
        """In each class, of the sets that the policy never leaves, that with the best drift. The others head for it."""
        rows, classes, masses, prover = self._rows, self._classes, self._policy.masses, self._prover
        parts, sources = components(rows._replace(upper=masses), self._inside).label, rows.sources()
        is_left = (
            np.bincount(
                parts[sources[(masses > 0) & (parts[sources] != parts[rows.indices])]] + 1, minlength=parts.max() + 2
            )
            > 0
        )
        drifts = np.bincount(parts + 1, np.nan_to_num(prover.sense * prover.findings.defect)) / np.maximum(
            np.bincount(parts + 1), 1
        )
        scores = np.where(is_left, -np.inf, np.nan_to_num(drifts))[parts + 1]
        recurrent = self._inside & (parts == classes.spread(parts[classes.best_node(scores)]))
        arrives = distances(transposed(rows.indptr, rows.indices, masses > 0), recurrent, self._inside) >= 0
        if (astray := np.flatnonzero(self._inside & ~arrives).astype(np.uint32)).size:
            nearness = -distances(classes.staying.into, arrives, self._inside).astype(float)
            choose_all(rows, astray, nearness, 1.0, self._policy, self._outflow, prover.scratch)
            prover.check(GainBound(self._gains, self._bias), direction, margins, self._policy, improves=False)
        return recurrent


@kernel
def _walk(rows: Rows, masses: Floats, outflow: Floats, starts: Ints, lengths: Ints, visits: Floats) -> None:
    """Count the visits in the second half of a walk from each start, jump by jump."""
    random = 1
    for walk in range(len(starts)):
        node = signed(starts[walk])
        for jump in range(lengths[walk]):
            random = random * _MULTIPLIER % _MODULUS
            left, here = outflow[node] * (random / _MODULUS), node
            for entry in range(signed(rows.indptr[here]), signed(rows.indptr[here + 1])):
                if masses[entry] > 0 and rows.indices[entry] != here:
                    node, left = signed(rows.indices[entry]), left - masses[entry]
                    if left <= 0:
                        break
            visits[node] += 2 * jump >= lengths[walk]
