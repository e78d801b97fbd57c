"""The prover's pass over the nodes. It checks each one's drift, and on the way improves the policy.

A node's *drift* is cost + sum_y p(y) (v(y) - v(x)) under its best row, and is 0 at the exact values. If it is at most 0
everywhere then v lies above them, and if it is at least 0 then below. Values are aimed a small *margin* to one side, so
that the drift's sign is certain in spite of rounding.

`_measure` and the two lines that set `is_proven` carry the proof. The rest decides only how soon it is found.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import device, kernel, signed
from chainbound.numerics.rounding import UNDERFLOW, UNIT, error_of, sum_roundings
from chainbound.rows.extremes import has_exact_members, maximise, still_best
from chainbound.rows.table import Rows, Scratch, sense_at
from chainbound.solve.equation import cost_at
from chainbound.solve.fixpoint.values import GAIN_ROUNDINGS, fill_gains, shift
from chainbound.solve.policy import Policy, adopt, expectation, is_blank, outflow_of, quick_expectation

_MARGIN = 2.5  # in errors; half of it must still exceed one error
_LOCAL_STEPS = 8
_WIDE = 24  # entries; from here a sum gains from vectors


class Aim(NamedTuple):
    costs: Floats
    sense: int
    direction: int
    margins: Floats
    """What the tolerance allows at each node, or a single one for all."""
    improves: bool
    may_stay: bool
    """Whether a row may keep all of its mass on its own node."""
    waiting: int = 0
    """In a game: nodes of this sense keep their rows, where they lie on a cycle."""


class Findings(NamedTuple):
    """What a sweep finds at each node."""

    defect: Floats
    """The change in cost that would bring the policy's drift to its aim."""
    outflow: Floats
    proven: Mask
    """Whether the drift certainly has the sign that the bound needs."""


class Summary(NamedTuple):
    switched: int
    """How many rows changed."""
    excess: float
    """The largest defect, in margins."""
    largest: float
    """The largest defect."""
    inherited: float
    """The largest defect before any row changed, which the last linear solve should have removed."""
    most_drift: float
    """No node's drift, times its sense, is above this."""


class _Node(NamedTuple):
    """Amounts are times the node's sense, so that its best row has the largest drift."""

    width: int
    loop: int
    cost: float
    outward: float
    """1 if the bound is an outer one, which no row may pass. -1 if it is an inner one, which some row must reach."""
    margin: float
    resolution: float
    """The absolute precision to which the value is held."""
    roundings: int
    """Of a term, before the sum: in its gain, its mass and their product."""
    optimiser_error: float
    underflow: float


class _Measure(NamedTuple):
    defect: float
    """How far the drift is from its aim."""
    margin: float
    outflow: float
    passes: bool
    most_drift: float


@kernel
def sweep(
    rows: Rows,
    order: Ints,
    alone: Mask,
    aim: Aim,
    values: Floats,
    policy: Policy,
    findings: Findings,
    scratch: Scratch,
) -> tuple[int, float, float, float, float]:
    """Fill `findings`, and return a Summary's fields.

    A node that is `alone`, on no cycle, is solved on the spot. Its predecessors come later, so no check is outdated.
    """
    switched, excess, largest, inherited, most_drift = 0, 0.0, 0.0, 0.0, 0.0
    precision = 16 * UNIT ** values.shape[1]  # some ulps of a value's last term; it shapes only the margin
    place = step = 0
    while place < len(order):  # flat, since an inner loop for the steps compiles to far slower code
        node = signed(order[place])
        start = signed(rows.indptr[node])
        width = rows.indptr[node + 1] - start
        sign, cost = sense_at(rows, node, aim.sense), cost_at(rows, aim.costs, node)
        loop = fill_gains(values, node, rows.indices[start : start + width], sign, scratch.gains, scratch.spill)
        is_best = still_best(policy.marks, start, width, scratch.gains, 0.0)
        here = _Node(
            width=width,
            loop=loop,
            cost=sign * cost,
            outward=sign * aim.direction,
            margin=aim.margins[node if len(aim.margins) > 1 else 0],
            resolution=precision * abs(values[node, 0]),
            roundings=GAIN_ROUNDINGS + rows.mass_roundings + 1,
            # A gate's chance of stopping may be off by TINIEST, which is UNDERFLOW * UNIT / 2. It then loses its value.
            underflow=UNDERFLOW * (1 + UNIT * abs(values[node, 0]) if len(aim.costs) > 1 else 1.0),
            optimiser_error=0.0 if is_best else maximise(rows, node, scratch),
        )
        held = _measure(policy.masses, start, scratch.gains, here)
        noise = abs(held.defect) if abs(held.defect) > held.margin / 2 and not alone[place] else 0.0
        inherited = max(inherited, noise)
        is_proven, most = held.passes, held.most_drift

        if not is_best:
            best, has_row = _measure(scratch.masses, signed(0), scratch.gains, here), not is_blank(policy, start)
            is_proven = best.passes or (held.passes and here.outward < 0 and has_row and has_exact_members(rows, node))
            most = best.most_drift
            may_switch = aim.improves and (best.outflow > 0 or aim.may_stay)
            has_turn = alone[place] or sign != aim.waiting
            if may_switch and (not has_row or (has_turn and _is_better(best, held, noise, alone[place]))):
                adopt(policy, start, width, scratch)
                held = best
                switched += 1

        if alone[place] and step < _LOCAL_STEPS and abs(held.defect) > held.margin / 4:
            shift(values, node, sign * held.defect / held.outflow, scratch.spill)
            step += 1
            continue
        place, step = place + 1, 0

        # A value that overflowed stays unproven, and the others go on without it.
        is_off = held.margin / 4 < abs(held.defect) < np.inf
        findings.defect[node] = sign * held.defect if is_off else 0.0
        findings.outflow[node] = held.outflow
        findings.proven[node] = is_proven
        most_drift = max(most_drift, most if most < np.inf else np.inf)
        if is_off:
            excess = max(excess, abs(held.defect) / held.margin)
            largest = max(largest, abs(held.defect))
    return switched, excess, largest, inherited, most_drift


@device
def _measure(masses: Floats, start: int, gains: Floats, here: _Node) -> _Measure:
    """The rounding that `error_of` adds is that of adding the cost. A comparison with 0 needs none."""
    gain, magnitude, error = 0.0, 0.0, np.inf
    if here.width > _WIDE and here.margin > 0:
        gain, magnitude = quick_expectation(masses, start, here.width, gains)
        error = error_of(here.roundings + sum_roundings(here.width, False)) * (abs(here.cost) + magnitude)
    if not error < here.margin / 64:
        gain, magnitude = expectation(masses, start, here.width, gains, True)
        error = error_of(here.roundings + sum_roundings(here.width, True)) * (abs(here.cost) + magnitude)
    drift, error = here.cost + gain, error + here.optimiser_error + here.underflow
    outflow = outflow_of(masses, start, here.width, here.loop)
    margin = _MARGIN * error + here.margin + here.resolution * outflow
    return _Measure(
        defect=drift + here.outward * margin,
        margin=margin,
        outflow=outflow,
        passes=here.outward * drift + error <= 0,
        most_drift=drift + error,
    )


@device
def _is_better(best: _Measure, held: _Measure, noise: float, is_alone: bool) -> bool:
    """Switch only on a gain beyond both rounding and the `noise` that the linear solver left."""
    if held.outflow == 0:
        return True
    if noise > 0:
        return best.defect - held.defect > 2 * noise
    return best.defect > (held.defect if is_alone else min(best.margin / 2, held.defect + best.margin / 16))
