"""Where the chain can get to, and where it must. A lower bound of 0 lets an edge vanish, so each row is asked.

With actions, a state has a property if `SOME` of its choices has it, or only if `EVERY` one does.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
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
    waiting = set(model.choices_in(among - seeds))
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

    # A choice that only stays gets nowhere. Taking it as a way out saves a round for each state of a long line of them.
    idle = {choice: [True] for choice in _only_staying(model, inside) if not any(moves.get(choice, ()))}
    while True:
        inside -= cannot_avoid(model, everything - inside, inside - goal, idle, not every)
        hopeful = attractor(model, goal, inside, moves, can_enter_and_stay, every)
        if hopeful == inside:
            return inside
        inside = hopeful


def can_repeat(model: Model, through: set[int], moves: Moves, every: bool) -> set[int]:
    """The states from which some members have a chance of taking the moves for ever: under some policy, or `every` one.

    Each round finds where that is sure, and then the states that may get there. A policy that is to keep clear of them
    is left with fewer choices, so that the next round may find more.
    """
    found, left = set[int](), model
    repeating = {choice: [True] for choice in _only_staying(model, through) if any(moves.get(choice, ()))}

    def keeps_clear(choice: int) -> bool:
        hits = list(map(found.__contains__, model.rows[choice].to))
        return not (any(hits) and _can_enter(model, choice, hits))

    while sure := can_ensure(left, set(), through - found, moves, every):
        found = attractor(model, found | sure, through, repeating, partial(_can_enter, model), every)
        if not (every and model.has_actions):
            break
        left = model.offering(
            [own if x in found else [*filter(keeps_clear, own)] for x, own in enumerate(left.choices)]
        )
    return found


def _can_enter(model: Model, choice: int, hits: Flags) -> bool:
    row = model.rows[choice]
    return row.keeps_support or has_mass(row.best(hits), hits)


def _only_staying(model: Model, states: set[int]) -> list[int]:
    """The choices whose one successor is their own state."""
    return [choice for choice in model.choices_in(states) if model.rows[choice].to == [model.owners[choice]]]


def has_mass(masses: Sequence[object], entries: Flags) -> bool:
    return any(mass and chosen for mass, chosen in zip(masses, entries, strict=True))
