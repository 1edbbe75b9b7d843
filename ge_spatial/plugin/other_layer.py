"""The base of the expectations that take a second layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields import identify
from ge_spatial.core.geometry import to_shapely
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index, Labels
from ge_spatial.core.names import as_names, require_column
from ge_spatial.core.topology.arrays import extent_of, finite, repaired, threaded
from ge_spatial.core.topology.layer import Layer
from ge_spatial.core.topology.relations import Keyed
from ge_spatial.core.topology.reprojection import reprojected
from ge_spatial.core.topology.seam import settled
from ge_spatial.core.verdict import Fact
from ge_spatial.plugin.topology import TopologyExpectation
from ge_spatial.plugin.variables import has_password, substitute
from ge_spatial.sources.others import Other, Saved, name_of, read_other, saved_form


@dataclass(frozen=True)
class Loaded:
    """Its shapes are valid, not empty, and in the delivery's CRS."""

    features: Keyed
    facts: Sequence[Fact]


class OtherLayerExpectation(TopologyExpectation):
    """The layer is the one argument named in `path_arguments`.

    It may be a file, a database URL, WKT, GeoJSON, a shapely geometry or a GeoDataFrame.
    """

    other_layer: str | None = None
    """The layer in its file, or its table."""
    other_column: str | None = None
    """Its geometry column, where it has several."""
    other_crs: str | None = None
    """Its CRS, where it does not say."""

    def __init__(self, **arguments: Any) -> None:
        (name,) = self.path_arguments
        if name in arguments:
            arguments[name] = _to_save(arguments[name], arguments)
        super().__init__(**arguments)

    def __setattr__(self, name: str, value: Any) -> None:
        is_layer = name in self.path_arguments
        super().__setattr__(name, _to_save(value, self.__dict__) if is_layer else value)

    def thresholds(self) -> dict[str, Any]:
        return super().thresholds() | {self.path_arguments[0]: self.other_name() or None}

    def other_name(self) -> str:
        return name_of(self._saved, self.other_layer) if self._saved else ""

    @property
    def _saved(self) -> Saved:
        saved: Saved = getattr(self, self.path_arguments[0])
        return saved

    def load(self, layer: Layer) -> Loaded:
        saved, keys = self._saved, _other_keys(self.__dict__)
        saved = substitute(saved) if isinstance(saved, str) else saved
        other = read_other(saved, self.other_layer, self.other_column, keys)
        shapes = to_shapely(other.table.column(0))
        unusable = other.table.num_rows - other.table.column(0).null_count
        unusable -= int(shapely.is_geometry(shapes).sum())
        with np.errstate(invalid="ignore"):
            invalid = np.flatnonzero(
                ~threaded(shapely.is_valid, shapes) & shapely.is_geometry(shapes)
            )
            shapes[invalid] = finite(shapes[invalid])
        crs = self._crs_of(other, extent_of(shapes), layer)
        shapes[invalid] = repaired(settled(shapes[invalid], crs.period))
        shapes = reprojected(shapes, crs, layer.crs, layer.extent)
        labels = key_labels(other.table.columns[1:], other.table.num_rows)
        usable = (shapely.get_num_coordinates(shapes) > 0) & (labels != 0)
        facts = [
            Fact("other_features", other.table.num_rows),
            Fact("other_repaired", len(invalid)),
            Fact("other_unreadable", unusable),
        ]
        return Loaded(Keyed(shapes[usable], labels[usable]), facts)

    def _crs_of(self, other: Other, bounds: Floats, layer: Layer) -> Crs:
        crs, name, own = Crs.of(other.crs), self.other_name(), layer.crs.label
        if not np.isfinite(bounds).all():
            if self.__fields__[self.path_arguments[0]].required:
                raise CheckError(f"There is no geometry in {name}, so nothing can be compared.")
            return layer.crs
        if not crs.known:
            crs = Crs.of(self.other_crs)
        if not crs.known and other.typed:
            if not (_fits_degrees(bounds) and layer.crs.known and not layer.crs.geographic):
                return layer.crs
            if other.geojson:
                return Crs.of("EPSG:4326")
            if not _fits_degrees(layer.extent):
                raise CheckError(
                    f"The given shape looks like degrees, but the delivery is in {own}. "
                    f'Say which it is: other_crs="EPSG:4326" or other_crs="{own}".'
                )
            return layer.crs
        if crs.known and not layer.crs.known:
            raise CheckError(
                f"The delivery has no CRS, so it cannot be compared with {name}, which is in "
                f"{crs.label}. Declare the delivery's CRS (--crs)."
            )
        if layer.crs.known and not crs.known:
            raise CheckError(f"There is no CRS in {name}. Give it as other_crs.")
        return crs


class PairedExpectation(OtherLayerExpectation):
    key_column: str | list[str] | None = None
    """Compares each feature only with those of the other layer that have the same value here."""
    other_key_column: str | list[str] | None = None
    """Its name in the other layer, where that differs."""

    def scan_settings(self) -> dict[str, Any]:
        return {"keep": ("geometry", *as_names(self.key_column))}

    def keys(self, layer: Layer, places: Index) -> Labels:
        ours, theirs = as_names(self.key_column), _other_keys(self.__dict__)
        if len(ours) != len(theirs):
            raise CheckError("Give key_column too, with as many columns as other_key_column.")
        for name in ours:
            require_column(name, layer.columns, "key column")
        return key_labels([layer.kept[name] for name in ours], layer.features.num_rows)[places]


def key_labels(columns: Sequence[pa.ChunkedArray], rows: int) -> Labels:
    """Keys compare by value, as ids do. With no columns, all are equal."""
    if not columns:
        return np.ones(rows, np.uint64)
    return identify([column.combine_chunks() for column in columns])[1]


def to_save(value: Any, keys: Sequence[str], column: str | None = None) -> Any:
    """Another layer in the form that a suite keeps it in."""
    if isinstance(value, str) and has_password(value):
        raise CheckError(
            "The other layer's address has a password, and would be saved with the suite. Put "
            'the address in a variable, and give its name: "${PARCELS_URL}".'
        )
    return saved_form(value, keys, column)


def _to_save(value: Any, arguments: Mapping[str, Any]) -> Any:
    return to_save(value, _other_keys(arguments), arguments.get("other_column"))


def _other_keys(arguments: Mapping[str, Any]) -> list[str]:
    return as_names(arguments.get("other_key_column") or arguments.get("key_column"))


def _fits_degrees(bounds: Floats) -> bool:
    return bool((np.abs(bounds) <= [360, 90, 360, 90]).all())
