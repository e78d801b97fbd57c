"""The proof: one backward recursion that places the least mean of some values between two trial numbers.

By the generalised Bayes rule, the least of E[f(X_t) | y_0..y_t] is at least m exactly if p_0 . g_0 >= 0, where
g_t = q_t (f - m) and g_s = q_s T g_(s+1), and T takes each row's least expectation. A process under which the
observations are impossible gives 0, and so decides nothing.

The step's low column is rounded down and takes the lower trial. Its high column is rounded up and takes the higher one.
"""

from typing import NamedTuple

import numpy as np

from chainbound.analysis.filtering.window import LEVEL, Window, earliest
from chainbound.numerics.arrays import Floats, unshared
from chainbound.numerics.exact import two_sum
from chainbound.numerics.kernels import device
from chainbound.numerics.pairs import both, by_sign, high_of, low_of, moved_apart, pair, pair_at, put_pair
from chainbound.numerics.rounding import UNDERFLOW, beyond, error_of
from chainbound.rows.table import Rows
from chainbound.solve.horizon.driver import Stepper, step_of
from chainbound.solve.policy import Policy

_POWERS = LEVEL ** np.arange(8)  # all that doubles hold
_SPAN = 1.0  # rows whose largest terms are so many levels apart still share a step
_MOST_KEPT_MASSES = 1 << 18
_SHARP = 1 / 8  # heuristic: a proposal is worth trying once its spread is this share of the change
ONE_PROOF, BOTH_PROOFS, SHARP_PROPOSAL = 1, 2, 3


