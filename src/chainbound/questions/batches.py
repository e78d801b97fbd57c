"""A question for chains side by side, solved as for one chain, and its answer cut into theirs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from chainbound.chain.many import Chains
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.numerics.rounding import Enclosure
from chainbound.questions.bounds import Bounds
from chainbound.questions.conditional import conditional_hitting_time
from chainbound.questions.cost import expected_cost
from chainbound.questions.curve import hitting_curve
from chainbound.questions.expectation import expected_value
from chainbound.questions.long_run import long_run
from chainbound.questions.probability import hitting_probability
from chainbound.questions.quantile import hitting_quantile
from chainbound.questions.ranges import Range
from chainbound.questions.time import hitting_time
from chainbound.runtime.workers import warnings_of
from chainbound.solve.objective import End, Objective
from chainbound.solve.prepared import Prepared
from chainbound.solve.reductions.costs import UndefinedTotalError

_WITH_BOUNDS = hitting_probability, hitting_time, expected_cost, expected_value, long_run
_WITH_RANGES = hitting_curve, hitting_quantile, conditional_hitting_time


def can_be_batched(question: object) -> bool:
    return isinstance(question, partial) and not question.args and question.func in _WITH_BOUNDS + _WITH_RANGES


def in_one_batch(question: Any, chains: Chains) -> list[Any]:
    """The first chain is solved alone, which checks the arguments. So is any whose answer needs a message."""
    first, found = question(chains[0]), None
    with suppress(UndefinedTotalError, InputError):
        if len(chains) > 1:
            rest = chains.part(1, len(chains))
            found = _bounds(first, rest) if isinstance(first, Bounds) else _ranges(first, question, rest)
    return [first] + [
        question(chains[number]) if answer is None else answer
        for number, answer in enumerate(found or [None] * (len(chains) - 1), 1)
    ]


def _bounds(first: Bounds, chains: Chains) -> list[Bounds | None]:
    objective, tolerance, count = first._objective, first._tolerance, len(chains)
    whole = Prepared(objective.repeated(count), tolerance).both_ends(chains.together().rows)
    least, greatest = (end.enclosure for end in whole)
    errors = np.maximum(least.errors(objective.scale), greatest.errors(objective.scale)).reshape(count, -1).max(axis=1)
    lower, upper = least.low.reshape(count, -1).copy(), greatest.high.reshape(count, -1).copy()
    return [
        Bounds(chain, low, high, error, objective, tolerance, _Ends(whole, number, chain, objective, tolerance))
        if error <= tolerance
        else None
        for number, (chain, low, high, error) in enumerate(zip(chains, lower, upper, errors.tolist(), strict=True))
    ]


def _ranges(first: Range, question: Any, chains: Chains) -> list[Range] | None:
    given = {name: question.keywords.get(name) for name in ("target", "avoid")}
    masks = {name: np.tile(first.chain.mask(each), len(chains)) for name, each in given.items() if each is not None}
    whole, warned = warnings_of(partial(question, chains.together(), **masks))
    if warned or not whole.tight:
        return None
    shape, ends = (*whole.lower.shape[:-1], len(chains), -1), (whole.lower, whole.upper, whole.estimate)
    same = first.subject, first.is_marginal, first._objective
    lower, upper, estimate = (np.moveaxis(np.reshape(each, shape), -2, 0) for each in ends)
    return [Range(chain, lower[at], upper[at], estimate[at], True, *same) for at, chain in enumerate(chains)]


class _Ends(Sequence[End]):
    """One chain's part of both ends of a batch, cut out when it is asked for."""

    __slots__ = "_chain", "_number", "_objective", "_tolerance", "_whole"

    def __init__(self, whole: list[End], number: int, chain: Chain, objective: Objective, tolerance: float) -> None:
        self._whole, self._number, self._chain = whole, number, chain
        self._objective, self._tolerance = objective, tolerance

    def __len__(self) -> int:
        return len(self._whole)

    def __getitem__(self, side: Any) -> Any:
        end, size = self._whole[side], len(self._chain.states)
        states = slice(self._number * size, (self._number + 1) * size)
        return End(
            enclosure=Enclosure(end.enclosure.low[states], end.enclosure.high[states]),
            witness=end.witness and partial(self._witness, side),
            certificate=end.certificate and partial(_part_of, end.certificate, states),
            bias=None if end.bias is None else end.bias[states],
        )

    def _witness(self, side: int, *step: int) -> Any:
        witness = Prepared(self._objective, self._tolerance).both_ends(self._chain.rows)[side].witness
        assert witness is not None
        return witness(*step)


def _part_of(certificate: Callable[[], dict[str, Any]], states: slice) -> dict[str, Any]:
    return {name: value[states] if np.ndim(value) else value for name, value in certificate().items()}
