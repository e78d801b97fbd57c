"""What users give as costs, on states, actions and transitions, as a reward structure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chainbound.actions.model import MDP
from chainbound.arguments.alignment import by_name, is_pandas
from chainbound.arguments.checks import intervals
from chainbound.arguments.matrices import entries_over
from chainbound.chain.base import Model
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError, listing
from chainbound.numerics.arrays import Floats, Ints


def rewards_of(model: Model, cost: Any, moves: Any, actions: Any = None) -> Rewards:
    if isinstance(cost, str):
        rewards = named_rewards(model, cost)
    elif isinstance(cost, Rewards):
        rewards = cost
    else:
        given = model.space.spread(cost) if isinstance(cost, Mapping) else model.space.in_order(cost, "The cost")
        rewards = Rewards(intervals(np.full(len(model.states), given) if np.isscalar(given) else given, "The cost"))
    if moves is not None and not (isinstance(moves, Mapping) and not moves):
        if len(rewards.amounts):
            raise InputError("The reward structure has costs on transitions already. Give the transitions' costs once.")
        transitions, amounts = _transition_costs(model, moves)
        rewards = replace(rewards, transitions=transitions, amounts=amounts)
    if actions is not None:
        if not isinstance(model, MDP):
            raise InputError("A chain has no actions. Leave out action_cost.")
        if rewards.choices.any():
            raise InputError("The reward structure has costs on actions already. Give the actions' costs once.")
        rewards = replace(rewards, choices=_action_costs(model, actions))
    rewards = rewards.check("The cost", model.states, model.choices if isinstance(model, MDP) else ())
    if model.loop_rates is None:
        return rewards
    return rewards.with_loops_accruing(model.loop_rates).check("The cost", model.states)


def named_rewards(model: Model, name: str) -> Rewards:
    if name not in model.rewards:
        raise InputError(
            f"There is no reward structure {name!r}. The chain has: {listing(list(model.rewards), 12) or 'none'}."
        )
    return model.rewards[name]


def _action_costs(model: MDP, given: Any) -> Floats:
    """An amount for a (state, action) takes the place of that for the action."""
    what, choices = "The actions' cost", model.choices
    if is_pandas(given) and given.ndim == 2:
        table = np.asarray(by_name(model.space.in_order(given, what), choices.actions, what, 1, "action"))
        return intervals(table[choices.owners, choices.codes], what)
    if not (isinstance(given, Mapping) or is_pandas(given)):
        if np.shape(given) != (len(choices),):
            raise InputError(
                f"{what} has the shape {np.shape(given)}. Give a dict by action or by (state, action), a DataFrame of "
                f"states x actions, or a number for each of the {len(choices):,} choices."
            )
        return intervals(given, what)
    costs = np.zeros((len(choices), 2))
    for key, amount in sorted(given.items(), key=lambda item: isinstance(item[0], tuple)):
        is_pair = isinstance(key, tuple) and len(key) == 2
        chosen = choices.find(model.space.index(key[0]), key[1]) if is_pair else choices.named(key)
        costs[chosen] = intervals([amount], f"{what} for {key!r}")[0]
    return costs


def _transition_costs(model: Model, moves: Any) -> tuple[Ints, Floats]:
    """The pairs of a source and a target, and the interval of each one's cost."""
    what = "The transitions' cost"
    if isinstance(moves, Mapping):
        keys, amounts = list(moves), list(moves.values())
    elif is_pandas(moves) and (moves.ndim == 1 or moves.index.nlevels > moves.columns.nlevels):
        keys, amounts = moves.index.tolist(), moves
    else:
        try:
            entries = entries_over(moves, model.states)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
        return _from_every_choice(model, np.c_[entries.sources, entries.targets], np.c_[entries.values, entries.values])
    has_actions = isinstance(model, MDP) and isinstance(keys[0], tuple) and len(keys[0]) == 3
    pairs: dict[tuple[int, ...], None] = {}
    for key in keys:
        if not (isinstance(key, tuple) and len(key) == 2 + has_actions):
            form = "(source, action, target)" if has_actions else "(source, target)"
            raise InputError(f"{what} has the key {key!r}. Give a number or an interval for each {form}.")
        source, target = model.space.index(key[0]), model.space.index(key[-1])
        source = model.choices.find(source, key[1]) if isinstance(model, MDP) and has_actions else source
        if (source, target) in pairs:
            raise InputError(f"{what} has {key!r} more than once. Give each transition once.")
        pairs[source, target] = None
    found = np.array(list(pairs)), intervals(amounts, what)
    return found if has_actions else _from_every_choice(model, *found)


def _from_every_choice(model: Model, pairs: Ints, amounts: Floats) -> tuple[Ints, Floats]:
    """With actions, an amount between two states is paid whichever is taken."""
    if not isinstance(model, MDP):
        return pairs, amounts
    counts = model.choices.counts[pairs[:, 0]]
    sources = np.repeat(model.choices.offsets[pairs[:, 0] + 1] - counts.cumsum(), counts) + np.arange(counts.sum())
    return np.c_[sources, pairs[:, 1].repeat(counts)], amounts.repeat(counts, axis=0)
