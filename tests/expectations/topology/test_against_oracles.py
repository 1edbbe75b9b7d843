"""The same questions put to PostGIS on real layers, and to plain shapely on random ones."""

from functools import cache

import geopandas as gpd
import numpy as np
import psycopg
import pytest
import shapely

import ge_spatial as gs
from ge_spatial.core.crs import Crs
from ge_spatial.core.topology.overlaps import find_overlaps
from tests.postgres import sql
from tests.shared_data import needs_shared_data, unpack_history
from tests.topology_support import frame, judge

pytestmark = pytest.mark.filterwarnings("ignore:Non closed ring")

OVERLAPS = """
SELECT DISTINCT a.n FROM ours a JOIN ours b ON a.n <> b.n AND a.g && b.g
WHERE ST_Area(ST_Intersection(a.g, b.g)) > 0 ORDER BY 1
"""
GAPS = """
WITH whole AS (SELECT ST_Union(g) AS g FROM ours),
bare AS (SELECT (ST_Dump(ST_Difference(ST_Expand(g, 1), g))).geom AS g FROM whole)
SELECT ST_Area(g) FROM bare ORDER BY ST_Area(ST_Envelope(g)) DESC OFFSET 1
"""
DANGLES = """
WITH parts AS (SELECT row_number() OVER () AS part, n, d.geom AS g FROM ours, ST_Dump(g) d)
SELECT n FROM parts a, unnest(ARRAY[ST_StartPoint(g), ST_EndPoint(g)]) AS e
WHERE NOT ST_IsClosed(g) AND NOT EXISTS (
    SELECT FROM parts b WHERE b.part <> a.part AND b.g && ST_Expand(e, 0.1)
    AND ST_DWithin(ST_Segmentize(b.g, 0.001)::geography, e::geography, %s)
) ORDER BY 1
"""
UNRELATED = "SELECT n FROM ours a WHERE NOT EXISTS (SELECT FROM theirs b WHERE {}) ORDER BY 1"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The first, middle and last versions of a layer, with their valid features only."""

    def versions(name):
        files, _ = unpack_history(name, tmp_path_factory.mktemp(name))
        layers = [
            gpd.read_file(files[i], columns=[], on_invalid="ignore")
            for i in (0, len(files) // 2, -1)
        ]
        return [layer[layer.is_valid & ~layer.is_empty].reset_index(drop=True) for layer in layers]

    return cache(versions)


def load(url, **layers):
    with psycopg.connect(url) as connection:
        for name, layer in layers.items():
            connection.execute(
                f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} (n int, g geometry)"
            )
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in enumerate(shapely.to_wkb(layer.geometry.values, True, 2)):
                    copy.write_row(row)
            connection.execute(f"CREATE INDEX ON {name} USING gist (g)")


def rows(url, query, *parameters):
    return [row for (row,) in sql(url, query, parameters or None)]


@needs_shared_data
@pytest.mark.parametrize("version", range(3))
def test_overlaps_and_gaps_of_airspace(postgis_url, history, version):
    layer = history("vatspy_boundaries")[version]
    load(postgis_url, ours=layer)
    expected = rows(postgis_url, OVERLAPS)
    assert expected
    assert judge(gs.ExpectPolygonsToNotOverlap(tolerance=0), layer).rows == expected
    flat = layer.set_crs(None, allow_override=True)  # PostGIS knows no antimeridian
    gaps = shapely.area(judge(gs.ExpectCoverageToHaveNoGaps(tolerance=0), flat).shapes)
    areas = np.array(rows(postgis_url, GAPS))
    assert sorted(gaps[gaps > 1e-12]) == pytest.approx(sorted(areas[areas > 1e-12]), abs=1e-10)


@needs_shared_data
@pytest.mark.parametrize("version", range(3))
def test_ends_and_crossings_of_geological_faults(postgis_url, history, version):
    layer = history("caribbean_faults")[version]
    load(postgis_url, ours=layer)
    for metres in (0.001, 500):
        found = judge(gs.ExpectLinesToHaveNoDangles(tolerance=metres), layer)
        assert found.rows == rows(postgis_url, DANGLES, metres)
    crossing = rows(postgis_url, "SELECT n FROM ours WHERE NOT ST_IsSimple(g) ORDER BY 1")
    assert judge(gs.ExpectLinesToNotCrossThemselves(), layer).rows == crossing


@needs_shared_data
def test_relations_between_real_layers(postgis_url, history):
    faults, airspace = history("caribbean_faults")[-1], history("vatspy_boundaries")[-1][::3]
    load(postgis_url, ours=faults, theirs=airspace)
    for rule, condition in [
        (gs.ExpectGeometryToBeWithin(other=airspace), "ST_Within(a.g, b.g)"),
        (gs.ExpectGeometryToIntersect(other=airspace), "ST_Intersects(a.g, b.g)"),
        (
            gs.ExpectGeometryToBeWithin(other=airspace, centroid=True),
            "ST_Within(ST_Centroid(a.g), b.g)",
        ),
    ]:
        expected = rows(postgis_url, UNRELATED.format(condition))
        assert 0 < len(expected) < len(faults)
        assert judge(rule, faults).rows == expected

    stands = history("boston_bike_parking")
    load(postgis_url, ours=stands[-1][::5], theirs=stands[0][::9])
    near = "b.g && ST_Expand(a.g, 0.005) AND ST_DWithin(a.g::geography, b.g::geography, 150)"
    found = judge(
        gs.ExpectGeometryToBeNear(other=stands[0][::9], max_distance=150), stands[-1][::5]
    )
    assert found.rows == rows(postgis_url, UNRELATED.format(near))


def blobs(random, count, field=60):
    """Concave shapes with holes and parts, on whole numbers so that edges often coincide."""
    corners = random.integers(0, field, (count, 1, 1, 2)) + random.integers(0, 9, (count, 4, 3, 2))
    triangles = shapely.make_valid(
        shapely.polygons(corners), method="structure", keep_collapsed=False
    )
    shapes = shapely.difference(shapely.union_all(triangles[:, 1:], axis=1), triangles[:, 0])
    return shapes[shapely.area(shapes) > 0.01]


def plain(shapes):
    return frame(shapes, 4326).set_crs(None, allow_override=True)


@pytest.mark.parametrize("seed", range(8))
def test_random_polygons(seed):
    shapes = blobs(np.random.default_rng(seed), 90)
    shared = shapely.area(shapely.intersection(shapes[:, None].copy(), shapes))
    np.fill_diagonal(shared, 0)
    expected = np.flatnonzero((shared > 1e-9).any(axis=1)).tolist()
    assert judge(gs.ExpectPolygonsToNotOverlap(), plain(shapes)).rows == expected

    covered = shapely.union_all(shapely.buffer(shapes, 1e-9, join_style="mitre"))
    bare = np.sort(shapely.area(shapely.get_parts(shapely.box(-9, -9, 99, 99) - covered)))[:-1]
    gaps = judge(gs.ExpectCoverageToHaveNoGaps(), plain(shapes)).shapes
    assert sorted(shapely.area(gaps)) == pytest.approx(bare[bare > 1e-9], abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_random_points_in_polygons(seed):
    random = np.random.default_rng(seed)
    shapes = shapely.segmentize(blobs(random, 30, 30), 0.05 if seed % 2 else 99)
    points = shapely.points(random.integers(0, 80, (3000, 2)) / 2)
    for rule, predicate, faulty in [
        (gs.ExpectGeometryToBeWithin, shapely.within, False),
        (gs.ExpectGeometryToIntersect, shapely.intersects, False),
        (gs.ExpectGeometryToBeDisjointFrom, shapely.intersects, True),
    ]:
        expected = np.flatnonzero(predicate(points[:, None], shapes).any(axis=1) == faulty)
        assert judge(rule(other=plain(shapes)), plain(points)).rows == expected.tolist()


def test_a_stack_of_shapes_makes_few_pairs():
    stack = shapely.box(np.linspace(0, 1, 1000).round(2), 0, 10, 10)
    found = find_overlaps(stack, Crs.of(None), 1e-3)
    assert found.polygon.tolist() == list(range(1000))


def test_a_real_overlap_is_found_among_many_slight_ones():
    x = np.arange(300) * 10.0
    plots = shapely.box(x, -0.009, x + 10, 10)
    plots[250] = shapely.box(2500, -1, 2510, 10)
    layer = frame([shapely.box(0, -8, 3000, 0), *plots])
    assert judge(gs.ExpectPolygonsToNotOverlap(tolerance=0.01), layer).rows == [0, 251]
