"""`chainbound check`: does the model hold on the records that it was read from?"""

import sys
from typing import Annotated

import chainbound as cb
from chainbound.cli.common.answers import limits_in
from chainbound.cli.common.checks import backtest_printout, backtest_rows, tests_printout
from chainbound.cli.common.figures import PlotOption, check_figure, write_figure
from chainbound.cli.common.model_options import Reader, how_it_was_read, reads_a_chain, recounted
from chainbound.cli.common.options import ChainArgument, WithinOption, names_in, states_option
from chainbound.cli.common.output import Format, FormatOption, write_rows
from chainbound.cli.common.terminal import say
from chainbound.errors import InputError


@reads_a_chain
def check(
    read: Reader,
    model: ChainArgument,
    target: Annotated[list[str] | None, states_option("--target", "Also backtest the chance of hitting these.")] = None,
    avoid: Annotated[list[str] | None, states_option("--avoid", "Count a hit only before any of these.")] = None,
    within: WithinOption = None,
    plot: PlotOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Test histories for memory and drift, and backtest the model."""
    if not (target and within) and (target or within or avoid or plot):
        raise InputError("A backtest needs both --target and --within, as in --target D --within 1,3,5.")
    check_figure(plot, read.files([model]))
    chain = read.chain(model)
    for note in how_it_was_read(chain):
        say(note)
    found = cb.check_chain(chain)
    printouts = [tests_printout(found, output)]
    if target:
        goal, barred = (names_in(each or [], chain.states) for each in (target, avoid))
        backtest = found.backtest(goal, limits_in(within), avoid=barred)  # type: ignore[arg-type]
        for note in recounted(chain, chain.stopped_at([*goal, *barred])):
            say(note)
        printouts.append(backtest_printout(backtest, output))
        if plot is not None:
            write_figure(plot, backtest_rows(backtest, " or ".join(goal)))
    notes = [note for printout in printouts for note in printout.notes]
    for printout in printouts if output is Format.TABLE else printouts[-1:]:
        sys.stdout.write("\n" * (printout is not printouts[0] and output is Format.TABLE))
        write_rows(output, printout.columns, printout.rows, about=printouts[0].about | {"notes": notes})
    for note in notes:
        say(note)
