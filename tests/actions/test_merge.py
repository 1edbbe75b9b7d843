import datetime as dt
import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import psycopg
import pytest
import shapely

import ge_spatial as gs
from ge_spatial.plugin.results import inspections
from tests.postgres import PASSWORD, ogr2ogr, sql
from tests.support import Layer, cli, parcels

NOTHING = {"added": [], "changed": [], "revived": [], "withdrawn": []}


class Merging(Layer):
    """A checkpoint whose rule is only that ids are unique, so the merge's own guards are tested."""

    def __init__(self, url, *expectations, **action):
        self.url = url
        self.action = gs.MergeAction(into="${GIS_URL}", table="plots", **action)
        rules = expectations or [gs.ExpectIdsToBeUnique(id_column="parcel_id")]
        super().__init__(*rules, actions=[self.action])

    def merge(self, frame, **options):
        result = self.result(frame, **options)
        assert "merge" in gs.outputs(result), outcome(result).message
        return gs.outputs(result)["merge"]

    def message(self, frame, *, ok=False, **options):
        """Why nothing was merged."""
        before = self.versions()
        done = outcome(self.result(frame, **options))
        assert (done.ok, self.versions()) == (ok, before), done.message
        return done.message

    def versions(self):
        """PostgreSQL gives a row a new place and transaction each time that it is written."""
        exists = sql(self.url, "SELECT to_regclass('plots')") != [(None,)]
        return exists and set(sql(self.url, "SELECT ctid::text, xmin::text FROM plots"))

    def assert_holds(self, frame):
        names = [name for name in frame if name != "geometry"]
        listing = ", ".join(f'"{name}"' for name in names)
        query = f"SELECT {listing}, ST_AsText(geometry) FROM plots WHERE valid_to IS NULL"
        held = {(*row[:-1], shapely.from_wkt(row[-1])) for row in sql(self.url, query)}
        rows = pd.DataFrame(frame[[*names, "geometry"]]).astype(object)
        assert held == set(rows.where(rows.notna(), None).itertuples(index=False, name=None))


def outcome(result):
    return inspections(result)[0].actions[-1]


@pytest.fixture
def url(postgis_url, monkeypatch):
    monkeypatch.setenv("GIS_URL", postgis_url)
    return postgis_url


def tile(lon, lat, zoom):
    """OpenStreetMap's published formula."""
    y = (1 - math.log(math.tan(math.radians(lat)) + 1 / math.cos(math.radians(lat))) / math.pi) / 2
    return f"{zoom}/{int((lon + 180) / 360 * 2**zoom)}/{int(y * 2**zoom)}"


def test_a_week_writes_only_what_changed_and_says_so(url):
    layer = Merging(url, zooms=[3, 16], changes="out/changes.json", tiles="out/tiles.txt")
    first = parcels(100).set_geometry(parcels(100).centroid)
    assert len(layer.merge(first, published_at="2024-03-01").added) == 100
    indexes = [
        text for (text,) in sql(url, "SELECT indexdef FROM pg_indexes WHERE tablename = 'plots'")
    ]
    assert sorted(text.partition("USING ")[2] for text in indexes) == [
        "btree (parcel_id)",
        "gist (geometry)",
    ]
    before = layer.versions()
    second = pd.concat(
        [first.drop(index=5), first.loc[[99]].assign(parcel_id="=new")], ignore_index=True
    )
    second.loc[0, "owner"] = None
    second.loc[1, "geometry"] = shapely.Point(600_000, 5_900_000)
    feed = layer.merge(second, published_at="2024-03-08")
    expected = {
        **NOTHING,
        "added": ["=new"],
        "changed": ["P-0000", "P-0001"],
        "withdrawn": ["P-0005"],
    }
    assert feed.ids() == expected
    assert len(layer.versions() - before) == 4
    layer.assert_holds(second)
    week = dt.datetime(2024, 3, 8, tzinfo=dt.timezone.utc)
    assert sql(url, "SELECT parcel_id, valid_to FROM plots WHERE valid_to IS NOT NULL") == [
        ("P-0005", week)
    ]
    assert (
        sql(url, "SELECT max(watermark) FROM ge_spatial_merges") == [(feed.watermark,)] == [(week,)]
    )
    touched = pd.concat([first.geometry[[0, 1, 5, 99]], second.geometry[[1]]]).to_crs(4326)
    tiles = {tile(point.x, point.y, zoom) for point in touched for zoom in (3, 16)}
    assert set(feed.tiles) == set(Path("out/tiles.txt").read_text().split()) == tiles
    assert json.loads(Path("out/changes.json").read_text()).items() >= expected.items()


