"""Strongly connected components, and what each can reach, from one depth-first search."""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import device, kernel, signed, unsigned
from chainbound.rows.table import Rows

# A node's flags. The first two say which of two sets it reaches, and the next two which it may end in.
_SETS, _TO_ENDS = 3, 2
_SEEN, _ON_PATH, _CUT, _DONE = 16, 32, 64, 128
_INHERITED = 15 | _DONE


class Components(NamedTuple):
    """Each comes after all those that it can reach."""

    label: Ints
    """Each node's component, or -1."""
    order: Ints
    """The nodes, component by component. An edge leads to an earlier node, or else to a cut."""
    starts: Ints
    """Where each component starts in `order`, and where the last one ends."""
    cuts: Mask
    """For each place in `order`, whether that node is a *cut*. Each cycle passes one, and its component ends in one."""

    def are_single(self) -> bool:
        return len(self.starts) > len(self.order)

    def alone(self) -> Mask:
        """For each place in `order`, whether that node is a component by itself."""
        sizes = np.diff(self.starts)
        return np.repeat(sizes == 1, sizes)

    def largest(self) -> slice:
        """Its places in `order`."""
        at = 0 if self.are_single() else int(np.diff(self.starts).argmax())
        return slice(*self.starts[at : at + 2].tolist())

    def among(self, nodes: Mask) -> Components:
        """Without the other nodes. What is left of a component may fall apart, but its order and cuts still serve."""
        if (size := np.count_nonzero(nodes)) == len(self.order):
            return self
        kept = _room(np.where(nodes, self.label, np.int32(-1)), int(size))
        return kept._replace(starts=kept.starts[: _keep(self, nodes, kept) + 1])

    def in_rising_order(self) -> Components:
        """With the user's order within each component, which is often banded. Then any node may be a cut."""
        if self.are_single():
            return self
        order = np.empty_like(self.order)
        _sort(self, np.zeros(len(self.label), bool), np.empty(len(self.label), np.int32), order)
        return self._replace(order=order, cuts=np.ones(len(order), bool))


class Reached(NamedTuple):
    """From each node, whether some path gets to a set."""

    ever: Mask
    in_the_end: Mask
    """To a member that does not move, or that lies in a component without an exit."""


def components(rows: Rows, among: Mask) -> Components:
    """The components of the graph on the nodes `among`."""
    return _search(rows, among, np.zeros(len(among), np.uint8))


def outlook(rows: Rows, moving: Mask, first: Mask, second: Mask) -> tuple[Components, Reached, Reached]:
    """The components of the `moving` nodes, and how each node stands to two sets."""
    flags = first.view(np.uint8) + second.view(np.uint8) * np.uint8(2)
    found = _search(rows, moving, flags)
    first_ever, second_ever, first_end, second_end = (flags & (1 << bit) != 0 for bit in range(4))
    return found, Reached(first_ever, first_end), Reached(second_ever, second_end)


def _room(label: Ints, size: int) -> Components:
    return Components(label, np.empty(size, np.uint32), np.zeros(size + 1, np.int32), np.empty(size, bool))


def _search(rows: Rows, among: Mask, flags: Ints) -> Components:
    found = _room(np.empty(len(among), np.int32), int(np.count_nonzero(among)))
    upper = rows.upper[: 0 if rows.upper.min(initial=1.0) > 0 else None]  # which spares a look at each entry
    path, pending = np.empty((len(found.order), 4), np.uint32), np.empty(len(found.order), np.uint32)
    count = _tarjan(rows.indptr, rows.indices, upper, among, flags, found, path, pending)
    return found._replace(starts=found.starts[: count + 1])


@kernel
def _tarjan(
    indptr: Ints, indices: Ints, upper: Floats, among: Mask, flags: Ints, found: Components, path: Ints, pending: Ints
) -> int:
    """Tarjan's algorithm in Pearce's form (2016), without recursion. Returns the number of components.

    Until a node is done, its label is the number of its visit. Roots go from last to first, since edges mostly lead to
    later nodes.
    """
    label, order, starts, cuts = found
    for node in range(len(among)):
        label[node] = -1
        flags[node] = flags[node] if among[node] else _as_end(signed(flags[node])) | _SEEN
    visits = count = done = waiting = 0
    for root in range(len(among) - 1, -1, -1):
        if flags[unsigned(root)] & _SEEN:
            continue
        node, depth, entry, low, gathered = unsigned(root), 0, unsigned(0), 0, 0
        while depth >= 0:
            if not flags[node] & _SEEN:
                visits += 1
                entry, low, gathered = unsigned(indptr[node]), visits, signed(flags[node])
                label[node], flags[node] = visits, _SEEN | _ON_PATH
            end, other = unsigned(indptr[node + unsigned(1)]), node
            while entry < end:
                other = unsigned(indices[entry])
                if not len(upper) or upper[entry] > 0:
                    theirs = signed(flags[other])
                    if theirs & _DONE:
                        gathered |= theirs
                    elif not theirs & _SEEN:
                        break
                    else:
                        low, flags[other] = min(low, signed(label[other])), theirs | _CUT * bool(theirs & _ON_PATH)
                entry += unsigned(1)
            if entry < end:
                path[depth, 0], path[depth, 1], path[depth, 2], path[depth, 3] = node, entry, low, gathered
                node, depth = other, depth + 1
                continue

            flags[node], pending[waiting] = flags[node] ^ _ON_PATH, node
            first, waiting = waiting, waiting + 1
            if low == label[node]:
                gathered = gathered & _INHERITED if gathered & _DONE else _as_end(gathered)
                while first > 0 and label[pending[first - 1]] > low:
                    first -= 1
                while first < waiting:
                    member = pending[unsigned(first)]
                    order[unsigned(done)], cuts[unsigned(done)] = member, bool(flags[member] & _CUT)
                    label[member], flags[member] = count, gathered | _SEEN
                    first, done = first + 1, done + 1
                count += 1
                starts[unsigned(count)] = done
                waiting -= done - signed(starts[unsigned(count - 1)])
            depth -= 1
            if depth >= 0:
                node, entry = unsigned(path[depth, 0]), unsigned(path[depth, 1]) + unsigned(1)
                low, gathered = min(low, signed(path[depth, 2])), gathered | signed(path[depth, 3])
    return count


@device
def _as_end(flags: int) -> int:
    """Those of a node, or a component, that the chain never leaves."""
    return flags & _SETS | (flags & _SETS) << _TO_ENDS | _DONE


@kernel
def _keep(every: Components, nodes: Mask, kept: Components) -> int:
    count = done = 0
    for component in range(len(every.starts) - 1):
        place, end, before = unsigned(every.starts[component]), unsigned(every.starts[component + 1]), done
        while place < end:
            if nodes[every.order[place]]:
                kept.order[unsigned(done)], kept.cuts[unsigned(done)] = every.order[place], every.cuts[place]
                done += 1
            place += unsigned(1)
        if done > before:
            count += 1
            kept.starts[unsigned(count)] = done
            kept.cuts[unsigned(done - 1)] |= done > before + 1
    return count


@kernel
def _sort(found: Components, is_member: Mask, next_place: Ints, order: Ints) -> None:
    """`next_place` is room for a number on each label."""
    for place in range(len(order) - 1, -1, -1):
        is_member[found.order[place]], next_place[found.label[found.order[place]]] = True, place
    for node in range(len(is_member)):
        if is_member[node]:
            order[next_place[found.label[node]]] = node
            next_place[found.label[node]] += 1
