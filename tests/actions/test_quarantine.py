"""The split into clean and quarantined rows, read back with GeoPandas and PostGIS."""

import json
import struct
from collections import Counter
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import ge_spatial as gs
from tests.postgres import PASSWORD, sql
from tests.support import Layer, bow_tie, cli, codes, parcels

X, Y = 565_000, 5_935_000
OPEN_RING = struct.pack("<BIII8d", 1, 3, 1, 4, X, Y, X + 4, Y, X + 4, Y + 4, X, Y + 4)


def near(wkt):
    return shapely.transform(shapely.from_wkt(wkt), lambda points: points + np.array([X, Y]))


BOW_TIE = near("POLYGON ((0 0, 9 9, 9 0, 0 9, 0 0))")
FAULTS = {
    "null_geometry": None,
    "empty_geometry": shapely.Polygon(),
    "wrong_type": near("LINESTRING (0 0, 5 5)"),
    "irreparable": near("POLYGON ((0 0, 4 4, 8 8, 0 0))"),
    # Joined, the parts cover 175 m²; by odd and even crossings, 150.
    "repair_changed_geometry": near(
        "MULTIPOLYGON (((0 0, 10 0, 10 10, 0 10, 0 0)), ((5 5, 15 5, 15 15, 5 15, 5 5)))"
    ),
    "repaired_but_rejected_by_policy": BOW_TIE,
}


def faulty(count=400):
    frame = parcels(count)
    frame.loc[: len(FAULTS) - 1, "geometry"] = gpd.GeoSeries(list(FAULTS.values()), crs=frame.crs)
    return frame


def read(path):
    return gpd.read_parquet(path) if str(path).endswith("parquet") else gpd.read_file(path)


def check(frame, *options, kind="gpkg"):
    frame.to_parquet("parcels.parquet")
    places = ("--clean", f"clean.{kind}", "--quarantine", f"held.{kind}")
    return cli("check", "parcels.parquet", "--id", "parcel_id", "--format=json", *places, *options)


def splitting(*others, budget=0.02, **arguments):
    arguments = {"clean": "clean.parquet", "quarantine": "held.parquet", **arguments}
    suite = gs.standard_suite(id_column="parcel_id").expectations
    suite += [gs.ExpectQuarantineToBeWithinBudget(max_share=budget)] if budget else []
    return Layer(*suite, actions=[gs.QuarantineAction(**arguments), *others])


@pytest.mark.parametrize("kind", ["gpkg", "parquet"])
def test_each_fault_gets_its_category_and_within_budget_the_run_passes(kind):
    frame = faulty().assign(seen=pd.Timestamp("2020-05-01 12:00", tz="UTC"), floors=3, big=True)
    ran = check(frame, kind=kind)
    assert (ran.status, ran.lines[0]["status"]) == (0, "pass")
    assert ran.lines[0]["quarantine"]["categories"] == dict.fromkeys(FAULTS, 1)
    clean, held = read(f"clean.{kind}"), read(f"held.{kind}")
    assert clean.crs == held.crs == frame.crs
    assert list(held.quarantine_category) == list(FAULTS)
    assert list(shapely.from_wkb(held.quarantine_wkb)) == list(FAULTS.values())
    assert held.geometry.iloc[-1] == BOW_TIE
    assert (held.quarantine_x.iloc[-1], held.quarantine_y.iloc[-1]) == (X + 4.5, Y + 4.5)
    assert set(held.quarantine_run) == {1}
    expected = frame[len(FAULTS) :].reset_index(drop=True)
    assert set(clean.columns) == set(frame.columns)
    assert clean.geometry.geom_equals_exact(expected.geometry, 0).all()
    for name in frame.columns.drop("geometry"):
        assert list(clean[name]) == list(expected[name])
        assert clean[name].dtype.kind == frame[name].dtype.kind


def test_a_repair_is_marked_and_its_original_kept():
    assert check(faulty(), "--policy", "repair").lines[0]["quarantine"]["repaired"] == 1
    clean = read("clean.gpkg")
    [mended] = clean[clean.repaired].itertuples()
    assert mended.geometry.equals(shapely.make_valid(BOW_TIE))
    assert shapely.from_wkb(mended.original_wkb) == BOW_TIE
    assert clean.is_valid.all()
    assert clean.original_wkb.count() == 1


@pytest.mark.parametrize(
    ("shape", "arguments", "category"),
    [
        (BOW_TIE, {"keep_single": True}, "repair_changed_geometry"),
        (BOW_TIE, {"grid_size": 100}, "irreparable"),
        (shapely.Polygon([(X, Y), (X + 9, Y), (X, np.inf), (X, Y + 9)]), {}, "irreparable"),
        (shapely.Point(X, Y), {"geometry_types": ["polygon", "line"]}, "wrong_type"),
    ],
)
def test_what_a_repair_may_not_do(shape, arguments, category):
    frame = parcels()
    frame.loc[0, "geometry"] = shape
    run = splitting(policy="repair", **arguments).deliver(frame)
    assert run.quarantine.categories == {category: 1}


