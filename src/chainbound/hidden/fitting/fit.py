"""Fitting a hidden model: from users' arguments to a task, and from its best climb to a `Fit`."""

from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from operator import length_hint
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.checks import generator, real_array, whole_number
from chainbound.errors import InputError, listing
from chainbound.hidden.emissions.ending import Ending, running_part
from chainbound.hidden.fitting import data
from chainbound.hidden.fitting.counting import counted, known_weights
from chainbound.hidden.fitting.em import Climb, Model, Task
from chainbound.hidden.fitting.families.base import NO_DATA, Family, NumericFamily
from chainbound.hidden.fitting.families.gaussian import Covariance
from chainbound.hidden.fitting.outliers import outliers_among
from chainbound.hidden.fitting.result import Fit
from chainbound.hidden.fitting.search import searched
from chainbound.hidden.fitting.selection import held_out_scores, simplest_good
from chainbound.hidden.fitting.structure import Structure
from chainbound.hidden.model import HMM
from chainbound.hidden.observations import distinct
from chainbound.hidden.sequences import sequence_starts
from chainbound.numerics.arrays import Ints, Mask

_MAX_STATES = 2_000
_MAX_CELLS = 250_000_000  # steps times states; EM keeps five doubles for each
_PARTS = ("initial", "transition", "emission")


def fit_hmm(
    observations: Any,
    *,
    n_states: int | Iterable[int] | None = None,
    emission: Literal["categorical", "gaussian", "poisson"] | None = None,
    structure: str | ArrayLike | None = None,
    covariance: Covariance = "full",
    components: int = 1,
    ends_in: Hashable = None,
    lengths: ArrayLike | None = None,
    features: Iterable[Hashable] | None = None,
    true_states: Any = None,
    start: HMM | None = None,
    fixed: str | Iterable[str] = (),
    keep_outliers: bool = False,
    seed: Any = 0,
    restarts: int = 20,
    max_iterations: int = 2000,
    tolerance: float = 1e-9,
    executor: Executor | None = None,
) -> Fit:
    """A model with this kind of `emission`, for one sequence, a list of them, or several end to end with `lengths`.

    With `true_states` it is found by counting. Otherwise EM runs from `start`, whose `fixed` parts stay as they are, or
    from `restarts` random points and then from splits and merges, until an iteration gains less than `tolerance` an
    observation. Of several `n_states`, held-out likelihood chooses one.

    `structure` is "full", "progressive", "left-to-right", "birth-death", "cycle", or a matrix with 0 for the moves that
    cannot occur. "left-to-right:3" moves up to 3 states on. Gaussians may be mixtures of several `components`.
    `ends_in` names one more state, which each sequence enters after its last observation. An `executor` shares out the
    starting points.
    """
    _check_options(emission, start, structure, covariance, components, ends_in, features)
    like, held = None if start is None else running_part(start.emission), _fixed_parts(fixed, start)
    several = lengths is None and data.is_list_of_sequences(observations, emission, like, true_states)
    sequences = list(observations) if several else [observations]
    truth = None if true_states is None else data.known_states(sequences, true_states if several else [true_states])
    candidates = _candidates(n_states, None if truth is None else distinct(truth), start)
    names = candidates[-1]
    _check_size(len(names), sum(map(length_hint, sequences)), components)

    like = like or data.template(emission, sequences, components, features)
    family = data.family_of(like, data.checked(like, sequences), covariance, held)
    starts = sequence_starts(list(map(len, sequences)) if several else lengths, len(family.observations))
    has_end = ends_in is not None or (start is not None and isinstance(start.emission, Ending))
    states = None if truth is None else _positions(truth, names)
    if has_end:
        family, starts, states = _with_ends(family, starts, states)
    left_out = _outliers(family, states, keep_outliers)
    data.check_fittable(family := family.without(left_out) if left_out.any() else family)

    limits = whole_number(max_iterations, "max_iterations", 1), float(real_array(tolerance, "The tolerance", 0))
    shapes = [_structure(structure, len(each), has_end, start) for each in candidates]
    tasks = [Task(family, starts, shape, held, *limits) for shape in shapes]
    rng, tries = generator(seed), whole_number(restarts, "restarts", 1, 1e6)
    task, held_out = tasks[0], {}
    if len(tasks) > 1:
        scores = held_out_scores(tasks, tries, rng, executor)
        task, names = tasks[chosen := simplest_good(scores)], candidates[chosen]
        held_out = dict(zip(map(len, candidates), scores.sum(axis=1).tolist(), strict=True))
    if states is not None and start is None and isinstance(structure, str):
        names, states = _in_order(task, names, states)
    names = start.states if start else _with_end_name(names, ends_in)

    first = None if start is None else Model(start.initial, start._entries.dense(), like)
    if states is not None:
        best = counted(task, states, names, first)
    elif first is not None:
        best = task.climbed(Climb(first))
    else:
        best = searched(task, tries, rng, executor)
        if (more := _outliers(family, task.weights(best.model).argmax(axis=1), keep_outliers)).any():
            task, left_out = replace(task, family=family.without(more)), left_out | more
            best = task.climbed(Climb(best.model))
        best = _sorted(task, best)
    return Fit(
        hmm=task.hmm(task.cautious(best.model, best.counts), names),
        most_likely=task.hmm(best.model, names),
        log_likelihood=task.log_likelihood(best.model),
        converged=best.converged,
        iterations=best.iterations,
        n_parameters=task.n_parameters,
        n_observations=task.family.count,
        outliers=np.unique(np.nonzero(left_out[~task.is_end] if left_out.any() else [])[0]).tolist(),
        held_out=held_out,
    )


