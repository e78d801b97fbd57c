"""Users' observations, as one sequence or several, checked and laid end to end for a fit."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import length_hint
from typing import Any, get_args

import numpy as np

from chainbound.arguments.alignment import labels_of, names_among
from chainbound.arguments.checks import whole_number
from chainbound.errors import InputError, listing
from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.emissions.gaussian import Gaussian
from chainbound.hidden.emissions.mixture import GaussianMixture
from chainbound.hidden.emissions.poisson import Poisson
from chainbound.hidden.fitting.families.base import Family
from chainbound.hidden.fitting.families.categorical import CategoricalFamily
from chainbound.hidden.fitting.families.gaussian import Covariance, GaussianFamily
from chainbound.hidden.fitting.families.mixture import MixtureFamily
from chainbound.hidden.fitting.families.poisson import PoissonFamily
from chainbound.hidden.fitting.features import constant_features, ranges
from chainbound.hidden.observations import END_TO_END, Observations, as_names, as_numbers, check_same_steps, distinct
from chainbound.hidden.sequences import joined

_MAX_SYMBOLS, _MAX_COMPONENTS = 100_000, 100
_LARGEST = 1e150  # whose square still has room
_LONGEST_VECTOR = 4  # a longer list within a list is as likely a sequence as one step's vector


def is_list_of_sequences(observations: Any, kind: str | None, like: Emission | None, true_states: Any) -> bool:
    """Whether the items are whole sequences, and not steps. If nothing tells, that is an error."""
    if not isinstance(observations, list | tuple) or not observations:
        return False
    if true_states is not None:
        return isinstance(true_states, list | tuple) and bool(true_states) and _is_run(true_states[0], tuples=False)
    first, count = observations[0], len(observations)
    if like is None and set(map(type, observations)) == {str} and len(set(observations)) == count:
        if len(first) > _LONGEST_VECTOR:  # text is a symbol if any comes twice
            raise InputError(
                f"The observations are {count:,} different texts. If each is a sequence of letters, split it with "
                "list(). If each is one step, give a NumPy array."
            )
    elif all(_is_run(item, tuples=not isinstance(like, Categorical)) for item in observations):
        sizes = set(map(len, observations))
        if sizes == {1} and not _is_run(next(iter(np.asarray(first, object)))):
            return False
        if len(sizes) > 1 or np.ndim(first) > 1:
            return True
        is_short, takes_vectors = len(first) <= _LONGEST_VECTOR, like.width != 1 if like else kind == "gaussian"
        if takes_vectors and (like is not None or (is_short and len(first) < count)):
            return False
        if isinstance(first, list | tuple) and len(first) < count and (is_short or takes_vectors):
            raise InputError(
                f"The observations are {count:,} lists of {len(first):,} values. If each is a sequence, give a list "
                "of arrays. If each is one step, give one array, or a Series of tuples."
            )
        return True
    return False


def template(kind: Any, sequences: list[Any], components: Any, features: Iterable[Hashable] | None) -> Emission:
    """An emission of one state that takes these observations."""
    if kind == "gaussian":
        shape = _numbers(sequences).shape
        if len(shape) > 2 or (len(shape) == 2 and shape[1] >= max(sum(map(len, sequences)), 2)):
            raise InputError(
                f"The observations have shape {shape}. Give one row a step, and more steps than columns. {END_TO_END}"
            )
        names = names_among(labels_of(sequences[0], 1)) if features is None else features
        if (count := whole_number(components, "components", 1, _MAX_COMPONENTS)) == 1:
            return Gaussian(np.zeros((1, *shape[1:])), 1.0, names)
        return GaussianMixture(np.full((1, count), 1 / count), np.zeros((1, count, *shape[1:])), 1.0, names)
    if kind == "poisson":
        return Poisson([1.0])
    if kind != "categorical":
        raise InputError(f"The emission is {kind!r}. Give 'categorical', 'gaussian' or 'poisson'.")
    symbols = distinct(chain.from_iterable(map(_symbols, sequences)))
    if not 0 < len(symbols) <= _MAX_SYMBOLS:
        raise InputError(f"There are {len(symbols):,} different symbols. Give from 1 to {_MAX_SYMBOLS:,}.")
    return Categorical(np.full((1, len(symbols)), 1 / len(symbols)), symbols)


def checked(like: Emission, sequences: list[Any]) -> Observations:
    parts = []
    for at, sequence in enumerate(sequences):
        with _naming(at, sequences):
            parts.append(like.checked(like.aligned(sequence, ()), 1))
    return joined(parts)


def known_states(sequences: list[Any], true_states: list[Any]) -> list[Any]:
    """One name a step, with None where it is not known."""
    if len(true_states) != len(sequences):
        raise InputError(f"There are true states for {len(true_states)} of {len(sequences)} sequences. Give them all.")
    names: list[Any] = []
    for at, (sequence, states) in enumerate(zip(sequences, true_states, strict=True)):
        with _naming(at, sequences):
            check_same_steps(sequence, states)
            if len(found := as_names(states, "The true states")) != (steps := length_hint(sequence)):
                raise InputError(f"There are {len(found)} true states for {steps} observations. Give one a step.")
            names += found
    return names


def family_of(like: Emission, observations: Observations, covariance: Any, fixed: frozenset[str]) -> Family[Any]:
    if not isinstance(covariance, str) or covariance not in get_args(Covariance):
        raise InputError(f"The covariance is {covariance!r}. Give one of {listing(get_args(Covariance))}.")
    match like:
        case Gaussian():
            return GaussianFamily(like, observations, covariance, fixed)  # type: ignore[arg-type]
        case GaussianMixture():
            return MixtureFamily(like, observations, covariance, fixed)  # type: ignore[arg-type]
        case Poisson():
            return PoissonFamily(like, observations)
        case Categorical():
            return CategoricalFamily(like, observations)
    raise InputError(f"The start has a {type(like).__name__}. Give a categorical, Gaussian or Poisson emission.")


def check_fittable(family: Family[Any]) -> None:
    if not family.count:
        raise InputError("There is no observation to fit. Give some that are not missing.")
    if not isinstance(family, GaussianFamily | MixtureFamily):
        return
    lows, highs = ranges(family.points)
    if (largest := max(highs.max(), -lows.min())) > _LARGEST:
        raise InputError(
            f"An observation is as large as {largest:g}. Give them in a unit that keeps them within 1e150."
        )
    if (is_constant := constant_features(family.points)).any() and not family.fixed & {"emission", "covariances"}:
        name = family.like.features[int(is_constant.argmax())]
        raise InputError(f"The feature {name!r} has no two different values. Leave out a column that never varies.")


def _is_run(item: Any, tuples: bool = True) -> bool:
    return isinstance(item, list) or (tuples and isinstance(item, tuple)) or len(getattr(item, "shape", ())) > 0


def _numbers(sequences: list[Any]) -> Observations:
    """The first sequence that is not empty."""
    at = next((at for at, sequence in enumerate(sequences[:-1]) if len(sequence)), len(sequences) - 1)
    with _naming(at, sequences):
        return as_numbers(sequences[at], 0)


def _symbols(sequence: Any) -> list[Any]:
    is_plain = type(sequence) is np.ndarray and sequence.dtype.kind in "iuf"  # and so quick to thin out
    return as_names(np.unique(sequence) if is_plain else sequence, "The observations")


@contextmanager
def _naming(at: int, sequences: list[Any]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Sequence {at}: {error}" if len(sequences) > 1 else str(error)) from None
