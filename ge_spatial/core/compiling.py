"""Functions that numba turns into machine code. They allocate nothing and release the GIL."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.event import Listener, install_listener

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: _Function) -> _Function:
    """Compiled on first use, and kept beside the source or else in the user's cache folder."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # neither can be written, so each process compiles for itself
        compiled.enable_caching()
    return cast(_Function, compiled)


def step(function: _Function) -> _Function:
    """A part of a kernel, which Python never calls."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


class _Telling(Listener):  # type: ignore[misc]
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tell = tell

    def on_start(self, event: Any) -> None:
        self._tell()

    def on_end(self, event: Any) -> None:
        pass


def on_compiling(tell: Callable[[], None]) -> AbstractContextManager[Any]:
    """Within the block, `tell` is called for each kernel that is not in the cache."""
    return cast(AbstractContextManager[Any], install_listener("numba:compile", _Telling(tell)))
