"""Finding columns by the names that users type."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches

from ge_spatial.core.errors import CheckError

_LISTED = 30


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of exactly this name, else the only one that differs in letter case alone."""
    if name in columns:
        return name
    alike = [column for column in columns if column.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def require_column(name: str, columns: Sequence[str], what: str) -> str:
    """As `find_column`, but a miss is an error. `what` is the column's role: "id column"."""
    found = find_column(name, columns)
    if found is not None:
        return found
    spelled = {column.casefold(): column for column in columns}
    near = get_close_matches(name.casefold(), spelled, n=1)
    hint = f" Did you mean {spelled[near[0]]!r}?" if near else ""
    listed = ", ".join(columns[:_LISTED]) or "(none)"
    more = f" and {len(columns) - _LISTED} more" if len(columns) > _LISTED else ""
    raise CheckError(f"The {what} {name!r} was not found.{hint} The columns are: {listed}{more}.")
