"""For each kind of row set: a random chain of that kind, and the vertices of its rows in fractions."""

from fractions import Fraction
from itertools import combinations, permutations
from math import prod

import numpy as np

import chainbound as cb
from models import random_intervals


def random_matrix(rng, size, width=3):
    """Rich in zeros and ties, and sometimes stiff. Its sums are exact in doubles."""
    matrix = np.zeros((size, size))
    for row in matrix:
        successors = rng.choice(size, rng.integers(1, min(size, width) + 1), replace=False)
        row[successors] = rng.multinomial(8, np.ones(len(successors)) / len(successors)) / 8
        row[successors] *= 2.0 ** -rng.choice([0, 0, 0, 0, 25], len(successors))
        row[successors[0]] += 1 - row.sum()
    return matrix


def exact(row):
    return {y: Fraction(mass) for y, mass in enumerate(row) if mass}


def distinct(rows):
    return [dict(items) for items in sorted({tuple((y, p) for y, p in sorted(row.items()) if p) for row in rows})]


def intervals(rng):
    lower, upper, vertices = random_intervals(rng)
    return cb.Chain.from_intervals(lower, upper), vertices


def contamination(rng):
    size = rng.integers(2, 5)
    matrix, shares = random_matrix(rng, size), rng.choice([0, 2.0**-30, 0.125, 0.5, 1], size)
    vertices = [
        distinct(
            exact([(1 - Fraction(e)) * Fraction(p) + Fraction(e) * (y == to) for y, p in enumerate(row)])
            for to in range(size)
        )
        if row[x] < 1
        else [exact(row)]
        for x, (row, e) in enumerate(zip(matrix, shares, strict=True))
    ]
    return cb.Chain.from_matrix(matrix, uncertainty=cb.Contamination(shares)), vertices


def total_variation(rng):
    size = rng.integers(2, 6)
    matrix, radii = random_matrix(rng, size), rng.choice([0, 2.0**-30, 0.125, 0.25, 1], size)

    def moved(row, left, top, *others):
        row = exact(row)
        for y in others:
            step = min(left, row[y])
            row[y], row[top], left = row[y] - step, row[top] + step, left - step
        return row

    vertices = [
        distinct(moved(row, Fraction(radius), *order) for order in permutations(exact(row)))
        for row, radius in zip(matrix, radii, strict=True)
    ]
    return cb.Chain.from_matrix(matrix, uncertainty=cb.TotalVariation(radii)), vertices


def hull(rng):
    size = rng.integers(2, 5)
    matrices = [random_matrix(rng, size) for _ in range(rng.integers(1, 4))]
    return cb.Chain.from_vertices(matrices), [distinct(map(exact, rows)) for rows in zip(*matrices, strict=True)]


def constraints(rng):
    """Hulls cut by one half-space: the vertices inside it, and where the segments between any two cross it."""
    chain, vertices = intervals(rng)
    sets = {}
    for state, corners in enumerate(vertices):
        weights = rng.integers(-2, 3, len(vertices)).tolist()
        levels = [sum(weights[y] * p for y, p in corner.items()) for corner in corners]
        if min(levels) < 0 < max(levels):
            sets[state] = cb.Constraint(weights, at_most=0)
            crossings = [
                {y: (b * p.get(y, 0) - a * q.get(y, 0)) / (b - a) for y in {*p, *q}}
                for (p, a), (q, b) in combinations(zip(corners, levels, strict=True), 2)
                if a * b < 0
            ]
            vertices[state] = distinct([*(p for p, a in zip(corners, levels, strict=True) if a <= 0), *crossings])
    return chain.with_rows(sets), vertices if sets else None


def parabola(values, allowed):
    """The hull of (1 - t - t^2, t, t^2), for t from 0 to 1/2."""
    linear, square = values[1:] - values[0]
    options = [0, 0.5, *([np.clip(-linear / (2 * square), 0, 0.5)] if square < 0 else [])]
    t = max(options, key=lambda t: linear * t + square * t * t) if allowed.all() else 0
    return [1 - t - t * t, t, t * t] if allowed[0] else None


def optimiser_over(rows):
    rows = np.array(rows)

    def maximise(values, allowed):
        usable = [row for row in rows if not row[~allowed].any()]
        return max(
            usable,
            key=lambda row: sum(Fraction(p) * Fraction(v) for p, v in zip(row, values, strict=True)),
            default=None,
        )

    return cb.Optimiser(maximise, range(rows.shape[1]))


def optimiser(rng):
    size = rng.integers(2, 5)
    by_state = list(zip(*(random_matrix(rng, size) for _ in range(3)), strict=True))
    chain = cb.Chain.from_matrix(np.eye(size)).with_rows(dict(enumerate(map(optimiser_over, by_state))))
    return chain, [distinct(map(exact, rows)) for rows in by_state]


def mixed(rng):
    matrix, other = random_matrix(rng, 4), random_matrix(rng, 4)
    top, *rest = exact(matrix[1])
    sets = {
        0: cb.Contamination(0.5),
        1: cb.TotalVariation(1),
        2: cb.Hull([matrix[2], other[2]]),
        3: cb.Constraint({0: 1}, at_least=0),
    }
    vertices = [
        distinct(exact((matrix[0] + unit) / 2) for unit in np.eye(4)) if matrix[0, 0] < 1 else [exact(matrix[0])],
        [{y: Fraction(1)} for y in (top, *rest)],
        distinct(map(exact, (matrix[2], other[2]))),
        [exact(matrix[3])],
    ]
    return cb.Chain.from_matrix(matrix).with_rows(sets), vertices


POLYHEDRAL = [intervals, contamination, total_variation, hull, constraints, mixed]


def samples(kind, count):
    """Chains with few enough extreme matrices to try them all, each with a target and a generator."""
    rng = np.random.default_rng(len(kind.__name__))
    while count:
        chain, vertices = kind(rng)
        if vertices and prod(map(len, vertices)) <= 100:
            count -= 1
            yield chain, vertices, {int(rng.integers(len(vertices)))}, rng
