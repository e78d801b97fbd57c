"""`chainbound cost`: bounds on expected total costs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import chainbound as cb
from chainbound.cli.common.answers import (
    influences,
    influences_printout,
    limits_in,
    plotted_states,
    shown_states,
    span,
    unknown_estimates,
    unmatched,
)
from chainbound.cli.common.cluster import SchedulerOption
from chainbound.cli.common.figures import PlotOption, check_figure, ranking_rows, write_figure
from chainbound.cli.common.files import check_output, require_one_model
from chainbound.cli.common.model_options import Reader, reads_a_chain, recounted
from chainbound.cli.common.options import (
    ChainsArgument,
    FromOption,
    PortfolioOption,
    SaveOption,
    SensitivityOption,
    ToleranceOption,
    WithinOption,
    names_in,
    numbers_in,
    share,
    split_outside,
    states_option,
)
from chainbound.cli.common.output import Format, FormatOption
from chainbound.cli.common.printouts import Printout, write_printouts
from chainbound.cli.common.starts import Starts, refuse_beside_portfolio
from chainbound.cli.common.table import bounds_printout, numbers_for
from chainbound.errors import InputError

_ITEM = re.compile(r"\s*(.+?)\s*=\s*(?:\[([^,=]+),([^,=]+)\]|([^,=]+))\s*")
_CONVENTIONS = {
    "start": "Each step's cost is that of the state it starts in",
    "end": "Each step's cost is that of the state it ends in",
    "half": "Each step's cost is the mean of the states it starts and ends in",
}


@reads_a_chain
def cost(
    read: Reader,
    models: ChainsArgument,
    costs: Annotated[
        str | None,
        typer.Option("--cost", metavar="COSTS", help="A reward's name, or A=5,B=[2,4],A>B=100. Others are 0."),
    ] = None,
    until: Annotated[list[str] | None, states_option("--until", "Stop on entering any of these.")] = None,
    within: WithinOption = None,
    discount: Annotated[str, typer.Option(metavar="RATE", help="The yearly discount rate, such as 3%.")] = "0",
    steps_per_year: Annotated[
        float | None, typer.Option(help="For the discount: 12 if a step is a month.  [default: by the step, or 1]")
    ] = None,
    count: Annotated[Literal["start", "end", "half"], typer.Option(help="Which state a step counts in.")] = "start",
    start: FromOption = None,
    portfolio: PortfolioOption = None,
    sensitivity: SensitivityOption = None,
    tolerance: ToleranceOption = 1e-9,
    save: SaveOption = None,
    plot: PlotOption = None,
    scheduler: SchedulerOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Bound expected total costs."""
    require_one_model(models, scheduler, {"--save": save, "--plot": plot})
    check_output("--save", save, read.files(models))
    check_figure(plot, [*read.files(models), save])
    refuse_beside_portfolio(portfolio, {"--from": start, "--sensitivity": sensitivity})
    rate = numbers_in(discount, "--discount", share, "3%")[0]
    more = rate, steps_per_year, count, start, portfolio, sensitivity, tolerance, save, plot, output
    write_printouts(_Cost(costs, until or [], limits_in(within), *more).printout, read, models, scheduler, output)


@dataclass(frozen=True)
class _Cost:
    costs: str | None
    until: list[str]
    limits: Sequence[float | None]
    discount: float
    steps_per_year: float | None
    count: Literal["start", "end", "half"]
    start: list[str] | None
    portfolio: str | None
    sensitivity: str | None
    tolerance: float
    save: Path | None
    plot: Path | None
    output: Format

    def printout(self, chain: cb.Chain) -> Printout:
        stop, (on_states, on_moves) = chain.mask(names_in(self.until, chain.states)), _costs(self.costs, chain)
        notes = [self._convention(chain), *unmatched("--until", self.until, stop)]
        shown = shown_states(chain, self.start, self.output, [] if self.portfolio else notes)
        more: dict[str, Any] = {"transition_cost": on_moves, "steps_per_year": self.steps_per_year}
        totals = [
            cb.expected_cost(chain, on_states, stop, limit, self.discount, self.count, self.tolerance, **more)
            for limit in self.limits
        ]
        notes += recounted(chain, totals[0].chain)
        if self.sensitivity is not None:
            what = f"total{span(chain, self.limits[-1])} from {chain.states[shown[0]]}"
            ranking = influences(totals[-1], shown, self.sensitivity)
            printout, figure = influences_printout(what, ranking, self.output), ranking_rows(what, ranking)
        else:
            notes += unknown_estimates({"cost": totals}, stop, shown)
            starts = Starts.of(chain, shown, self.portfolio)
            numbers = numbers_for({"cost": totals}, self.limits, starts, bool(self.start or self.portfolio))
            printout = bounds_printout(totals[0].chain, numbers, self.limits, starts, self.output)
            title, states = f"Expected cost{span(chain, self.limits[-1])}", plotted_states(chain, self.start, stop)
            figure = {"": {title: lambda ax: cb.plot_bounds(totals[-1], states=states, ax=ax)}}
        if self.save is not None:
            cb.write_result(totals, self.save)
        if self.plot is not None:
            write_figure(self.plot, figure)
        return printout._replace(notes=notes + printout.notes, about={"count": self.count})

    def _convention(self, chain: cb.Chain) -> str:
        counted = "Costs of states accrue by the unit of time" if chain.rate else _CONVENTIONS[self.count]
        one, many = ("unit of time", "units of time") if chain.rate else ("step", "steps")
        year = self.steps_per_year or chain.steps_per_year
        period = f"a {one}" if year == 1 else f"every {year:g} {many}"
        return (
            f"{counted}, {f'discounted by {100 * self.discount:g}% {period}' if self.discount else 'not discounted'}."
        )


def _costs(text: str | None, chain: cb.Chain) -> tuple[Any, dict[tuple[str, ...], Any]]:
    """The states' costs, and the transitions'."""
    if text is None and len(chain.rewards) != 1:
        raise InputError("Give --cost: the name of a reward structure, or costs such as A=5,B=[2,4].")
    if text is None or "=" not in text:
        return next(iter(chain.rewards)) if text is None else text, {}
    given = split_outside(text.strip().removesuffix(","), ",")
    try:
        found = (item.groups() for item in map(_ITEM.fullmatch, given) if item)
        items = {name: (float(low or both), float(high or both)) for name, low, high, both in found}
        if len(items) < len(given):
            raise ValueError(text)
    except ValueError:
        raise InputError(f"--cost is {text!r}. Give each once, as in A=5,B=[2,4],A>B=100 or (s>3)=5.") from None
    parts = {name: tuple(map(str.strip, split_outside(name, ">"))) for name in items if name not in chain.states}
    moves = {name: key for name, key in parts.items() if len(key) > 1}
    return {name: ends for name, ends in items.items() if name not in moves}, {
        key: items[name] for name, key in moves.items()
    }
