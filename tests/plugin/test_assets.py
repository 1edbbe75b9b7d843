"""Each kind of GX asset, through a real checkpoint."""

import datetime as dt
import sqlite3
from pathlib import Path

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
import pytest
from great_expectations.expectations.row_conditions import Column

import ge_spatial as gs
from tests.postgres import PASSWORD, sql
from tests.support import bow_tie, parcels


@pytest.fixture
def context():
    return installed(gx.get_context(mode="ephemeral"))


def installed(context):
    context.variables.progress_bars = {"globally": False}
    gs.install(context)
    return context


def checkpoint(context, data, *expectations, actions=()):
    name = f"c{len(context.suites.all())}"
    suite = context.suites.add(gx.ExpectationSuite(name, list(expectations)))
    validation = gx.ValidationDefinition(name=name, data=data, suite=suite)
    validations = [context.validation_definitions.add(validation)]
    return context.checkpoints.add(
        gx.Checkpoint(name=name, validation_definitions=validations, actions=list(actions))
    )


def run(context, data, *expectations, **parameters):
    result = checkpoint(context, data, *expectations).run(batch_parameters=parameters or None)
    assert gs.runs(result), result.describe()
    return gs.runs(result)[0]


def drops(**arguments):
    return gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", layer_name="parcels", **arguments)


@pytest.fixture
def warehouse(postgis_url, context):
    sql(
        postgis_url,
        """CREATE SCHEMA land;
        CREATE TABLE land."Plots" AS SELECT i AS "Plot_No",
          (ARRAY['50% a:b\\c', 'O''Neil'])[1 + i % 2] AS zone, date '2024-01-01' + i AS surveyed,
          ST_MakeEnvelope(565000 + i, 5935000, 565001 + i, 5935001, 25832) AS geom
        FROM generate_series(0, 59) i""",
    )
    url = postgis_url.replace("postgresql:", "postgresql+psycopg:")
    source = context.data_sources.add_postgres("warehouse", connection_string=url)
    yield source
    source.get_engine().dispose()


def test_a_postgis_table_beside_a_stock_expectation(context, warehouse, postgis_url):
    asset = warehouse.add_table_asset("plots", table_name='"Plots"', schema_name="land")
    weekly = checkpoint(
        context,
        asset.add_batch_definition_whole_table("all"),
        gs.ExpectDropRateResidueToBeLow(column="geom", id_column="Plot_No"),
        gxe.ExpectColumnValuesToNotBeNull(column="zone"),
    )
    first = weekly.run()
    assert (gs.status(first), gs.runs(first)[0].profile.crs) == ("pass", "EPSG:25832")
    sql(postgis_url, 'DELETE FROM land."Plots" WHERE "Plot_No" >= 40')
    [second] = gs.runs(weekly.run())
    assert (second.diagnosis.code, second.changes.dropped) == ("mass_withdrawal", 20)


def test_postgis_partitions_conditions_and_queries(context, warehouse):
    query = warehouse.add_query_asset(
        "low", query="""SELECT * FROM land."Plots" WHERE "Plot_No" < 41 AND zone LIKE '50%' """
    )
    whole = query.add_batch_definition_whole_table("all")
    assert run(context, whole, gs.ExpectGeometryToBeValid()).profile.rows == 21
    table = warehouse.add_table_asset("plots", table_name='"Plots"', schema_name="land")
    monthly = table.add_batch_definition_monthly("monthly", column="surveyed")
    for condition, rows in [
        (None, 29),
        (Column("zone") == "50% a:b\\c", 14),
        (Column("zone") == "O'Neil", 15),
        (Column("surveyed") > dt.date(2024, 2, 26), 3),
    ]:
        valid = gs.ExpectGeometryToBeValid(row_condition=condition, feed=True)
        assert run(context, monthly, valid, year=2024, month=2).profile.rows == rows


def test_the_datasource_s_connect_arguments_are_used(context, warehouse, postgis_url):
    url = postgis_url.replace("postgresql:", "postgresql+psycopg:").replace(f":{PASSWORD}", "")
    arguments = {"password": PASSWORD, "options": "-c search_path=land,public"}
    source = context.data_sources.add_postgres(
        "other", connection_string=url, kwargs={"connect_args": arguments}
    )
    asset = source.add_query_asset("plots", query='SELECT geom FROM "Plots"')
    whole = asset.add_batch_definition_whole_table("all")
    assert run(context, whole, gs.ExpectGeometryToBeValid()).profile.rows == 60


