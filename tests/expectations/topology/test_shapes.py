import pytest
import shapely
from pyproj import Geod
from shapely import box

import ge_spatial as gs
from tests.topology_support import frame, judge, refusal

EARTH = Geod(ellps="WGS84")


def test_types():
    layer = frame([box(0, 0, 1, 1), shapely.MultiPolygon([box(0, 0, 1, 1)]), "POINT (1 1)", None])
    found = judge(gs.ExpectGeometryToBeOfType(types="polygon"), layer)
    assert found.table["reason"] == ["is MultiPolygon", "is Point"]
    assert judge(gs.ExpectGeometryToBeOfType(types=["Polygon", "MULTIPOLYGON"]), layer).rows == [2]
    with pytest.raises(ValueError, match="Did you mean 'Polygon'"):
        gs.ExpectGeometryToBeOfType(types=["Poligon"])


def test_dimensions():
    points = ["POINT (1 2)", "POINT Z (1 2 3)", "POINT M (1 2 3)", "POINT ZM (1 2 3 4)"]
    found = judge(gs.ExpectGeometryToHaveDimensions(dimensions=["xyz"]), frame(points, 4326))
    assert found.table["reason"] == ["is XY", "is XYM", "is XYZM"]


@pytest.mark.parametrize("crs", [4326, 3857, 25832])
def test_area_and_length_are_on_the_ground(crs):
    field = box(9, 60, 9.01, 60.01)
    area, length = EARTH.geometry_area_perimeter(field)
    layer = frame([field, field.exterior], 4326).to_crs(crs)
    for rule, size in (gs.ExpectAreaToBeBetween, area), (gs.ExpectLengthToBeBetween, length):
        assert judge(rule(min_value=size * 0.999, max_value=size * 1.001), layer).success
        assert judge(rule(max_value=size * 0.999), layer).count == 1
        assert judge(rule(min_value=size * 1.001), layer).count == 1


def test_vertex_counts_include_their_limits():
    layer = frame(["POINT (0 0)", "LINESTRING (0 0, 1 1)", box(0, 0, 1, 1), None])
    assert judge(gs.ExpectVertexCountToBeBetween(min_value=2, max_value=5), layer).rows == [0]


def test_a_range_needs_limits_in_order():
    assert "needs min_value" in refusal(gs.ExpectAreaToBeBetween(), frame([box(0, 0, 1, 1)]))
    with pytest.raises(ValueError, match="greater than"):
        gs.ExpectAreaToBeBetween(min_value=2, max_value=1)


def test_winding():
    shell, hole = box(0, 0, 9, 9).exterior, box(1, 1, 2, 2).exterior
    shapes = [
        shapely.Polygon(shell, [hole.reverse()]),
        shapely.Polygon(shell, [hole]),
        shapely.Polygon(shell.reverse()),
        "POLYGON ((179 0, -179 0, -179 1, 179 1, 179 0))",
    ]
    found = judge(gs.ExpectRingsToFollowRightHandRule(), frame(shapes, 4326))
    assert found.rows == [1, 2]
    assert found.shapes[0].equals(hole)
