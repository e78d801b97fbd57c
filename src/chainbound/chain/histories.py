"""Histories: which state each unit was seen in at which steps. All counts of transitions come from here."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from chainbound.numerics.arrays import Floats, Ints, Mask

UNKNOWN = -1
"""In place of a state that was not recorded."""
ALONE = "with no other observation one step before or after"
UNKNOWN_ACTION = "with an unknown action"


class Moves(NamedTuple):
    """Pairs of records, one step apart."""

    origins: Ints
    arrivals: Ints


@dataclass(frozen=True, eq=False)
class Histories:
    """Records of states, sorted by unit and then by time. Steps run between numbered snapshots.

    A record is seen at the snapshots from `first` to `last`. If `last` is below `first`, no snapshot sees it: its
    state was entered after the snapshot `first - 1`, and was left again by the next, or not looked at then.
    """

    names: Sequence[Hashable]
    starts: Mask
    """The first record of each unit."""
    states: Ints
    first: Ints
    last: Ints
    followed: Mask | None = None
    """Among visits: those with a whole step of follow-up left. None if every change was recorded."""
    weights: Floats | None = None
    groups: Ints | None = None
    """Each record's value in the column `grouped_by`, as a number."""
    grouped_by: str = ""
    actions: Ints | None = None
    """The one that was taken in each record's state, as a number or UNKNOWN. No step from an unknown one is counted."""
    action_names: Sequence[str] = ()
    only_action: int | None = None
    """If given, only the steps under this action are counted."""
    lines: Ints | None = None
    """Of each record in its file, where there are actions."""

    @classmethod
    def of_sequences(
        cls, sequences: Iterable[Iterable[Hashable | None]], weights: Floats | None = None, steps: Ints | None = None
    ) -> Histories:
        """One unit a sequence, with None for a gap. `steps` numbers the places, if some lie further apart than 1."""
        positions: dict[Hashable | None, int] = {None: UNKNOWN}
        codes, lengths = list[int](), list[int]()
        for sequence in sequences:
            before = len(codes)
            codes += (positions.setdefault(name, len(positions) - 1) for name in sequence)
            lengths.append(len(codes) - before)
        sizes = np.array(lengths, np.int64)
        places = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes)
        at, starts = places if steps is None else steps[places], places == 0
        each = None if weights is None else np.repeat(weights, sizes)
        return cls(list(positions)[1:], starts, np.array(codes, np.int32), at, at, ~ends_of(starts), each)

    @property
    def are_visits(self) -> bool:
        return self.followed is not None

    @property
    def weighs_a_sample(self) -> bool:
        """Whole weights are repeats instead."""
        return self.weights is not None and bool((self.weights % 1).any())

    def sorted_by(self, key: Callable[[Any], Any]) -> Histories:
        """With the states in the order of their names' keys."""
        order = sorted(range(len(self.names)), key=lambda at: key(self.names[at]))
        states = np.append(np.argsort(order), UNKNOWN).astype(np.int32)[self.states]
        return replace(self, names=[self.names[at] for at in order], states=states)

    def ended_at(self, absorbing: Mask) -> Histories:
        """Each history up to its first entry into one of these states, which the next snapshot then sees."""
        entries = among(self.states, absorbing)
        if not entries.any():
            return self
        ended = self.at(kept := ~after_any(entries, self.starts))
        return replace(ended, last=np.where(entries[kept], ended.first, ended.last))

    def at(self, records: Mask | Ints) -> Histories:
        """With these records only."""
        given = vars(self).items()
        return replace(self, **{name: each[records] for name, each in given if name in _BY_RECORD and each is not None})

    def in_groups(self, title: str, cells: Iterable[str]) -> Histories:
        """With each unit in the group that its cell names."""
        numbers: dict[str, int] = {}
        groups = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int32)
        return replace(self, groups=groups[self.starts.cumsum() - 1], grouped_by=title)

    def weights_at(self, records: Ints) -> Floats:
        return np.ones(len(records)) if self.weights is None else self.weights[records]

    def previous_states(self) -> Ints:
        """For each record, the state at the snapshot before its first, or UNKNOWN."""
        (origins, arrivals), previous = self._links, np.full(len(self.states), UNKNOWN, np.int32)
        previous[arrivals] = self.states[origins]
        return previous

    def counts(self, stops: Mask | None = None, exact: Mask | None = None) -> Any:
        """How often each state followed each other, one step later.

        A step in which the unit enters one of the `stops` counts as a move there, even if it has left again by the
        snapshot. Entries into the absorbing states `exact` are taken as recorded even when visits are missed.
        """
        moves, size = self.moves(stops), len(self.names)
        origins = np.concatenate([moves.origins, self.staying])
        sources, targets = self.states[origins], self.states[np.concatenate([moves.arrivals, self.staying])]
        amounts: Floats = np.concatenate(
            [np.ones(len(moves.origins)), self.last[self.staying] - self.first[self.staying]]
        )
        if exact is not None:
            amounts[: len(moves.origins)] = self._shares_of_visits(moves, exact)
        if self.weights is not None:
            weights = self.weights[origins]
            amounts = _at_effective_size(sources, amounts, weights, size) if self.weighs_a_sample else amounts * weights
        if size * size <= len(amounts):  # many times faster than sorting
            cells = np.bincount(sources.astype(np.int64) * size + targets, amounts, size * size)
            return sparse.csr_array(cells.reshape(size, size))
        counts = sparse.csr_array((amounts, (sources, targets)), shape=(size, size))
        counts.eliminate_zeros()
        return counts

    def skipped(self) -> Mask:
        """The states that some unit entered within a counted step, and left before that step's end."""
        origins, arrivals = self._links
        unseen = ~self.is_seen[arrivals]
        origins, arrivals = origins[unseen], arrivals[unseen]
        entered = self.states[arrivals][self.states[arrivals] != self.states[origins]]
        return np.bincount(entered, minlength=len(self.names)) > 0

    def passed_over(self) -> Ints:
        """The records within a counted step whose state or action is not that of its start, nor of the next record."""
        assert self.actions is not None
        origins, records = self._links
        inside = ~self.is_seen[records] & np.isin(origins, self.moves(None).origins)
        origins, records = origins[inside], records[inside]
        states, actions = self.states[records], self.actions[records]
        is_like = [
            (states == self.states[other]) & ((actions == self.actions[other]) | (actions == UNKNOWN))
            for other in (origins, records + 1)
        ]
        return records[~(is_like[0] | is_like[1])]

    def misses_visits(self) -> bool:
        """Whether a visit is not followed one step later, though its unit has a later record or may have had one."""
        if self.followed is None:
            return False
        moves = self.moves(None)
        lost = self._may_start & self.followed
        lost[moves.origins] = False
        # With a single step, a unit that left cannot be told from one that missed its visit.
        return bool(
            (lost & ~ends_of(self.starts)).any() or ((lost & self.starts).any() and self.starts[moves.origins].all())
        )

    def never_left(self) -> Mask:
        counts = self.counts()
        return counts.sum(axis=1) == counts.diagonal()

    def unused(self, stops: Mask | None = None) -> dict[str, int]:
        """How many records add nothing to the counts, for each reason."""
        idle = np.ones(len(self.states), bool)
        for used in (*self.moves(stops), self.staying):
            idle[used] = False
        known, unknown_action = self.states != UNKNOWN, np.zeros(len(idle), bool)
        if self.actions is not None:  # such a record may still end a step
            plain = replace(self, actions=None)
            unknown_action[plain.moves(stops).origins] = unknown_action[plain.staying] = True
            unknown_action &= self.actions == UNKNOWN
            idle &= ~unknown_action
        reasons = {
            "with an unknown state": ~known,
            UNKNOWN_ACTION: unknown_action,
            "that no snapshot sees": idle & known & ~self.is_seen,
            ALONE: idle & self.is_seen,
        }
        return {reason: int(np.count_nonzero(records)) for reason, records in reasons.items()}

    @cached_property
    def is_seen(self) -> Mask:
        return (self.last >= self.first) & (self.states != UNKNOWN)

    @cached_property
    def _may_start(self) -> Mask:
        """The records from which steps are counted."""
        if self.actions is None:
            return self.is_seen
        return self.is_seen & (
            self.actions != UNKNOWN if self.only_action is None else self.actions == self.only_action
        )

    @cached_property
    def staying(self) -> Ints:
        return np.flatnonzero(self._may_start & (self.last > self.first)).astype(np.int32)

    @cached_property
    def _links(self) -> Moves:
        """Each known record that falls in the step after a seen one, with that one."""
        origins = latest(self.is_seen | self.starts)[:-1]
        linked = self.is_seen[origins] & ~self.starts[1:] & (self.states[1:] != UNKNOWN)
        linked &= self.last[origins] == self.first[1:] - 1
        if self.followed is not None:  # a step that the log cuts short shows its entries, and none of its survivors
            linked &= self.followed[origins]
        return Moves(origins[linked], np.flatnonzero(linked).astype(np.int32) + 1)

    def moves(self, stops: Mask | None) -> Moves:
        """The steps from one record to another. One in which any of the `stops` is entered ends there."""
        origins, arrivals = self._links
        counted = self.is_seen[arrivals]
        if stops is not None:
            counted = counted | (stops[self.states[arrivals]] & ~stops[self.states[origins]])
        if self.actions is not None:
            counted &= self._may_start[origins]
        origins, arrivals = origins[counted], arrivals[counted]
        earliest = np.diff(origins, prepend=-1) > 0
        return Moves(origins[earliest], arrivals[earliest])

    def _shares_of_visits(self, moves: Moves, exact: Mask) -> Floats:
        """What each move counts for, where the entries into `exact` are complete and the other moves are not.

        Of a state's survivors, only a share is seen one step later. Its entries count for that same share. Their
        frequency is then the entries over all visits with follow-up, at a sample size that is never overstated.
        """
        assert self.followed is not None
        size, sources = len(self.names), self.states[moves.origins]
        weights = self.weights_at(np.arange(len(self.states)))
        entries, lost = exact[self.states[moves.arrivals]] & ~exact[sources], self._may_start & self.followed
        lost[moves.origins] = False
        found = np.bincount(sources, weights[moves.origins] * ~entries, size)
        survivors = found + np.bincount(self.states[lost], weights[lost], size)
        shares = np.divide(found, survivors, out=np.ones(size), where=survivors > 0)
        return np.where(entries, shares[sources], 1.0)


