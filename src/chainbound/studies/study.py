"""The Study: a user's description of a model, checked and translated for each strategy."""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from chainbound.arguments.checks import distributions, non_negative, whole_number
from chainbound.display import Table, Tabular
from chainbound.errors import InputError, listing
from chainbound.formats.documents import fields
from chainbound.parameters.cells import REST, Cells
from chainbound.parameters.names import Names
from chainbound.parameters.program import Node, Program
from chainbound.parameters.syntax import compiled, unknown
from chainbound.solve.objective import LEAVING_SHARES
from chainbound.solve.shared.totals import Payments, System
from chainbound.solve.shared.validity import Rule, check_ranges, rules_for
from chainbound.studies.inputs import Inputs, section

FORMAT, VERSION = "chainbound-study", 1
MOST_STATES, MOST_STEPS, MOST_PARTS = 200, 10_000, 20  # and of strategies, and of outcomes
NET_BENEFIT = "net_benefit"
_MOST_DISCOUNT = 0.99  # more is surely meant as a percentage

_SETTINGS = ["format", "version", "title", "count", "steps_per_year", "effect", "converts"]
_OPTIONAL = [*_SETTINGS, "parameters", "chains", "tables", "transitions", "rates", "strategies"]


class Strategy(NamedTuple):
    cells: Cells
    systems: dict[str, System]
    """By outcome."""
    rules: list[Rule]
    steps: int
    """How many values of t its expressions need."""


