"""`chainbound show`: how a file was read, its counts, its estimate and its bounds."""

import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import chainbound as cb
from chainbound.cli.common.answers import asked_states, shown_states
from chainbound.cli.common.model_options import Reader, how_it_was_read, reads_a_chain
from chainbound.cli.common.options import ChainArgument, FromOption
from chainbound.cli.common.output import Format, FormatOption, write_rows
from chainbound.cli.common.terminal import end_progress, say
from chainbound.display import MOST_COLUMNS, aligned, printable, rounded_outward
from chainbound.errors import listing
lazy from chainbound.formats.choices import AnyModel, choices_of, owners_of, stated_rows, unobserved_rows

_Entries = dict[tuple[int, int], Any]


@reads_a_chain
def show(read: Reader, model: ChainArgument, start: FromOption = None, output: FormatOption = Format.TABLE) -> None:
    """Show how a file is read: its counts, estimate and bounds."""
    chain = read(model)
    notes = how_it_was_read(chain) + list(_caveats(chain))
    sources = shown_states(chain, start, output, notes) if output is Format.TABLE else asked_states(chain, start)
    if isinstance(chain, cb.MDP):
        sources = [row for state in sources for row in range(*chain.choices.offsets[state : state + 2].tolist())]
    parts = {name: _entries(matrix, sources) for name, matrix in _matrices(chain).items() if matrix is not None}
    if output is Format.TABLE:
        end_progress()
        sys.stdout.writelines(f"{line}\n" for line in [*map(printable, notes), *_tables(chain, parts, sources)])
        return
    for note in notes:
        say(note)
    about: dict[str, Any] = {
        "states": list(map(str, chain.states)),
        "step": chain.step and str(chain.step),
        "notes": notes,
    }
    about["account"] = chain.account and chain.account._asdict()
    write_rows(output, _titles(chain, parts), _edges(chain, parts), about=about)


def _caveats(chain: AnyModel) -> Iterator[str]:
    if chain.unobserved:
        states = [chain.states[at] for at in owners_of(choices_of(chain), len(chain.states))[unobserved_rows(chain)]]
        yield f"No transition was counted from {listing(states)}. If it is never left, give --absorbing."
    if isinstance(chain, cb.Chain) and chain.skips is not None and chain.skips.states != chain.skips.stops:
        yield (
            f"These counts skip entries into {listing(chain.skips.states)} that were undone before the next snapshot. "
            "A question about hitting such a state counts them."
        )
    if chain.rows.kinds.any():
        yield "The rows are not all intervals, so no bounds are shown for single transitions."


def _matrices(chain: AnyModel) -> dict[str, Any]:
    bounds = {} if chain.rows.kinds.any() else {"lower": chain.lower, "upper": chain.upper}
    return {"count": chain.counts, "estimate": chain.estimate, **bounds}


def _entries(matrix: Any, sources: list[int]) -> _Entries:
    rows = matrix[sources].tocoo()
    places = zip(map(sources.__getitem__, rows.row.tolist()), rows.col.tolist(), strict=True)
    return {place: value for place, value in zip(places, rows.data.tolist(), strict=True) if value}


def _value_at(chain: AnyModel, parts: dict[str, _Entries]) -> Callable[[str, tuple[int, int]], Any]:
    unobserved = set(unobserved_rows(chain))

    def value(name: str, place: tuple[int, int]) -> Any:
        found = parts[name].get(place, 0.0)
        if name == "estimate" and place[0] in unobserved:
            return math.nan
        if name == "bounds":
            return rounded_outward(*found) if found else 0
        return int(found) if name == "count" and found.is_integer() else found

    return value


def _titles(chain: AnyModel, parts: dict[str, _Entries]) -> list[str]:
    return ["from", *["action"] * isinstance(chain, cb.MDP), "to", *parts]


def _edges(chain: AnyModel, parts: dict[str, _Entries]) -> Iterator[list[Any]]:
    value, names = _value_at(chain, parts), chain.states
    for place in sorted({place for entries in parts.values() for place in entries}):
        if chain.rate is None or place[0] != place[1]:
            source = chain.choices[place[0]] if isinstance(chain, cb.MDP) else [names[place[0]]]
            yield [*source, names[place[1]], *(value(name, place) for name in parts)]


def _tables(chain: AnyModel, parts: dict[str, _Entries], sources: list[int]) -> Iterator[str]:
    """Matrices if they fit on a screen and have no actions, and else one list of edges."""
    lower, upper = parts.pop("lower", {}), parts.pop("upper", {})
    if upper and not stated_rows(chain).is_precise():
        parts["bounds"] = {place: (lower.get(place, 0.0), most) for place, most in upper.items()}
    value, names = _value_at(chain, parts), chain.states
    if (len(names) > MOST_COLUMNS or isinstance(chain, cb.MDP)) and parts:
        yield from ["", *aligned(_titles(chain, parts), _edges(chain, parts))]
        return
    for name in parts:
        rows = [[names[x], *(value(name, (x, y)) for y in range(len(names)))] for x in sources]
        yield from ["", *aligned(["counts" if name == "count" else name, *map(str, names)], rows)]
