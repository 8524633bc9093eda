"""Halves the time that compilation takes, by leaving inner kernels unfinished.

Numba optimises every kernel together with all that it calls, and makes machine code of it. A step
that lies five calls deep goes through that five times, although only the outermost result ever
runs. Here an inner kernel is only translated, and the entry kernel that links it does the rest.

Should Numba stop calling the overridden method, kernels are compiled the slow way, to the same end.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unfinished(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link
        _relink(self._shared_module, Linkage.linkonce_odr)
        _relink(self._final_module, Linkage.available_externally)  # which gives no machine code


class LinkOnly(Compiler):
    """The pipeline of a kernel that only other kernels call."""

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing, target, _Unfinished(target.codegen(), "inner"), *others)


def _relink(module: Any, linkage: Linkage) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage in (
            Linkage.external,
            Linkage.linkonce_odr,
        ):
            function.linkage = linkage
