"""Geometries measured straight from their WKB: digests, places, sizes and validity."""

from ge_spatial.core.compiling import is_compiled
from ge_spatial.core.geometry.curves import to_shapely
from ge_spatial.core.geometry.scan import GeometryBatch, GeometryScan
from ge_spatial.core.geometry.tally import GeometryTally
from ge_spatial.core.geometry.wkb import parse, srids

__all__ = [
    "GeometryBatch",
    "GeometryScan",
    "GeometryTally",
    "needs_compiling",
    "srids",
    "to_shapely",
]


def needs_compiling() -> bool:
    """Whether the next scan will first spend some seconds compiling its kernels."""
    return not is_compiled(parse)
