"""`chainbound hit`: bounds on hitting probabilities and hitting times."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import chainbound as cb
from chainbound.cli.common.answers import influences_printout, limits_in
from chainbound.cli.common.cluster import SchedulerOption
from chainbound.cli.common.control import AimOption, Control, PolicyOption
from chainbound.cli.common.figures import PlotOption, check_figure, write_figure
from chainbound.cli.common.files import check_output, require_one_model, write_file
from chainbound.cli.common.invocation import command_line
from chainbound.cli.common.model_options import Reader, reads_a_chain
from chainbound.cli.common.options import (
    ChainsArgument,
    FromOption,
    PortfolioOption,
    SaveOption,
    SensitivityOption,
    ToleranceOption,
    WithinOption,
    states_option,
)
from chainbound.cli.common.output import Format, FormatOption
from chainbound.cli.common.printouts import Printout, write_printouts
from chainbound.cli.common.starts import refuse_beside_portfolio
from chainbound.cli.hit.figures import graph_rows, overview
from chainbound.cli.hit.findings import Findings, HitQuestion
from chainbound.cli.hit.report import report_page
from chainbound.errors import InputError


@reads_a_chain
def hit(
    read: Reader,
    context: typer.Context,
    models: ChainsArgument,
    target: Annotated[list[str], states_option("--target", "States, labels or expressions, with commas between.")],
    avoid: Annotated[list[str] | None, states_option("--avoid", "Count a hit only before any of these.")] = None,
    within: WithinOption = None,
    aim: AimOption = None,
    policy: PolicyOption = None,
    start: FromOption = None,
    portfolio: PortfolioOption = None,
    marginal: Annotated[bool, typer.Option("--marginal", help="Add the chance of a first hit at each limit.")] = False,
    quantile: Annotated[float | None, typer.Option(metavar="LEVEL", help="Add this quantile of the time: 0.5.")] = None,
    given_hit: Annotated[bool, typer.Option("--given-hit", help="Add the mean time, given a hit.")] = False,
    risk: Annotated[float, typer.Option(help="Add log E[exp(risk * time)] / risk.")] = 0.0,
    sensitivity: SensitivityOption = None,
    tolerance: ToleranceOption = 1e-9,
    save: SaveOption = None,
    plot: PlotOption = None,
    graph: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a small chain and its worst case.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one page of HTML, to hand on.")] = None,
    scheduler: SchedulerOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Bound hitting probabilities and hitting times."""
    require_one_model(models, scheduler, {"--save": save, "--plot": plot, "--graph": graph, "--report": report})
    inputs = read.files(models)
    check_output("--save", save, inputs)
    (control := Control(aim, policy)).check(models, [*inputs, save], scheduler)
    check_figure(plot, [*inputs, save])
    check_figure(graph, [*inputs, save, plot], "--graph")
    check_output("--report", report, [*inputs, save], (".html", ".htm"))
    for_states = {"--from": start, "--marginal": marginal, "--quantile": quantile, "--given-hit": given_hit}
    refuse_beside_portfolio(portfolio, for_states | {"--risk": risk, "--sensitivity": sensitivity})
    if marginal and within is None:
        raise InputError("--marginal needs the steps to show. Give them with --within, as in --within 1,2,3.")
    more = portfolio, marginal, quantile, given_hit, risk, sensitivity, tolerance, control
    question = HitQuestion(target, avoid or [], limits_in(within), start, *more)
    job = _Hit(question, output, save, plot, graph, report, models[0], command_line(context))
    write_printouts(job.printout, read, models, scheduler, output)


@dataclass(frozen=True)
class _Hit:
    question: HitQuestion
    output: Format
    save: Path | None
    plot: Path | None
    graph: Path | None
    report: Path | None
    model: Path
    command: str

    def printout(self, chain: cb.Chain) -> Printout:
        asked, found = self.question, Findings(self.question, chain)
        more: dict[str, object] = {
            "--marginal": asked.marginal,
            "--quantile": asked.quantile,
            "--given-hit": asked.given_hit,
        }
        more |= {"--risk": asked.risk, "--sensitivity": asked.sensitivity}
        asked.control.require_fit(chain, more | {"--graph": self.graph, "--report": self.report})
        if self.graph is not None:
            write_figure(self.graph, graph_rows(found))  # first: it refuses a large chain
        if asked.sensitivity is not None:
            printout = influences_printout(*found.ranking, self.output)
        else:
            printout = found.table if self.output is Format.TABLE else found.printout(self.output)
        self._write_files(found)
        return printout

    def _write_files(self, found: Findings) -> None:
        if self.save is not None:
            answers = [*found.probabilities, found.time]  # with --avoid, the time may rest on other counts
            cb.write_result([each for each in answers if each.chain is answers[0].chain], self.save)
        if self.plot is not None:
            write_figure(self.plot, overview(found))
        if self.report is not None:
            write_file(self.report, report_page(found, self.model, self.command))
