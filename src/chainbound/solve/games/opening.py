"""Where strategy iteration starts, by what the graph decides. Nothing here needs to be right for a bound to hold.

One side, the *seeker*, gains nothing from a play that goes on for ever: it wants to hit the target, to arrive, or to
collect. Values do not tell it how to make progress, since staying ties with going. So it starts from ranks.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.rows.table import GREATEST, LEAST, Rows
from chainbound.runtime.workers import checkpoint
from chainbound.solve.games.game import Game
from chainbound.solve.graph.search import Predecessors, predecessors
from chainbound.solve.graph.structure import attraction
from chainbound.solve.objective import Quantity


class Opening(NamedTuple):
    sense: int
    """The seeker's."""
    gains: Floats
    """For each entry. The best members for these are the seeker's first strategy, and its opponent's where `lost`."""
    lost: Mask
    """The nodes whose value is the worst for the seeker: a probability of 0, or an infinite cost."""


def opening(game: Game, senses: Ints) -> Opening:
    equation, objective = game.equation, game.objective
    rows, moving = equation.rows, equation.moving
    into, sources = predecessors(rows), rows.sources()
    if objective.quantity is Quantity.COST and not objective.must_arrive:
        sense = GREATEST if equation.costs.max() > 0 else LEAST
        ranks = attraction(rows, into, senses == sense, moving & (sense * equation.costs > 0), moving)
        return Opening(sense, _nearness(ranks)[rows.indices], np.zeros(rows.n_nodes, bool))

    is_probability = objective.quantity is Quantity.PROBABILITY
    sense, goal = (GREATEST, rows.padded(objective.target, False)) if is_probability else (LEAST, ~moving)
    ever, surely, depths, trapped = _ranks(rows, into, senses == sense, goal, moving)
    to_the_goal = np.where(
        (surely >= 0)[sources], np.where(surely < 0, -np.inf, -surely)[rows.indices], _nearness(ever)[rows.indices]
    )
    away = np.where(trapped[sources] & (depths[rows.indices] > depths[sources]), -np.inf, -depths[rows.indices])
    return Opening(
        sense, np.where((senses == sense)[sources], to_the_goal, away), (ever if is_probability else surely) < 0
    )


def _nearness(ranks: Ints) -> Floats:
    return -np.where(ranks < 0, len(ranks) + 1, ranks).astype(float)


def _ranks(rows: Rows, into: Predecessors, seekers: Mask, goal: Mask, moving: Mask) -> tuple[Ints, Ints, Ints, Mask]:
    """The seekers' ranks where they may get to the goal, and where they surely do. Then their opponent's, elsewhere.

    The opponent *traps* the play where the seekers cannot get to the goal without entering what is lost already. It
    may draw the play into a trap from more nodes, which are then lost too. Each round's ranks lie above the last's.
    """
    size = rows.n_nodes
    ever = surely = attraction(rows, into, seekers, goal, moving)
    depths, lost, trapped, top = np.zeros(size, np.int64), np.zeros(size, bool), np.zeros(size, bool), 0
    while (traps := (surely < 0) & ~lost).any():
        checkpoint("Looking for where the target can be missed")
        drawn = attraction(rows, into, ~seekers, lost | traps, moving)
        new = (drawn >= 0) & ~lost
        depths[new], top = top + drawn[new], top + drawn.max() + 1
        lost, trapped = lost | new, trapped | traps
        surely = attraction(rows, into, seekers, goal, moving & ~lost)
    return ever, surely, np.where(lost, depths, top), trapped
