"""`chainbound fit`: a hidden model from a table of observations."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import chainbound as cb
from chainbound.cli.common.cluster import SchedulerOption, executor_at
from chainbound.cli.common.files import check_output
from chainbound.cli.common.options import SheetOption, TableOption, names_in
from chainbound.cli.common.output import Format, FormatOption, write_rows
from chainbound.cli.common.readings import all_readings, in_sequences
from chainbound.cli.common.terminal import say
from chainbound.display import whole_table
from chainbound.errors import InputError
lazy from chainbound.formats.tables.observations import readings_in

_UNKNOWN = {"", "NA", "N/A", "#N/A", "NaN", "nan", "?"}  # true states


def fit(
    data: Annotated[Path, typer.Argument(help="A table of observations.")],
    emission: Annotated[Literal["categorical", "gaussian", "poisson"], typer.Option(help="The kind of observation.")],
    states: Annotated[int | None, typer.Option(metavar="N", help="The number of hidden states.")] = None,
    column: Annotated[list[str] | None, typer.Option(metavar="NAMES", help="The observation's columns.")] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="NAME", help="A column of known states, to fit by counting.")
    ] = None,
    sequence: Annotated[str | None, typer.Option(metavar="NAME", help="A column that tells sequences apart.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write the model, as JSON.")] = None,
    restarts: Annotated[int, typer.Option(help="How many starting points to try.")] = 20,
    max_iterations: int = 2000,
    seed: int = 0,
    sheet: SheetOption = None,
    table: TableOption = None,
    scheduler: SchedulerOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Fit a hidden model to observations."""
    check_output("--save", save, [data])
    if states is None and truth is None:
        raise InputError("Give the number of hidden states with --states, or a column of known ones with --truth.")
    extras = [name for name in (sequence, truth) if name is not None]
    read = readings_in(data, emission, names_in(column or []), extras, sheet, table)
    readings, lengths, _ = in_sequences(all_readings(read), sequence is not None)
    with executor_at(scheduler) as executor:
        found = cb.fit_hmm(
            readings.observations,
            n_states=states,
            emission=emission,
            lengths=lengths,
            true_states=None if truth is None else [None if name in _UNKNOWN else name for name in readings.extras[-1]],
            restarts=restarts,
            max_iterations=max_iterations,
            seed=seed,
            executor=executor,
        )
    if save is not None:
        cb.write_hmm(found.hmm, save)
    write_rows(output, *whole_table(found))
    if not found.converged:
        say("The fit has not converged. Give a larger --max-iterations.")
    if save is None:
        say("The model was not saved. Name a file with --save.")
