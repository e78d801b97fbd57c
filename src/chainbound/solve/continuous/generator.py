"""The equation that each objective with a time limit comes down to. With the rates chosen to make it greatest,

    v'(x) = cost(x) + sum over the edges from x of rate (toll + v(target) - v(x)),    and v = final at time 0.

Time is counted in steps, which come so fast that no node's rates add up to more than 1.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import AWAY, exponent_of, scaled
from chainbound.rows.table import Rows
from chainbound.solve.graph.components import outlook
from chainbound.solve.objective import Objective
from chainbound.solve.reductions.cost_equation import amounts_in_a_unit, discount_of

FORCE_ROUNDINGS = 3
"""Of the rate at which a discount stops the chain: one in each of its two factors, and one in their product."""


class Generator(NamedTuple):
    """The `live` nodes come first, by rising width. The others have no edge and no cost, so they keep their values."""

    indptr: Ints
    targets: Ints
    """Never the node itself, and perhaps one several times."""
    lower: Floats
    upper: Floats
    tolls: Floats
    """Empty if there are none."""
    costs: Floats
    final: Floats
    live: int

    def sources(self) -> Ints:
        return np.repeat(np.arange(len(self.final)), np.diff(self.indptr))

    def by_node(self, amounts: Floats) -> Floats:
        """The sums of an amount on each edge."""
        return np.bincount(self.sources(), amounts, len(self.final)).astype(float)

    def width(self) -> int:
        return int(np.diff(self.indptr).max())

    def outflow(self) -> float:
        """The largest sum of a node's rates, nearly."""
        return float(self.by_node(self.upper).max())

    def gains(self, values: Floats) -> Floats:
        """What each edge adds to its node's value."""
        gains = values[self.targets] - np.repeat(values, np.diff(self.indptr))
        return gains + self.tolls if len(self.tolls) else gains

    def with_rates(self, is_fast: Mask) -> Generator:
        rates = np.where(is_fast, self.upper, self.lower)
        return self._replace(lower=rates, upper=rates)

    def sign(self) -> int:
        """That which all amounts share, and so all values. It is 0 if they differ."""
        return _sign(self.tolls, self.costs, self.final)

    def parts(self) -> Iterator[tuple[int, Generator]]:
        """For exact rates: generators without a negative amount, whose values add up to these with the signs given.

        In each, either the live nodes start from 0, or nothing else is collected.
        """
        for sign in (1, -1) if self.sign() == 0 else (self.sign(),):
            tolls, costs, final = (np.maximum(sign * each, 0.0) for each in (self.tolls, self.costs, self.final))
            starts = np.where(np.arange(len(final)) < self.live, final, 0.0)
            collected = self._replace(tolls=tolls, costs=costs, final=final - starts)
            if starts.any():
                yield sign, self._replace(tolls=tolls[:0], costs=0 * costs, final=starts)
            if tolls.any() or costs.any() or collected.final.any():
                yield sign, collected


class Posed(NamedTuple):
    """A generator whose values, times the sense and 2^power, are those of the objective."""

    generator: Generator
    nodes: Ints
    """That of each state."""
    rate: float
    """Of its steps, a power of two."""
    force: float
    """The rate at which the discount stops the chain."""
    power: int


def posed(rows: Rows, objective: Objective, sense: int) -> Posed:
    """Only a result that underflows is rounded here, and the force."""
    assert objective.rate is not None
    discount = discount_of(objective)
    rate = 2.0 ** exponent_of(discount.events) if discount.lost else objective.rate
    costs, tolls, power = np.zeros(rows.n_nodes), np.empty(0), exponent_of(objective.final)
    if objective.rewards is not None:
        costs, tolls, power = amounts_in_a_unit(rows, replace(objective, rate=rate, discount=0.0), sense)
        if (more := exponent_of(objective.final) - power) > 0 and objective.final.any():
            costs, tolls, power = scaled(costs, -more, AWAY), scaled(tolls, -more, AWAY), power + more
    costs, tolls, final = sense * costs, sense * tolls, sense * scaled(objective.final, -power, AWAY)
    is_live = _live_states(rows, objective.moving, tolls, costs, final)

    sources, force = rows.sources(), discount.lost * (discount.events / rate)
    kept = is_live[sources] & (sources != rows.indices) & (rows.upper > 0)
    live = np.flatnonzero(is_live)
    live = live[np.bincount(sources[kept], minlength=rows.n_nodes)[live].argsort(kind="stable")]
    ends, nodes = np.unique(np.append(final[~is_live], 0.0)), np.empty(rows.n_nodes, np.uint32)
    nodes[live], nodes[~is_live] = np.arange(len(live)), len(live) + ends.searchsorted(final[~is_live])

    stopping = np.arange(len(live) if force else 0)
    own = np.append(nodes[sources[kept]], stopping)
    order, size = own.argsort(kind="stable"), len(live) + len(ends)

    def on_edges(values: np.ndarray, to_stop: float) -> np.ndarray:
        return np.append(values, np.full(len(stopping), to_stop, values.dtype))[order]

    generator = Generator(
        indptr=np.append(0, np.bincount(own, minlength=size).cumsum()).astype(np.uint32),
        targets=on_edges(nodes[rows.indices[kept]], len(live) + int(ends.searchsorted(0.0))),
        lower=on_edges(rows.lower[kept] * (objective.rate / rate), force),
        upper=on_edges(rows.upper[kept] * (objective.rate / rate), force),
        tolls=on_edges(tolls[kept], 0.0) if tolls.any() else np.empty(0),
        costs=np.append(costs[live], np.zeros(len(ends))),
        final=np.append(final[live], ends),
        live=len(live),
    )
    return Posed(generator=generator, nodes=nodes, rate=rate, force=force, power=power)


def _live_states(rows: Rows, moving: Mask, tolls: Floats, costs: Floats, final: Floats) -> Mask:
    """The moving states, but for those whose value stays 0. Where nothing gains, an edge that can vanish does."""
    rates = rows.lower if _sign(tolls, costs, final) < 0 else rows.upper
    has_amount = (costs != 0) | (final != 0)
    if len(tolls):
        has_amount[rows.sources()[(tolls != 0) & (rates > 0) & moving[rows.sources()]]] = True
    return moving & outlook(rows._replace(upper=rates), moving, has_amount, has_amount)[1].ever


def _sign(*amounts: Floats) -> int:
    return 1 if all((each >= 0).all() for each in amounts) else -1 if all((each <= 0).all() for each in amounts) else 0
