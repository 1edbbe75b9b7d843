"""Geometries measured straight from their WKB: digests, places, sizes and validity."""

from ge_spatial.core.geometry.curves import to_shapely
from ge_spatial.core.geometry.scan import GeometryBatch, GeometryScan
from ge_spatial.core.geometry.tally import GeometryTally
from ge_spatial.core.geometry.wkb import srids

__all__ = ["GeometryBatch", "GeometryScan", "GeometryTally", "srids", "to_shapely"]
