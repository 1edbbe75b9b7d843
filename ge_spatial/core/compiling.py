"""Functions that numba turns into machine code. They allocate nothing and release the GIL."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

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


def is_compiled(function: Any) -> bool:
    """Whether a kernel is in memory, or in the cache for this source, numba and Python."""
    cache = function._cache
    if function.signatures or cache.cache_path is None:
        return bool(function.signatures)
    return Path(cache.cache_path).is_dir() and bool(cache._cache_file._load_index())
