"""Models with actions from checked parts: from intervals for each choice, and from a chain for each action."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from chainbound.actions.choices import Choices
from chainbound.arguments.matrices import Entries, frame_names
from chainbound.arguments.precision import Precision
from chainbound.chain.counts import checked_confidence
from chainbound.chain.intervals import checked_rows
from chainbound.chain.model import Chain, Names
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError, listing
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.rows.sets import RowSets
from chainbound.states.space import Selection, StateSpace

if TYPE_CHECKING:
    from chainbound.actions.model import MDP

type Available = Mapping[Hashable, Selection] | None


def from_entries(
    kind: type[MDP],
    space: StateSpace,
    choices: Choices,
    lower: Entries,
    upper: Entries,
    *,
    outflow: Floats | None = None,
    precision: Precision = None,
    **more: Any,
) -> MDP:
    """From bounds whose sources are choices, and whose size is the number of those."""
    rows = checked_rows(lower, upper, space.names, outflow, precision, owners=choices.owners, row_names=choices)
    sets = RowSets.of_intervals(rows)
    for name, rewards in more.get("rewards", {}).items():
        rewards.check(f"The reward structure {name!r}", space.names, choices)
    nominal, description = (sets, "probabilities") if sets.is_precise() else (None, "intervals")
    return kind.of(space, choices, sets, nominal, description, **more)


class _Offer(NamedTuple):
    """An action, its chain, and the states that have it."""

    action: Hashable
    chain: Chain
    states: Mask


def from_chains(kind: type[MDP], chains: Mapping[Hashable, Chain], available: Available) -> MDP:
    _require_actions(chains, "chain", available)
    for action, chain in chains.items():
        _require_plain(action, chain, next(iter(chains.values())))
    where = {action: chains[action].mask(states) for action, states in (available or {}).items()}
    offers = [_Offer(name, each, where.get(name, np.ones(len(each.states), bool))) for name, each in chains.items()]
    return _joined(kind, offers, " | ".join(dict.fromkeys(chain.description for chain in chains.values())))


def from_counts(
    kind: type[MDP],
    counts: Mapping[Hashable, Any],
    states: Names,
    confidence: float,
    absorbing: Selection,
    available: Available,
    options: dict[str, Any],
) -> MDP:
    _require_actions(counts, "matrix of counts", available)
    if states is None:
        states = list(dict.fromkeys(name for each in counts.values() for name in _names_in(each))) or None
    states = states if states is None or isinstance(states, range) else list(states)

    def learn(action: Hashable, level: float) -> Chain:
        return Chain.from_counts(counts[action], states, level, absorbing, **options)

    return from_learner(kind, list(counts), learn, confidence, absorbing, available, options)


def from_learner(
    kind: type[MDP],
    actions: Sequence[Hashable],
    learn: Callable[[Any, float], Chain],
    confidence: float,
    absorbing: Selection,
    available: Available,
    options: dict[str, Any],
) -> MDP:
    """`learn` gives an action's chain at a confidence. The actions share the chance of a miss equally (Bonferroni)."""
    own_confidence, offers = 1 - (1 - checked_confidence(confidence)) / len(actions), list[_Offer]()
    for action in actions:
        try:
            chain = learn(action, own_confidence)
        except InputError as error:
            raise InputError(f"Action {action!r}: {error}") from None
        _require_plain(action, chain, offers[0].chain if offers else chain)
        assert chain.counts is not None
        given = (available or {}).get(action)
        where = chain.counts.sum(axis=1) > 0 if given is None else chain.mask(given)
        offers.append(_Offer(action, chain, where & ~chain.mask(absorbing)))
    first, without = offers[0].chain, ~np.logical_or.reduce([offer.states for offer in offers])
    fullest = max((offer.chain.description for offer in offers), key=len)
    if without.any():  # they absorb, or may go anywhere
        nothing = sparse.csr_array((len(without), len(without)))
        offers.append(_Offer("", Chain.from_counts(nothing, first.states, confidence, absorbing, **options), without))
    return _joined(kind, offers, fullest.replace(f"{100 * own_confidence:.10g}%", f"{100 * confidence:.10g}%"))


