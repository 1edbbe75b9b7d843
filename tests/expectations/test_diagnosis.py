"""The standard suite on one history: each fault gets its own name, and no near miss gets any."""

import numpy as np
import pandas as pd
import pytest
import shapely

from tests.expectations.histories import History, pings, reshaped, week, weeks
from tests.support import bow_tie, parcels

TODAY = week(5)
ROW = TODAY.index


@pytest.fixture(scope="module")
def layer():
    return History(id_column="parcel_id").after(*weeks())


def grown(count):
    return pd.concat([TODAY, week(0, 1000 + count)[1000:]])


def swapped(shapes):
    return shapes.transform(lambda points: points[:, ::-1])


def scattered(shapes):
    steps = np.random.default_rng(0).normal(0, 20, (len(shapes), 2))
    return shapely.box(*(shapes.bounds.to_numpy() + np.tile(steps + 2 * np.sign(steps), 2)).T)


def put(name, rows, value):
    return TODAY.assign(**{name: TODAY[name].mask(rows, value)})


FAULTS = {
    "loaded twice": (pd.concat([TODAY, TODAY[:51]]), "duplicate_load", "fail", 51),
    "swapped": (reshaped(TODAY, ROW, swapped), "axes_swapped", "fail", 1000),
    "partly swapped": (reshaped(TODAY, ROW[:100], swapped), "axes_swapped", "fail", 100),
    "reprojected": (TODAY.to_crs(3857), "wrong_crs", "fail", 1000),
    "mislabelled": (
        TODAY.to_crs(4326).set_crs(25832, allow_override=True),
        "wrong_crs",
        "fail",
        1000,
    ),
    "new ids": (put("parcel_id", ROW < 51, "N" + TODAY.parcel_id), "ids_renumbered", "fail", 51),
    "ids dealt again": (
        TODAY.assign(parcel_id=np.roll(TODAY.parcel_id, 7)),
        "ids_renumbered",
        "fail",
        1000,
    ),
    "shifted": (TODAY.set_geometry(TODAY.translate(1.5)), "features_shifted", "fail", 1000),
    "cut short": (TODAY[:949], "mass_withdrawal", "fail", 51),
    "no rows": (TODAY[:0], "mass_withdrawal", "fail", 1000),
    "id column lost": (TODAY.drop(columns="parcel_id"), "field_removed", "fail", 1000),
    "null id": (put("parcel_id", ROW == 3, None), "duplicate_ids", "fail", 1),
    "a few repeats": (pd.concat([TODAY, TODAY[:50]]), "duplicate_ids", "fail", 50),
    "bow tie": (reshaped(TODAY, [7], lambda s: s.map(bow_tie)), "invalid_geometry", "fail", 1),
    "some shapes lost": (reshaped(TODAY, ROW[:21], lambda _: None), "geometry_missing", "warn", 21),
    "many shapes lost": (reshaped(TODAY, ROW[:51], lambda _: None), "geometry_missing", "fail", 51),
    "another town": (
        reshaped(grown(200), range(1000, 1200), lambda s: s.translate(60_000)),
        "centre_moved",
        "warn",
        1200,
    ),
    "a stray": (reshaped(TODAY, [9], lambda s: s.translate(30_000)), "stray_features", "warn", 1),
    "densified": (TODAY.set_geometry(TODAY.segmentize(10)), "more_detail", "warn", 1000),
    "five dropped": (TODAY[5:], "unexplained_drops", "warn", 5),
    "5% dropped": (TODAY[:950], "unexplained_drops", "warn", 50),
    "gained": (grown(101), "rows_gained", "warn", 101),
    "moved about": (reshaped(TODAY, ROW[:101], scattered), "features_moved", "warn", 101),
    "wider": (
        reshaped(grown(80), range(1000, 1080), lambda s: s.translate(4000)),
        "extent_changed",
        "warn",
        1080,
    ),
    "field lost": (TODAY.drop(columns="owner"), "field_removed", "warn", 1000),
    "field gained": (TODAY.assign(note="x"), "field_added", "warn", 1000),
    "retyped": (TODAY.astype({"height": str}), "field_retyped", "warn", 1000),
    "cut off": (TODAY.assign(use=TODAY.use.str[:6]), "field_narrowed", "warn", 1000),
    "values lost": (put("owner", ROW < 21, None), "fill_rate_fell", "warn", 21),
    "blanked": (put("owner", ROW < 600, " "), "fill_rate_fell", "warn", 600),
    "a new code": (put("use", ROW == 1, "Forest"), "codes_added", "warn", 1),
    "feet": (TODAY.assign(height=TODAY.height * 3.28), "values_shifted", "warn", 1000),
    "a sentinel": (put("height", ROW == 1, -9999), "values_shifted", "warn", 1),
    "corrected": (put("owner", ROW >= 900, "owner 0"), "bulk_change", "warn", 99 + 5),
    "shifted by 30 cm": (TODAY.set_geometry(TODAY.translate(0.3)), "bulk_change", "warn", 1000),
}
NEAR_MISSES = {
    "as usual": TODAY,
    "four dropped": TODAY[4:],
    "10% gained": grown(100),
    "2% of shapes lost": reshaped(TODAY, ROW[:20], lambda _: None),
    "2% of values lost": put("owner", ROW < 20, None),
    "forty moved": reshaped(TODAY, ROW[:40], scattered),
    "exported anew": TODAY.set_geometry(TODAY.reverse())
    .sample(frac=1, random_state=0)
    .rename(columns={"owner": "OWNER"}),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_named(layer, case):
    frame, code, level, count = FAULTS[case]
    run = layer.would(frame)
    assert (run.diagnosis.code, run.status, run.findings[0].count) == (code, level, count)


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_a_near_miss_raises_nothing(layer, case):
    run = layer.would(NEAR_MISSES[case])
    assert (run.findings, run.not_evaluated) == ([], [])


@pytest.mark.parametrize("case", ["swapped", "mislabelled", "ids dealt again", "no rows", "feet"])
def test_what_follows_from_a_fault_is_folded_under_it(layer, case):
    first, *others = layer.would(FAULTS[case][0]).findings
    assert {finding.explained_by for finding in others} == {first.code}


def test_two_separate_faults_are_both_told(layer):
    run = layer.would(TODAY[:900].drop(columns="height"))
    causes = [finding.code for finding in run.findings if not finding.explained_by]
    assert causes == ["mass_withdrawal", "field_removed"]


def test_a_shift_is_told_with_its_size_and_direction(layer):
    run = layer.would(TODAY.set_geometry(TODAY.translate(0, -120)))
    assert "moved together, about 120 m to the south" in run.diagnosis.message


def test_a_first_delivery_says_what_it_could_not_judge():
    run = History(id_column="parcel_id").deliver(parcels())
    needs = {pending.code: pending.needs for pending in run.not_evaluated}
    assert (run.status, needs["mass_withdrawal"], needs["values_shifted"]) == ("pass", 1, 5)


def test_a_new_fault_is_told_before_old_ones():
    old = pd.concat([parcels(), parcels(1)], ignore_index=True)
    old = reshaped(old, [5], lambda shapes: shapes.map(bow_tie))
    layer = History(id_column="parcel_id")
    assert layer.deliver(old).diagnosis.code == "duplicate_ids"
    run = layer.deliver(reshaped(old, [150], lambda shapes: shapes.map(bow_tie)))
    assert (run.diagnosis.code, run.findings[0].ids) == ("invalid_geometry", ["P-0150", "P-0005"])
    assert "1 of them new" in run.diagnosis.message


def test_with_no_ids_and_no_fields_a_shift_is_told_from_another_layer():
    points = pings(300, 0)[["geometry"]].to_crs(25832)
    layer = History().after(points)
    run = layer.would(points[3:].set_geometry(points[3:].translate(30, 30)))
    assert [finding.explained_by for finding in run.findings] == [None, "features_shifted"]
    assert "about 42.4 m to the north-east" in run.diagnosis.message
    other = layer.would(pings(300, 1)[["geometry"]].to_crs(25832))
    assert other.diagnosis.code == "mass_withdrawal"
    assert (
        layer.would(reshaped(points, range(90), lambda _: None)).diagnosis.code
        == "geometry_missing"
    )
