import numpy as np
import pytest
import shapely
from shapely import box

import ge_spatial as gs
from tests.support import Layer, bow_tie, codes
from tests.topology_support import ORIGIN, cells, frame, judge, squares

OVERLAPS, GAPS = gs.ExpectPolygonsToNotOverlap, gs.ExpectCoverageToHaveNoGaps
SYSTEMS = ["EPSG:25832", "EPSG:4326", "EPSG:3857", "EPSG:3035", "+proj=utm +zone=32 +units=ft"]


def with_strip(width):
    """Square 12 of 25 reaches so far into square 13, or stops so far short of it."""
    shapes = squares(5)
    shapes[12] = box(20, 20, 30 + width, 30)
    return frame(shapes)


def bricks():
    """Every joint is a T-junction, and the wall is turned so that none is exact."""
    row, place = (axis.ravel() for axis in np.mgrid[:8, :8])
    x = place * 10 + row % 2 * 3.7
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    return shapely.transform(box(x, row * 4, x + 10, row * 4 + 4), lambda points: points @ turn)


@pytest.mark.parametrize("rule", [OVERLAPS, GAPS])
@pytest.mark.parametrize(
    "shapes",
    [cells(12), cells(12, noise=1e-7), bricks(), shapely.set_precision(bricks(), 0.001)],
    ids=["exact", "noise", "T-junctions", "rounded to a millimetre"],
)
def test_a_sound_coverage_passes(rule, shapes):
    assert judge(rule(), frame(shapes)).success
    assert judge(rule(), frame(shapes).to_crs(4326)).success


def test_planted_overlaps_are_found_exactly():
    shapes = squares(10)
    shapes[11] = box(10, 10, 22, 20)
    inside, copy = box(72, 72, 74, 74), shapes[40]
    found = judge(OVERLAPS(id_column="id"), frame([*shapes, inside, copy]))
    assert (found.count, found.rows) == (6, [11, 12, 40, 77, 100, 101])
    assert found.table["reason"][0] == "overlaps 12 by 20 m²"
    assert found.shapes[0].equals(frame([box(20, 10, 22, 20)]).geometry[0])


def test_planted_gaps_are_found_exactly():
    shapes = cells(10, noise=1e-8)
    shapes[77] = shapes[77].difference(shapes[77].centroid.buffer(1))
    found = judge(GAPS(), frame(np.delete(shapes, [0, 5, 22, 23, 55])))
    expected = [shapes[22].area + shapes[23].area, shapes[55].area, np.pi]
    assert found.count == 3
    assert sorted(shapely.area(found.shapes)) == pytest.approx(sorted(expected), rel=0.01)


@pytest.mark.parametrize("crs", SYSTEMS)
@pytest.mark.parametrize(("rule", "width", "count"), [(OVERLAPS, 0.5, 2), (GAPS, -0.5, 1)])
def test_the_tolerance_is_metres_in_any_crs(rule, width, count, crs):
    layer = with_strip(width).to_crs(crs)
    assert judge(rule(tolerance=0.48), layer).count == count
    assert judge(rule(tolerance=0.52), layer).success


@pytest.mark.parametrize(("rule", "sign"), [(OVERLAPS, 1), (GAPS, -1)])
def test_the_default_tolerance_is_a_millimetre_and_can_be_turned_off(rule, sign):
    assert not judge(rule(), with_strip(sign * 0.002)).success
    assert judge(rule(), with_strip(sign * 1e-6)).success
    assert not judge(rule(tolerance=0), with_strip(sign * 1e-6)).success


def test_a_layer_with_no_crs_is_measured_in_its_own_units():
    layer = with_strip(0.5).set_crs(None, allow_override=True)
    assert judge(OVERLAPS(), layer).table["reason"][0] == "overlaps row 14 by 5 square units"


@pytest.mark.filterwarnings("ignore:invalid value encountered in from_wkt")
def test_an_invalid_polygon_hides_nothing_and_causes_no_gap():
    shapes = squares(8)
    shapes[18], shapes[45] = bow_tie(shapes[18]), box(50, 50, 61, 60)
    shapes[50] = shapely.from_wkt("POLYGON ((20 60, 30 60, 30 70, NaN 70, 20 70, 20 60))")
    layer = frame([*np.delete(shapes, [19, 33]), None, "POLYGON EMPTY"])
    overlaps, gaps = judge(OVERLAPS(), layer), judge(GAPS(), layer)
    assert (overlaps.count, overlaps.facts["invalid_left_out"]) == (2, 2)
    assert overlaps.message.endswith("2 invalid geometries were left out.")
    assert shapely.area(gaps.shapes) == pytest.approx([100, 100], abs=0.1)


