"""What `cost` and `long-run` share: the option --cost, and how one quantity is shown, saved and drawn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import chainbound as cb
from chainbound.cli.common.answers import (
    influences,
    influences_printout,
    nearest_points,
    plotted_states,
    shown_states,
    unknown_estimates,
)
from chainbound.cli.common.control import Control
from chainbound.cli.common.figures import check_figure, ranking_rows, write_figure
from chainbound.cli.common.files import check_output, require_one_model
from chainbound.cli.common.options import split_outside
from chainbound.cli.common.output import Format
from chainbound.cli.common.printouts import Printout
from chainbound.cli.common.starts import Starts, refuse_beside_portfolio
from chainbound.cli.common.table import bounds_printout, numbers_for
from chainbound.errors import InputError
lazy from chainbound.questions.amounts import named_rewards

_ITEM = re.compile(r"\s*(.+?)\s*=\s*(?:\[([^,=]+),([^,=]+)\]|([^,=]+))\s*")

CostOption = Annotated[
    str | None, typer.Option("--cost", metavar="COSTS", help="A reward's name, or A=5,B=[2,4],A>B=100. Others are 0.")
]


class Names(NamedTuple):
    """What a quantity is called: in a table, in a sentence, and above a figure."""

    column: str
    phrase: str
    title: str


@dataclass(frozen=True)
class Presentation:
    start: list[str] | None
    portfolio: str | None
    sensitivity: str | None
    save: Path | None
    plot: Path | None
    output: Format
    control: Control = field(default_factory=Control)

    def check(self, models: list[Path], files: Sequence[Path | None], scheduler: str | None) -> None:
        require_one_model(models, scheduler, {"--save": self.save, "--plot": self.plot})
        check_output("--save", self.save, files)
        check_figure(self.plot, [*files, self.save])
        self.control.check(models, [*files, self.save], scheduler)
        refuse_beside_portfolio(self.portfolio, {"--from": self.start, "--sensitivity": self.sensitivity})

    def shown(self, chain: cb.Chain, notes: list[str]) -> list[int]:
        return shown_states(chain, self.start, self.output, [] if self.portfolio else notes)

    def printout(
        self, found: list[cb.Bounds], limits: Sequence[float | None], names: Names, shown: list[int], stop: Any
    ) -> Printout:
        """From the bounds for each limit, which end in the states of `stop`. It also writes the files."""
        chain = found[0].chain
        if self.sensitivity is not None:
            what, ranking = (
                f"{names.phrase} from {chain.states[shown[0]]}",
                influences(found[-1], shown, self.sensitivity),
            )
            printout, figure = influences_printout(what, ranking, self.output), ranking_rows(what, ranking)
        else:
            starts, answers = Starts.of(chain, shown, self.portfolio), {names.column: found}
            numbers = numbers_for(answers, limits, starts, bool(self.start or self.portfolio))
            printout = bounds_printout(chain, numbers, limits, starts, self.output)
            printout = printout._replace(
                notes=[
                    *unknown_estimates(answers, stop, shown),
                    *nearest_points(found[-1], names.phrase, shown),
                    *printout.notes,
                ]
            )
            printout = self.control.added(printout, found, names.phrase, starts)
            states = plotted_states(chain, self.start, stop)
            figure = {"": {names.title: lambda ax: cb.plot_bounds(found[-1], states=states, ax=ax)}}
            figure = {**figure, **self.control.figure(found[-1], states)} if self.plot else figure
        if self.save is not None:
            cb.write_result(found, self.save)
        if self.plot is not None:
            write_figure(self.plot, figure)
        return printout


def costs_in(text: str | None, chain: cb.Chain) -> tuple[Any, dict[tuple[str, ...], Any]]:
    """The states' costs, and the transitions'."""
    if text is None and len(chain.rewards) != 1:
        raise InputError("Give --cost: the name of a reward structure, or costs such as A=5,B=[2,4].")
    if text is None or "=" not in text:
        return named_rewards(chain, next(iter(chain.rewards)) if text is None else text), {}
    items = _amounts_in(text, "--cost", "A=5,B=[2,4],A>B=100 or (s>3)=5")
    parts = {name: tuple(map(str.strip, split_outside(name, ">"))) for name in items if name not in chain.states}
    moves = {name: key for name, key in parts.items() if len(key) > 1}
    return {name: ends for name, ends in items.items() if name not in moves}, {
        key: items[name] for name, key in moves.items()
    }


def action_costs_in(text: str | None) -> dict[Any, Any] | None:
    if text is None:
        return None
    items = _amounts_in(text, "--action-cost", "repair=20,replace=[50,60] or worn>repair=5")
    keys = (tuple(map(str.strip, split_outside(name, ">"))) for name in items)
    return {key if len(key) > 1 else key[0]: ends for key, ends in zip(keys, items.values(), strict=True)}


def _amounts_in(text: str, option: str, example: str) -> dict[str, tuple[float, float]]:
    given = split_outside(text.strip().removesuffix(","), ",")
    try:
        found = (item.groups() for item in map(_ITEM.fullmatch, given) if item)
        items = {name: (float(low or both), float(high or both)) for name, low, high, both in found}
        if len(items) < len(given):
            raise ValueError(text)
    except ValueError:
        raise InputError(f"{option} is {text!r}. Give each once, as in {example}.") from None
    return items
