"""How a kernel is linked with the functions that only kernels call, its *parts*.

On its own, Numba would optimise each part and make machine code of it, and then do both again within each caller. It
would also pass each array to a part as seven numbers, whether or not they are used.
"""

from typing import Any, ClassVar

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """The copies of other functions are the kernel's own, so LLVM may change how they are called."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _Part(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """Set the code aside for its callers, and leave none to translate."""
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally


class KernelCompiler(Compiler):  # type: ignore[misc]
    library: ClassVar[type] = _Whole

    def __init__(self, typing: Any, target: Any, _: Any, *more: Any) -> None:
        library = self.library(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *more)


class PartCompiler(KernelCompiler):
    """What it compiles cannot be called from Python."""

    library = _Part
