"""One end of the long-run value, for one table of rows, with its evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import DOWN, TINIEST, UNDERFLOW, UP, Enclosure, error_of, exponent_of, scaled
from chainbound.rows.table import Rows
from chainbound.solve.equation import Equation
from chainbound.solve.fixpoint.problem import PROBABILITY_UNIT
from chainbound.solve.fixpoint.solution import Route, Solution, gains_along, members_for, require_unit, routed
from chainbound.solve.fixpoint.values import differences
from chainbound.solve.longrun.classes import Classes
from chainbound.solve.longrun.gains import GainBounds, gain_bounds
from chainbound.solve.longrun.stopping import Stopping
from chainbound.solve.matrices import as_matrix
from chainbound.solve.objective import End, Objective
from chainbound.solve.policy import only_policy
from chainbound.solve.reductions.cost_equation import amounts_in_a_unit, equation_of_costs


@dataclass(frozen=True, kw_only=True, eq=False)
class LongRun:
    classes: Classes
    sense: int
    gains: GainBounds
    values: dict[int, Solution]
    """By direction: the values for that end of the gains."""
    power: int
    """Costs and biases are in units of 2^power."""
    steps_power: int
    """A unit of time has 2^steps_power steps."""

    @classmethod
    def of(cls, rows: Rows, objective: Objective, sense: int, tolerance: float) -> LongRun:
        equation, costs = _costs(rows, objective, sense)
        steps_power = exponent_of(objective.rate or 1.0) - 1
        scale = float(scaled(objective.scale, -equation.power - steps_power, DOWN))
        classes = Classes.of(equation.rows, equation.moving)
        gains, stopping = (
            gain_bounds(classes, costs, sense, tolerance / 2, scale),
            Stopping(classes, sense, tolerance / 4, scale),
        )
        below = stopping.solved(gains[DOWN].gains)
        above = below if np.array_equal(gains[DOWN].gains, gains[UP].gains) else stopping.solved(gains[UP].gains)
        return cls(
            classes=classes,
            sense=sense,
            gains=gains,
            values={DOWN: below, UP: above},
            power=equation.power,
            steps_power=steps_power,
        )

    def as_end(self) -> End:
        size = self.classes.rows.n_states
        found = Enclosure(self.values[DOWN].enclosure.low, self.values[UP].enclosure.high).first(size)
        bias = np.nan_to_num(self.gains[-self.sense].bias[:size, 0], posinf=1.0, neginf=-1.0)
        return End(
            enclosure=found.scaled(self.power + self.steps_power),
            witness=self._witness,
            certificate=self._certificate,
            bias=scaled(bias, self.power + self.steps_power, DOWN),
        )

    def vector(self, direction: int) -> Floats:
        return self.values[direction].vector(direction)[: self.classes.rows.n_nodes]

    def _certificate(self) -> dict[str, Any]:
        size, power = self.classes.rows.n_states, self.power + self.steps_power
        require_unit(power, self.power)
        shrunk = max(exponent_of(PROBABILITY_UNIT) - power - 1024, 0)  # so that the unit is a double
        vectors = {
            name: np.ldexp(self.vector(each)[:size], -shrunk) + 0.0 for name, each in (("below", DOWN), ("above", UP))
        }
        biases = {"bias_below": self.gains[DOWN].bias[:size], "bias_above": self.gains[UP].bias[:size]}
        return (
            {"unit": float(np.ldexp(PROBABILITY_UNIT, -power - shrunk)), "bias_unit": 2.0**-self.power}
            | vectors
            | biases
        )

    def _witness(self) -> Any:
        """A class stops if its own gain is as good as its value. Its rows are then the best for the bias."""
        classes, sense, rows = self.classes, self.sense, self.classes.rows
        (own, bias), values, sources = self.gains[-sense], self.vector(-sense), rows.sources()
        stopped = np.pad(PROBABILITY_UNIT * classes.spread(own)[:, None], ((0, 0), (0, values.shape[1] - 1)))
        stops = (classes.label >= 0) & (sense * differences(stopped, values) >= 0)
        leaves, is_kept = (classes.label >= 0) & ~stops, np.isfinite(bias[:, 0])
        gains = gains_along(rows, values, sense)
        gains = routed(rows, gains, Route(nodes=leaves, goal=~leaves, barred=gains < 0))
        gains = np.where(stops[sources], np.where(classes.exits, -np.inf, gains_along(rows, bias, sense)), gains)
        return as_matrix(
            rows,
            members_for(
                rows, routed(rows, gains, Route(nodes=stops & ~is_kept, goal=stops & is_kept, barred=classes.exits))
            ),
        )


def _costs(rows: Rows, objective: Objective, sense: int) -> tuple[Equation, Enclosure]:
    """Each node's, which are exact unless they underflow. A precise row needs no tolls, and takes their mean."""
    if not rows.is_precise():
        equation = equation_of_costs(rows, objective, sense)
        costs = equation.costs
        errors = np.zeros(len(costs))
    else:
        costs, moves, power = amounts_in_a_unit(rows, objective, sense)
        equation, errors = Equation(rows=rows, moving=objective.moving, power=power), np.zeros(len(costs))
        if moves.any():
            sources, masses = rows.sources(), only_policy(rows).masses
            sizes, is_paid = (
                np.bincount(sources, each) for each in (masses * np.abs(moves), (masses > 0) & (moves != 0))
            )
            roundings = rows.mass_roundings + 2 + np.diff(rows.indptr)  # a product, the sum, and adding the cost
            errors = (error_of(roundings) * (sizes + np.abs(costs)) + UNDERFLOW) * (is_paid > 0)
            costs = costs + np.bincount(sources, masses * moves)
    errors += TINIEST * ((costs != 0) & (np.abs(costs) < UNDERFLOW))
    return equation, Enclosure(costs - errors, costs + errors)
