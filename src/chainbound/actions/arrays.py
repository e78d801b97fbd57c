"""Models with actions from other libraries' arrays. With as many actions as states, shapes do not tell the layout."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from itertools import starmap
from operator import mul
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np
from scipy import sparse

from chainbound.actions.building import from_entries
from chainbound.actions.choices import Choices
from chainbound.arguments.matrices import Entries, real_matrix
from chainbound.arguments.precision import precision_of
from chainbound.chain.model import Labels, Names
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError, listing
from chainbound.numerics.arrays import Ints
from chainbound.states.space import StateSpace

if TYPE_CHECKING:
    from chainbound.actions.model import MDP

Layout = Literal["action-state-next", "state-action-next", "pairs", "gymnasium"]


class _Flat(NamedTuple):
    """Any layout, as a matrix with a row for each choice."""

    matrix: sparse.csr_array
    states: Ints
    actions: Ints


def from_arrays(
    kind: type[MDP],
    transitions: Any,
    rewards: Any,
    layout: Layout,
    upper: Any,
    states: Names,
    actions: Names,
    pairs: tuple[Any, Any] | None,
    labels: Labels,
) -> MDP:
    if layout not in get_args(Layout):
        raise InputError(f"The layout is {layout!r}. Give one of {listing(get_args(Layout))}.")
    if (pairs is None) == (layout == "pairs"):
        raise InputError("Give pairs=(states, actions), with a number of each for every row, just for that layout.")
    if layout == "gymnasium":
        if rewards is not None or upper is not None:
            raise InputError("Gymnasium's table holds its own rewards and exact probabilities. Give only that.")
        states = [*(range(len(transitions)) if states is None else states), "terminated"]
        layout, (transitions, rewards, pairs) = "pairs", _from_gymnasium(transitions)
    lower = _flat(transitions, layout, pairs, "The transitions")
    most = lower if upper is None else _flat(upper, layout, pairs, "The upper bounds", lower)
    size, n_actions = lower.matrix.shape[1], int(lower.actions.max()) + 1
    names: Sequence[Hashable] = range(n_actions) if actions is None else list(actions)
    if len(names) < n_actions or (len(names) > n_actions and pairs is None):
        raise InputError(f"There are {len(names)} names for {n_actions} actions. Give one name an action.")

    paid = _amounts(rewards, layout, pairs, lower)
    order = np.lexsort((lower.actions, lower.states))
    order = order[paid.choices[order, 0] != -np.inf] if paid and len(paid.choices) else order
    space = StateSpace(size, states, labels)
    choices = Choices.of(space.names, lower.states[order], names, lower.actions[order])
    if (repeats := np.flatnonzero((np.diff(choices.owners) == 0) & (np.diff(choices.codes) == 0))).size:
        raise InputError(f"The pair {choices[repeats[0]]!r} has several rows. Give each pair once.")
    least = _entries(lower.matrix[order])
    return from_entries(
        kind,
        space,
        choices,
        least,
        least if most is lower else _entries(most.matrix[order]),
        precision=precision_of(transitions, transitions if upper is None else upper),
        rewards={"reward": _in_order(paid, order, len(lower.states))} if paid else {},
    )


def _flat(given: Any, layout: Layout, pairs: Any, what: str, like: _Flat | None = None) -> _Flat:
    if layout == "pairs":
        matrix, (states, actions) = real_matrix(given), map(np.asarray, pairs)
        if matrix.ndim != 2 or not matrix.shape[0] or not matrix.shape[:1] == states.shape == actions.shape:
            raise InputError(f"{what} have the shape {matrix.shape}. Give a row for each of the {len(states)} pairs.")
        are_whole = states.dtype.kind in "iu" and actions.dtype.kind in "iu"
        if not (are_whole and min(states.min(), actions.min()) >= 0 and states.max() < matrix.shape[1]):
            raise InputError(f"The pairs must be whole numbers from 0, and their states below {matrix.shape[1]}.")
    else:
        is_by_action, blocks = layout == "action-state-next", [real_matrix(block) for block in _listed(given, what)]
        shape = (len(blocks), *blocks[0].shape)
        if any(block.shape != shape[1:] for block in blocks) or len(shape) != 3 or shape[is_by_action] != shape[2]:
            raise InputError(f"{what} have the shape {shape}, which is not {layout}. Check the layout.")
        outer, inner = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
        states, actions = (inner, outer) if is_by_action else (outer, inner)
        matrix = sparse.vstack(blocks) if any(map(sparse.issparse, blocks)) else np.concatenate(blocks)
    if like is not None and matrix.shape != like.matrix.shape:
        raise InputError(f"{what} have another shape than the transitions. Make them agree.")
    return _Flat(sparse.csr_array(matrix), states.astype(np.int64), actions.astype(np.int64))


def _listed(given: Any, what: str) -> list[Any]:
    if not (isinstance(given, Sequence | np.ndarray) and np.size(given[:1], 0)):
        raise InputError(f"{what} are {given!r:.60}. Give an array of three dimensions, or a list of matrices.")
    return list(given)


def _amounts(given: Any, layout: Layout, pairs: Any, flat: _Flat) -> Rewards | None:
    """In the order of the flat rows. Amounts on choices are always states x actions, as in every library."""
    if given is None:
        return None
    given = given.toarray() if sparse.issparse(given) and layout != "pairs" and given.ndim < 3 else given
    size, n_actions = flat.matrix.shape[1], int(flat.actions.max()) + 1
    none, is_listed = np.zeros((size, 2)), isinstance(given, list | tuple | np.ndarray) and np.ndim(given[:1]) > 0
    on_edges = sparse.issparse(given) or (is_listed and any(map(sparse.issparse, given[:1])))
    if on_edges or (amounts := real_matrix(given)).ndim == (2 if layout == "pairs" else 3):
        edges = _flat(given, layout, pairs, "The rewards", flat).matrix.tocoo()
        edges.sum_duplicates()
        return Rewards(none, np.c_[edges.row, edges.col].astype(np.int64), np.c_[edges.data, edges.data])
    if amounts.shape == ((len(flat.states),) if layout == "pairs" else (size, n_actions)):
        chosen = amounts if layout == "pairs" else amounts[flat.states, flat.actions]
        return Rewards(none, choices=np.c_[chosen, chosen])
    if amounts.shape != (size,):
        wanted = "a row of the transitions" if layout == "pairs" else f"a state and action ({size} x {n_actions})"
        raise InputError(f"The rewards have the shape {amounts.shape}. Give one a state, {wanted}, or a transition.")
    return Rewards(np.c_[amounts, amounts])


def _in_order(rewards: Rewards, order: Ints, count: int) -> Rewards:
    place = np.empty(count, np.int64)
    place[order] = np.arange(len(order))  # a row is left out only where the amounts are on choices
    transitions = np.c_[place[rewards.transitions[:, 0]], rewards.transitions[:, 1]]
    return Rewards(rewards.states, transitions, rewards.amounts, rewards.choices[order[: len(rewards.choices)]])


def _entries(matrix: sparse.csr_array) -> Entries:
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    count = matrix.shape[0]
    return Entries(
        count, np.repeat(np.arange(count, dtype=np.int32), np.diff(matrix.indptr)), matrix.indices, matrix.data
    )


def _from_gymnasium(table: Any) -> tuple[Any, Any, tuple[Ints, Ints]]:
    """Probabilities, rewards and pairs. Outcomes that share a successor are added, and get their mean reward."""
    end, pairs = len(table), list[tuple[int, int]]()
    outcomes = defaultdict[tuple[int, int], list[tuple[Fraction, Fraction]]](list)
    try:
        for state in range(end):
            actions = table[state].items() if isinstance(table[state], Mapping) else enumerate(table[state])
            for action, listed in actions:
                for mass, to, reward, is_over in (each for each in listed if each[0]):
                    outcomes[len(pairs), end if is_over else to].append(
                        (Fraction(float(mass)), Fraction(float(reward)))
                    )
                pairs.append((state, action))
        outcomes[len(pairs), end].append((Fraction(1), Fraction(0)))
        masses = [sum(mass for mass, _ in each) for each in outcomes.values()]
        means = [sum(starmap(mul, each)) / mass for each, mass in zip(outcomes.values(), masses, strict=True)]
        places, shape = tuple(np.array(list(outcomes), int).T), (len(pairs) + 1, end + 1)
        matrix, rewards = (sparse.csr_array((np.array(values, float), places), shape) for values in (masses, means))
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(
            f"Gymnasium's table needs lists of (probability, next, reward, terminated) at [state][action]: {error}"
        ) from None
    states, codes = np.array([*pairs, (end, 0)]).T
    return matrix, rewards, (states, codes)
