"""How often each thing that claims 95% holds the truth, on simulated data.

Usage: python benchmarks/confidence.py [intervals | sets | widening | rates | steps] ...
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
from scipy.linalg import expm

import chainbound as cb
from timing import print_header, print_row

rng = np.random.default_rng(0)


def share(trials, holds):
    return f"{sum(bool(holds()) for _ in range(trials)) / trials:.1%}"


def lazy_matrix(size, concentration=1.0):
    return (np.eye(size) + rng.dirichlet(np.full(size, concentration), size)) / 2


def ladder(size, up, down=0.0):
    """Each state leads only to its neighbours, and the last absorbs."""
    matrix = np.diag(np.full(size - 1, up), 1) + np.diag(np.r_[np.full(size - 2, down), 0], -1)
    return matrix + np.diag(1 - matrix.sum(axis=1))


def repairable():
    return np.array([[0.98, 0.02, 0], [0.3, 0.68, 0.02], [0.2, 0, 0.8]])


def ratings():
    return cb.read_chain(cb.example_path("ratings_2000.csv"), absorbing="D").estimate.toarray()


def intervals():
    """Of one number. The last state is the target, and the designs marked so have only their true moves allowed."""
    time, soon = cb.hitting_time, partial(cb.hitting_probability, within=5)

    def cost(chain, target):
        return cb.expected_cost(chain, {1: 3}, target, 10, 0.03, transition_cost={(0, 1): 20, (2, 0): -5})

    print_header("Design", "Counts a row", "Runs", "Coverage")
    for title, truth_of, size, ask, start, is_told, runs in (
        ("5 random states, mean time", partial(lazy_matrix, 5), 200, time, 0, False, 1000),
        ("5 random states, mean time", partial(lazy_matrix, 5), 10, time, 0, False, 1000),
        ("20 random states, within 5", partial(lazy_matrix, 20), 1000, soon, 0, False, 1000),
        ("20 random states, within 5", partial(lazy_matrix, 20), 20, soon, 0, False, 1000),
        ("5 random states, costs on transitions", partial(lazy_matrix, 5), 50, cost, 0, False, 1000),
        ("Ratings, a portfolio within 5", ratings, 100, soon, {2: 6, 3: 4}, False, 1000),
        ("Ratings, mean time", ratings, 100, time, 3, False, 1000),
        ("One rare move, 2 expected", partial(ladder, 2, 0.02), 100, soon, 0, False, 1000),
        ("One move of chance 0.5", partial(ladder, 2, 0.5), 3, soon, 0, False, 1000),
        ("Two rare moves in turn, allowed", partial(ladder, 3, 0.02), 50, soon, 0, True, 1000),
        ("Four rare moves in turn, allowed", partial(ladder, 5, 0.04), 50, soon, 0, True, 1000),
        ("A walk on 8 states, mean time, allowed", partial(ladder, 8, 0.2, 0.3), 20, time, 0, True, 1000),
        ("5 random states, long run", partial(lazy_matrix, 5), 200, cb.long_run, 0, False, 1000),
        ("5 random states, long run", partial(lazy_matrix, 5), 10, cb.long_run, 0, False, 1000),
        ("Two rare failures and repair, long run", repairable, 100, cb.long_run, 0, False, 1000),
        ("Two rare failures and repair, long run, allowed", repairable, 50, cb.long_run, 0, True, 1000),
    ):

        def holds(truth_of=truth_of, size=size, ask=ask, start=start, is_told=is_told):
            truth = truth_of()
            chain = cb.Chain.from_counts(rng.multinomial(size, truth), allowed=truth if is_told else None)
            low, high = cb.confidence_interval(ask(chain, len(truth) - 1), start)
            exposures = start if isinstance(start, dict) else {start: 1}
            values = ask(cb.Chain.from_matrix(truth), len(truth) - 1).estimate
            return low <= np.average(values[list(exposures)], weights=list(exposures.values())) <= high

        print_row(title, f"{size:,}", f"{runs:,}", share(runs, holds))


def walks(rows_at, units, steps, size):
    """Units x (steps + 1) states. `rows_at(step, previous, present)` gives each unit's next distribution."""
    paths = [*[rng.integers(size, size=units)] * 2]
    for step in range(steps):
        cumulative = rows_at(step, *paths[-2:]).cumsum(axis=1)
        paths.append((cumulative[:, :-1] < rng.random((units, 1))).sum(axis=1))
    return np.transpose(paths[1:])


