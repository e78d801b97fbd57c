"""The greatest value of each of some functions over the parameters' ranges, by branching on boxes.

A box is bounded by the function's own enclosure, and by its value at a point plus the slopes times the way from there.
Where a slope keeps its sign, the box shrinks to that face. Work that runs out leaves valid, wider bounds.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.intervals import ONE, ZERO, Interval
from chainbound.numerics.rounding import error_of
from chainbound.parameters.ranges import Ranges
from chainbound.runtime.workers import checkpoint

_MOST_ROUNDS = 1_000
_ALL_CORNERS = 5  # for up to so many parameters, each corner is tried at the start


class Functions(Protocol):
    def at(self, points: Floats) -> Interval:
        """Points x functions."""

    def over(self, boxes: Interval) -> tuple[Interval, Interval]:
        """Boxes x functions, and the slopes as boxes x functions x parameters."""

    def around(self, points: Floats, boxes: Interval, slopes: Interval) -> tuple[Interval, Interval]:
        """The values at a point of each box, and slopes for the ways from there. The box's own `slopes` would do."""


class Greatest(NamedTuple):
    """For each function."""

    inner: Floats
    """A value that it reaches, at its point."""
    outer: Floats
    points: Floats


class Effort(NamedTuple):
    """In boxes."""

    at_once: int
    in_all: int


class _Boxes(NamedTuple):
    low: Floats
    high: Floats
    outer: Floats
    """Boxes x functions. It is -inf where another box serves that function."""

    def where(self, kept: Mask | Ints) -> _Boxes:
        return _Boxes(self.low[kept], self.high[kept], self.outer[kept])


def greatest(
    functions: Functions,
    ranges: Ranges,
    enough: Callable[[Floats], Floats],
    effort: Effort,
    known: Floats | float = np.inf,
) -> Greatest:
    """`enough` takes the inner values to the outer ones that would do. `known` are outer ones from elsewhere."""
    with np.errstate(all="ignore"):
        search = _Search(functions, ranges, effort, known)
        for _ in range(_MOST_ROUNDS):
            if not search.improve(enough):
                break
    return Greatest(
        search.inner, np.vstack([search.settled, search.boxes.outer, search.inner]).max(axis=0), search.points
    )


