"""Reading plain data that may be damaged, and turning its doubles into whole numbers without rounding."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import frexp, inf, isfinite, isinf, isnan, ldexp
from typing import Any

from chainbound.errors import VerificationError

_SIGNIFICANT_BITS = 53
_INFINITIES = {"inf": inf, "-inf": -inf}


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerificationError(message)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn the errors that data of a wrong shape causes into a refusal."""
    try:
        yield
    except VerificationError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise VerificationError(f"The result is damaged ({type(error).__name__}: {error}).") from error


def require_keys(stated: Any, what: str, required: set[str], optional: Collection[str] = ()) -> None:
    if not isinstance(stated, dict):
        raise VerificationError(f"{what} is {stated!r:.60}, which is no object.")
    if stated.keys() != required and (wrong := (stated.keys() ^ required).difference(optional)):
        raise VerificationError(f"{what} has the wrong keys: it lacks or should not have {sorted(wrong)}.")


def listed(stated: Any, what: str, count: int) -> list[Any]:
    if not isinstance(stated, list) or len(stated) != count:
        raise VerificationError(f"{what} should be a list of {count:,}, not {stated!r:.60}.")
    return stated


def numbers(stated: Any, what: str, count: int) -> list[float]:
    """So many finite doubles."""
    if not ({int, float}.issuperset(map(type, listed(stated, what, count))) and all(map(isfinite, stated))):
        raise VerificationError(f"{what} should be finite numbers, not {stated!r:.60}.")
    return list(map(float, stated))


def number(stated: Any, what: str) -> float:
    if type(stated) not in (int, float) or not isfinite(stated):
        raise VerificationError(f"{what} should be a finite number, not {stated!r:.60}.")
    return float(stated)


def extended(stated: Iterable[Any], what: str) -> list[float]:
    """Doubles, among which "inf" and "-inf" may stand."""
    values: list[Any] = [_INFINITIES.get(each, each) if type(each) is str else each for each in stated]
    require({int, float}.issuperset(map(type, values)) and not any(map(isnan, values)), f"{what} should be numbers.")
    return list(map(float, values))


def is_power_of_two(value: float) -> bool:
    return frexp(value)[0] == 0.5


def positions(stated: Any, what: str, size: int, noun: str = "states") -> list[int]:
    """Different states or choices, out of so many."""
    if not (
        isinstance(stated, list)
        and {int}.issuperset(map(type, stated))
        and len(set(stated)) == len(stated)
        and (not stated or (min(stated) >= 0 and max(stated) < size))
    ):
        raise VerificationError(f"{what} should be different {noun} from 0 to {size - 1}, not {stated!r:.60}.")
    return stated


def bits_needed(doubles: Iterable[float]) -> int:
    """So many doublings make each finite one whole, since the smallest has the finest last bit. It may be negative."""
    smallest = min(filter(None, map(abs, doubles)), default=1.0)
    return _SIGNIFICANT_BITS - frexp(smallest)[1]


def scaled(doubles: Sequence[float], bits: int) -> list[Any]:
    """Each times 2^bits, which must make it whole. Infinities stay as they are."""
    try:
        return [int(ldexp(double, bits)) for double in doubles]
    except OverflowError:
        return [double if isinf(double) else _shifted(double, bits) for double in doubles]


def _shifted(double: float, bits: int) -> int:
    fraction, exponent = frexp(double)
    return int(ldexp(fraction, _SIGNIFICANT_BITS)) << (exponent - _SIGNIFICANT_BITS + bits) if double else 0
