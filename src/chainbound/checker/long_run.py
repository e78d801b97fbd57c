"""Why a vector u lies above a long-run value. For one below it, negate everything, and swap least and greatest.

Whatever the rows, the chain ends up staying in one *class*: a largest set that it can both stay in and move around in.

**Gains.** Take any *bias* h on a class, and let g be the most by which one step of the costs raises it, under the best
rows that stay in the class. Then n steps cost at most n g and the spread of h, so g is above the class's gain. For the
least value, h may be inf on states that the rows can keep clear of.

**The greatest value.** If u is at least the gain on each class, and no step raises it, then u(state) is a
supermartingale that ends above the gain.

**The least value.** The chain may rest wherever u is at least the gain. Elsewhere no step may raise u, under rows that
do not linger. `proofs` checks both as it does for a total without costs. There a chain that lingers collects 0, so u is
moved to below 0 for the least value, and to above 0 for the greatest.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from math import inf, sumprod
from typing import Any

from chainbound.checker.equation import GREATEST, Equation, Vector
from chainbound.checker.model import STATES_PER_REPORT, Model
from chainbound.checker.proofs import refuse, require_above
from chainbound.checker.reachability import EVERY, cannot_avoid, has_mass
from chainbound.runtime.workers import checkpoint


def require_above_gain(equation: Equation, values: Vector, bias: Vector, classes: list[set[int]]) -> None:
    """Raise unless the values are proven to lie above the long-run value of the equation's costs."""
    model, resting = equation.model, set[int]()
    refuse(equation, [x for x, value in enumerate(values) if isinstance(value, float)], "its value is not finite")
    for members in classes:
        states = members - model.hubs
        kept = {x for x in states if isinstance(bias[x], int)}
        worth = {x: bias[x] for x in kept}
        if kept:  # a hub is worth as much as the best of them
            worth |= dict.fromkeys(members & model.hubs, (max if equation.sense == GREATEST else min)(worth.values()))
        gain = max((_rise(equation, x, worth) for x in kept), default=inf)
        resting |= {x for x in kept if values[x] >= gain}
        if equation.sense == GREATEST:
            refuse(equation, states - resting, "the chain can stay there with a higher gain")
    origin = min(values) if equation.sense == GREATEST else max(values) + 1
    moved, nothing = [value - origin for value in values], [0] * len(model.rows)
    through = equation.through if equation.sense == GREATEST else equation.through - resting
    require_above(
        replace(equation, through=through, final=moved, leaving=nothing, arriving=nothing[: model.size], moving={}),
        moved,
    )


def _rise(equation: Equation, state: int, bias: dict[int, int]) -> Any:
    """In a unit of time, under the best member that stays where there is a bias. It is inf if none does."""
    model, row, sense = equation.model, equation.model.rows[state], equation.sense
    stays, tolls = [y in bias for y in row.to], equation.moving.get(state) or [0] * len(row.to)
    gains = [bias.get(y, 0) + toll for y, toll in zip(row.to, tolls, strict=True)]
    aims = [[sense * gain for gain in gains]]
    masses = row.best_in_order(aims if all(stays) else [stays, *aims])
    if has_mass(masses, [not stay for stay in stays]):
        return inf
    rise = equation.leaving[state] + Fraction(sumprod(masses, gains)) / row.one - bias[state]
    return rise * Fraction(model.rates[state]) if model.rates else rise


def classes_of(model: Model) -> list[set[int]]:
    """Sets are split into the components of the edges that can be used without leaving them, until none splits."""
    found, waiting = list[set[int]](), [model.nodes()]
    while waiting:
        among = waiting.pop()
        if len(found) % STATES_PER_REPORT == 0:
            checkpoint("Looking for the classes: %d so far", len(found))
        outside = {y for x in among for y in model.rows[x].to} - among
        inside = among - cannot_avoid(model, outside, among, {}, EVERY) if outside else among
        parts = list(_components({x: _onward(model, x, inside) for x in inside}))
        if len(parts) == 1:
            found += parts
        else:
            waiting += parts
    return found


def _onward(model: Model, state: int, inside: set[int]) -> list[int]:
    """The successors to which a member that stays inside gives some mass."""
    row = model.rows[state]
    stays = [y in inside for y in row.to]
    unseen = [not row.keeps_support and state not in model.hubs and stay for stay in stays]
    while any(unseen) and has_mass(masses := row.best_in_order([stays, unseen]), unseen):
        unseen = [each and not mass for each, mass in zip(unseen, masses, strict=True)]
    return [y for y, stay, never in zip(row.to, stays, unseen, strict=True) if stay and not never]


def _components(onward: dict[int, list[int]]) -> Iterator[set[int]]:
    """Kosaraju's: in the reverse order in which a search finishes with them, states collect those that reach them."""
    finished, seen, before = list[int](), set[int](), {x: list[int]() for x in onward}
    for x, successors in onward.items():
        for y in successors:
            before[y].append(x)
    path = [(-1, iter(onward))]
    while path:
        if (state := next((y for y in path[-1][1] if y not in seen), None)) is None:
            finished.append(path.pop()[0])
        else:
            seen.add(state)
            path.append((state, iter(onward[state])))
    for root in reversed(finished):
        if root in seen:
            seen.remove(root)
            members = [root]
            for state in members:
                members += (new := seen.intersection(before[state]))
                seen -= new
            yield set(members)
