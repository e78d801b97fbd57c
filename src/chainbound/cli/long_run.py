"""`chainbound long-run`: bounds on a share of time, or on a mean cost, in the long run."""

from dataclasses import dataclass
from typing import Annotated

import chainbound as cb
from chainbound.cli.common.amounts import CostOption, Names, Presentation, costs_in
from chainbound.cli.common.answers import unmatched
from chainbound.cli.common.cluster import SchedulerOption
from chainbound.cli.common.figures import PlotOption
from chainbound.cli.common.model_options import Reader, reads_a_chain
from chainbound.cli.common.options import (
    ChainsArgument,
    FromOption,
    PortfolioOption,
    SaveOption,
    SensitivityOption,
    ToleranceOption,
    names_in,
    states_option,
)
from chainbound.cli.common.output import Format, FormatOption
from chainbound.cli.common.printouts import Printout, write_printouts
from chainbound.errors import InputError


@reads_a_chain
def long_run(
    read: Reader,
    models: ChainsArgument,
    target: Annotated[list[str] | None, states_option("--target", "The states whose share of time you want.")] = None,
    costs: CostOption = None,
    start: FromOption = None,
    portfolio: PortfolioOption = None,
    sensitivity: SensitivityOption = None,
    tolerance: ToleranceOption = 1e-9,
    save: SaveOption = None,
    plot: PlotOption = None,
    scheduler: SchedulerOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Bound a share of time, or a mean cost, in the long run."""
    if bool(target) == (costs is not None):
        raise InputError("Give either --target, for a share of time, or --cost, for a mean cost.")
    presentation = Presentation(start, portfolio, sensitivity, save, plot, output)
    presentation.check(models, read.files(models), scheduler)
    write_printouts(_LongRun(target or [], costs, tolerance, presentation).printout, read, models, scheduler, output)


@dataclass(frozen=True)
class _LongRun:
    target: list[str]
    costs: str | None
    tolerance: float
    presentation: Presentation

    def printout(self, chain: cb.Chain) -> Printout:
        goal = chain.mask(target := names_in(self.target, chain.states))
        shown = self.presentation.shown(chain, notes := unmatched("--target", target, goal))
        if target:
            column, phrase = "share", f"share of time in {' or '.join(target)}"
            bounds = cb.long_run(chain, goal, tolerance=self.tolerance)
        else:
            column, phrase = "cost", f"cost {'a unit of time' if chain.rate else 'a step'}"
            on_states, on_moves = costs_in(self.costs, chain)
            bounds = cb.long_run(chain, on_states, transition_cost=on_moves or None, tolerance=self.tolerance)
            notes.append(f"The cost is the mean for {'a unit of time' if chain.rate else 'a step'}.")
        names = Names(column, f"long-run {phrase}", f"Long-run {phrase}")
        printout = self.presentation.printout([bounds], [None], names, shown, chain.mask(()))
        return printout._replace(notes=notes + printout.notes, about={"target": target} if target else {})
