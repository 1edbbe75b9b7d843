"""Columns' names: finding them as users type them, and keeping them apart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

from ge_spatial.core.errors import CheckError

MOST_FIELDS = 5000
SAVED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0")
"""The row numbers that pandas leaves in a file."""
_LISTED = 30


def as_names(given: str | Sequence[str] | None) -> list[str]:
    """From an argument that takes one name or several."""
    return [given] if isinstance(given, str) else list(given or ())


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


def unused_name(name: str, taken: Sequence[str]) -> str:
    """`name`, with underscores added until it differs from all of `taken` in any letter case."""
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    return name


def refuse_unusable(columns: Sequence[str], origin: str) -> None:
    """Readers call this as soon as they know the names. A geometry may take two columns."""
    if len(columns) > MOST_FIELDS + 2:
        raise CheckError(
            f"{origin} has over {MOST_FIELDS:,} fields, which is the limit. Export the ones that "
            "matter, or nest the rest in one."
        )
    for name, count in Counter(columns).items():
        if count > 1:
            raise CheckError(f"{origin} has {count} columns named {name!r}. Rename all but one.")


def quoted(*names: str) -> str:
    """A name as SQL, with its schema first if it has one."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)