@dataclass(frozen=True, eq=False)
class Counted:
    """The histories behind a chain's counts, and the arguments with which they were counted."""

    histories: Histories
    stops: Mask | None = None
    exact: Mask | None = None

    def positions_among(self, names: Sequence[Hashable]) -> Ints:
        """Those of the histories' states, or UNKNOWN for one that the chain leaves out."""
        positions = {name: at for at, name in enumerate(names)}
        return np.array([positions.get(name, UNKNOWN) for name in self.histories.names])


_BY_RECORD = ("starts", "states", "first", "last", "followed", "weights", "groups", "actions", "lines")


def ends_of(starts: Mask) -> Mask:
    """The last record of each unit."""
    return np.roll(starts, -1)


def among(states: Ints, chosen: Mask) -> Mask:
    """Which records are in the chosen states. An unknown one is in none."""
    return np.append(chosen, False)[states]


def latest(marked: Mask) -> Ints:
    """For each record, the last marked one at or before it."""
    return np.maximum.accumulate(np.arange(len(marked), dtype=np.int32) * marked)


def after_any(marked: Mask, starts: Mask) -> Mask:
    """The records that follow a marked one of their own unit."""
    return ~starts & np.roll(marked[latest(marked | starts)], 1)


def _at_effective_size(sources: Ints, amounts: Floats, weights: Floats, size: int) -> Floats:
    """The weighted amounts, with each state's scaled to Kish's size, (sum w)^2 / sum w^2."""
    weights = weights / (weights.max(initial=0) or 1)
    sums, squares = (np.bincount(sources, amounts * each, size) for each in (weights, weights**2))
    return amounts * weights * np.divide(sums, squares, out=np.zeros(size), where=squares > 0)[sources]
