"""The command, and what it prints."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import chainbound as cb
from chainbound.cli.common.cluster import SchedulerOption, executor_at
from chainbound.cli.common.figures import PlotOption, check_figure, write_figure
from chainbound.cli.common.files import check_output, write_file
from chainbound.cli.common.invocation import command_line
from chainbound.cli.common.output import Format, FormatOption, write_rows
from chainbound.cli.common.terminal import say
from chainbound.cli.compare.parts import conclusions, figure_rows, has_ratios, outcomes_table, ratios_table
from chainbound.cli.compare.report import report_page
from chainbound.display import whole_table


def compare(
    context: typer.Context,
    study: Annotated[Path, typer.Argument(help="A study's TOML file.")],
    price: Annotated[float | None, typer.Option(help="What a unit of effect is worth. Adds the net benefit.")] = None,
    draws: Annotated[int, typer.Option(metavar="N", help="Also draw the parameters so many times.")] = 0,
    seed: Annotated[int, typer.Option(help="For the draws.")] = 0,
    tolerance: Annotated[
        float, typer.Option(help="How far an end may lie outside its range, as a share of it.")
    ] = 0.01,
    plot: PlotOption = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one page of HTML, to hand on.")] = None,
    scheduler: SchedulerOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Compare strategies, with certified ranges on their differences."""
    model = cb.read_study(study)
    check_figure(plot, inputs := [study, *model.inputs.files])
    check_output("--report", report, inputs, (".html", ".htm"))
    with executor_at(scheduler) as executor:
        found = cb.compare(model, price, draws, seed, tolerance, executor=executor)
    for note in found.notes:
        say(note)
    if plot is not None:
        write_figure(plot, figure_rows(found))
    if report is not None:
        write_file(report, report_page(found, study, command_line(context)))
    if output is not Format.TABLE:
        write_rows(output, *whole_table(found), about=_about(found))
    else:
        write_rows(output, *outcomes_table(found))
        if has_ratios(found):
            sys.stdout.write("\n")
            write_rows(output, *ratios_table(found))
    for line in conclusions(found):
        say(line)


def _about(found: cb.Comparison) -> dict[str, Any]:
    about: dict[str, Any] = {
        "price": found.price,
        "notes": found.notes,
        "verdict": found.verdict and found.verdict._asdict(),
    }
    if has_ratios(found):
        about["ratios"] = [each._asdict() for each in found.ratios]
        if found.draws is not None:
            about["acceptability"] = {name: each.tolist() for name, each in found.acceptability()._asdict().items()}
    return about
