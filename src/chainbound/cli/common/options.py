"""Option values that several commands parse alike."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import chainbound as cb
from chainbound.errors import InputError

_QUOTED_OR_CHARACTER = re.compile(r'(?<!\w)"[^"]*"|.')

ChainArgument = Annotated[Path, typer.Argument(help="A table, a log, paths, or a model checker's file.")]
ChainsArgument = Annotated[
    list[Path], typer.Argument(help="Tables, logs, paths, or model checkers' files. Several get a column, model.")
]
SheetOption = Annotated[str | None, typer.Option(metavar="NAME", help="Workbooks: the sheet's name or number.")]
TableOption = Annotated[int | None, typer.Option(metavar="N", help="Which of several tables in the file, from 1.")]
WithinOption = Annotated[str | None, typer.Option(metavar="LIMITS", help="Limits in steps or in time: 1,5,10.")]
FromOption = Annotated[list[str] | None, typer.Option("--from", metavar="STATES", help="Show only these states.")]
SaveOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the evidence, for verify.")]
ToleranceOption = Annotated[float, typer.Option(help="The relative tightness of each bound.")]
SensitivityOption = Annotated[Literal["row", "transition"] | None, typer.Option(help="Instead, rank what to measure.")]
ColumnOption = Annotated[
    list[str] | None, typer.Option("--column", metavar="NAMES", help="The observation's columns: a,b or first:last.")
]
SequenceOption = Annotated[
    str | None, typer.Option("--sequence", metavar="NAME", help="A column that tells sequences apart.")
]
HmmArgument = Annotated[Path, typer.Argument(help="A hidden model's JSON file.")]
LossOption = Annotated[
    str | None, typer.Option("--loss", metavar="MATRIX", help="A row for each state, a column a decision: '0,1;5,0'.")
]
ClustersOption = Annotated[
    str | None, typer.Option("--clusters", metavar="NAMES", help="Decide among clusters; name each state's: ok,ok,bad.")
]


def states_option(name: str, description: str) -> Any:
    return typer.Option(name, metavar="STATES", help=description)


PortfolioOption = Annotated[
    str | None, typer.Option(metavar="EXPOSURES", help="Start from a mix of states, such as A=600,BBB=400.")
]


def names_in(options: Iterable[str], known: Container[object] = ()) -> list[str]:
    """The names or expressions in repeated, comma-separated options. A `known` name may itself hold a comma."""

    def parts(option: str) -> list[str]:
        plain = [[option], option.split(",")] if "," in option else []
        return next((names for names in plain if all(name in known for name in names)), split_outside(option, ","))

    return [unicodedata.normalize("NFC", name.strip()) for option in options for name in parts(option)]


def split_outside(text: str, separator: str) -> list[str]:
    """Split where a separator stands outside all pairs of brackets and of quotation marks."""
    cuts, cuts_before_bracket = list[int](), list[int]()
    for found in _QUOTED_OR_CHARACTER.finditer(text):
        if found[0] == separator:
            cuts.append(found.start())
        elif found[0] in ("(", "["):
            cuts_before_bracket.append(len(cuts))
        elif found[0] in (")", "]") and cuts_before_bracket:
            del cuts[cuts_before_bracket.pop() :]
    return [text[start + 1 : end] for start, end in pairwise([-1, *cuts, len(text)])]


def numbers_in[Number](text: str, option: str, parse: Callable[[str], Number], example: str) -> list[Number]:
    try:
        return [parse(part) for part in text.split(",")]
    except ValueError, ArithmeticError:
        raise InputError(f"{option} is {text!r}. Write it as in {example}.") from None


def share(text: str) -> float:
    """A number, or a percentage."""
    return float(text.strip().removesuffix("%") + "e-2") if "%" in text else float(text)


def chosen_loss(hmm: cb.HMM, loss: str | None, clusters: str | None) -> tuple[Any, Sequence[Any]]:
    """The loss that the options ask for, and the names of its decisions."""
    if loss is not None and clusters is not None:
        raise InputError("--clusters stands for a loss. Give either it or --loss.")
    if clusters is not None:
        member = names_in([clusters])
        if len(member) != len(hmm.states):
            raise InputError(f"--clusters is {clusters!r}. Name a cluster for each of the {len(hmm.states)} states.")
        return cb.cluster_loss(member), list(dict.fromkeys(member))
    if loss is None:
        return None, hmm.states
    table = [numbers_in(row, "A row of --loss", float, "'0,1;5,0'") for row in loss.split(";")]
    return table, hmm.states if len(table[0]) == len(hmm.states) else range(len(table[0]))
