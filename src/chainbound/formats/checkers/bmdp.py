"""The text of bmdp-tool: the numbers of states, actions and targets, then the targets, then the transitions."""

import re

import numpy as np

from chainbound.errors import InputError
from chainbound.formats.checkers.lines import Lines
from chainbound.formats.checkers.transition_lists import entries_among, moves_of_choices
from chainbound.formats.choices import AnyModel, Wanted
from chainbound.formats.probabilities import declared_states

_HEAD = re.compile(r"\s*+((?:\d{1,17}[ \t]*+[\r\n]\s*+){3,}+)(?=(?:\d+[ \t]+){3}[\d.]\S*[ \t]+[\d.])", re.ASCII)
_BOUNDS = re.compile(rb"^((?:[ \t]*+\d++){3}[ \t]+)(\S++)[ \t]+(\S+)", re.MULTILINE)


def is_bmdp(text: str) -> bool:
    return bool(_HEAD.match(text))


def read_bmdp(text: str, wanted: Wanted) -> AnyModel:
    """Its targets get the label `target`."""
    wanted.admit_actions("The file is bmdp-tool's text")
    head = next(_HEAD.finditer(text := re.sub(r"\r\n?", "\n", text)))
    declared, n_actions, n_targets, *targets = map(int, head[1].split())
    size = declared_states(declared, "The number of states")
    if len(targets) != n_targets or max(targets, default=0) >= size:
        raise InputError(
            f"The third number declares {n_targets} targets. List so many states below {size}, one a line."
        )
    lines = Lines(_BOUNDS.sub(rb"\1[\2,\3]", text.encode()), 3, head.end())
    moves, without_row = moves_of_choices(lines, entries_among(lines, True), size, None)
    assert moves.choices is not None
    counts, labels = np.bincount(moves.choices.owners, ~without_row), {"target": np.array(targets, np.int64)}
    counts[labels["target"]] = n_actions
    if (wrong := counts != n_actions).any():
        raise InputError(
            f"State {wrong.argmax()} has {counts[wrong][0]:.0f} of the {n_actions} actions. Check that the file is "
            "whole."
        )
    return moves.model(range(size), labels, without_row)
