"""RS-probability: the information state without observations, and the cycle that it settles into."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse.csgraph import connected_components

from chainbound.arguments.checks import whole_number
from chainbound.arguments.matrices import Matrix
from chainbound.display import Records, Table, Tabular
from chainbound.errors import InputError
from chainbound.hidden.emissions.base import LogLikelihoods
from chainbound.hidden.filtering.estimation import FilterRun, weight_columns
from chainbound.hidden.filtering.losses import checked_loss, checked_risks, rule_for
from chainbound.hidden.model import HMM, first_state
from chainbound.hidden.recursion.step import advance
from chainbound.hidden.recursion.tables import Lanes, new_scratch
from chainbound.hidden.recursion.weights import as_logs, log_totals, normalise, uninformative
from chainbound.numerics.arrays import Floats, Ints
from chainbound.runtime.workers import checkpoint, run_each

_MAX_STEPS = 1e9
_CHUNK_CELLS = 1 << 16
_FIRST_WINDOW = 256  # steps
_NOISE, _NOISE_A_STEP = 1e-13, 2e-16  # in a weight's log: what rounding alone may do
_ON_CYCLE = 1e-9
_LOG_NEGLIGIBLE = -40.0


@dataclass(frozen=True, eq=False, repr=False)
class Orbit(Tabular):
    """Where RS-probability settles. If no cycle was found, all but `steps` and `reason` are None."""

    steps: int
    """How many steps were searched."""
    period: int | None = None
    transient: int | None = None
    """The step from which the decisions repeat, and the weights stay within 1e-9 of the cycle."""
    cycle: Floats | None = None
    """Period x states, starting in phase with step `transient`."""
    decisions: Ints | None = None
    """The decision at each point of the cycle."""
    reason: str | None = None
    """Why no cycle was found, if none was."""

    def _table(self, brief: bool) -> Table:
        if self.cycle is None:
            return Table(f"No cycle in {self.steps:,} steps. {self.reason}", {})
        columns = {"step": np.arange(len(self.cycle)) + (self.transient or 0), "estimate": self.decisions}
        weights = weight_columns(self.cycle, range(self.cycle.shape[1]))
        return Table(f"A cycle of period {self.period} from step {self.transient}", columns | weights, 1)


class SweepPoint(NamedTuple):
    risk: float
    parameter: Any
    orbit: Orbit


class _Sweep(Records[SweepPoint]):
    def _cells(self, record: Any) -> dict[str, Any]:
        risk, parameter, orbit = record
        swept = {} if self[0].parameter is None else {"parameter": parameter}
        return {"risk": risk, **swept, "transient": orbit.transient, "period": orbit.period}


def rs_operator(weights: ArrayLike, transition: Matrix, *, risk: float, loss: ArrayLike | None = None) -> Floats:
    """One step of RS-probability: the operator F^gamma. At risk 0 it is `weights @ transition`."""
    return np.asarray(rs_trajectory(weights, transition, risk=risk, steps=2, loss=loss).weights[1])


def rs_trajectory(
    initial: ArrayLike, transition: Matrix, *, risk: float, steps: int, loss: ArrayLike | None = None
) -> FilterRun:
    """RS-probability and its decisions at steps 0 to `steps` - 1."""
    return _Trajectory(initial, transition, risk, loss).take(whole_number(steps, "The number of steps", 1, _MAX_STEPS))


def find_orbit(
    initial: ArrayLike, transition: Matrix, *, risk: float, max_steps: int = 1_000_000, loss: ArrayLike | None = None
) -> Orbit:
    """The cycle that RS-probability settles into, if it has by about half of `max_steps`.

    A cycle counts only if, over the whole second half of the steps taken, the decisions repeat and no
    weight moves by more than rounding explains. So a slow drift is not taken for a fixed point.
    """
    ends = [whole_number(max_steps, "max_steps", 1, _MAX_STEPS)]
    while ends[0] > 2 * _FIRST_WINDOW or len(ends) < 2:
        ends.insert(0, ends[0] // 2)
    trajectory = _Trajectory(initial, transition, risk, loss)
    for _ in trajectory.chunks(ends[0]):
        pass
    for end in ends[1:]:
        period, decisions = _period(trajectory, end - trajectory.step)
        if period is not None:
            return _orbit(trajectory, period)
    return Orbit(ends[-1], reason=_reason(trajectory, decisions))


def sweep_orbits(
    initial: ArrayLike,
    transition: Matrix | Callable[[Any], Matrix],
    *,
    risks: ArrayLike,
    parameters: Iterable[Any] | None = None,
    max_steps: int = 1_000_000,
    loss: ArrayLike | None = None,
    executor: Executor | None = None,
) -> Records[SweepPoint]:
    """`find_orbit` for each risk and, if `transition` is a function of a parameter, for each of `parameters`."""
    if callable(transition) != (parameters is not None):
        raise InputError("To sweep a parameter, give its values, and the transition matrix as a function of it.")
    models = [(None, transition)] if parameters is None else [(value, transition(value)) for value in parameters]
    jobs = [(risk, *model) for model in models for risk in checked_risks(risks, 0, 1).ravel().tolist()]
    return _Sweep(
        "Orbits", run_each(partial(_point, initial, max_steps, loss), jobs, size=max_steps, executor=executor)
    )


def _point(initial: ArrayLike, max_steps: int, loss: ArrayLike | None, job: tuple[Any, ...]) -> SweepPoint:
    risk, parameter, matrix = job
    return SweepPoint(risk, parameter, find_orbit(initial, matrix, risk=risk, max_steps=max_steps, loss=loss))


class _Trajectory:
    def __init__(self, initial: ArrayLike, transition: Matrix, risk: float, loss: ArrayLike | None) -> None:
        self._hmm = HMM(initial, transition, LogLikelihoods())
        n = len(self._hmm.states)
        self._rule = rule_for(float(checked_risks(risk, 0)), checked_loss(loss, self._hmm.states), n)
        self.restart()

    def restart(self) -> None:
        self.step, self._state = 0, first_state(self._hmm.initial)[None]

    def chunks(self, steps: int) -> Iterator[tuple[Ints, Floats]]:
        """The next decisions, and the filter's state before each."""
        n, end = self._state.shape[1], self.step + steps
        while self.step < end:
            checkpoint("Step %d", self.step)
            size = min(1 + _CHUNK_CELLS // n, end - self.step)
            lane, results = (
                Lanes(np.array([0]), np.array([size]), self._state, np.zeros(1)),
                (np.empty(size, np.int64), np.empty((size, n))),
            )
            seen, scratch = uninformative(size, n), new_scratch(n, self._rule)
            advance(np.empty(n), self._hmm._forward, self._rule, seen, lane, *results, scratch)
            self.step += size
            yield results

    def closed_classes(self) -> int:
        """How many sets of states that hold weight are never left, and communicate within themselves."""
        edges = self._hmm._matrix > 0
        labels = connected_components(edges, connection="strong")[1]
        sources, targets = (labels[ends] for ends in edges.nonzero())
        return len(np.setdiff1d(labels[as_logs(self._state)[0] > -np.inf], sources[sources != targets]))

    def take(self, steps: int) -> FilterRun:
        decisions, states = map(np.concatenate, zip(*self.chunks(steps), strict=True))
        normalise(states)
        return FilterRun(decisions, states, self._hmm.states)


def _period(trajectory: _Trajectory, window: int) -> tuple[int | None, Ints]:
    """A period that holds through the next `window` steps, if there is one, and their decisions."""
    anchor, returns, taken, done = None, [], [], 0
    for decisions, states in trajectory.chunks(window):
        logs = np.maximum(as_logs(states) - log_totals(states)[:, None], -1e300)
        anchor = logs[0] if anchor is None else anchor
        noise = _NOISE + _NOISE_A_STEP * np.arange(done, done + len(logs))[:, None]
        dying = (anchor < _LOG_NEGLIGIBLE) & (logs <= anchor)
        returns.append(((np.abs(logs - anchor) <= noise) | dying).all(axis=1))
        taken.append(decisions.astype(np.int32))
        done += len(logs)
    returned, decided = np.concatenate(returns), np.concatenate(taken)
    for period in np.flatnonzero(returned[: (window + 1) // 2])[1:50].tolist():
        if returned[::period].all() and np.array_equal(decided[period:], decided[:-period]):
            return int(period), decided
    return None, decided


def _reason(trajectory: _Trajectory, decisions: Ints) -> str:
    """A round of decisions multiplies each closed class's weight by a factor of its own. A cycle needs them equal."""
    if np.ptp(decisions) and (count := trajectory.closed_classes()) > 1:
        return (
            f"The chain has {count} closed classes, between which no weight moves. Their shares repeat only by "
            "coincidence, so more steps are unlikely to help. Start within one class, or allow moves between them."
        )
    return "The weights have not settled. Allow more steps."


def _orbit(trajectory: _Trajectory, period: int) -> Orbit:
    found_at = trajectory.step
    run = trajectory.take(period)
    for divisor in range(1, period):  # a dying oscillation looks periodic at a multiple of the true period
        if period % divisor == 0 and _on_cycle(run.estimates, run.weights, run, np.arange(period) % divisor).all():
            period = divisor
            break
    transient = 0
    trajectory.restart()
    for decisions, states in trajectory.chunks(found_at):
        normalise(states)
        steps = np.arange(trajectory.step - len(states), trajectory.step)
        off = steps[~_on_cycle(decisions, states, run, (steps - found_at) % period)]
        transient = int(off[-1]) + 1 if len(off) else transient
    phases = (np.arange(period) + transient - found_at) % period
    return Orbit(found_at, period, transient, run.weights[phases], run.estimates[phases])


def _on_cycle(decisions: Ints, weights: Floats, cycle: FilterRun, phases: Ints) -> Any:
    return (decisions == cycle.estimates[phases]) & (np.abs(weights - cycle.weights[phases]).max(axis=1) <= _ON_CYCLE)
