"""From cells to the names of states, and to gaps where the state is not known."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from chainbound.errors import InputError, listing
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.cells import cell_of
from chainbound.numerics.arrays import Mask

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "?", "."})
GAP = "<NA>"
"""The name that stands for a missing label in a table of counts."""
_MOST_ACTIONS = 200
_SPREADSHEET_ERROR = re.compile(r"#(ERROR|REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!)")
_LETTERS = re.compile(r"(\w)\1*\d*|((\w)\3)+")  # such as the genotypes AA, Aa and aa
_WHOLE, _WHOLE_FLOAT = re.compile(r"-?\d+"), re.compile(r"-?\d+\.0")


def state_names(
    cells: Collection[str], options: Options, notes: list[str], default: frozenset[str] = MISSING, noun: str = "state"
) -> dict[str, str | None]:
    """The state that each different cell of some histories names, or None if it is a code for a missing one."""
    given = options.take("missing")
    codes = default if given is None else _codes(given)
    gaps = [cell for cell in cells if not cell or {cell.casefold(), _without_decimal(cell)} & codes]
    one, lost = ("a state", "to or from") if noun == "state" else (f"an {noun}", "under")
    if shown := sorted(filter(None, gaps)):
        remedy = f" If it is {one}, list the real codes in {flag('missing')}, or give none." * (given is None)
        notes.append(f"{listing(shown)} stands for an unknown {noun}, and no move {lost} it is counted.{remedy}")
    named = set(cells) - set(gaps)
    if given is not None and (kept := sorted(cell for cell in named if cell.casefold() in default)):
        notes.append(f"{listing(kept)} is read as {one}, since {flag('missing')} does not list it.")
    refuse_errors(named, one)
    # One missing value turns a column of whole numbers into floats, in pandas.
    floats = set(filter(_WHOLE_FLOAT.fullmatch, named))
    were_whole = (gaps or floats != named) and all(map(_WHOLE.fullmatch, named - floats))
    names = {cell: _without_decimal(cell) if were_whole else unicodedata.normalize("NFC", str(cell)) for cell in named}
    refuse_alike(set(names.values()), notes, noun=noun)
    return dict.fromkeys(gaps) | names


def action_names(cells: Collection[str], options: Options, notes: list[str]) -> dict[str, str | None]:
    """Likewise for the actions of what is counted. `none` is one, as in a column of treatments."""
    if len(cells) > _MOST_ACTIONS:
        raise InputError(
            f"There are {len(cells):,} different actions, and the limit for counts is {_MOST_ACTIONS}. Check "
            f"{flag('action_column')}, or group them."
        )
    return state_names(cells, options, notes, MISSING - {"none"}, "action")


def unknown_among(names: Sequence[str], is_one_sided: Mask, options: Options) -> Mask:
    """Which of a count table's names are no states. `NA` may be one there, unless it is only entered or only left."""
    given = options.take("missing")
    codes = {GAP.casefold(), "nan"} if given is None else _codes(given) | {GAP.casefold()}
    for name, is_odd in zip(names, is_one_sided, strict=True):
        if given is None and is_odd and name.casefold() in ("na", "n/a", "#n/a"):
            raise InputError(
                f"{name!r} may be a state, or stand for an unknown one. Give {flag('missing')} as {name} to leave its "
                "counts out, or as none to keep it."
            )
    return np.array([name.casefold() in codes for name in names])


def spelt_alike(sources: Collection[str], targets: Collection[str]) -> dict[str, str]:
    """New spellings, where one side has 1 and 2 and the other 1.0 and 2.0, as after a shift in pandas."""
    for floats, wholes in ((sources, targets), (targets, sources)):
        if all(map(_WHOLE_FLOAT.fullmatch, floats)) and all(map(_WHOLE.fullmatch, wholes)):
            return {name: _without_decimal(name) for name in floats}
    return {}


def refuse_errors(names: Iterable[str], one: str = "a state") -> None:
    for name in filter(_SPREADSHEET_ERROR.fullmatch, names):
        raise InputError(
            f"{one.capitalize()} is {name!r}, which is a spreadsheet's error. Mend that cell, and save again."
        )


def refuse_alike(names: Collection[str], notes: list[str], distinct: Collection[str] = (), noun: str = "state") -> None:
    """Refuse two spellings of one word, unless both are known to be `distinct`. Case may tell letters apart."""
    words = [unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names]
    spellings: dict[str, list[str]] = {}
    for word, name in zip(words, names, strict=True) if len(set(words)) < len(words) else ():
        spellings.setdefault(word, []).append(name)
    alike = {word: sorted(group) for word, group in spellings.items() if len(group) > 1}
    for word, group in alike.items():
        if not (_LETTERS.fullmatch(word) or all(name in distinct for name in group)):
            raise InputError(
                f"{listing(group)} may be one {noun}. If so, spell it one way; if not, give each a name of its own."
            )
    if alike:
        shown = sorted(name for group in alike.values() for name in group)
        notes.append(f"Names that differ only in case are different {noun}s: {listing(shown)}.")


def natural_order(name: str) -> list[object]:
    """A key that puts s2 before s10."""
    return [(len(part), part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def _codes(given: object) -> frozenset[str]:
    items = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    codes = frozenset(cell_of(item).casefold() for item in items)
    return frozenset() if codes == {"none"} else codes


def _without_decimal(cell: str) -> str:
    return cell[:-2] if _WHOLE_FLOAT.fullmatch(cell) else str(cell)
