"""Why a vector u lies above the answer. For one below it, negate the costs and the vector, and swap least and greatest.

With a step limit the answer is a recursion, which is repeated here. Without one, it is the expected total of all
costs, and a path that never stops keeps collecting them. Write S for one step of the equation.

**Drift.** u >= final where the chain stops, and u >= S u wherever else u is finite. Then the costs so far plus u(state)
form a supermartingale: under every choice of rows for the greatest value, and under the best one for the least. So the
expected cost of n steps is at most u, less the expectation of u at step n. With a discount that last term fades, every
total is finite, and no more is needed. Without one there are three more conditions.

**The total is defined.** A state is *rising* if some choice of rows may go on from it to collect positive costs for
ever, and *falling* if negative ones. No state may be both. Then a set that the chain never leaves has costs of one
sign. Positive ones contradict the drift, and negative ones make the total -inf, which is below any u. That leaves sets
of no cost, on which u is constant, and so u = S u.

**No lingering.** The chain cannot stay for ever, at no cost, among states where u is negative: it would collect 0,
which is more than u. For the greatest value no choice of rows may do so. For the least, one choice that meets the drift
must not. So the expectation of u at step n does not end below 0, unless the total is -inf.

**Infinities.** u = inf claims nothing. u = -inf is proven from the graph alone. The least value is -inf exactly at the
falling states. The greatest is -inf exactly at the states that are not rising, and from which no choice of rows surely
comes to rest: in a state that stops, or in one from which the chain can go on for ever at no cost.
"""

from collections.abc import Callable, Iterable
from math import inf

from chainbound.checker.data import require
from chainbound.checker.equation import GREATEST, Equation, Step, Vector
from chainbound.checker.model import STATES_PER_REPORT
from chainbound.checker.reachability import Flags, Moves, attractor, can_ensure, can_reach, cannot_avoid, has_mass
from chainbound.errors import VerificationError
from chainbound.runtime.workers import checkpoint

_MAX_WORK = 2e7  # steps times transitions


def recursion(equation: Equation, steps: int) -> Vector:
    """A vector above the answer within so many steps."""
    work = steps * sum(len(row.to) for row in equation.model.rows)
    require(work <= _MAX_WORK, f"{steps:,} steps of this chain are too many to check exactly. Take fewer.")
    values = equation.final
    for done in range(steps):
        checkpoint("Checking step %d of %d", done, steps)
        step = Step(equation, values)
        values = [step.best(x)[0] if x in equation.through else value for x, value in enumerate(values)]
    return values


def require_above(equation: Equation, values: Vector) -> None:
    """Raise unless the values are proven to lie above the answer without a step limit."""
    step = Step(equation, values)
    level = _require_drift(equation, values, step)
    infinite = {x for x, value in enumerate(values) if value == -inf}
    if not equation.kept:
        refuse(equation, _undefined(equation), "gains and losses can each add up without end, so there is no total")
        refuse(equation, _lingering(equation, level, step), "the chain may linger there for ever at no cost")
        if infinite:
            infinite -= _minus_infinity(equation)
    refuse(equation, infinite, "its value is claimed to be infinite, and is not")


def _require_drift(equation: Equation, values: Vector, step: Step) -> set[int]:
    """Raise if a step raises a value. Return the states at which it may leave the value level."""
    level = set()
    for x, value in enumerate(values):
        if x % STATES_PER_REPORT == 0:
            checkpoint("Checking state %d of %d", x, len(values))
        if x not in equation.through:
            if value < equation.final[x]:
                refuse(equation, [x], "the chain stops there with another value")
        elif isinstance(value, int) and value <= (after := step.best(x)[0]):
            if value < after:
                refuse(equation, [x], "one step moves it the wrong way")
            level.add(x)
    return level


def _undefined(equation: Equation) -> set[int]:
    costs = [*equation.leaving, *equation.arriving, *(cost for row in equation.moving.values() for cost in row)]
    return _endless(equation, 1) & _endless(equation, -1) if min(costs) < 0 < max(costs) else set()


def _lingering(equation: Equation, level: set[int], step: Step) -> set[int]:
    model, (costly, moves) = equation.model, _costs(equation, bool)
    suspects = {x for x in level - costly if step.worth[x] < 0}
    if not suspects:
        return suspects
    suspects |= model.hubs
    others = set(range(len(model.rows))) - suspects

    def best_member_leaves(state: int, hits: Flags) -> bool:
        if model.rows[state].keeps_support:
            return True
        value, masses = step.best(state, tie_break=hits)
        return value <= step.worth[state] and has_mass(masses, hits)

    if equation.sense == GREATEST:
        return suspects - cannot_avoid(model, others, suspects, moves)
    return suspects - attractor(model, others, suspects, moves, best_member_leaves)


def _minus_infinity(equation: Equation) -> set[int]:
    if equation.sense != GREATEST:
        return _endless(equation, -1)
    model, through = equation.model, equation.through | equation.model.hubs
    costly, moves = _costs(equation, bool)
    resting = set(range(len(model.rows))) - cannot_avoid(model, costly, through, moves)
    return through - can_ensure(model, resting, through, {}) - _endless(equation, 1)


def _endless(equation: Equation, sign: int) -> set[int]:
    """The rising states if the sign is 1, and the falling ones if it is -1."""
    model, through = equation.model, equation.through | equation.model.hubs
    states, moves = _costs(equation, lambda cost: sign * cost > 0)
    paying = {**moves, **{x: [True] * len(model.rows[x].to) for x in states}}
    return can_reach(model, can_ensure(model, set(), through, paying), through) if paying else set()


def _costs(equation: Equation, counts: Callable[[int], bool]) -> tuple[set[int], Moves]:
    """The states and the transitions that have such a cost."""
    states = {x for x in equation.through if counts(equation.leaving[x] + equation.arriving[x])}
    return states, {x: list(map(counts, costs)) for x, costs in equation.moving.items()}


def refuse(equation: Equation, states: Iterable[int], reason: str) -> None:
    for state in states:
        if state not in equation.model.hubs:
            raise VerificationError(f"The certificate fails at {equation.model.names[state]!r}: {reason}.")
