"""The options that a reader was given. None is ever ignored."""

from collections.abc import Hashable, Sequence
from typing import Any

from chainbound.chain.model import Chain
from chainbound.chain.sequences import Counts
from chainbound.errors import InputError
from chainbound.states import StateSpace


def flag(name: str) -> str:
    """An option as the command and as Python spell it."""
    return f"--{'as' if name == 'kind' else name.replace('_', '-')} ({name}= in Python)"


class Options:
    def __init__(self, **given: Any) -> None:
        self._given = {name: value for name, value in given.items() if value is not None}
        self._unused = set(self._given)

    def peek(self, name: str) -> Any:
        return self._given.get(name)

    def take(self, name: str, choices: Sequence[object] = ()) -> Any:
        self._unused.discard(name)
        value = self._given.get(name)
        if choices and value not in (None, *choices):
            raise InputError(f"{flag(name)} is {value!r}. Give one of {', '.join(map(str, choices))}.")
        return value

    def chain_from_counts(
        self, counts: Any, names: Sequence[Hashable], absorbing: Sequence[Hashable] = (), **more: Any
    ) -> Chain:
        """`absorbing` adds to the user's, and the user's options override `more`."""
        keys = ("confidence", "unseen", "allowed", "dirichlet")
        given = {name: value for name in keys if (value := self.take(name)) is not None}
        if isinstance(given.get("allowed"), Counts):
            given["allowed"] = _pattern(given["allowed"], names)
        declared = self.take("absorbing")
        if absorbing:
            declared = [*absorbing, *([declared] if isinstance(declared, str) else declared or [])]
        return Chain.from_counts(counts, names, absorbing=() if declared is None else declared, **more | given)

    def refuse_unused(self) -> None:
        for name in sorted(self._unused):
            raise InputError(f"{flag(name)} does not apply to this file. Leave it out.")


def _pattern(allowed: Counts, names: Sequence[Hashable]) -> Any:
    space = StateSpace(len(allowed.states), allowed.states)
    order = [space.index(str(name)) for name in names]
    return allowed.counts.tocsr()[order][:, order]
