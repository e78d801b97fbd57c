"""Many steps: on one thread or several, between checkpoints, and no further than the values change."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import interpreted, kernel, kernel_method
from chainbound.numerics.rounding import UNDERFLOW, UNIT
from chainbound.rows.table import Rows
from chainbound.runtime.workers import checkpoint, run_each, spans
from chainbound.solve.equation import Equation
from chainbound.solve.horizon.slices import Slices
from chainbound.solve.matrices import best_member
from chainbound.solve.policy import first_policy
from chainbound.solve.step import Chooser, in_order

_WORK_AN_EDGE = 6  # in multiplications, which gives each thread at least half a million edges
_EDGES_BETWEEN_CHECKPOINTS = 10_000_000
_MOST_RECORDED = 1 << 20  # values at a time

step_of = kernel_method("step")


class Stepper(Protocol):
    def step(self, values: Floats, ahead: Floats) -> float:
        """As `Chooser.step`."""


class Progress(NamedTuple):
    values: Floats
    """The states' values after each of the latest steps, or if steps are not recorded after the last."""
    done: int
    error: float
    """On a vector: the relative errors of all steps so far, added up."""


def stepper_for(equation: Equation, sense: int, values: Floats, is_compensated: bool) -> Stepper:
    """For steps from these values: packed if the rows allow it, and shared among threads if that pays."""
    rows, (helpers, states) = equation.rows, in_order(equation)
    part_of: Callable[[Ints], Stepper]
    if rows.is_precise() and values.ndim == 1 and not (len(helpers) or is_compensated):
        part_of = partial(Slices.of, equation, values)
    else:
        part_of = partial(Chooser.of, equation, sense, policy=first_policy(rows), is_compensated=is_compensated)
    parts = [states[first:last] for first, last in spans(len(states), _WORK_AN_EDGE * len(rows.indices))]
    if len(parts) == 1 and not equation.oracles:
        return part_of(np.append(helpers, states))
    members: list[Stepper] = run_each(part_of, parts, size=len(rows.indices))
    oracles = [Asker(equation, sense)] if equation.oracles else []
    return _Team([oracles, *([[part_of(helpers)]] if len(helpers) else []), members], len(rows.indices))


def run_by[Loop: Callable[..., Any]](stepper: Stepper, loop: Loop) -> Loop:
    """A kernel that takes this stepper's steps. Threads are started from plain Python."""
    return interpreted(loop) if isinstance(stepper, _Team) else loop


def steps_between_checkpoints(rows: Rows) -> int:
    return 1 + _EDGES_BETWEEN_CHECKPOINTS // len(rows.indices)


def take_steps(
    stepper: Stepper,
    rows: Rows,
    values: Floats,
    steps: int,
    *,
    error: float = 0.0,
    record: bool = False,
    pauses: Sequence[int] = (),
) -> Iterator[Progress]:
    """From the states' values, some steps at a time, and stopping at each of the `pauses`.

    `error` is one step's relative one. Once the values come round again, whole rounds are passed over.
    """
    values = np.concatenate([values, np.zeros((rows.n_nodes - rows.n_states, *values.shape[1:]))])
    ahead, states = values.copy(), values[: rows.n_states]
    advance = run_by(stepper, _advance)
    most = min(steps_between_checkpoints(rows), 1 + (_MOST_RECORDED // states.size if record else steps))
    now = seen = Progress(values=states[None, :0], done=0, error=0.0)
    while now.done < steps:
        checkpoint("Step %d of %d", now.done, steps)
        asked = min(
            most, next((at for at in pauses if at > now.done), steps) - now.done, 64 + now.done if record else most
        )
        history = np.empty((asked * record, *states.shape))
        taken, added, last = advance(stepper, values, ahead, asked, history)
        now = Progress(history if record else states[None].copy(), now.done + taken, now.error + taken * error + added)
        yield now
        if taken < asked:  # the next step changed nothing
            seen = now._replace(done=now.done - 1, error=now.error - error - last)
        if not record and np.array_equal(now.values, seen.values):
            rounds = (steps - now.done) // (now.done - seen.done)
            each = error + last if taken < asked else now.error - seen.error
            now = now._replace(done=now.done + rounds * (now.done - seen.done), error=now.error + rounds * each)
            yield now
        if now.done >= 2 * seen.done:  # Brent's way to find a cycle
            seen = now


@kernel
def _advance(stepper: Stepper, values: Floats, ahead: Floats, steps: int, history: Floats) -> tuple[int, float, float]:
    """Returns how many steps changed the values, and the optimisers' error: in all steps, and in the last."""
    total = error = 0.0
    for step in range(steps):
        error = step_of(stepper, values, ahead)
        total, changed = total + error, _copy(ahead, values)
        if len(history):
            _copy(values, history[step])
        elif not changed:
            return step, total, error
    return steps, total, error


@kernel
def _copy(source: Floats, target: Floats) -> bool:
    """Returns whether that changed the target."""
    changed, old, new = False, target.flat, source.flat
    for i in range(target.size):
        changed |= old[i] != new[i]
        old[i] = new[i]
    return changed


class _Team(NamedTuple):
    """Steppers in turns. Those of one turn work side by side."""

    turns: list[Sequence[Stepper]]
    edges: int

    def step(self, values: Floats, ahead: Floats) -> float:
        errors = (run_each(lambda member: member.step(values, ahead), turn, size=self.edges) for turn in self.turns)
        return sum(max(each, default=0.0) for each in errors)


class Asker(NamedTuple):
    """Takes the step on a vector for the nodes with an oracle, in fractions. Those lead only to states."""

    equation: Equation
    sense: int

    def step(self, values: Floats, ahead: Floats) -> float:
        for node, oracle in self.equation.oracles.items():
            terms = zip(best_member(oracle, self.sense * values), values[oracle.successors].tolist(), strict=True)
            mean = sum(mass * Fraction(value) for mass, value in terms)
            ahead[node] = mean if mean in (0, 1) else min(max(float(mean), UNDERFLOW), 1 - UNIT)
            if node >= self.equation.rows.n_states:
                values[node] = ahead[node]
        return 0.0
