"""Commission and omission."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from scipy.stats import binomtest

import ge_spatial as gs
from tests.expectations.histories import History, pings, reshaped, told
from tests.support import parcels

FIRST_ROW = [565_000, 5_935_000, 567_500, 5_935_045]
"""Holds parcels 0 to 49."""


def omission(run):
    return run.checks[0].facts["omission"]


def test_a_repeated_shape_is_found_however_it_is_written():
    layer = History(gs.ExpectGeometryToBeUnique(id_column="parcel_id"))
    run = layer.would(reshaped(parcels(), [9], lambda _: parcels().geometry[2].reverse()))
    assert (told(run), run.findings[0].ids) == ([("duplicate_geometry", "warn", 1)], ["P-0009"])
    assert told(layer.would(reshaped(parcels(), [1, 2], lambda _: None))) == []


def test_rows_that_should_have_been_filtered():
    layer = History(gs.ExpectRowsToBeFilteredOut(condition="owner = 'owner 96'"))
    assert told(layer.would(parcels())) == [("should_be_filtered", "warn", 2)]
    assert told(layer.would(parcels(96))) == []


def test_features_outside_the_extent():
    layer = History(gs.ExpectFeaturesToBeInExtent(extent=FIRST_ROW))
    assert told(layer.would(parcels(50))) == []
    assert told(layer.would(parcels(57))) == [("outside_extent", "warn", 7)]


def test_an_extent_astride_the_antimeridian():
    islands = gpd.GeoDataFrame(geometry=shapely.points([179.5, -179.5, 10], -17), crs=4326)
    run = History(gs.ExpectFeaturesToBeInExtent(extent=[177, -20, -178, -15])).would(islands)
    assert run.findings[0].ids == ["row 3"]


@pytest.mark.parametrize("extent", [[1, 2, 3], [0, 5, 1, 4], ["west", 1, 2, 3]])
def test_a_malformed_extent_is_refused(extent):
    with pytest.raises(gs.CheckError, match="west, south, east, north"):
        gs.ExpectFeaturesToBeInExtent(extent=extent)


def test_a_register_of_ids(tmp_path):
    path = tmp_path / "register.csv"
    parcels()[["parcel_id"]].to_csv(path, index=False)
    layer = History(gs.ExpectRegisterIdsToBePresent(id_column="parcel_id", register_ids=path))
    assert told(layer.would(parcels(210))) == []
    run = layer.would(parcels(198))
    assert (run.findings[0].ids, omission(run)["rate"]) == (["P-0198", "P-0199"], 0.01)
    assert omission(run)["reference kind"] == "register of ids"
    path.write_text("parcel_id\n")
    assert gs.status(layer.result(parcels())) == "fail"


def test_a_count_is_clipped_to_the_extent_and_repeats_do_not_make_it_up():
    layer = History(
        gs.ExpectRegisterCountToBeReached(id_column="parcel_id", count=50, extent=FIRST_ROW)
    )
    assert told(layer.would(parcels())) == []
    run = layer.would(pd.concat([parcels(200, start=4), parcels(4, start=4)]))
    assert told(run) == [("register_shortfall", "warn", 4)]
    assert "565000 5935000" in omission(run)["extent"]


@pytest.mark.parametrize("register_id", [None, "ref"])
def test_a_register_of_features_in_another_crs_is_clipped_to_the_extent(tmp_path, register_id):
    parcels().rename(columns={"parcel_id": "ref"}).to_crs(4326).to_file(tmp_path / "register.gpkg")
    rule = gs.ExpectRegisterFeaturesToBePresent(
        id_column="parcel_id",
        features=tmp_path / "register.gpkg",
        register_id=register_id,
        extent=FIRST_ROW,
        max_distance=60,  # the neighbours are in reach, and must not stand in
    )
    run = History(rule).would(parcels().drop([3, 20, 150]))
    assert (omission(run)["expected"], omission(run)["missing"]) == (50, 2)
    named = ["P-0003", "P-0020"] if register_id else ["register row 4", "register row 21"]
    assert run.findings[0].ids == named


def test_a_ground_truth_sample_gives_a_rate_with_its_interval():
    places = pings(400, 1, spread=0.3)
    surveyed = places[:100].to_crs(25832).translate(4, 4)
    layer = History(gs.ExpectGroundTruthToBePresent(features=surveyed, max_rate=0.05))
    assert told(layer.would(places[5:])) == []
    run = layer.would(places[8:])
    interval = binomtest(8, 100).proportion_ci(method="wilson")
    assert told(run) == [("register_shortfall", "warn", 8)]
    assert omission(run)["95% interval"] == pytest.approx(list(interval), abs=1e-6)
    assert layer.would(places[:0]).status == "fail"
