"""Fill rates, schemas, code lists and contracts."""

import numpy as np
import pandas as pd
import pytest

import ge_spatial as gs
from tests.expectations.histories import History, told, week
from tests.support import Layer, codes, parcels


def filled(percent, count=1000):
    frame = parcels(count)
    return frame.assign(owner=frame.owner.where(frame.index < round(percent * count / 100)))


def fills(**arguments):
    return History(gs.ExpectFillRateToNotDecline(id_column="parcel_id", **arguments))


def test_a_falling_rate_alerts_at_its_second_value():
    layer = fills().after(filled(98.1))
    second, third = layer.deliver(filled(88.4)), layer.deliver(filled(61.2))
    assert told(second) + told(third) == [("fill_rate_fell", "warn", n) for n in (97, 272)]
    assert second.diagnosis.message.startswith("97 more features now have no owner")
    assert "-9.7 points a delivery" in second.diagnosis.message


def test_a_low_rate_that_holds_never_alerts():
    layer = fills()
    assert [codes(layer.deliver(filled(rate))) for rate in (71.5, 71.9, 72.4)] == [[]] * 3


def test_a_slow_leak_is_told_once_for_each_step_of_two_points():
    layer = fills().after(*[filled(100)] * 5)
    alerts = [bool(layer.deliver(filled(100 - 0.8 * step)).findings) for step in range(1, 7)]
    assert alerts == [False, False, True, False, False, True]


@pytest.mark.parametrize(("one_in", "alerts"), [(4, False), (1, True)])
def test_new_rows_may_be_barer_but_not_bare(one_in, alerts):
    layer, found = fills().after(*[parcels(1000)] * 5), []
    for count in (1050, 1100, 1150):
        frame = parcels(count)
        bare = (frame.index >= 1000) & (frame.index % one_in == 0)
        found += layer.deliver(frame.assign(owner=frame.owner.mask(bare))).findings
    assert bool(found) == alerts
    assert all("50 new ones came without" in finding.message for finding in found)


def test_turnover_does_not_excuse_old_features_losing_values():
    today = parcels(1100)
    today.loc[:39, "owner"] = None
    assert told(fills().after(parcels(1000)).would(today)) == [("fill_rate_fell", "warn", 40)]


def test_only_rows_that_need_a_value_count_and_sentinels_are_none():
    def with_farms(count, unknown=0):
        frame = parcels().assign(use=np.where(np.arange(200) < count, "farm", "house"))
        height = frame.height.mask(frame.use == "farm").mask(frame.index >= 200 - unknown, -9999)
        return frame.assign(height=height)

    layer = fills(applies_when={"height": "use = 'house'"}, sentinels={"height": [-9999]})
    run = layer.after(with_farms(10)).would(with_farms(100))
    assert (run.findings, run.profile.fields["height"].fill_rate) == ([], 1)
    assert told(layer.would(with_farms(10, unknown=30))) == [("fill_rate_fell", "warn", 30)]


def test_a_tile_shows_a_loss_that_the_total_hides():
    today = parcels(2500)
    corner = (today.bounds.maxx < 565_250) & (today.bounds.maxy < 5_935_250)
    today.loc[corner, "owner"] = None
    assert told(fills().after(parcels(2500)).would(today)) == []
    run = fills(tile_size=250).after(parcels(2500)).would(today)
    assert told(run) == [("fill_rate_fell", "warn", 25)]
    assert "around (565125, 5935125)" in run.diagnosis.message


@pytest.mark.parametrize(
    "rule",
    [
        gs.ExpectFillRateToNotDecline(fields=["owner"]),
        gs.ExpectFillRateToNotDecline(applies_when={"height": "owner != 'x'"}),
        gs.ExpectCodesToBeFamiliar(fields=["owner"]),
        gs.ExpectValuesToBeStable(fields=["owner"]),
        gs.ExpectChangeRateToBeUsual(tracked=["owner"]),
        gs.ExpectRowsToBeFilteredOut(condition="owner = 'x'"),
    ],
    ids=lambda rule: rule.expectation_type,
)
def test_a_named_field_that_is_lost_is_a_finding_every_time(rule):
    layer, without = History(rule).after(parcels()), parcels().drop(columns="owner")
    assert [codes(layer.deliver(without)) for _ in range(2)] == [["field_removed"]] * 2


def test_a_mistyped_field_is_an_error():
    result = fills(fields=["onwer"]).result(parcels())
    assert gs.status(result) == "fail"
    assert "Did you mean 'owner'?" in result.describe()


def schema(frame):
    return History(gs.ExpectFieldsToBeStable(id_column="parcel_id")).after(frame)


