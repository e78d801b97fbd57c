"""Probabilities and mean times where some choices have oracles.

Rows that side with the controller leave one player, who gathers members as for a chain. Against it, the game on the
hulls of the members so far gives one bound, since the whole sets can only do worse for the controller. The rows' best
reply to that game's policy gives the other bound, and more members.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.rows.sets import RowSets
from chainbound.rows.table import CHOICE
from chainbound.solve.fixpoint.oracles import Gathered, add_member, solve_with_oracles, structural_members
from chainbound.solve.games.ends import Controlled
from chainbound.solve.objective import End, Objective
from chainbound.solve.reductions.hitting import hitting_problem

_MAX_POLICIES = 50


def controlled_with_oracles(sets: RowSets, objective: Objective, tolerance: float, sense: int, _: Floats | None) -> End:
    members = structural_members(sets, objective.target, objective.moving)
    pose = partial(hitting_problem, objective=objective, sense=sense)
    if sense == objective.aim:
        return solve_with_oracles(sets, members, pose, tolerance).as_end()
    for _policy in range(_MAX_POLICIES):
        game, known = Controlled(sets.with_hulls(members), objective, tolerance / 4).end(sense), _count(members)
        assert game.positions is not None
        following = _following(sets, game.positions())
        for node, found in structural_members(following, objective.target, objective.moving).items():
            for member in found:
                add_member(members, node, member)
        reply = solve_with_oracles(following, members, pose, tolerance / 4).as_end()
        end = reply.with_upper_from(game) if sense < 0 else game.with_upper_from(reply)
        if end.enclosure.largest_error() <= tolerance or _count(members) == known:
            break
    return replace(end, witness=reply.witness, positions=game.positions, is_attained=reply.is_attained)


def _following(sets: RowSets, positions: Ints) -> RowSets:
    """The same nodes, where each state has only the choice at its position."""
    rows, choosers = sets.base, np.flatnonzero(sets.base.kinds == CHOICE)
    upper = np.where((rows.kinds == CHOICE)[rows.sources()], 0.0, rows.upper)
    upper[rows.indptr[choosers] + positions[choosers]] = 1.0
    return replace(sets, base=rows._replace(upper=upper))


def _count(members: Gathered) -> int:
    return sum(map(len, members.values()))
