"""Why a vector u lies above the answer. For one below it, negate the costs and the vector, and swap least and greatest.

**Actions.** A controller that seeks the least is held to its saved policy, which leaves a chain. What lies above that
chain's value lies above the best policy's too, and shows that the saved one delivers. So a controller that still has a
choice seeks the greatest, and u must lie above the value of every policy, also of one that remembers the past. The
greatest value must hold for all members of the rows too. For the least, the proof *picks* one member for each choice.
Below, a *play* is any policy with any members for the greatest value, and any policy with those picks for the least.

With a step limit the answer is a recursion, which is repeated here. Without one, it is the expected total of all
costs, and a path that never stops keeps collecting them.

**Drift.** u >= final where the chain stops. Wherever else u is finite, it is at least one step of the equation for each
choice, and the pick is a member that meets this. Then the costs so far plus u(state) form a supermartingale in every
play. So the expected cost of n steps is at most u, less the expectation of u at step n. With a discount that last term
fades, every total is finite, and no more is needed. Without one there are three more conditions.

**The total is defined.** A state is *rising* if some policy and members may go on from it to collect positive costs for
ever, and *falling* if negative ones. No state may be both. A path that never stops ends up in a *loop*: the choices and
members that it takes again and again, which lead only to one another. So a loop has costs of one sign. Positive ones
contradict the drift, and negative ones make the total -inf, which is below any u. That leaves loops of no cost. On
those u is constant, and so each of their choices leaves it level.

**No lingering.** No play has a loop of no cost where u is negative: it would collect 0, which is more than u. To show
this the states are ranked, so that each level choice of no cost may lead to a lower rank or take a transition with a
cost. A loop's lowest state would have to do one of these. So the expectation of u at step n does not end below 0,
unless the total is -inf.

**Infinities.** u = inf claims nothing. u = -inf is proven from the graph alone.

- The greatest value is -inf at the states that are not rising, and from which no play surely comes to *rest*: in a
  state that stops, or in one from which it can go on for ever at no cost. Every play may then end in a loop with costs.
- The least is -inf where the rows have a chance of collecting negative costs for ever, under every policy. Such states
  are found in rounds. First come those where the rows surely collect them, for as long as the policy takes no choice
  that they can lead to a state of an earlier round. Then come those from which they may get to a state that is found.

**Where the chain must arrive,** the total is inf in a play that may never stop, and for the negated costs it is -inf.
The costs on loops then do not count, so the total is always defined. In a play that surely stops, the drift is enough,
since the chance that step n is still to be taken fades.

- If that penalty is inf, every play must surely stop from where u is finite. So no play has any loop there: the states
  are ranked so that every choice may lead to a lower rank, whatever it costs. No value of -inf is accepted.
- If it is -inf, a play that may linger is below any u. The rules for u = -inf are those above, with every step taken as
  a negative cost. So only a state that stops is at rest, and none is rising.
"""

from collections.abc import Callable, Iterable, Sequence
from math import inf

from chainbound.checker.data import require
from chainbound.checker.equation import GREATEST, Equation, Step, Vector
from chainbound.checker.model import STATES_PER_REPORT, Model
from chainbound.checker.reachability import (
    EVERY,
    SOME,
    Flags,
    Moves,
    attractor,
    can_ensure,
    can_repeat,
    cannot_avoid,
    has_mass,
)
from chainbound.errors import VerificationError
from chainbound.runtime.workers import checkpoint

_MAX_WORK = 2e7  # steps times transitions


def require_few_steps(steps: float, transitions: int) -> None:
    require(
        steps * transitions <= _MAX_WORK, f"{steps:,} steps of this chain are too many to check exactly. Take fewer."
    )


def recursion(equation: Equation, steps: int, policy: Sequence[object] | None) -> Vector:
    """A vector above the answer within so many steps. A policy has the positions of each step, from the first."""
    model, values = equation.model, equation.final
    require_few_steps(steps, sum(len(row.to) for row in model.rows))
    for done in range(steps):
        checkpoint("Checking step %d of %d", done, steps)
        choices = (model if policy is None else model.under(policy[-1 - done])).choices
        step, values = Step(equation, values), values.copy()
        for x in equation.through:
            own = choices[x]
            values[x] = step.best(own[0])[0] if len(own) == 1 else max(step.best(choice)[0] for choice in own)
    return values


def require_above(equation: Equation, values: Vector) -> None:
    """Raise unless the values are proven to lie above the answer without a step limit, under every policy."""
    step = Step(equation, values)
    level = _require_drift(equation, values, step)
    infinite = {x for x, value in enumerate(values) if value == -inf}
    if equation.penalty == inf:
        finite = {x for x in equation.through if isinstance(values[x], int)}
        refuse(equation, _staying(equation, values, step, finite, {}), "the chain may never arrive from there")
    elif not equation.kept:
        if not equation.penalty:
            refuse(equation, _undefined(equation), "gains and losses can each add up without end, so there is no total")
            lingering = _lingering(equation, values, step, level)
            refuse(equation, lingering, "the chain may linger there for ever at no cost")
        if infinite:
            infinite -= _minus_infinity(equation)
    refuse(equation, infinite, "its value is claimed to be infinite, and is not")


