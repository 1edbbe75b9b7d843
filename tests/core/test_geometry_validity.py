"""Verdicts and reasons, held to JTS and GEOS."""

import numpy as np
import pytest
import shapely

from benchmarks.validity import KINDS, compare
from ge_spatial.core.features import Family, State
from tests.core.geometries import measure, node, random_shapes
from tests.shared_data import DATA, needs_shared_data, read_table

BOWTIE = "POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))"


@needs_shared_data
def test_verdicts_equal_those_of_jts():
    cases = read_table(DATA / "validity" / "cases.csv")
    cases = [case for case in cases if not case["wkt"].upper().startswith("LINEARRING")]
    states = measure([case["wkt"] for case in cases]).columns["state"]
    valid = np.isin(states, [State.VALID, State.EMPTY])
    assert len(cases) > 900
    assert list(valid) == [case["expected_valid"] == "true" for case in cases]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_the_proof_never_disagrees_with_geos(kind):
    score = compare(kind, 10_000, seed=1)
    assert score.wrong == 0
    assert score.valid / 3 < score.proved <= score.valid < score.shapes


def test_ordinary_shapes_never_reach_geos(monkeypatch):
    shapes = random_shapes(700, seed=21)[np.arange(700) % 7 < 6]
    bends = shapely.buffer(shapes[1::6], 3)
    monkeypatch.delattr(shapely, "from_wkb")
    assert (measure([*shapes, *bends]).columns["state"] == State.VALID).all()


def test_a_shape_that_the_reference_found_valid_is_not_judged_again():
    exact = measure([BOWTIE]).columns["exact"]
    states = measure([BOWTIE.replace("2 2", "3 3"), BOWTIE], proven=exact).columns["state"]
    assert list(states) == [State.INVALID, State.VALID]


@pytest.mark.parametrize(
    ("wkb", "reason", "place"),
    [
        (shapely.from_wkt(BOWTIE).wkb, "Self-intersection", (1, 1)),
        (node("POLYGON", "0 0 1, 2 2 1, 2 0 1, 0 2 1, 0 0 1", z=True), "Self-intersection", (1, 1)),
        (node("POLYGON", "1 2, 4 0, 4 4, 0 4", order=">"), "Ring is not closed", (1, 2)),
        (node("POLYGON", "0 0, 9 0, 9 9, 0 0", "5 1, 6 1, 6 2"), "Ring is not closed", (5, 1)),
        (node("LINESTRING", "3 4"), "Too few points in geometry component", (3, 4)),
        (node("LINESTRING", "3 4, 3 4"), "Too few points in geometry component", (3, 4)),
        (node("LINESTRING", "3 4, 5 6")[:-1], "The geometry's bytes end too soon", None),
        (node("CIRCULARSTRING", "0 0, 1 1"), "A curve has an incomplete arc or a gap", None),
        (
            node("COMPOUNDCURVE", node("LINESTRING", "0 0, 1 1"), node("LINESTRING", "2 2, 3 3")),
            "A curve has an incomplete arc or a gap",
            None,
        ),
        (
            node("MULTIPOLYGON", node("LINESTRING", "0 0, 1 1")),
            "A part is of the wrong type for its geometry",
            None,
        ),
    ],
)
def test_a_fault_has_its_reason_and_place(wkb, reason, place):
    (fault,) = measure(["POINT (1 1)", None, wkb]).faults.to_pylist()
    assert (fault["index"], fault["reason"], fault["wkb"]) == (2, reason, wkb)
    expected = place or (np.nan, np.nan)
    assert (fault["fault_x"], fault["fault_y"]) == pytest.approx(expected, nan_ok=True)


def test_a_shape_that_makes_geos_raise_is_one_fault(monkeypatch):
    def raising(shapes, real=shapely.is_valid_reason):
        if any(shape.bounds[2] == 3 for shape in shapes):
            raise shapely.errors.GEOSException("Segment vertex does not intersect ring")
        return real(shapes)

    monkeypatch.setattr(shapely, "is_valid_reason", raising)
    reasons = measure([BOWTIE, BOWTIE.replace("2", "3"), BOWTIE]).faults["reason"].to_pylist()
    assert reasons == ["Self-intersection", "Too degenerate for GEOS to judge", "Self-intersection"]


def test_the_antimeridian_is_named_only_where_it_is_the_cause():
    astride = "POLYGON ((177 0, 179 1, -179 0, -179 2, 178 3, 177 0))"
    bowtie = "POLYGON ((179 0, -179 2, -179 0, 179 2, 179 0))"
    reasons = measure([astride, bowtie, BOWTIE], "EPSG:4326").faults["reason"].to_pylist()
    assert ["antimeridian" in reason for reason in reasons] == [True, False, False]
    assert measure([astride]).faults["reason"].to_pylist() == ["Self-intersection"]


def test_a_3d_surface_is_judged_face_by_face():
    floor, wall = "0 0 0, 2 0 0, 2 2 0, 0 2 0, 0 0 0", "0 0 0, 2 0 0, 2 0 3, 0 0 3, 0 0 0"
    twisted = "0 0 0, 2 0 3, 2 0 0, 0 0 3, 0 0 0"
    triangles = "0 0 1, 1 0 1, 0 1 2, 0 0 1", "1 0 1, 1 1 1, 0 1 2, 1 0 1"
    batch = measure(
        node(kind, *(node(face, ring, z=True) for ring in rings), z=True)
        for kind, face, rings in [
            ("POLYHEDRALSURFACE", "POLYGON", (floor, wall)),
            ("TIN", "TRIANGLE", triangles),
            ("POLYHEDRALSURFACE", "POLYGON", (floor, twisted)),
        ]
    )
    assert list(batch.columns["state"]) == [State.VALID, State.VALID, State.INVALID]
    assert list(batch.columns["measure"]) == [4, 1, 4]
    assert set(batch.columns["family"]) == {Family.POLYGON}
    assert "Each face was checked" in batch.tally.notes()[0]