@pytest.mark.parametrize("seed", range(2))
def test_the_live_rows_equal_the_last_delivery_and_a_replay_changes_nothing(url, seed):
    random, layer, world = np.random.default_rng(seed), Merging(url), parcels(80)
    live, seen, last = random.random(80) < 0.8, set(), {}
    for _ in range(6):
        live[random.integers(0, 80, 4)], live[random.integers(0, 80, 3)] = True, False
        world.loc[random.integers(0, 80, 3), "height"] = random.choice([np.nan, 1, 2.25], 3)
        world.loc[random.integers(0, 80, 2), "owner"] = random.choice([None, "O'Neil\\", "Zoë"], 2)
        world.loc[random.integers(0, 80), "geometry"] = random.choice(
            [None, *world.translate(1, 0)]
        )
        frame = world[live].sample(frac=1, random_state=random)
        now = dict(zip(frame.parcel_id, map(repr, frame.to_wkt().values.tolist()), strict=True))
        before, feed = layer.versions() or set(), layer.merge(frame)
        assert {kind: set(ids) for kind, ids in feed.ids().items()} == {
            "added": now.keys() - seen,
            "changed": {key for key in now.keys() & last.keys() if now[key] != last[key]},
            "revived": (now.keys() & seen) - last.keys(),
            "withdrawn": last.keys() - now.keys(),
        }
        after = layer.versions()
        assert len(after - before) == sum(feed.counts().values())
        layer.assert_holds(frame)
        seen, last = seen | now.keys(), now
    assert (layer.merge(frame).ids(), layer.versions()) == (NOTHING, after)


def test_a_re_export_writes_no_row_but_an_edit_by_hand_is_put_right(url):
    layer = Merging(url)
    frame = parcels(30).assign(
        floors=3,
        tags=[["a", "b"]] * 30,
        more=[{"k": 1.5}] * 30,
        ratio=np.float32(0.1),
        seen=pd.Timestamp("2024-03-01 12:00:00.123456789"),
        took=pd.Timedelta(90, "s"),
    )
    layer.merge(frame)
    before = layer.versions()
    shapes = [shapely.MultiPolygon([shape]) for shape in frame.reverse().translate(1e-8, 0)]
    again = frame.assign(floors=3.0, geometry=shapes).rename(columns={"owner": "OWNER"})
    assert (layer.merge(again.iloc[::-1, ::-1]).ids(), layer.versions()) == (NOTHING, before)
    sql(url, "UPDATE plots SET height = 0 WHERE parcel_id = 'P-0002'")
    sql(url, "DELETE FROM plots WHERE parcel_id = 'P-0003'; ALTER TABLE plots ADD my_note text")
    assert layer.merge(frame).ids() == {**NOTHING, "changed": ["P-0002"], "added": ["P-0003"]}


