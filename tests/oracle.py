"""Exact answers in fractions, by trying every extreme matrix. Shares no code with the solver.

A row is a dict from successor to probability, and a row set is the list of its vertices.
"""

from fractions import Fraction
from itertools import permutations, product
from math import inf


def interval_vertices(lower, upper):
    """The vertices of {lower <= p <= upper, sum(p) = 1}."""
    lower, upper = [Fraction(x) for x in lower], [Fraction(x) for x in upper]
    found = set()
    for order in permutations(y for y in range(len(lower)) if lower[y] < upper[y]):
        row, rest = list(lower), 1 - sum(lower)
        for y in order:
            row[y] += min(rest, upper[y] - lower[y])
            rest -= row[y] - lower[y]
        found.add(tuple(row))
    return [{y: p for y, p in enumerate(row) if p} for row in sorted(found)]


def reaching(matrix, goal, through):
    found = set(goal)
    while more := {x for x in through if x not in found and found & matrix[x].keys()}:
        found |= more
    return found


def solve(matrix, unknown, constant):
    """v = constant + matrix v on the states `unknown`, with v = 0 elsewhere."""
    rows = [[Fraction(x == y) - matrix[x].get(y, 0) for y in unknown] + [Fraction(constant[x])] for x in unknown]
    for i, pivot in enumerate(rows):
        pivot[:] = [value / pivot[i] for value in pivot]
        for row in rows:
            if row is not pivot and row[i]:
                row[:] = [value - row[i] * above for value, above in zip(row, pivot, strict=True)]
    return {x: row[-1] for x, row in zip(unknown, rows, strict=True)}


def probabilities(matrix, target, avoid=()):
    states = range(len(matrix))
    unknown = sorted(reaching(matrix, target, set(states) - set(avoid)) - set(target))
    solved = solve(matrix, unknown, {x: sum(matrix[x].get(y, 0) for y in target) for x in unknown})
    return [1 if x in target else solved.get(x, 0) for x in states]


def times(matrix, target):
    others = set(range(len(matrix))) - set(target)
    may_miss = reaching(matrix, others - reaching(matrix, target, others), others)
    solved = solve(matrix, sorted(others - may_miss), [1] * len(matrix))
    return [0 if x in target else solved.get(x, inf) for x in range(len(matrix))]


def extremes(row_sets, values_of):
    """The least and the greatest value from each state."""
    by_state = list(zip(*(values_of(matrix) for matrix in product(*row_sets)), strict=True))
    return [min(values) for values in by_state], [max(values) for values in by_state]


def extremes_within(row_sets, target, steps, avoid=()):
    ends = []
    for best in (min, max):
        values = [Fraction(x in target) for x in range(len(row_sets))]
        for _ in range(steps):
            values = [
                values[x] if x in target or x in avoid else best(mean(row, values) for row in rows)
                for x, rows in enumerate(row_sets)
            ]
        ends.append(values)
    return ends


def mean(row, values):
    return sum(p * values[y] for y, p in row.items())


def assert_encloses(bounds, least, greatest, exact=(0, inf), tolerance=1e-9):
    """The bounds contain the exact ones, are tight, and equal them where those are in `exact`."""
    slack = Fraction(tolerance)
    for lower, upper, low, high in zip(bounds.lower.tolist(), bounds.upper.tolist(), least, greatest, strict=True):
        assert lower == low if low in exact else low * (1 - slack) <= lower <= low, (lower, float(low))
        assert upper == high if high in exact else high <= upper <= high * (1 + slack), (upper, float(high))


def totals(matrix, costs, until, kept=1):
    """The expected sum of costs(x, y) over the moves. NaN where gains and losses both add up without end."""
    through = set(range(len(matrix))) - set(until)
    step = {x: sum(p * costs(x, y) for y, p in matrix[x].items()) for x in through}
    if kept != 1:
        solved = solve([{y: kept * p for y, p in row.items()} for row in matrix], sorted(through), step)
        return [solved.get(x, 0) for x in range(len(matrix))]
    onward = {x: {y for y in range(len(matrix)) if x in reaching(matrix, {y}, through)} for x in through}
    recurrent = {x for x in through if all(y in through and x in onward[y] for y in onward[x])}
    signs = {x: {costs(y, z) > 0 for y in onward[x] & recurrent for z in matrix[y] if costs(y, z)} for x in through}
    solved = solve(matrix, sorted(x for x in through - recurrent if not signs[x]), step)
    ends = {frozenset(): 0, frozenset([True]): inf, frozenset([False]): -inf}
    return [solved.get(x, ends.get(frozenset(signs.get(x, ())), float("nan"))) for x in range(len(matrix))]


def long_run(matrix, costs):
    """The mean of costs(x, y) a move: in each closed class the cost of a round trip, over its length."""
    states = set(range(len(matrix)))
    step = {x: sum(p * costs(x, y) for y, p in matrix[x].items()) for x in states}
    onward = {x: {y for y in states if x in reaching(matrix, {y}, states)} for x in states}
    gains = {}
    for x in (x for x in states if all(x in onward[y] for y in onward[x])):
        others = sorted(onward[x] - {x})
        cost, length = (
            own[x] + mean(matrix[x], solve(matrix, others, own) | {x: 0}) for own in (step, dict.fromkeys(states, 1))
        )
        gains[x] = Fraction(cost) / length
    passing = sorted(states - set(gains))
    gains |= solve(matrix, passing, {x: sum(p * gains.get(y, 0) for y, p in matrix[x].items()) for x in passing})
    return [gains[x] for x in range(len(matrix))]
