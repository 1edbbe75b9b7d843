"""What the user asked to read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import find_column, unused_name
from ge_spatial.sources.columns import DEFAULT_COLUMN

_LISTED = 40


class NothingToChoose(CheckError):
    """A layer or a geometry column was named, in a format that only ever has one."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(message)
        self.option = option


@dataclass(frozen=True)
class Request:
    origin: str
    """The location as it may be shown."""
    layer: str | None
    column: str | None
    wanted: Sequence[str]

    def wants(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.wanted)

    def choose_layer(self, layers: Sequence[str]) -> str:
        """The one that was named, or else the only one."""
        if self.layer is None and len(layers) == 1:
            return layers[0]
        if self.layer is not None and (found := find_column(self.layer, layers)):
            return found
        if not layers:
            raise CheckError(f"{self.origin} holds no layer. Export it again, with its features.")
        problem = "several layers" if self.layer is None else f"no layer {self.layer!r}"
        more = f" and {len(layers) - _LISTED} more" if len(layers) > _LISTED else ""
        raise CheckError(
            f"{self.origin} has {problem}. "
            f"Choose one with --layer: {', '.join(layers[:_LISTED])}{more}."
        )

    def only_layer(self, *names: str) -> str:
        """The first of `names`, for a format that holds one layer. Any of them may be asked for."""
        if self.layer is not None and self.layer.casefold() not in map(str.casefold, names):
            raise NothingToChoose(
                "layer",
                f"{self.origin} has no layer {self.layer!r}: it holds only {names[0]!r}. "
                "Leave out --layer.",
            )
        return names[0]

    def only_geometry(self, fields: Sequence[str]) -> str:
        """A name for the geometry, in a format where it has none of its own."""
        name = unused_name(DEFAULT_COLUMN, fields)
        if self.column is not None and self.column.casefold() not in (name, DEFAULT_COLUMN):
            raise NothingToChoose(
                "column",
                f"The geometry column {self.column!r} was not found. {self.origin} has one "
                f"geometry, which is called {name!r}. Use that name, or leave it out.",
            )
        return name