def _require_drift(equation: Equation, values: Vector, step: Step) -> set[int]:
    """Raise if a step raises a value. Return the choices that may leave the value level."""
    level, choices = set(), equation.model.choices
    for x, value in enumerate(values):
        if x % STATES_PER_REPORT == 0:
            checkpoint("Checking state %d of %d", x, len(values))
        if x not in equation.through:
            if value < equation.final[x]:
                refuse(equation, [x], "the chain stops there with another value")
        elif isinstance(value, int):
            for choice in choices[x]:
                if value <= (after := step.best(choice)[0]):
                    if value < after:
                        refuse(equation, [x], "one step moves it the wrong way")
                    level.add(choice)
    return level


def _undefined(equation: Equation) -> set[int]:
    costs = [*equation.leaving, *equation.arriving, *(cost for row in equation.moving.values() for cost in row)]
    return _endless(equation, 1) & _endless(equation, -1) if min(costs) < 0 < max(costs) else set()


def _lingering(equation: Equation, values: Vector, step: Step, level: set[int]) -> set[int]:
    model = equation.model
    idle = {choice for choice in level if values[model.owners[choice]] < 0}
    idle -= _paying_choices(equation, idle, bool)
    suspects = {model.owners[choice] for choice in idle}
    others = (choice for choice in model.choices_in(suspects) if choice not in idle)
    return _staying(equation, values, step, suspects, _paying_moves(equation, bool) | _all_moves(model, others))


def _staying(equation: Equation, values: Vector, step: Step, suspects: set[int], exits: Moves) -> set[int]:
    """The suspects that get no rank. If there are none, no play stays among them for ever without taking an exit."""
    if not suspects:
        return suspects
    model = equation.model
    suspects = suspects | model.hubs
    others = model.nodes() - suspects

    def best_member_leaves(choice: int, hits: Flags) -> bool:
        if model.rows[choice].keeps_support:
            return True
        state, (value, masses) = model.owners[choice], step.best(choice, tie_break=hits)
        return (state in model.hubs or value <= values[state]) and has_mass(masses, hits)

    if equation.sense == GREATEST:
        return suspects - cannot_avoid(model, others, suspects, exits, EVERY)
    return suspects - attractor(model, others, suspects, exits, best_member_leaves, EVERY)


def _minus_infinity(equation: Equation) -> set[int]:
    model, through = equation.model, equation.through | equation.model.hubs
    if equation.penalty:
        paying = _all_moves(model, model.choices_in(equation.through))
    else:
        paying = _paying(equation, bool if equation.sense == GREATEST else lambda cost: cost < 0)
    if equation.sense != GREATEST:
        return can_repeat(model, through, paying, EVERY)
    resting = model.nodes() - cannot_avoid(model, set(), through, paying, EVERY)
    restless = through - can_ensure(model, resting, through, {}, SOME)
    return restless if equation.penalty else restless - _endless(equation, 1)


def _endless(equation: Equation, sign: int) -> set[int]:
    """The rising states if the sign is 1, and the falling ones if it is -1."""
    model, paying = equation.model, _paying(equation, lambda cost: sign * cost > 0)
    return can_repeat(model, equation.through | model.hubs, paying, SOME) if paying else set()


def _paying(equation: Equation, counts: Callable[[int], bool]) -> dict[int, Flags]:
    """The transitions that have such a cost, or whose choice or state has one."""
    choices = _paying_choices(equation, equation.model.choices_in(equation.through), counts)
    return _paying_moves(equation, counts) | _all_moves(equation.model, choices)


def _paying_choices(equation: Equation, among: Iterable[int], counts: Callable[[int], bool]) -> set[int]:
    """Costs that are paid at different times do not cancel."""
    leaving, arriving, owners = equation.leaving, equation.arriving, equation.model.owners
    return {choice for choice in among if counts(leaving[choice]) or counts(arriving[owners[choice]])}


def _paying_moves(equation: Equation, counts: Callable[[int], bool]) -> dict[int, Flags]:
    return {choice: list(map(counts, costs)) for choice, costs in equation.moving.items()}


def _all_moves(model: Model, choices: Iterable[int]) -> dict[int, Flags]:
    return {choice: [True] * len(model.rows[choice].to) for choice in choices}


def refuse(equation: Equation, states: Iterable[int], reason: str) -> None:
    model = equation.model
    for state in states:
        if state not in model.hubs:
            under = " under its policy" if model.follows_policy else ""
            raise VerificationError(f"The certificate fails at {model.names[state]!r}{under}: {reason}.")
