"""A claim holds if each of its ends lies outside a proven enclosure, and within `error` of that enclosure's far side.

With actions, the side of an enclosure that the controller ensures is proven under the saved policy. So that policy's
value lies in the enclosure too.

All of a claim's numbers are scaled by one power of two that makes them whole: integers are faster than fractions.
"""

from dataclasses import replace
from decimal import Context
from fractions import Fraction
from itertools import chain, zip_longest
from math import frexp, inf
from typing import Any, NamedTuple

from chainbound.checker.data import (
    bits_needed,
    extended,
    is_power_of_two,
    listed,
    number,
    require,
    require_keys,
    scaled,
)
from chainbound.checker.equation import GREATEST, LEAST, Vector
from chainbound.checker.long_run import classes_of, require_above_gain
from chainbound.checker.model import Model
from chainbound.checker.proofs import recursion, require_above
from chainbound.checker.questions import Question, read_question
from chainbound.errors import VerificationError

_SPARE_BITS = 256  # below a claim's last bit, for what a discount or a recursion has to round
_ERROR_ROOM = Fraction(1001, 1000)  # `error` was itself computed in doubles


class Enclosure(NamedTuple):
    """Two vectors, scaled by 2^bits, that are proven to have the exact values between them."""

    below: Vector
    above: Vector
    bits: int


def check(model: Model, claim: Any) -> None:
    """Raise unless the bounds contain the exact ones, and are as tight as they say."""
    question, [error] = read_question(model, claim), extended([claim["error"]], "The error")
    require(error >= 0, "The error is negative.")
    lower, upper = (extended(listed(claim[side], "The bounds", model.size), "Bounds") for side in ("lower", "upper"))
    bits = max(question.bits_needed(), bits_needed(lower + upper))
    policies = claim.get("policies", {})
    least, greatest = (claim.get("least"), policies.get("lower")), (claim.get("greatest"), policies.get("upper"))

    enclosure = _enclosure(question, LEAST, *least, bits)
    _compare(question, LEAST, lower, error, enclosure)
    if not (question.is_precise() and least == greatest):
        enclosure = _enclosure(question, GREATEST, *greatest, bits)
    _compare(question, GREATEST, upper, error, enclosure)


def _enclosure(question: Question, sense: int, certificate: Any, policy: Any, bits: int) -> Enclosure:
    """A vector lies below the answer if its negative lies above the answer for the negated costs."""
    if question.steps is not None:
        bits += _SPARE_BITS
        held = {-question.aim: listed(policy, "A policy's steps", question.steps)} if question.aim else {}
        negated, above = (
            recursion(question.equation(sense, sign, bits), question.steps, held.get(sign)) for sign in (-1, 1)
        )
        return Enclosure(below=_negated(negated), above=above, bits=bits)
    if question.is_long_run:
        return _long_run_enclosure(question, sense, certificate, bits)
    stated = _stated(certificate, question.model.size, bits, spare_bits=_SPARE_BITS if question.kept else 0)
    for sign, values in (-1, _negated(stated.below)), (1, stated.above):
        equation = question.equation(sense, sign, stated.bits)
        is_held = sign * question.aim == LEAST
        require_above(replace(equation, model=question.model.under(policy)) if is_held else equation, values)
    return stated


def _long_run_enclosure(question: Question, sense: int, certificate: Any, bits: int) -> Enclosure:
    keys, size = ("unit", "below", "above"), question.model.size
    require_keys(certificate, "The certificate", {*keys, *(f"bias_{key}" for key in keys)})
    own, of_bias = ({key: certificate[prefix + key] for key in keys} for prefix in ("", "bias_"))
    values = _stated(own, size, _stated(of_bias, size, bits, spare_bits=0).bits, spare_bits=0)
    bias, classes = _stated(of_bias, size, values.bits, spare_bits=0), classes_of(question.model)
    require_above_gain(question.equation(sense, -1, values.bits), _negated(values.below), _negated(bias.below), classes)
    require_above_gain(question.equation(sense, 1, values.bits), values.above, bias.above, classes)
    return values


def _compare(question: Question, sense: int, ends: list[float], error: float, enclosure: Enclosure) -> None:
    below, above, bits = enclosure
    outer, inner = (above, below) if sense == GREATEST else (below, above)
    [floor] = scaled([question.error_floor], bits)
    allowed = (Fraction(error) * _ERROR_ROOM).as_integer_ratio() if error < inf else None
    for x, end in enumerate(scaled(ends, bits)):
        if sense * end < sense * outer[x]:
            source = "its policy ensures only" if sense == -question.aim else "the evidence gives"
            fault = f"is not proven: {source} {_unscaled(outer[x], bits)!r}"
        elif allowed and end != inner[x] and not _are_close(end, inner[x], floor, *allowed):
            fault = "is not as tight as stated"
            if sense == question.aim:
                fault += f": its policy is shown to attain only {_unscaled(inner[x], bits)!r}"
        else:
            continue
        side = "upper" if sense == GREATEST else "lower"
        raise VerificationError(f"The {side} bound of {question.model.names[x]!r}, {ends[x]!r}, {fault}.")


def _are_close(first: Any, second: Any, floor: int, numerator: int, denominator: int) -> bool:
    """Whether they differ by at most that fraction of the least size between them, or of the floor."""
    if isinstance(first, float) or isinstance(second, float):
        return False
    low, high = (first, second) if first < second else (second, first)
    return (high - low) * denominator <= numerator * max(low, -high, floor)


def _stated(certificate: Any, size: int, bits: int, spare_bits: int) -> Enclosure:
    """A certificate's vectors, not yet proven, in at least so many bits. Each value is a sum of terms, over a unit."""
    require_keys(certificate, "The certificate", {"unit", "below", "above"})
    unit = number(certificate["unit"], "The certificate's unit")
    require(is_power_of_two(unit), "The certificate's unit should be a power of two.")
    unit_bits = frexp(unit)[1] - 1
    below, above = _terms(certificate["below"], size), _terms(certificate["above"], size)
    bits = max(bits, bits_needed(chain(*below, *above)) + unit_bits) + spare_bits
    return Enclosure(below=_sums(below, bits - unit_bits), above=_sums(above, bits - unit_bits), bits=bits)


def _terms(stated: Any, size: int) -> list[list[float]]:
    """Each state's first term, each state's second, and so on."""
    values = listed(stated, "The certificate", size)
    require(set(map(type, values)) == {list} and all(values), "A certificate's values should be lists of terms.")
    return [extended(column, "A certificate's terms") for column in zip_longest(*values, fillvalue=0.0)]


def _sums(terms: list[list[float]], bits: int) -> Vector:
    sums, *later = (scaled(column, bits) for column in terms)
    for column in later:
        require(float not in set(map(type, column)), "Only the first term of a value may be infinite.")
        sums = [total if isinstance(total, float) else total + term for total, term in zip(sums, column, strict=True)]
    return sums


def _negated(values: Vector) -> Vector:
    return [-value for value in values]


def _unscaled(value: Any, bits: int) -> float:
    return value if isinstance(value, float) else float(Context().divide(value, 1 << bits))
