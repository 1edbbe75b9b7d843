"""The starter suites and their checkpoint files, copied and run as a user would."""

import shutil
from datetime import date
from pathlib import Path

import great_expectations as gx
import pandas as pd
import shapely
from sqlalchemy import create_engine

import ge_spatial as gs
from ge_spatial.core.bundled import bundled
from tests.expectations.histories import pings, reshaped
from tests.support import codes, parcels


def run(starter, source, frame, **options):
    shutil.copy(bundled("checkpoints") / f"{starter}.yml", ".")
    Path("deliveries").mkdir(exist_ok=True)
    (frame.to_parquet if source.endswith("parquet") else frame.to_file)(f"deliveries/{source}")
    return gs.run(f"{starter}.yml", project=".", no_docs=True, **options).deliveries[0].run


def test_cadastre():
    Path("deliveries").mkdir()
    Path("deliveries/retired.csv").write_text("parcel_id,reason\nP-0000,merged\n")
    assert codes(run("cadastre", "parcels.gpkg", parcels())) == []
    today = reshaped(parcels(198, start=2), [60], lambda shapes: shapes.scale(1.8, 1))
    found = codes(run("cadastre", "parcels.gpkg", today))
    assert sorted(found) == ["feature_reshaped", "polygons_overlap", "unexplained_drops"]


def test_roads():
    x = 565_000 + 100 * pd.RangeIndex(200).to_numpy()
    lines = [shapely.LineString([(east, 5_935_000), (east + 100, 5_935_000)]) for east in x]
    roads = parcels().set_geometry(lines, crs=25832).rename(columns={"parcel_id": "link_id"})
    roads = roads.assign(road_class="street", max_speed=50)
    assert codes(run("roads", "roads.gpkg", roads)) == []
    roads.loc[:29, "max_speed"] = -1
    assert codes(run("roads", "roads.gpkg", roads)) == ["fill_rate_fell"]


def test_points_of_interest():
    places = pings(200, 0).assign(place_id=range(200), status="open")
    assert codes(run("points_of_interest", "places.geojson", places)) == []
    places.loc[0, "status"] = "closed"
    assert codes(run("points_of_interest", "places.geojson", places)) == ["should_be_filtered"]


def test_feed():
    first = run("feed", "trips.parquet", pings(200, 0), published_at="2020-01-01")
    second = run("feed", "trips.parquet", pings(200, 1), published_at=date.today().isoformat())
    assert (codes(first), codes(second), second.changes) == (["delivery_late"], [], None)


def test_the_incoming_slice_of_an_append_only_table():
    days = [
        pings(100 if day == 6 else 300, day).assign(day=date(2026, 3, day)) for day in range(1, 7)
    ]
    table = pd.concat(days).to_wkb()
    with create_engine("sqlite:///trips.db").begin() as connection:
        table.to_sql("trips", connection, index=False)
    context = gx.get_context(mode="ephemeral")
    gs.install(context)
    asset = context.data_sources.add_sqlite("db", connection_string="sqlite:///trips.db")
    daily = asset.add_table_asset("trips").add_batch_definition_daily("daily", column="day")
    suite = context.suites.add(gs.starter_suite("feed", crs="EPSG:4326"))
    validation = context.validation_definitions.add(
        gx.ValidationDefinition(name="daily", data=daily, suite=suite)
    )
    results = (
        validation.run(batch_parameters={"year": 2026, "month": 3, "day": day})
        for day in range(1, 7)
    )
    runs = [gs.runs(result)[0] for result in results]
    assert [codes(each) for each in runs] == [[]] * 5 + [["rows_missing"]]
    assert [each.profile.rows for each in runs] == [300] * 5 + [100]
