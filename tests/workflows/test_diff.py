import subprocess
import sys

import geopandas as gpd
import pandas as pd
import pytest
import shapely

from ge_spatial.core.urls import normalise_database_url
from ge_spatial.workflows.diff import diff
from tests.formats import layer, write
from tests.support import cli, parcels

COUNTS = {"retained": 17, "added": 2, "dropped": 3, "moved": 1, "changed": 3}


def reissued():
    """Parcels 0 to 2 go, 20 and 21 come, 5 moves, 6 is trimmed all round, and 7 is sold."""
    frame = parcels(22)
    frame.loc[5, "geometry"] = frame.translate(3, 4)[5]
    frame.loc[6, "geometry"] = frame.geometry[6].buffer(-1, join_style="mitre")
    frame.loc[7, ["owner", "height"]] = "a buyer", 99.0
    return frame[:2:-1].reset_index(drop=True)


@pytest.fixture
def pair(tmp_path):
    return write(parcels(20), tmp_path, "shp", "old"), write(reissued(), tmp_path, "gpkg", "new")


def test_json_holds_the_counts_and_both_profiles(pair, tmp_path):
    (tmp_path / "retired.csv").write_text("parcel_id,reason\nP-0001,merged\n")
    ran = cli(
        "diff", *pair, "--id", "parcel_id", "--retirements", "retired.csv", "--format", "json"
    )
    (result,) = ran.lines
    assert ran.status == 0
    assert result["changes"] == {"matched_by": "id", **COUNTS, "retired": 1, "unexplained": 2}
    assert result["ids"]["unexplained"] == ["P-0000", "P-0002"]
    assert [result[side]["profile"]["rows"] for side in ("old", "new")] == [20, 19]
    assert not (tmp_path / "gx").exists()


def test_the_summary_names_features_fields_and_the_crs(pair, tmp_path):
    other = reissued().drop(columns="height").assign(zone="a").to_crs(4326)
    ran = cli("diff", pair[0], write(other, tmp_path, "parquet"), "--id", "parcel_id")
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert ran.status == 0
    assert len(lines) < 20
    assert {
        "dropped 3 P-0000, P-0001, P-0002",
        "moved 1 P-0005",
        "Fields added: zone",
        "Fields removed: height",
        "The CRS changed from EPSG:25832 to EPSG:4326.",
    } <= {*lines}


def test_no_change_is_said_in_words(pair):
    ran = cli("diff", pair[0], pair[0])
    assert "No feature was added, dropped or changed." in ran.out
    assert "--id: parcel_id" in ran.out


@pytest.mark.parametrize("kind", ["gpkg", "geojson"])
def test_a_removed_field_hides_no_other_edit(tmp_path, kind):
    new = write(reissued().drop(columns="height"), tmp_path, kind)
    assert sorted(diff(parcels(20), new, id="parcel_id").ids()["changed"]) == [
        *("P-0005", "P-0006", "P-0007")
    ]


def test_ignored_fields_and_composite_ids(pair):
    assert diff(*pair, id="parcel_id", ignore=["OWNER", "height"]).changes.counts.changed == 2
    assert diff(*pair, id=["parcel_id", "owner"]).changes.counts.dropped == 4


@pytest.mark.parametrize("suffix", ["gpkg", "parquet", "geojson"])
def test_the_output_holds_each_change_with_its_shape(pair, tmp_path, suffix):
    path = tmp_path / f"changes.{suffix}"
    assert cli("diff", *pair, "--id", "parcel_id", "--output", path).status == 0
    found = (gpd.read_parquet if suffix == "parquet" else gpd.read_file)(path)
    found = found.set_index("feature_id").sort_index()
    assert list(found["change"]) == [*["dropped"] * 3, "moved", *["changed"] * 2, *["added"] * 2]
    expected = pd.concat([parcels(3), reissued()]).set_index("parcel_id").loc[found.index]
    assert found.crs == expected.crs
    assert found.geom_equals(expected).all()
    assert list(found["owner"]) == list(expected["owner"])
    assert found["edited_fields"].dropna().to_dict() == {"P-0007": "owner, height"}
    assert found["distance"]["P-0005"] == pytest.approx(5, abs=0.01)


def test_the_output_bridges_two_crs_and_two_schemas(tmp_path):
    old = layer(["POINT (9 0)", "POINT (9 1)"], n=[1, 2], change=[5, 6], gone=[[1], [2]])
    new = old[1:].to_crs(25832).assign(change="six").drop(columns="gone")
    diff(old, new, id="n", output=tmp_path / "a.gpkg")
    found = gpd.read_file(tmp_path / "a.gpkg")
    assert list(found["change"]) == ["dropped", "changed"]
    assert list(found["change_"]) == ["5", "six"]
    assert found.geometry[0].distance(shapely.Point(500_000, 0)) < 0.01


def test_an_output_with_no_changes_replaces_the_last_one(pair, tmp_path):
    for new, rows in zip(pair[::-1], (8, 0), strict=True):
        diff(pair[0], new, id="parcel_id", output=tmp_path / "a.gpkg")
        assert len(gpd.read_file(tmp_path / "a.gpkg")) == rows


def test_layers_are_named_together_or_apart(pair, tmp_path):
    both = write(parcels(20), tmp_path, "gpkg", "new", layer="before")
    for arguments in (
        (both, both, "--old-layer", "before", "--new-layer", "new"),
        (pair[0], both, "--layer", "new", "--column", "geom"),
    ):
        (result,) = cli("diff", *arguments, "--id", "parcel_id", "--format", "json").lines
        assert result["changes"].items() >= COUNTS.items()


def test_a_table_is_compared_with_a_file(pair, postgis_url, tmp_path):
    import sqlalchemy

    engine = sqlalchemy.create_engine(normalise_database_url(postgis_url))
    parcels(20).to_postgis("parcels", engine)
    engine.dispose()
    same = diff(postgis_url, pair[0], layer="parcels").changes.counts
    assert (same.retained, same.changed) == (20, 0)
    diff(postgis_url, pair[1], old_layer="parcels", id="parcel_id", output=tmp_path / "a.gpkg")
    assert gpd.read_file(tmp_path / "a.gpkg").area.sum() == pytest.approx(7 * 40**2 + 38**2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["old.shp", "absent.gpkg"], "absent.gpkg does not exist"),
        (["old.shp", "new.gpkg", "--id", "parcel"], "old.shp: The id column 'parcel'"),
        (["old.shp", "new.gpkg", "--ignore", "ownr"], "Did you mean 'owner'"),
        (["old.shp", "old.shp", "--layer", "roads"], "no layer 'roads'"),
        (["old.shp", "new.gpkg", "--old-layer", "roads"], "no layer 'roads'"),
        (["old.shp", "new.gpkg", "--column", "outline"], "'outline' was not found"),
        (["old.shp", "new.gpkg", "--crs", "EPSG:1"], "not one that PROJ knows"),
        (["old.shp", "new.gpkg", "--retirements", "a.csv"], "name the id column"),
        (["old.shp", "new.gpkg", "--output", "./new.gpkg"], "would change the source"),
    ],
)
def test_bad_input_exits_2_with_its_cause(pair, arguments, message):
    ran = cli("diff", *arguments)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


def test_the_command_loads_no_gx(pair):
    script = (
        "import sys; from ge_spatial.cli import app; app(standalone_mode=False);"
        "assert 'great_expectations' not in sys.modules"
    )
    ran = subprocess.run([sys.executable, "-c", script, "diff", *pair], capture_output=True)
    assert (ran.returncode, b"retained" in ran.stdout) == (0, True), ran.stderr
