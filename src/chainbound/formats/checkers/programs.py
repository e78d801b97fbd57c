"""A model's source, in the PRISM language or in JANI: how Storm parses it, and what it declares."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from chainbound.errors import InputError
from chainbound.formats.options import flag
from chainbound.states.valuations import value_text

_COMMENT = re.compile(r'("[^"\n]*")|//.*')
_MODEL_TYPE = re.compile(r'(?<!")\b(?:dtmc|probabilistic|mdp|nondeterministic)\b(?!")')
_DEFINITION = re.compile(r"\b(?:formula|const(?:\s+(?:int|double|bool))?)\s+(\w+)\s*=([^;]*);")
_RANGE_AND_START = re.compile(r"^\s*(?:global )?(\w+): \[.+\.\..+\] init ", re.MULTILINE)
_JANI_OPERATORS = {"∧": "&", "\u2228": "|", "⇒": "=>", "≠": "!=", "≤": "<=", "≥": ">=", "¬": "!", "%": "mod"}


class Program:
    """`constants` is text such as `N=3,p=0.5`, or a dict."""

    def __init__(self, stormpy: Any, text: str, constants: Any) -> None:
        if isinstance(constants, Mapping):  # stormpy takes no NumPy scalars
            constants = {
                name: each.item() if isinstance(each, np.generic) else each for name, each in constants.items()
            }
        self.stormpy, self.text, self._constants = stormpy, text, constants or ""
        self.parsed = self.fresh()
        if self.parsed.model_type.name not in ("DTMC", "CTMC", "MDP"):
            raise InputError(f"The model's type is {self.parsed.model_type.name}. Give a DTMC, a CTMC or an MDP.")
        for name, value, least, most in self._ranges():
            if not least <= value <= most:
                raise InputError(
                    f"The variable {name!r} starts at {value}, outside its range [{least}..{most}]. Change one of them."
                )

    def fresh(self, as_automaton: bool = False) -> Any:
        """Storm's object for the model, which can be built only once.

        In a Markov automaton Storm keeps a state's commands apart, and checks all but their sums.
        """
        parsed = self.stormpy.instantiate_constants(self._parse(as_automaton), self._constants)[0]
        if undefined := [constant.name for constant in parsed.constants if not constant.defined]:
            raise InputError(
                f"The constants {', '.join(undefined)} have no value. Give {flag('constants')}, as in N=3,p=0.5."
            )
        return parsed

    def has_intervals(self) -> bool:
        return False

    def definitions(self) -> dict[str, str]:
        """The constants and formulas, as expressions."""
        raise NotImplementedError

    def transient(self) -> set[str]:
        """The variables that are no part of the state. Storm makes labels and rewards of them."""
        return set()

    def _parse(self, as_automaton: bool) -> Any:
        raise NotImplementedError

    def _ranges(self) -> Iterator[tuple[str, float, float, float]]:
        """The name, the start and the range of each variable that has them. Storm may let a start wrap round."""
        raise NotImplementedError


class PrismProgram(Program):
    def has_intervals(self) -> bool:
        return bool(re.search(r"\[[^\]]*,[^\]]*\]\s*:", str(self.parsed)))

    def definitions(self) -> dict[str, str]:
        written = {name: " ".join(text.split()) for name, text in _DEFINITION.findall(self._code())}
        given = (constant for constant in self.parsed.constants if constant.name not in written)
        return {constant.name: str(constant.definition) for constant in given} | written

    def _code(self) -> str:
        return _COMMENT.sub(r"\1", self.text)

    def _parse(self, as_automaton: bool) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model")
            path.write_text("ma " + _MODEL_TYPE.sub("", self._code()) if as_automaton else self.text, encoding="utf-8")
            try:
                # Simplifying would turn a variable that never changes into a constant.
                return self.stormpy.parse_prism_program(path, prism_compatibility=True, simplify=False)
            except RuntimeError as error:
                raise RuntimeError(str(error).replace(str(path), "the file")) from None

    def _ranges(self) -> Iterator[tuple[str, float, float, float]]:
        complete = set(_RANGE_AND_START.findall(str(self.parsed)))  # stormpy crashes on an expression that is absent
        local = (variable for module in self.parsed.modules for variable in module.integer_variables)
        for each in (*self.parsed.global_integer_variables, *local):
            if each.name in complete:
                given = each.initial_value_expression, each.lower_bound_expression, each.upper_bound_expression
                yield each.name, *(expression.evaluate_as_int() for expression in given)


class JaniProgram(Program):
    def definitions(self) -> dict[str, str]:
        """Storm puts an automaton's name before its variables. Their own names work too, if only one has each."""
        stated = self._stated.get("constants", [])
        source = json.loads(self.text)
        local = [(each["name"], owner["name"]) for owner in source["automata"] for each in owner.get("variables", [])]
        uses = Counter([name for name, _ in local] + [each["name"] for each in source.get("variables", [])])
        short = {name: f"{owner}_{name}" for name, owner in local if uses[name] == 1}
        return short | {constant["name"]: _jani_text(constant["value"]) for constant in stated}

    def transient(self) -> set[str]:
        local = (each for owner in self.parsed.automata for each in owner.variables)
        return {each.expression_variable.name for each in (*self.parsed.global_variables, *local) if each.is_transient}

    def _parse(self, as_automaton: bool) -> Any:
        model = self.stormpy.parse_jani_model_from_string(self.text, property_filter=[])[0]
        if as_automaton:
            model.set_model_type(self.stormpy.io.JaniModelType.MA)
        return model

    def _ranges(self) -> Iterator[tuple[str, float, float, float]]:
        for each in (
            each for owner in (self._stated, *self._stated["automata"]) for each in owner.get("variables", [])
        ):
            if isinstance(kind := each["type"], dict):
                given = each.get("initial-value"), kind.get("lower-bound", -inf), kind.get("upper-bound", inf)
                if all(isinstance(value, int | float) for value in given):
                    yield each["name"], *given

    @cached_property
    def _stated(self) -> Any:
        """The model as Storm writes it, with the constants' values filled in."""
        return json.loads(str(self.parsed))


def _jani_text(value: Any) -> str:
    """A JANI expression in the PRISM language. An operator that this lacks is refused where it is used."""
    if not isinstance(value, dict):
        return value if isinstance(value, str) else value_text(value)
    operator: str = _JANI_OPERATORS.get(value["op"]) or value["op"]
    operands = [_jani_text(value[key]) for key in ("exp", "left", "right", "if", "then", "else") if key in value]
    if operator == "ite":
        return "({} ? {} : {})".format(*operands)
    if operator.isalpha() or len(operands) == 1:
        return f"({operator}({', '.join(operands)}))"
    return f"({f' {operator} '.join(operands)})"
