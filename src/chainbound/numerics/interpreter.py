"""Small jobs run their kernels as plain Python, which answers sooner than the compiler does.

Code that is on disk is always used. Otherwise a kernel is interpreted if its arrays are small and the process has
patience left. Once that is spent, or anything has been compiled, everything is.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from chainbound.numerics.kernel_cache import NotOnDiskError, only_from_disk
from chainbound.runtime.workers import is_on_executor

_PATIENCE = 2.0  # seconds of interpreting in one process
_MOST_ENTRIES = 50_000  # in all arrays of one call

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)
"""Set while a kernel is interpreted, so that those which it calls are too."""
_patience = _PATIENCE


def interpret_while_small(dispatcher: Any) -> None:
    """Numba's dispatcher asks `_compile_for_args` for the code to call, whenever it has none for some types."""
    dispatcher._compile_for_args = _Undecided(dispatcher.py_func, dispatcher._compile_for_args).code_for


def require_patience() -> None:
    """End the kernel that is being interpreted, if any, once that has taken too long."""
    if (deadline := _deadline.get()) is not None and time.perf_counter() > deadline:
        raise TimeoutError


class _Undecided:
    def __init__(self, function: Callable[..., Any], compile_for: Callable[..., Any]) -> None:
        self._function, self._compile_for, self._may_be_on_disk = function, compile_for, True

    def code_for(self, *arguments: Any) -> Callable[..., Any]:
        if _deadline.get() is not None:
            require_patience()
            return self._function
        if self._may_be_on_disk:
            try:
                with only_from_disk():
                    return self._compile_for(*arguments)
            except NotOnDiskError:
                self._may_be_on_disk = False
        arrays = list(_arrays_in(arguments))
        is_small = sum(array.size for array in arrays) <= _MOST_ENTRIES
        if is_small and _may_interpret():
            return partial(self._interpreted, [array for array in arrays if array.flags.writeable])
        return self._compiled(arguments)

    def _interpreted(self, arrays: list[np.ndarray], *arguments: Any) -> Any:
        """A call that takes too long is undone and compiled. So is one whose arithmetic may differ from Numba's.

        Python refuses to divide by 0, and NumPy's small integers overflow where Numba's widen.
        """
        global _patience
        start, copies = time.perf_counter(), [array.copy() for array in arrays]
        try:
            with _deadline.set(start + _patience), np.errstate(all="ignore", over="raise"):
                return _plain(self._function(*arguments))
        except TimeoutError, ArithmeticError:
            for array, copy in zip(arrays, copies, strict=True):
                array[...] = copy
        finally:
            _patience -= time.perf_counter() - start
        return self._compiled(arguments)(*arguments)

    def _compiled(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        global _patience
        _patience = 0.0
        return self._compile_for(*arguments)


def _may_interpret() -> bool:
    """Never on an executor, where a job's last digits must not depend on the worker that it meets."""
    return _patience > 0 and os.environ.get("CHAINBOUND_COMPILE") != "always" and not is_on_executor()


def _arrays_in(values: tuple[Any, ...]) -> Iterator[np.ndarray]:
    for value in values:
        if isinstance(value, np.ndarray):
            yield value
        elif isinstance(value, tuple):
            yield from _arrays_in(value)


def _plain(result: Any) -> Any:
    """With Python's numbers, as compiled code returns them."""
    if type(result) is tuple:
        return tuple(map(_plain, result))
    return result.item() if isinstance(result, np.generic) else result