class Study(Tabular):
    """One model, its outcomes, and the strategies to compare. It takes a dict with the keys of a study's file.

    The files that it names are looked for in `folder`.
    """

    def __init__(self, content: Mapping[str, Any], *, folder: str | Path = ".") -> None:
        given = fields(
            dict(content) if isinstance(content, Mapping) else content,
            "The study",
            ["states", "start", "within", "outcomes"],
            _OPTIONAL,
        )
        if (given.get("format", FORMAT), given.get("version", VERSION)) != (FORMAT, VERSION):
            raise InputError(
                f"The format is {given.get('format')!r:.60}, version {given.get('version')!r:.20}. Give {FORMAT!r} and "
                f"version {VERSION}, or upgrade chainbound."
            )
        if ("rates" in given) == ("transitions" in given):
            raise InputError("The study needs either [transitions] or [rates]. Give one of the two.")
        self._given, self.has_rates, self.title = given, "rates" in given, str(given.get("title", ""))
        self.states = _states(given["states"])
        self.start, self.within = self._start(given["start"]), self._within(given["within"])
        self.outcomes = list(_some(given, "outcomes"))
        if NET_BENEFIT in self.outcomes:
            raise InputError(f"The outcome {NET_BENEFIT!r} is the one that a price adds. Give yours another name.")
        self.effect = self._effect(given.get("effect"))
        """The outcome that is bought with `cost`, if that is clear."""
        self.program = Program()
        self.inputs = Inputs(self.program, given, Path(folder))
        changes = _some(given, "strategies") if "strategies" in given else {"base": {}}
        scopes = {name: self.inputs.scope(name, own) for name, own in changes.items()}
        self.models = dict[str, Strategy]()
        for name, scope in scopes.items():
            self.models[name] = self._strategy(scope)
            scope.check(changes[name], f"strategies.{name} changes")
        for name, model in self.models.items():
            check_ranges(self.program, model.rules, self.inputs.ranges, model.steps, self.under(name))

    @property
    def strategies(self) -> list[str]:
        return list(self.models)

    def under(self, strategy: str) -> str:
        """For a message."""
        return f", under {strategy!r}," * ("strategies" in self._given)

    def _table(self, brief: bool) -> Table:
        ranges, title = self.inputs.ranges, f"Study of {listing(self.strategies)}, for {listing(self.outcomes)}"
        lower, upper = ([ends[side] for ends in ranges.ends] for side in (0, 1))
        return Table(title, {"parameter": ranges.names, "value": ranges.values, "from": lower, "to": upper}, 1)

    def _place(self, name: Any, what: str) -> int:
        if name not in self.states:
            raise InputError(f"{what}: {unknown(name, 'state', self.states)}.")
        return self.states.index(name)

    def _start(self, given: Any) -> np.ndarray:
        weights = [0.0] * len(self.states)
        for name, weight in (given if isinstance(given, Mapping) else {str(given): 1}).items():
            weights[self._place(name, "The start")] = non_negative(weight, f"The start's weight of {name!r}")
        return distributions(weights, "The start", 1)

    def _within(self, given: Any) -> float:
        return non_negative(given, "within", True) if self.has_rates else whole_number(given, "within", 1, MOST_STEPS)

    def _effect(self, given: Any) -> str | None:
        others = [name for name in self.outcomes if name != "cost"]
        if given is not None and given not in others:
            raise InputError(f"The effect: {unknown(given, 'outcome beside cost', others)}.")
        return (given or (others[0] if len(others) == 1 else None)) if "cost" in self.outcomes else None

    def _strategy(self, scope: Names) -> Strategy:
        key, program = "rates" if self.has_rates else "transitions", self.program
        rows = {
            self._place(source, f"[{key}]"): {
                self._place(target, f"{key}.{source}"): REST
                if cell == "rest"
                else compiled(cell, scope, f"{key}.{source}.{target}")
                for target, cell in section(section(self._given, key), source, f"{key}.").items()
            }
            for source in section(self._given, key)
        }
        if self.has_rates and (loops := [self.states[x] for x, row in rows.items() if x in row]):
            raise InputError(f"rates.{loops[0]} has a rate to itself, which changes nothing. Leave it out.")
        pivots = next((model.cells.pivots for model in self.models.values()), None)  # a difference needs one pattern
        cells = Cells.of(program, self.states, rows, np.array(self.inputs.ranges.values), self.has_rates, pivots)
        rules = rules_for(program, cells)
        systems = {outcome: self._system(outcome, cells, scope, rules) for outcome in self.outcomes}
        steps = math.ceil(self.within) if any(program.uses_time[rule.node] for rule in rules) else 1
        if steps > MOST_STEPS:
            raise InputError(
                f"within is {self.within:g}, and t may take {MOST_STEPS:,} values. Take a longer unit of time."
            )
        return Strategy(cells, systems, rules, steps)

    def _system(self, outcome: str, cells: Cells, scope: Names, rules: list[Rule]) -> System:
        """Each amount adds a rule."""
        place, program = f"outcomes.{outcome}", self.program
        given = section(self._given["outcomes"], outcome, "outcomes.")
        fields(
            given,
            f"[{place}]",
            *((["hit"], []) if "hit" in given else ([], ["states", "transitions", "discount", "count"])),
        )
        if not any(map(given.get, ("hit", "states", "transitions"))):
            raise InputError(f"[{place}] counts nothing. Give it states, transitions or hit.")

        def amount(value: Any, where: str, problem: str = "") -> Node:
            rules.append(Rule(compiled(value, scope, f"{place}.{where}"), f"{place}.{where}", problem))
            return rules[-1].node

        count, targets = given.get("count", self._given.get("count", "start")), given.get("hit", [])
        if not isinstance(count, str) or count not in LEAVING_SHARES or (self.has_rates and count != "start"):
            raise InputError(f"count is {count!r:.40}. Give 'start', 'end' or 'half', and with rates none.")
        is_hit = np.isin(
            range(len(self.states)),
            [self._place(each, f"{place}.hit") for each in (targets if isinstance(targets, list) else [targets])],
        )
        discount = amount(given.get("discount", 0), "discount", "is {:.6g}, below 0")
        excess = program.subtract(program.number(_MOST_DISCOUNT), discount)
        rules.append(Rule(excess, f"{place}.discount", "is {:.6g}, where 3.5% would be 0.035", discount))
        yearly = program.apply("log", program.add(program.one, discount))
        payments = Payments(
            states={
                self._place(name, f"{place}.states"): amount(value, f"states.{name}")
                for name, value in section(given, "states", f"{place}.").items()
            },
            moves={
                self._move(name, place): amount(value, f"transitions.{name}")
                for name, value in section(given, "transitions", f"{place}.").items()
            },
            leaving_share=LEAVING_SHARES[count],
            force=program.divide(yearly, program.number(1 if discount == program.zero else self._steps_per_year)),
        )
        if len(payments.moves) < len(section(given, "transitions")):
            raise InputError(f"{place}.transitions has a move twice. Give each once.")
        return System.of(program, cells, ~is_hit, is_hit.astype(float), payments, given.get("discount", 0) != 0)

    def _move(self, text: str, place: str) -> tuple[int, int]:
        splits = [(text[:at].strip(), text[at + 1 :].strip()) for at, mark in enumerate(text) if mark == ">"]
        if not splits:
            raise InputError(f"{place}.transitions has {text!r}. Write a move as in 'A > B'.")
        source, target = next((each for each in splits if set(each) <= set(self.states)), splits[0])
        move = self._place(source, f"{place}.transitions"), self._place(target, f"{place}.transitions")
        key = "rates" if self.has_rates else "transitions"
        if source != target and target not in section(self._given[key], source):
            raise InputError(f"{place}.transitions has {text!r}, and [{key}] has no such move. Check its direction.")
        return move

    @cached_property
    def _steps_per_year(self) -> float:
        """For discounts. By default it is that of the chains."""
        if "steps_per_year" in self._given:
            return non_negative(self._given["steps_per_year"], "steps_per_year", True)
        if len(known := self.inputs.steps_per_year) > 1:
            raise InputError("The chains have different steps. For the discount, give steps_per_year.")
        year = next(iter(known), 1.0)
        self.inputs.notes.append(f"Discounts are yearly, with steps_per_year = {year:g}.")
        return year


def _states(given: Any) -> list[str]:
    is_list = isinstance(given, list | tuple) and 0 < len(given) <= MOST_STATES
    if not (is_list and all(isinstance(name, str) for name in given) and len(set(given)) == len(given)):
        raise InputError(f"The states are {given!r:.80}. Give a list of up to {MOST_STATES} different names, as text.")
    return list(given)


def _some(given: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not 0 < len(found := section(given, key)) <= MOST_PARTS:
        raise InputError(f"There are {len(found)} {key}. Give from 1 to {MOST_PARTS}.")
    return found
