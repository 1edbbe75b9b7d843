"""Random shapes, and WKB written without shapely, for the tests of the geometry scan."""

import re
import struct

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.geometry import GeometryScan
from ge_spatial.core.settings import ScanSettings

CODES = {
    **{"POINT": 1, "LINESTRING": 2, "POLYGON": 3, "MULTIPOINT": 4, "MULTILINESTRING": 5},
    **{"MULTIPOLYGON": 6, "GEOMETRYCOLLECTION": 7, "CIRCULARSTRING": 8, "COMPOUNDCURVE": 9},
    **{"CURVEPOLYGON": 10, "MULTICURVE": 11, "MULTISURFACE": 12, "POLYHEDRALSURFACE": 15},
    **{"TIN": 16, "TRIANGLE": 17},
}


def path(text, order="<"):
    """A count and coordinates, from "0 0, 1 1"."""
    numbers = [float(number) for number in re.findall(r"[^\s,]+", text)]
    return struct.pack(f"{order}I{len(numbers)}d", text.count(",") + 1, *numbers)


def node(kind, *parts, z=False, order="<"):
    """WKB of any type, valid or not. A part is text for coordinates, or the WKB of a child."""
    head = struct.pack(f"{order}BI", order == "<", CODES[kind] + 1000 * z)
    if kind in ("LINESTRING", "CIRCULARSTRING"):
        return head + path(parts[0], order)
    body = (path(part, order) if isinstance(part, str) else part for part in parts)
    return head + struct.pack(f"{order}I", len(parts)) + b"".join(body)


def column(geometries):
    """From WKT, WKB, shapely geometries and None, in any mixture."""
    with np.errstate(invalid="ignore"):
        shapes = [shapely.from_wkt(g) if isinstance(g, str) else g for g in geometries]
    return pa.array([g if isinstance(g, bytes) else shapely.to_wkb(g) for g in shapes], pa.binary())


def measure(geometries, crs=None, proven=None, **settings):
    scan = GeometryScan(Crs.of(crs), ScanSettings(**settings), proven)
    return scan.measure(geometries if isinstance(geometries, pa.Array) else column(geometries))


def changed(before, after, crs="EPSG:25832", **settings):
    old, new = (measure(shapes, crs, **settings).columns for shapes in (before, after))
    return (old["shape_a"] != new["shape_a"]) & (old["shape_b"] != new["shape_b"])


def ring(random, centre, radius):
    count = random.integers(6, 14)
    angles = (np.arange(count) + 0.9 * random.random(count)) * 2 * np.pi / count
    reach = radius * random.uniform(0.6, 1, (count, 1))
    return centre + reach * np.column_stack([np.cos(angles), np.sin(angles)])


def random_shapes(count, seed, origin=(500_000, 5_800_000), size=100.0):
    """Valid shapes of every plain type in turn, with holes and nested collections."""
    random = np.random.default_rng(seed)

    def shape(kind, centre):
        if kind == 0:
            return shapely.Point(centre)
        if kind == 1:
            return shapely.LineString(ring(random, centre, size))
        if kind == 2:
            sides = [-0.15, 0.15][: random.integers(3)]
            holes = [ring(random, centre + side * size, size / 20) for side in sides]
            return shapely.Polygon(ring(random, centre, size), holes)
        kinds = random.integers(0, 7, 2) if kind == 6 else [kind - 3] * random.integers(1, 4)
        multis = shapely.MultiPoint, shapely.MultiLineString, shapely.MultiPolygon
        parts = [shape(part, centre + 3 * size * place) for place, part in enumerate(kinds)]
        return (*multis, shapely.GeometryCollection)[kind - 3](parts)

    centres = origin + random.uniform(-100, 100, (count, 2)) * size
    return np.array([shape(row % 7, centre) for row, centre in enumerate(centres)])
