"""The question that a claim answers. Each is about costs: a time counts steps, and a probability pays at the end."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from math import inf
from typing import Any

from chainbound.checker.data import (
    bits_needed,
    listed,
    number,
    numbers,
    positions,
    require,
    require_keys,
    scaled,
)
from chainbound.checker.discount import Kept, kept_in_steps, kept_under_rates
from chainbound.checker.equation import GREATEST, LEAST, Equation
from chainbound.checker.model import Model

_ALWAYS = {"question", "within", "lower", "upper", "error"}
_CERTIFICATES = {"least", "greatest"}
_COSTS = {"until", "costs", "transitions", "amounts", "discount", "steps_per_year", "count"}
_KEYS = {  # by question, and by whether it is without a step limit
    ("probability", True): {"target", "avoid"} | _CERTIFICATES,
    ("probability", False): {"target", "avoid"},
    ("time", True): {"target"} | _CERTIFICATES,
    ("expectation", False): {"values"},
    ("cost", True): _COSTS | _CERTIFICATES,
    ("cost", False): _COSTS,
    ("long_run", True): {"costs", "transitions", "amounts"} | _CERTIFICATES,
}
_WITH_ACTIONS = {
    "probability": {"aim", "policies"},
    "time": {"aim", "policies"},
    "cost": {"aim", "policies", "choice_costs"},
}
_AIMS = {"min": LEAST, "max": GREATEST}
_HALVES_ON_LEAVING = {"start": 2, "half": 1, "end": 0}

Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Question:
    model: Model
    steps: int | None
    through: set[int]
    """The states that the chain moves on from."""
    final: list[float]
    """What each state pays when the chain stops there, or the steps run out."""
    costs: list[Interval]
    """For each state, and 0 where the chain stops."""
    choice_costs: list[Interval] = field(default_factory=list)
    """The same for each choice, or for none. They are paid at the start of the step."""
    transitions: dict[tuple[int, int], Interval] = field(default_factory=dict)
    """By choice and successor."""
    must_arrive: bool = False
    aim: int = 0
    """With actions: whether the controller seeks the least or the greatest."""
    count: str = "start"
    kept: list[Kept] | None = None
    error_floor: float = 0.0
    """The error is relative to the value's size, or to this if it is larger."""
    is_long_run: bool = False
    """Whether it is for the mean of the costs a step, or a unit of time, and not for their total."""

    def is_precise(self) -> bool:
        """Whether its least and its greatest value are one."""
        return self.model.is_precise and all(low == high for low, high in self._amounts())

    def bits_needed(self) -> int:
        """So many doublings make every cost whole, also when it is halved or divided by a rate."""
        costs = chain([1.0], self.final, chain.from_iterable(self._amounts()))
        return bits_needed(costs) + int(max(2.0, *self.model.rates or [1.0])).bit_length()

    def equation(self, sense: int, sign: int, bits: int) -> Equation:
        """The equation for `sign` times the least or the greatest value, scaled by 2^bits."""
        model, end = self.model, int(sense == GREATEST)
        costs = scaled([sign * interval[end] for interval in self.costs], bits)
        if model.rates:  # a cost is paid for the mean wait, 1 / rate
            waits = map(float.as_integer_ratio, model.rates)
            leaving = [cost * time // steps for cost, (steps, time) in zip(costs, waits, strict=True)]
            leaving, arriving = [self._discounted(x, cost) for x, cost in enumerate(leaving)], [0] * model.size
        else:
            leaving = [cost * _HALVES_ON_LEAVING[self.count] // 2 for cost in costs]
            arriving = [cost - paid for cost, paid in zip(costs, leaving, strict=True)]
        leaving = [leaving[x] for x in model.owners[: model.n_choices]]
        for choice, cost in enumerate(scaled([sign * interval[end] for interval in self.choice_costs], bits)):
            leaving[choice] += cost
        amounts = scaled([sign * interval[end] for interval in self.transitions.values()], bits)
        moves = {pair: self._move(*pair, amount) for pair, amount in zip(self.transitions, amounts, strict=True)}
        return Equation(
            model=model,
            sense=sign * sense,
            through=self.through,
            final=scaled([sign * value for value in self.final], bits),
            leaving=leaving + [0] * len(model.hubs),
            arriving=arriving,
            moving={c: [moves.get((c, z), 0) for z in model.rows[c].to] for c in {c for c, _ in moves}},
            kept=self.kept,
            penalty=sign * inf if self.must_arrive else 0,
        )

    def _amounts(self) -> Iterator[Interval]:
        return chain(self.costs, self.choice_costs, self.transitions.values())

    def _move(self, source: int, target: int, amount: int) -> int:
        if self.model.rates:  # a self-loop is no event, and a jump comes at the end of the wait
            return 0 if source == target else self._discounted(source, amount)
        at_once = amount * _HALVES_ON_LEAVING[self.count] // 2
        return at_once + self._discounted(source, amount - at_once)

    def _discounted(self, choice: int, amount: int) -> int:
        return self.kept[choice].of(amount) if self.kept else amount


def read_question(model: Model, claim: Any) -> Question:
    name, steps = claim["question"], claim["within"]
    keys = _KEYS.get((name, steps is None))
    require(keys, f"The question {name!r:.60} is not known, or has the wrong keys for its limit.")
    require(name in _WITH_ACTIONS or not model.has_actions, f"The question {name!r} takes no model with actions.")
    required = _ALWAYS.union(keys or (), _WITH_ACTIONS[name] if model.has_actions else ())
    require_keys(claim, f"The question {name!r}", required, ["must_arrive"] if name == "cost" else [])
    require(steps is None or not model.rates, "An answer with a time limit under rates keeps no evidence to check.")
    require(steps is None or (type(steps) is int and steps >= 0), f"The limit {steps!r:.60} is no number of steps.")
    if not model.has_actions:
        return _question(model, claim)
    require(claim["aim"] in _AIMS, f'The aim {claim["aim"]!r:.60} should be "min" or "max".')
    require_keys(claim["policies"], '"policies"', {"lower", "upper"})
    return replace(_question(model, claim), aim=_AIMS[claim["aim"]])


def _question(model: Model, claim: dict[str, Any]) -> Question:
    name, size = claim["question"], model.size
    if name == "cost":
        return _cost(model, claim)
    if name == "long_run":
        plain = {"until": [], "discount": 0, "steps_per_year": 1, "count": "start"}
        return replace(_cost(model, claim | plain), is_long_run=True)
    target, avoid = (set(positions(claim.get(key, []), f'"{key}"', size)) for key in ("target", "avoid"))
    through = set(range(size)) - target - avoid
    if name == "expectation":
        final = numbers(claim["values"], "The values", size)
    else:
        final = [float(name == "probability" and x in target) for x in range(size)]
    each_step = (1.0, 1.0) if name == "time" else (0.0, 0.0)
    return Question(
        model=model,
        steps=claim["within"],
        through=through,
        final=final,
        costs=[each_step if x in through else (0.0, 0.0) for x in range(size)],
        error_floor=max(map(abs, final)) if min(final) < 0 else 0.0,
    )


def _cost(model: Model, claim: dict[str, Any]) -> Question:
    size, count = model.size, claim["count"]
    require(count == "start" or (count in _HALVES_ON_LEAVING and not model.rates), f"The count {count!r:.60} is wrong.")
    through = set(range(size)).difference(positions(claim["until"], '"until"', size))
    costs = [cost if x in through else (0.0, 0.0) for x, cost in enumerate(_intervals(claim["costs"], "costs", size))]
    stated = claim.get("choice_costs", [])
    stated = [] if stated == [] else _intervals(stated, "choices' costs", model.n_choices)
    choice_costs = [cost if model.owners[choice] in through else (0.0, 0.0) for choice, cost in enumerate(stated)]
    transitions, kept = _transitions(model, claim), _kept(model, claim)
    amounts = [0.0, *chain(*costs, *choice_costs, *transitions.values())]
    require(
        "must_arrive" not in claim or (claim["must_arrive"] is True and claim["within"] is None and not kept),
        '"must_arrive" should be true or absent, and goes with no step limit and no discount.',
    )
    return Question(
        model=model,
        steps=claim["within"],
        through=through,
        final=[0.0] * size,
        costs=costs,
        choice_costs=choice_costs,
        transitions=transitions,
        must_arrive="must_arrive" in claim,
        count=count,
        kept=kept,
        error_floor=max(map(abs, amounts)) if min(amounts) < 0 < max(amounts) else 0.0,
    )


def _transitions(model: Model, claim: dict[str, Any]) -> dict[tuple[int, int], Interval]:
    pairs, transitions = claim["transitions"], {}
    require(isinstance(pairs, list), "The transitions are no list.")
    for pair, amount in zip(pairs, _intervals(claim["amounts"], "amounts", len(pairs)), strict=True):
        source, target = listed(pair, "A transition", 2)
        positions([source], "A transition", model.n_choices, "choices" if model.has_actions else "states")
        positions([target], "A transition", model.size)
        require((source, target) not in transitions, "A transition has two costs.")
        goes_anywhere = model.rows[source].to[-1] in model.hubs
        require(not (goes_anywhere and any(amount)), "Rows that may go anywhere take no costs on transitions.")
        transitions[source, target] = amount
    return transitions


def _intervals(stated: Any, what: str, count: int) -> list[Interval]:
    pairs = [numbers(pair, f"Each of the {what}", 2) for pair in listed(stated, f"The {what}", count)]
    require(all(low <= high for low, high in pairs), f"Each of the {what} should have its lower end first.")
    return [(low, high) for low, high in pairs]


def _kept(model: Model, claim: dict[str, Any]) -> list[Kept] | None:
    discount, year = number(claim["discount"], "The discount"), number(claim["steps_per_year"], "steps_per_year")
    require(discount >= 0 and year > 0, "The discount should be at least 0, and steps_per_year above 0.")
    if not discount:
        return None
    if model.rates:
        return kept_under_rates(discount, year, model.rates)
    return [kept_in_steps(discount, year)] * model.n_choices
