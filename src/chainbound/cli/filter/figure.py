"""The figure of `chainbound filter`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import chainbound as cb
from chainbound.cli.common.figures import write_figure
from chainbound.cli.filter.decisions import Decided
from chainbound.errors import InputError


class DecisionsFigure:
    """Several sequences are drawn end to end."""

    def __init__(self, path: Path, risks: list[float], names: Sequence[Any]) -> None:
        self._path, self._risks, self._names = path, risks, names
        self._sequences: dict[str, list[list[int]]] = {}

    def watching(self, blocks: Iterable[Decided]) -> Iterator[Decided]:
        """The same blocks, whose decisions are kept as they pass."""
        for block in blocks:
            names = block.extras[0] if block.extras else [""] * len(block.steps)
            for name, *decided in zip(names, *block.decisions, strict=True):
                self._sequences.setdefault(name, []).append(decided[: len(self._risks)])
            yield block

    def write_watched(self) -> None:
        if not self._sequences:
            raise InputError(f"There is no observation to draw in {self._path}. Give one a line.")
        self.write(list(zip(*(step for steps in self._sequences.values() for step in steps), strict=True)))

    def write(self, decisions: Any, truth: list[Any] | None = None) -> None:
        draw = partial(cb.plot_decisions, decisions, risks=self._risks, names=self._names, true_states=truth)
        write_figure(self._path, {"": {"Decisions over time": draw}})
