"""Both cores, hard shapes, and growth in time and memory. Each large chain has a process of its own."""

import time
import tracemalloc
import warnings
from functools import partial

import numpy as np

import chainbound as cb
import families
from families import SEED
from timing import Row, duration, fastest, isolated, peak_bytes, warm

TENTH = cb.Relative(0.1)
SHAPES = {
    "1000 x 1000 grid, precise": (partial(families.grid, side=1000), None),
    "1000 x 1000 grid, within 0.1%": (partial(families.grid, side=1000), cb.Relative(0.001)),
    "1000 x 1000 grid": (partial(families.grid, side=1000), TENTH),
    "1000 x 1000 grid with drift": (partial(families.grid, side=1000, drift=1.5), TENTH),
    "100 x 100 x 100 grid": (partial(families.grid, side=100, dimensions=3), TENTH),
    "a path of a million states": (partial(families.birth_death, size=1_000_000), TENTH),
    "a fair walk on that path, precise": (families.path, None),
    "a million tiny components": (families.tiny_components, TENTH),
    "one state with a million successors": (families.star, TENTH),
    "100 clusters, coupled by 1e-9": (families.clusters, TENTH),
    "a million states, lower bounds 0, random": (
        partial(families.random_sparse, size=1_000_000, successors=3),
        cb.Relative(1),
    ),
    "a million states, lower bounds 0, in a line": (families.ladder, cb.Relative(1)),
    "a million states that may go anywhere": (
        partial(families.random_sparse, size=1_000_000, successors=3),
        cb.Contamination(0.001),
    ),
    "10 million states, random": (partial(families.random_sparse, size=10_000_000, successors=5), TENTH),
}
GROWING = {"random sparse": families.random_sparse, "acyclic": families.acyclic, "birth-death": families.birth_death}


def cores():
    rng = np.random.default_rng(SEED)
    hmm = _hmm(rng, 12)
    seen, lengths = cb.simulate(hmm, 100, sequences=50_000).observations, np.full(50_000, 100)
    chains = [families.random_sparse(rng, 5_000).chain(TENTH) for _ in range(40)]
    for name, call in {
        "`estimate_states`, 50,000 sequences": lambda: cb.estimate_states(hmm, seen, 0.5, lengths=lengths),
        "`smooth`, the same": lambda: cb.smooth(hmm, seen, lengths),
        "`viterbi`, the same": lambda: cb.viterbi(hmm, seen, lengths),
        "`simulate`, the same": lambda: cb.simulate(hmm, 100, sequences=50_000),
        "`risk_cost`, 100,000 paths": lambda: cb.risk_cost(hmm, risk=0.5, steps=100, paths=100_000),
        "`error_distribution`, the same": lambda: cb.error_distribution(hmm, risk=0.5, steps=100, paths=100_000),
        "`answer_each`, 40 chains": lambda: cb.answer_each(partial(cb.hitting_time, target="goal"), chains),
    }.items():
        times = []
        for threads in (1, 2):
            cb.set_threads(threads)
            times.append(warm(call, 2)[0])
        gain = times[0] / times[1]
        yield Row(name, duration(times[1]), f"one core {gain:.2f}x")


def shapes():
    """The peak includes making and building the chain."""
    for name in SHAPES:
        edges, seconds, peak, error = isolated(_solved, name)
        missed = "; **valid, but wider than 1e-9**" * (error > 1e-9)
        yield Row(f"{name}; {edges:,} edges", duration(seconds), note=f"{peak / 1e9:.2f} GB, error {error:.0e}{missed}")


def growth():
    """From 100,000 states or a million steps, to ten times as many."""
    for name, family in GROWING.items():
        ours, memory, product = np.divide(*(_chain_costs(family, size) for size in (1_000_000, 100_000)))
        yield Row(
            f"{name}, 10x the edges",
            f"time {ours:.1f}x, memory {memory:.1f}x",
            f"SciPy's product {product:.1f}x",
        )
    hmm = _hmm(np.random.default_rng(SEED), 4)
    for function in (cb.estimate_states, cb.smooth, cb.viterbi):
        calls = (partial(function, hmm, cb.simulate(hmm, steps).observations) for steps in (10**7, 10**6))
        ours, memory = np.divide(*map(_costs, calls))
        yield Row(f"`{function.__name__}`, 10x the steps", f"time {ours:.1f}x, memory {memory:.1f}x")


def _hmm(rng, n):
    return cb.HMM(np.full(n, 1 / n), (np.eye(n) + rng.dirichlet(np.ones(n), n)) / 2, rng.dirichlet(np.ones(8), n))


def _solved(name):
    family, uncertainty = SHAPES[name]
    for small in (families.grid, partial(families.clusters, count=5), partial(families.ladder, size=50)):
        case = small(np.random.default_rng(0))
        case.ask(case.chain(cb.Relative(1) if case.question == "probability" else TENTH))  # loads the compiled code
    case = family(np.random.default_rng(SEED))
    chain, edges, case = case.chain(uncertainty), case.matrix.nnz, case._replace(matrix=None)
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=cb.ToleranceWarning):
        error = case.ask(chain).error
    return edges, time.perf_counter() - start, peak_bytes(), error


def _chain_costs(family, size):
    case, values = family(np.random.default_rng(SEED), size), np.ones(size)
    return *_costs(partial(case.ask, case.chain(TENTH))), fastest(lambda: case.matrix @ values)[0]


def _costs(call):
    """Seconds, and the most bytes allocated at once."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return fastest(call, 2)[0], peak
