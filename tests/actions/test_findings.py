import geopandas as gpd

from tests.support import bow_tie, cli, parcels


def test_every_failing_feature_is_written_with_its_shape():
    before, after = parcels(1000), parcels(700)
    after.loc[:249, "geometry"] = [bow_tie(shape) for shape in after.geometry[:250]]
    after.loc[300:599, "owner"] = None
    before.to_parquet("before.parquet")
    after.to_parquet("after.parquet")
    options = ("--name", "parcels", "--id", "parcel_id", "--no-docs", "--findings", "found.gpkg")
    assert cli("check", "before.parquet", *options).status == 0
    assert gpd.read_file("found.gpkg").empty
    assert cli("check", "after.parquet", *options).status == 1

    found = gpd.read_file("found.gpkg")
    assert found.crs == before.crs
    expected = {
        "invalid_geometry": after[:250],
        "fill_rate_fell": after[300:600],
        "mass_withdrawal": before[700:].set_geometry(before[700:].centroid),
    }
    for code, frame in expected.items():
        rows = found[found["code"] == code]
        assert list(rows["id"]) == list(frame["parcel_id"])
        assert rows.geometry.geom_equals_exact(frame.geometry, 1e-6, align=False).all()
