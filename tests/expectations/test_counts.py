"""Drops, shrinking, growth and feeds."""

import numpy as np
import pandas as pd
import pytest

import ge_spatial as gs
from tests.expectations.histories import History, pings, reshaped, told
from tests.support import codes, parcels


def drops(**arguments):
    return History(gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", **arguments))


def test_the_worked_example_of_matching():
    today = reshaped(parcels(2048, start=47), range(12), lambda shapes: shapes.translate(3))
    retired = [f"P-{number:04}" for number in range(40)]
    run = drops(retirements=retired).after(parcels(2041)).deliver(today)
    assert run.changes.model_dump(exclude={"matched_by", "changed"}) == {
        "retained": 1994,
        "added": 54,
        "dropped": 47,
        "moved": 12,
        "retired": 40,
        "unexplained": 7,
    }
    assert told(run) == [("unexplained_drops", "warn", 7)]
    assert run.findings[0].ids == [f"P-{number:04}" for number in range(40, 47)]


def test_with_no_usual_rate_a_fortieth_and_four_may_go():
    layer = drops().after(parcels(1000))
    assert [codes(layer.would(parcels(1000 - lost))) for lost in (29, 30)] == [
        [],
        ["unexplained_drops"],
    ]


def test_three_times_the_usual_and_four_may_go():
    layer = drops().after(*(parcels(1000, start=10 * week) for week in range(5)))
    assert codes(layer.would(parcels(1000, start=40 + 34))) == []
    assert codes(layer.would(parcels(1000, start=40 + 35))) == ["unexplained_drops"]


def test_bursts_are_allowed_for_once_they_are_a_habit():
    layer, starts = drops(), np.cumsum([0, 0, 0, 0, 0, 30, 0, 0, 30, 0, 0, 30])
    alerts = [bool(layer.deliver(parcels(1000, start)).findings) for start in starts]
    assert list(np.flatnonzero(alerts)) == [5, 8]


def test_no_setting_lifts_the_floor():
    layer = drops(max_rate=0.5, severity="warning").after(parcels(1000))
    assert told(layer.would(parcels(950))) == []
    assert told(layer.would(parcels(949))) == [("mass_withdrawal", "fail", 51)]


def test_the_ordinary_drops_of_refused_weeks_do_not_fail_the_first_good_one():
    layer = drops().after(*(parcels(1000, start=20 * week) for week in range(5)))
    for week in (5, 6, 7):
        assert layer.deliver(parcels(500, start=20 * week)).status == "fail"
    run = layer.deliver(parcels(1000, start=20 * 8))
    assert (run.changes.unexplained, run.status) == (80, "pass")


def test_a_withdrawal_does_not_pass_by_being_sent_again():
    layer = drops().after(*(parcels(1000, start=20 * week) for week in range(5)))
    assert {layer.deliver(parcels(940, start=80)).status for _ in range(4)} == {"fail"}


def test_retirements_that_lost_their_zeros_are_pointed_out():
    frame = parcels().assign(parcel_id=[f"{number:04}" for number in range(200)])
    run = drops(retirements=["1", "2"]).after(frame).deliver(frame.drop([1, 2]))
    assert "without the leading zeros" in run.diagnosis.message


def rows(*others, **arguments):
    return History(gs.ExpectRowCountToBeStable(**arguments), *others)


def test_a_slow_leak_warns_until_it_stops():
    layer = rows(id_column="parcel_id").after(*map(parcels, [1000] * 5 + [960, 930, 900]))
    assert [told(layer.deliver(parcels(count))) for count in (880, 860, 860)] == [
        [("shrinking", "warn", 120)],
        [("shrinking", "warn", 140)],
        [],
    ]


def test_retired_features_are_no_leak():
    retiring = gs.ExpectDropRateResidueToBeLow(retirements=list(parcels(300, 700).parcel_id))
    layer = rows(retiring, id_column="parcel_id").after(*map(parcels, [1000] * 5))
    assert [codes(layer.deliver(parcels(700))) for _ in range(2)] == [[], []]


def test_steady_growth_is_not_drift_however_fast():
    layer = rows().after(*(parcels(round(300 * 1.15**week)) for week in range(6)))
    assert codes(layer.would(parcels(round(300 * 1.15**6)))) == []
    assert codes(layer.would(parcels(1200))) == ["rows_gained"]


@pytest.fixture(scope="module")
def fortnight():
    """From a Saturday to a Friday, with 60% of the rows at weekends."""
    days = [pings(600 if day % 7 < 2 else 1000, day) for day in range(14)]
    return History(feed=True).after(*days)


def test_a_weekend_is_no_incident(fortnight):
    assert told(fortnight.would(pings(590, 20))) == []


def test_a_short_slice_fails(fortnight):
    assert told(fortnight.would(pings(400, 20))) == [("rows_missing", "fail", 200)]


def test_a_feed_may_grow_and_is_never_matched(fortnight):
    run = fortnight.would(pings(3000, 20))
    assert (run.findings, run.changes) == ([], None)


def test_a_slice_from_elsewhere_fails(fortnight):
    near, far = (fortnight.would(pings(1000, 20, (10, 53.5 + north))) for north in (0.04, 0.06))
    assert (told(near), told(far)) == ([], [("centre_moved", "fail", 1000)])


def test_a_slice_loaded_twice_fails(fortnight):
    assert codes(fortnight.would(pd.concat([pings(600, 20)] * 2))) == ["duplicate_load"]


def test_a_young_feed_only_warns_and_a_steady_one_warns_sooner():
    layer = rows(feed=True).after(*(pings(3000 + day, day) for day in range(5)))
    assert [told(layer.would(pings(count, 9))) for count in (2800, 2600, 300)] == [
        [],
        [("rows_missing", "warn", 402)],
        [("rows_missing", "warn", 2702)],
    ]


def test_a_feeds_usual_bad_fixes_are_no_news():
    def day(seed, bad):
        return reshaped(pings(1000, seed), range(bad), lambda s: s.scale(0, 0, origin=(0, 0)))

    layer = History(gs.ExpectCentroidToBeStable(feed=True))
    for seed in range(3):
        layer.deliver(day(seed, 3))
    assert told(layer.would(day(5, 5))) == []
    assert told(layer.would(day(5, 40))) == [("stray_features", "warn", 40)]