def test_an_unclosed_ring_causes_no_gap():
    layer = frame(squares(3)).to_wkb()
    closed = layer.loc[4, "geometry"]
    layer.loc[4, "geometry"] = closed[:9] + (4).to_bytes(4, "little") + closed[13:-16]
    found = judge(GAPS(), layer)
    assert (found.success, found.facts["invalid_left_out"]) == (True, 1)


@pytest.mark.parametrize("rule", [OVERLAPS, GAPS, gs.ExpectPolygonsToNotBeSlivers])
@pytest.mark.parametrize("shapes", [[], [None], ["POINT (1 1)"], [bow_tie(box(0, 0, 1, 1))]])
def test_nothing_to_check_is_no_pass(rule, shapes):
    assert judge(rule(), frame(shapes)).codes == ["nothing_to_check"]


def test_polygons_inside_collections_and_with_heights_count():
    shapes = shapely.force_3d(squares(3), 7)
    shapes[4] = shapely.GeometryCollection([box(10, 10, 21, 20), shapely.Point(5, 5)])
    assert judge(OVERLAPS(), frame(shapes)).rows == [4, 5]
    assert judge(GAPS(), frame(shapes)).success


def test_mostly():
    assert judge(OVERLAPS(mostly=0.92), with_strip(1)).success
    assert not judge(OVERLAPS(mostly=0.93), with_strip(1)).success


def test_gaps_that_are_meant():
    layer = frame(np.delete(squares(7), [8, 11, 12, 36, 39]))
    lakes = frame([box(9, 9, 21, 21), box(40, 10, 50, 20), shapely.Point(15, 55)]).to_crs(4326)
    assert judge(GAPS(), layer).count == 4
    assert judge(GAPS(max_area=150), layer).count == 3
    found = judge(GAPS(allowed_gaps=lakes), layer)
    corners = sorted(map(tuple, np.round(shapely.bounds(found.shapes)[:, :2] - ORIGIN)))
    assert corners == [(40, 50), (50, 10)]


@pytest.mark.parametrize("east", [-180, 180], ids=["cut", "0 to 360"])
def test_a_gap_and_an_overlap_astride_the_antimeridian(east):
    x, y = (axis.ravel() for axis in np.meshgrid([178, 179, east, east + 1], [-18, -17, -16]))
    shapes = box(x, y, x + 1, y + 1)
    assert judge(GAPS(), frame(shapes, 4326)).success
    assert judge(GAPS(), frame(np.delete(shapes, [5, 6]), 4326)).count == 1
    assert judge(GAPS(), frame(np.delete(shapes, [6]), 4326)).count == 1
    across = "POLYGON ((179.5 -17, -179.5 -17, -179.5 -16, 179.5 -16, 179.5 -17))"
    assert judge(OVERLAPS(), frame([*shapes, across], 4326)).rows == [5, 6, 12]


def test_a_sample_is_not_evaluated():
    run = Layer(GAPS(id_column="id")).deliver(frame(squares(10)), sample=0.5)
    assert (run.findings, run.checks[0].status) == ([], "not evaluated")


def test_slivers_are_small_and_thin():
    strip, road = box(0, 0, 50, 0.2), box(0, 10, 900, 18)
    both = shapely.MultiPolygon([box(0, 30, 30, 60), box(0, 70, 20, 70.1)])
    layer = frame([strip, road, box(0, 20, 1, 21), both]).to_crs(4326)
    found = judge(gs.ExpectPolygonsToNotBeSlivers(), layer)
    assert found.rows == [0, 3]
    assert found.table["reason"][0] == "a sliver of 10 m², with a thinness of 0.012"
    assert judge(gs.ExpectPolygonsToNotBeSlivers(max_area=None), layer).rows == [0, 1, 3]


def test_accepted_faults_stay_known_and_new_ones_fail():
    layer, shapes = Layer(OVERLAPS(id_column="id"), GAPS()), squares(8)
    shapes[9], shapes[45] = box(10, 10, 21, 20), None
    first = layer.deliver(frame(shapes))
    assert codes(first) == ["polygons_overlap", "coverage_gaps"]
    assert first.findings[1].examples[0].shape["type"] == "Polygon"
    gs.accept(layer.context, layer.name, by="Ann", reason="old survey")

    shapes[9], shapes[8] = box(8, 10, 21, 20), box(0, 10, 8, 20)
    second = layer.deliver(frame(shapes).iloc[::-1])
    assert (second.status, [known.count for known in second.known_faults]) == ("pass", [2, 1])

    shapes[42] = None
    third = layer.deliver(frame([*shapes, box(12, 12, 13, 13)]))
    assert [finding.count for finding in third.findings] == [2, 1]
    assert third.findings[0].ids == ["9", "64"]
