"""A chain or a model with actions, read from the plain data of its file."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

from chainbound.checker.data import is_power_of_two, listed, number, numbers, require, require_keys
from chainbound.checker.rows import Anywhere, Precise, Row, read_row
from chainbound.errors import VerificationError
from chainbound.runtime.workers import checkpoint

STATES_PER_REPORT = 10_000

# No claim depends on these, so they are not read.
_NAMING = ("variables", "labels", "rewards", "description", "notes", "step", "loop_rates")
_ORIGIN = ("nominal", "counts", "totals", "unobserved", "account", "skipped", "stops")


class Model:
    """A row for each *choice* of `size` states. In a chain each state has one, which has the state's number.

    If some rows may go anywhere, they do so through a hub. It comes after the states, and its row after theirs.
    """

    def __init__(self, chain: Any, version: int) -> None:
        require_keys(chain, "The chain", {"rows"}, ("states", "choices", "rate", "own_rates", *_NAMING, *_ORIGIN))
        require(isinstance(chain["rows"], list) and chain["rows"], "The chain has no list of rows.")
        self.has_actions = "choices" in chain
        counts = _counts_of_choices(chain) if self.has_actions else [1] * len(chain["rows"])
        self.size = size = len(counts)
        self.n_choices = sum(counts)
        self.names = listed(chain["states"], "The states", size) if "states" in chain else range(size)
        self.rates = _rates(chain, size)
        """In continuous time, the rate at which each state takes its steps."""
        self.owners = [state for state, count in enumerate(counts) for _ in range(count)]
        """The state that each row belongs to."""
        self.rows: list[Row] = []
        for state, stated in zip(self.owners, listed(chain["rows"], "The rows", self.n_choices), strict=True):
            if len(self.rows) % STATES_PER_REPORT == 0:
                checkpoint("Reading row %d of %d", len(self.rows), self.n_choices)
            try:
                self.rows.append(read_row(stated, state, size, version))
            except VerificationError as error:
                which = f"Choice {len(self.rows) - sum(counts[:state])} of" if self.has_actions else "Row"
                raise VerificationError(f"{which} {self.names[state]!r} is refused. {error}") from None
        self.hubs = {size} if any(row.to[-1] == size for row in self.rows) else set[int]()
        self.rows += [Anywhere(size) for _ in self.hubs]
        self.owners += self.hubs
        offsets = [0, *accumulate(counts + [1] * len(self.hubs))]
        self.choices: list[Sequence[int]] = list(starmap(range, pairwise(offsets)))
        """For each state and the hub, the numbers of the rows that it may choose."""
        self.is_precise = all(isinstance(row, Precise) for row in self.rows)
        self.follows_policy = False

    def offering(self, choices: list[Sequence[int]]) -> Self:
        """The model with only these choices. Rows keep their numbers."""
        restricted = copy(self)
        restricted.choices = choices
        return restricted

    def under(self, policy: Any) -> Self:
        """The model in which each state has only the choice at its position in the policy."""
        chain = self.offering(self.choices.copy())
        chain.follows_policy = True
        for state, position in enumerate(listed(policy, "A policy", self.size)):
            own = self.choices[state]
            if type(position) is not int or not 0 <= position < len(own):
                raise VerificationError(
                    f"A policy takes the position {position!r:.60} in {self.names[state]!r}. It should be one from 0 "
                    f"to {len(own) - 1}."
                )
            chain.choices[state] = (own[position],)
        return chain

    def choices_in(self, states: Iterable[int]) -> Iterator[int]:
        return (choice for state in states for choice in self.choices[state])

    def nodes(self) -> set[int]:
        """The states and the hub."""
        return set(range(len(self.choices)))

    @cached_property
    def predecessors(self) -> list[list[int]]:
        """For each node, the rows that have an entry for it."""
        predecessors: list[list[int]] = [[] for _ in self.choices]
        for choice, row in enumerate(self.rows):
            for successor in row.to:
                predecessors[successor].append(choice)
        return predecessors


def _counts_of_choices(chain: dict[str, Any]) -> list[int]:
    actions = chain["choices"]
    require(
        isinstance(actions, list) and all(isinstance(own, list) and set(map(type, own)) == {str} for own in actions),
        f'"choices" should list the names of at least one action for each state, not {actions!r:.60}.',
    )
    require("rate" not in chain, "A model with actions has no rates.")
    return list(map(len, actions))


def _rates(chain: dict[str, Any], size: int) -> list[float] | None:
    if "rate" not in chain:
        require("own_rates" not in chain, 'The chain has "own_rates" and no "rate".')
        return None
    rate = number(chain["rate"], "The rate")
    rates = numbers(chain["own_rates"], "The states' own rates", size) if "own_rates" in chain else [rate] * size
    require(all(map(is_power_of_two, {rate, *rates})), "A rate of steps should be a power of two.")
    return rates
