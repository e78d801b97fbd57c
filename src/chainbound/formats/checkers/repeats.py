"""Moves that a file lists once for each action. Their probabilities add up, and their rewards are averaged."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.probabilities import EXACT, Transitions, exact_ends
from chainbound.numerics.arrays import Floats, Ints, Mask, keys_of

_ENCLOSED = (
    "Some moves have several actions, with uncertain probabilities and different rewards. Each gets the range of its "
    "mean reward, so bounds on costs hold but may not be tight."
)


def are_repeated(keys: Ints) -> Mask:
    if (np.diff(keys) > 0).all():  # as most files are sorted
        return np.zeros(len(keys), bool)
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[which] > 1


def adding_up(moves: Transitions, repeated: Mask) -> Transitions:
    """These transitions, allowed to repeat. A self-loop's text gives the outflow, so it becomes that of the sum."""
    text, loops = moves.text or str, defaultdict(list)
    for at in np.flatnonzero(repeated & (moves.sources == moves.targets)).tolist():
        loops[moves.sources[at]].append(at)

    def summed_text(at: int) -> str:
        if at not in (parts := loops.get(moves.sources[at], [])):
            return text(at)
        ends = zip(*(exact_ends(text(part)) for part in parts), strict=True)
        return "[{}, {}]".format(*(reduce(EXACT.add, end) for end in ends))

    return replace(moves, lines=None, text=summed_text)


def with_mean_amounts(rewards: Rewards, moves: Transitions, amounts: Floats) -> tuple[Rewards, list[str]]:
    """Add the `amounts` that the entries of `moves` earn. There is a note if some mean is only enclosed."""
    if (wrong := ~(np.isfinite(amounts).all(axis=1) & (amounts[:, 0] <= amounts[:, 1]))).any():
        raise InputError(f"A move's reward is {amounts[wrong][0].tolist()}. Give finite amounts, the lower first.")
    _, first, which = np.unique(keys_of(moves.sources, moves.targets), return_index=True, return_inverse=True)
    means, is_mixed = amounts[first], np.zeros(len(first), bool)
    is_mixed[which[(means[which] != amounts).any(axis=1)]] = True
    among = is_mixed[which]
    groups, chances = (is_mixed.cumsum() - 1)[which[among]], moves.ends[among]
    means[is_mixed] = np.c_[
        _least_means(groups, chances, amounts[among, 0]), -_least_means(groups, chances, -amounts[among, 1])
    ]
    paid = means.any(axis=1)
    pairs = np.c_[moves.sources, moves.targets][first[paid]].astype(np.int64)
    return replace(rewards, transitions=pairs, amounts=means[paid]), [_ENCLOSED] * bool(np.diff(chances).any())


def paid_by_choice(rewards: Rewards, moves: Transitions, count: int) -> Rewards:
    """An amount that all of a choice's `moves` share becomes the choice's own. There are `count` choices."""
    amounts, shared = rewards.along(moves.sources, moves.targets), np.full((count, 2), np.nan)
    shared[moves.sources] = amounts
    shared[moves.sources[(shared[moves.sources] != amounts).any(axis=1)]] = np.nan
    kept = np.isnan(shared[rewards.transitions[:, 0], 0])
    return Rewards(rewards.states, rewards.transitions[kept], rewards.amounts[kept], np.nan_to_num(shared))


def _least_means(groups: Ints, chances: Floats, amounts: Floats) -> Floats:
    """Each group's least mean. From above, amounts up to the mean get their most weight, until it stops falling."""
    means = np.full(groups.max(initial=-1) + 1, np.inf)
    while True:
        weights = np.where(amounts <= means[groups], chances[:, 1], chances[:, 0])
        with np.errstate(all="ignore"):
            lower = np.bincount(groups, weights * amounts) / np.bincount(groups, weights)
        if not (falls := lower < means).any():
            never = np.bincount(groups, chances[:, 1]) == 0
            return np.where(never, 0.0, means)
        means[falls] = lower[falls]


def paid_entries(moves: Transitions, actions: Sequence[str], keys: Ints, named: Sequence[str]) -> Ints:
    """For each line of a `.trew` file, the entry of `moves` that earns it, or -1 if there is no such move.

    PRISM lists rewards in the order of the entries, without their actions, and leaves out those that are 0.
    An action earns the same on all its moves from a state, which tells which were left out.
    """
    entries, lines = _grouped(keys_of(moves.sources, moves.targets)), _grouped(keys)
    choices = list(zip(moves.sources.tolist(), actions, strict=True))
    unpaid = {choices[at] for key, group in entries.items() if key not in lines for at in group}
    paid = {choices[at] for key, group in entries.items() if len(lines.get(key, ())) == len(group) for at in group}
    found = np.full(len(keys), -1)
    for key in lines.keys() & entries.keys():
        group, listed = entries[key], lines[key]
        readings = (
            [at for name in dict.fromkeys(named[line] for line in listed) for at in group if name == actions[at] != ""],
            group,
            [at for at in group if choices[at] not in unpaid],
            [at for at in group if choices[at] in paid],
        )
        if (reading := next((each for each in readings if len(each) == len(listed)), None)) is None:
            source, target = divmod(key, 1 << 32)
            raise InputError(
                f"The move from {source} to {target} has {len(group)} actions and {len(listed)} rewards, and nothing "
                "tells which earns what. List a reward for each action, also where it is 0, or export UMB."
            )
        found[listed] = reading
    return found


def _grouped(keys: Ints) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for at, key in enumerate(keys.tolist()):
        groups[key].append(at)
    return dict(groups)
