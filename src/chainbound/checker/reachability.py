"""Where the chain can get to, and where it must. A lower bound of 0 lets an edge vanish, so each row is asked.

With actions, a state has a property if `SOME` of its choices has it, or only if `EVERY` one does.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from operator import or_

from chainbound.checker.model import STATES_PER_REPORT, Model
from chainbound.runtime.workers import checkpoint

SOME, EVERY = False, True

Flags = Sequence[bool]
"""One for each entry of a row."""
Moves = Mapping[int, Flags]
"""Some transitions, by the row that they leave."""


def attractor(
    model: Model, seeds: set[int], among: set[int], moves: Moves, joins: Callable[[int, Flags], bool], every: bool
) -> set[int]:
    """Grow `seeds` by each state `among` those of which some choice `joins`, or `every` one.

    That is told which of the row's entries lead to a state found so far, or are one of `moves`. It is asked only if
    some do. Narrow rows go first, so that a wide one is not asked again for each state that is found.
    """
    found, rows, joined = set(seeds), model.rows, Counter[int]()
    waiting = {choice for state in among - seeds for choice in model.choices[state]}
    queued, queue = waiting.copy(), [(len(rows[choice].to), choice) for choice in waiting]
    heapify(queue)
    while queue:
        _, choice = heappop(queue)
        queued.remove(choice)
        if (state := model.owners[choice]) in found:
            continue
        hits = list(map(found.__contains__, rows[choice].to))
        if choice in moves:
            hits = list(map(or_, hits, moves[choice], strict=True))
        if not (any(hits) and joins(choice, hits)):
            continue
        waiting.remove(choice)
        if every and (count := len(model.choices[state])) > 1:
            joined[state] += 1
            if joined[state] < count:
                continue
        found.add(state)
        if len(found) % STATES_PER_REPORT == 0:
            checkpoint("Searching the graph: %d of %d states", len(found), model.size)
        for before in model.predecessors[state]:
            if before in waiting and before not in queued:
                queued.add(before)
                heappush(queue, (len(rows[before].to), before))
    return found


def can_reach(model: Model, goal: set[int], through: set[int], every: bool) -> set[int]:
    """The states from which some members of the rows may reach the goal: under some policy, or under `every` one."""

    def can_enter(choice: int, hits: Flags) -> bool:
        row = model.rows[choice]
        return row.keeps_support or has_mass(row.best(hits), hits)

    return attractor(model, goal, through, {}, can_enter, every)


def cannot_avoid(model: Model, goal: set[int], through: set[int], moves: Moves, every: bool) -> set[int]:
    """The states from which all members may reach the goal or take one of the moves: under some policy, or `every`."""

    def must_enter(choice: int, hits: Flags) -> bool:
        row = model.rows[choice]
        return row.keeps_support or has_mass(row.best([-hit for hit in hits]), hits)

    return attractor(model, goal, through, moves, must_enter, every)


def can_ensure(model: Model, goal: set[int], through: set[int], moves: Moves, every: bool) -> set[int]:
    """The states from which some members surely reach the goal, or else take the moves again and again.

    They do so under some policy, or under `every` one. These states are the largest set in which the chain can stay
    while it keeps a chance of doing either.
    """
    everything, inside = model.nodes(), goal | through

    def can_enter_and_stay(choice: int, hits: Flags) -> bool:
        row = model.rows[choice]
        if row.keeps_support:
            return inside.issuperset(row.to)
        stays = [y in inside for y in row.to]
        masses = row.best_in_order([stays, hits])
        return has_mass(masses, hits) and not has_mass(masses, [not each for each in stays])

    while True:
        inside -= cannot_avoid(model, everything - inside, inside - goal, {}, not every)
        hopeful = attractor(model, goal, inside, moves, can_enter_and_stay, every)
        if hopeful == inside:
            return inside
        inside = hopeful


def has_mass(masses: Sequence[object], entries: Flags) -> bool:
    return any(mass and chosen for mass, chosen in zip(masses, entries, strict=True))
