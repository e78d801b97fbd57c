"""Models with actions, and their exact answers from every policy against every extreme row. It shares no solver code.

A model is a list with each state's choices. Amounts are paid for a choice, and along its edges.
"""

from fractions import Fraction
from itertools import product
from math import inf, prod
from typing import NamedTuple

import numpy as np

import chainbound as cb
import oracle


class Choice(NamedTuple):
    name: str
    bounds: dict
    """For each successor, its lower and upper probability."""
    cost: float = 0
    along: dict = {}  # noqa: RUF012

    def vertices(self):
        lower, upper = zip(*self.bounds.values(), strict=True)
        return [{[*self.bounds][at]: p for at, p in row.items()} for row in oracle.interval_vertices(lower, upper)]

    def paid(self, row):
        return Fraction(self.cost) + sum(p * Fraction(self.along.get(y, 0)) for y, p in row.items())


def built(model, states=None):
    """With the reward structure "reward"."""
    listed = [(x, choice) for x, own in enumerate(model) for choice in own]
    lower, upper = np.zeros((2, len(listed), len(model)))
    for at, (_, choice) in enumerate(listed):
        for y, ends in choice.bounds.items():
            lower[at, y], upper[at, y] = ends
    actions = list(dict.fromkeys(choice.name for own in model for choice in own))
    listed = sorted(enumerate(listed), key=lambda each: (each[1][0], actions.index(each[1][1].name)))
    assert [at for at, _ in listed] == list(range(len(listed))), "a state's actions must come in one order"
    pairs = [x for _, (x, _) in listed], [actions.index(choice.name) for _, (_, choice) in listed]
    found = cb.MDP.from_arrays(lower, layout="pairs", upper=upper, pairs=pairs, states=states, actions=actions)
    edges = [(at, y, amount, amount) for at, (_, choice) in listed for y, amount in choice.along.items()]
    edges, costs = np.reshape(edges, (-1, 4)), [[float(choice.cost)] * 2 for _, (_, choice) in listed]
    found.rewards["reward"] = cb.Rewards(
        np.zeros((len(model), 2)), edges[:, :2].astype(int), edges[:, 2:], np.array(costs)
    )
    return found


def totals(matrix, paid, until, must_arrive=False, kept=1):
    values = oracle.totals(matrix, lambda x, _: paid[x], until, kept)
    times = oracle.times(matrix, until) if must_arrive else values
    return [inf if time == inf else value for value, time in zip(values, times, strict=True)]


def ranges_by_policy(model, values_of):
    """For each policy, as positions: the least and the greatest value of each state."""
    found = {}
    for policy in product(*(range(len(own)) for own in model)):
        chosen = [own[at] for own, at in zip(model, policy, strict=True)]
        found[policy] = oracle.extremes(
            [choice.vertices() for choice in chosen],
            lambda matrix, chosen=chosen: values_of(matrix, list(map(Choice.paid, chosen, matrix, strict=True))),
        )
    return found


def best_ends(ranges, aim):
    best = max if aim == "max" else min
    return [[best(values) for values in zip(*(ends[side] for ends in ranges.values()), strict=True)] for side in (0, 1)]


def within(model, final, until, steps, aim, side, policy=None, pays=True):
    """Backward recursion, for the best policy or for a given one with a row of positions for each step."""
    values, best, extreme = list(map(Fraction, final)), max if aim == "max" else min, (min, max)[side]
    for step in reversed(range(steps)):
        offered = model if policy is None else [[own[at]] for own, at in zip(model, policy[step], strict=True)]
        values = [
            values[x]
            if x in until
            else best(extreme(pays * c.paid(row) + oracle.mean(row, values) for row in c.vertices()) for c in own)
            for x, own in enumerate(offered)
        ]
    return values


def random_model(rng, size=5, costs=(0, 0, 1, 3), vanishing=0.6, most_cases=300):
    """State 0 is the goal. Bounds are eighths, and many are 0 or 1, so that ties and loops are common."""
    while True:
        model = [[Choice("a", {0: (1, 1)})]]
        for _ in range(1, size):
            model.append([_random_choice(rng, name, size, costs, vanishing) for name in "abc"[: rng.integers(1, 4)]])
        if prod(sum(len(choice.vertices()) for choice in own) for own in model) <= most_cases:
            return model


def _random_choice(rng, name, size, costs, vanishing):
    successors = rng.choice(size, rng.choice([1, 2, 2, 3]), replace=False).tolist()
    eighths = 1 + rng.multinomial(8 - len(successors), [1 / len(successors)] * len(successors))
    bounds = {y: (p / 8, p / 8) for y, p in zip(successors, eighths.tolist(), strict=True)}
    if len(successors) > 1 and rng.random() < 0.75:
        for y, (p, _) in bounds.items():
            lower = 0 if rng.random() < vanishing else max(p - rng.integers(3) / 8, 1 / 8)
            bounds[y] = lower, min(p + rng.choice([0, 1, 8]) / 8, 1)
    along = {successors[0]: float(rng.choice(costs))} if rng.random() < 0.15 and min(costs) * max(costs) >= 0 else {}
    return Choice(name, bounds, float(rng.choice(costs)), along)
