"""What has been counted of the fields so far. Tallies add up in any order."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ge_spatial.core.fields.sketches import Counts, Distinct, Histogram
from ge_spatial.core.profile import FieldProfile, FieldType

_MOST_CODES = 50


@dataclass(frozen=True)
class ColumnTally:
    condition: str | None = None
    type: FieldType = "empty"
    applicable: int = 0
    filled: int = 0
    distinct: Distinct = field(default_factory=Distinct)
    numbers: Histogram | None = None
    fractional: bool = False
    max_length: int = 0
    at_max_length: int = 0
    tiles: tuple[Counts, Counts] | None = None
    """Applicable and filled rows, under the same keys: a tile's two int32 viewed as one int64."""

    def __add__(self, other: ColumnTally) -> ColumnTally:
        types = {self.type, other.type} - {"empty"}
        longest = max(self.max_length, other.max_length)
        numbers, tiles = self.numbers or other.numbers, self.tiles or other.tiles
        if self.numbers and other.numbers:
            numbers = self.numbers + other.numbers
        if self.tiles and other.tiles:
            tiles = self.tiles[0] + other.tiles[0], self.tiles[1] + other.tiles[1]
        return ColumnTally(
            self.condition,
            "text" if len(types) > 1 else next(iter(types), "empty"),
            self.applicable + other.applicable,
            self.filled + other.filled,
            self.distinct + other.distinct,
            numbers,
            self.fractional or other.fractional,
            longest,
            sum(part.at_max_length for part in (self, other) if part.max_length == longest),
            tiles,
        )

    def profile(self) -> FieldProfile:
        codes = self.distinct.smallest.first(_MOST_CODES)
        has_codes = self.distinct.count() <= _MOST_CODES or self.type in ("date", "time")
        has_lengths = self.type == "text" and self.max_length > 0
        return FieldProfile(
            type=self.type,
            applicable=self.applicable,
            filled=self.filled,
            fill_rate=self.filled / self.applicable if self.applicable else 1.0,
            distinct=self.distinct.count(),
            condition=self.condition,
            codes=[f"{code:016x}" for code in codes.keys] if has_codes else None,
            code_counts=codes.counts.tolist() if has_codes else None,
            quantiles=self.numbers.quantiles() if self.numbers else None,
            max_length=self.max_length if has_lengths else None,
            at_max_length=self.at_max_length if has_lengths else None,
            tiles=_by_tile(*self.tiles) if self.tiles else None,
        )


def _by_tile(applicable: Counts, filled: Counts) -> dict[str, tuple[int, int]]:
    places = applicable.keys.view(np.int32).reshape(-1, 2).tolist()
    counts = zip(places, applicable.counts.tolist(), filled.counts.tolist(), strict=True)
    return {f"{column}/{row}": (need, have) for (column, row), need, have in counts if need}


@dataclass(frozen=True)
class FieldTally:
    rows: int
    columns: dict[str, ColumnTally]

    def __add__(self, other: FieldTally) -> FieldTally:
        columns = {name: tally + other.columns[name] for name, tally in self.columns.items()}
        return FieldTally(self.rows + other.rows, columns)

    def summary(self) -> dict[str, FieldProfile]:
        return {name: tally.profile() for name, tally in self.columns.items()}

    def id_candidates(self) -> list[str]:
        """Fields of text or whole numbers in which every row seems to have a value of its own."""
        return [
            name
            for name, tally in self.columns.items()
            if tally.type in ("text", "number")
            and not tally.fractional
            and tally.distinct.count() == self.rows
        ]
