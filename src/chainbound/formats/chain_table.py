"""Chains in CSV and other delimited text: probabilities, intervals, percentages or counts."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal, localcontext
from functools import partial

import numpy as np
from scipy import sparse

from chainbound.arrays import Floats
from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.formats.layouts import TOTALS, Cells, cells_of
from chainbound.formats.numbers import Spelling, hundredth, interval_ends
from chainbound.formats.probabilities import EXACT, Transitions, exact_ends
from chainbound.formats.table import read_table

_REST = "rest"


def read_chain_table(text: str, kind: str | None, from_counts: Callable[..., Chain]) -> Chain:
    """`kind` says what the values are, if known. `from_counts` is that constructor with the user's options."""
    table = read_table(text)
    cells = cells_of(table)
    spelling = Spelling(zip(cells.lines, cells.texts, strict=True), table.trusted_marks)
    marked = any("%" in cell for cell in cells.texts)
    scaled = [_plain(spelling, line, cell, False) for line, _, _, cell in cells]
    kind = kind or ("probabilities" if marked else cells.kind) or _kind_of(replace(cells, texts=scaled))
    if kind == "percent":
        scaled = [_plain(spelling, line, cell, True) for line, _, _, cell in cells]
    cells = replace(cells, texts=scaled)
    chain = from_counts(_counts(cells), cells.names) if kind == "counts" else _probabilities(cells)
    description = "percentages" if kind == "percent" and chain.nominal is not None else chain.description
    return replace(chain, description=description, notes=(*cells.notes, *chain.notes))


def _plain(spelling: Spelling, line: int, cell: str, percent: bool) -> str:
    if cell.casefold() == _REST:
        return _REST
    ends = []
    for end in interval_ends(cell):
        number = spelling.plain(end)
        if number is None:
            raise InputError(
                f"Line {line}: {end[:60]!r} is no number. Write a cell as 12, 0{spelling.mark}1, 10%, 1/3, "
                "[low, high] or rest."
            )
        ends.append(hundredth(number) if percent and "%" not in end else number)
    return ends[0] if len(ends) == 1 else f"[{ends[0]}, {ends[1]}]"


def _kind_of(cells: Cells) -> str:
    """What a matrix holds, where its values leave no doubt."""
    if not cells.texts:
        raise InputError("Every cell of the matrix is 0. Fill in counts or probabilities.")
    if any(text == _REST or "[" in text or "/" in text for text in cells.texts):
        return "probabilities"
    values = np.array(cells.texts, dtype=float)
    sums, widths = np.bincount(cells.sources, abs(values)), np.bincount(cells.sources)
    sums, widths = sums[sums != 0], widths[sums != 0]
    if (values == np.round(values)).all():
        hundreds = np.abs(sums - 100) <= widths / 2
        if not ((sums == 1).all() or (hundreds | (sums == 1)).mean() > 0.5):
            return "counts"
    elif values.max() <= 1 or np.isclose(sums, 1, rtol=0.05).mean() >= 0.5:
        return "probabilities"
    elif np.isclose(sums, 100, rtol=0.01).mean() >= 0.5:
        return "percent"
    raise InputError(
        f"The rows sum to {listing([float(f'{total:.6g}') for total in sums])}, which does not tell what the values "
        "are. Say so with --as (in Python, kind=): counts, probabilities or percent."
    )


def _counts(cells: Cells) -> sparse.coo_array:
    for line, _, _, text in cells:
        if text == _REST or "[" in text or "/" in text or not 0 <= float(text) < np.inf:
            raise InputError(f"Line {line}: {text[:60]} is no count. Give a number of at least 0.")
    values, size = np.array(cells.texts, dtype=float), len(cells.names)
    counts = sparse.coo_array((values, (cells.sources, cells.targets)), shape=(size, size))
    counts.sum_duplicates()
    _refuse_totals(counts, cells.names)
    if counts.nnz < len(values):
        cells.notes.append("Counts that are listed for the same transition are added up.")
    return counts


def _refuse_totals(counts: sparse.coo_array, names: list[str]) -> None:
    """A column that holds half of every row, and whose own row is empty or the sum of all, is no state."""
    sums = counts.sum(axis=1)
    halves = np.bincount(counts.col[(2 * counts.data == sums[counts.row]) & (counts.data > 0)], minlength=len(names))
    for at in np.flatnonzero(halves == np.count_nonzero(sums)).tolist():
        if sums[at] in (0, sums.sum() / 2) and ((halves[at] > 1 and sums.sum() > 40) or names[at].casefold() in TOTALS):
            raise InputError(
                f"The counts to {names[at]!r} are the sums of the others, so they look like totals. Remove them."
            )


def _probabilities(cells: Cells) -> Chain:
    transitions, rests = Transitions(), dict[int, tuple[int, int]]()
    for line, source, target, text in cells:
        if text != _REST:
            transitions.add(line, source, target, text)
        elif rests.setdefault(source, (line, target)) != (line, target):
            raise InputError(f"Line {line}: the row {cells.names[source]!r} has a second 'rest'. Keep one.")
    others = defaultdict(list)
    for _, source, _, text in cells:
        if source in rests and text != _REST:
            others[source].append(text)
    for source, (line, target) in rests.items():
        transitions.add(line, source, target, _remainder(others[source]))

    without_row = sorted(set(range(len(cells.names))) - set(cells.sources) - cells.empty_rows)
    for state in without_row:
        transitions.add(0, state, state, "1")
    if without_row:
        cells.notes.append(f"States without a row absorb: {listing([cells.names[at] for at in without_row])}.")
    return transitions.chain(cells.names, partial(_half_digit, cells.texts))


def _remainder(others: list[str]) -> str:
    """What the other entries leave. Beside intervals that is anything, since the row sums to 1."""
    ends = [exact_ends(text) for text in others]
    if any(lower < upper for lower, upper in ends):
        return "[0, 1]"
    with localcontext(EXACT):
        return str(max(1 - sum((lower for lower, _ in ends), Decimal(0)), Decimal(0)).quantize(Decimal("1e-320")))


def _half_digit(texts: list[str], values: Floats) -> Floats:
    """Half the table's last digit. With fewer than two decimals, a miss is more likely a slip."""
    numbers = {end for text in set(texts) if text != _REST and "/" not in text for end in interval_ends(text)}
    decimals = max((-int(Decimal(number).as_tuple().exponent) for number in numbers), default=0)
    return np.full(len(values), 0.5 * 10.0**-decimals if decimals >= 2 else 0.0)
