"""Deliveries made from shapely geometries and lists, for tests of the scan and of matching."""

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.matching import match
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.source import Source

EAST, NORTH = 500_000.0, 5_500_000.0
"""On the central meridian of UTM zone 32, where a unit is 1.0004 m on the ground."""


def square(number, east=0.0, north=0.0, side=20.0):
    x, y = EAST + number % 50 * 50 + east, NORTH + number // 50 * 50 + north
    return shapely.box(x, y, x + side, y + side)


def squares(numbers, **moves):
    return [square(number, **moves) for number in numbers]


def source_of(shapes, crs="EPSG:25832", schemaless=False, **fields):
    """A shape is a geometry, WKB or None."""
    wkb = [shape.wkb if isinstance(shape, shapely.Geometry) else shape for shape in shapes]
    columns = {name: list(values) for name, values in fields.items()}
    table = pa.table(columns | {"geom": pa.array(wkb, pa.binary())})
    return Source(
        "layer", "layer", "geom", crs, table.schema, table.to_batches, len(wkb), schemaless
    )


def changes_between(old, new, retired=None, **settings):
    """The id column is "id", where the reference has one."""
    named = {"id_columns": ("id",)} if "id" in old.schema.names else {}
    settings = ScanSettings(**named | settings)
    reference = scan(old, settings).snapshot
    return match(reference, scan(new, settings, reference).snapshot, retired)


def ids(features):
    return features.table["id"].to_pylist()


def rows(features):
    return features.table["row"].to_pylist()


def shuffled(items, seed=0):
    return [items[i] for i in np.random.default_rng(seed).permutation(len(items))]
