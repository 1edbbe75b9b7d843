"""Where each page lies. Paths are relative to `FOLDER`, and are safe in a URL as they are."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from urllib.parse import quote

FOLDER = "spatial"
"""Our part of a Data Docs site."""
INDEX = "index.html"
SCHEMA = "evidence.schema.json"

_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,47}")


def slug(name: str) -> str:
    """A file name that is this layer's alone, on Windows and where letter case is ignored too."""
    if _PLAIN.fullmatch(name):
        return name
    letters = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:36].strip("-")
    return f"{letters or 'layer'}~{_digest(name)}"


def layer_folder(name: str) -> str:
    return f"layers/{slug(name)}"


def run_stem(number: int | None, validation: Sequence[str] = ()) -> str:
    """A read-only run has no number, and goes by the key of its GX result."""
    return f"run-{number}" if number else f"read-only-{_digest('/'.join(validation))}"


def run_path(name: str, number: int | None, validation: Sequence[str] = ()) -> str:
    return f"{layer_folder(name)}/{run_stem(number, validation)}.html"


def validation_path(validation: Sequence[str]) -> str:
    """GX's own page for a result, relative to the site."""
    return f"validations/{'/'.join(validation)}.html"


def validation_url(validation: Sequence[str]) -> str:
    return quote(validation_path(validation))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
