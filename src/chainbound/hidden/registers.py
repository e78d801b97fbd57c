"""Two things that Numba's loops cannot say: keep this array in registers, and sum these rows in vectors.

Both take a `size` with one item a state. If that is a tuple, its length is known when compiling.
"""

from collections.abc import Callable, Sized
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chainbound.arrays import Floats
from chainbound.kernels import pasted

TILE = 32
_CACHE_LINE = 64
_WORTH_COMPILING = 100_000  # steps times states


def size_for(n_states: int, steps: int) -> Sized:
    """A long job on few states repays having the loops compiled for that many."""
    return (0,) * n_states if n_states <= 8 and steps * n_states >= _WORTH_COMPILING else np.empty(n_states)


def tiled(matrix: Floats) -> Floats:
    """A matrix as strips of TILE columns, padded with zeros. Each strip is contiguous and aligned."""
    rows, columns = matrix.shape
    strips = -(-columns // TILE)
    room = np.zeros(strips * rows * TILE + _CACHE_LINE // 8)
    tiles = room[-room.ctypes.data % _CACHE_LINE // 8 :][: strips * rows * TILE].reshape(strips, rows, TILE)
    for strip in range(strips):
        part = matrix[:, strip * TILE : (strip + 1) * TILE]
        tiles[strip, :, : part.shape[1]] = part
    return tiles


@pasted
def mix_rows(size: Sized, weights: Floats, n: int, tiles: Floats, mixed: Floats) -> None:
    """mixed = weights[:n] @ matrix, for a tiled matrix with len(size) columns."""
    for strip in range((len(size) + TILE - 1) // TILE):
        _mix_strip(size, weights, n, tiles[strip], mixed, strip * TILE)


def _lower_mix_strip(_: Any, size: Any, weights: Any, n: Any, strip: Any, mixed: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), len(size) if isinstance(size, types.BaseTuple) else TILE)
        everywhere = ir.VectorType(ir.IntType(32), vector.count)(None)

        def address(argument: int, index: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, arguments[argument])
            return builder.gep(array.data, [index])

        total = cgutils.alloca_once(builder, vector, zfill=True)
        with cgutils.for_range(builder, arguments[2]) as loop:
            weight = builder.insert_element(vector(None), builder.load(address(1, loop.index)), ir.IntType(32)(0))
            start = address(3, builder.mul(loop.index, loop.index.type(TILE)))
            row = builder.load(builder.bitcast(start, vector.as_pointer()), align=8)
            term = builder.fmul(builder.shuffle_vector(weight, weight, everywhere), row, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract", "nsz"]), total)
        builder.store(builder.load(total), builder.bitcast(address(4, arguments[5]), vector.as_pointer()), align=8)

    return types.void(size, weights, types.intp, strip, mixed, types.intp), generate


def _lower_local_array(_: Any, size: Any, spare: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array = context.make_array(spare)(context, builder, arguments[1])
        if isinstance(size, types.BaseTuple):
            array.data = cgutils.alloca_once(builder, ir.DoubleType(), size=len(size))
        return array._getvalue()

    return spare(size, spare), generate


_mix_strip: Callable[[Sized, Floats, int, Floats, Floats, int], None] = intrinsic(_lower_mix_strip)

local_array: Callable[[Sized, Floats], Floats] = intrinsic(_lower_local_array)
"""Room for len(size) numbers: in registers if `size` is a tuple, and otherwise the spare array."""
