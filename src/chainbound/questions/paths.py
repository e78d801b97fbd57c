"""Processes whose every step comes from the chain's sets, in any way that their history suggests."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np

from chainbound.arguments.checks import distributions, generator, real_array, whole_number
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
from chainbound.rows.membership import contains, successors
from chainbound.rows.table import Sense
from chainbound.runtime.workers import checkpoint
from chainbound.solve.matrices import extreme_row

History = tuple[Hashable, ...]

_MAX_PATHS, _MAX_DEPTH = 1_000_000, 200


def simulate_process(
    chain: Chain,
    rule: Callable[[Sequence[Hashable]], Any],
    start: Hashable,
    *,
    steps: int,
    until: Any = (),
    seed: Any = 0,
) -> list[Hashable]:
    """The states of one path: `start`, and up to `steps` more. It ends early in a state of `until`.

    `rule` gets the path so far, which it must not change, and returns the next step's distribution, as an
    array or a dict. That must lie in the last state's set; `extreme_row` gives some that do.
    """
    chain.require_rows_in_steps()
    rng, stop, state = generator(seed), chain.mask(until), chain.space.index(start)
    path, accepted = [chain.states[state]], set[tuple[int, int]]()
    for step in range(whole_number(steps, "The number of steps", 0, 1e9)):
        if stop[state]:
            break
        chosen, what = rule(path), f"The rule's row at step {step}"
        row = distributions(
            chain.space.spread(chosen) if isinstance(chosen, dict) else chain.space.in_order(chosen, what), what, 1
        )
        if (key := (state, hash(row.tobytes()))) not in accepted:
            if len(row) != len(chain.states) or not contains(chain.rows, state, row):
                raise InputError(f"{what} is {row}, which is not in the set of {path[-1]!r}. Choose one that is.")
            accepted.add(key)
        cumulative = row.cumsum()
        state = int(cumulative.searchsorted(rng.random() * cumulative[-1], "right"))
        path.append(chain.states[state])
    return path


def path_expectation(
    chain: Chain, function: Callable[[History], float], start: Hashable, *, steps: int
) -> tuple[float, float]:
    """The least and greatest expectation of a function of the path from `start`, over all such processes.

    The function gets the names of `steps` + 1 states. The results are rounded to nearest, not outward.
    """
    chain.require_rows_in_steps()
    first, steps = chain.space.index(start), whole_number(steps, "The number of steps", 0, _MAX_DEPTH)
    onward = cache(lambda state: successors(chain.rows, state).tolist())
    _check_size(onward, first, steps)

    def ends(path: History, state: int) -> Floats:
        if len(path) > steps:
            return real_array(function(path), f"The function of {path}", 0).repeat(2)
        checkpoint("Path %s", path)
        values = np.zeros((2, len(chain.states)))
        for after in onward(state):
            values[:, after] = ends((*path, chain.states[after]), after)
        return np.array(
            [extreme_row(chain.rows, state, each, sense) @ each for sense, each in zip(Sense, values, strict=True)]
        )

    lower, upper = ends((chain.states[first],), first).tolist()
    return lower, upper


def _check_size(onward: Callable[[int], list[int]], start: int, steps: int) -> None:
    counts = {start: 1}
    for step in range(steps):
        before, counts, total = counts, dict[int, int](), 0
        for state, count in before.items():
            total += count * len(onward(state))
            if total > _MAX_PATHS:
                raise InputError(f"There are more than {_MAX_PATHS:,} paths of {step + 1} steps. Take fewer steps.")
            for after in onward(state):
                counts[after] = counts.get(after, 0) + count
