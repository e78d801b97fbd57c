"""Which starts and moves a fitted model may have."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainbound.arguments.checks import real_array, refuse
from chainbound.errors import InputError, listing
from chainbound.hidden.emissions.ending import Ending
from chainbound.hidden.model import HMM
from chainbound.numerics.arrays import Floats, Ints, Mask

_RULES: dict[str, Callable[[Ints, int, int], Mask]] = {
    "full": lambda ahead, reach, n: np.ones(ahead.shape, bool),
    "progressive": lambda ahead, reach, n: ahead >= 0,
    "left-to-right": lambda ahead, reach, n: (ahead >= 0) & (ahead <= reach),
    "birth-death": lambda ahead, reach, n: np.abs(ahead) <= reach,
    "cycle": lambda ahead, reach, n: (ahead % n <= reach) | (np.arange(len(ahead)) == n),  # it may end anywhere
}
"""The moves that are allowed, from how far ahead each one leads, how far one may, and the number of running states."""
_NAME = re.compile(r"(full|progressive)|(left-to-right|birth-death|cycle)(?::([1-9][0-9]{0,8}))?")
_MOST_PATHS = 30


@dataclass(frozen=True, eq=False)
class Structure:
    """Weights on the starts and the moves, with 0 for those that cannot occur. They spread the count that is added."""

    firsts: Floats
    moves: Floats
    has_end: bool
    """Whether the last state is the end of every sequence, which gives no observation."""

    @classmethod
    def of(cls, structure: Any, n_running: int, has_end: bool) -> Structure:
        """From a name or a matrix."""
        size = n_running + has_end
        if isinstance(structure, str):
            if (named := _NAME.fullmatch(structure)) is None:
                raise InputError(
                    f"The structure is {structure!r}. Give one of {listing(list(_RULES))}, or a matrix. The last three "
                    "may have a longest move, as in 'left-to-right:2'."
                )
            ahead = np.arange(size) - np.arange(size)[:, None]
            moves = 1.0 * _RULES[named[1] or named[2]](ahead, int(named[3] or 1), n_running)
        else:
            moves = real_array(structure, "The structure", 2)
            refuse(moves, moves < 0, "The structure", "Give 1 for a move that may occur, and 0 for one that cannot.")
            if moves.shape != (size, size):
                with_end = ", with the end as the last state" * has_end
                raise InputError(f"The structure has shape {moves.shape}. Give {size} x {size}{with_end}.")
        allowed = moves > 0
        allowed[n_running:] = np.arange(size) == n_running
        if not allowed.any(axis=1).all():
            raise InputError(f"Row {allowed.any(axis=1).argmin()} of the structure has no move. Let that state stay.")
        return cls((np.arange(size) < n_running).astype(float), allowed.astype(float), has_end)

    @classmethod
    def of_model(cls, hmm: HMM) -> Structure:
        return cls(hmm.initial, hmm._entries.dense(), isinstance(hmm.emission, Ending))

    @property
    def n_running(self) -> int:
        return len(self.firsts) - self.has_end

    @property
    def is_full(self) -> bool:
        """Whether the running states may be put in any order."""
        return bool(self.moves[: self.n_running].all())

    @property
    def is_one_way(self) -> bool:
        return not self.is_full and not np.tril(self.moves, -1).any()

    def order(self, moves: Floats, times: Floats) -> Ints:
        """An order of states that suits the structure, given the moves between them and their mean times."""
        n = self.n_running
        if self.is_full:
            return np.arange(n)
        if self.is_one_way:
            return times.argsort(kind="stable")
        moves, allowed = moves[:n, :n], self.moves[:n, :n] > 0
        firsts = (moves.sum(axis=0) - moves.diagonal()).argsort(kind="stable")[:_MOST_PATHS]
        orders = [np.arange(n), *(_busiest_path(moves, first) for first in firsts)]
        return max(orders, key=lambda order: moves[np.ix_(order, order)].sum(where=allowed))


def _busiest_path(moves: Floats, first: int) -> Ints:
    """Through all states, each time by the most frequent move to a new one."""
    path, is_new = [first], np.ones(len(moves), bool)
    for _ in range(len(moves) - 1):
        is_new[path[-1]] = False
        path.append(int(np.where(is_new, moves[path[-1]], -1.0).argmax()))
    return np.array(path)
