"""What a family of chains collects within a limit, at points and over boxes of its parameters."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.intervals import UNKNOWN, Interval
from chainbound.numerics.rounding import error_of, exponent_of
from chainbound.parameters.cells import Cells
from chainbound.parameters.program import Node, Program, Values
from chainbound.runtime.workers import checkpoint
from chainbound.solve.continuous.poisson import Poisson
from chainbound.solve.shared.recursion import Amounts, Pattern, take_steps

MOST_JUMPS = 1e7
_HUGE = 1e60  # a larger amount counts as unknown, so that no product of a few overflows
_UNLIKELY = 1e-90  # the chance of a number of steps that is not taken
_NONE = np.zeros((1, 0, 1, 1, 1))


class Payments(NamedTuple):
    """As in `expected_cost`, with nodes for the amounts."""

    states: Mapping[int, Node]
    moves: Mapping[tuple[int, int], Node]
    leaving_share: float
    force: Node
    """The logarithm of one step's discount factor, or that of a unit of time, without its sign."""


class System(NamedTuple):
    """The rows without their pivots, and each state's cost for a step. A discount leads to one more state."""

    pattern: Pattern
    masses: list[Node]
    costs: list[Node]
    final: Floats
    are_rates: bool

    @classmethod
    def of(
        cls, program: Program, cells: Cells, moving: Mask, final: Floats, payments: Payments, is_discounted: bool
    ) -> System:
        size, (on_states, on_moves, share, force), times = len(moving), payments, program.multiply
        lost = force if cells.are_rates else program.negate(program.apply("expm1", program.negate(force)))
        kept = program.apply("exp", program.negate(force)) if is_discounted and not cells.are_rates else program.one
        early, late = program.number(share), times(program.number(1 - share), kept)

        def own(state: int) -> Node:
            return on_states.get(state, program.zero) if moving[state] else program.zero

        def along(source: int, target: int) -> Node:
            toll = (
                program.zero if cells.are_rates and source == target else on_moves.get((source, target), program.zero)
            )
            return program.add(times(late, own(target)), times(program.add(early, late), toll))

        rows, costs = [], []
        for x, (row, pivot) in enumerate(zip(cells.rows, cells.pivots, strict=True)):
            row = row if moving[x] else {}
            rises = [times(mass, program.subtract(along(x, y), along(x, pivot))) for y, mass in row.items()]
            costs.append(program.add(times(early, own(x)), along(x, pivot), *rises) if moving[x] else program.zero)
            rows.append(
                {y: times(kept, mass) for y, mass in row.items()} | {size: lost} if is_discounted and moving[x] else row
            )
        pattern = Pattern(
            indptr=np.cumsum([0, *map(len, rows), 0]),
            targets=np.array([y for row in rows for y in row], np.int64),
            pivots=np.append(np.where(moving, cells.pivots, np.arange(size)), size).astype(np.int64),
        )
        masses = [mass for row in rows for mass in row.values()]
        return cls(pattern, masses, [*costs, program.zero], np.append(final, 0.0), cells.are_rates)


