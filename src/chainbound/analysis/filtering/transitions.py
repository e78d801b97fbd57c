"""A chain's step on two columns, whatever the kind of its rows."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.rows.oracles import Oracle, best_of_all
from chainbound.rows.sets import RowSets
from chainbound.rows.table import LEAST, Rows
from chainbound.solve.equation import Equation
from chainbound.solve.horizon.driver import Stepper
from chainbound.solve.policy import Policy, first_policy
from chainbound.solve.step import Chooser, in_order


def least_step(sets: RowSets) -> tuple[Stepper, Rows, Policy]:
    """The step to the least expectations, a table with exactly the edges that some member uses, and the step's policy.

    Kernels can take the step if it is a `Chooser`.
    """
    sets = sets.with_vertices()
    widest = {
        state: [best_of_all(oracle, [Fraction(int(y == to)) for y in oracle.successors]) for to in oracle.successors]
        for state, oracle in sets.oracles.items()
    }
    rows = sets.table_with(widest)
    equation = Equation(rows=rows, moving=np.ones(rows.n_nodes, bool), sets=sets)
    chooser = Chooser.of(equation, LEAST, np.append(*in_order(equation)), policy=first_policy(rows))
    return _WithOracles(chooser, sets.oracles) if sets.oracles else chooser, rows, chooser.policy


class _WithOracles(NamedTuple):
    """Asks each oracle for its best member, and takes that member's means in fractions."""

    others: Chooser
    oracles: Mapping[int, Oracle]

    def step(self, values: Floats, ahead: Floats) -> float:
        self.others.step(values, ahead)
        for state, oracle in self.oracles.items():
            columns = [list(map(Fraction, column)) for column in values[oracle.successors].T.tolist()]
            member = best_of_all(oracle, [-value for value in columns[0]])
            for column, direction in enumerate((-np.inf, np.inf)):
                mean = sum(mass * value for mass, value in zip(member, columns[column], strict=True))
                ahead[state, column] = mean if float(mean) == mean else np.nextafter(float(mean), direction)
        return 0.0