def test_a_layer_of_mixed_shapes_has_no_wrong_type():
    frame = parcels()
    frame.loc[:80, "geometry"] = frame.centroid[:81]
    assert splitting().deliver(frame).quarantine.quarantined == 0


def test_an_unreadable_geometry_is_kept_as_its_bytes():
    frame = pd.DataFrame(parcels().to_wkb())
    frame.loc[5, "geometry"] = OPEN_RING
    splitting(quarantine="held.gpkg").deliver(frame)
    [row] = read("held.gpkg").itertuples()
    assert (row.parcel_id, row.geometry, row.quarantine_wkb) == ("P-0005", None, OPEN_RING)
    assert (row.quarantine_category, row.quarantine_reason) == ("irreparable", "Ring is not closed")


def test_over_budget_the_rows_count_again():
    ran = check(faulty(100))
    assert ran.status == 1
    found = {each["code"]: each for each in ran.lines[0]["findings"]}
    assert {"invalid_geometry", "quarantine_over_budget"} <= set(found)
    assert found["quarantine_over_budget"]["count"] == len(read("held.gpkg")) == 6


def test_a_budget_with_no_action_and_an_action_with_no_budget_excuse_nothing():
    alone = Layer(gs.ExpectGeometryToBeValid(), gs.ExpectQuarantineToBeWithinBudget())
    run = alone.deliver(faulty())
    assert codes(run) == ["invalid_geometry"]
    assert [each.code for each in run.not_evaluated] == ["quarantine_over_budget"]
    assert codes(splitting(budget=None).deliver(faulty())) == ["invalid_geometry"]


@pytest.mark.parametrize("seed", range(6))
def test_the_split_is_a_partition_of_any_delivery(seed):
    random = np.random.default_rng(seed)
    frame = parcels(int(random.integers(20, 300)))
    frame["parcel_id"] = random.choice(frame.parcel_id, len(frame))  # repeats too
    shapes = np.array([*FAULTS.values(), shapely.Point(X, Y)], object)
    hit = random.random(len(frame)) < random.random() / 2
    frame.loc[hit, "geometry"] = gpd.array.from_shapely(random.choice(shapes, hit.sum()))
    splitting(policy=["reject", "repair"][seed % 2]).deliver(frame)
    clean, held = read("clean.parquet"), read("held.parquet")
    arrived = clean.geometry.to_wkb()
    if seed % 2:
        arrived = clean.original_wkb.where(clean.repaired, arrived)

    def rows(part, wkb):
        shapes = (each if isinstance(each, bytes) else None for each in wkb)
        return Counter(zip(part.parcel_id, part.height, shapes, strict=True))

    both = rows(clean, arrived) + rows(held, held.quarantine_wkb)
    assert both == rows(frame, frame.geometry.to_wkb())
    assert (clean.is_valid & ~clean.is_empty & (clean.area > 0)).all()


@pytest.mark.parametrize("kind", ["gpkg", "parquet"])
def test_rows_accumulate_a_retry_adds_none_and_prune_clears_old_ones(kind):
    first = faulty().assign(code=7, seen=pd.Timestamp("2020-05-01 12:00"), tags=[["a"]] * 400)
    second = first.assign(code="seven", new=1.5).rename(columns={"owner": "OWNER"})
    for frame in (first, first, second, second):
        assert check(frame, "--no-docs", kind=kind).status == 0
    held = read(f"held.{kind}")
    assert list(held.quarantine_run) == [2] * 6 + [4] * 6
    assert list(held.code) == ["7"] * 6 + ["seven"] * 6
    assert (held.owner.count(), held.new.count(), held.seen.dtype.kind) == (12, 6, "M")
    assert "Deleted 0" in cli("prune", "--quarantine", f"held.{kind}").out
    assert "Deleted 0" in cli("prune", "other", f"--quarantine=held.{kind}", "--older-than=0").out
    assert "Deleted 12" in cli("prune", "--quarantine", f"held.{kind}", "--older-than", 0).out
    assert check(second, "--no-docs", kind=kind).status == 0
    assert len(read(f"held.{kind}")) == 6


