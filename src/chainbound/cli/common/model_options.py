"""The options that say how to read a chain's file, which several commands share."""

import inspect
import math
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import chainbound as cb
from chainbound.cli.common.options import SheetOption, TableOption, names_in, numbers_in, share, split_outside
from chainbound.errors import InputError
lazy from chainbound.formats.chains import read_as, read_model
lazy from chainbound.formats.choices import Wanted

_UNCERTAINTIES = {
    "relative": "Relative",
    "absolute": "Absolute",
    "contamination": "Contamination",
    "total-variation": "TotalVariation",
    "kl": "KLDivergence",
}


def _option(kind: Any, description: str, metavar: str | None = None, *names: str) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=description)]


_LISTS = ("absorbing", "exact", "missing", "outcomes")
READING_OPTIONS = {
    "uncertainty": _option(str, f"Widen exact probabilities: {', '.join(_UNCERTAINTIES)}.", "KIND:SIZE"),
    "kind": _option(
        Literal[
            "counts", "probabilities", "percent", "rates", "weights", "log", "sequences", "paths", "letters", "visits"
        ],
        "What the table holds.",
        None,
        "--as",
    ),
    "sheet": SheetOption,
    "table": TableOption,
    "not_rated": _option(Literal["absorb", "spread", "anywhere"], "What becomes of withdrawn ratings."),
    "absorbing": _option(list[str], "Counts: states that are never left.", "STATES"),
    "confidence": _option(str, "Counts: for all cells at once.  [default: 0.95]", "LEVEL"),
    "unseen": _option(Literal["possible", "impossible"], "Counts: transitions never seen.  [default: possible]"),
    "allowed": _option(Path, "Counts: a table that is 0 where a transition is impossible.", "FILE"),
    "dirichlet": _option(float, "Counts: use the imprecise Dirichlet model of this strength.", "S"),
    "step": _option(str, "How long a step is, such as year or 7 days. In a log, row makes each row one.", "TIME"),
    "watched_to": _option(str, "Logs: the end of observation: a date, end, or last-row.", "END"),
    "missing": _option(list[str], "Histories: the codes for an unknown state, or none.", "CODES"),
    "exact": _option(list[str], "Visits: states whose entries are always recorded, such as death.", "STATES"),
    "assume": _option(Literal["markov"], "Histories: do not widen the rows that show memory or drift."),
    "order": _option(int, "Histories: 2 makes the previous state part of the state.", "N"),
    "by": _option(str, "Histories: also test for differences by this column.", "NAME"),
    "under": _option(Path, "With actions: take the chain that follows this saved policy.", "FILE"),
    "with_step": _option(str, "Change to steps of this length, such as month or 1/12.", "TIME"),
    "day_first": _option(bool, "Logs: how to read 01/02/2024.", None, "--day-first/--month-first"),
    "id_column": _option(str, "Logs: the column that tells units apart.", "NAME"),
    "time_column": _option(str, "Logs: the column of dates or times.", "NAME"),
    "state_column": _option(str, "Logs: the column of states.", "NAME"),
    "action_column": _option(str, "Logs and edges: the column of actions, or none.", "NAME"),
    "columns": _option(str, "Wide panels: the columns of states, such as jan:dec.", "FIRST:LAST"),
    "from_column": _option(str, "Edges: the column of the states that are left.", "NAME"),
    "to_column": _option(str, "Edges: the column of the states that are entered.", "NAME"),
    "count_column": _option(str, "Edges, panels and paths: the column of counts, or none.", "NAME"),
    "outcomes": _option(list[str], "Paths: the columns that count each outcome.", "NAMES"),
    "parameters": _option(list[str], "Tables: a name that cells use, as in 'rate=[1,2]'.", "NAME=RANGE", "--parameter"),
    "constants": _option(str, "PRISM language: values, such as N=3,p=0.5.", "VALUES"),
}


