"""Numbers as people spell them: decimal commas, thousands separators, percentages and intervals."""

import re
from collections.abc import Iterable

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
lazy from chainbound.formats.decimals import plain_ends
lazy from chainbound.formats.tables.columns import Column

_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?")
_SPACING = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))|\s+(?=%)|^'")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?:[^\d\{mark}]\d+)?%?") for mark in ".,"}
_NUMBER = re.compile(r"[-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?%?")
_OTHER = {".": ",", ",": "."}


class Number(str):
    """A cell that its source held as a number. It is spelt as Python spells it, whatever the text around it does."""

    __slots__ = ()


class Seconds(Number):
    """A cell that its source held as a duration."""

    __slots__ = ()


class Spelling:
    """How one table writes its numbers."""

    def __init__(self, cells: Iterable[tuple[int, str]], trusted: str) -> None:
        """Find the decimal mark from the first cell, given with its line, that shows it.

        If none does, 1.234 and 1,234 are read in the English way where their mark is `trusted`, and else refused.
        """
        self.mark, self.is_shown = ".", True
        doubt = None
        for line, cell in cells:
            if ("." not in cell and "," not in cell) or isinstance(cell, Number):
                continue
            for text in filter(_NUMBER.fullmatch, map(_tight, interval_ends(cell))):
                mark = max(".,", key=text.rfind)
                if text.count(mark) > 1:
                    self.mark = _OTHER[mark]
                    return
                if mark in text and not _GROUPED[mark].fullmatch(text):
                    self.mark = mark
                    return
                if mark in text:
                    doubt = doubt or (line, text, mark)
        self.is_shown = False
        if doubt and doubt[2] not in trusted:
            line, text, mark = doubt
            raise InputError(
                f"Line {line}: {text!r} may mean {text.replace(mark, '')} or {text.replace(mark, '.')}0. "
                "Save the numbers without thousands separators, or with another number of decimals."
            )

    def quickly_plain(self, cells: Column) -> tuple[Column, Floats]:
        """Many cells with a decimal point, and their `plain_ends`. Where those are NaN, `plain` must be asked."""
        if self.mark == "," and isinstance(cells, list):
            cells = [cell if isinstance(cell, Number) else cell.replace(".", "?").replace(",", ".") for cell in cells]
        elif self.mark == ",":
            cells = cells.str.replace_many({".": "?", ",": "."})
        return cells, plain_ends(cells)

    def plain(self, cell: str) -> str | None:
        """A number, a percentage or a fraction as Python writes it, or None if it is none."""
        if (self.mark == "." or isinstance(cell, Number)) and _PLAIN.fullmatch(cell):
            return cell
        if cell.count("/") == 1:
            numerator, denominator = (self.plain(part.strip()) for part in cell.split("/"))
            return numerator and denominator and f"{numerator}/{denominator}"
        text, separator = _tight(cell), _OTHER[self.mark]
        if separator in text and not _GROUPED[separator].fullmatch(text):
            return None
        number = text.removesuffix("%").replace(separator, "").replace(",", ".")
        if not _PLAIN.fullmatch(number):
            return None
        return hundredth(number) if text.endswith("%") else number


def hundredth(number: str) -> str:
    """A plain number or fraction divided by 100, with its digits kept."""
    numerator, slash, denominator = number.partition("/")
    digits, _, exponent = numerator.lower().partition("e")
    return f"{digits}e{int(exponent or 0) - 2}{slash}{denominator}"


def interval_ends(cell: str) -> list[str]:
    """The two ends of `[a, b]` or `[a; b]`, or else the cell alone."""
    if cell[:1] == "[" and cell[-1] == "]":
        for separator in (";", ", ", ","):
            if cell.count(separator) == 1:
                return [end.strip() for end in cell[1:-1].split(separator)]
    return [cell]


def looks_like_number(cell: str) -> bool:
    return all(_NUMBER.fullmatch(_tight(part)) for end in interval_ends(cell) for part in end.split("/"))


def is_whole(cell: str) -> bool:
    return cell.lstrip("-").removesuffix(".0").isdecimal()


def _tight(cell: str) -> str:
    return _SPACING.sub("", cell.strip()).replace("\u2212", "-")