@pytest.mark.parametrize("options", [(), ("--report-only",), ("--read-only",)])
def test_a_refused_delivery_leaves_both_outputs(options):
    check(faulty(), "--no-docs")
    before = [Path(name).read_bytes() for name in ("clean.gpkg", "held.gpkg")]
    assert check(faulty(310), "--no-docs", *options).lines[0]["status"] == "fail"
    assert [Path(name).read_bytes() for name in ("clean.gpkg", "held.gpkg")] == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clean", "parcels.gpkg"], "would change the source"),
        (["--clean", "a.gpkg", "--quarantine", "./a.gpkg"], "each need their own place"),
        (["--quarantine", "other.parquet"], "something else than a quarantine"),
        (["--clean", "a.txt"], "keep every type"),
    ],
)
def test_a_bad_destination_stops_the_run_before_it_is_recorded(options, message):
    parcels().to_file("parcels.gpkg")
    parcels().to_parquet("other.parquet")
    ran = cli("check", "parcels.gpkg", *options)
    assert (ran.status, message in " ".join(ran.err.split())) == (2, True)
    assert cli("history", "parcels").status == 2
    assert len(read("parcels.gpkg")) == len(read("other.parquet")) == 200


def test_from_postgis_to_postgis(postgis_url):
    sql(
        postgis_url,
        f"""CREATE TABLE plots AS SELECT n, n / 4.0::numeric(6, 2) AS share, gen_random_uuid() AS u,
            ST_MakeEnvelope({X} + n * 9, {Y}, {X} + n * 9 + 8, {Y} + 8, 25832) AS g
            FROM generate_series(1, 300) n;
        UPDATE plots SET g = ST_Transform(g, 25833) WHERE n = 1;
        UPDATE plots SET g = 'SRID=25832;{BOW_TIE.wkt}' WHERE n = 2""",
    )
    places = ("--clean", postgis_url, "--quarantine", f"{postgis_url}?table=Held")
    for delivery in "aab":
        ran = cli("check", postgis_url, "--layer=plots", "--id=n", "--delivery", delivery, *places)
        assert ran.status == 0, ran.out
        sql(postgis_url, "CREATE OR REPLACE VIEW shown AS SELECT n FROM plots_clean")
    missing = "SELECT n, share, u, g FROM plots EXCEPT SELECT n, share, u, g FROM plots_clean"
    assert sorted(row[0] for row in sql(postgis_url, missing)) == [1, 2]
    held = """SELECT n, quarantine_category, quarantine_run, ST_SRID(quarantine_wkb::geometry)
        FROM "Held" JOIN plots USING (n, share, u) ORDER BY 3, 1"""
    expected = [(1, "wrong_srid", 25833), (2, "repaired_but_rejected_by_policy", 25832)]
    assert sql(postgis_url, held) == [(n, c, run, s) for run in (2, 3) for n, c, s in expected]
    assert not any(PASSWORD.encode() in f.read_bytes() for f in Path().rglob("*") if f.is_file())
    assert gs.prune_quarantine(places[-1], older_than=0) == 4

    ran = cli("check", postgis_url, "--layer=plots", "--clean", f"{postgis_url}?table=plots")
    assert (ran.status, "was not created for clean rows" in " ".join(ran.err.split())) == (2, True)
    own = ("--layer=plots_clean", "--clean", f"{postgis_url}?table=plots_clean")
    assert cli("check", postgis_url, *own).status == 2


def test_a_merge_keeps_the_last_good_version_of_a_quarantined_feature(postgis_url, monkeypatch):
    monkeypatch.setenv("TARGET", postgis_url)
    layer = splitting(gs.MergeAction(into="${TARGET}", table="plots"), policy="repair")
    frame = parcels()
    layer.deliver(frame)
    broken = frame.copy()
    broken.loc[3, ["geometry", "height"]] = [None, 99]
    broken.loc[7, "geometry"] = bow_tie(frame.geometry[7])
    feed = gs.outputs(layer.result(broken))["merge"]
    assert (feed.changed, feed.withdrawn) == (["P-0007"], [])
    query = """SELECT height, ST_Area(geometry) FROM plots
        WHERE parcel_id IN ('P-0003', 'P-0007') AND valid_to IS NULL ORDER BY parcel_id"""
    assert sql(postgis_url, query) == [(frame.height[3], 1600), (frame.height[7], 800)]
    assert gs.outputs(layer.result(broken))["merge"].changed == []


def test_a_checkpoint_file_and_the_pages():
    faulty().to_parquet("parcels.parquet")
    Path("parcels.yml").write_text(
        json.dumps(
            {
                "source": "parcels.parquet",
                "id": "parcel_id",
                "actions": [{"type": "quarantine", "quarantine": "out/held.gpkg"}],
            }
        )
    )
    ran = cli("run", "parcels.yml", "--format", "json")
    assert (ran.status, len(read("out/held.gpkg"))) == (0, 6)
    page = Path(ran.lines[0]["docs"])
    assert "P-0004" in page.read_text()
    for text in (page.read_text(), page.with_name("index.html").read_text()):
        assert "Repair changed geometry" in text
