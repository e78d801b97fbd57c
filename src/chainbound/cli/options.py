"""Option values that several commands parse alike."""

import unicodedata
from collections.abc import Callable, Container, Iterable
from typing import TypeVar

from chainbound.errors import InputError

Number = TypeVar("Number")


def names_in(options: Iterable[str], known: Container[object] = ()) -> list[str]:
    """The names in repeated, comma-separated options. A `known` name may itself hold a comma."""
    parts = ([option] if "," in option and option in known else option.split(",") for option in options)
    return [unicodedata.normalize("NFC", name.strip()) for part in parts for name in part]


def numbers_in(text: str, option: str, parse: Callable[[str], Number], example: str) -> list[Number]:
    try:
        return [parse(part) for part in text.split(",")]
    except (ValueError, ArithmeticError):
        raise InputError(f"{option} is {text!r}. Write it as in {option} {example}.") from None


def share(text: str) -> float:
    """A number, or a percentage."""
    return float(text.strip().removesuffix("%") + "e-2") if "%" in text else float(text)
