"""The numbers that describe a delivery. A profile holds no rows."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

Position = tuple[float, float]
Box = tuple[float, float, float, float]
FieldType = Literal["number", "text", "boolean", "date", "time", "binary", "nested", "empty"]


class Quantiles(BaseModel):
    min: float
    p10: float
    p50: float
    p90: float
    max: float


class FieldProfile(BaseModel):
    type: FieldType
    """The same in every format. "empty" is a column with no value to tell its type by."""
    applicable: int
    """Rows that need a value: all of them, or those that meet `condition`."""
    filled: int
    """Applicable rows whose value is not null, NaN, blank or a sentinel."""
    fill_rate: float
    """`filled / applicable`, or 1 where no row needs a value."""
    distinct: int
    """Exact while small, and an estimate beyond."""
    condition: str | None = None
    codes: list[str] | None = None
    """Hashes of the values, where there are at most 50. For dates and times, the lowest 50."""
    code_counts: list[int] | None = None
    """How many rows hold each of `codes`."""
    quantiles: Quantiles | None = None
    max_length: int | None = None
    at_max_length: int | None = None
    """How many values are `max_length` characters long."""
    tiles: dict[str, tuple[int, int]] | None = None
    """Applicable and filled rows for each tile, keyed "column/row"."""


class Spread(BaseModel):
    """Where the features' centroids lie. Distances are from `centre`, in `GeometryProfile.unit`."""

    centre: Position
    """Their mean, with strays left out while those are under 5%."""
    rms: float
    """Strays are left out here too."""
    r95: float
    r99: float


class Density(BaseModel):
    """Centroids counted on a small grid, for drawing the layer."""

    cell: float
    """The side of a cell, in the units of a position."""
    cells: list[tuple[int, int, int]]
    """Column, row and count. A cell's lower left corner is (column × cell, row × cell)."""


class GeometryProfile(BaseModel):
    """A position is longitude and latitude where `unit` is "m", and otherwise the layer's x, y."""

    rows: int
    null_geometries: int
    empty_geometries: int
    invalid_geometries: int
    """Includes the unreadable ones."""
    unreadable_geometries: int
    vertices: int
    """Of the geometries that could be read."""
    crs: str | None
    """A code such as "EPSG:25832", the name of a custom CRS, or None where it is unknown."""
    crs_wkt: str | None
    unit: Literal["m", "units"]
    """Metres on the ground, or the layer's own units where it cannot be placed on the globe."""
    families: dict[str, int]
    """Features that are "point", "line", "polygon" or "collection". A multi counts as its parts."""
    with_z: int
    with_m: int
    other_srids: dict[int, int]
    """Features whose own SRID is not the layer's CRS, by SRID."""
    bounds: Box | None
    """In the layer's own coordinates. West exceeds east where it lies astride the antimeridian."""
    spread: Spread | None
    swapped_centre: Position | None
    """Where the centre would be with x and y exchanged, if that is anywhere."""
    out_of_range: int | None
    """Features outside the range of the CRS, or None where it has no known range."""
    out_of_range_swapped: int | None
    """The same with x and y exchanged."""
    density: Density | None

    @property
    def shapes(self) -> int:
        """Features that have a geometry, valid or not."""
        return self.rows - self.null_geometries - self.empty_geometries


class Profile(GeometryProfile):
    fields: dict[str, FieldProfile]
    schemaless: bool
    id_columns: list[str]
    """The id columns in use, as this delivery spells them. Empty if one of them is absent."""
    absent_columns: list[str]
    """Columns named in the settings that this delivery lacks."""
    private_fields: list[str] = []
    """The fields that were left out."""
    id_candidates: list[str]
    """Fields that look filled and unique, and so could be ids."""
    null_ids: int
    repeated_ids: int
    """Surplus rows: an id on three rows counts two."""
    repeated_rows: int
    """Surplus rows that have a shape, and equal another in it and in every tracked field."""
    content_digest: str
    """Equal for equal features, in any row order."""
    sample: float | None
    notes: list[str]
    """Sentences for the user about how the delivery was read and measured."""
