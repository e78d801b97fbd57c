"""Results with their evidence: saving them, and having them checked.

A file is checked as it stands, so the solver's modules are imported only for objects that come from them.
"""

import gc
import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from chainbound.checker.claims import check
from chainbound.checker.data import positions, refusing_damage, require
from chainbound.checker.model import Model
from chainbound.checker.proofs import require_few_steps
from chainbound.errors import InputError, VerificationError
from chainbound.formats.documents import VERSIONS, names_from, parse_document, write_document
from chainbound.formats.text import FilePath, naming, read_text
lazy from chainbound.formats.chain_json import chain_content, storable_content
lazy from chainbound.formats.choices import AnyModel
lazy from chainbound.questions.bounds import Bounds
lazy from chainbound.states.valuations import Valuations


def write_result(bounds: Bounds[Any] | Sequence[Bounds[Any]], path: FilePath) -> None:
    """Save bounds on one model, with that model, their certificates and any policies, for `verify`."""
    answers = [bounds] if isinstance(bounds, Bounds) else list(bounds)
    if not answers or any(each.chain is not answers[0].chain for each in answers):
        raise InputError("A result file holds bounds on exactly one chain. Write a file for each.")
    claims = list(map(_claim, answers))
    write_document(path, "result", {"chain": storable_content(answers[0].chain), "answers": claims})


def verify(result: Bounds[Any] | FilePath, chain: AnyModel | None = None) -> bool:
    """Recheck bounds, or a file of them, in exact arithmetic. Returns True, or raises `VerificationError`.

    They are checked against `chain` if it is given, and otherwise against the chain that they carry. With
    actions, each end's policy must attain it too.
    """
    with _collector_paused():
        _verify(result, chain)
    return True


def _verify(result: Bounds[Any] | FilePath, chain: AnyModel | None) -> None:
    if isinstance(result, str | os.PathLike):
        with naming(result):
            saved = parse_document(read_text(result), "result", ["chain", "answers"])
        version, content, claims = saved["version"], saved["chain"], saved["answers"]
    else:
        version, claims, content = VERSIONS["result"], [_claim(result)], chain_content(result.chain)
    require(isinstance(claims, list) and claims, "The file holds no answer.")
    if chain is not None:
        with refusing_damage():
            require(list(chain.states) == _names(content), "The result is for other states than this chain has.")
            stops = [chain.states[at] for at in positions(content.get("stops", []), '"stops"', len(chain.states))]
            for claim in claims:
                _require_same_stops(chain, stops, claim)
        saved_choices, content = content.get("choices"), chain_content(chain.stopped_at(stops))
        require(content.get("choices") == saved_choices, "The result is for other actions than this model has.")
    with refusing_damage():
        model = Model(content, version)
        for claim in claims:
            check(model, claim)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large result is millions of lists and no cycle, which the garbage collector would search again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _names(content: dict[str, Any]) -> list[Hashable]:
    size = len(content.get("choices", content["rows"]))
    if "variables" in content:
        columns = {name: np.array(column) for name, column in content["variables"]["values"].items()}
        return list(Valuations(size, partial(dict, columns)))
    return names_from(content.get("states"), "The states") or list(range(size))


def _require_same_stops(chain: AnyModel, stops: list[Hashable], claim: dict[str, Any]) -> None:
    """The result's counts must end their steps at every state that ends its question."""
    ends = {chain.states[at] for key in ("target", "avoid", "until") for at in claim.get(key, ())}
    if (skips := getattr(chain, "skips", None)) is not None and (missed := ends & set(skips.states) - set(stops)):
        raise VerificationError(f"The result rests on counts that skip entries into {missed.pop()!r}.")


def _claim(bounds: Bounds[Any]) -> Any:
    """A policy for each step takes long to work out, so one that could not be checked is refused first."""
    if (objective := bounds._objective).aim and objective.limit:
        require_few_steps(objective.limit, len(bounds.lower))
    return _plain(bounds.evidence())


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if not isinstance(value, np.ndarray | np.number | float):
        return value
    plain, beyond = np.asarray(value).astype(object), ~np.isfinite(value)
    plain[beyond] = np.asarray(value)[beyond].astype(str).tolist()
    return plain.tolist()
