"""Row sets in the form that kernels read."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from chainbound.numerics.arrays import Floats, Ints, Mask, keys_of, unshared
from chainbound.numerics.exact import new_spill
from chainbound.numerics.kernels import device, kernel, signed, unsigned
from chainbound.rows.ranking import FEW

ENCLOSURE = -1.0
"""In place of the radius of intervals that only enclose one rounded row. No entry then leaves its bounds."""

MOST_MASS_ROUNDINGS = 15
"""No kind of row has more in a mass."""

# Marks say where an extreme distribution holds each entry, so that it can be rechecked without a sort.
CAN_RISE, CAN_FALL, UNCHECKED, MUST_LEAD = 1, 2, 4, 8
BLANK = 32  # with UNCHECKED: no distribution is chosen yet
ONLY = 16  # on a row's first entry: the set has no other member

_WIDE = 10  # entries
_BLOCK = 4096  # entries that a search reads in vectors, before it may stop


class Sense(IntEnum):
    """Which member of its set a row takes: that with the least expectation, or that with the greatest."""

    LEAST = -1
    GREATEST = 1


LEAST, GREATEST = Sense.LEAST, Sense.GREATEST
CHOICE = 255
"""In place of a kind: the row of a state with several choices, where the controller takes one helper."""
SHARED = -1
"""In place of the owner of a helper that serves many states."""


class Edges(NamedTuple):
    """Entries of interval rows."""

    sources: Ints
    targets: Ints
    lower: Floats
    upper: Floats


class Rows(NamedTuple):
    """One row for each node, in compressed sparse row form with successors in rising order.

    The first nodes are the chain's states. The others are *helpers*, under this contract:

    - A helper takes no time. It is part of the step of the state that owns it, or of any step if it is shared.
    - A helper leads only to states and to later helpers. So they nest, and are evaluated from last to first.
    - One whose only successor is itself is a sink, where the process stops with the value 0.
    - Every node, helper or not, takes the extreme of its set in the question's sense, or in the opposite one.

    A table may also hold one row for each *choice* of a model with actions. It then has only states as successors, and
    `loops` says which state each row belongs to.

    An entry whose upper bound is 0 is no edge. In a ball, `upper` is the centre, and so is `lower` unless the entry may
    vanish.
    """

    indptr: Ints
    indices: Ints
    lower: Floats
    upper: Floats
    loop_tails: Floats
    """Nodes x 2: what each self-loop's bounds lost in rounding. Near 1, that is all of the outflow."""
    kinds: Ints
    """For each node, the code of a compiled kind. That of intervals is 0."""
    radii: Floats
    centres: Floats
    """Empty if there is no ball."""
    n_states: int
    owners: Ints = np.empty(0, np.int32)
    """For each helper, the node whose row it is part of. The helper that holds a choice's row owns itself."""
    senses: Ints = np.empty(0, np.int8)
    """For each node, 1 if it follows the question's sense and -1 if it opposes it. Empty if all follow it."""
    loops: Ints = np.empty(0, np.uint32)
    """For each node, the successor that stands for its self-loop, which may be a helper. Empty if that is itself."""
    depth: int = 0
    """The most helpers that one step passes."""
    mass_roundings: int = 2
    """The masses that the optimiser gives are within so many roundings of a member of the set that the user stated."""

    @property
    def n_nodes(self) -> int:
        return len(self.indptr) - 1

    def sources(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(self.n_nodes, dtype=np.uint32), np.diff(self.indptr))

    def loop_targets(self) -> Ints:
        """`loop_of` for each node."""
        return self.loops if len(self.loops) else np.arange(self.n_nodes, dtype=np.uint32)

    def taken(self, nodes: Ints) -> Rows:
        """The rows of some nodes, in that order and with the same successors. None may be a ball in its table."""
        widths = np.diff(self.indptr)[nodes]
        indptr = np.append(0, widths.cumsum()).astype(np.uint32)
        entries = np.repeat(self.indptr[nodes] - indptr[:-1], widths)  # which may wrap round, and back again
        entries += np.arange(indptr[-1], dtype=np.uint32)
        lower = self.lower[entries]
        return self._replace(
            indptr=indptr,
            indices=self.indices[entries],
            lower=lower,
            upper=lower if self.upper is self.lower else self.upper[entries],
            loop_tails=_taken(self.loop_tails, nodes),
            kinds=self.kinds[nodes],
            radii=_taken(self.radii, nodes),
            loops=self.loop_targets()[nodes],
        )

    def is_precise(self) -> bool:
        same = self.lower is self.upper or (
            np.array_equal(self.lower[:99], self.upper[:99]) and np.array_equal(self.lower, self.upper)
        )
        return same and not self.kinds.any() and np.array_equal(*self.loop_tails.T)

    def has_one_member_each(self) -> bool:
        """Whether they are precise, apart from the rows that make a choice."""
        return _leave_no_room(self) if self.kinds.max() == CHOICE else self.is_precise()

    def edges_can_vanish(self) -> bool:
        return self.lower is not self.upper and _has_vanishing_edge(self.lower, self.upper)

    def avoiding(self, states: Mask) -> Rows:
        """Only the distributions that give `states` nothing; meant for the rows that have some."""
        return self._replace(upper=np.where(states[self.indices], 0.0, self.upper))

    def opposed_at(self, nodes: Mask) -> Rows:
        return self._replace(senses=1 - 2 * nodes.astype(np.int8))

    def only(self, state: int) -> Rows:
        """One row, as state 0 of a table in which it leads only to itself and to state 1."""
        entries, own = slice(*self.indptr[state : state + 2]), slice(state, state + 1)
        indices = (self.indices[entries] != loop_of(self, state)).astype(np.uint32)
        ends = np.array([0, len(indices)], np.uint32)
        return Rows(
            indptr=ends,
            indices=indices,
            lower=self.lower[entries],
            upper=self.upper[entries],
            loop_tails=self.loop_tails[own],
            kinds=self.kinds[own],
            radii=self.radii[own],
            centres=self.centres[entries],
            n_states=1,
        )

    def padded(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Values for the states, continued over the helpers."""
        if len(values) == self.n_nodes:
            return values
        return np.append(values, np.full(self.n_nodes - len(values), fill, values.dtype))

    def with_helpers(self, owners: Ints, edges: Edges, dropped: Mask | None = None, depth: int = 1) -> Rows:
        """These rows with a helper for each of `owners`, `depth` levels of them, and with `edges` as in `rewired`."""
        is_forward = (
            (edges.sources < self.n_states) | (edges.targets < self.n_states) | (edges.targets >= edges.sources)
        )
        assert is_forward.all(), "a helper leads only to states and to later helpers"
        rows = self.rewired(edges, dropped, self.n_nodes + len(owners))
        return rows._replace(owners=np.append(self.owners, owners).astype(np.int32), depth=self.depth + depth)

    def rewired(self, edges: Edges, dropped: Mask | None = None, size: int | None = None) -> Rows:
        """These rows without the `dropped` ones, and with more interval entries."""
        size, stay = size or self.n_nodes, np.ones(self.n_nodes, bool) if dropped is None else ~dropped
        kept = slice(None) if dropped is None else stay[self.sources()]
        new = _sorting(edges.sources, edges.targets)

        def joined(before: np.ndarray, after: np.ndarray) -> np.ndarray:
            return np.concatenate([before[kept], after[new]], dtype=before.dtype, casting="unsafe")

        sources, targets = joined(self.sources(), edges.sources), joined(self.indices, edges.targets)
        order = _sorting(sources, targets)
        sources, targets = sources[order], targets[order]
        rows = interval_rows(
            size, sources, targets, joined(self.lower, edges.lower)[order], joined(self.upper, edges.upper)[order]
        )
        nodes = np.flatnonzero(stay)
        for name in ("loop_tails", "kinds", "radii"):
            if getattr(self, name).any():
                getattr(rows, name)[nodes] = getattr(self, name)[nodes]
        loops = np.arange(size if len(self.loops) else 0, dtype=np.uint32)
        loops[nodes[: len(self.loops)]] = self.loops[nodes[: len(self.loops)]]
        return rows._replace(
            centres=joined(self.centres, edges.upper)[order] if len(self.centres) else rows.centres,
            n_states=self.n_states,
            owners=self.owners,
            senses=rows.padded(self.senses, 1) if len(self.senses) else self.senses,
            loops=loops,
            depth=self.depth,
            mass_roundings=self.mass_roundings,
        )


def _taken(values: Floats, nodes: Ints) -> Floats:
    """Zeros that were never written take no memory."""
    return values[nodes] if values.any() else np.zeros((len(nodes), *values.shape[1:]))


def _sorting(sources: Ints, targets: Ints) -> Ints | slice:
    """The index that puts entries in order, which spares a copy if they are."""
    keys = keys_of(sources, targets)
    return slice(None) if (keys[:-1] <= keys[1:]).all() else np.argsort(keys, kind="stable")


@kernel
def _has_vanishing_edge(lower: Floats, upper: Floats) -> bool:
    for first in range(0, len(lower), _BLOCK):
        block, has_zero = lower[first : first + _BLOCK], False
        for i in range(len(block)):
            has_zero |= block[i] == 0
        for i in range(len(block) * has_zero):
            if block[i] == 0 and upper[first + i] != 0:
                return True
    return False


@kernel
def _leave_no_room(rows: Rows) -> bool:
    for node in range(len(rows.kinds)):
        if rows.kinds[node] != CHOICE:
            has_room = rows.kinds[node] != 0 or rows.loop_tails[node, 0] != rows.loop_tails[node, 1]
            for entry in range(rows.indptr[node], rows.indptr[node + 1]):
                has_room |= rows.lower[unsigned(entry)] < rows.upper[unsigned(entry)]
            if has_room:
                return False
    return True


@device
def sense_at(rows: Rows, node: int, sense: float) -> float:
    """The node's own sense, in a question of this sense."""
    return sense * rows.senses[node] if len(rows.senses) else sense


@device
def has_tails(rows: Rows, node: int) -> bool:
    return bool((rows.loop_tails[unsigned(node), 0] != 0) | (rows.loop_tails[unsigned(node), 1] != 0))


@device
def loop_of(rows: Rows, node: int) -> int:
    return signed(rows.loops[node]) if len(rows.loops) else signed(node)


def precise_rows(matrix: Any) -> Rows:
    """The rows of a square matrix, dense or sparse."""
    entries = sparse.coo_array(matrix, copy=True)
    entries.sum_duplicates()  # which sorts them
    entries.eliminate_zeros()
    return interval_rows(matrix.shape[0], entries.row, entries.col, entries.data, entries.data)


def stacked(tables: Sequence[Rows]) -> Rows:
    """The rows of several tables of intervals over the same states, one table after the other."""
    fields = ("indices", "lower", "upper", "loop_tails", "kinds", "radii")
    joined: dict[str, Any] = {name: np.concatenate([getattr(rows, name) for rows in tables]) for name in fields}
    indptr = np.concatenate([[0], *(np.diff(rows.indptr) for rows in tables)]).cumsum().astype(np.uint32)
    return tables[0]._replace(indptr=indptr, loops=np.concatenate([rows.loop_targets() for rows in tables]), **joined)


def interval_rows(
    n_nodes: int, sources: Ints, targets: Ints, lower: Floats, upper: Floats, loop_tails: Floats | None = None
) -> Rows:
    """Rows from entries that are sorted by source."""
    return Rows(
        indptr=_starts_of(sources, n_nodes),
        indices=targets.astype(np.uint32),
        lower=lower,
        upper=upper,
        loop_tails=np.zeros((n_nodes, 2)) if loop_tails is None else loop_tails,
        kinds=np.zeros(n_nodes, np.uint8),
        radii=np.zeros(n_nodes),
        centres=np.empty(0),
        n_states=n_nodes,
    )


def _starts_of(sources: Ints, n_nodes: int) -> Ints:
    """Wide rows are searched for, and narrow ones counted."""
    if len(sources) > _WIDE * n_nodes:
        return np.searchsorted(sources, np.arange(n_nodes + 1, dtype=sources.dtype)).astype(np.uint32)
    return np.append(0, np.bincount(sources, minlength=n_nodes).cumsum()).astype(np.uint32)


class Scratch(NamedTuple):
    """Room to optimise one row. `gains` is the input; `masses` and `marks` are the output."""

    gains: Floats
    masses: Floats
    marks: Ints
    queue: Ints
    keys: Floats
    spill: Floats
    hints: Floats
    """If any row is a ball: for each node, where its optimiser's last search ended, or 0."""


def scratch_for(rows: Rows) -> Scratch:
    width = _widest(rows.indptr)
    gains, masses = unshared(width), unshared(width)
    marks, queue = unshared(width, np.uint8), unshared(width + 2 * FEW, np.uint32)
    keys, hints = unshared(FEW), np.zeros(rows.n_nodes if len(rows.centres) else 0)
    return Scratch(gains=gains, masses=masses, marks=marks, queue=queue, keys=keys, spill=new_spill(), hints=hints)


@kernel
def _widest(indptr: Ints) -> int:
    width = 0
    for node in range(len(indptr) - 1):
        width = max(width, signed(indptr[node + 1]) - signed(indptr[node]))
    return width
