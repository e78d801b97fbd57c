"""What an answer says about a controller's choices: its policies, and the actions that are surely not the best."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.actions.model import MDP, rewards_under
from chainbound.actions.policy import Policy
from chainbound.arguments.checks import whole_number
from chainbound.chain.model import Chain
from chainbound.display import Records
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import DOWN, UP, outward
from chainbound.solve.objective import End, Objective

MOST_DECISIONS = 100_000_000
"""Steps times states, in a policy for all steps."""


class RuledOut(NamedTuple):
    """A choice that is not the best, whatever the rows turn out to be."""

    state: Hashable
    action: Hashable
    position: int
    worse_by: float
    """At least by how much."""


def steps_after(objective: Objective, step: int | None) -> tuple[int, ...]:
    """As an `End` takes them."""
    if objective.limit is None:
        if step is not None:
            raise InputError(f"The step is {step!r}, but without a step limit all steps are alike. Leave it out.")
        return ()
    if objective.limit == 0:
        raise InputError("Within 0 steps none is taken. Ask with a larger limit.")
    return (int(objective.limit) - 1 - whole_number(step, "The step", 0, objective.limit - 1),)


def policy_of(model: MDP, objective: Objective, end: End, step: int | None) -> Policy:
    assert end.positions is not None
    if objective.limit is None or step is not None:
        return Policy(model.space, model.choices, end.positions(*steps_after(objective, step)))
    if objective.limit * len(model.states) > MOST_DECISIONS:
        raise InputError(
            f"A policy for {objective.limit:,} steps in {len(model.states):,} states has over {MOST_DECISIONS:,} "
            "decisions. Ask for one step."
        )
    return Policy(model.space, model.choices, end.positions(None))


def ruled_out(model: MDP, objective: Objective, ends: Sequence[End], step: int | None) -> Records[RuledOut]:
    """A choice is out if, with the rows at their kindest, it is worse than another with the rows at their harshest."""
    choices, aim = model.choices, objective.aim
    later = steps_after(objective, 0 if step is None and objective.limit is not None else step)
    least, greatest = (end.at_helpers(*later) for end in ends if end.at_helpers)
    at_worst, at_best = (aim * each[choices.nodes] for each in (least.low, greatest.high)[::aim])
    surely = np.maximum.reduceat(at_worst, choices.offsets[:-1])[choices.owners]
    found = np.flatnonzero((at_best < surely) & (objective.moving & (choices.counts > 1))[choices.owners])
    margins = outward(surely[found] - at_best[found], 1, DOWN)
    rows = zip(found.tolist(), choices.positions[found].tolist(), margins.tolist(), strict=True)
    return Records("Actions that are surely not the best", (RuledOut(*choices[at], *more) for at, *more in rows))


def question_under(model: MDP, objective: Objective, given: Any) -> tuple[Chain, Objective]:
    """The chain that follows a policy, and the same objective for it."""
    policy = Policy.of(given, model.space, model.choices)
    chain, plain = model.under(policy), replace(objective, choices=None, aim=0)
    if (rewards := objective.rewards) is None:
        return chain, plain
    runs = [rewards_under(rewards, model.choices, chosen) for chosen, _ in policy.runs()]
    if objective.count == "start" or not rewards.choices.any():
        runs = [each.on_states().check("The cost under the policy", model.states) for each in runs]
    else:  # an action is paid for at the start all the same, so the chain keeps its one choice in each state
        states = np.arange(len(model.states))
        plain = replace(plain, choices=Choices.of(model.states, states, [""], np.zeros_like(states)))
    return chain, replace(plain, rewards=runs[0], period_rewards=tuple(runs) if chain.periods else ())


def shortfall(best: Floats, ensured: Floats, aim: int) -> Floats:
    """At most by how much a policy that has `ensured` so much falls short of the best."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(best == ensured, 0.0, outward(np.maximum(aim * (best - ensured), 0.0), 1, UP)))
