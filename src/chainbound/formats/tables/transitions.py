"""The transitions that a matrix or a list of edges holds, with their values still as cells."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from chainbound.actions.choices import Choices
from chainbound.chain.account import Account
from chainbound.formats.tables.cells import Row
from chainbound.formats.tables.columns import Column


@dataclass
class Cells:
    names: list[str]
    kind: str | None = None
    """What the header says that the values are."""
    lines: Any = field(default_factory=list)
    """For each cell, in a list or an array. So are the positions of its two states."""
    sources: Any = field(default_factory=list)
    targets: Any = field(default_factory=list)
    texts: Column = field(default_factory=list)
    empty_rows: set[int] = field(default_factory=set)
    """The states whose row is there, and all zeros."""
    notes: list[str] = field(default_factory=list)
    used: int = 0
    """How many of the table's rows."""
    left_out: Counter[str] = field(default_factory=Counter)
    is_tally: bool = False
    """Whether each value is a number of the table's rows, and so has no line of its own."""
    beside: list[list[str]] = field(default_factory=list)
    """In a table with actions: the column of those, and then one for each of `reward_names`."""
    reward_names: list[str] = field(default_factory=list)
    choices: Choices | None = None
    """Once they are known, the `sources` are their numbers."""

    def add(self, line: int, source: int, target: int, text: str) -> None:
        self.lines.append(line)
        self.sources.append(source)
        self.targets.append(target)
        self.texts.append(text)

    def skip(self, row: Row, reason: str) -> None:
        self.left_out[reason] += 1
        if self.left_out.total() <= 5:
            self.notes.append(f"Line {row.line} ({' '.join(filter(None, row.cells))[:40]!r}) is left out.")

    @property
    def account(self) -> Account:
        return Account(self.used, dict(+self.left_out))
