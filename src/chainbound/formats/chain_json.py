"""Our own formats for chains and for models with actions, which hold every built-in kind of row set."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.arguments.checks import non_negative, real_array
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.choices import (
    AnyModel,
    Wanted,
    choices_of,
    coded,
    model_of,
    row_names,
    stated_nominal,
    stated_rows,
    unobserved_rows,
)
from chainbound.formats.documents import checked_document, fields, format_of, names_from, positions_from, shaped
from chainbound.formats.provenance import provenance_content, with_provenance
from chainbound.formats.rows_json import kind_of, rows_content, sets_from
from chainbound.formats.strict_json import parse_json
from chainbound.rows.kinds.intervals import Intervals
from chainbound.rows.kinds.registry import KINDS
from chainbound.states.space import StateSpace
from chainbound.states.valuations import Valuations

_OPTIONAL = ["states", "variables", "labels", "rewards", "nominal", "description", "unobserved", "notes"]
_OPTIONAL += ["counts", "step", "account"]
_ONLY_IN_CHAINS = ["totals", "rate", "own_rates", "loop_rates", "skipped", "stops"]
_REWARD_KEYS = ["states", "transitions", "amounts"]


def read_json(text: str, wanted: Wanted) -> AnyModel:
    if format_of(document := parse_json(text)) != "chainbound-mdp":
        return _model_from(checked_document(document, "chain", ["rows"], _OPTIONAL + _ONLY_IN_CHAINS))
    wanted.admit_actions('The "format" is "chainbound-mdp"')
    return _model_from(checked_document(document, "mdp", ["choices", "rows"], _OPTIONAL))


def chain_content(chain: AnyModel) -> dict[str, Any]:
    """A chain or a model with actions as plain data. A row with a user's optimiser has only its kind."""
    choices, rows, nominal = choices_of(chain), stated_rows(chain), stated_nominal(chain)
    totals = getattr(chain, "totals", None)
    numbered, valuations = chain.states == range(len(chain.states)), chain.space.valuations
    content = {
        "description": chain.description,
        "notes": list(chain.notes),
        "states": None if numbered or valuations else list(chain.states),
        "variables": valuations
        and {
            "values": {name: column.tolist() for name, column in valuations.columns.items()},
            "definitions": valuations.definitions,
        },
        "labels": {label: states.tolist() for label, states in chain.labels.items()},
        "unobserved": unobserved_rows(chain),
        "rewards": {
            name: {key: getattr(rewards, key).tolist() for key in _reward_keys(choices)}
            for name, rewards in chain.rewards.items()
        },
        "totals": None if totals is None else totals.tolist(),
        "rate": chain.rate,
        "own_rates": None if chain.own_rates is None else chain.own_rates.tolist(),
        "loop_rates": None if chain.loop_rates is None else chain.loop_rates.tolist(),
        **provenance_content(chain),
        "choices": choices and _choices_content(choices),
        "rows": rows_content(rows),
        "nominal": None if nominal is None or rows.is_precise() else rows_content(nominal),
    }
    return {key: value for key, value in content.items() if value}


def _choices_content(choices: Choices) -> list[list[str]]:
    names = list(map(choices.actions.__getitem__, choices.codes.tolist()))
    return [names[first:end] for first, end in pairwise(choices.offsets.tolist())]


def _choices_from(stated: list[Any], space: StateSpace) -> Choices:
    for state, names in enumerate(stated):
        if not (isinstance(names, list) and {*map(type, names)} <= {str}):
            raise InputError(f"The choices of {space.names[state]!r} are {names!r:.60}. Give a list of texts.")
    owners = np.repeat(np.arange(len(stated)), list(map(len, stated)))
    return Choices.of(space.names, owners, *coded(name for names in stated for name in names))