def test_every_kind_of_asset_gives_the_same_features(context, tmp_path):
    frame = parcels(30).to_crs(4326).assign(listed=True, seen=pd.Timestamp("2024-03-01 12:00"))
    frame.geometry = [None, *frame.geometry[1:-1], bow_tie(frame.geometry[29])]
    frame.to_file("parcels.gpkg")
    frame.to_parquet("geo.parquet")
    frame.to_parquet("native.parquet", geometry_encoding="geoarrow")
    pd.DataFrame(frame.to_wkb()).to_parquet("plain.parquet")
    frame.to_wkt(rounding_precision=-1).to_csv("wkt.csv")
    frame.to_wkb(hex=True).to_csv("hex.csv", index=False)
    files = context.data_sources.add_pandas("files")
    package = context.data_sources.add_sqlite("gpkg", connection_string="sqlite:///parcels.gpkg")
    query = "SELECT parcel_id, owner, height, listed, seen, geom FROM parcels"
    labelled = [
        gs.add_layer(context, "parcels.gpkg"),
        package.add_table_asset("parcels").add_batch_definition_whole_table("all"),
        package.add_query_asset("some", query).add_batch_definition_whole_table("all"),
    ]
    assets = [files.add_parquet_asset(n, f"{n}.parquet") for n in ("geo", "native", "plain")]
    assets += [files.add_csv_asset(name, f"{name}.csv") for name in ("wkt", "hex")]
    frames = [asset.add_batch_definition_whole_dataframe("all") for asset in assets]
    held = files.add_dataframe_asset("held").add_batch_definition_whole_dataframe("all")
    first = run(context, held, drops(), dataframe=frame)
    assert (first.profile.null_geometries, first.profile.invalid_geometries) == (1, 1)
    for place, data in enumerate([*labelled, *frames]):
        with gs.run_options(read_only=True):
            found = run(context, data, drops())
        assert (found.changes.retained, found.changes.changed) == (30, 0), data.data_asset.name
        assert found.profile.crs == ("EPSG:4326" if place < 5 else None)
        assert list(found.profile.fields) == list(first.profile.fields)


def test_coordinate_columns_in_csv_and_sqlite(context):
    Path("sites.csv").write_text("name,lon,lat\nAsh,9.5,53\nElm,,\n")
    database = sqlite3.connect("sites.db")
    database.executescript(
        "CREATE TABLE sites (name, lon, lat);"
        "INSERT INTO sites VALUES ('Ash', 9.5, 53), (7, NULL, NULL)"
    )
    database.close()
    text = context.data_sources.add_pandas("files").add_csv_asset("sites", "sites.csv")
    table = context.data_sources.add_sqlite("db", connection_string="sqlite:///sites.db")
    for data in (
        text.add_batch_definition_whole_dataframe("all"),
        table.add_table_asset("sites").add_batch_definition_whole_table("all"),
    ):
        found = run(context, data, gs.ExpectGeometryToBeValid()).profile
        assert (found.bounds, found.null_geometries) == ((9.5, 53, 9.5, 53), 1)
        assert (found.crs, found.fields["name"].filled) == ("EPSG:4326", 2)


def test_a_layer_takes_conditions_and_stock_expectations(context):
    parcels(40).to_file("parcels.gpkg")
    tall = gs.ExpectGeometryToBeValid(row_condition=Column("height") > 20)
    stock = gxe.ExpectColumnValuesToBeBetween(column="height", max_value=20)
    result = checkpoint(context, gs.add_layer(context, "parcels.gpkg"), tall, stock).run()
    expected = int((parcels(40).height > 20).sum())
    [validation] = result.run_results.values()
    assert gs.runs(result)[0].profile.rows == expected
    assert [each.result["unexpected_count"] for each in validation.results if not each.success] == [
        expected
    ]


@pytest.mark.parametrize("name", ["../../Flurstücke / Süd", "x" * 300])
def test_a_layer_may_have_any_name(tmp_path, name):
    context = installed(gx.get_context(mode="file", project_root_dir=tmp_path / "project"))
    parcels(5).to_file("parcels.gpkg")
    data = gs.add_layer(context, "parcels.gpkg", name=name)
    assert run(context, data, gs.ExpectGeometryToBeValid()).name == name
    assert len(list(tmp_path.glob("project/gx/uncommitted/validations/*/*/*/*.json"))) == 1


def test_a_saved_layer_is_found_again_and_no_password_is_saved(postgis_url, tmp_path, monkeypatch):
    sql(postgis_url, "CREATE TABLE sites AS SELECT 'SRID=4326;POINT(9 53)'::geometry AS geom")
    monkeypatch.setenv("GIS_URL", postgis_url)
    context = installed(gx.get_context(mode="file", project_root_dir=tmp_path))
    for name, url in {"named": "${GIS_URL}", "typed": postgis_url}.items():
        data = gs.add_layer(context, url, layer="sites", name=name)
        docs = [gx.checkpoint.UpdateDataDocsAction(name="docs")]
        assert checkpoint(context, data, gs.ExpectGeometryToBeValid(), actions=docs).run().success
    reopened = gx.get_context(mode="file", project_root_dir=tmp_path)
    assert gs.runs(reopened.checkpoints.get("c0").run())[0].profile.rows == 1
    [unsaved] = reopened.checkpoints.get("c1").run().run_results.values()
    assert "was not saved" in str(unsaved.results[0].exception_info)
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in content for content in written)