def test_a_rename_is_named():
    run = schema(parcels()).would(parcels().rename(columns={"owner": "proprietor"}))
    assert "probably renamed: owner to proprietor" in run.diagnosis.message
    assert [finding.explained_by for finding in run.findings] == [None, "field_removed"]


def test_an_unrelated_new_field_is_no_rename():
    run = schema(parcels()).would(parcels().drop(columns="owner").assign(zone="R1"))
    assert "renamed" not in run.diagnosis.message
    assert [finding.explained_by for finding in run.findings] == [None, None]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_names_cut_by_a_shapefile_are_named_as_such():
    frame = parcels().assign(population_2020=range(200), population_2021=range(1000, 1200))
    frame.to_file("a.gpkg")
    frame.to_file("b.shp")
    run = gs.check("a.gpkg", "b.shp", name="towns", project=".", no_docs=True).deliveries[1].run
    assert "truncated to ten letters" in run.diagnosis.message
    assert (
        "population_2020 to population and population_2021 to populati_1" in run.diagnosis.message
    )


def test_rare_tags_come_and_go_only_where_there_is_no_schema():
    def tagged(count):
        return parcels().assign(tag=pd.Series(["x"] * count))

    for name, frame in {"a": parcels(), "b": tagged(3), "c": parcels(), "d": tagged(4)}.items():
        frame.to_crs(4326).to_file(f"{name}.geojson")
    files = [f"{name}.geojson" for name in "abcd"]
    report = gs.check(*files, name="tags", project=".", no_docs=True)
    assert [codes(each.run) for each in report.deliveries] == [[], [], [], ["field_added"]]
    assert codes(schema(parcels()).would(tagged(3))) == ["field_added"]


def test_what_a_format_does_to_a_type_is_no_retyping():
    frame = parcels().assign(floors=3, listed=True, built=pd.Timestamp("2020-01-01"))
    today = frame.assign(floors=[None] + [3.0] * 199, listed=1, built="2020-01-01")
    assert codes(schema(frame).would(today)) == []
    assert codes(schema(frame).would(frame.assign(built="1 January"))) == ["field_retyped"]


def test_correcting_the_one_long_value_narrows_nothing():
    frame = parcels().assign(postcode="20095")
    with_slip = frame.assign(postcode=frame.postcode.mask(frame.index == 0, "20095 Hamburg"))
    assert codes(schema(with_slip).would(frame)) == []


def test_an_open_list_may_gain_a_value_but_not_be_respelt():
    def brands(*rare):
        frame = week(0)
        frame.loc[: len(rare) - 1, "use"] = rare
        return frame

    layer = History(gs.ExpectCodesToBeFamiliar(id_column="parcel_id")).after(*[brands("mill")] * 5)
    assert told(layer.would(brands("mill", "quay"))) == []
    assert told(layer.would(brands(*["Housing"] * 30))) == [("codes_added", "warn", 30)]


def test_a_long_list_may_not_multiply():
    frame = parcels(2000)
    layer = History(gs.ExpectCodesToBeFamiliar()).after(*[frame] * 5)
    spaced = frame.owner.mask(frame.index % 2 == 0, frame.owner.str.replace(" ", "_"))
    assert (
        "194 distinct values, against 97"
        in layer.would(frame.assign(owner=spaced)).diagnosis.message
    )


def test_a_counter_in_a_feed_is_no_shift():
    slices = [parcels().assign(sequence=range(200 * day, 200 * day + 200)) for day in range(6)]
    layer = History(gs.ExpectValuesToBeStable(feed=True)).after(*slices[:5])
    assert codes(layer.would(slices[5])) == []


def test_a_contract():
    fields = {"parcel_id": "text", "owner": "text", "height": "number"}
    layer = History(gs.ExpectFieldsToMatchContract(fields=fields, required=["owner"]))
    assert codes(layer.would(parcels().assign(owner="2020-01-01"))) == []
    run = layer.would(filled(99, 200))
    assert (told(run), run.findings[0].ids) == (
        [("contract_mismatch", "fail", 2)],
        ["row 199", "row 200"],
    )
    broken = parcels().drop(columns="owner").astype({"height": str}).assign(zone=1)
    breaches = "owner is missing, height is text, not number and zone is not in the contract"
    assert breaches in layer.would(broken).diagnosis.message


def test_lost_values_are_told_beside_lost_rows_and_remarked_on_afterwards():
    layer, emptied = Layer(id_column="parcel_id"), parcels(200).assign(owner=None)
    layer.deliver(parcels(200))
    run = layer.deliver(emptied[:150])
    leading = [each.code for each in run.findings if not each.explained_by]
    assert leading == ["mass_withdrawal", "fill_rate_fell"]
    assert codes(layer.deliver(emptied)) == ["fill_rate_fell"]
    assert layer.deliver(emptied).notes == ["Still emptier than before: owner (0%, once 100%)."]
