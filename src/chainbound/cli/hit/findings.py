"""The question of `chainbound hit`, and what is found for one chain. Each part is solved when it is first used."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import chainbound as cb
from chainbound.cli.common.answers import (
    Answers,
    asked_states,
    influences,
    nearest_points,
    shown_states,
    span,
    unknown_estimates,
    unmatched,
)
from chainbound.cli.common.control import Control
from chainbound.cli.common.model_options import recounted
from chainbound.cli.common.options import names_in
from chainbound.cli.common.output import Format
from chainbound.cli.common.printouts import Printout
from chainbound.cli.common.starts import Starts
from chainbound.cli.common.table import Numbers, bounds_printout, numbers_for, with_observed
from chainbound.errors import InputError, listing
lazy from chainbound.analysis.records.observed import Observed, observed_rates

_MOST_OBSERVED = 1_000  # states


@dataclass(frozen=True)
class HitQuestion:
    target: list[str]
    avoid: list[str]
    limits: Sequence[float | None]
    start: list[str] | None
    portfolio: str | None
    marginal: bool
    quantile: float | None
    given_hit: bool
    risk: float
    sensitivity: str | None
    tolerance: float
    control: Control


class Findings:
    def __init__(self, question: HitQuestion, chain: cb.Chain) -> None:
        self.question, self.chain = question, chain
        self.target, self.avoid = (names_in(option, chain.states) for option in (question.target, question.avoid))
        self.goal, self.barred = chain.mask(self.target), chain.mask(self.avoid)
        self._asked = asked_states(chain, question.start)  # now, so that a wrong name is refused before any solve

    @cached_property
    def probabilities(self) -> list[cb.Bounds]:
        """For each limit."""
        given, asked = (self.chain, self.goal, self.barred), self.question
        return [cb.hitting_probability(*given, limit, asked.tolerance, aim=asked.control.aim) for limit in asked.limits]

    @cached_property
    def time(self) -> cb.Bounds:
        return cb.hitting_time(self.chain, self.goal, tolerance=self.question.tolerance, aim=self.question.control.aim)

    @cached_property
    def risk_time(self) -> cb.Bounds:
        return cb.hitting_time(self.chain, self.goal, self.question.risk, self.question.tolerance)

    @cached_property
    def answers(self) -> Answers:
        chain, asked = self.chain, self.question
        answers: dict[str, list[Any]] = {"probability": self.probabilities}
        if asked.marginal and chain.rate is not None:
            times = [limit or 0 for limit in asked.limits]
            curve = cb.hitting_curve(chain, self.goal, times=times, avoid=self.barred, marginal=True)
            answers["first_hit"] = [curve] * len(asked.limits)
        elif asked.marginal:
            steps = max(int(limit or 0) for limit in asked.limits)
            curve = cb.hitting_curve(chain, self.goal, steps=steps, avoid=self.barred, marginal=True)
            answers["first_hit"] = [curve] * len(asked.limits)
        answers["time"] = [self.time]
        if asked.quantile is not None:
            answers["quantile"] = [cb.hitting_quantile(chain, self.goal, asked.quantile, avoid=self.barred)]
        if asked.given_hit:
            given = cb.conditional_hitting_time(chain, self.goal, avoid=self.barred, tolerance=asked.tolerance)
            answers["time_given_hit"] = [given]
        if asked.risk:
            answers["risk_time"] = [self.risk_time]
        return answers

    @cached_property
    def ranking(self) -> tuple[str, list[cb.Influence]]:
        """For --sensitivity: which number is ranked for, and the ranking."""
        states = self._asked
        bounds, what = self.focus(states)
        return f"{what} from {self.chain.states[states[0]]}", influences(bounds, states, self.question.sensitivity)

    def focus(self, states: list[int]) -> tuple[cb.Bounds, str]:
        """The bounds that say most about these states, and their name: a time, if a hit is sure."""
        limit, risk = self.question.limits[-1], self.question.risk
        if limit is not None or not (risk or (self.probabilities[0].lower[states] == 1).all()):
            return self.probabilities[-1], f"probability{span(self.chain, limit)}"
        return (self.risk_time, "risk-sensitive time") if risk else (self.time, "mean time")

    @cached_property
    def decisive(self) -> tuple[list[cb.Bounds], str]:
        """With actions: the bounds that the policy is for, and their name: a time, if every policy hits surely."""
        asked = self.question
        if asked.limits[-1] is None and not asked.avoid:
            is_sure = self.time.upper < math.inf if asked.control.aim == "max" else self.probabilities[0].lower == 1
            if is_sure.all():
                return [self.time], "mean time"
        return self.probabilities, "probability"

    @cached_property
    def table(self) -> Printout:
        """To read, on the terminal or on a page."""
        return self.printout(Format.TABLE)

    def numbers(self, starts: Starts) -> dict[str, list[Numbers]]:
        """Where the records reject one matrix, the observed rates stand in place of the narrow intervals."""
        asked, chain = self.question, self.probabilities[0].chain
        numbers = numbers_for(self.answers, asked.limits, starts, bool(asked.start or asked.portfolio))
        if chain.widened and len(starts.states) <= _MOST_OBSERVED:
            observed = observed_rates(chain, self.goal, self.barred, starts.states, asked.limits)
            if starts.portfolio is not None:  # the mean of the ends is a cautious interval
                observed = Observed(*(starts.portfolio[None, starts.states] @ each for each in observed))
            numbers["probability"] = [
                with_observed(each, observed, at) for at, each in enumerate(numbers["probability"])
            ]
        return numbers

    def starts(self, output: Format, notes: list[str]) -> Starts:
        asked = self.question
        return Starts.of(
            self.chain, shown_states(self.chain, asked.start, output, [] if asked.portfolio else notes), asked.portfolio
        )

    def printout(self, output: Format) -> Printout:
        starts = self.starts(output, notes := list[str]())
        found = bounds_printout(self.probabilities[0].chain, self.numbers(starts), self.question.limits, starts, output)
        found = found._replace(
            notes=notes + recounted(self.chain, self.probabilities[0].chain) + self._notes(starts.states) + found.notes,
            about={"target": self.target},
        )
        return self.question.control.added(found, *self.decisive, starts) if self.question.control.aim else found

    def _notes(self, shown: list[int]) -> list[str]:
        """What the table of these states needs explained."""
        loose = self.question.given_hit and not self.answers["time_given_hit"][0].tight
        notes = ["The bounds on the time given a hit only enclose it: they are not tight."] * loose
        notes += unmatched("--target", self.target, self.goal) + unmatched("--avoid", self.avoid, self.barred)
        notes += unknown_estimates(self.answers, self.goal, shown)
        notes += nearest_points(*self.focus(shown), shown)
        infinite = self.chain.mask(())
        infinite[shown] = self.time.upper[shown] == math.inf
        if infinite.any() and (traps := self._traps(infinite)):
            some = listing(traps, 1) if self.chain.space.valuations else listing(traps)  # values make long names
            notes.append(f"A mean time of inf: the chain can get stuck in {some}, and never reach the target.")
        return notes + ["The mean time, plain or with --risk, does not depend on --avoid."] * bool(self.avoid)

    def _traps(self, states: Any) -> list[Any]:
        try:
            return cb.reachability(self.chain, self.goal).stuck_from(states)
        except InputError:  # with actions or shared parameters, the structure alone does not tell
            return []