def test_runs_that_must_not_be_merged(url):
    layer = Merging(url, gs.ExpectDropRateResidueToBeLow(id_column="parcel_id"))
    layer.merge(parcels(100), published_at="2024-03-08")
    assert "the run failed" in layer.message(parcels(50), ok=True)
    assert "read-only" in layer.message(parcels(101), ok=True, read_only=True)
    assert "a sample" in layer.message(parcels(101), ok=True, sample=0.5)
    assert "older" in layer.message(parcels(101), published_at="2024-03-01")
    assert "whole layer" in layer.message(parcels(101), feed=True)
    assert "already holds one published at 2024-03-08" in Merging(url).message(
        parcels(101), published_at="2024-03-01"
    )
    assert "in EPSG:25832, and the delivery in EPSG:4326" in Merging(url).message(
        parcels(100).to_crs(4326)
    )
    assert "needs ids" in Merging(url, gs.ExpectGeometryToBeValid()).message(parcels(100))
    lax = Merging(url, gs.ExpectGeometryToBeValid(id_column="parcel_id"))
    doubled = parcels(100).replace({"parcel_id": {"P-0001": "P-0000", "P-0002": None}})
    assert "2 features have a null or repeated id" in lax.message(doubled)


def test_the_guard_needs_no_history_and_honours_retirements(url):
    Merging(url).merge(parcels(100))
    assert "10 of the 100 features in plots (10%) would be withdrawn" in Merging(url).message(
        parcels(90)
    )
    retired = list(parcels(8, start=90).parcel_id)
    rule = gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", retirements=retired)
    assert len(Merging(url, rule).merge(parcels(90)).withdrawn) == 10


