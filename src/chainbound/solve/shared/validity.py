"""A family must be a chain at every point of its ranges. This looks for a point where it is not."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from chainbound.errors import InputError, ToleranceWarning
from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.intervals import ZERO, Interval
from chainbound.parameters.cells import Cells
from chainbound.parameters.program import Node, Program, Values
from chainbound.parameters.ranges import Ranges, in_words
from chainbound.runtime.workers import warn
from chainbound.solve.shared.search import Effort, greatest

_ROUNDING = 1e-12  # by which a cell may lie below 0, or a row's sum miss 1
_SMALL_DOUBT = 1e-4  # intervals cannot prove a sum such as p^2 + 2 p (1 - p) + (1 - p)^2 to be 1 much more closely
_DOUBTS_AT_ONCE, _MOST_DOUBTS, _EFFORT = 100, 3_000, Effort(at_once=64, in_all=2_000)


class Rule(NamedTuple):
    """A node that must be finite, and unless it is only an amount, not below 0."""

    node: Node
    place: str
    problem: str = ""
    shown: Node | None = None
    """The node whose value the problem names, if not the rule's own."""


def rules_for(program: Program, cells: Cells) -> list[Rule]:
    names, what = cells.states, "rate" if cells.are_rates else "probability"
    rules = [
        Rule(node, f"The {what} from {names[x]!r} to {names[y]!r}", "is {:.6g}, below 0")
        for x, row in enumerate(cells.rows)
        for y, node in row.items()
    ]
    for x, row in enumerate([] if cells.are_rates else cells.rows):
        others, place = program.add(*row.values()), f"The row {names[x]!r}"
        if x in cells.stated:
            whole = program.add(others, cells.stated[x])
            missing = program.subtract(cells.rest(program, x), cells.stated[x])
            rules += [
                Rule(each, place, "has no cell 'rest' and sums to {:.12g}, not to 1", whole)
                for each in (missing, program.negate(missing))
            ]
        rules.append(Rule(cells.rest(program, x), place, "leaves {:.6g} for its rest, so it is no distribution"))
    return rules


def check_points(
    program: Program,
    rules: Sequence[Rule],
    ranges: Ranges,
    points: Floats,
    steps: int,
    among: str = "",
    known: Values | None = None,
) -> None:
    for rule, values in zip(rules, program.at([rule.node for rule in rules], points, steps, known), strict=True):
        if not (wrong := ~(np.isfinite(values) & (values >= (-_ROUNDING if rule.problem else -np.inf)))).any():
            continue
        at, step = np.argwhere(wrong)[0].tolist()
        point, when = points[at], f" at t = {step}" * program.uses_time[rule.node]
        values_there = dict(zip(ranges.names, point.tolist(), strict=True))
        where = f" where {in_words(values_there)}" * (not program.is_fixed[rule.node])
        if not np.isfinite(values[at, step]):
            raise InputError(
                f"{rule.place}{among} has no value{when}{where}: {program.why_undefined(rule.node, point, step)}."
            )
        [shown] = program.at([rule.node if rule.shown is None else rule.shown], point[None], step + 1)
        remedy = "Correct it" if program.is_fixed[rule.node] else "Correct it, or narrow the parameters"
        raise InputError(f"{rule.place}{among} {rule.problem.format(shown[0, -1])}{when}{where}. {remedy}.")


def check_ranges(program: Program, rules: Sequence[Rule], ranges: Ranges, steps: int, among: str = "") -> None:
    """Search where intervals cannot rule out a fault, and warn if the search cannot either."""
    check_points(program, rules, ranges, np.array([ranges.values], float), steps, among)
    domains = program.domains([rule.node for rule in rules])
    rules, doubts = [*rules, *(Rule(node, "A root or a logarithm", "is taken of {:.6g}") for node in domains)], []
    for rule, (value, _) in zip(rules, program.over([rule.node for rule in rules], ranges.box(), steps), strict=True):
        lows = np.where(np.isfinite(value.high - value.low), value.low if rule.problem else 0.0, -np.inf)[0]
        if (lows < -_ROUNDING).any():
            times, _ = program.distinct_steps([rule.node], steps)
            doubts += [(rule, time) for time in times.tolist() if lows[min(time, len(lows) - 1)] < -_ROUNDING]
    unproven = [rule for rule, _ in doubts[_MOST_DOUBTS:]]
    for batch in batched(doubts[:_MOST_DOUBTS], _DOUBTS_AT_ONCE, strict=False):
        nodes, times, is_signed = np.array([(rule.node, time, bool(rule.problem)) for rule, time in batch]).T
        found = greatest(_Shortfalls(program, nodes.tolist(), times, is_signed > 0), ranges, _until_one_fails, _EFFORT)
        check_points(program, rules, ranges, found.points[np.argsort(-found.inner)], steps, among)
        unproven += [rule for (rule, _), most in zip(batch, found.outer, strict=True) if most > _SMALL_DOUBT]
    if unproven:
        doubt = f"{unproven[0].place}{among} could not be proven valid over the whole ranges, though no fault was found"
        warn(ToleranceWarning(f"{doubt}. The bounds hold only if it is valid."))


def _until_one_fails(inner: Floats) -> Floats:
    return np.full(len(inner), np.inf if inner.max() > _ROUNDING else _ROUNDING)


class _Shortfalls(NamedTuple):
    """How far some nodes lie below 0, each at one step. A value that is not finite lies infinitely far."""

    program: Program
    nodes: Sequence[Node]
    times: Ints
    is_signed: np.ndarray

    def at(self, points: Floats) -> Interval:
        values = self._picked(self.program.at(self.nodes, points, self.times.max() + 1), (len(points),))
        return Interval.point(np.where(np.isfinite(values), -values * self.is_signed, np.inf))

    def over(self, boxes: Interval) -> tuple[Interval, Interval]:
        count, parameters = boxes.low.shape
        jets = self.program.over(self.nodes, boxes, self.times.max() + 1, range(parameters))
        parts = [(-jet.value, -(jet.slopes or Interval.point(np.zeros((1, 1, 1))))) for jet in jets]
        values, slopes = (
            Interval(*(self._picked([getattr(part[which], end) for part in parts], shape) for end in ("low", "high")))
            for which, shape in enumerate([(count,), (parameters, count)])
        )
        is_finite = np.isfinite(values.high - values.low)
        values = values.where(self.is_signed, ZERO).where(is_finite, Interval(-np.inf, np.inf))
        slopes = slopes.where(is_finite, Interval(-np.inf, np.inf))
        return values, Interval(np.moveaxis(slopes.low, 0, 2), np.moveaxis(slopes.high, 0, 2))

    def around(self, points: Floats, boxes: Interval, slopes: Interval) -> tuple[Interval, Interval]:
        return self.at(points), slopes

    def _picked(self, arrays: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
        own = (each[..., min(time, each.shape[-1] - 1)] for each, time in zip(arrays, self.times.tolist(), strict=True))
        return np.stack([np.broadcast_to(each, shape) for each in own], axis=-1)