def _model_from(content: dict[str, Any]) -> AnyModel:
    by_state = "choices" if "choices" in content else "rows"
    if not isinstance(content[by_state], list) or not content[by_state]:
        raise InputError(f"The {by_state} are {content[by_state]!r:.60}. Give a list with one for each state.")
    size, labels = len(content[by_state]), content.get("labels", {})
    if (
        not isinstance(labels, dict)
        or not isinstance(content.get("rewards", {}), dict)
        or not isinstance(content.get("notes", []), list)
    ):
        raise InputError("The labels and the rewards must be objects, and the notes a list.")
    masks = {
        label: np.isin(np.arange(size), positions_from(on, size, f"The label {label!r}"))
        for label, on in labels.items()
    }
    names = _valuations(content, size) if "variables" in content else names_from(content.get("states"), "The states")
    space = StateSpace(size, names, masks)
    choices = _choices_from(content["choices"], space) if "choices" in content else None
    rows, owners = sets_from(content["rows"], space, choices), choices or space.names
    nominal = rows if rows.is_precise() else None
    if "nominal" in content:
        nominal = sets_from(content["nominal"], space, choices)
    if nominal is not None and not all(issubclass(KINDS[code], Intervals) for code in set(nominal.kinds.tolist())):
        raise InputError("The nominal rows are not all intervals. Give each with lower equal to upper.")
    unobserved = positions_from(content.get("unobserved", []), len(owners), "unobserved").tolist()
    rewards = {
        name: _rewards(each, f"The reward {name!r}", space, choices)
        for name, each in content.get("rewards", {}).items()
    }
    totals = abs(shaped(content["totals"], (size,), "The totals")) if "totals" in content else None
    rate = non_negative(content["rate"], "The rate", above_zero=True) if "rate" in content else None
    if rate is not None and not _is_power_of_two(rate):
        raise InputError(f"The rate is {rate}. Give a power of two.")
    own_rates = shaped(content["own_rates"], (size,), '"own_rates"') if "own_rates" in content else None
    if own_rates is not None and not (_is_power_of_two(own_rates) and own_rates.max() == rate):
        raise InputError(f'"own_rates" is {content["own_rates"]!r:.60}. Give powers of two, the largest as "rate" too.')
    loop_rates = shaped(content["loop_rates"], (size, 2), '"loop_rates"') if "loop_rates" in content else None
    if loop_rates is not None and (rate is None or (np.diff(loop_rates, prepend=0) < 0).any()):
        raise InputError('"loop_rates" needs a "rate", and for each state two rates of at least 0, the lower first.')
    model = model_of(
        space,
        choices,
        rows,
        nominal,
        description=str(content.get("description", "sets of rows")),
        unobserved=tuple(owners[at] for at in unobserved),
        notes=tuple(map(str, content.get("notes", []))),
        rewards=rewards,
        **{} if choices else {"totals": totals, "rate": rate, "own_rates": own_rates, "loop_rates": loop_rates},
    )
    return with_provenance(model, content)


def _is_power_of_two(values: Any) -> bool:
    return bool((np.frexp(values)[0] == 0.5).all())


def storable_content(chain: AnyModel) -> dict[str, Any]:
    content = chain_content(chain)
    for name, row in zip(row_names(chain), content["rows"], strict=True):
        if kind_of(row) is None:
            raise InputError(f"The row {name!r} is your own function, which no file can hold. Give it as a Hull.")
    return content


def _valuations(content: dict[str, Any], size: int) -> Valuations:
    if "states" in content:
        raise InputError('The file has both "states" and "variables", which name the states too. Keep one.')
    stated = fields(content["variables"], '"variables"', ["values"], ["definitions"])
    values, definitions = stated["values"], stated.get("definitions", {})
    if not (isinstance(values, dict) and isinstance(definitions, dict) and {*map(type, definitions.values())} <= {str}):
        raise InputError('In "variables", give the "values" as an object of lists, and "definitions" as one of texts.')
    columns = {}
    for name, column in values.items():
        numbers, kinds = shaped(column, (size,), f"The variable {name!r}"), set(map(type, column))
        if not (kinds == {bool} or kinds <= {int, float}):
            raise InputError(f"The variable {name!r} is {column!r:.60}. Give only numbers, or only true and false.")
        columns[name] = exact if (exact := np.array(column)).dtype.kind in "bi" else numbers
    return Valuations(size, partial(dict, columns), definitions)


def _reward_keys(choices: Choices | None) -> list[str]:
    return [*_REWARD_KEYS, "choices"] if choices else _REWARD_KEYS


def _rewards(stated: Any, what: str, space: StateSpace, choices: Choices | None) -> Rewards:
    fields(stated, what, _REWARD_KEYS[:1], _reward_keys(choices))
    rewards = Rewards(shaped(stated["states"], (len(space.names), 2), what))
    if stated.get("transitions"):
        pairs = real_array(stated["transitions"], what, 2)
        shape = len(pairs), 2
        rewards = Rewards(
            rewards.states, shaped(pairs, shape, what).astype(np.int64), shaped(stated.get("amounts"), shape, what)
        )
    if choices and stated.get("choices"):
        rewards = replace(rewards, choices=shaped(stated["choices"], (len(choices), 2), what))
    return rewards.check(what, space.names, choices or ())
