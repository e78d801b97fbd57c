"""Matrices and edge lists of probabilities, intervals, percentages or counts."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal, localcontext
from functools import partial

import numpy as np
from scipy import sparse

from chainbound.arrays import Floats, Ints
from chainbound.chain.model import Chain
from chainbound.chain.sequences import Counts
from chainbound.errors import InputError, listing
from chainbound.formats.options import Options, flag
from chainbound.formats.probabilities import EXACT, Transitions, double_ends, exact_ends
from chainbound.formats.tables import ratings
from chainbound.formats.tables.grid import Table
from chainbound.formats.tables.layouts import TOTALS, Cells, cells_of
from chainbound.formats.tables.numbers import Spelling, hundredth, interval_ends

_REST = "rest"


def read_transitions(table: Table, kind: str | None, options: Options) -> Chain:
    """`kind` says what the values are, if known."""
    cells = cells_of(table)
    spelling = Spelling(zip(cells.lines, cells.texts, strict=True), table.trusted_marks)
    marked, plain = any("%" in cell for cell in cells.texts), _in_plain(cells, spelling, False)
    if kind is None and (marked or any(text == _REST or "[" in text or "/" in text for text in plain.texts)):
        kind = "probabilities" if marked and cells.kind != "rates" else cells.kind or "probabilities"
    kind = (
        kind
        or cells.kind
        or _kind_of(np.array(cells.sources, int), np.array(cells.targets, int), np.array(plain.texts, float))
    )
    if kind == "rates":
        chain = _rates(plain)
    elif kind == "counts":
        chain = ratings.learned(_counts(plain), cells.names, options)
    else:
        chain = ratings.adjusted(
            _probabilities(_in_plain(cells, spelling, True) if kind == "percent" else plain), options
        )
    description = "percentages" if kind == "percent" and chain.description == "probabilities" else chain.description
    return replace(chain, description=description, notes=(*cells.notes, *chain.notes))


def read_counts(table: Table) -> Counts:
    cells = cells_of(table)
    return Counts(_counts(_in_plain(cells, Spelling((), ""), False)), list(cells.names))


def read_matrix(matrix: sparse.coo_array, options: Options) -> Chain:
    """A matrix that was stored as numbers, with its states numbered from 0."""
    size = matrix.shape[0]
    if matrix.shape != (size, size):
        raise InputError(f"The matrix has shape {matrix.shape}. Give one row and one column for each state.")
    kind = options.take("kind", ("counts", "probabilities", "percent", "rates")) or _kind_of(
        matrix.row, matrix.col, matrix.data
    )
    if kind == "rates":
        chain = Chain.from_rates(matrix, matrix)
    elif kind == "counts":
        chain = options.chain_from_counts(matrix, range(size))
    else:
        texts = [
            hundredth(repr(value)) if kind == "percent" else repr(value)
            for value in np.nan_to_num(matrix.data, nan=-1).tolist()
        ]
        ends = np.array(texts, float).repeat(2).reshape(-1, 2)
        without_row = np.bincount(matrix.row, minlength=size) == 0
        chain = Transitions(matrix.row, matrix.col, ends).chain(
            range(size), partial(_half_digit, texts), absorbing=without_row
        )
    return replace(chain, notes=("States are numbered from 0, one below the file's rows.", *chain.notes))


def _in_plain(cells: Cells, spelling: Spelling, percent: bool) -> Cells:
    known: dict[str, str] = {}
    texts = [
        known.get(cell) or known.setdefault(cell, _plain(spelling, line, cell, percent)) for line, _, _, cell in cells
    ]
    return replace(cells, texts=texts)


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


def _kind_of(sources: Ints, targets: Ints, values: Floats) -> str:
    """What a matrix holds, where its values leave no doubt."""
    if not values.any():
        raise InputError("Every cell of the matrix is 0. Fill in counts or probabilities.")

    if (values[sources == targets] < 0).any() and (values[sources != targets] >= 0).all():
        return "rates"  # a generator, with its negative diagonal

    def totals(along: Ints) -> tuple[Floats, Ints]:
        sums = np.bincount(along, abs(values))
        return sums[sums != 0], np.bincount(along)[sums != 0]

    (sums, widths), (column_sums, heights) = totals(sources), totals(targets)
    if (values == np.round(values)).all():
        hundreds = ((np.abs(sums - 100) <= widths / 2) | (sums == 1)).mean() > 0.5
        if not (hundreds or (np.abs(column_sums - 100) <= heights / 2).all()):
            return "counts"
    elif values.max() <= 1 or np.isclose(sums, 1, rtol=0.05).mean() >= 0.5:
        return "probabilities"
    elif np.isclose(sums, 100, rtol=0.01).mean() >= 0.5 or np.allclose(column_sums, 100, rtol=0.01):
        return "percent"
    elif np.median(sums) > 150 or (values.max() > 100 and sums.max() > 4 * sums.min()):
        return "counts"
    raise InputError(
        f"The rows sum to {listing([float(f'{total:.6g}') for total in sums])}, which does not tell what the values "
        f"are. Say so with {flag('kind')}: counts, probabilities, percent or rates."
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


def _rates(cells: Cells) -> Chain:
    """Rates that are listed for the same transition add up."""
    size, moves = len(cells.names), [cell for cell in cells if cell[1] != cell[2]]
    ends = np.array([double_ends(text, line) for line, _, _, text in moves]).reshape(-1, 2)
    for (line, _, _, text), (lower, upper) in zip(moves, ends.tolist(), strict=True):
        if not 0 <= lower <= upper:
            raise InputError(f"Line {line}: the rate is {text[:60]}. Give rates of at least 0, the lower one first.")
    places = tuple(np.array([cell[at] for cell in moves], int) for at in (1, 2))
    lower, upper = (sparse.csr_array((end, places), (size, size)) for end in ends.T)
    still = [name for name, rate in zip(cells.names, upper.sum(axis=1), strict=True) if not rate]
    return replace(
        Chain.from_rates(lower, upper, cells.names),
        notes=(f"States without a rate absorb: {listing(still)}.",) * bool(still),
    )


def _probabilities(cells: Cells) -> Chain:
    texts, rests, others = list(cells.texts), dict[int, int](), defaultdict(list)
    for at, (line, source, _, text) in enumerate(cells):
        if text == _REST and rests.setdefault(source, at) != at:
            raise InputError(f"Line {line}: the row {cells.names[source]!r} has a second 'rest'. Keep one.")
    ends = np.array(
        [(0, 0) if text == _REST else double_ends(text, line) for line, _, _, text in cells], float
    ).reshape(-1, 2)
    for _, source, _, text in cells if rests else ():
        if source in rests and text != _REST:
            others[source].append(text)
    for source, at in rests.items():
        texts[at] = _remainder(others[source])
        ends[at] = double_ends(texts[at], cells.lines[at])
    without_row = ~np.isin(np.arange(len(cells.names)), [*cells.sources, *cells.empty_rows])
    sources, targets, lines = (np.array(column, int) for column in (cells.sources, cells.targets, cells.lines))
    transitions = Transitions(sources, targets, ends, lines, texts.__getitem__)
    return transitions.chain(cells.names, partial(_half_digit, cells.texts), absorbing=without_row)


def _remainder(others: list[str]) -> str:
    """What the other entries leave. Beside intervals that is anything, since the row sums to 1."""
    ends = [exact_ends(text) for text in others]
    if any(lower < upper for lower, upper in ends):
        return "[0, 1]"
    with localcontext(EXACT):
        left = 1 - sum((min(max(lower, Decimal(0)), Decimal(1)) for lower, _ in ends), Decimal(0))
        return str(max(left, Decimal(0)).quantize(Decimal("1e-320")))


def _half_digit(texts: list[str], values: Floats) -> Floats:
    """Half the table's last digit. With fewer than two decimals, a miss is more likely a slip."""
    numbers = {end for text in set(texts) if text != _REST and "/" not in text for end in interval_ends(text)}
    decimals = max((-int(Decimal(number).as_tuple().exponent) for number in numbers), default=0)
    return np.full(len(values), 0.5 * 10.0**-decimals if decimals >= 2 else 0.0)
