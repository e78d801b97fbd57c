"""The prover's rule of induction: components are taken in turn, each after those that it can reach.

A node on no cycle gets its enclosure from one step. In a component with cycles, enclosures are proposed for the cuts,
and then each node takes a step in turn. If the cuts' new enclosures lie within the proposed ones, then every step has
read enclosures that contain the new ones. So no further step widens any, and they hold the one solution.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask, unshared
from chainbound.numerics.kernels import kernel, pasted, unsigned
from chainbound.numerics.rounding import TINIEST
from chainbound.runtime.workers import checkpoint
from chainbound.solve.equation import Equation
from chainbound.solve.fixpoint.condensed import condense
from chainbound.solve.fixpoint.cuts import Room, Round, propose, room_for
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.graph.components import Components
from chainbound.solve.step import Chooser, step_at

_MAX_ROUNDS = 4
_NODES_BETWEEN_CHECKPOINTS = 500_000
_SMALL, _HUGE = 100, 2**20  # nodes in a component; a huge one would keep Ctrl-C waiting
_TANGLED = 1 / 4  # of a component's nodes that are cuts
_LONGEST_STRIDE = 64.0
_FAILED, _TOO_WIDE = -1, -2  # the second where a shorter stride may do


class _Task(NamedTuple):
    chooser: Chooser
    components: Components
    values: Floats
    """Nodes x 2. A value that is read before it is found is NaN, which spoils all."""
    cuts: Ints
    proposed: Floats
    room: Room
    guess: Floats
    """That of the problem, if its policies may loop."""
    tolerance: float
    scale: float
    longest_stride: float


def enclosures_by_induction(problem: Problem, tolerance: float) -> Floats | None:
    """A low and a high value for each node, in the problem's unit, or None if this rule does not suit it."""
    components, rows = problem.components, problem.rows
    largest = components.largest()
    if problem.may_diverge or _is_tangled(components, largest):
        return None
    has_cycles, values = bool(components.cuts.any()), np.empty((rows.n_nodes, 2))
    size = (largest.stop - largest.start) * has_cycles
    equation = Equation(rows=rows, moving=problem.free, costs=problem.costs)
    chooser = Chooser.of(equation, problem.sense, components.order, is_precise=problem.has_one_member_each)
    task = _Task(
        chooser=chooser,
        components=components,
        values=values,
        cuts=unshared(size, np.uint32),
        proposed=unshared((size, 2)),
        room=room_for(chooser, size),
        guess=problem.guess() if problem.may_loop and has_cycles else np.empty(0),
        tolerance=float(tolerance),
        scale=problem.scale * problem.unit,
        longest_stride=_LONGEST_STRIDE,
    )
    count = len(components.starts) - 1
    for attempt in task, task._replace(longest_stride=1.0):
        _fill_given(problem.free, problem.known.low, problem.unit, values)
        done = 0
        while 0 <= (done := _enclose_next(attempt, done)) < count:
            checkpoint("Component %d of %d", done, count)
        if done != _TOO_WIDE:
            break
    return values if done == count and np.isfinite(values).all() else None


def _is_tangled(components: Components, largest: slice) -> bool:
    """Whether most nodes lie in one component with many cuts, such as a grid. The linear solvers do better there."""
    size = largest.stop - largest.start
    is_most = size > max(_SMALL, len(components.order) / 2)
    return size > _HUGE or (is_most and bool(np.count_nonzero(components.cuts[largest]) > _TANGLED * size))


@kernel
def _fill_given(free: Mask, known: Floats, unit: float, values: Floats) -> None:
    """An infinite value is one that no free node can reach."""
    for node in range(len(free)):
        given = unit * known[node] if abs(known[node]) < np.inf else 0.0
        values[node, 0] = values[node, 1] = np.nan if free[node] else given


@kernel
def _enclose_next(task: _Task, first: int) -> int:
    """Take some components from the `first` on. Returns how many are done, or why one failed."""
    _, order, starts, is_cut = task.components
    component, count = first, len(starts) - 1
    while component < count and starts[component] < starts[first] + _NODES_BETWEEN_CHECKPOINTS:
        last, has_cycles = component + 1, is_cut[starts[component + 1] - 1]
        while not has_cycles and last < count and not is_cut[unsigned(starts[unsigned(last + 1)] - 1)]:
            last += 1
        begin, end = starts[component], starts[last]
        for attempt in range(2):
            error = _enclose(task, order[begin:end], is_cut[begin : end if has_cycles else begin], attempt > 0)
            if error < np.inf:
                break
        if not error <= task.tolerance:
            return _TOO_WIDE if error < task.longest_stride * task.tolerance else _FAILED
        component = last
    return component


@pasted
def _enclose(task: _Task, nodes: Ints, is_cut: Mask, is_careful: bool) -> float:
    """One component with cycles, or nodes on none, for which `is_cut` is empty.

    Returns the largest relative width at a cut, or inf if the values are not proven.
    """
    chooser, _, values, cuts, proposed, room, guess, _, scale, longest_stride = task
    count = 0
    for place in range(len(is_cut)):
        cuts[count] = nodes[place]
        count += is_cut[place]
    cuts = cuts[:count]
    if count:
        room.counts[0], room.counts[1] = condense(chooser, nodes, is_cut, cuts, values, guess, room.condensed), -1
    stride = min(len(nodes) / max(count, 1), longest_stride)
    for number in range(_MAX_ROUNDS):
        now = Round(number, stride, scale, len(guess) > 0, is_careful)
        if count and not propose(chooser, proposed, count, room, now):
            break
        for cut in range(count):
            values[cuts[cut], 0], values[cuts[cut], 1] = proposed[cut, 0], proposed[cut, 1]
        step_at(chooser, nodes, values, values)
        is_proven, error = True, 0.0
        for cut in range(count):
            low, high = values[cuts[cut], 0], values[cuts[cut], 1]
            is_proven &= (proposed[cut, 0] <= low) & (high <= proposed[cut, 1])
            error = max(error, (high - low) / max(low, -high, scale, TINIEST))
        if is_proven:
            return error
    return np.inf