def _check_options(
    emission: Any, start: Any, structure: Any, covariance: Any, components: Any, ends_in: Any, features: Any
) -> None:
    """An option that would have no effect is refused."""
    if not isinstance(ends_in, Hashable):
        raise InputError(f"ends_in is {ends_in!r:.60}. Give one name.")
    if start is not None:
        if not isinstance(start, HMM):
            raise InputError(f"The start is {start!r:.60}. Give an HMM, such as an earlier fit's `hmm`.")
        ends_alike = ends_in is None or (isinstance(start.emission, Ending) and start.states[-1] == ends_in)
        if structure is not None or components != 1 or features is not None or not ends_alike:
            raise InputError(
                "The start gives the structure, the components, the features and any end. Leave those out."
            )
    is_gaussian = hasattr(running_part(start.emission), "covariances") if start else emission == "gaussian"
    if not is_gaussian and (covariance != "full" or components != 1 or features is not None):
        raise InputError("A covariance, components and features are for Gaussian emissions. Leave them out.")


def _fixed_parts(fixed: str | Iterable[str], start: HMM | None) -> frozenset[str]:
    parts = [fixed] if isinstance(fixed, str) else list(fixed or ())
    if parts and start is None:
        raise InputError(f"{listing(parts)} cannot be fixed without values. Give a model to start from.")
    own = running_part(start.emission).parameters if start else ()
    known = [*_PARTS, *(name for name in ("weights", "means", "covariances") if name in own)]
    if unknown := [part for part in parts if part not in known]:
        raise InputError(f"The model has no part {unknown[0]!r} to fix. Choose from {listing(known, 6)}.")
    return frozenset(parts)


def _candidates(n_states: Any, known: list[Hashable] | None, start: HMM | None) -> list[Sequence[Hashable]]:
    """The running states' names for each number to try. True states are indices only if some are left unseen."""
    own = None if start is None else start.states[: running_part(start.emission).n_states]
    given = known if own is None else own
    if isinstance(n_states, Iterable) and not isinstance(n_states, str):
        counts = sorted({whole_number(n, "A number in n_states", 1, _MAX_STATES) for n in n_states})
        if not counts or given is not None:
            raise InputError(
                f"n_states is {n_states!r:.60}. Give at least one number, and only one with true states or a start."
            )
        return [range(n) for n in counts]
    n = whole_number(len(given) if n_states is None and given is not None else n_states, "n_states", 1, _MAX_STATES)
    if own is not None and len(own) != n:
        raise InputError(f"n_states is {n}, and the states given are {len(own)}. Leave it out.")
    for names in (own or range(n), range(n), known or ()):
        if len(names) == n and set(known or ()) <= set(names):
            return [names]
    raise InputError(f"There are to be {n} states, and the true ones are {listing(known or [])}. Make them agree.")


