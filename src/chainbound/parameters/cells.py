"""A matrix whose cells are expressions."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
from chainbound.parameters.program import Node, Program

REST = -1
"""In place of a node: what the row's other cells leave of 1."""


class Cells(NamedTuple):
    """A row of probabilities has a *pivot*: the one cell that is taken as 1 minus the others."""

    states: Sequence[Hashable]
    rows: list[dict[int, Node]]
    """For each state, by target, all cells but the pivot."""
    pivots: list[int]
    """For rates, each state itself."""
    stated: dict[int, Node]
    """The pivots that were written out, which must agree with the rest."""
    are_rates: bool

    @classmethod
    def of(
        cls,
        program: Program,
        states: Sequence[Hashable],
        given: Mapping[int, Mapping[int, Node]],
        point: Floats,
        are_rates: bool,
        chosen: Sequence[int] | None = None,
    ) -> Cells:
        """A state without a row absorbs. Without a rest or a self-loop, the pivot is the largest cell at the point.

        Pivots that are `chosen` already stay.
        """
        rows, pivots, stated = list[dict[int, Node]](), list[int](), dict[int, Node]()
        for state, name in enumerate(states):
            row = dict(given.get(state, {}))
            rests = [target for target, node in row.items() if node == REST]
            if len(rests) > 1 or (are_rates and rests not in ([], [state])):
                raise InputError(f"The row {name!r} has a wrong 'rest'. Give one at most, and among rates none.")
            pivot = chosen[state] if chosen else rests[0] if rests else state
            if row and not (are_rates or pivot in row):
                values = program.at(list(row.values()), point[None], 1)
                pivot = list(row)[int(np.nan_to_num([each[0, 0] for each in values]).argmax())]
            if (own := row.pop(pivot, REST)) != REST and not are_rates:
                stated[state] = own
            rows.append(row)
            pivots.append(pivot)
        return cls(states, rows, pivots, stated, are_rates)

    def rest(self, program: Program, state: int) -> Node:
        """The pivot's probability."""
        return program.subtract(program.one, program.add(*self.rows[state].values()))

    def entries(self, program: Program) -> list[tuple[int, int, Node]]:
        """Each cell's source, target and node, in rising order."""
        pivots = [] if self.are_rates else [(x, y, self.rest(program, x)) for x, y in enumerate(self.pivots)]
        return sorted(pivots + [(x, y, node) for x, row in enumerate(self.rows) for y, node in row.items()])
