"""How loops are compiled: without the GIL, without allocation, and cached on disk.

Kernels fill arrays that their caller allocates. That spares reference counting in inner loops, and
keeps Ctrl-C safe.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, cast

import numba
import numpy as np
from numba.extending import lower_builtin, overload, register_jitable, type_callable

from chainbound.numerics.interpreter import interpret_while_small, require_patience
from chainbound.numerics.kernel_cache import NotOnDiskError, keep_on_disk, only_from_disk
from chainbound.numerics.linking import KernelCompiler, PartCompiler

signed = cast(Callable[[Any], int], np.int64)
"""An index as a signed 64-bit integer. Numba compiles once for each integer type, and mixes some as floats."""
unsigned = cast(Callable[[Any], int], np.uint64)
"""The same without a sign, which spares the test for a negative index."""

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_OF_PARTS = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": PartCompiler}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop that Python calls."""
    return _compiled(function, fastmath=False)


def reordering_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be reordered for speed. Not for code that accounts for its rounding."""
    return _compiled(function, fastmath={"reassoc", "contract"})


def fused_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that may fuse products with sums. Unlike reordering, that adds nothing to the cost of a short loop."""
    return _compiled(function, fastmath={"contract"})


def inlined_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that becomes part of those that call it. Passing all its arrays would take longer than a small job."""
    return _compiled(function, fastmath=False, forceinline=True)


def _compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, pipeline_class=KernelCompiler, **options, **_OPTIONS)(function)
    keep_on_disk(compiled, function)
    interpret_while_small(compiled)
    return cast(Function, compiled)


def device[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(forceinline=True, fastmath=False, **_OF_PARTS)(function))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """A device function that is too long, or too seldom needed, to be copied into each of its callers."""

    @wraps(function)
    def timed(*arguments: Any) -> Any:
        require_patience()
        return function(*arguments)

    overload(timed, jit_options={"fastmath": False, **_OF_PARTS}, strict=False)(lambda *_: function)
    return cast(Function, timed)


def reordering_device[Function: Callable[..., Any]](function: Function) -> Function:
    """A device function whose own sums, but not its callers', may be reordered."""
    return cast(Function, register_jitable(forceinline=True, fastmath={"reassoc"}, **_OF_PARTS)(function))


def fused_device[Function: Callable[..., Any]](function: Function) -> Function:
    """A device function whose own products, but not its callers', may be fused with sums."""
    return cast(Function, register_jitable(forceinline=True, fastmath={"contract"}, **_OF_PARTS)(function))


def finite_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that never meets NaN, which lets its comparisons be vectorised."""
    return _compiled(function, fastmath={"nnan", "nsz", "contract"})


def pasted[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that is copied into its callers before they are optimised, so that it sees their constants."""
    compiled = numba.njit(inline="always", **_OPTIONS)(function)
    interpret_while_small(compiled)
    return cast(Function, compiled)


def lowered_by[Function: Callable[..., Any]](lower: Callable[..., Any]) -> Callable[[Function], Function]:
    """In compiled code, replace a function by LLVM's. From its types, `lower` gives a signature and a generator."""

    def register(function: Function) -> Function:
        type_callable(function)(lambda _: wraps(function)(lambda *types: lower(*types)[0]))

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return lower(*signature.args)[1](context, builder, signature, arguments)

        lower_builtin(function, numba.types.VarArg(numba.types.Any))(generate)
        return function

    return register


def kernel_method(name: str) -> Callable[..., Any]:
    """For kernels: call the kernel of this name in the class of a NamedTuple. It takes two more arguments."""

    def call(owner: Any, first: Any, second: Any) -> Any:
        return getattr(type(owner), name)(owner, first, second)

    @overload(call, jit_options={"forceinline": True, **_OF_PARTS})
    def _compiled_call(owner, first, second):  # type: ignore[no-untyped-def]
        method = getattr(owner.instance_class, name)
        return lambda owner, first, second: method(owner, first, second)

    return call


def bound(compiled: Any, *arguments: Any) -> Callable[[], Any]:
    """A kernel tied to arguments, so that many small calls need not look up its types each time."""
    types, code = tuple(map(numba.typeof, arguments)), compiled
    with suppress(NotOnDiskError), only_from_disk():
        return partial(compiled.compile(types), *arguments)

    def call() -> Any:
        nonlocal code
        if code is compiled and types in compiled.overloads:
            code = compiled.compile(types)
        return code(*arguments)

    return call


def interpreted[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel as plain Python, which also takes arrays of other numbers than doubles."""
    return cast(Function, getattr(function, "py_func", function))
