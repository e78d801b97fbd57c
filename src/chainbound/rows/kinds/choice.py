"""The row of a state with several choices: all of its mass goes to one of them."""

from typing import Any

import numpy as np

from chainbound.numerics.kernels import device, signed
from chainbound.rows.kinds.base import Compiled
from chainbound.rows.table import CAN_FALL, CAN_RISE, Rows, Scratch


@device
def _maximise(rows: Rows, node: int, scratch: Scratch) -> float:
    """Take the first of the open choices with the largest gain."""
    start, best, most = signed(rows.indptr[node]), -1, -np.inf
    for i in range(rows.indptr[node + 1] - start):
        is_open = rows.upper[start + i] > 0
        scratch.masses[i], scratch.marks[i] = 0.0, CAN_RISE * is_open
        if is_open and (best < 0 or scratch.gains[i] > most):
            best, most = i, scratch.gains[i]
    scratch.masses[max(best, 0)], scratch.marks[max(best, 0)] = 1.0, CAN_FALL
    return 0.0


@device
def _may_vanish(rows: Rows, nodes: Any) -> Any:
    """Each upper bound is 0 or 1, so any share below 1 says that one open choice is enough."""
    return 0.5


CHOOSING = Compiled(maximise=_maximise, is_exact=True, may_vanish=_may_vanish)
