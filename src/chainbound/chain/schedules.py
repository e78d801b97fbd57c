"""Schedules: each period has its own chain."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

from chainbound.arguments.checks import non_negative, whole_number
from chainbound.errors import InputError, listing
from chainbound.rows.sets import RowSets
from chainbound.states.space import StateSpace

if TYPE_CHECKING:
    from chainbound.chain.model import Chain

MOST_PERIODS = 100_000
"""That one question may pass through."""
_SAME_TIME = Fraction(1, 10**12)
"""Part of the model: a period that ends within this share of a limit ends at it, as ten of 0.1 do at 1."""


class Period(NamedTuple):
    sets: RowSets
    rate: float | None
    length: float | None
    """In steps, or for rates in time. None lasts from then on."""


class Schedule(RowSets):
    """Stands in a chain's place for its rows. Whatever needs one set of rows is refused."""

    periods: Sequence[Period]
    repeats: bool

    def __init__(self, periods: Sequence[Period], repeats: bool) -> None:
        oracles = {state: oracle for period in periods for state, oracle in period.sets.oracles.items()}
        vars(self).update(periods=periods, repeats=repeats, oracles=oracles)

    def __getattr__(self, name: str) -> Any:
        if name not in ("base", "kinds", "sizes", "owners"):
            raise AttributeError(name)
        raise InputError(
            "This needs one set of rows, and the chain follows a schedule. Ask for a probability, a time, a cost, an "
            "expected value, a curve or a quantile, or take one of chain.periods."
        )

    def __repr__(self) -> str:
        return f"Schedule of {len(self.periods)} periods"

    def is_precise(self) -> bool:
        return all(sets.is_precise() for sets in self._distinct())

    def n_entries(self) -> int:
        return max(sets.n_entries() for sets in self._distinct())

    def duration(self) -> Fraction:
        """Of the periods that end. Among rates, a jump takes no time."""
        in_time = self._is_in_time()
        return sum((Fraction(each.length or 0) for each in self.periods if each.rate or not in_time), Fraction(0))

    def longest_limit(self) -> float:
        if self.repeats:
            return float(MOST_PERIODS // len(self.periods) * self.duration())
        return math.inf if self.periods[-1].length is None else float(self.duration())

    def between(self, start: float | None, end: float) -> list[tuple[int, float]]:
        """The number of each period on the way, and how much of it is passed. A jump at the end counts.

        One at the start does not, unless that is None for the very beginning.
        """
        first, last, duration = Fraction(start or 0), Fraction(end), self.duration()
        if last > duration * (1 + _SAME_TIME) and not (self.repeats or self.periods[-1].length is None):
            raise InputError(
                f"The limit is {end!r}, and the schedule ends at {float(duration):g}. Give its last chain the length "
                "None, or let it repeat."
            )
        if self.repeats and last / duration * len(self.periods) > MOST_PERIODS:
            raise InputError(f"The limit of {end!r} passes over {MOST_PERIODS:,} periods. Take a shorter one.")
        return list(self._pieces(first if start is not None else Fraction(-1), last))

    def _pieces(self, first: Fraction, last: Fraction) -> Iterator[tuple[int, float]]:
        now, in_time, numbers = Fraction(0), self._is_in_time(), range(len(self.periods))
        for number in cycle(numbers) if self.repeats else numbers:
            _, rate, length = self.periods[number]
            if in_time and rate is None:
                yield from [(number, length or 0)] * (now > first * (1 + _SAME_TIME))
                continue
            ends = last if length is None else now + Fraction(length)
            left = min(ends, last) - max(now, first)
            while left > 0:  # in parts that doubles hold
                part = float(left) if Fraction(float(left)) <= left else float(left) * (1 - 2.0**-52)
                yield number, part
                left -= Fraction(part) or left
            if length is None or (now := ends) > last * (1 + _SAME_TIME * in_time):
                return

    def _is_in_time(self) -> bool:
        return any(period.rate for period in self.periods)

    def _distinct(self) -> list[RowSets]:
        return list({id(period.sets): period.sets for period in self.periods}.values())


def scheduled(kind: type[Chain], given: Any, repeats: bool) -> Chain:
    periods = _checked(kind, given, repeats)
    chains = [chain for chain, _ in periods]
    first, rates = chains[0], [chain.rate for chain in chains if chain.rate]
    timed = [chain for chain in chains if chain.rate or not rates]
    if len(steps := {chain.step for chain in timed} - {None}) > 1:
        raise InputError(f"The chains have different steps: {listing(sorted(map(str, steps)))}. Make them agree.")
    labels = {label: chain.mask(label) for chain in reversed(chains) for label in chain.labels}
    rows = Schedule([Period(chain.rows, chain.rate, length) for chain, length in periods], repeats)
    nominal = rows if rows.is_precise() else None
    if nominal is None and all(chain.nominal is not None for chain in chains):
        nominal = Schedule(
            [Period(chain.nominal or chain.rows, chain.rate, length) for chain, length in periods], repeats
        )
    return kind(
        space=StateSpace(len(first.states), first.states, labels),
        rows=rows,
        nominal=nominal,
        description=f"a schedule of {len(periods):,} periods{', repeated' * repeats}",
        notes=tuple(dict.fromkeys(note for chain in chains for note in chain.notes)),
        rewards={name: each for chain in reversed(chains) for name, each in chain.rewards.items()},
        rate=max(rates, default=None),
        step=next(iter(steps), None),
        periods=tuple(periods),
    )


def stopped(chain: Chain, states: Any) -> Chain:
    """As `Chain.stopped_at`, for each period."""
    assert isinstance(chain.rows, Schedule)
    if all(each.skips is None for each, _ in chain.periods):
        return chain
    mask = chain.mask(states)
    again = scheduled(
        type(chain), [(each.stopped_at(mask), length) for each, length in chain.periods], chain.rows.repeats
    )
    return replace(again, space=chain.space)


def _checked(kind: type[Chain], given: Any, repeats: bool) -> list[tuple[Chain, float | None]]:
    periods = list(given) if isinstance(given, list | tuple | Iterator) else []
    if not 0 < len(periods) <= MOST_PERIODS:
        raise InputError(f"The schedule is {given!r:.60}. Give a list of 1 to {MOST_PERIODS:,} pairs (chain, length).")
    checked = list[tuple[Any, float | None]]()
    for number, period in enumerate(periods, start=1):
        chain, length = period if isinstance(period, list | tuple) and len(period) == 2 else (None, None)
        what = f"Period {number}"
        if not isinstance(chain, kind):
            raise InputError(f"{what} is {period!r:.60}. Give a chain and its length, as in (stress, 2).")
        if type(chain.rows) is not RowSets or chain.own_rates is not None:
            raise InputError(f"{what} has a schedule, shared parameters, or rates too far apart. Give a plain chain.")
        if chain.states is not (states := periods[0][0].states) and list(chain.states) != list(states):
            raise InputError(
                f"{what} has the states {listing(chain.states)}, and the first has {listing(states)}. Give each chain "
                "the same states, in the same order."
            )
        if length is None and (repeats or number < len(periods)):
            raise InputError(f"{what} has no end. Only the last may have none, in a schedule that does not repeat.")
        if length is not None:
            what = f"The length of period {number}"
            length = non_negative(length, what, True) if chain.rate else whole_number(length, what, 1, 1e9)
        checked.append((chain, length))
    if checked[-1][1] is None and not checked[-1][0].rate and any(chain.rate for chain, _ in checked):
        raise InputError("The last period has no end, but among rates its steps take no time. Give it a length.")
    return checked
