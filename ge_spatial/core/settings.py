"""What the expectations of a suite ask of their one shared scan."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict


class ScanSettings(BaseModel):
    """Field names are matched exactly where possible, and otherwise whatever their letter case."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id_columns: tuple[str, ...] = ()
    crs: str | None = None
    """The declared CRS. It labels a source that has none."""
    precision: float | None = None
    """The grid of the shape digests, in CRS units. Default: 1 mm, or 1e-7 degrees."""
    directed: bool = False
    """Whether reversing a line changes it."""
    measures: bool = False
    """Whether a new M value changes a shape."""
    tracked: tuple[str, ...] = ()
    """The only fields whose edits count as changes. Empty means all."""
    ignored: tuple[str, ...] = ()
    """Fields whose edits do not count as changes."""
    stamps: tuple[str, ...] = ()
    """Fields that every export rewrites. Their edits count as changes only if they are tracked."""
    named: tuple[str, ...] = ()
    """Other fields that rules name."""
    private: tuple[str, ...] = ()
    """Fields that are left out of the profile and the snapshot altogether."""
    applies_when: dict[str, str] = {}
    """For a field, the condition that a row must meet to need a value."""
    sentinels: dict[str, tuple[str | float, ...]] = {}
    """For a field, or "*" for every field, the values that stand for "missing"."""
    conditions: tuple[str, ...] = ()
    """Conditions whose rows are listed in `Measurement.meeting`."""
    tile_size: float | None = None
    """The side of the tiles that fill rates are also counted in, in metres."""
    keep: tuple[str, ...] = ()
    """Columns, the geometry among them if named, to hold whole in `Measurement.kept`."""
    sample: float | None = None
    """The share of features to measure, drawn by a hash of the id (or of the shape, with no id)."""
