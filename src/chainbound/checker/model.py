"""A chain, read from the plain data of its file."""

from functools import cached_property
from typing import Any

from chainbound.checker.data import is_power_of_two, listed, number, numbers, require, require_keys
from chainbound.checker.rows import Anywhere, Precise, Row, read_row
from chainbound.errors import VerificationError
from chainbound.runtime.workers import checkpoint

STATES_PER_REPORT = 10_000

# No claim depends on these, so they are not read.
_NAMING = ("variables", "labels", "rewards", "description", "notes", "step", "loop_rates")
_ORIGIN = ("nominal", "counts", "totals", "unobserved", "account", "skipped", "stops")


class Model:
    """The rows of `size` states. If some may go anywhere, they do so through a hub, whose row comes last."""

    def __init__(self, chain: Any, version: int) -> None:
        require_keys(chain, "The chain", {"rows"}, ("states", "rate", "own_rates", *_NAMING, *_ORIGIN))
        require(isinstance(chain["rows"], list) and chain["rows"], "The chain has no list of rows.")
        self.size = size = len(chain["rows"])
        self.names = listed(chain["states"], "The states", size) if "states" in chain else range(size)
        self.rates = _rates(chain, size)
        """In continuous time, the rate at which each state takes its steps."""
        self.rows: list[Row] = []
        for state, stated in enumerate(chain["rows"]):
            if state % STATES_PER_REPORT == 0:
                checkpoint("Reading row %d of %d", state, size)
            try:
                self.rows.append(read_row(stated, state, size, version))
            except VerificationError as error:
                raise VerificationError(f"Row {self.names[state]!r} is refused. {error}") from None
        self.hubs = {size} if any(row.to[-1] == size for row in self.rows) else set[int]()
        self.rows += [Anywhere(size) for _ in self.hubs]
        self.is_precise = all(isinstance(row, Precise) for row in self.rows)

    @cached_property
    def predecessors(self) -> list[list[int]]:
        predecessors: list[list[int]] = [[] for _ in self.rows]
        for state, row in enumerate(self.rows):
            for successor in row.to:
                predecessors[successor].append(state)
        return predecessors


def _rates(chain: dict[str, Any], size: int) -> list[float] | None:
    if "rate" not in chain:
        require("own_rates" not in chain, 'The chain has "own_rates" and no "rate".')
        return None
    rate = number(chain["rate"], "The rate")
    rates = numbers(chain["own_rates"], "The states' own rates", size) if "own_rates" in chain else [rate] * size
    require(all(map(is_power_of_two, {rate, *rates})), "A rate of steps should be a power of two.")
    return rates
