"""A command's answer for each of its chains, and how those are printed as one."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import chainbound as cb
from chainbound.cli.common.cluster import executor_at
from chainbound.cli.common.model_options import Reader, how_it_was_read
from chainbound.cli.common.output import Format, write_rows
from chainbound.cli.common.terminal import say
from chainbound.errors import InputError


class Printout(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    notes: list[str]
    about: dict[str, Any]
    """More for JSON."""


def write_printouts(
    printout_of: Callable[[Any], Printout], read: Reader, models: list[Path], scheduler: str | None, output: Format
) -> None:
    """Several models get a first column that names them, and their names on their notes."""
    jobs, notes = [], []
    for path in models:
        jobs.append((f"{path}: " * (len(models) > 1), read(path)))
        notes += _said(jobs[-1][0], how_it_was_read(jobs[-1][1]))
    with executor_at(scheduler) as executor:
        printouts = cb.answer_each(partial(_named_printout, printout_of), jobs, executor=executor)
    whole = printouts[0] if len(models) == 1 else _stacked(models, printouts)
    later = [prefix + note for (prefix, _), printout in zip(jobs, printouts, strict=True) for note in printout.notes]
    steps = {chain.step for _, chain in jobs}
    step = {"step": str(steps.pop())} if len(steps) == 1 and None not in steps else {}
    write_rows(output, whole.columns, whole.rows, about=whole.about | step | {"notes": notes + later})
    _said("", later)


def _named_printout(printout_of: Callable[[Any], Printout], job: tuple[str, Any]) -> Printout:
    try:
        return printout_of(job[1])
    except InputError as error:
        raise InputError(f"{job[0]}{error}") from None


def _stacked(models: list[Path], printouts: list[Printout]) -> Printout:
    widest = max((printout.columns for printout in printouts), key=len)
    columns = list(dict.fromkeys([*widest, *(title for printout in printouts for title in printout.columns)]))
    rows = [
        [str(path), *map(dict(zip(printout.columns, row, strict=True)).get, columns)]
        for path, printout in zip(models, printouts, strict=True)
        for row in printout.rows
    ]
    return printouts[0]._replace(columns=["model", *columns], rows=rows)


def _said(prefix: str, notes: list[str]) -> list[str]:
    for note in notes:
        say(prefix + note)
    return [prefix + note for note in notes]
