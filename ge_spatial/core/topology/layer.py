"""A delivery's features with their shapes, made only when asked for and only once."""

from __future__ import annotations

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.features import FEATURE, Family, State, names_of
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry import to_shapely
from ge_spatial.core.geometry.wkb import Outline
from ge_spatial.core.globe import Floats
from ge_spatial.core.labels import Index, column
from ge_spatial.core.scan import Measurement
from ge_spatial.core.snapshot import Snapshot
from ge_spatial.core.topology.arrays import Shapes, finite, parts
from ge_spatial.core.topology.seam import settled, wrapped

TYPES = (
    *("", "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon"),
    *("GeometryCollection", "CircularString", "CompoundCurve", "CurvePolygon", "MultiCurve"),
    *("MultiSurface", "", "", "PolyhedralSurface", "TIN", "Triangle"),
)
"""By their number in WKB."""

_layers: WeakKeyDictionary[Snapshot, Layer] = WeakKeyDictionary()


class Layer:
    """A feature's place is its position in the snapshot."""

    def __init__(self, features: pa.Table, kept: pa.Table, crs: Crs, columns: list[str]) -> None:
        self.features, self.kept, self.crs, self.columns = features, kept, crs, columns
        state = column(features, "state")
        self.valid = np.flatnonzero(state == State.VALID)
        self.invalid = np.flatnonzero((state == State.INVALID) | (state == State.UNREADABLE))

    @classmethod
    def of(cls, measurement: Measurement, columns: list[str]) -> Layer:
        snapshot = measurement.snapshot
        if snapshot not in _layers:
            features = snapshot.table(np.arange(snapshot.rows, dtype=np.int32), FEATURE.names)
            _layers[snapshot] = cls(features, measurement.kept, measurement.crs, columns)
        return _layers[snapshot]

    def having(self, family: Family | None) -> Index:
        """The valid features of a family, with the collections that hold such a part."""
        if family is None:
            return self.valid
        families = column(self.features, "family")[self.valid]
        wanted, mixed = families == family, np.flatnonzero(families == Family.COLLECTION)
        wanted[mixed[parts(self.parse(self.valid[mixed]), family - Family.POINT)[1]]] = True
        return self.valid[np.flatnonzero(wanted)]

    def parse(self, places: Index) -> Shapes:
        """A few shapes, as they are drawn."""
        return to_shapely(self._wkb(places))

    @cached_property
    def heads(self) -> Array:
        """Each geometry's `kind`, and whether it has `z` and `m`."""
        return np.concatenate([Outline.of(chunk).heads for chunk in self.kept["geometry"].chunks])

    @cached_property
    def drawn(self) -> Shapes:
        """Every valid shape as it arrived, and None for the others."""
        shapes = np.concatenate([to_shapely(chunk) for chunk in self.kept["geometry"].chunks])
        only = np.full(len(shapes), None, object)
        only[self.valid] = shapes[self.valid]
        return only

    @cached_property
    def shapes(self) -> Shapes:
        """The same, cut at the antimeridian."""
        return settled(self.drawn, self.crs.period)

    @cached_property
    def broken(self) -> Shapes:
        """As much as can be read of the invalid shapes. They are not judged, but they are there."""
        shapes = self.parse(self.invalid)
        unread = np.flatnonzero(shapely.is_missing(shapes))
        wkb = self._wkb(self.invalid[unread]).to_numpy()
        with np.errstate(invalid="ignore"):
            shapes[unread] = shapely.from_wkb(wkb, on_invalid="fix")
            return finite(shapes)

    @cached_property
    def extent(self) -> Floats:
        """The box round the valid shapes."""
        sides = [
            column(self.features, side)[self.valid] for side in ("xmin", "ymin", "xmax", "ymax")
        ]
        return np.array([sides[0].min(), sides[1].min(), sides[2].max(), sides[3].max()], float)

    def names(self, places: Index) -> list[str]:
        return names_of(self.features.take(places))

    def _wkb(self, places: Index) -> pa.ChunkedArray:
        wkb = self.kept["geometry"]
        return wkb.take(places) if len(places) else wkb[:0]

    def centroids(self, places: Index) -> Floats:
        x, y = column(self.features, "x")[places], column(self.features, "y")[places]
        return np.column_stack([wrapped(x, self.crs.period), y])
