"""Strategy iteration, for a game in which both sides can make edges vanish.

A side *commits* to a strategy by keeping exactly the edges that it uses. That only narrows its sets, so the value that
is left is one that it can ensure. One commitment of each side gives the two bounds, whichever they are.

The seeker improves on the values that it ensures. Their drift is in its favour, so it never loses by that, and never
enters a loop. Its opponent needs only the best rows for those values.
"""

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.table import GREATEST, Rows
from chainbound.runtime.workers import checkpoint
from chainbound.solve.fixpoint.solution import Solution, gains_along, members_for
from chainbound.solve.games.game import Game
from chainbound.solve.games.opening import opening
from chainbound.solve.graph.search import predecessors
from chainbound.solve.graph.structure import end_components
from chainbound.solve.matrices import as_matrix, positions_in
from chainbound.solve.objective import End, Quantity
from chainbound.solve.reductions.costs import require_no_gain_on_loops

# These decide only how soon the strategies are found.
MAX_ROUNDS = 1_000
_IDLE_ROUNDS = 10  # without a gain beyond the tolerance, after which the search ends
_KEPT = 2.0**-10  # the share of its mass that a committed edge must keep, which leaves room to tune the rest
_BETTER = 1e-12  # of a row's mean absolute gain, by which another must beat it


def by_strategy_iteration(game: Game, senses: Ints, tolerance: float) -> End:
    """`senses` has each node's own."""
    equation, objective, rows = game.equation, game.objective, game.equation.rows
    is_total = objective.quantity is Quantity.COST and not objective.must_arrive
    has_both_signs = equation.costs.min() < 0 < equation.costs.max()
    if objective.must_arrive or has_both_signs:
        require_no_gain_on_loops(equation, equation.moving)
    first, sources = opening(game, senses), rows.sources()
    seekers, played = senses == first.sense, rows.opposed_at(senses < 0)

    def ensured(committed: Rows, sense: int) -> Solution:
        """What the side with this sense has left, once it has committed."""
        return game.solve(game.pose(committed, -sense), committed, senses == sense, tolerance / 2, finely=True)

    strategy, before, idle = members_for(rows, first.gains), None, 0
    for number in range(1, MAX_ROUNDS + 1):
        checkpoint("Strategy iteration, round %d", number)
        own = ensured(_committed(rows, seekers, strategy), first.sense)
        values = game.outer_values(own, -first.sense)
        gains, found = gains_along(played, values, 1), game.end(own, -first.sense).enclosure
        better = seekers & np.isfinite(values[:, 0]) & _beats(rows, best := members_for(rows, gains), own.rows, gains)
        strategy = np.where(better[sources], best, strategy)
        if better.any() and number < MAX_ROUNDS and not (before and _are_close(before, found, first.sense, tolerance)):
            before = found
            continue

        reply = members_for(rows, np.where(first.lost[sources], first.gains, gains))
        other = ensured(_committed(rows, ~seekers, reply), -first.sense)
        end = _between(game, own, other, seekers, first.sense)
        if is_total and has_both_signs and not better.any():
            losing = equation.moving & (equation.costs == 0) & (first.sense * values[:, 0] < 0)
            better, strategy = _staying(other.rows, losing, seekers, strategy)
        idle += 1
        if end.enclosure.largest_error(objective.scale) <= tolerance or not better.any() or idle > _IDLE_ROUNDS:
            break
    return end


def _committed(rows: Rows, nodes: Mask, masses: Floats) -> Rows:
    """The `nodes` lose the edges that could vanish and have no mass, and can no longer give up the others."""
    sources = rows.sources()
    may_vanish = nodes[sources] & (rows.lower == 0)
    dropped = may_vanish & (masses == 0)
    tails = rows.loop_tails.copy()
    tails[sources[dropped & (rows.indices == rows.loop_targets()[sources])]] = 0.0
    least = np.minimum(np.maximum(_KEPT * masses, np.minimum(masses, 1e-300)), rows.upper)
    return rows._replace(lower=np.where(may_vanish, least, rows.lower), upper=rows.upper * ~dropped, loop_tails=tails)


def _beats(rows: Rows, best: Floats, committed: Rows, gains: Floats) -> Mask:
    """Where the `best` masses gain notably more than any that are committed to."""

    def total(masses: Floats, amounts: Floats) -> Floats:
        terms = np.multiply(masses, amounts, out=np.zeros(len(masses)), where=masses > 0)
        return np.add.reduceat(terms, rows.indptr[:-1])

    held = members_for(committed, gains)
    return total(best, gains) > total(held, gains) + _BETTER * total(held, np.nan_to_num(np.abs(gains), posinf=0.0))


def _are_close(before: Enclosure, now: Enclosure, sense: int, tolerance: float) -> bool:
    return bool(np.allclose(before.end(-sense), now.end(-sense), rtol=tolerance, atol=0.0))


def _staying(rows: Rows, losing: Mask, seekers: Mask, strategy: Floats) -> tuple[Mask, Floats]:
    """Where the seeker expects to lose, a loop at no cost that its opponent keeps too is better than it looks."""
    group, sources = end_components(rows, predecessors(rows), losing), rows.sources()
    stays = members_for(rows, np.where(group[sources] == group[rows.indices], 0.0, -np.inf))
    changed = seekers & (group >= 0)
    return changed, np.where(changed[sources], stays, strategy)


def _between(game: Game, own: Solution, other: Solution, seekers: Mask, sense: int) -> End:
    """Each bound is the outer one of the side that is left free. Each side's rows are those it has committed to."""
    ends, rows = [game.end(own, -sense), game.end(other, sense)], game.equation.rows
    low, high = ends if sense == GREATEST else ends[::-1]

    def members() -> Floats:
        return np.where(seekers[rows.sources()], own.members(), other.members())

    def certificate() -> dict[str, object]:
        below, above = (end.certificate() for end in (low, high) if end.certificate)
        return below | {"above": above["above"]}

    def at_helpers() -> Enclosure:
        below, above = (end.at_helpers() for end in (low, high) if end.at_helpers)
        return Enclosure(below.low, above.high)

    return End(
        enclosure=Enclosure(low.enclosure.low, high.enclosure.high),
        witness=lambda: as_matrix(rows, members()),
        positions=lambda: positions_in(rows, members()),
        at_helpers=at_helpers,
        certificate=certificate,
    )
