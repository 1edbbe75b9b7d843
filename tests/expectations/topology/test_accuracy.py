import pytest
from shapely import box

import ge_spatial as gs
from tests.support import Layer
from tests.topology_support import frame, judge, refusal

ACCURATE = gs.ExpectPositionsToBeAccurate
CONTROL = frame([f"POINT ({x} 0)" for x in (0, 1000, 2000, 3000)])
# Errors of 5, 1, 1 and 3 m, which add up to 4 m east and 0 m north.
SURVEY = frame(["POINT (3 4)", "POINT (1001 0)", "POINT (2000 -1)", "POINT (3000 -3)"])
WORKED = {"RMSE": 3.0, "95th percentile": 4.7, "Mean offset": 1.0}


@pytest.mark.parametrize("crs", [25832, 4326, 3857])
@pytest.mark.parametrize("key", [None, "id"])
def test_the_statistics_of_a_worked_example(crs, key):
    found = judge(
        ACCURATE(control_points=CONTROL, key_column=key, max_rmse=3.1), SURVEY.to_crs(crs)
    )
    assert found.success
    assert found.observed == pytest.approx(3, rel=1e-3)
    assert {label: found.gauges[label] for label in WORKED} == pytest.approx(WORKED, rel=1e-3)


@pytest.mark.parametrize(
    ("limit", "words", "rows"),
    [
        ({"max_rmse": 2.9}, "the RMSE is 3 m", [0, 3]),
        ({"max_p95": 4.5}, "the 95th percentile is 4.7 m", [0]),
        ({"max_mean_offset": 0.5}, "the mean offset is 1 m", [0, 1, 2, 3]),
        ({"max_error": 2}, "At 2 control points", [0, 3]),
    ],
)
def test_each_limit(limit, words, rows):
    found = judge(ACCURATE(control_points=CONTROL, **limit), SURVEY)
    assert words in found.message
    assert found.rows == rows


def test_a_polygon_is_measured_at_its_nearest_corner():
    found = judge(ACCURATE(control_points=CONTROL[:1], max_rmse=9), frame([box(-4, -3, 50, 50)]))
    assert found.observed == pytest.approx(5, rel=1e-3)


def test_control_points_with_no_feature_are_no_pass():
    rule = ACCURATE(control_points=CONTROL, max_rmse=9)
    assert judge(rule, SURVEY[:3]).codes == ["control_points_unmatched"]
    assert judge(rule, frame(["POINT (0 500)"])).codes == ["nothing_to_check"]
    assert "max_rmse" in refusal(ACCURATE(control_points=CONTROL), SURVEY)


def test_each_result_carries_the_history():
    layer = Layer(ACCURATE(control_points=CONTROL, max_rmse=9))
    layer.deliver(CONTROL)
    layer.deliver(SURVEY)
    (validation,) = layer.result(SURVEY).run_results.values()
    trend = validation.results[0].meta["ge_spatial"]["trend"]
    assert [run["gauges"][0]["value"] for run in trend] == pytest.approx([0, 3], abs=0.01)
