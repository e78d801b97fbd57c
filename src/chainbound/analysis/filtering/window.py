"""What the bounds remember: the latest likelihoods, and enclosures of the filter at some of those steps."""

import math
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.kernels import device, kernel
from chainbound.numerics.rounding import UNDERFLOW, error_of
from chainbound.rows.table import Rows

LEVEL = 2.0**-128
"""A number at level k stands for itself times LEVEL^k, so that no state is lost to underflow."""
_LEVEL_LOG = -128 * math.log(2)
_LEAST_LOG = -1e12  # a smaller log is only known to lie below it, which keeps sums of levels exact
_LOG_ROUNDINGS = 4
"""Part of the model: a log-likelihood is right to so many roundings. A symbol's probability loses 2 in its log."""
_SHIFT_ROUNDINGS = 6  # taking off the peak, adding the error, _LEVEL_LOG, its multiple, and two differences
_EXP_ROUNDINGS = 3  # two in exp, and one in the product with its error
_LEAST_SPACING, _SPACING_A_STATE = 32, 4  # heuristics: an enclosure costs two searches a state


class Window(NamedTuple):
    """Rings, in which step t has the place t modulo their length."""

    latest: np.ndarray
    """One number: the last step observed."""
    logs: Floats
    """Steps x states: log-likelihoods, which are -inf also where no process can be in the state."""
    likelihoods: Floats
    """Steps x states x 2: their enclosures, up to a factor for each step."""
    levels: Floats
    """Steps x states: of those."""
    enclosures: Floats
    """One for every `spacing` steps, x states x 2: of the state's probability before that step's observation."""
    spacing: int

    @classmethod
    def empty(cls, n_states: int, max_lag: int) -> Window:
        spacing = min(max(_LEAST_SPACING, _SPACING_A_STATE * n_states), max_lag // 2)
        count = max_lag // spacing
        return cls(
            latest=np.array([-1]),
            logs=np.zeros((count * spacing, n_states)),
            likelihoods=np.zeros((count * spacing, n_states, 2)),
            levels=np.zeros((count * spacing, n_states)),
            enclosures=np.zeros((count, n_states, 2)),
            spacing=spacing,
        )


@device
def earliest(window: Window) -> int:
    """The first step that is still known together with its enclosure."""
    return int(max(window.latest[0] // window.spacing + 1 - len(window.enclosures), 0) * window.spacing)


@kernel
def predict(window: Window, rows: Rows, logs: Floats, reached: Mask) -> bool:
    """Mark the nodes that some process can reach in the next step. Returns whether any can give these `logs`."""
    n, step = rows.n_states, window.latest[0]
    for node in range(len(reached)):
        reached[node] = step < 0 and node < n and window.enclosures[0, node, 1] > 0
    for node in range(0 if step < 0 else len(reached)):
        if window.logs[step % len(window.logs), node] > -np.inf if node < n else reached[node]:
            for entry in range(rows.indptr[node], rows.indptr[node + 1]):
                reached[rows.indices[entry]] |= rows.upper[entry] > 0
    is_possible = False
    for state in range(n):
        is_possible |= reached[state] and logs[state] > -np.inf
    return is_possible


@kernel
def record(window: Window, logs: Floats, reached: Mask) -> None:
    """Write the likelihoods of the latest step."""
    place = window.latest[0] % len(window.logs)
    for state in range(len(logs)):
        window.logs[place, state] = logs[state] if reached[state] else -np.inf
    enclose_likelihoods(window, place, place + 1)


@kernel
def enclose_likelihoods(window: Window, first: int, end: int) -> None:
    """From the logs at these places."""
    for place in range(first, end):
        logs, peak = window.logs[place], -np.inf
        for log in logs:
            peak = max(peak, log + error_of(_LOG_ROUNDINGS) * abs(log)) if log > -np.inf else peak
        for state in range(len(logs)):
            low = high = level = 0.0
            if logs[state] > -np.inf:
                shifted = logs[state] - peak
                error = error_of(_LOG_ROUNDINGS) * abs(logs[state]) + error_of(_SHIFT_ROUNDINGS) * abs(shifted)
                is_lost = not shifted + error > _LEAST_LOG
                most = _LEAST_LOG if is_lost else min(shifted + error, 0.0)
                level = np.floor(most / _LEVEL_LOG)
                rest = most - level * _LEVEL_LOG
                high = np.exp(rest) * (2.0 if is_lost else 1 + error_of(_EXP_ROUNDINGS))  # 2 covers the rest's error
                low = 0.0 if is_lost else np.exp(rest - 2 * error) * (1 - error_of(_EXP_ROUNDINGS)) - UNDERFLOW
            window.likelihoods[place, state, 0], window.likelihoods[place, state, 1] = max(low, 0.0), high
            window.levels[place, state] = level
