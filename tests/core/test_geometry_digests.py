"""Re-exports never differ, and edits always do."""

import numpy as np
import pytest
import shapely

from tests.core.geometries import changed, measure, node, random_shapes

SHAPES = random_shapes(700, seed=11)
DEGREES = random_shapes(700, seed=12, origin=(-71, 42), size=0.001)


def rewritten(shape, random):
    """The same shape from another start vertex, in another direction and order."""

    def turned(ring):
        points = np.roll(ring.coords[:-1], random.integers(9), axis=0)
        return points[:: random.choice([1, -1])]

    if shape.geom_type == "Polygon":
        holes = [turned(hole) for hole in shape.interiors][::-1]
        return shapely.Polygon(turned(shape.exterior), holes)
    if hasattr(shape, "geoms"):
        parts = [rewritten(part, random) for part in shape.geoms][::-1]
        return parts[0] if len(parts) == 1 else type(shape)(parts)
    return shape.reverse()


def printed(shapes, digits):
    return shapely.transform(shapes, lambda c: np.char.mod(f"%.{digits}f", c).astype(float))


def test_start_winding_and_order_are_no_change():
    random = np.random.default_rng(0)
    assert not changed(SHAPES, [rewritten(shape, random) for shape in SHAPES]).any()


def test_the_flavour_of_wkb_is_no_change():
    other = shapely.to_wkb(shapely.set_srid(SHAPES, 25832), byte_order=0, include_srid=True)
    assert not changed(SHAPES, other).any()


@pytest.mark.parametrize("digits", [2, 3, 4, 5, 12])
def test_noise_is_no_change_whatever_the_digits_of_the_source(digits):
    source = printed(SHAPES, digits)
    noisy = shapely.transform(source, lambda c: c + 2e-8 * np.sin(c * 1e4))
    assert not changed(source, noisy).any()


@pytest.mark.parametrize("spare", [1, 2, 8])
@pytest.mark.parametrize(
    ("shapes", "crs", "digits", "precision"),
    [
        (SHAPES, "EPSG:25832", 3, None),
        (SHAPES, "EPSG:25832", 2, 0.01),
        (SHAPES, "EPSG:2263", 3, None),
        (DEGREES, "EPSG:4326", 7, None),
        (DEGREES, "EPSG:4326", 6, 1e-6),
    ],
)
def test_printing_to_the_precision_is_no_change(shapes, crs, digits, precision, spare):
    source = printed(shapes, digits + spare)
    assert not changed(source, printed(source, digits), crs, precision=precision).any()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_moving_any_vertex_by_over_the_precision_is_a_change(axis):
    random, before = np.random.default_rng(axis), shapely.force_3d(SHAPES, 30)

    def edit(points):
        chosen = (points == random.choice(points)).all(axis=1)
        points[chosen, axis] += random.choice([-0.0011, 0.0011])
        return points

    assert changed(before, [shapely.transform(s, edit, include_z=True) for s in before]).all()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("POINT (1 2)", "POINT (2 1)"),
        ("POINT (1 2)", "POINT (-1 -2)"),
        ("POINT (1 2)", "POINT Z (1 2 3)"),
        ("POINT (0 0)", "POINT EMPTY"),
        ("POINT (1 2)", "MULTIPOINT (1 2, 1 2)"),
        ("MULTIPOINT (1 2, 3 4)", "MULTIPOINT (1 4, 3 2)"),
        ("MULTIPOINT (1 2, 3 4)", "LINESTRING (1 2, 3 4)"),
        ("LINESTRING (0 0, 2 2)", "LINESTRING (0 0, 1 1, 2 2)"),
        ("LINESTRING (0 0, 1 0, 1 1, 0 1)", "LINESTRING (0 0, 1 1, 1 0, 0 1)"),
        ("LINESTRING (0 0, 1 0, 1 1)", "MULTILINESTRING ((0 0, 1 0), (1 0, 1 1))"),
        ("LINESTRING Z (0 0 1, 1 1 2)", "LINESTRING Z (0 0 2, 1 1 1)"),
        ("LINESTRING (0 0, 1 0, 1 1, 0 0)", "POLYGON ((0 0, 1 0, 1 1, 0 0))"),
        (
            "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 6 1, 6 2, 5 1))",
            "MULTIPOLYGON (((0 0, 9 0, 9 9, 0 0)), ((5 1, 6 1, 6 2, 5 1)))",
        ),
        (node("POLYGON", "0 0, 4 0, 4 4, 0 4"), "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))"),
        (node("CIRCULARSTRING", "0 0, 1 1, 2 0"), "LINESTRING (0 0, 1 1, 2 0)"),
        (b"one fault", b"another fault"),
    ],
)
def test_edits(before, after):
    assert changed([before], [after]).all()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("POINT (0 0)", "POINT (-0 -1e-12)"),
        ("POINT EMPTY", None),
        ("POINT (1 2)", "POINT Z (1 2 0)"),
        ("POINT ZM (1 2 3 4)", "POINT Z (1 2 3)"),
        ("POINT M (1 2 4)", "POINT (1 2)"),
        ("POINT Z (1 2 3.00004)", "POINT Z (1 2 3)"),
        ("LINESTRING (0 0, 5 NaN, 9 9)", node("LINESTRING", "9 9, 5 -nan, 0 0")),
        ("LINESTRING (0 0, 1 1)", node("COMPOUNDCURVE", node("LINESTRING", "0 0, 1 1"))),
        (
            node("CIRCULARSTRING", "0 0, 1.00000004 1, 3 0"),
            node("MULTICURVE", node("CIRCULARSTRING", "3 0, 1 1, 0 0")),
        ),
    ],
)
def test_re_exports(before, after):
    assert not changed([before], [after], "EPSG:4326").any()


def test_direction_can_be_made_to_count_for_lines_alone():
    shapes = SHAPES[np.arange(700) % 7 < 6]
    differs = changed(shapes, shapely.reverse(shapes), directed=True)
    assert (differs == (shapely.get_dimensions(shapes) == 1)).all()


def test_squares_of_a_grid_all_differ():
    x, y = np.mgrid[:300, :300].reshape(2, -1)
    got = measure(shapely.to_wkb(shapely.box(x, y, x + 1, y + 1))).columns
    assert [len(np.unique(got[name])) for name in ("shape_a", "shape_b", "exact")] == [90_000] * 3


@pytest.mark.parametrize("size", [1, 15, 16, 21, 93])
def test_every_bit_counts_in_the_exact_hash(size):
    flipped = np.packbits(np.eye(8 * size + 1, 8 * size, dtype=bool), axis=1)
    exact = measure([row.tobytes() for row in flipped]).columns["exact"]
    assert len(set(exact)) == 8 * size + 1
