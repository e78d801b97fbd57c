"""Bounds on the filter, one observation at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chainbound.analysis.filtering.search import bound_means, decide
from chainbound.analysis.filtering.sweep import Work
from chainbound.analysis.filtering.transitions import least_step
from chainbound.analysis.filtering.values import LARGEST_VALUE, Asked, positions_in
from chainbound.analysis.filtering.window import Window, enclose_likelihoods, predict, record
from chainbound.arguments.alignment import is_pandas
from chainbound.arguments.checks import refuse, whole_number
from chainbound.chain.model import Chain
from chainbound.errors import ImpossibleObservationError, InputError, ToleranceWarning
from chainbound.hidden.filtering.losses import checked_loss
from chainbound.hidden.model import HMM
from chainbound.numerics.arrays import Floats
from chainbound.numerics.kernels import bound, interpreted
from chainbound.questions.bounds import checked_tolerance
from chainbound.runtime.workers import warn
from chainbound.solve.step import Chooser

MAX_LAG = 512
_LONGEST_LAG, _MOST_CELLS = 100_000, 50_000_000  # steps, and steps times states


class BoundsState(NamedTuple):
    """All that a `BoundsFilter` remembers. Step t has the place t modulo the length of the window."""

    steps: int
    log_likelihoods: Floats
    """Latest steps x the chain's states. They are -inf also where no process can be in the state."""
    enclosures: Floats
    """Some of those steps x states x 2: bounds on the probabilities before the observation."""


