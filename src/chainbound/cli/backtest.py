"""`chainbound backtest`: a hidden model's forecasts of remaining life, beside lives that are known."""

from pathlib import Path
from typing import Annotated

import typer

import chainbound as cb
from chainbound.cli.common.options import (
    ColumnOption,
    HmmArgument,
    SequenceOption,
    SheetOption,
    TableOption,
    names_in,
    states_option,
)
from chainbound.cli.common.output import Format, FormatOption, write_rows
from chainbound.cli.common.readings import all_readings, in_sequences
from chainbound.cli.common.terminal import say
from chainbound.display import whole_table
from chainbound.errors import InputError
lazy from chainbound.formats.tables.observations import readings_in


def backtest(
    model: HmmArgument,
    data: Annotated[Path, typer.Argument(help="A table of observations that the model was not fitted to.")],
    column: ColumnOption = None,
    sequence: SequenceOption = None,
    lives: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The life left after each sequence's last row, one a line.")
    ] = None,
    target: Annotated[
        list[str] | None, states_option("--target", "Where life ends, if not at the model's end.")
    ] = None,
    level: Annotated[float, typer.Option(help="The chance that each range is to hold the life.")] = 0.9,
    cap: Annotated[float | None, typer.Option(help="For the error, take longer lives as this long.")] = None,
    sheet: SheetOption = None,
    table: TableOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Test forecasts of remaining life against known lives."""
    hmm, known = cb.read_hmm(model), None if lives is None else _lives(lives)
    read = readings_in(data, hmm, names_in(column or []), [] if sequence is None else [sequence], sheet, table)
    readings, lengths, _ = in_sequences(all_readings(read), sequence is not None)
    ends = names_in(target, hmm.states) if target else None
    found = cb.backtest_life(hmm, readings.observations, ends, lengths=lengths, lives=known, level=level, cap=cap)
    if known is None:
        say("Each sequence is taken to have run to its end. If life was left, give that with --lives.")
    write_rows(output, *whole_table(found))


def _lives(path: Path) -> list[float]:
    try:
        readings = list(cb.read_observations(path, "gaussian"))
    except InputError as error:
        fault = str(error).rpartition(". ")[0] or error  # its remedy is for observations
        raise InputError(
            f"--lives: {fault}. Give a file with one life a line, in the order of the sequences."
        ) from None
    for line, life, _ in readings:
        if life is None or life < 0:
            raise InputError(
                f"{path}, line {line}: the life is {'missing' if life is None else life}. Give at least 0."
            )
    return [reading.observation for reading in readings]