def _check_size(n_states: int, steps: int, components: Any) -> None:
    if n_states * (cells := steps * whole_number(components, "components", 1)) > _MAX_CELLS:
        raise InputError(
            f"A fit of {n_states:,} states to {steps:,} steps is past the limit of {_MAX_CELLS:,} for states times "
            f"steps times components. Take up to {_MAX_CELLS // cells:,} states, or fewer steps."
        )


def _positions(truth: list[Any], names: Sequence[Hashable]) -> Ints:
    positions: dict[Hashable, int] = {name: at for at, name in enumerate(names)} | {None: -1}
    return np.array([positions[name] for name in truth], np.int64)


def _with_ends(family: Family[Any], starts: Ints, states: Ints | None) -> tuple[Family[Any], Ints, Ints | None]:
    """With an empty step after each sequence."""
    if family.count and not (is_observed := np.logical_or.reduceat(family.present, starts[:-1])).all():
        raise InputError(f"Sequence {is_observed.argmin()} has no observation, so it shows no life. Leave it out.")
    values = family.observations.astype(np.result_type(family.observations, np.asarray(family.gap)))
    longer = replace(family, observations=np.insert(values, starts[1:], family.gap, axis=0))
    return longer, starts + np.arange(len(starts)), None if states is None else np.insert(states, starts[1:], -1)


def _with_end_name(names: Sequence[Hashable], ends_in: Hashable) -> Sequence[Hashable]:
    if ends_in is None:
        return range(len(names)) if list(names) == list(range(len(names))) else names
    if str(ends_in) in map(str, names):
        raise InputError(f"The end is named {ends_in!r}, as a state with observations is. Give it a name of its own.")
    return [*names, ends_in]


def _outliers(family: Family[Any], states: Ints | None, keep: bool) -> Mask:
    if keep or not isinstance(family, NumericFamily) or not family.count:
        return np.zeros((len(family.observations), 1), bool)
    return outliers_among(family.points, states)


def _structure(structure: Any, n_running: int, has_end: bool, start: HMM | None) -> Structure:
    if start is not None:
        return Structure.of_model(start)
    return Structure.of("full" if structure is None else structure, n_running, has_end)


def _in_order(task: Task, names: Sequence[Hashable], states: Ints) -> tuple[Sequence[Hashable], Ints]:
    """True states in the order of their names if that suits the structure, and otherwise in the one that they show."""
    weights = known_weights(states, len(names))
    moves = task.counts(weights).moves
    if not moves[task.structure.moves == 0].any():
        return names, states
    order = task.structure.order(moves, task.progress @ weights / np.maximum(weights.sum(axis=0), NO_DATA))
    return [names[at] for at in order], np.append(order.argsort(), -1)[states]


def _sorted(task: Task, climb: Climb) -> Climb:
    """Where the order of the states is free, they rise by the emission's first mean, rate or probability."""
    model, counts = climb.model, climb.counts
    if not task.structure.is_full or counts is None:
        return climb
    columns = model.emission.columns()
    order = next(column for name, column in columns.items() if name != "weight_0").argsort(kind="stable")
    whole = np.r_[order, len(order) : len(model.initial)]
    pairs = np.ix_(whole, whole)
    return replace(
        climb,
        model=Model(model.initial[whole], model.transition[pairs], model.emission._reordered(order.tolist())),
        counts=replace(counts, firsts=counts.firsts[whole], moves=counts.moves[pairs], visits=counts.visits[order]),
    )
