"""The data folders that ship with the package."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(folder: str) -> Path:
    """A wheel has them inside the package, and a checkout beside it."""
    packed = _PACKAGE / "_bundled" / folder
    return packed if packed.is_dir() else _PACKAGE.parent / folder