@pytest.mark.parametrize("then", ["cut.gpkg", "next.gpkg"])
def test_the_guard_honours_accept_from_the_command_line(postgis_url, tmp_path, then):
    def check(path):
        merging = ["--merge-into", postgis_url, "--merge-table", "plots", "--no-docs"]
        ran = cli("check", path, "--name", "plots", "--id", "parcel_id", "--project", ".", *merging)
        assert PASSWORD not in ran.out + ran.err
        return ran.status, *sql(postgis_url, "SELECT count(*) FROM plots WHERE valid_to IS NULL")[0]

    for name, count in {"whole": 100, "cut": 60, "next": 61}.items():
        parcels(count).to_file(f"{name}.gpkg")
    assert (check("whole.gpkg"), check("cut.gpkg")) == ((0, 100), (1, 100))
    assert cli("accept", "plots", "--by", "ann", "--reason", "a ward left").status == 0
    assert check(then) == (0, len(gpd.read_file(then)))
    assert not any(PASSWORD.encode() in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


def test_fields_are_added_and_widened_but_not_removed_or_retyped(url):
    layer = Merging(url)
    frame = parcels(20).assign(
        floors=np.int16(2), built=None, day=dt.date(2024, 3, 1), valid_to="x"
    )
    layer.merge(frame)
    sql(
        url,
        "ALTER TABLE plots RENAME valid_to TO theirs; "
        "ALTER TABLE plots RENAME valid_to_ TO valid_to",
    )
    frame = frame.rename(columns={"valid_to": "theirs"}).assign(floors=2.0, use=None, built=np.nan)
    frame["day"] = pd.Timestamp("2024-03-01", tz="UTC")
    frame.loc[:3, ["floors", "built", "use"]] = [[2.1, 1900, "farm"]] * 4
    frame.loc[3, "day"] += pd.Timedelta(1, "h")
    assert layer.merge(frame).changed == list(frame.parcel_id[:4])
    layer.assert_holds(frame)
    assert "no longer has owner" in layer.message(frame.drop(columns="owner"))
    assert "height is now text" in layer.message(frame.assign(height="tall"))
    sql(url, "ALTER TABLE plots DROP owner")
    assert layer.merge(frame.drop(columns="owner")).ids() == NOTHING


def test_fields_that_the_suite_does_not_watch_are_merged_too(url):
    rule = gs.ExpectChangeRateToBeUsual(
        id_column="parcel_id", tracked=["height"], private_fields=["owner"]
    )
    layer, frame = Merging(url, rule), parcels(20)
    layer.merge(frame)
    frame.loc[4, "owner"] = "someone else"
    assert layer.merge(frame).changed == ["P-0004"]


def test_a_table_that_is_not_ours_is_altered_only_when_adopted(url):
    frame = parcels(30)
    frame.to_file("old.shp")
    ogr2ogr(url, "old.shp", "plots", "-nlt", "PROMOTE_TO_MULTI", "-lco", "GEOMETRY_NAME=geom")
    frame = pd.concat([frame, parcels(1, start=30)], ignore_index=True)
    frame.loc[2, "owner"] = "someone else"
    assert "was not created by a merge" in Merging(url).message(frame)
    feed = Merging(url, adopt=True).merge(frame)
    assert feed.ids() == {**NOTHING, "added": ["P-0030"], "changed": ["P-0002"]}
    assert Merging(url).merge(frame).ids() == NOTHING
    assert "too long" in Merging(url).message(frame.assign(owner="x" * 300))


def test_a_composite_id_is_matched_by_value(url):
    layer = Merging(url, gs.ExpectIdsToBeUnique(id_column=["ward", "plot"]))
    frame = parcels(40).assign(ward=["N ", "S"] * 20, plot=np.arange(40) // 2)
    layer.merge(frame)
    frame = frame.assign(ward=["N", "S"] * 20, plot=frame["plot"] * 1.0).drop(index=2)
    frame.loc[0, "height"] = 99
    assert layer.merge(frame).ids() == {**NOTHING, "changed": ["N|0"], "withdrawn": ["N|1"]}
    assert layer.merge(frame).ids() == NOTHING


def checked(frame):
    """The inspection of a run that has no action yet."""
    return inspections(Layer(gs.ExpectIdsToBeUnique(id_column="parcel_id")).result(frame))[0]


def test_a_source_that_changed_since_its_scan_is_refused(url):
    layer, inspection = Merging(url), checked(parcels(20))
    other = checked(parcels(20).replace("owner 3", "nobody")).delivery.source
    inspection.delivery = replace(inspection.delivery, source=other)
    with pytest.raises(gs.CheckError, match="has changed since it was checked"):
        layer.action.act(inspection, [])
    assert not layer.versions()


def waiting(url, count):
    """The server processes of that many merges, once they are all waiting for a lock."""
    query = """SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    for _ in range(1500):
        if len(found := sql(url, query)) == count:
            return [pid for (pid,) in found]
        time.sleep(0.02)
    raise AssertionError("No merge is waiting")


def test_a_kill_part_way_leaves_the_table_as_it_was_and_the_retry_completes(url):
    layer = Merging(url)
    layer.merge(parcels(50))
    frame = parcels(50, start=1).assign(use="farm")
    before, inspection = layer.versions(), checked(frame)
    with ThreadPoolExecutor() as pool, psycopg.connect(url) as other:
        other.execute("LOCK ge_spatial_merges IN SHARE MODE")  # the last thing that a merge writes
        killed = pool.submit(layer.action.act, inspection, [])
        sql(url, "SELECT pg_terminate_backend(%s)", waiting(url, 1))
        with pytest.raises(gs.CheckError, match="terminating connection"):
            killed.result()
    assert layer.versions() == before
    layer.action.act(inspection, [])
    layer.assert_holds(frame)


def test_two_merges_at_once_take_turns_and_the_earlier_cannot_undo_the_later(url):
    layer = Merging(url)
    layer.merge(parcels(50))
    earlier, later = checked(parcels(51)), checked(parcels(52))
    with ThreadPoolExecutor() as pool, psycopg.connect(url) as other:
        other.execute("LOCK ge_spatial_merges IN SHARE MODE")
        jobs = []
        for inspection in (later, later, earlier):
            jobs.append(pool.submit(layer.action.act, inspection, []))
            waiting(url, len(jobs))
    assert [job.result().value.added for job in jobs[:2]] == [["P-0050", "P-0051"], []]
    with pytest.raises(gs.CheckError, match="already holds one checked at"):
        jobs[2].result()
    layer.assert_holds(parcels(52))


def test_arguments_are_checked_at_once():
    for arguments, message in [
        ({"into": "postgresql://ann:horse@db/gis"}, "has a password"),
        ({"tiles": "tiles.txt"}, "need zooms"),
        ({"zooms": [40]}, "between 0 and 24"),
    ]:
        with pytest.raises(gs.CheckError, match=message):
            gs.MergeAction(**{"into": "${GIS_URL}", "table": "plots", **arguments})


def test_a_date_that_once_changed_everywhere_and_m_values_are_still_merged(url):
    layer = Merging(url, gs.ExpectChangeRateToBeUsual(id_column="parcel_id"))
    frame = parcels(20).assign(geometry=shapely.from_wkt("LINESTRING M (0 0 1, 5 5 2)"))
    for year in (2025, 2026):
        frame["until"] = pd.Timestamp(year, 12, 31)
        layer.merge(frame)
    frame.loc[3, "until"] = pd.Timestamp(2026, 3, 1)
    frame.loc[4, "geometry"] = shapely.from_wkt("LINESTRING M (0 0 1, 5 5 700)")
    assert layer.merge(frame).changed == ["P-0003", "P-0004"]
    assert layer.merge(frame).ids() == NOTHING


def test_another_layer_is_not_merged_over_this_one(url):
    Merging(url).merge(parcels(20))
    other = gs.ExpectIdsToBeUnique(id_column="parcel_id", layer_name="buildings")
    assert "holds the layer layers.parcels" in Merging(url, other).message(parcels(20))


def test_an_adopted_table_keeps_its_types_and_its_own_columns(url):
    sql(
        url,
        """CREATE DOMAIN code AS varchar(4);
        CREATE TABLE plots (
            n int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, use code, seen date, doors int[],
            height numeric(3,1), valid_to timestamptz DEFAULT '2040-01-01', geometry geometry);
        INSERT INTO plots (doors, height) VALUES ('{1}', 2)""",
    )
    layer = Merging(url, gs.ExpectIdsToBeUnique(id_column="n"), adopt=True)
    fields = {"n": [1, 2], "use": "farm", "seen": "2024-03-01", "doors": [[1, 2], None]}
    frame = parcels(2)[["geometry"]].assign(height=[123.25, 1], **fields)
    assert layer.merge(frame).ids() == {**NOTHING, "changed": ["1"], "added": ["2"]}
    query = "SELECT seen, doors, height::float, date_part('year', valid_to) FROM plots ORDER BY n"
    day = dt.date(2024, 3, 1)
    assert sql(url, query) == [(day, [1, 2], 123.25, 2040), (day, None, 1, 2040)]
    assert "too long" in layer.message(frame.assign(use="orchard"))
    assert "keeps the name xmin" in layer.message(frame.assign(xmin=1))


def test_a_policy_that_would_hide_rows_stops_the_merge(url, monkeypatch):
    layer, role = Merging(url), f"writer_{url.rpartition('/')[2]}"
    layer.merge(parcels(20))
    sql(
        url,
        f"""CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';
        GRANT pg_read_all_data, pg_write_all_data TO {role};
        ALTER TABLE plots ENABLE ROW LEVEL SECURITY;
        CREATE POLICY see ON plots FOR SELECT USING (true)""",
    )
    monkeypatch.setenv("GIS_URL", url.replace("//postgres:", f"//{role}:"))
    assert "row-level security" in layer.message(parcels(20).assign(owner="new"))


def test_long_numerics_come_over_from_postgis_whole(url):
    amount = "1234567890123456.78"
    sql(url, f"CREATE TABLE sales AS SELECT 1 AS n, {amount} AS price, ST_Point(1, 2, 4326) AS g")
    gs.check(url, layer="sales", id="n", merge_into=url, merge_table="plots", no_docs=True)
    assert sql(url, "SELECT price::text FROM plots") == [(amount,)]
