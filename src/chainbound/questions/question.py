"""What questions share: their checks, and their objective in words and as plain data."""

from typing import Any, Literal

import numpy as np

from chainbound.actions.model import MDP
from chainbound.arguments.checks import non_negative, whole_number
from chainbound.chain.base import Model
from chainbound.errors import InputError, listing
from chainbound.numerics.arrays import Mask
from chainbound.rows.table import GREATEST, LEAST
from chainbound.solve.continuous.limits import FEW_WITH_EXACT_RATES, FEW_WITH_INTERVALS, MOST_STEPS, MOST_STEPS_IF_FEW
from chainbound.solve.objective import Objective, Quantity
from chainbound.solve.reductions.cost_equation import discount_of
from chainbound.states.space import Selection

Aim = Literal["min", "max"]
_AIMS = {"min": LEAST, "max": GREATEST}
_LEAST_JUMPS = 1e-280


def hitting_parts[M: Model](chain: M, target: Selection, avoid: Selection | None = None) -> tuple[M, Mask, Mask]:
    """The chain whose counts skip no entry that matters, the target, and the states that it moves on from."""
    goal = chain.mask(target)
    ends = goal if avoid is None else goal | chain.mask(avoid)
    return chain.stopped_at(ends), goal, ~ends


def names_rewards(chain: Model, name: str) -> bool:
    """Where text may stand for a reward structure or for states."""
    if name in chain.rewards and (name in chain.labels or (chain.space.valuations is None and name in chain.states)):
        raise InputError(
            f"{name!r} names both states and a reward structure. Give chain.mask({name!r}) for the states, or the "
            f"amounts from chain.rewards[{name!r}]."
        )
    return name in chain.rewards


def objective_on(chain: Model, quantity: Quantity, moving: Mask, **more: Any) -> Objective:
    """Only the questions that take a model with actions give an `aim`, even if that is None."""
    if isinstance(chain, MDP):
        if "aim" not in more:
            chain.require_no_actions()
        if not (isinstance(more["aim"], str) and more["aim"] in _AIMS):
            raise InputError(f"The model has actions, and the aim is {more['aim']!r}. Give aim='min' or aim='max'.")
        more |= {"aim": _AIMS[more["aim"]], "choices": chain.choices}
    elif more.pop("aim", None) is not None:
        raise InputError(
            "A chain has no actions, so there is no aim to give. Leave it out, or read the model by read_mdp."
        )
    needs_one_clock = quantity is Quantity.LONG_RUN or any(more.get(key) for key in ("limit", "discount", "risk"))
    if chain.own_rates is not None and needs_one_clock:
        raise InputError(
            "The rates lie too far apart for a time limit, a discount, a risk or the long run. Merge the fastest "
            "states, or leave out the slowest moves."
        )
    more.setdefault("final", np.zeros(len(moving)))
    objective = Objective(quantity=quantity, moving=moving, rate=chain.rate, own_rates=chain.own_rates, **more)
    if chain.rate and objective.limit and objective.limit * (discount_of(objective).events - chain.rate) > MOST_STEPS:
        raise InputError(f"The time limit is {objective.limit!r}, long after the discount has left nothing. Give none.")
    return objective


def require_own_limit(chain: Model, steps: object, time: object, example: str) -> None:
    """Just the one that suits the chain must be given. The `example` is for a time."""
    if (time is None, steps is None) != (chain.rate is None, chain.rate is not None):
        kind, wanted = ("in continuous time", example) if chain.rate else ("in steps", "steps=10")
        raise InputError(f"The chain is {kind}. Give just its limit, as in {wanted}.")


def checked_limit(chain: Model, within: float | None, most: float = 1e18) -> float | None:
    """A number of steps, or in continuous time a duration."""
    if within is None or chain.rate is None:
        return None if within is None else whole_number(within, "The step limit", 0, most)
    jumps, most = non_negative(within, "The time limit") * chain.rate, _most_steps(chain, MOST_STEPS)
    if jumps > most:
        raise InputError(
            f"The time limit is {within!r}, over {most / 4:g} times the shortest mean stay in a state. That is too "
            f"long for {len(chain.states):,} states. Take a shorter one, or merge the fastest states."
        )
    if within and jumps < _LEAST_JUMPS:
        raise InputError(
            f"The time limit is {within!r}, under {_LEAST_JUMPS:g} of any mean stay. Give a longer one, or 0."
        )
    return float(within)


def longest_time(chain: Model, steps: float) -> float:
    """In continuous time, for a search that may take so many steps. A chain of few states need not take them."""
    assert chain.rate is not None
    return min(_most_steps(chain, min(steps, MOST_STEPS)) / chain.rate, 1e300)


def _most_steps(chain: Model, one_by_one: float) -> float:
    few = FEW_WITH_EXACT_RATES if chain.rows.is_precise() else FEW_WITH_INTERVALS
    return MOST_STEPS_IF_FEW if len(chain.states) <= few else one_by_one


def in_words(chain: Model, states: Mask) -> str:
    names = listing([chain.states[at] for at in np.flatnonzero(states)[:4]], 3)
    return names.replace(" and 1 more", " and others") or "no state"


def subject_of(chain: Model, objective: Objective) -> str:
    """What is bounded."""
    subject = _quantity_of(chain, objective)
    return (
        subject.replace("the ", f"the {'greatest' if objective.aim > 0 else 'least'} ", 1) if objective.aim else subject
    )


def _quantity_of(chain: Model, objective: Objective) -> str:
    within = "" if objective.limit is None else f" within {objective.limit:g}"
    if objective.quantity is Quantity.COST:
        return f"the expected cost{within}"
    if objective.quantity is Quantity.EXPECTATION:
        return f"the expected value at {'time' if chain.rate else 'step'} {objective.limit}"
    if objective.quantity is Quantity.LONG_RUN:
        share = f"share of time in {in_words(chain, objective.target)}"
        mean = f"mean a {'unit of time' if chain.rate else 'step'}"
        return f"the long-run {share if objective.target.any() else mean}"
    target, avoided = in_words(chain, objective.target), ~objective.target & ~objective.moving
    if objective.quantity is Quantity.TIME:
        return f"the time to {target} at risk {objective.risk:g}" if objective.risk else f"the mean time to {target}"
    return f"the probability of hitting {target}{f' before {in_words(chain, avoided)}' * bool(avoided.any())}{within}"


def statement_of(objective: Objective) -> dict[str, Any]:
    """As the checker reads it."""
    statement: dict[str, Any] = {"question": objective.quantity.value, "within": objective.limit}
    if objective.aim:
        statement["aim"] = "max" if objective.aim > 0 else "min"
    if objective.quantity is Quantity.EXPECTATION:
        return statement | {"values": objective.final}
    target = np.flatnonzero(objective.target)
    if (rewards := objective.rewards) is None:
        avoid = {"avoid": np.flatnonzero(~objective.target & ~objective.moving)}
        return statement | {"target": target} | (avoid if objective.quantity is Quantity.PROBABILITY else {})
    amounts = {"costs": rewards.states, "transitions": rewards.transitions, "amounts": rewards.amounts}
    if objective.quantity is Quantity.LONG_RUN:
        return statement | amounts
    counting = {name: getattr(objective, name) for name in ("discount", "steps_per_year", "count")}
    if objective.aim:
        amounts["choice_costs"] = rewards.choices
    return statement | {"until": target} | amounts | counting | ({"must_arrive": True} if objective.must_arrive else {})