class Work(NamedTuple):
    """Room for a sweep. `values` is the input."""

    values: Floats
    weighed: Floats
    """States x 2: g."""
    weighed_levels: Floats
    """They are inf where both columns are 0."""
    stepped: Floats
    """States x 2: g before its likelihoods."""
    stepped_levels: Floats
    """For each node."""
    later: Floats
    """Nodes x 2: what the step takes."""
    now: Floats
    """Nodes x 2: what it gives."""
    policy: Policy
    """The step's own."""
    earlier: Policy
    """A row for each place in the window and each end, as far as there is room: the members last chosen there."""

    @classmethod
    def of(cls, rows: Rows, policy: Policy, window: Window) -> Work:
        states, nodes = rows.n_states, rows.n_nodes
        kept = 0 if rows.is_precise() else min(2 * len(window.logs), _MOST_KEPT_MASSES // len(policy.masses))
        return cls(
            values=unshared(states, fill=0),
            weighed=unshared((states, 2), fill=0),
            weighed_levels=unshared(states, fill=0),
            stepped=unshared((states, 2), fill=0),
            stepped_levels=unshared(nodes, fill=0),
            later=unshared((nodes, 2), fill=0),
            now=unshared((nodes, 2), fill=0),
            policy=policy,
            earlier=Policy(masses=np.tile(policy.masses, (kept, 1)), marks=np.tile(policy.marks, (kept, 1))),
        )


class Trial(NamedTuple):
    low: float
    high: float
    proofs: int
    """How many of the two claims end the sweep once they are proven. A sharp proposal ends it too."""
    scale: float
    """Proposals are sharp relative to their own size, or to this if it is larger."""
    end: int
    """0 or 1. Sweeps for the same end mostly choose the same members."""


class Verdict(NamedTuple):
    is_above: bool
    """Proven: no process has a mean below the low trial."""
    is_below: bool
    """Proven: some process has a mean below the high trial."""
    least: float
    """Proposed by Newton's method, for the worst distribution where the sweep stopped. It is -inf if there is none."""
    most: float
    """The same for the best distribution, or inf."""
    has_ended: bool
    """Whether the sweep went through the whole window."""


@device
def sweep(stepper: Stepper, rows: Rows, window: Window, work: Work, trial: Trial) -> Verdict:
    """Go back from the latest step, until whatever came before no longer matters."""
    for state in range(rows.n_states):
        for column in range(2):
            nearest, lost = two_sum(work.values[state], -(trial.high if column else trial.low))
            work.stepped[state, column] = beyond(nearest, lost, 2.0 * column - 1)
        work.stepped_levels[state] = 0.0
    step, first, is_above, is_below = window.latest[0], earliest(window), False, False
    place, since = step % len(window.logs), step % window.spacing
    while True:
        _weigh(window, place, work)
        found = _from_any_state(work, trial)
        is_above, is_below = is_above or found.is_above, is_below or found.is_below
        if since == 0:
            found = _from_enclosure(work, trial, window.enclosures[place // window.spacing])
            is_above, is_below = is_above or found.is_above, is_below or found.is_below
        centre, spread = found.least / 2 + found.most / 2, found.most - found.least
        is_sharp = (
            spread < _SHARP * min(abs(centre - trial.low), max(abs(centre), trial.scale)) if spread < np.inf else False
        )
        if step == first or int(is_above) + int(is_below) >= trial.proofs or (is_sharp and trial.low < trial.high):
            return Verdict(is_above, is_below, found.least, found.most, step == first)
        step, place, since = step - 1, (place or len(window.logs)) - 1, (since or window.spacing) - 1
        masses, marks = work.earlier
        kept = (2 * place + trial.end) % max(len(masses), 1)
        if len(masses):
            _copy(Policy(masses[kept], marks[kept]), work.policy)
        _step_back(stepper, rows, window.logs[place], work)
        if len(masses):
            _copy(work.policy, Policy(masses[kept], marks[kept]))


@device
def _copy(source: Policy, target: Policy) -> None:
    for entry in range(len(source.masses)):
        target.masses[entry] = source.masses[entry]
    for entry in range(len(source.marks)):
        target.marks[entry] = source.marks[entry]


@device
def _weigh(window: Window, place: int, work: Work) -> None:
    """Multiply by the likelihoods, and move each state to the level at which its larger column is from LEVEL to 1."""
    for state in range(len(work.values)):
        least, most = both(window.likelihoods[place, state, 0]), both(window.likelihoods[place, state, 1])
        ends = _times(pair_at(work.stepped, state), least, most)
        level = work.stepped_levels[state] + window.levels[place, state]
        size = max(abs(low_of(ends)), abs(high_of(ends)))
        while 0 < size < LEVEL:
            ends, size, level = ends * both(1 / LEVEL), size / LEVEL, level + 1
        while size > 1:
            ends, size, level = _lowered(ends, 1.0), size * LEVEL, level - 1
        put_pair(work.weighed, state, ends)
        work.weighed_levels[state] = level if size else np.inf


@device
def _step_back(stepper: Stepper, rows: Rows, logs: Floats, work: Work) -> None:
    """Apply T. The step knows no levels, so it is taken once for each group of rows whose largest terms are alike."""
    n, level = rows.n_states, _find_levels(rows, logs, work)
    while level < np.inf:
        for state in range(n):
            down = work.weighed_levels[state] - level  # negative only where no row of the group leads
            ends = pair_at(work.weighed, state)
            put_pair(work.later, state, _lowered(ends, down) if down > 0 else ends * both(1.0 * (down == 0)))
        step_of(stepper, work.later, work.now)
        following = np.inf
        for state in range(n):
            own = work.stepped_levels[state]
            if level <= own <= level + _SPAN:
                put_pair(work.stepped, state, pair_at(work.now, state))
                work.stepped_levels[state] = level
            elif level < own < following:
                following = own
        level = following


@device
def _find_levels(rows: Rows, logs: Floats, work: Work) -> float:
    """Give each row that `logs` allow the level of its largest term, or all one that is near. Returns the first."""
    n, top, bottom = rows.n_states, np.inf, -np.inf
    for state in range(n):
        level = work.weighed_levels[state]
        top, bottom = min(top, level), max(bottom, level) if level < np.inf else bottom
        put_pair(work.stepped, state, both(0.0))
    if bottom <= top + _SPAN:
        for state in range(n):
            work.stepped_levels[state] = top
        return top
    top = np.inf
    for node in range(len(rows.indptr) - 2, -1, -1):
        level = np.inf
        if node >= n or logs[node] > -np.inf:
            for entry in range(rows.indptr[node], rows.indptr[node + 1]):
                successor = rows.indices[entry]
                own = work.weighed_levels[successor] if successor < n else work.stepped_levels[successor]
                level = min(level, own) if rows.upper[entry] > 0 else level
        work.stepped_levels[node], top = level, min(top, level) if node < n else top
    return top


@device
def _from_any_state(work: Work, trial: Trial) -> Verdict:
    """What holds whatever the distribution at this step is. Some process reaches each state whose g is not 0."""
    is_above, is_nowhere_above, is_somewhere_below, least, most = True, True, False, np.inf, -np.inf
    for state in range(len(work.values)):
        low, high = work.weighed[state, 0], work.weighed[state, 1]
        is_above &= low >= 0
        is_nowhere_above &= high <= 0
        is_somewhere_below |= high < 0
        if low > high:
            root = _secant(low, high, trial)
            least, most = min(least, root), max(most, root)
        elif low or high:
            least, most = -np.inf, np.inf
    if least > most:  # g is 0 throughout
        least, most = -np.inf, np.inf
    return Verdict(is_above, is_nowhere_above and is_somewhere_below, least, most, False)


@device
def _from_enclosure(work: Work, trial: Trial, enclosure: Floats) -> Verdict:
    """What holds for all weights within the enclosure."""
    top = np.inf
    for level in work.weighed_levels:
        top = min(top, level)
    totals, magnitudes, crossed = both(0.0), both(0.0), both(0.0)  # `crossed` has each column under the other's weights
    for state in range(len(work.values)):
        if work.weighed_levels[state] < np.inf:
            ends, down = pair_at(work.weighed, state), work.weighed_levels[state] - top
            weights = _outward_factors(ends, both(enclosure[state, 0]), both(enclosure[state, 1]))
            terms = _lowered(_times(ends, weights, weights), down)
            totals, magnitudes = totals + terms, magnitudes + abs(terms)
            crossed = crossed + _lowered(ends * pair(high_of(weights), low_of(weights)), down)
    sums = moved_apart(totals, both(error_of(len(work.values))) * magnitudes)  # a rounding for each term
    least = _secant(low_of(totals), high_of(crossed), trial) if low_of(totals) > high_of(crossed) else -np.inf
    most = _secant(low_of(crossed), high_of(totals), trial) if low_of(crossed) > high_of(totals) else np.inf
    return Verdict(low_of(sums) >= 0, high_of(sums) < 0, least, most, False)


@device
def _secant(low: float, high: float, trial: Trial) -> float:
    """Both columns follow one process, under which g is linear in m. So this is that process's mean."""
    rate = 1 / (low - high)
    return (low * rate) * trial.high - (high * rate) * trial.low


@device
def _lowered(ends: Floats, levels: float) -> Floats:
    """A low and a high value times LEVEL^levels, rounded outward."""
    factor = _POWERS[int(min(levels, len(_POWERS) - 1))]
    return _times(ends, both(factor if levels < len(_POWERS) else 0.0), both(factor))


@device
def _times(ends: Floats, least: Floats, most: Floats) -> Floats:
    """A low and a high value times any factors from `least` to `most`, which are not negative. Neither changes sign."""
    factors, zero = _outward_factors(ends, least, most), both(0.0)
    products = ends * factors
    errors = both(error_of(1)) * abs(products) + both(UNDERFLOW)
    products = moved_apart(products, by_sign(zero - abs(ends), by_sign(zero - factors, errors, zero), zero))
    return by_sign(ends, by_sign(products, products, zero), by_sign(products, zero, products))


@device
def _outward_factors(ends: Floats, least: Floats, most: Floats) -> Floats:
    """Those that make the low value least, and the high one greatest."""
    return by_sign(pair(1.0, -1.0) * ends, most, least)