@dataclass(frozen=True)
class Total:
    """From each state within the limit, less the same for a base with the same pattern."""

    program: Program
    system: System
    limit: float
    base: System | None = None

    @cached_property
    def steps(self) -> int:
        """How many values of t the expressions need."""
        uses_time = any(self.program.uses_time[node] for nodes in self._groups for node in nodes)
        return max(math.ceil(self.limit), 1) if uses_time else 1

    def size(self) -> int:
        """Of the amounts for one step."""
        return sum(map(len, self._groups))

    @cached_property
    def distinct_steps(self) -> tuple[Ints, Ints]:
        return self.program.distinct_steps([node for nodes in self._groups for node in nodes], self.steps)

    def at(self, points: Floats, known: Values | None = None) -> Floats:
        """Points x states, rounded to nearest. It is NaN where an amount is not defined."""
        found = [self.program.at(nodes, points, self.steps, known) for nodes in self._groups[:2]]
        amounts = [_stacked([[[value]] for value in values], 1, 1, len(points)) for values in found]
        ends = self._stepped(amounts, np.arange(self.steps), 1)[:, 0, :-1]
        with np.errstate(invalid="ignore"):
            return np.asarray(ends.low / 2 + ends.high / 2)

    def over(
        self, boxes: Interval, with_slopes: bool = True, anchors: Floats | None = None
    ) -> tuple[Interval, Interval]:
        """Boxes x states, and the slopes as boxes x states x parameters.

        With `anchors`, the values are at those points, and the slopes hold only for ways that start there.
        """
        count, parameters = boxes.low.shape
        varied = np.flatnonzero((boxes.low < boxes.high).any(axis=0)).tolist() if with_slopes else []
        amounts = self.amounts(boxes, varied)
        if anchors is not None:
            pairs = zip(self.amounts(Interval.point(anchors), []), amounts, strict=True)
            amounts = [np.concatenate([there, own[:, :, 1:], own[:, :, :1]], axis=2) for there, own in pairs]
        found = self._stepped(amounts, self.distinct_steps[1], 1 + len(varied))[:, :, :-1]
        slopes = np.zeros((2, count, found.low.shape[2], parameters))
        slopes[..., varied] = np.array([found.low, found.high])[:, :, 1:].mT
        return found[:, 0], Interval(*slopes)

    def amounts(self, boxes: Interval, varied: Sequence[int]) -> list[Floats]:
        """As in `Amounts`, or without a base its first two."""
        steps, _ = self.distinct_steps
        jets = iter(self.program.over([node for nodes in self._groups for node in nodes], boxes, steps, varied))
        return [
            _stacked(
                [
                    [[jet.value.low, jet.slopes and jet.slopes.low], [jet.value.high, jet.slopes and jet.slopes.high]]
                    for jet in (next(jets) for _ in nodes)
                ],
                2,
                1 + len(varied),
                len(boxes.low),
            )
            for nodes in self._groups
        ]

    @cached_property
    def _groups(self) -> list[list[Node]]:
        own, base = self.system, self.base
        if base is None:
            return [own.masses, own.costs]
        try:
            gaps = [
                list(map(self.program.difference, *pair, strict=True)) for pair in zip(own[1:3], base[1:3], strict=True)
            ]
        except RecursionError:
            gaps = [
                list(map(self.program.subtract, *pair, strict=True)) for pair in zip(own[1:3], base[1:3], strict=True)
            ]
        return [own.masses, own.costs, base.masses, *gaps]

    def _stepped(self, amounts: list[Floats], places: Ints, parts: int) -> Interval:
        """Boxes x (1 + parameters) x states. `places` says where the amounts of each step are."""
        is_known = np.ones(amounts[1].shape[2:4], bool)
        count = is_known.shape[1]
        for each in amounts:
            if not max(each.max(initial=0.0), -each.min(initial=0.0)) < _HUGE:
                is_known &= (is_fine := np.abs(each) < _HUGE).all(axis=(0, 1, 4))
                each[~is_fine] = 0.0
        values = np.zeros((count, 1 + (len(amounts) > 2), parts, len(self.system.final), 3))
        values[:, 0, 0, :, :2] = self.system.final[:, None]
        is_known = is_known[:parts] & is_known[0] & is_known[parts:].all(axis=0)
        step = partial(_run, self.system.pattern, values)
        if self.system.are_rates:
            self._through_time(step, amounts, places, values)
        else:
            last = int(self.limit)
            step(amounts, np.resize(places, last)[::-1].copy(), np.eye(1, last + 1, last)[0])
        found = Interval(values[:, -1, ..., 0], values[:, -1, ..., 1])
        return found.where(is_known.T[..., None] & (np.abs(values[:, -1, ..., :2]) < np.inf).all(axis=-1), UNKNOWN)

    def _through_time(self, step: Callable[..., None], amounts: list[Floats], places: Ints, values: Floats) -> None:
        """By uniformisation, one unit of time after another if the amounts depend on it."""
        indptr = self.system.pattern.indptr
        sums = [
            np.diff(np.cumsum(np.r_[each[-1, :1, part] * 0, each[-1, :, part]], axis=0)[indptr], axis=0)
            for each in amounts[:3:2]
            if each.size
            for part in (0, *range(values.shape[2], each.shape[2]))
        ]
        power = exponent_of(max([1 / max(self.limit, 1e-100)] + [float(each.max()) * 1.001 for each in sums]))
        if self.limit * 2.0**power > MOST_JUMPS:
            raise InputError(
                f"The rates times the limit pass {MOST_JUMPS / 2:g}. Take a shorter limit, or merge the fastest states."
            )
        amounts = [np.ldexp(each, -power) for each in amounts]
        for time in reversed(range(self.steps)):
            span = self.limit if self.steps == 1 else min(self.limit - time, 1.0)
            weights = Poisson.of(max(span * 2.0**power, 1e-300), _UNLIKELY)
            # Each of the four recursions, of a value, a slope and their differences, can grow by the one before.
            spread = 1 + 4 * max(float(np.abs(each).sum(axis=1).max(initial=0.0)) for each in amounts)
            reach = (1 + float(np.abs(values[..., :2]).max())) * np.float64(2.0 * (weights.last + 1) * spread) ** 4
            step(amounts, np.full(weights.last, places[time]), weights.exactly(range(weights.last + 1)))
            errors = error_of(weights.roundings) * values[..., 2] + (weights.tail + 1e-300) * reach
            values[..., :2] += errors[..., None] * [-1, 1]


def _run(pattern: Pattern, values: Floats, amounts: list[Floats], times: np.ndarray, weights: Floats) -> None:
    checkpoint("Solving for values of the parameters, %d at once", len(values))
    take_steps(
        pattern,
        Amounts(*amounts, *[_NONE] * (5 - len(amounts))),
        times,
        weights,
        values,
        np.zeros((2, *values.shape[1:])),
    )


def _stacked(items: list[list[list[Any]]], ends: int, parts: int, count: int) -> Floats:
    """From each item's ends, which are a value and perhaps slopes."""
    steps = max((each.shape[-1] for item in items for each in item[0] if each is not None), default=1)
    stacked = (np.zeros if parts > 1 else np.empty)((ends, len(items), parts, count, steps))
    for at, item in enumerate(items):
        for end, (value, *slopes) in enumerate(item):
            stacked[end, at, 0] = value
            if slopes and slopes[0] is not None:
                stacked[end, at, 1:] = slopes[0]
    return stacked
