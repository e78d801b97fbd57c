"""Two doubles in one register, for kernels that take a low and a high value through the same steps.

Pairs add, subtract and multiply lane by lane, and have an absolute value. As plain Python they are arrays of two.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from chainbound.numerics.arrays import Floats
from chainbound.numerics.kernels import device, lowered_by

_VECTOR, _LANE = ir.VectorType(ir.DoubleType(), 2), ir.IntType(32)


class _PairType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Pair")


_PAIR = _PairType()
register_model(_PairType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _as(result: Any, write: Callable[..., Any]) -> Callable[..., Any]:
    """A lowering in which `write` takes the builder and the arguments. An array and its row come as one address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(signature.args[0], types.Array):
            assert signature.args[0].layout == "C", "the two columns must lie side by side"
            data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
            row = context.cast(builder, arguments[1], signature.args[1], types.intp)
            arguments = [builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row]), *arguments[2:]]
        written = write(builder, *arguments)
        return context.get_dummy_value() if result is types.void else written

    return lambda *kinds: (result(*kinds), generate)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    takes_second = builder.or_(builder.fcmp_ordered(">", second, first), builder.fcmp_unordered("uno", second, second))
    return builder.select(takes_second, second, first)


def _operation(function: Any, count: int, write: Callable[..., Any]) -> None:
    typers = {1: lambda a: _PAIR if a == _PAIR else None, 2: lambda a, b: _PAIR if a == b == _PAIR else None}
    type_callable(function)(lambda _: typers[count])
    lower_builtin(function, *[_PairType] * count)(_as(_PAIR, write)(*[_PAIR] * count)[1])


def _absolute(builder: Any, values: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.fabs.v2f64"), [values])


_operation(operator.add, 2, ir.IRBuilder.fadd)
_operation(operator.sub, 2, ir.IRBuilder.fsub)
_operation(operator.mul, 2, ir.IRBuilder.fmul)
_operation(abs, 1, _absolute)


@lowered_by(
    _as(_PAIR, lambda b, low, high: b.insert_element(b.insert_element(_VECTOR(None), low, _LANE(0)), high, _LANE(1)))
)
def pair(low: float, high: float) -> Floats:
    return np.array([low, high])


@device
def both(value: float) -> Floats:
    return pair(value, value)


@device
def moved_apart(values: Floats, amounts: Floats) -> Floats:
    """The low one down, and the high one up."""
    return values + pair(-1.0, 1.0) * amounts


@lowered_by(_as(types.float64, lambda b, values: b.extract_element(values, _LANE(0))))
def low_of(values: Floats) -> float:
    return float(values[0])


@lowered_by(_as(types.float64, lambda b, values: b.extract_element(values, _LANE(1))))
def high_of(values: Floats) -> float:
    return float(values[1])


@lowered_by(_as(_PAIR, lambda b, address: b.load(address, align=8)))
def pair_at(array: Floats, row: int) -> Floats:
    """From a contiguous array of two columns."""
    return np.array(array[row])


@lowered_by(_as(types.void, lambda b, address, values: b.store(values, address, align=8)))
def put_pair(array: Floats, row: int, values: Floats) -> None:
    array[row] = values


@lowered_by(
    _as(_PAIR, lambda b, signs, minus, other: b.select(b.fcmp_ordered("<", signs, _VECTOR(None)), minus, other))
)
def by_sign(signs: Floats, if_negative: Floats, otherwise: Floats) -> Floats:
    return np.where(signs < 0, if_negative, otherwise)


@lowered_by(_as(_PAIR, _larger))
def larger(first: Floats, second: Floats) -> Floats:
    """In each lane, and NaN if either is."""
    return np.maximum(first, second)