class Reader:
    """Reads a chain with the options that were given."""

    def __init__(self, given: dict[str, Any], wants_actions: bool = False) -> None:
        self._wants_actions = wants_actions
        self.given = {name: value for name, value in given.items() if value is not None and value != []}

    def files(self, models: list[Path]) -> list[Path | None]:
        """All that is read for these models."""
        return [*models, self.given.get("allowed"), self.given.get("under")]

    def chain(self, path: Path) -> cb.Chain:
        """For a command that takes no model with actions."""
        chain = self(path, None if "under" in self.given else partial(read_as, Wanted.CHAIN))
        assert isinstance(chain, cb.Chain)
        return chain

    def __call__(self, path: Path, read: Callable[..., Any] | None = None) -> cb.Chain | cb.MDP:
        """A model with actions if the file has any, unless `read` is another reader than `read_model`."""
        options = dict(self.given)
        uncertainty, step, under = (options.pop(name, None) for name in ("uncertainty", "with_step", "under"))
        options |= {name: names_in(options[name]) for name in _LISTS if name in options}
        if "parameters" in options:
            options["parameters"] = _parameters(options["parameters"])
        if "confidence" in options:
            options["confidence"] = numbers_in(options["confidence"], "--confidence", share, "0.95")[0]
        chain: cb.Chain | cb.MDP = (read or (cb.read_mdp if self._wants_actions else read_model))(path, **options)
        chain = chain if uncertainty is None else chain.with_uncertainty(uncertainty_in(uncertainty))
        if under is not None:
            assert isinstance(chain, cb.MDP)
            chain = chain.under(cb.read_policy(under, chain))
        if step is not None and "/" in step:
            step = numbers_in(step, "--with-step", _quotient, "1/12")[0]
        if step is None:
            return chain
        if not isinstance(chain, cb.Chain):
            raise InputError("--with-step is for chains, and the model has actions. Leave it out.")
        return chain.with_step(step)


def _parameters(options: list[str]) -> dict[str, Any]:
    given = dict[str, Any]()
    for item in (item for option in options for item in split_outside(option, ",")):
        name, _, text = map(str.strip, item.partition("="))
        if name in given or not text:
            raise InputError(
                f"--parameter has {item!r}. Give each name once, with a range as in 'rate=[1,2]', or as rate=1.5."
            )
        given[name] = (
            numbers_in(text[1:-1], "--parameter", share, "'rate=[1,2]'") if text[0] + text[-1] == "[]" else text
        )
    return given


def _quotient(text: str) -> float:
    numerator, denominator = map(float, text.split("/"))
    return numerator / denominator if denominator else math.inf


def reads_a_chain(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options, in place of its parameter `read`."""

    @wraps(command)
    def run(**given: Any) -> None:
        wants_actions = bool(given.get("aim") or given["under"])
        command(read=Reader({name: given.pop(name) for name in READING_OPTIONS}, wants_actions), **given)

    own = [each for each in inspect.signature(command, eval_str=True).parameters.values() if each.name != "read"]
    keyword = inspect.Parameter.KEYWORD_ONLY
    shared = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in READING_OPTIONS.items()]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in [*own, *shared]}
    return run


def how_it_was_read(chain: cb.Chain | cb.MDP) -> list[str]:
    choices = f" and {len(chain.choices):,} choices" if isinstance(chain, cb.MDP) else ""
    lines = [f"{len(chain.states):,} states{choices}, {chain.description}", *chain.notes]
    if chain.account is not None:
        lines.append(str(chain.account))
    if chain.step is not None:
        length = f"1 {chain.step}" if str(chain.step).isalpha() else f"{chain.step}"
        own = "" if chain.step.has_unit else ", in the unit of the file's times"
        lines.append(f"{'One step' if chain.rate is None else 'The unit of time'} is {length}{own}.")
    return lines


def recounted(chain: cb.Chain, asked: cb.Chain) -> list[str]:
    """What is new in the chain that a question had counted again."""
    said = how_it_was_read(chain)
    return [
        f"Counted again. {line}" if line == str(asked.account) else line
        for line in how_it_was_read(asked)
        if line not in said
    ]


def uncertainty_in(text: str) -> Any:
    kind, _, size = text.partition(":")
    spellings = _UNCERTAINTIES | {name.lower(): name for name in _UNCERTAINTIES.values()} | {"tv": "TotalVariation"}
    try:
        name, amount = spellings[kind.strip().lower().replace("_", "-")], share(size)
    except KeyError, ValueError:
        raise InputError(
            f"--uncertainty is {text!r}. Give a kind ({', '.join(_UNCERTAINTIES)}) and a size, as in relative:0.1."
        ) from None
    return getattr(cb, name)(amount)
