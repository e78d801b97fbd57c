"""`chainbound fit`: a hidden model from a table of observations."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
lazy import numpy as np

import chainbound as cb
from chainbound.cli.common.cluster import SchedulerOption, executor_at
from chainbound.cli.common.figures import PlotOption, check_figure, write_figure
from chainbound.cli.common.files import check_output
from chainbound.cli.common.options import ColumnOption, SequenceOption, SheetOption, TableOption, names_in, numbers_in
from chainbound.cli.common.output import Format, FormatOption, json_rows, write_rows
from chainbound.cli.common.readings import all_readings, in_sequences
from chainbound.cli.common.terminal import say
from chainbound.display import whole_table
from chainbound.errors import InputError, listing
lazy from chainbound.formats.tables.observations import Readings, readings_in
lazy from chainbound.hidden.fitting.features import constant_features

_UNKNOWN = {"", "NA", "N/A", "#N/A", "NaN", "nan", "?"}  # true states
_STRUCTURES = (
    "The moves that may occur: full, progressive, left-to-right, birth-death, cycle, or a matrix such as '1,1;0,1'. "
    "left-to-right:3 moves up to 3 states on."
)


def fit(
    data: Annotated[Path, typer.Argument(help="A table of observations.")],
    emission: Annotated[
        Literal["categorical", "gaussian", "poisson"] | None, typer.Option(help="The kind of observation.")
    ] = None,
    states: Annotated[
        str | None,
        typer.Option(metavar="N", help="The number of hidden states, or some to choose from: 3:12 or 2,4,8."),
    ] = None,
    column: ColumnOption = None,
    sequence: SequenceOption = None,
    truth: Annotated[
        str | None, typer.Option(metavar="NAME", help="A column of known states, to fit by counting.")
    ] = None,
    structure: Annotated[str | None, typer.Option(metavar="NAME", help=_STRUCTURES)] = None,
    ends_in: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Each sequence ran to its end: add a state of this name for that."),
    ] = None,
    covariance: Annotated[Literal["full", "diag", "tied"], typer.Option(help="Of several Gaussian columns.")] = "full",
    components: Annotated[int, typer.Option(metavar="N", help="Fit a mixture of that many Gaussians a state.")] = 1,
    start: Annotated[Path | None, typer.Option(metavar="FILE", help="A model to start from. Its zeros stay.")] = None,
    fixed: Annotated[
        list[str] | None, typer.Option(metavar="PARTS", help="Keep these as in --start: transition,means.")
    ] = None,
    keep_outliers: Annotated[bool, typer.Option("--keep-outliers", help="Fit lone, far readings too.")] = False,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write the model, as JSON.")] = None,
    plot: PlotOption = None,
    restarts: Annotated[int, typer.Option(help="How many starting points to try.")] = 20,
    max_iterations: Annotated[int, typer.Option(help="The most iterations from one starting point.")] = 2000,
    seed: Annotated[int, typer.Option(help="For the starting points.")] = 0,
    sheet: SheetOption = None,
    table: TableOption = None,
    scheduler: SchedulerOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Fit a hidden model to observations."""
    check_output("--save", save, [data])
    check_figure(plot, [data, save, start])
    if (first := None if start is None else cb.read_hmm(start)) is None and emission is None:
        raise InputError("Give the kind of observation with --emission: categorical, gaussian or poisson.")
    if states is None and truth is None and first is None:
        raise InputError("Give the number of hidden states with --states, or a column of known ones with --truth.")
    n_states, extras = _counts(states), [name for name in (sequence, truth) if name is not None]
    read = readings_in(data, first or str(emission), names_in(column or []), extras, sheet, table)
    readings, lengths, _ = in_sequences(all_readings(read), sequence is not None)
    observations, features = (
        _varying(readings) if emission == "gaussian" and not first else (readings.observations, None)
    )
    with executor_at(scheduler) as executor:
        found = cb.fit_hmm(
            observations,
            n_states=n_states,
            emission=emission,
            structure=_structure(structure),
            covariance=covariance,
            components=components,
            ends_in=ends_in,
            lengths=lengths,
            features=features,
            true_states=None if truth is None else [None if name in _UNKNOWN else name for name in readings.extras[-1]],
            start=first,
            fixed=names_in(fixed or []),
            keep_outliers=keep_outliers,
            restarts=restarts,
            max_iterations=max_iterations,
            seed=seed,
            executor=executor,
        )
    if save is not None:
        cb.write_hmm(found.hmm, save)
    if plot is not None:
        write_figure(plot, {"": {"The fitted model": partial(cb.plot_hmm, found.hmm)}})
    _show(found, output)
    if found.outliers:
        lines = listing(sorted(int(readings.lines[step]) for step in found.outliers))
        say(f"Lone readings far from all others were left out, on lines: {lines}. To fit them, give --keep-outliers.")
    if not found.converged:
        say("The fit has not converged. Give a larger --max-iterations.")
    if save is None:
        say("The model was not saved. Name a file with --save.")


def _counts(states: str | None) -> Sequence[int] | int | None:
    def span(text: str) -> range:
        first, last = map(int, text.split(":") if ":" in text else [text] * 2)
        return range(first, last + 1)

    if states is None:
        return None
    spans = numbers_in(states, "--states", span, "3, 3:12 or 2,4,8")
    if len(spans) > 1:
        return [count for each in spans for count in each[:10_000]]  # far past the limit, which the fit names
    return spans[0][0] if len(spans[0][:2]) == 1 else spans[0]


def _structure(structure: str | None) -> Any:
    if structure is None or not structure[:1].isdecimal():
        return structure
    return [numbers_in(row, "A row of --structure", float, "'1,1;0,1'") for row in structure.split(";")]


def _varying(readings: Readings) -> tuple[Any, Sequence[str] | None]:
    """The observations without the columns that never vary, and the titles of the rest."""
    points, titles = np.array(readings.observations, float), np.array(readings.titles)
    if points.ndim == 2 and (is_constant := constant_features(points)).any() and not is_constant.all():
        say(f"Columns that never vary are left out: {listing(titles[is_constant].tolist(), 12)}")
        points, titles = points[:, ~is_constant], titles[~is_constant]
    return points, titles.tolist() or None


def _show(found: cb.Fit, output: Format) -> None:
    """CSV is one table, so it has the scores alone."""
    about = None
    if output is Format.JSON:
        about = {"held_out": found.held_out, "outliers": found.outliers, "model": [*json_rows(*whole_table(found.hmm))]}
    write_rows(output, *whole_table(found), about=about)
    if output is Format.TABLE:
        if found.held_out:
            print()
            write_rows(output, ["states", "held_out"], found.held_out.items())
        print(f"\n{found.hmm!r}", flush=True)
