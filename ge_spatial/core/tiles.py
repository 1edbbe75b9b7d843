"""Square tiles over a layer, which lie in the same place in every delivery."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ge_spatial.core.crs import MILLIMETRE, Crs
from ge_spatial.core.globe import Floats

NOWHERE = np.iinfo(np.int32).min
_METRES_PER_DEGREE = 111_320.0


def tiles_of(crs: Crs, x: Floats, y: Floats, size: float) -> NDArray[np.int32]:
    """Each point's column and row, or NOWHERE.

    A projected layer is tiled along its own grid. One in degrees is cut into bands of latitude,
    and each band into tiles that are about as wide as it is high.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        row = np.floor(y / _height(crs, size))
        tiles = np.column_stack([np.floor(x / _width(crs, size, row)), row])
    tiles[~(np.abs(tiles) < -float(NOWHERE)).all(axis=1)] = NOWHERE
    return tiles.astype(np.int32)


def tile_centres(crs: Crs, column: Floats, row: Floats, size: float) -> tuple[Floats, Floats]:
    """In the layer's own coordinates."""
    return (column + 0.5) * _width(crs, size, row), (row + 0.5) * _height(crs, size)


def _height(crs: Crs, size: float) -> float:
    if crs.geographic:
        return size / _METRES_PER_DEGREE * crs.period / 360
    return size * crs.precision / MILLIMETRE if crs.unit == "m" else size


def _width(crs: Crs, size: float, row: Floats) -> Floats | float:
    height = _height(crs, size)
    if not crs.geographic:
        return height
    return height / np.abs(np.cos((row + 0.5) * height * 2 * np.pi / crs.period))
