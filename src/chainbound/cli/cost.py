"""`chainbound cost`: bounds on expected total costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer

import chainbound as cb
from chainbound.cli.common.amounts import CostOption, Names, Presentation, action_costs_in, costs_in
from chainbound.cli.common.answers import (
    limits_in,
    span,
    unmatched,
)
from chainbound.cli.common.cluster import SchedulerOption
from chainbound.cli.common.control import AimOption, Control, PolicyOption
from chainbound.cli.common.figures import PlotOption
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
    states_option,
)
from chainbound.cli.common.output import Format, FormatOption
from chainbound.cli.common.printouts import Printout, write_printouts

_CONVENTIONS = {
    "start": "Each step's cost is that of the state it starts in",
    "end": "Each step's cost is that of the state it ends in",
    "half": "Each step's cost is the mean of the states it starts and ends in",
}


@reads_a_chain
def cost(
    read: Reader,
    models: ChainsArgument,
    costs: CostOption = None,
    until: Annotated[list[str] | None, states_option("--until", "Stop on entering any of these.")] = None,
    within: WithinOption = None,
    discount: Annotated[str, typer.Option(metavar="RATE", help="The yearly discount rate, such as 3%.")] = "0",
    steps_per_year: Annotated[
        float | None, typer.Option(help="For the discount: 12 if a step is a month.  [default: by the step, or 1]")
    ] = None,
    count: Annotated[Literal["start", "end", "half"], typer.Option(help="Which state a step counts in.")] = "start",
    aim: AimOption = None,
    action_cost: Annotated[
        str | None,
        typer.Option(metavar="COSTS", help="For taking an action: repair=20, or in one state worn>repair=5."),
    ] = None,
    must_arrive: Annotated[
        bool | None, typer.Option(help="inf unless --until is reached surely.  [default: on with actions]")
    ] = None,
    policy: PolicyOption = None,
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
    presentation = Presentation(start, portfolio, sensitivity, save, plot, output, Control(aim, policy))
    presentation.check(models, read.files(models), scheduler)
    rate = numbers_in(discount, "--discount", share, "3%")[0]
    job = _Cost(
        costs,
        until or [],
        limits_in(within),
        rate,
        steps_per_year,
        count,
        action_cost,
        must_arrive,
        tolerance,
        presentation,
    )
    write_printouts(job.printout, read, models, scheduler, output)


@dataclass(frozen=True)
class _Cost:
    costs: str | None
    until: list[str]
    limits: Sequence[float | None]
    discount: float
    steps_per_year: float | None
    count: Literal["start", "end", "half"]
    action_costs: str | None
    must_arrive: bool | None
    tolerance: float
    presentation: Presentation

    def printout(self, chain: cb.Chain) -> Printout:
        control, stop = self.presentation.control, chain.mask(names_in(self.until, chain.states))
        control.require_fit(chain, {"--sensitivity": self.presentation.sensitivity})
        on_states, on_moves = (0, {}) if self.action_costs and self.costs is None else costs_in(self.costs, chain)
        notes = [self._convention(chain), *unmatched("--until", self.until, stop)]
        shown = self.presentation.shown(chain, notes)
        more: dict[str, Any] = {"transition_cost": on_moves, "steps_per_year": self.steps_per_year}
        more |= {"aim": control.aim, "action_cost": action_costs_in(self.action_costs), "must_arrive": self.must_arrive}
        until = stop if self.until else None
        totals = [
            cb.expected_cost(chain, on_states, until, limit, self.discount, self.count, self.tolerance, **more)
            for limit in self.limits
        ]
        within = span(chain, self.limits[-1])
        names = Names("cost", f"total{within}", f"Expected cost{within}")
        printout = self.presentation.printout(totals, self.limits, names, shown, stop)
        if totals[0]._objective.must_arrive:
            notes.append("The cost is inf unless --until is reached surely.")
        notes += recounted(chain, totals[0].chain)
        return printout._replace(notes=notes + printout.notes, about={"count": self.count})

    def _convention(self, chain: cb.Chain) -> str:
        counted = "Costs of states accrue by the unit of time" if chain.rate else _CONVENTIONS[self.count]
        one, many = ("unit of time", "units of time") if chain.rate else ("step", "steps")
        year = self.steps_per_year or chain.steps_per_year
        period = f"a {one}" if year == 1 else f"every {year:g} {many}"
        return (
            f"{counted}, {f'discounted by {100 * self.discount:g}% {period}' if self.discount else 'not discounted'}."
        )
