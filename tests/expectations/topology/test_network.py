import numpy as np
import pytest
import shapely

import ge_spatial as gs
from tests.support import Layer
from tests.topology_support import ORIGIN, frame, judge

DANGLES, CROSSINGS = gs.ExpectLinesToHaveNoDangles, gs.ExpectLinesToNotCrossThemselves
BLOCK = [
    "LINESTRING (0 0, 100 0, 100 100)",
    "LINESTRING (100 100, 0 100, 0 0)",
    "LINESTRING (50 0, 50 100)",
]
SHORT, SPUR = "LINESTRING (0 30, 49.5 30)", "LINESTRING (100 50, 140 50)"


def ends(found):
    return (shapely.get_coordinates(found.shapes) - ORIGIN).tolist()


def test_ends_may_meet_an_end_an_edge_or_their_own_line():
    ring = "LINESTRING (200 0, 210 0, 210 10, 200 0)"
    lollipop = "LINESTRING (100 20, 130 20, 130 30, 120 30, 120 20)"
    layer = frame([*BLOCK, ring, lollipop])
    assert judge(DANGLES(), layer).success
    assert judge(DANGLES(), layer.to_crs(4326)).success


def test_planted_loose_ends_are_counted():
    parts = "MULTILINESTRING ((300 0, 310 0), (310 0, 320 0))"
    found = judge(DANGLES(), frame([*BLOCK, SHORT, SPUR, parts]))
    assert (found.count, found.rows) == (4, [3, 4, 5, 5])
    assert ends(found) == [[49.5, 30], [140, 50], [300, 0], [320, 0]]


@pytest.mark.parametrize("crs", [25832, 4326, 3857])
def test_the_tolerance_is_metres(crs):
    layer = frame([*BLOCK, SHORT, "LINESTRING (20 0, 20 99.5)"]).to_crs(crs)
    assert judge(DANGLES(tolerance=0.49), layer).count == 2
    assert judge(DANGLES(tolerance=0.51), layer).success


def test_an_end_does_not_rest_on_its_own_last_edges():
    dense = shapely.segmentize(shapely.from_wkt(SPUR), 0.1)
    assert judge(DANGLES(tolerance=1), frame([*BLOCK, dense])).count == 1


def test_near_misses_are_told_from_dead_ends():
    found = judge(DANGLES(near_miss=2), frame([*BLOCK, SHORT, SPUR, "LINESTRING (0 70, 51 70)"]))
    assert found.table["reason"] == ["ends 0.5 m from a line", "ends 1 m from a line"]


def test_ends_that_are_allowed():
    terminal = frame(["POINT (140 50)"]).to_crs(4326)
    assert judge(DANGLES(allowed_ends=terminal), frame([*BLOCK, SHORT, SPUR])).rows == [3]


@pytest.mark.filterwarnings("ignore:invalid value encountered in from_wkt")
def test_an_invalid_line_causes_no_dangle():
    broken = "LINESTRING (140 50, 150 NaN, 160 50)"
    found = judge(DANGLES(), frame([*BLOCK, SHORT, SPUR, broken]))
    assert (found.rows, found.facts["invalid_left_out"]) == ([3], 1)


def test_lines_meet_across_the_antimeridian():
    west, east = "LINESTRING (180 0, 179 1, 180 2)", "LINESTRING (-180 0, -179 1, -180 2)"
    assert judge(DANGLES(), frame([west, east, "LINESTRING (179 1, -179 1)"], 4326)).success
    assert judge(DANGLES(), frame([west], 4326)).count == 2


def test_lines_that_cross_themselves():
    lines = [
        "LINESTRING (0 0, 10 10, 10 0, 0 10)",
        "LINESTRING (0 0, 10 0, 10 10, 0 0)",
        "LINESTRING (0 0, 10 0, 10 5, 5 5, 5 0)",
        "LINESTRING (0 0, 10 0, 4 0, 4 5)",
        "MULTILINESTRING ((0 0, 8 0), (4 -4, 4 4))",
        "MULTILINESTRING ((0 0, 8 0), (4 0, 4 4), (4 0, 4 -4))",
        "LINESTRING (0 0, 5 5, 10 10, 10 0, 5 5, 0 10)",
    ]
    found = judge(CROSSINGS(), frame(lines))
    assert found.rows == [0, 3, 4, 6]
    assert found.table["reason"][:2] == ["crosses itself", "runs back along itself"]
    assert (np.array(found.shapes[0].coords[0]) - ORIGIN).tolist() == [5, 5]
    assert judge(CROSSINGS(), frame(BLOCK)).success


def test_an_accepted_dead_end_stays_known_when_its_line_is_redrawn():
    layer = Layer(DANGLES())
    assert layer.deliver(frame([*BLOCK, SPUR])).status == "fail"
    gs.accept(layer.context, layer.name, by="Ann", reason="a cul-de-sac")
    run = layer.deliver(frame([SHORT, "LINESTRING (100 50, 120 55, 140 50)", *BLOCK]))
    assert (run.findings[0].ids, run.known_faults[0].ids) == (["row 1"], ["row 2"])