def sets():
    """Whether the intervals from counts hold the whole matrix."""

    def from_walks(length, truth, size):
        return cb.count_transitions(walks(lambda _, __, now: truth[now], size // length, length, 6))

    def from_rows(truth, size):
        return rng.multinomial(size // 6, truth), range(6)

    def holds(draw, size, **options):
        counts, states = draw(truth := lazy_matrix(6, 0.5), size)
        chain, own = cb.Chain.from_counts(counts, **options), truth[np.ix_(states, states)]
        return ((chain.lower.toarray() <= own) & (own <= chain.upper.toarray())).all()

    print_header("Counts", "Transitions", "Binomial, 95%", "Dirichlet, s = 2")
    for size in (60, 6000):
        for name, draw in (
            ("A fixed number from each state", from_rows),
            ("Walks of 60 steps", partial(from_walks, 60)),
        ):
            found = (share(1000, partial(holds, draw, size, **options)) for options in ({}, {"dirichlet": 2}))
            print_row(name, f"{size:,}", *found)


def widening():
    """Whether the bounds hold every true chance of a hit, from each start within each number of steps."""
    print_header("Histories", "Units", "Steps", "Runs", "Widened", "The bounds hold", "With `--assume markov`")
    for title, memory, drift, size, units, steps in (
        ("Plain", 0, 0, 4, 30, 6),
        ("Plain", 0, 0, 4, 100, 6),
        ("Plain", 0, 0, 4, 3000, 6),
        ("Plain, 8 states with rare moves", 0, 0, 8, 300, 30),
        ("Plain, 8 states with rare moves", 0, 0, 8, 5000, 10),
        ("Weak memory", 0.3, 0, 4, 3000, 6),
        ("Memory", 1, 0, 4, 100, 6),
        ("Memory", 1, 0, 4, 3000, 6),
        ("Weak drift", 0, 0.3, 4, 3000, 6),
        ("Drift", 0, 1, 4, 100, 6),
        ("Drift", 0, 1, 4, 3000, 6),
        ("Memory and drift", 1, 1, 4, 3000, 6),
    ):
        found = [
            _one_panel(memory, drift, size, units, steps)
            for _ in range(2000 if units <= 100 else 400 if memory or drift else 1000)
        ]
        print_row(title, f"{units:,}", steps, f"{len(found):,}", *(f"{each:.1%}" for each in np.mean(found, axis=0)))


def _one_panel(memory, drift, size, units, steps):
    """Each move's weight is multiplied by a lognormal factor for the previous state, and one for the step."""
    base = lazy_matrix(size, 1.0 if size < 8 else 0.15) * np.r_[np.ones(size - 1), 0.3]
    factors = memory * rng.normal(size=(1, size, size, size)) + drift * rng.normal(size=(steps, 1, size, size))
    rows = base * np.exp(factors / 2)  # step x previous x present x next
    rows[:, :, -1] = np.eye(size)[-1]
    rows /= rows.sum(axis=3, keepdims=True)
    paths = walks(lambda step, before, now: rows[step, before, now], units, steps, size - 1)
    panel = pl.DataFrame({f"t{step + 1}": [f"s{state}" for state in column] for step, column in enumerate(paths.T)})
    pairs, truth = np.eye(size)[:, :, None] * np.eye(size)[:, None], []
    for step in range(steps):
        pairs = np.einsum("sab,abc->sbc", pairs, rows[step])
        truth.append(pairs[:, :, -1].sum(axis=1))
    if (paths != size - 1).all():
        return _one_panel(memory, drift, size, units, steps)

    def holds(chain):
        curve = cb.hitting_curve(chain, f"s{size - 1}", steps=steps)
        own = np.array(truth)[:, [int(name[1:]) for name in chain.states]]
        return ((curve.lower[1:] <= own + 1e-12) & (own <= curve.upper[1:] + 1e-12)).all()

    chain, plain = (cb.read_chain(panel, absorbing=f"s{size - 1}", assume=assume) for assume in (None, "markov"))
    return bool(chain.widened), holds(chain), holds(plain)


ILLNESS = np.array([[-0.17, 0.13, 0, 0.04], [0.22, -0.6, 0.34, 0.04], [0, 0.13, -0.44, 0.31], [0, 0, 0, 0]])


def changes(units, years):
    """A log of every change under ILLNESS, whose last state is death."""
    for unit in range(units):
        time, state = 0.0, unit % 3
        while time < years:
            yield unit, time, state
            rates = np.maximum(ILLNESS[state], 0)
            if not rates.any():
                break
            time, state = time + rng.exponential(1 / rates.sum()), int(rng.choice(4, p=rates / rates.sum()))


def visits(units, years):
    """The same, seen about once a year, and at death."""
    by_unit = {}
    for unit, time, state in changes(units, years):
        by_unit.setdefault(unit, []).append((time, state))
    for unit, history in by_unit.items():
        times, states = np.transpose(history)
        end = times[-1] if states[-1] == 3 else years
        for time in np.r_[0, rng.uniform(0.3, 1.7, 4 * years).cumsum()]:
            if time < end:
                yield unit, time, int(states[times.searchsorted(time, "right") - 1])
        if states[-1] == 3:
            yield unit, end, 3


def rates():
    """Whether the bounds hold all true rates, in histories of eight years."""

    def holds(log_of, units, **options):
        log = pl.DataFrame(list(log_of(units, 8)), ["id", "time", "state"], orient="row")
        chain, truth = cb.read_chain(log, **options), np.maximum(ILLNESS, 0)
        return ((chain.lower.toarray() <= truth) & (truth <= chain.upper.toarray())).all()

    print_header("Log", "Units", "Runs", "All rates held")
    for title, log_of, runs, options in (
        ("Changes", changes, 400, {"kind": "rates", "watched_to": 8, "absorbing": "3"}),
        ("Visits, the true jumps allowed", visits, 200, {"kind": "visits", "exact": "3", "allowed": ILLNESS}),
        ("Visits, all jumps allowed", visits, 200, {"kind": "visits", "exact": "3"}),
    ):
        for units in (15, 200):
            print_row(title, units, runs, share(runs, partial(holds, log_of, units, **options)))


def steps():
    """Whether the bounds of `with_step(1 / 12)` hold the whole monthly matrix, from yearly counts."""

    def holds(size):
        chain = cb.Chain.from_counts(rng.multinomial(size, expm(ILLNESS).clip(0)), absorbing=3)
        try:
            monthly, truth = chain.with_step(1 / 12), expm(ILLNESS / 12)
        except cb.InputError:
            return np.nan
        return ((monthly.lower.toarray() <= truth + 1e-12) & (truth <= monthly.upper.toarray() + 1e-12)).all()

    print_header("Counts a row", "Refused", "Held, of the others")
    for size in (20, 100, 2000):
        found = np.array([holds(size) for _ in range(200)], float)
        print_row(f"{size:,}", f"{np.isnan(found).mean():.1%}", f"{np.nanmean(found):.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cb.ToleranceWarning)
    for name in sys.argv[1:] or ("intervals", "sets", "widening", "rates", "steps"):
        globals()[name]()
        print()