class BoundsFilter:
    """The bounds of `filter_bounds` for a stream, in constant memory.

    `state` can be read and set, and the stream can be pickled.
    """

    def __init__(
        self,
        hmm: HMM,
        chain: Chain,
        values: Any = None,
        tolerance: float = 1e-6,
        *,
        loss: ArrayLike | None = None,
        max_lag: int = MAX_LAG,
    ) -> None:
        _check_chain(chain)
        n, self._hmm, self._given = len(hmm.states), hmm, (chain, values, tolerance)
        self._in_chain = positions_in(chain.states, hmm.states, "The chain")
        self._in_model = self._in_chain.argsort()
        self._tolerance, self._loss = checked_tolerance(tolerance), checked_loss(loss, hmm.states)
        if self._loss is not None:
            refuse(self._loss, np.abs(self._loss) > LARGEST_VALUE, "The loss", f"Keep it within {LARGEST_VALUE:g}.")
        self._max_lag = whole_number(max_lag, "max_lag", 2, min(_LONGEST_LAG, max(_MOST_CELLS // n, MAX_LAG)))
        named = isinstance(hmm.states, range) or list(hmm.states) == list(chain.states)
        self._asked = Asked(values, chain if named else replace(chain, space=hmm._space), self._in_model)
        self._asks_states = values is None

        self._window, (self._stepper, self._rows, policy) = Window.empty(n, self._max_lag), least_step(chain.rows)
        self._work = Work.of(self._rows, policy, self._window)
        self._logs, reached = np.zeros(n), np.zeros(self._rows.n_nodes, bool)
        self._found, self._predicted = np.zeros((self._asked.n_rows, 2)), np.zeros((2 * n, 2))
        self._predict = bound(predict, self._window, self._rows, self._logs, reached)
        self._record = bound(record, self._window, self._logs, reached)
        self._record_nothing = bound(record, self._window, np.zeros(n), reached)
        rows, scales = self._asked.rows, self._asked.scales
        self._bound_asked = self._searching(bound_means, rows, scales, self._tolerance, self._found)
        self._bound_predicted = self._searching(bound_means, rows[:0], scales[:0], self._tolerance, self._predicted)
        self._error, self._has_warned = 0.0, False
        self.reset()

    def update(self, observation: Any) -> tuple[Any, Any]:
        """Take one observation, or None, and return the lower and the upper bounds.

        An observation that is refused does not count, and the stream can go on.
        """
        emission, (seen, load) = self._hmm.emission, self._loader
        if emission.width != 1 and is_pandas(observation):
            observation = emission.aligned(observation, self._hmm.states, axis=0)
        load(observation, self._steps)
        if not self._observe(seen.logs[seen.rows[0]]):
            raise ImpossibleObservationError(self._steps)
        lower, upper, errors = self._bounds_from(self._search()[None])
        self._error = errors.item()
        if self._error > self._tolerance and not self._has_warned:
            self._has_warned = True
            self._warn(f"at step {self._steps - 1:,}, and perhaps later,", self._error)
        return (lower.item(), upper.item()) if self._asked.is_single else (lower[0], upper[0])

    def reset(self, *, from_any_state: bool = False) -> None:
        """Start a new sequence: from the model's initial distribution, or else from any."""
        initial = self._hmm.initial[self._in_model, None]
        self._window.latest[0], self._window.enclosures[0] = -1, [0.0, 1.0] if from_any_state else initial

    @property
    def chain(self) -> Chain:
        return self._given[0]

    @property
    def error(self) -> float:
        """How far, relatively, the latest bounds may lie outside the exact ones."""
        return self._error

    @property
    def decision(self) -> int:
        """The decision that has the least expected loss now under every process in the set, or -1 if none is proven."""
        if not self._steps:
            raise InputError("There is no observation to decide on. Call update first.")
        found = self._decide()
        return int(found if self._loss is not None or found < 0 else self._in_model[found])

    @property
    def state(self) -> BoundsState:
        logs, enclosures = self._in_use(self._steps)
        return BoundsState(self._steps, logs.copy(), enclosures.copy())

    @state.setter
    def state(self, state: BoundsState) -> None:
        steps = whole_number(state.steps, "The number of steps")
        logs, enclosures = (np.asarray(each, dtype=float) for each in state[1:])
        own_logs, own_enclosures = self._in_use(steps)
        fits = (logs.shape, enclosures.shape) == (own_logs.shape, own_enclosures.shape)
        if not (fits and _is_state(logs, enclosures)):
            raise InputError(
                f"The state does not fit bounds on {len(self._logs):,} states with this lag. Save it again."
            )
        self._window.latest[0], own_logs[:], own_enclosures[:] = steps - 1, logs, enclosures
        enclose_likelihoods(self._window, 0, len(logs))

    def __repr__(self) -> str:
        return f"<BoundsFilter: {len(self._logs):,} states, after {self._steps:,} steps>"

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(BoundsFilter, loss=self._loss, max_lag=self._max_lag)
        return make, (self._hmm, *self._given), (None, {"state": self.state})

    @property
    def _steps(self) -> int:
        return int(self._window.latest.item()) + 1

    @cached_property
    def _loader(self) -> tuple[Any, Callable[[Any, int], None]]:
        return self._hmm.emission.loader(len(self._logs))

    @cached_property
    def _decide(self) -> Callable[[], int]:
        return self._searching(decide, np.zeros((0, 0)) if self._loss is None else self._loss[self._in_model])

    def _observe(self, logs: Floats) -> bool:
        """Take a step's log-likelihoods, unless no process can give them."""
        logs.take(self._in_model, out=self._logs)
        if not self._predict():
            return False
        window, step = self._window, self._steps
        window.latest[0] = step
        if step and step % window.spacing == 0:  # the oldest enclosure gives way to one for this step
            enclosure = window.enclosures[step // window.spacing % len(window.enclosures)]
            enclosure[:] = 0.0, 1.0
            self._record_nothing()
            self._bound_predicted()
            enclosure[:] = np.abs(self._predicted[:, 0]).reshape(-1, 2)
        self._record()
        return True

    def _search(self) -> Floats:
        self._bound_asked()
        return self._found

    def _bounds_from(self, found: Floats) -> tuple[Floats, Floats, Floats]:
        lower, upper, errors = self._asked.bounds(found)
        return (
            (lower[:, self._in_chain], upper[:, self._in_chain], errors)
            if self._asks_states
            else (lower, upper, errors)
        )

    def _searching(self, search: Callable[..., Any], *more: Any) -> Callable[[], Any]:
        arguments = self._stepper, self._rows, self._window, self._work, *more
        if isinstance(self._stepper, Chooser):
            return bound(search, *arguments)
        return partial(np.errstate(all="ignore")(interpreted(search)), *arguments)

    def _in_use(self, steps: int) -> tuple[Floats, Floats]:
        return self._window.logs[:steps], self._window.enclosures[: max(steps - 1, 0) // self._window.spacing + 1]

    def _warn(self, where: str, error: float) -> None:
        warn(
            ToleranceWarning(
                f"The bounds hold, but {where} they may be wider than the tolerance of {self._tolerance:g} allows, "
                f"by a relative {error:.1g}. The filter remembers more than its lag of {self._max_lag:,} steps, or the "
                "means are too sensitive to rounding."
            )
        )


def _check_chain(chain: Any) -> None:
    if not isinstance(chain, Chain):
        raise InputError(
            f"The chain is a {type(chain).__name__}. Give a Chain, such as "
            "Chain.from_matrix(hmm.transition, hmm.states, Relative(0.1))."
        )
    if chain.periods:
        raise InputError("The chain follows a schedule. Give one set of matrices that holds those of every period.")
    chain.require_rows_in_steps()


def _is_state(logs: Floats, enclosures: Floats) -> bool:
    low, high = enclosures[..., 0], enclosures[..., 1]
    are_enclosures = ((low >= 0) & (low <= high) & (high <= 2)).all() and high.any(axis=1).all()
    return bool(are_enclosures and (logs < np.inf).all() and np.isfinite(logs).any(axis=1).all())
