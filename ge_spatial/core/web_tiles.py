"""The z/x/y tiles of a web map that boxes touch. Rows count from the north, as in most maps."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ge_spatial.core import globe
from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.globe import Floats

MOST_ZOOM = 24
MOST_TILES = 5_000_000
_EDGE_LATITUDE = 85.0511287798
_BENDS_BEYOND = 1e6
"""A kilometre, in millimetres. The sides of a longer box bend on the map."""
_STEPS = 33


def web_tiles(crs: Crs, boxes: Floats, zooms: Iterable[int]) -> NDArray[np.int64]:
    """A sorted row of z, x and y for each tile. A box is xmin, ymin, xmax, ymax, or else NaN."""
    tiles = [np.empty((0, 3), np.int64)]
    if levels := sorted(set(zooms)):
        corners = _on_map(crs, boxes[np.isfinite(boxes).all(axis=1)].astype(np.float64))
        tiles += [_covering(corners, zoom) for zoom in levels]
    return np.concatenate(tiles)


def _on_map(crs: Crs, boxes: Floats) -> Floats:
    """Left, top, right and bottom, where the map is 1 wide. Right passes 1 at the antimeridian."""
    long = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, initial=0) > _BENDS_BEYOND * crs.precision
    degrees = np.hstack([_degrees(crs, boxes[~long], 2), _degrees(crs, boxes[long], _STEPS)])
    west, south, east, north = degrees[:, np.isfinite(degrees).all(axis=0)]
    latitudes = np.radians(np.clip([north, south], -_EDGE_LATITUDE, _EDGE_LATITUDE))
    top, bottom = (1 - np.arcsinh(np.tan(latitudes)) / np.pi) / 2
    return np.column_stack([west / 360 + 0.5, top, east / 360 + 0.5, bottom])


def _degrees(crs: Crs, boxes: Floats, steps: int) -> Floats:
    """The extremes of longitude and latitude along a walk round each box."""
    up, ones = np.linspace(0, 1, steps)[:-1], np.ones(steps - 1)
    across = np.concatenate([up, ones, 1 - up, 0 * ones])
    west, south, east, north = boxes.T[:, :, None]
    x, y = west + (east - west) * across, south + (north - south) * np.roll(across, steps - 1)
    lon, lat = (each.reshape(x.shape) for each in crs.positions(x.ravel(), y.ravel()))
    lon[:, 1:] = lon[:, :1] + np.nancumsum(globe.wrap(np.diff(lon)), axis=1)
    return np.array([pick.reduce(v, axis=1) for pick in (np.fmin, np.fmax) for v in (lon, lat)])


def _covering(corners: Floats, zoom: int) -> NDArray[np.int64]:
    side = 1 << zoom
    left, top, right, bottom = np.floor(corners * side).astype(np.int64).T
    top, bottom = np.clip([top, bottom], 0, side - 1)
    first, width, height = left % side * side + top, right - left + 1, bottom - top + 1
    spans = np.column_stack([first, np.minimum(width, side), height])
    spans = spans[np.lexsort(spans.T)]
    first, width, height = spans[np.diff(spans, axis=0, prepend=-1).any(axis=1)].T
    sizes = width * height
    if sizes.sum(dtype=np.float64) > MOST_TILES:
        raise CheckError(
            f"The changes touch over {MOST_TILES:,} tiles at zoom {zoom}. Ask for lower zooms."
        )
    places = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    across, down = np.divmod(places, np.repeat(height, sizes))
    x, y = np.divmod(np.unique((np.repeat(first, sizes) + across * side + down) % side**2), side)
    return np.column_stack([np.full(len(x), zoom), x, y])
