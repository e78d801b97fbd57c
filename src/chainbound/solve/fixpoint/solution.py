"""What has been proven about a problem, and the evidence that follows: a certificate, and a matrix that attains it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chainbound.errors import VerificationError
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import DOWN, UP, Enclosure
from chainbound.rows.extremes import best_masses
from chainbound.rows.table import Rows, scratch_for
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.prove import Proof
from chainbound.solve.fixpoint.values import differences, tighten
from chainbound.solve.graph.search import distances, transposed
from chainbound.solve.matrices import as_matrix, positions_in, senses_of
from chainbound.solve.objective import End


class Route(NamedTuple):
    """Where values tie, the rows of these `nodes` head for the `goal`, and avoid the `barred` entries."""

    nodes: Mask
    goal: Mask
    barred: Mask


@dataclass(frozen=True, kw_only=True, eq=False)
class Solution:
    """It keeps only those parts of its problem that the evidence needs."""

    rows: Rows
    """As they were before any set of nodes was collapsed."""
    free: Mask
    known: Enclosure
    unit: float
    sense: int
    leaders: Ints | None
    routes: Callable[[Solution, Floats], Iterable[Route]] | None
    enclosure: Enclosure
    proofs: tuple[Proof, ...] = ()
    is_attained: bool = True

    @classmethod
    def known_of(cls, problem: Problem, rows: Rows) -> Solution:
        return cls(
            rows=rows,
            free=problem.free,
            known=problem.known,
            unit=problem.unit,
            sense=problem.sense,
            leaders=problem.leaders,
            routes=problem.routes,
            enclosure=problem.known,
        )

    def including(self, proof: Proof) -> Solution:
        before, end = self.enclosure.end(proof.direction), np.empty(len(self.free))
        tighten(before, proof.values, proof.proven, self.unit, float(proof.direction), end)
        return self._with_end(proof.direction, end, (*self.proofs, proof))

    def without(self, direction: int) -> Solution:
        """With only what was known before solving, on one side."""
        proofs = tuple(proof for proof in self.proofs if proof.direction != direction)
        return self._with_end(direction, self.known.end(direction), proofs)

    def as_end(self, *, sign: int = 1, power: int = 0) -> End:
        """The way back, to values that are these times sign * 2^power."""
        return End(
            enclosure=self.enclosure.first(self.rows.n_states).signed(sign).scaled(power),
            witness=self._witness,
            positions=self._positions,
            at_helpers=partial(self._at_nodes, sign, power),
            certificate=partial(self._certificate, sign, power),
            start=self.proofs[-1].values[:, 0] if self.proofs else None,
            is_attained=self.is_attained,
        )

    def vector(self, direction: int) -> Floats:
        """Nodes x terms, in the unit: values that no step of the original rows moves further in that direction."""
        proofs = [proof for proof in self.proofs if proof.direction == direction]
        best = np.zeros((len(self.free), max((proof.values.shape[1] for proof in proofs), default=1)))
        best[:, 0] = self.unit * self.known.end(direction)
        for values, proven, _, leaders in proofs:
            if leaders is not None:
                source = np.where(leaders < 0, np.arange(len(leaders)), leaders)
                values, proven = values[source], proven[source]
            values = np.pad(values, ((0, 0), (0, best.shape[1] - values.shape[1])))
            tighter = proven & (direction * differences(values, best) < 0)
            best[tighter] = values[tighter]
        return best

    def _with_end(self, direction: int, end: Floats, proofs: tuple[Proof, ...]) -> Solution:
        low, high = self.enclosure
        return replace(self, enclosure=Enclosure(low, end) if direction > 0 else Enclosure(end, high), proofs=proofs)

    def _certificate(self, sign: int, power: int) -> dict[str, Any]:
        require_unit(power)
        below, above = (sign * self.vector(sign * direction)[: self.rows.n_states] + 0.0 for direction in (DOWN, UP))
        return {"unit": self.unit * 2.0**-power, "below": below, "above": above}

    def _at_nodes(self, sign: int, power: int) -> Enclosure:
        return self.enclosure.signed(sign).scaled(power)

    def _witness(self) -> Any:
        return as_matrix(self.rows, self.members())

    def _positions(self) -> Ints:
        return positions_in(self.rows, self.members())

    def members(self) -> Floats:
        """The masses of the best rows for the inner values, except on the routes."""
        gains = gains_along(self.rows, self.vector(-self.sense), self.sense)
        for route in self.routes(self, gains) if self.routes else ():
            gains = routed(self.rows, gains, route)
        return members_for(self.rows, gains)


def require_unit(*powers: int) -> None:
    if max(map(abs, powers)) > 1023:
        raise VerificationError("The values are too extreme for a certificate to hold their unit. Rescale the costs.")


def gains_along(rows: Rows, values: Floats, sense: int) -> Floats:
    """For each entry, from values of several terms."""
    rises = differences(values[rows.indices], values[rows.sources()])
    return np.asarray(np.nan_to_num(rises, posinf=np.inf, neginf=-np.inf) * senses_of(rows, sense))


def routed(rows: Rows, gains: Floats, route: Route) -> Floats:
    nodes, goal, barred = route
    distance = distances(transposed(rows.indptr, rows.indices, ~barred & (rows.upper > 0)), goal, nodes)
    nearness = -np.where(distance < 0, len(distance), distance).astype(float)
    return np.where(nodes[rows.sources()], np.where(barred, -np.inf, nearness[rows.indices]), gains)


def members_for(rows: Rows, gains: Floats) -> Floats:
    masses = np.empty(len(gains))
    best_masses(rows, np.arange(rows.n_nodes), gains, masses, scratch_for(rows))
    return masses


def out_of_loops(solution: Solution, gains: Floats, also: Mask) -> Route:
    """Lose no value, and leave each collapsed set if that can be done, and these nodes too."""
    nodes = also if solution.leaders is None else also | (solution.free & (solution.leaders >= 0))
    return Route(nodes=nodes, goal=~nodes, barred=gains < 0)
