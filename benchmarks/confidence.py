"""How often the sets learned from counts hold the whole true matrix."""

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


print_header("Counts", "Transitions", "Binomial, 95%", "Dirichlet, s = 2")
for size in (60, 6000):
    for name, draw in (
        ("A fixed number from each state", lambda truth, size=size: fixed_rows(truth, size)),
        ("One trajectory", lambda truth, size=size: trajectories(truth, size, size)),
        ("Trajectories of 5 steps", lambda truth, size=size: trajectories(truth, size, 5)),
    ):
        print_row(name, f"{size:,}", coverage(draw), coverage(draw, dirichlet=2))
