"""How a delivery differs from its reference."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from ge_spatial.core.features import Features


class ChangeCounts(BaseModel):
    """`retained + dropped` is the reference's count, and `retained + added` is this delivery's."""

    matched_by: Literal["id", "proximity"]
    retained: int
    added: int
    dropped: int
    moved: int
    changed: int
    retired: int
    unexplained: int


@dataclass(frozen=True)
class Movement:
    """How far retained features with a centroid on both sides have moved, on the ground."""

    compared: int
    same_form: int
    """Those that kept their vertex count, and their size within 1%. The medians are over these."""
    median_distance: float
    median_east: float
    median_north: float
    far: int
    """Those that moved further than their own size + 10 m."""


@dataclass(frozen=True)
class FillChange:
    """Why a field has fewer values than it had."""

    lost: Features
    """Retained features that had a value, and now need one and lack it."""
    added_without: Features
    """New features that need a value and lack it."""


@dataclass(frozen=True)
class Changes:
    counts: ChangeCounts
    added: Features
    dropped: Features
    """Features of the reference, with a boolean column `retired`."""
    changed: Features
    """Retained features whose shape or tracked fields changed. Adds the columns `distance`,
    `moved`, `reshaped` and `edited`, and the reference's side as `old_row`, `old_x`, `old_y`,
    `old_xmin` to `old_ymax`, `old_size`, `old_measure` and `old_vertices`."""
    renumbered: Features
    """Features that kept their place and changed id. Adds the column `old_id`."""
    movement: Movement
    fills: dict[str, FillChange]
    """By this delivery's field names. Holds only the fields with something to tell."""
    notes: list[str]
    """Sentences for the user about what could not be compared."""

    @property
    def moved(self) -> Features:
        return self.changed.where(self.changed.column("moved"))
