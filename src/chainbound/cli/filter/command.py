"""`chainbound filter`: decisions from a table of observations, or from a live stream."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import chainbound as cb
from chainbound.cli.common.answers import limits_in
from chainbound.cli.common.cluster import SchedulerOption, executor_at
from chainbound.cli.common.figures import PlotOption, check_figure
from chainbound.cli.common.model_options import uncertainty_in
from chainbound.cli.common.options import (
    ClustersOption,
    ColumnOption,
    HmmArgument,
    LossOption,
    SequenceOption,
    SheetOption,
    TableOption,
    WithinOption,
    chosen_loss,
    names_in,
    numbers_in,
    states_option,
)
from chainbound.cli.common.output import Format, write_columns, write_rows
from chainbound.cli.common.readings import all_readings
from chainbound.cli.filter.bounds import BoundColumns
from chainbound.cli.filter.decisions import Decided, all_at_once, one_by_one
from chainbound.cli.filter.delivery import deliver
from chainbound.cli.filter.figure import DecisionsFigure
from chainbound.cli.filter.life import LifeColumns
from chainbound.cli.filter.scores import scored
from chainbound.cli.filter.state_file import StateFile, check_state_file
from chainbound.display import whole_table
from chainbound.errors import InputError
lazy from chainbound.formats.tables.observations import readings_in


def filter(
    model: HmmArgument,
    data: Annotated[Path, typer.Argument(help="A table of observations, or - for standard input.")] = Path("-"),
    column: ColumnOption = None,
    risk: Annotated[str, typer.Option(metavar="RISKS", help="One risk or several, such as 0,0.5. 0 is MAP.")] = "0",
    loss: LossOption = None,
    clusters: ClustersOption = None,
    sequence: SequenceOption = None,
    truth: Annotated[str | None, typer.Option(metavar="NAME", help="Score each risk against this column.")] = None,
    weights: Annotated[bool, typer.Option("--weights", help="Also print the information state.")] = False,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Resume from this file if it exists, and save to it.")
    ] = None,
    target: Annotated[list[str] | None, states_option("--target", "Forecast the life left until these.")] = None,
    life_quantiles: Annotated[
        str | None, typer.Option(metavar="LEVELS", help="Of that life: 0.05,0.5,0.95 by default, or none.")
    ] = None,
    within: WithinOption = None,
    uncertainty: Annotated[
        str | None, typer.Option(metavar="KIND:SIZE", help="Of the transitions. Adds bounds for all such models.")
    ] = None,
    sheet: SheetOption = None,
    table: TableOption = None,
    plot: PlotOption = None,
    scheduler: SchedulerOption = None,
    output: Annotated[Format, typer.Option("--format", help="CSV and JSON are written row by row.")] = Format.CSV,
) -> None:
    """Estimate the hidden state at each step."""
    check_state_file(state, [model, data])
    check_figure(plot, [model, data, state])
    hmm, risks = cb.read_hmm(model), numbers_in(risk, "--risk", float, "0,0.5")
    losses, decisions = chosen_loss(hmm, loss, clusters)
    figure = None if plot is None else DecisionsFigure(plot, risks, decisions)
    live = data == Path("-")
    if live and isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8", errors="backslashreplace", newline=None)
    extras = [name for name in (sequence, truth) if name is not None]
    parts = readings_in(sys.stdin if live else data, hmm, names_in(column or []), extras, sheet, table)
    if state is not None and extras:
        raise InputError("--state continues one sequence. Leave out --sequence and --truth.")
    if truth is not None and (weights or target or life_quantiles or within or uncertainty):
        raise InputError(
            "--truth prints scores, not steps. Leave out --weights, --target, --life-quantiles, --within and "
            "--uncertainty."
        )
    if len(set(risks)) < len(risks):
        raise InputError(f"--risk is {risk!r}. Give each risk once.")
    if scheduler is not None and (live or state is not None):
        raise InputError("--scheduler shares out the sequences of a file. Name a file, and leave out --state.")
    read = None if live and truth is None else all_readings(parts)
    if read is not None and truth is not None:
        with executor_at(scheduler) as executor:
            scores = scored(hmm, read, risks, (losses, decisions), figure, executor)
        write_rows(output, *whole_table(scores))
        return

    ends = names_in(target or [], hmm.states)
    life = LifeColumns.asked(hmm, ends, life_quantiles)
    outlook, bounds = _outlook(hmm, ends, within, uncertainty, (losses, decisions))
    stream = cb.Filter(hmm, risks + [0.0] * bool(target or life), losses)  # forecasts need the ordinary filter
    saved = None if state is None else StateFile(state, stream, bounds, live)
    suffixes = [f"_{each!r}".removesuffix(".0") for each in risks] if len(risks) > 1 else [""]
    columns = [*(["sequence"] if extras else []), "step", *(f"estimate{suffix}" for suffix in suffixes)]
    columns += [f"weight_{name}{suffix}" for suffix in suffixes for name in hmm.states] * weights
    columns += [] if life is None else life.titles
    columns += [f"{name}_{end}" for name in outlook for end in ("lower", "upper")]
    columns += [] if bounds is None else bounds.titles
    stepwise, with_weights = live or saved is not None, weights or bool(outlook or life)
    if read is None or stepwise:
        readings = (reading for part in ([read] if read else parts) for reading in part.each())
        watched = saved.watching(readings) if saved else readings
        blocks: Iterable[Decided] = one_by_one(stream, watched, with_weights, bounds)
    else:
        with executor_at(scheduler) as executor:
            blocks = all_at_once(stream, read, with_weights, bounds, executor)
    blocks = blocks if figure is None else figure.watching(blocks)
    tables = _tables(blocks, len(risks), decisions, weights, life, list(outlook.values()))
    if stepwise:
        deliver(output, columns, (row for each in tables for row in zip(*each, strict=True)), live, saved)
    else:
        write_columns(output, columns, list(tables))
    if figure is not None:
        figure.write_watched()


def _outlook(
    hmm: cb.HMM, target: list[str], within: str | None, uncertainty: str | None, loss: tuple[Any, Sequence[Any]]
) -> tuple[dict[str, cb.Bounds], BoundColumns | None]:
    """The values for the ordinary filter to weigh. Under an uncertainty, the filter's bounds take them instead."""
    if not target and within is not None:
        raise InputError("--within is about a target. Name it with --target.")
    if not target and uncertainty is None:
        return {}, None
    chain = cb.Chain.from_matrix(
        hmm.transition, hmm.states, None if uncertainty is None else uncertainty_in(uncertainty)
    )
    values = _life(chain, target, within) if target else {}
    return (values, None) if uncertainty is None else ({}, BoundColumns(hmm, chain, values, loss))


def _life(chain: cb.Chain, target: list[str], within: str | None) -> dict[str, cb.Bounds]:
    """Bounds from each state on the time to the target, and on the chance of a hit within each limit."""
    chances = {
        f"within_{n}": cb.hitting_probability(chain, target, within=n) for n in limits_in(within) if n is not None
    }
    return {"time": cb.hitting_time(chain, target), **chances}


def _tables(
    blocks: Iterable[Decided],
    asked: int,
    names: Sequence[Any],
    weights: bool,
    life: LifeColumns | None,
    outlook: list[cb.Bounds],
) -> Iterator[list[list[Any]]]:
    """The columns for each block, for the first `asked` risks."""
    name_of = list(names).__getitem__
    for extras, steps, decisions, found, bounded in blocks:
        columns: list[list[Any]] = [*extras, steps, *(list(map(name_of, decided)) for decided in decisions[:asked])]
        columns += found[:, :asked].reshape(len(found), -1).T.tolist() if weights else []
        columns += [] if life is None else life.of(found[:, -1])
        columns += [end.tolist() for bounds in outlook for end in bounds.from_distribution(found[:, -1])]
        yield columns + bounded
