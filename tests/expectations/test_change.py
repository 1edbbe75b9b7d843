"""The change series: bulk corrections, stale sources, late deliveries and single features."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
import shapely

import ge_spatial as gs
from tests.expectations.histories import History, reshaped, told, week, weeks
from tests.support import codes, parcels


def changes(*others, **arguments):
    return History(gs.ExpectChangeRateToBeUsual(id_column="parcel_id", **arguments), *others)


def test_forty_thousand_against_the_usual_twelve_hundred():
    frame = parcels(50_000)
    frame = frame.set_geometry(frame.centroid)

    def edited(count):
        return frame.assign(height=frame.height + (frame.index < count))

    layer = changes().after(*(edited(1200 * number) for number in range(5)))
    assert told(layer.would(edited(4800 + 12_000))) == []
    run = layer.would(edited(4800 + 40_000))
    assert told(run) == [("bulk_change", "warn", 40_000)]
    assert "against the usual 1,200" in run.diagnosis.message


STAMPS = {
    "one time": lambda number: pd.Timestamp("2026-01-05") + pd.Timedelta(weeks=number),
    "a time for each row": lambda n: pd.date_range(f"2026-01-{n + 1:02}", periods=1000, freq="s"),
    "a batch number": lambda number: number,
}


@pytest.mark.parametrize("stamp", STAMPS)
def test_an_export_stamp_is_neither_noise_nor_cover_with_nothing_configured(stamp):
    def issue(number, frame=None):
        return (week(number) if frame is None else frame).assign(export=STAMPS[stamp](number))

    layer = changes().after(*map(issue, range(7)))
    run = layer.would(issue(7))
    assert (run.findings, run.changes.changed) == ([], 5)
    assert told(layer.would(issue(7, week(7).assign(height=99)))) == [("bulk_change", "warn", 1000)]


def test_a_retry_is_a_rerun_though_the_stamp_was_learnt_in_between():
    layer = changes()
    first, second = (week(n).assign(export=STAMPS["one time"](n)) for n in range(2))
    runs = [layer.deliver(frame, delivery=None) for frame in (first, second, second)]
    assert [run.rerun_of for run in runs] == [None, None, 2]


@pytest.mark.parametrize("setting", [{"ignored": ["height"]}, {"tracked": ["owner"]}])
def test_only_tracked_fields_count(setting):
    run = changes(max_rate=0.01, **setting).after(week(0)).would(week(1).assign(height=0))
    assert (run.findings, run.changes.changed) == ([], 4)  # the first already had that owner


def test_direction_counts_on_request():
    roads = parcels().set_geometry(
        shapely.linestrings(parcels().bounds.to_numpy().reshape(-1, 2, 2))
    )
    turned = roads.set_geometry(roads.reverse())
    found = [changes(max_rate=0, directed=d).after(roads).would(turned) for d in (False, True)]
    assert [told(run) for run in found] == [[], [("bulk_change", "warn", 200)]]


def test_fewer_digits_are_no_bulk_change_unless_the_precision_is_stated():
    exact = parcels().to_crs(4326)
    rounded = exact.set_geometry(exact.transform(lambda points: points.round(6)))
    assert told(changes(max_rate=0.1).after(exact).would(rounded)) == []
    strict = changes(max_rate=0.1, precision=1e-8).after(exact)
    assert told(strict.would(rounded)) == [("bulk_change", "warn", 200)]


def test_swelling_by_centimetres_is_no_rounding():
    swollen = parcels().set_geometry(parcels().buffer(0.05, join_style="mitre"))
    assert codes(changes(max_rate=0.1).after(parcels()).would(swollen)) == ["bulk_change"]


def test_a_churning_column_does_not_hide_changed_shapes():
    def numbered(frame, seed):
        return frame.assign(objectid=np.random.default_rng(seed).permutation(len(frame)))

    layer = changes().after(*(numbered(parcels(), seed) for seed in range(5)))
    today = reshaped(numbered(parcels(), 9), range(60), lambda shapes: shapes.translate(5))
    assert told(layer.would(today)) == [("bulk_change", "warn", 60)]


def freshness():
    return History(gs.ExpectSourceToKeepChanging(id_column="parcel_id"))


def test_a_busy_source_is_stale_at_its_third_unchanged_delivery():
    layer = freshness().after(*weeks(200, 6), week(5, 200), week(5, 200))
    assert codes(layer.would(week(6, 200))) == []
    assert codes(layer.would(week(5, 200))) == ["source_stale"]


def test_a_layer_that_never_changes_is_not_stale():
    assert codes(freshness().after(*[parcels()] * 8).would(parcels())) == []


def test_a_delivery_that_is_never_replaced_is_stale(monkeypatch):
    class Clock(datetime):
        day = 0

        @classmethod
        def now(cls, zone):
            return datetime(2026, 1, 5, tzinfo=zone) + timedelta(days=cls.day)

    monkeypatch.setattr("ge_spatial.plugin.inspection.datetime", Clock)
    layer, found = freshness(), []
    for number, Clock.day in [*((n, 7 * n) for n in range(6)), (5, 35 + 21), (5, 35 + 22)]:
        found.append(codes(layer.deliver(week(number, 200), delivery=None)))
    assert found == [[]] * 7 + [["source_stale"]]


def test_lateness_goes_by_the_publishers_time():
    layer, now = History(gs.ExpectDeliveryToBeRecent(max_age_days=7)), datetime.now(timezone.utc)
    ages = [layer.would(parcels(), published_at=now - timedelta(days=days)) for days in (6, 8)]
    assert [codes(run) for run in ages] == [[], ["delivery_late"]]
    assert layer.would(parcels()).checks[0].status == "not evaluated"


def test_a_single_feature_that_is_cut_away_or_moved_off_is_named():
    layer = History(gs.ExpectFeaturesToKeepTheirShape(id_column="parcel_id")).after(parcels())
    mild = reshaped(parcels(), [1], lambda shapes: shapes.scale(0.6, 1).translate(20))
    assert codes(layer.would(mild)) == []
    cut = reshaped(mild, [2], lambda shapes: shapes.scale(0.25, 1))
    run = layer.would(reshaped(cut, [3], lambda shapes: shapes.translate(500)))
    assert told(run) == [("feature_reshaped", "warn", 2)]
    assert "P-0002 lost 75% of its area and P-0003 moved 500 m" in run.diagnosis.message


def test_a_simplified_layer_warns_once_and_is_not_shifted():
    fine = parcels().set_geometry(parcels().buffer(5))
    layer = History(gs.ExpectVertexRatioToBeBetween(), gs.ExpectCentroidToBeStable()).after(fine)
    assert [codes(layer.deliver(parcels())) for _ in range(2)] == [["less_detail"], []]
