"""A study's outcomes at given points of its parameters. Nothing here is certified."""

import math
from concurrent.futures import Executor
from functools import partial

import numpy as np
lazy from scipy.linalg import expm

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
from chainbound.parameters.program import Node
from chainbound.runtime.workers import run_each
from chainbound.solve.shared.totals import Total
from chainbound.solve.shared.validity import check_points
from chainbound.studies.study import Study

_CELLS_AT_ONCE, _MOST_AT_ONCE = 500_000, 1_000  # amounts, and draws
_TRACED_TIMES = 100


def outcomes_at(study: Study, points: Floats) -> Floats:
    """Points x strategies x outcomes."""
    found, known = np.empty((len(points), len(study.models), len(study.outcomes))), dict[Node, Floats]()
    for row, (name, model) in enumerate(study.models.items()):
        check_points(study.program, model.rules, study.inputs.ranges, points, model.steps, study.under(name), known)
        for column, system in enumerate(model.systems.values()):
            found[:, row, column] = (Total(study.program, system, study.within).at(points, known) * study.start).sum(
                axis=1
            )
    if not np.isfinite(found).all():
        raise InputError("An outcome has amounts beyond 1e60. Give them in a larger unit.")
    return found


def drawn_outcomes(study: Study, count: int, rng: np.random.Generator, executor: Executor | None) -> Floats:
    """The parts and their seeds do not depend on the workers."""
    size = max(
        Total(study.program, system, study.within).size() * model.steps
        for model in study.models.values()
        for system in model.systems.values()
    )
    each = min(max(_CELLS_AT_ONCE // size, 1), _MOST_AT_ONCE)
    counts = [min(each, count - done) for done in range(0, count, each)]
    jobs = list(zip(rng.spawn(len(counts)), counts, strict=True))
    return np.concatenate(run_each(partial(_part, study), jobs, size=count * size, executor=executor))


def _part(study: Study, job: tuple[np.random.Generator, int]) -> Floats:
    rng, count = job
    points = np.tile(np.array(study.inputs.ranges.values, float), (count, 1))
    for law in study.inputs.laws:
        points[:, law.places] = law.drawn(rng, count)
    try:
        return outcomes_at(study, points)
    except InputError as error:
        raise InputError(f"{error} That point is a draw, so a distribution reaches too far.") from None


def one_way_points(study: Study, count: int) -> Floats:
    """Parameters x `count` x parameters: each across its range, with the others at their values.

    In a row that sums to 1, the largest of the other cells makes up for it, as far as its own range allows.
    """
    ranges = study.inputs.ranges
    box, values = ranges.box(), np.array(ranges.values, float)
    low, high = box.low[0] - values, box.high[0] - values
    ways = np.eye(len(values))
    for row in ranges.rows:
        for place in row.tolist() if len(row) > 1 else ():
            other = max(set(row.tolist()) - {place}, key=values.__getitem__)
            ways[place, other] = -1
            low[place], high[place] = (
                max(low[place], values[other] - box.high[0, other]),
                min(high[place], values[other] - box.low[0, other]),
            )
    return np.asarray(values + np.linspace(low, high, count).T[..., None] * ways[:, None]).clip(box.low, box.high)


def traces(study: Study, strategy: str) -> tuple[Floats, Floats]:
    """Times, and each state's probability at each, for the estimate."""
    model, size = study.models[strategy], len(study.states)
    entries = model.cells.entries(study.program)
    values = study.program.at(
        [node for *_, node in entries], np.array([study.inputs.ranges.values], float), model.steps
    )
    times = (
        np.arange(math.ceil(study.within) + 1.0).clip(max=study.within)
        if not study.has_rates or model.steps > 1
        else np.linspace(0, study.within, _TRACED_TIMES + 1)
    )
    shares = [study.start]
    for step, span in enumerate(np.diff(times)):
        matrix = np.zeros((size, size))
        for (source, target, _), own in zip(entries, values, strict=True):
            matrix[source, target] = own[0, min(step, own.shape[1] - 1)]
        shares.append(shares[-1] @ (expm(span * (matrix - np.diag(matrix.sum(axis=1)))) if study.has_rates else matrix))
    return times, np.array(shares)
