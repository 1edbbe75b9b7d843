"""The one error that users are meant to see."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from ge_spatial.core.urls import without_password

Model = TypeVar("Model")


class CheckError(Exception):
    """The check could not run. The message names the cause and the fix, and holds no password."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The fix for a name that is not among the choices."""
    names = sorted(choices)
    near = get_close_matches(word, names, 1)
    return f"Did you mean {near[0]!r}?" if near else f"The choices are: {', '.join(names)}."


def validated(model: Callable[..., Model], values: Mapping[str, Any], what: str = "") -> Model:
    """Build a pydantic model, ours or GX's, from what a user wrote. The values are not echoed."""
    try:
        return model(**values)
    except ValueError as error:
        if not hasattr(error, "errors"):
            raise
        problem = error.errors()[0]
    name = str(problem["loc"][0]) if problem["loc"] else "__root__"
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    message = f"{message[:1].lower()}{message[1:]}."
    if problem["type"] in ("extra_forbidden", "value_error.extra"):
        known = getattr(model, "model_fields", None) or getattr(model, "__fields__", ())
        message = f"there is no such option. {suggestion(name, known)}"
    place = ", ".join(part for part in (what, name) if part not in ("", "__root__"))
    raise CheckError(f"{place}: {message}" if place else message[0].upper() + message[1:])


def explained(error: Exception) -> str:
    """Any error as a message for the user."""
    if isinstance(error, CheckError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        what = f"{error.filename} cannot be used" if error.filename else "A file cannot be used"
        return (
            f"{what}: {error.strerror}. Check the path, its permissions and the disk's free space."
        )
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Give the job more, or check a --sample."
    return without_password(
        f"Unexpected {type(error).__name__}: {str(error).rstrip('.')}. This may be a fault in "
        "ge-spatial; set GE_SPATIAL_DEBUG=1 to see where it arose."
    )
