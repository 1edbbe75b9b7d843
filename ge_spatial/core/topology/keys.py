"""Labels by which a fault is recognised in the next delivery. Stores keep them: never change."""

from __future__ import annotations

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.labels import Labels, combine, ranks
from ge_spatial.core.topology.arrays import Shapes

_GRID = 10
"""In units of the CRS's precision: about a centimetre."""


def place_labels(shapes: Shapes, crs: Crs) -> list[Labels]:
    """Where each fault lies and how large it is, on two staggered grids as for shape digests."""
    size = np.sqrt(shapely.area(shapes))
    cells = np.array([*shapely.bounds(shapes).T, size]) / (_GRID * crs.precision)
    return [
        combine(*(np.floor(cells + offset) + 0.0).view(np.uint64)) for offset in (1 / 2, 1 / 22)
    ]


def numbered(labels: Labels) -> Labels:
    """With equal labels told apart, so that one more fault just like a known one is new."""
    return combine(labels, ranks(labels).astype(np.uint64))
