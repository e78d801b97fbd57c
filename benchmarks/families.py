"""Generated chains, as a nominal matrix and a question."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

import chainbound as cb

SEED = 2027


class Case(NamedTuple):
    matrix: sparse.csr_array
    goal: np.ndarray
    question: str = "time"
    within: int | None = None
    costs: np.ndarray | None = None

    def chain(self, uncertainty=None):
        return cb.Chain.from_matrix(self.matrix, uncertainty=uncertainty, labels={"goal": self.goal})

    def ask(self, chain):
        if self.question == "time":
            return cb.hitting_time(chain, "goal")
        if self.question == "cost":
            return cb.expected_cost(chain, self.costs, until="goal")
        return cb.hitting_probability(chain, "goal", within=self.within)

    def shuffled(self, rng):
        """The same chain, with its states in a random order."""
        order = rng.permutation(self.matrix.shape[0])
        goal, costs = np.flatnonzero(np.isin(order, self.goal)), None if self.costs is None else self.costs[order]
        return self._replace(matrix=self.matrix[order][:, order], goal=goal, costs=costs)


def stochastic(size, sources, targets, weights, absorbing):
    """Rows in proportion to the weights, except that the `absorbing` states stay."""
    moves = ~np.isin(sources, absorbing)
    entries = np.r_[sources[moves], absorbing].astype(np.int32), np.r_[targets[moves], absorbing].astype(np.int32)
    matrix = sparse.csr_array((np.r_[weights[moves], np.ones(len(absorbing))], entries), shape=(size, size))
    matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return matrix


def random_sparse(rng, size=20_000, within=None, successors=10):
    """Some random successors a state, and one target state in 200."""
    sources, goal = np.repeat(np.arange(size, dtype=np.int32), successors), np.arange(0, size, 200)
    targets, weights = rng.integers(size, size=len(sources), dtype=np.int32), rng.uniform(0.2, 1, len(sources))
    return Case(stochastic(size, sources, targets, weights, goal), goal, "probability" if within else "time", within)


def lattice(rng, shape, moves, goal):
    """A walk on a box. Each of `moves` has a weight, varied by up to 10%; a move out of the box stays put."""
    size = int(np.prod(shape))
    here = np.array(np.unravel_index(np.arange(size), shape))
    targets = []
    for move in moves:
        there = here + np.array(move)[:, None]
        inside = ((there >= 0) & (there < np.array(shape)[:, None])).all(axis=0)
        targets.append(np.ravel_multi_index(np.where(inside, there, here), shape))
    weights = np.repeat(list(moves.values()), size) * rng.uniform(0.9, 1.1, size * len(moves))
    goal = np.flatnonzero(goal(*here))
    return Case(stochastic(size, np.tile(np.arange(size), len(moves)), np.concatenate(targets), weights, goal), goal)


def grid(rng, side=60, dimensions=2, drift=1.0):
    """A walk in a cube, until it meets the border. `drift` weighs the moves forward."""
    axes = np.eye(dimensions, dtype=int)
    moves = {tuple(way * axis): weight for axis in axes for way, weight in ((1, drift), (-1, 1))}
    return lattice(rng, (side,) * dimensions, moves, lambda *here: (np.array(here) % (side - 1) == 0).any(axis=0))


def queues(rng, capacity=20):
    """Three queues in tandem, until the first overflows."""
    moves = {(1, 0, 0): 1, (-1, 1, 0): 1, (0, -1, 1): 1.1, (0, 0, -1): 1.1}
    return lattice(rng, (capacity + 1,) * 3, moves, lambda first, *_: first == capacity)


def birth_death(rng, size=10_000):
    """A population that shrinks on average, until it dies out."""
    return lattice(rng, (size,), {(1,): 1, (-1,): 1.5}, lambda count: count == 0)


def dense(rng, size=300, ends=1):
    sources, targets = np.divmod(np.arange(size * size), size)
    goal = np.arange(ends)
    return Case(stochastic(size, sources, targets, rng.uniform(0.2, 1, size * size), goal), goal)


def acyclic(rng, size=100_000):
    """Ten successors among the next 1,000 states. The last 1,000 absorb, and half of those are the target."""
    sources, ends = np.repeat(np.arange(size), 10), np.arange(size - 1000, size)
    targets = sources + rng.integers(1, 1001, len(sources))
    return Case(stochastic(size, sources, targets, rng.uniform(0.2, 1, len(sources)), ends), ends[::2], "probability")


def path(rng, size=1_000_000):
    """A fair walk on a line, until it meets one end."""
    return lattice(rng, (size,), {(1,): 1, (-1,): 1}, lambda place: (place == 0) | (place == size - 1))


def tiny_components(rng, count=1_000_000):
    """Pairs of states that visit each other, and move on to a later pair."""
    sources, goal = np.arange(2 * count), np.array([2 * count])
    onward = np.minimum(sources + rng.integers(2, 200, 2 * count), goal)
    weights = rng.uniform(0.2, 1, 4 * count)
    return Case(stochastic(2 * count + 1, np.r_[sources, sources], np.r_[sources ^ 1, onward], weights, goal), goal)


def star(rng, size=1_000_000):
    """One state leads to all others, which return to it or hit the target."""
    leaves, hub, goal = np.arange(2, size + 2), np.ones(size, int), np.array([0])
    sources, targets = np.r_[hub, leaves, leaves], np.r_[leaves, hub, 0 * hub]
    return Case(stochastic(size + 2, sources, targets, rng.uniform(0.2, 1, 3 * size), goal), goal)


def clusters(rng, count=100, each=1_000, coupling=1e-9):
    """Random chains that are rarely left, for one another or for the target."""
    size, goal = count * each, np.array([count * each])
    inside, all_states = np.repeat(np.arange(size), 8), np.arange(size)
    sources = np.r_[inside, all_states, all_states]
    targets = np.r_[
        inside // each * each + rng.integers(each, size=len(inside)),
        rng.integers(size, size=size),
        0 * all_states + size,
    ]
    weights = rng.uniform(0.2, 1, len(sources)) * np.repeat([1, coupling, coupling / 10], [len(inside), size, size])
    return Case(stochastic(size + 1, sources, targets, weights, goal), goal)


def ladder(rng, size=1_000_000):
    """Steps to either neighbour, between a trap and a target. With lower bounds of 0, loops can last."""
    return lattice(rng, (size,), {(1,): 1, (-1,): 1}, lambda place: place % (size - 1) == 0)._replace(
        goal=np.array([0]), question="probability"
    )


def race(family, rng, **sizes):
    """The probability of ending in the first half of a family's goal."""
    case = family(rng, **sizes)
    return case._replace(goal=case.goal[: len(case.goal) // 2], question="probability")


FAMILIES = {
    "random sparse": random_sparse,
    "2-D grid": grid,
    "queueing network": queues,
    "birth-death": birth_death,
    "dense": dense,
    "acyclic": acyclic,
    "100-step limit": partial(random_sparse, within=100),
}
TENFOLD = dict(zip(FAMILIES, (200_000, 190, 44, 100_000, 950, 1_000_000, 200_000), strict=True))
"""The size that gives each ten times its usual edges."""
PROBABILITIES = {
    "random sparse": partial(race, random_sparse, size=50_000, successors=5),
    "2-D grid": partial(race, grid, side=110),
    "3-D grid": partial(race, grid, side=25, dimensions=3),
    "queueing network": partial(race, queues, capacity=25),
    "dense": partial(race, dense, size=500, ends=2),
    "30-step limit, random": partial(random_sparse, size=50_000, successors=5, within=30),
    "200-step limit, grid": lambda rng: grid(rng, 150)._replace(question="probability", within=200),
}
"""Probabilities on chains with cycles, and limits that leave no steps to leap over."""
