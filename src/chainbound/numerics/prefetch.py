"""Asking for memory ahead of its use, in loops that jump about in large arrays."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from chainbound.numerics.kernels import lowered_by


def _lower_prefetch(array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])
        options = [ir.IntType(32)(each) for each in (0, 3, 1)]  # to be read, kept in every cache, and data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(each.type for each in options)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(place, cgutils.voidptr_t), *options])

    return types.void(array, index), generate


@lowered_by(_lower_prefetch)
def prefetch(array: np.ndarray, index: int) -> None:
    """A hint that this entry of a contiguous array is needed soon. It has no effect, even if there is no such entry."""
