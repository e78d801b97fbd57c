"""How often the sets learned from counts hold the whole true matrix, and `confidence_interval` its one number."""

import time
from functools import partial

import numpy as np

import chainbound as cb
from timing import print_header, print_row

STATES, TRIALS = 6, 2000
rng = np.random.default_rng(0)


def fixed_rows(truth, size):
    return rng.multinomial(size // STATES, truth)


def trajectories(truth, size, length):
    hmm = cb.HMM(np.full(STATES, 1 / STATES), truth, np.eye(STATES))
    paths = cb.simulate(hmm, length + 1, sequences=size // length, seed=rng).states.reshape(-1, length + 1)
    return np.bincount((paths[:, :-1] * STATES + paths[:, 1:]).ravel(), minlength=STATES**2).reshape(STATES, STATES)


def coverage(draw, **options):
    covered = 0
    for _ in range(TRIALS):
        truth = (np.eye(STATES) + rng.dirichlet(np.full(STATES, 0.5), STATES)) / 2
        chain = cb.Chain.from_counts(draw(truth), **options)
        covered += ((chain.lower.toarray() <= truth) & (truth <= chain.upper.toarray())).all()
    return f"{covered / TRIALS:.1%}"


def interval_coverage(states, size, trials, **limit):
    """Of one number: the mean time from the first state to the last, or the chance within a limit."""
    covered, start = 0, time.perf_counter()
    for _ in range(trials):
        truth = (np.eye(states) + rng.dirichlet(np.ones(states), states)) / 2
        ask = partial(cb.hitting_probability if limit else cb.hitting_time, target=states - 1, **limit)
        low, high = cb.confidence_interval(ask(cb.Chain.from_counts(rng.multinomial(size, truth))), 0)
        covered += low <= ask(cb.Chain.from_matrix(truth)).estimate[0] <= high
    question, seconds = "Within 5 steps" if limit else "Mean time", (time.perf_counter() - start) / trials
    print_row(question, states, size, trials, f"{covered / trials:.1%}", f"{seconds:.2f}")


print_header("Number", "States", "Counts a row", "Chains", "Coverage", "Seconds each")
for limit in ({}, {"within": 5}):
    interval_coverage(5, 200, 600, **limit)
    interval_coverage(20, 1000, 200, **limit)

print_header("Counts", "Transitions", "Binomial, 95%", "Dirichlet, s = 2")
for size in (60, 6000):
    for name, draw in (
        ("A fixed number from each state", lambda truth, size=size: fixed_rows(truth, size)),
        ("One trajectory", lambda truth, size=size: trajectories(truth, size, size)),
        ("Trajectories of 5 steps", lambda truth, size=size: trajectories(truth, size, 5)),
    ):
        print_row(name, f"{size:,}", coverage(draw), coverage(draw, dirichlet=2))