class _Search:
    def __init__(self, functions: Functions, ranges: Ranges, effort: Effort, known: Floats | float) -> None:
        self._functions, self._rows, self._effort, self._done = functions, ranges.rows, effort, 0
        whole, first = ranges.box(), np.array([ranges.values], float)
        self._widths, self.inner = (whole.high - whole.low)[0], functions.at(first).low[0]
        self.points, self.settled = first.repeat(len(self.inner), axis=0), np.full(len(self.inner), -np.inf)
        self.boxes = _Boxes(whole.low, whole.high, np.full((1, len(self.inner)), known))
        if 0 < len(varied := np.flatnonzero(self._widths)) <= _ALL_CORNERS and not self._rows:
            is_high = np.zeros((2 ** len(varied), len(self._widths)), bool)
            is_high[:, varied] = np.arange(len(is_high))[:, None] >> np.arange(len(varied)) & 1
            for corners in np.array_split(np.where(is_high, whole.high, whole.low), -(-len(is_high) // effort.at_once)):
                self._keep_best(corners, functions.at(corners))

    def improve(self, enough: Callable[[Floats], Floats]) -> bool:
        """One round, on the boxes that are furthest from done. Returns whether there were any."""
        self.boxes = boxes = self.boxes.where(self._settle(self.boxes, limits := enough(self.inner)))
        if not len(boxes.low) or self._done >= self._effort.in_all:
            return False
        checkpoint("Searching the parameters' ranges: %d boxes done, %d open", self._done, len(boxes.low))
        order = np.argsort(-self._excess(boxes.outer, limits).max(axis=1), kind="stable")
        taken, waiting = boxes.where(order[: self._effort.at_once]), boxes.where(order[self._effort.at_once :])
        self._done += len(taken.low)

        values, slopes = self._functions.over(Interval(taken.low, taken.high))
        outer = np.minimum(taken.outer, values.high)
        leaders = self._excess(outer, limits).argmax(axis=1)
        outer = np.fmin(outer, self._around_points(taken, slopes, leaders))
        kept = self._settle(taken := taken._replace(outer=outer), enough(self.inner))
        self.boxes = _Boxes(
            *map(
                np.concatenate, zip(waiting, *self._parts(taken.where(kept), slopes[kept], leaders[kept]), strict=True)
            )
        )
        return True

    def _excess(self, outer: Floats, limits: Floats) -> Floats:
        shares = np.nan_to_num((outer - limits) / (limits - self.inner + 1e-300), nan=np.inf)
        return np.where(outer > limits, shares, -np.inf)

    def _settle(self, boxes: _Boxes, limits: Floats) -> Mask:
        """Take each box from the functions that are done with it. Returns which boxes are still needed."""
        is_done = boxes.outer <= limits
        self.settled = np.maximum(self.settled, boxes.outer.max(axis=0, where=is_done, initial=-np.inf))
        boxes.outer[is_done] = -np.inf
        return ~is_done.all(axis=1)

    def _keep_best(self, points: Floats, found: Interval) -> None:
        best, is_better = found.low.argmax(axis=0), found.low.max(axis=0) > self.inner
        self.inner = np.where(is_better, found.low.max(axis=0), self.inner)
        self.points[is_better] = points[best[is_better]]

    def _around_points(self, boxes: _Boxes, slopes: Interval, leaders: Ints) -> Floats:
        """From two points of each box: the likely best for its leader, and that from which the slopes promise least."""
        (low, high, _), own = boxes, slopes[np.arange(len(leaders)), leaders]
        middles = _middles(own)
        likely = np.where(middles == 0, self.points[leaders].clip(low, high), np.where(middles > 0, high, low))
        # The parameters of a row change by 0 in all, so any price may be taken off their slopes.
        prices = np.zeros(low.shape)
        for row in self._rows:
            likely[:, row], prices[:, row] = _filled(low[:, row], high[:, row], middles[:, row])
        shares = np.nan_to_num((own.high - prices) / (own.high - own.low), nan=0.5).clip(0, 1)
        central = (low + (high - low) * shares).clip(low, high)
        for row in self._rows:  # the entries that matter least bring its sum to 1
            is_short = central[:, row].sum(axis=1, keepdims=True) < 1
            sizes = np.maximum(own.high - prices, prices - own.low)[:, row]
            ends = np.where(is_short, central[:, row], low[:, row]), np.where(is_short, high[:, row], central[:, row])
            central[:, row], _ = _filled(*ends, np.where(is_short, -sizes, sizes))
        whole, bounds = Interval(low, high), []
        for point, (values, own_slopes) in (
            (likely, (self._functions.at(likely), slopes)),
            (central, self._functions.around(central, whole, slopes)),
        ):
            self._keep_best(point, values)
            bounds.append((Interval.point(values.high) + self._rise(whole, point, own_slopes, leaders)).high)
        return np.asarray(np.minimum(*bounds))

    def _rise(self, boxes: Interval, points: Floats, slopes: Interval, leaders: Ints) -> Interval:
        """Of each function, on the way from each point to any other in its box."""
        own, prices, rise = slopes[np.arange(len(leaders)), leaders], np.zeros(points.shape), ZERO
        for row in self._rows:
            _, prices[:, row] = _filled(boxes.low[:, row], boxes.high[:, row], _middles(own[:, row]))
            missing = ONE - Interval.point(points[:, row]).sum(axis=1)  # by rounding
            rise += (Interval.point(prices[:, row[0]]) * missing)[:, None]
        return rise + ((slopes - Interval.point(prices[:, None])) * (boxes - Interval.point(points))[:, None]).sum(
            axis=2
        )

    def _parts(self, boxes: _Boxes, slopes: Interval, leaders: Ints) -> list[_Boxes]:
        """A smaller box, or two halves, for the functions whose slopes have the leader's signs. The others keep it."""
        (low, high, outer), places = boxes, np.arange(len(leaders))
        leaders = np.where(outer[places, leaders] > -np.inf, leaders, outer.argmax(axis=1))
        signs = np.where(slopes.low >= 0, 1, -1 * (slopes.high <= 0)) * (low < high)[:, None]
        own = slopes[places, leaders]
        is_alike = (
            np.arange(outer.shape[1]) == leaders[:, None]
            if self._rows
            else (signs == signs[places, leaders, None]).all(axis=2)
        )
        others = boxes._replace(outer=np.where(is_alike, -np.inf, outer))
        face = Interval(np.where(own.low >= 0, high, low), np.where((own.high <= 0) & (own.low < 0), low, high))
        for row in self._rows:
            face.low[:, row], face.high[:, row] = _narrowed(low[:, row], high[:, row], own[:, row])
        widths, outer = face.high - face.low, np.where(is_alike, outer, -np.inf)
        doubts = np.nan_to_num(widths * np.maximum(own.high, -own.low), nan=0.0, posinf=np.inf)
        is_blind = np.isinf(doubts).any(axis=1) | ~doubts.any(axis=1)
        doubts[is_blind] = (widths / np.where(self._widths > 0, self._widths, 1.0))[is_blind]
        across = np.arange(widths.shape[1]) == doubts.argmax(axis=1)[:, None] if widths.size else widths > 0
        middles = face.low + widths / 2
        has_shrunk = ((widths <= (high - low) / 2) & (low < high)).any(axis=1)
        is_split = ~has_shrunk & (across & (face.low < middles) & (middles < face.high)).any(axis=1)
        self.settled = np.maximum(self.settled, outer[~has_shrunk & ~is_split].max(axis=0, initial=-np.inf))
        halves = [
            _Boxes(face.low, np.where(across, middles, face.high), outer).where(is_split),
            _Boxes(np.where(across, middles, face.low), face.high, outer).where(is_split),
        ]
        return [others, _Boxes(face.low, face.high, outer).where(has_shrunk), *map(self._within_rows, halves)]

    def _within_rows(self, boxes: _Boxes) -> _Boxes:
        """Cut down to where each row can sum to 1."""
        low, high = boxes.low.copy(), boxes.high.copy()
        is_possible = np.ones(len(low), bool)
        for row in self._rows:
            sums = Interval(low[:, row], high[:, row]).sum(axis=1)
            is_possible &= (sums.low <= 1) & (sums.high >= 1)
            low[:, row], high[:, row] = _narrowed(low[:, row], high[:, row], Interval.point(0 * low[:, row]))
        return _Boxes(low, high, boxes.outer).where(is_possible)


def _middles(slopes: Interval) -> Floats:
    return np.asarray(np.nan_to_num(slopes.low / 2 + slopes.high / 2))


def _filled(low: Floats, high: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """For each box, the row that gives its spare mass to the largest slopes, and the slope at which that runs out."""
    order, places = np.argsort(-slopes, axis=1), np.arange(len(low))[:, None]
    room, spare = (high - low)[places, order], 1 - low.sum(axis=1, keepdims=True)
    taken, row = (spare - room.cumsum(axis=1) + room).clip(0, room), low.copy()
    row[places, order] += taken
    last = np.minimum((room.cumsum(axis=1) < spare).sum(axis=1, keepdims=True), low.shape[1] - 1)
    return row.clip(low, high), slopes[places, order[places, last]]


def _narrowed(low: Floats, high: Floats, slopes: Interval) -> tuple[Floats, Floats]:
    """At the best row, an entry below its upper end leaves all those with surely smaller slopes at their lower ends."""
    is_above = slopes.low[:, :, None] > slopes.high[:, None, :]  # the entry on axis 1, over that on axis 2
    others, error = (
        ~np.eye(low.shape[1], dtype=bool),
        error_of(low.shape[1] + 1) * np.maximum(high.sum(axis=1, keepdims=True), 1.0),
    )
    least = 1 - (np.where(is_above, low[:, None], high[:, None]) * others).sum(axis=2) - error
    most = 1 - (np.where(is_above.mT, high[:, None], low[:, None]) * others).sum(axis=2) + error
    return least.clip(low, high), most.clip(low, high)
