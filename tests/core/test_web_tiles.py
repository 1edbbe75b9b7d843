import numpy as np
import pyproj
import pytest

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.web_tiles import web_tiles

HALF_WORLD = 20037508.342789244


def tiles(crs, boxes, *zooms):
    return [tuple(row) for row in web_tiles(Crs.of(crs), np.array(boxes, float), zooms).tolist()]


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ((10, 10, 10, 10), [(2, 1)]),
        ((-10, -10, 10, 10), [(1, 1), (1, 2), (2, 1), (2, 2)]),
        ((170, -20, 190, -10), [(0, 2), (3, 2)]),
        ((-180, -90, 180, -80), [(0, 3), (1, 3), (2, 3), (3, 3)]),
        ((np.nan,) * 4, []),
    ],
)
def test_worked_examples_at_zoom_two(box, expected):
    assert tiles("EPSG:4326", [box, box], 2) == [(2, x, y) for x, y in expected]


@pytest.mark.parametrize(
    ("crs", "box", "zoom"),
    [
        ("EPSG:25832", (565_000, 5_935_000, 565_900, 5_935_500), 17),
        ("EPSG:3035", (2_600_000, 1_500_000, 6_000_000, 5_000_000), 5),
        ("EPSG:3460", (1_900_000, 3_800_000, 2_300_000, 4_100_000), 8),  # Fiji, astride 180°
    ],
)
def test_a_projected_box_gives_the_tiles_round_its_points(crs, box, zoom):
    grid = np.meshgrid(np.linspace(*box[::2], 200), np.linspace(*box[1::2], 200))
    east, north = pyproj.Transformer.from_crs(crs, 3857, always_xy=True).transform(*grid)
    x, y = ((np.array([east, -north]) / HALF_WORLD + 1) / 2 * 2**zoom).astype(int).reshape(2, -1)
    assert tiles(crs, [box], zoom) == [(zoom, a, b) for a in np.unique(x) for b in np.unique(y)]


def test_too_many_tiles_are_refused():
    with pytest.raises(CheckError, match="at zoom 24"):
        tiles("EPSG:4326", [(-180, -80, 180, 80)], 3, 24)