def _names_in(counts: Any) -> list[Hashable]:
    """A crosstab may lack a state among its rows or its columns."""
    return [*counts.index, *counts.columns] if hasattr(counts, "reindex") else list(frame_names(counts) or ())


def _require_actions(given: Any, part: str, available: Available) -> None:
    if not (isinstance(given, Mapping) and given):
        raise InputError(f"The actions are {given!r:.60}. Give a dict from each action's name to its {part}.")
    if not isinstance(available, Mapping | None):
        raise InputError(f"available is {available!r:.60}. Give a dict from actions to the states that have them.")
    for action in (available or {}).keys() - given.keys():
        raise InputError(f"available names the action {action!r}. The actions are: {listing(list(given), 12)}.")


def _require_plain(action: Hashable, chain: Chain, first: Chain) -> None:
    what = f"The action {action!r}"
    if not isinstance(chain, Chain):
        raise InputError(f"{what} has a {type(chain).__name__}. Give a Chain, as from Chain.from_matrix.")
    if type(chain.rows) is not RowSets or chain.rate is not None:
        raise InputError(f"{what} has rates, a schedule or shared parameters. Give a plain chain in steps.")
    if chain.states is not first.states and list(chain.states) != list(first.states):
        raise InputError(
            f"{what} has the states {listing(chain.states)}, and the first has {listing(first.states)}. Give each "
            "chain the same states, in the same order."
        )
    if chain.step and first.step and chain.step != first.step:
        raise InputError(f"{what} has the step {chain.step}, and the first has {first.step}. Make them agree.")
    if chain.skips is not None and (missed := [name for name in chain.skips.states if name not in chain.skips.stops]):
        raise InputError(f"{what} has counts that skip entries into {listing(missed)}. Give chain.stopped_at(those).")


def _joined(kind: type[MDP], offers: Sequence[_Offer], description: str) -> MDP:
    chains, first = [offer.chain for offer in offers], offers[0].chain
    owners, codes = np.nonzero(np.column_stack([offer.states for offer in offers]))
    choices = Choices.of(first.states, owners, [offer.action for offer in offers], codes)
    rows = codes * len(first.states) + owners  # of each choice, among those of all chains

    def chosen(sets: Sequence[RowSets | None]) -> RowSets | None:
        known = [each.with_vertices() for each in sets if each is not None]
        return RowSets.stacked(known).taken(rows) if len(known) == len(sets) else None

    sets, is_nominal = chosen([chain.rows for chain in chains]), all(chain.nominal is chain.rows for chain in chains)
    assert sets is not None
    labels = {label: chain.mask(label) for chain in reversed(chains) for label in chain.labels}
    unobserved = np.concatenate([chain.mask(list(chain.unobserved)) for chain in chains])[rows]
    counts = [chain.counts for chain in chains if chain.counts is not None]
    names = dict.fromkeys(name for chain in chains for name in chain.rewards)
    model = kind.of(
        StateSpace(len(first.states), first.states, labels),
        choices,
        sets,
        sets if is_nominal else chosen([chain.nominal for chain in chains]),
        description,
        unobserved=tuple(choices[choice] for choice in np.flatnonzero(unobserved).tolist()),
        notes=tuple(dict.fromkeys(note for chain in chains for note in chain.notes)),
        rewards={name: _joined_rewards(chains, name, rows) for name in names},
        step=next((chain.step for chain in chains if chain.step), None),
    )
    return replace(model, counts=sparse.vstack(counts, format="csr")[rows]) if len(counts) == len(chains) else model


def _joined_rewards(chains: Sequence[Chain], name: str, rows: Ints) -> Rewards:
    """What a chain pays for leaving a state is paid for choosing its action there."""
    size = len(chains[0].states)
    parts = [chain.rewards.get(name, Rewards(np.zeros((size, 2)))) for chain in chains]
    choice = np.full(len(chains) * size, -1)
    choice[rows] = np.arange(len(rows))
    moves = np.concatenate([part.transitions + np.array([code * size, 0]) for code, part in enumerate(parts)])
    moves[:, 0] = choice[moves[:, 0]]
    kept, amounts = moves[:, 0] >= 0, np.concatenate([part.amounts for part in parts])
    return Rewards(
        np.zeros((size, 2)), moves[kept], amounts[kept], np.concatenate([part.states for part in parts])[rows]
    )
