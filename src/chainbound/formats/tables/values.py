"""From the values in a matrix or a list of edges to a model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal, localcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from chainbound.chain.account import Account
from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.formats.choices import AnyModel
from chainbound.formats.options import Options, flag
from chainbound.formats.probabilities import EXACT, Transitions, double_ends, exact_ends
from chainbound.formats.tables import ratings
from chainbound.formats.tables.action_edges import counted, with_rewards
from chainbound.formats.tables.cells import Table
from chainbound.formats.tables.columns import Column, holds, joined
from chainbound.formats.tables.kinds import KINDS, kind_of
from chainbound.formats.tables.names import unknown_among
from chainbound.formats.tables.numbers import Number, Spelling, hundredth, interval_ends
from chainbound.formats.tables.rounding import REST, radii_of
from chainbound.formats.tables.titles import means
from chainbound.formats.tables.transitions import Cells
from chainbound.numerics.arrays import Floats, Ints, Mask

_FINEST = Decimal("1e-320")  # limits the digits of a remainder, to about the finest that a double holds


class _Plain(NamedTuple):
    """Cells whose values are spelt as Python spells them."""

    cells: Cells
    sources: Ints
    targets: Ints
    texts: Column
    ends: Floats
    """Cells x 2, or NaN for the `odd` ones."""
    odd: list[int]
    """Those that may be fractions, `rest`, or numbers that need a closer look."""


def chain_of_cells(cells: Cells, table: Table, options: Options) -> AnyModel:
    kind, every = options.take("kind") or cells.kind, joined(cells.texts)
    marked = zip(cells.lines, cells.texts, strict=True) if "." in every or "," in every else ()
    spelling = Spelling(marked, _trusted_marks(cells, table, kind))
    plain = _in_plain(cells, spelling, False)
    if (options.peek("kind") is None and kind != "rates" and "%" in every) or (
        kind in (None, "amounts") and _first_without_a_number(plain) is not None
    ):
        kind = "probabilities"
    elif kind in (None, "amounts"):
        kind = kind_of(plain.sources, plain.targets, _numbers(plain), are_amounts=kind == "amounts")
    chain: AnyModel
    is_told = options.peek("kind") is not None or options.peek("count_column") is not None
    if kind == "rates":
        if cells.choices is not None:
            raise InputError("The values are rates, and a model with actions moves in steps. Give probabilities.")
        chain = _rates(plain)
    elif kind in ("counts", "weights"):
        counts = _counts(plain, is_told)
        known, names = _known_states(counts, cells, options)
        if cells.choices is None:
            chain = ratings.learned(counts.tocsr()[known][:, known], names, options)
        else:
            chain, actions = counted(cells, weights := _numbers(plain), known, names, options)
            chain = with_rewards(chain, cells, actions, weights, table.trusted_marks)
    else:
        chain = _probabilities(_in_plain(cells, spelling, True) if kind == "percent" else plain, table.precision)
        if isinstance(chain, Chain):
            chain = ratings.adjusted(chain, options)
        else:
            chain = with_rewards(chain, cells, [*chain.choices.actions], np.ones(len(cells.lines)), table.trusted_marks)
    description = "percentages" if kind == "percent" and chain.description == "probabilities" else chain.description
    return replace(chain, description=description, notes=(*cells.notes, *chain.notes), account=cells.account)


def counts_of_cells(cells: Cells) -> sparse.coo_array:
    return _counts(_in_plain(cells, Spelling((), ""), False), is_told=True)


def chain_of_matrix(matrix: sparse.coo_array, options: Options) -> AnyModel:
    """A matrix that was stored as numbers, with its states numbered from 0. Its counts may be fractional."""
    size = matrix.shape[0]
    if matrix.shape != (size, size):
        raise InputError(f"The matrix has shape {matrix.shape}. Give one row and one column for each state.")
    kind = options.take("kind", KINDS) or kind_of(matrix.row, matrix.col, matrix.data, may_be_fractional=True)
    chain: AnyModel
    if kind == "rates":
        chain = Chain.from_rates(matrix, matrix)
    elif kind in ("counts", "weights"):
        chain = options.chain_from_counts(matrix, range(size))
    else:
        texts = [hundredth(repr(value)) if kind == "percent" else repr(value) for value in matrix.data.tolist()]
        ends = np.array(texts, float).repeat(2).reshape(-1, 2)
        without_row = np.bincount(matrix.row, minlength=size) == 0
        transitions = Transitions(matrix.row, matrix.col, ends, radii=lambda: radii_of(texts, ends, 0.0))
        chain = transitions.model(range(size), absorbing=without_row)
    notes = ("States are numbered from 0, one below the file's rows.", *chain.notes)
    return replace(chain, notes=notes, account=Account(matrix.nnz, {}, "entries"))


def _trusted_marks(cells: Cells, table: Table, kind: str | None) -> str:
    """Among counts, 1.200 is no 1.2: a point is trusted only where the values may be shares or rates."""
    is_large = any(cell.isdecimal() and len(cell) > 2 and cell != "100" for cell in list(cells.texts[:10_000]))
    return (
        table.trusted_marks.replace(".", "") if kind == "counts" or (kind is None and is_large) else table.trusted_marks
    )


def _in_plain(cells: Cells, spelling: Spelling, percent: bool) -> _Plain:
    texts, ends = spelling.quickly_plain(cells.texts)
    ends[: len(ends) * percent] = np.nan
    odd, known = np.flatnonzero(np.isnan(ends[:, 0])).tolist(), dict[tuple[type, str], str]()
    texts, given = (list(texts), list(cells.texts)) if odd else (texts, [])
    for at in odd:
        key = type(cell := given[at]), cell
        texts[at] = known.get(key) or known.setdefault(key, _plain(spelling, cells.lines[at], cell, percent))
    return _Plain(cells, np.asarray(cells.sources, int), np.asarray(cells.targets, int), texts, ends, odd)


def _first_without_a_number(plain: _Plain) -> int | None:
    """The place of the first interval, fraction or `rest`."""
    suspects = range(len(plain.texts)) if holds(plain.texts, "[") else plain.odd
    return next((at for at in suspects if (text := plain.texts[at]) == REST or "[" in text or "/" in text), None)


def _numbers(plain: _Plain) -> Floats:
    values = plain.ends[:, 0].copy()
    values[plain.odd] = [float(plain.texts[at]) for at in plain.odd]
    return values


def _ends(plain: _Plain, wanted: Iterable[int]) -> Floats:
    """With these odd ones filled in."""
    ends = plain.ends.copy()
    for at in wanted:
        ends[at] = double_ends(plain.texts[at], plain.cells.lines[at])
    return ends


def _plain(spelling: Spelling, line: int, cell: str, percent: bool) -> str:
    if cell.casefold() == REST:
        return REST
    ends = []
    for end in interval_ends(cell):
        number = spelling.plain(type(cell)(end))
        if number is None:
            raise InputError(
                f"Line {line}: {end[:60]!r} is no number. Write a cell as 12, 0{spelling.mark}1, 10%, 1/3, "
                "[low, high] or rest." + f" An expression needs {flag('parameters')}." * ("*" in end)
            )
        ends.append(hundredth(number) if percent and "%" not in end else str(number))
    text = ends[0] if len(ends) == 1 else f"[{ends[0]}, {ends[1]}]"
    return Number(text) if isinstance(cell, Number) else text


def _counts(plain: _Plain, is_told: bool) -> sparse.coo_array:
    """From state to state. Unless the user has said that they are counts, those that look like totals are refused."""
    cells, size = plain.cells, len(plain.cells.names)
    if (wrong := _first_without_a_number(plain)) is None:
        values = _numbers(plain)
        wrong = next(iter(np.flatnonzero(~((values >= 0) & (values < np.inf))).tolist()), None)
    if wrong is not None:
        raise InputError(
            f"Line {cells.lines[wrong]}: {plain.texts[wrong][:60]} is no count. Give a number of at least 0."
        )
    counts = sparse.coo_array((values, (plain.sources, plain.targets)), shape=(len(cells.choices or cells.names), size))
    counts.sum_duplicates()
    if counts.nnz < len(values) and not cells.is_tally:
        cells.notes.append("Counts that are listed for the same transition are added up.")
    if cells.choices is not None:
        counts = sparse.csr_array((counts.data, (cells.choices.owners[counts.row], counts.col)), (size, size)).tocoo()
    counts.eliminate_zeros()
    _refuse_totals(counts, cells.names, "to", is_told)
    _refuse_totals(counts.T, cells.names, "from", is_told)
    return counts


def _known_states(counts: sparse.coo_array, cells: Cells, options: Options) -> tuple[Mask, list[str]]:
    known = ~unknown_among(cells.names, (counts.sum(axis=0) == 0) | (counts.sum(axis=1) == 0), options)
    if lost := counts.data[~(known[counts.row] & known[counts.col])].sum():
        cells.notes.append(f"Moves to or from an unknown state ({lost:,.10g}) are left out.")
    return known, [name for name, is_known in zip(cells.names, known, strict=True) if is_known]


def _refuse_totals(counts: sparse.coo_array, names: list[str], direction: str, is_told: bool) -> None:
    """A column that holds half of every row, and whose own row is empty or the sum of all, is no state."""
    sums = counts.sum(axis=1)
    halves = np.bincount(counts.col[2 * counts.data == sums[counts.row]], minlength=len(names))
    for at in np.flatnonzero(halves == np.count_nonzero(sums)).tolist():
        is_likely = halves[at] > 1 and sums.sum() > 40 and not is_told
        if sums[at] in (0, sums.sum() / 2) and (is_likely or means(names[at], "total")):
            raise InputError(
                f"The counts {direction} {names[at]!r} are the sums of the others, so they look like totals. "
                f"Remove them, or if it is a state, rename it or give {flag('kind')} as counts."
            )


def _rates(plain: _Plain) -> Chain:
    """Rates that are listed for the same transition add up."""
    cells, size, moves = plain.cells, len(plain.cells.names), plain.sources != plain.targets
    ends = _ends(plain, (at for at in plain.odd if moves[at]))
    for at in np.flatnonzero(moves & ~((ends[:, 0] >= 0) & (ends[:, 0] <= ends[:, 1])))[:1].tolist():
        line, text = cells.lines[at], plain.texts[at]
        raise InputError(f"Line {line}: the rate is {text[:60]}. Give rates of at least 0, the lower one first.")
    places = plain.sources[moves], plain.targets[moves]
    lower, upper = (sparse.csr_array((end, places), (size, size)) for end in ends[moves].T)
    still = [name for name, rate in zip(cells.names, upper.sum(axis=1), strict=True) if not rate]
    notes = (f"States without a rate absorb: {listing(still)}.",) * bool(still)
    return replace(Chain.from_rates(lower, upper, cells.names), notes=notes)


def _probabilities(plain: _Plain, precision: float) -> AnyModel:
    cells, rests, others = plain.cells, dict[int, int](), defaultdict(list)
    rows, texts = cells.choices or cells.names, list(plain.texts) if plain.odd else plain.texts
    for at in plain.odd:
        if texts[at] == REST and rests.setdefault(source := cells.sources[at], at) != at:
            raise InputError(f"Line {cells.lines[at]}: the row {rows[source]!r} has a second 'rest'. Keep one.")
    ends = _ends(plain, (at for at in plain.odd if texts[at] != REST))
    for source, text in zip(cells.sources, texts, strict=True) if rests else ():
        if source in rests and text != REST:
            others[source].append(text)
    for source, at in rests.items():
        texts[at] = _remainder(others[source])
        ends[at] = double_ends(texts[at], cells.lines[at])
    without_row = np.bincount(plain.sources, minlength=len(rows)) == 0
    without_row[list(cells.empty_rows)] = False
    radii = partial(radii_of, plain.texts, ends, precision)
    transitions = Transitions(
        plain.sources, plain.targets, ends, cells.lines, texts.__getitem__, radii, choices=cells.choices
    )
    return transitions.model(cells.names, absorbing=without_row)


def _remainder(others: list[str]) -> str:
    """What the other entries leave. Beside intervals that is anything, since the row sums to 1."""
    ends = [exact_ends(text) for text in others]
    if any(lower < upper for lower, upper in ends):
        return "[0, 1]"
    with localcontext(EXACT):
        left = 1 - sum((min(max(lower, Decimal(0)), Decimal(1)) for lower, _ in ends), Decimal(0))
        return str(max(left, Decimal(0)).quantize(_FINEST))
