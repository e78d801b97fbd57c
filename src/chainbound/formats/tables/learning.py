"""From histories to a chain, and to an account of what was counted."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.analysis.records.widening import widened
from chainbound.arguments.matrices import entries_of
from chainbound.chain.account import Account
from chainbound.chain.histories import Counted, Histories
from chainbound.chain.intervals import checked_rows
from chainbound.chain.memory import Pairs
from chainbound.chain.model import Chain
from chainbound.chain.skips import Skips
from chainbound.errors import InputError, listing
from chainbound.formats.options import Options, flag
from chainbound.formats.tables import ratings
from chainbound.numerics.arrays import Mask
from chainbound.rows.sets import RowSets
from chainbound.states.space import StateSpace

_SAME_COUNT = 1e-9  # a heuristic: weighted counts that are this near are taken as equal


@dataclass
class Records:
    """What a reader found out on its way to the histories."""

    of: str
    """What one record is in the file."""
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    """Those that are not in the histories, for each reason."""


def declared(option: str, names: Sequence[Hashable], options: Options) -> Mask:
    given = options.peek(option)
    return StateSpace(len(names), names).mask(() if given is None else given)


def chain_of(histories: Histories, records: Records, options: Options, **more: Any) -> Chain:
    """`more` is for `Chain.from_counts`."""
    counter = counter_of(histories, records, options, more)
    if options.take("order", (1, 2)) == 2:
        ended, pairs = counter.histories, Pairs(counter.learned(counter.histories.counts()))
        with_memory = pairs.of_histories(ended)
        is_exact = pairs.plain.mask(_named(counter.exact, ended.names))[pairs.present]
        records.notes.append(
            "Each state is a pair: the previous state, or ? if that is not known, and the present one."
        )
        counter = replace(counter, histories=with_memory, exact=is_exact, pairs=pairs, n_records=len(ended.states))
    return counter(())


def counter_of(histories: Histories, records: Records, options: Options, more: dict[str, Any]) -> HistoryCounter:
    names = histories.names
    exact = declared("exact", names, options)
    absorbing = declared("absorbing", names, options) | exact
    ended = histories.ended_at(absorbing)
    left_out = records.left_out | {"after an entry into an absorbing state": len(histories.states) - len(ended.states)}
    if options.take("exact") is not None:
        if (left := exact & ~declared("absorbing", names, options) & ~histories.never_left()).any():
            raise InputError(
                f"{flag('exact')} is for states that are never left, such as death, and {_named(left, names)[0]!r} is "
                f"left. To end each history there, name it in {flag('absorbing')} too."
            )
        more["absorbing"] = [*more.get("absorbing", ()), *_named(exact, names)]
    return HistoryCounter(ended, exact, options, records, left_out, more)


@dataclass(frozen=True)
class HistoryCounter:
    """Makes the chain, again for each set of states whose entries must not be skipped."""

    histories: Histories
    exact: Mask
    options: Options
    records: Records
    left_out: Mapping[str, int]
    more: Mapping[str, Any]
    pairs: Pairs | None = None
    """For order 2."""
    n_records: int = 0
    """Before any was split into pairs."""

    def __call__(self, stops: tuple[Hashable, ...]) -> Chain:
        histories, names, notes = self.histories, self.histories.names, list(self.records.notes)
        stopping = StateSpace(len(names), names).mask(list(stops)) if stops else None
        counts = histories.counts(stopping, self.exact if self.exact.any() and histories.are_visits else None)
        if not counts.sum():
            raise InputError(
                f"No id is seen at two steps in a row. Check {flag('id_column')}, the step and the end of observation."
            )
        chain = self.learned(counts)
        if chain.counts is not None and histories.misses_visits():
            chain = self._under_both_readings(chain, counts, stopping)
        if self.exact.any() and histories.misses_visits():
            notes.append(
                f"Entries into {listing(_named(self.exact, names))} are taken as always recorded. Their counts are "
                "scaled down by the share of visits that were missed."
            )
        if histories.weighs_a_sample and chain.counts is not None:
            notes.append("The weights are not all whole numbers, so each state's counts add up to its effective size.")
        if stops:
            notes.append(
                f"A step in which {listing(stops)} is entered counts as a move there, even if it is left again."
            )
        skipped = tuple(name for name in _named(histories.skipped(), names) if name in chain.states)
        skips = Skips(skipped, stops, self) if skipped else None
        chain = replace(chain, notes=(*notes, *chain.notes), account=self.account(stopping), skips=skips)
        if chain.counts is None:
            return chain
        chain, given = replace(chain, counted=Counted(histories, stopping, self.exact)), self.options.for_cells()
        if self.options.take("assume", ["markov"]):
            return chain
        return widened(chain, given.get("confidence", 0.95), given.get("dirichlet"))

    def account(self, stopping: Mask | None) -> Account:
        total = (self.n_records or len(self.histories.states)) + sum(self.left_out.values())
        return Account.out_of(total, {**self.left_out, **self.histories.unused(stopping)}, self.records.of)

    def _under_both_readings(self, chain: Chain, counts: Any, stopping: Mask | None) -> Chain:
        """Deaths are often recorded even when visits are missed, and adjacent visits then overstate them."""
        doubtful = (counts.sum(axis=1) == counts.diagonal()) & ~self.exact
        if self.histories.actions is not None:  # under any action
            doubtful &= replace(self.histories, actions=None).never_left()
        doubtful |= False if stopping is None else stopping
        other = self.histories.counts(stopping, doubtful | self.exact)
        if not (abs(other - counts) > _SAME_COUNT).nnz:
            return chain
        note = (
            "Visits were missed. The bounds hold whether or not entries into "
            f"{listing(_named(doubtful, self.histories.names))} were still recorded then. If they always were, say so "
            f"with {flag('exact')}."
        )
        return replace(chain, rows=_hull(chain, self.learned(other)), totals=None, notes=(note, *chain.notes))

    def learned(self, counts: Any) -> Chain:
        if (pairs := self.pairs) is not None:
            counts, given = sparse.diags_array(1.0 * pairs.is_counted) @ counts, self.options.for_cells()
            return Chain.from_counts(
                counts, pairs.names, absorbing=pairs.absorbing, allowed=pairs.allowed(), labels=pairs.labels, **given
            )
        if "allowed" in self.more or self.histories.actions is not None:  # no rating is withdrawn in these
            return self.options.chain_from_counts(counts, self.histories.names, **self.more)
        return ratings.learned(counts, self.histories.names, self.options, **self.more)


def _named(chosen: Mask, names: Sequence[Hashable]) -> list[Hashable]:
    return [names[at] for at in np.flatnonzero(chosen).tolist()]


def _hull(one: Chain, other: Chain) -> RowSets:
    """The least intervals that hold both chains' rows."""
    size, bases = len(one.states), (one.rows.base, other.rows.base)
    lower, upper = (
        [sparse.csr_array((getattr(base, end), (base.sources(), base.indices)), (size, size)) for base in bases]
        for end in ("lower", "upper")
    )
    rows = checked_rows(entries_of(lower[0].minimum(lower[1])), entries_of(upper[0].maximum(upper[1])), one.states)
    return RowSets.of_intervals(rows, np.maximum(one.rows.sizes, other.rows.sizes))
