"""A checkpoint may hold several validations, files and projects. None may hide another."""

import datetime as dt

import geopandas as gpd
import great_expectations as gx
import pytest
from great_expectations.expectations.row_conditions import Column

import ge_spatial as gs
from ge_spatial.plugin.results import inspections
from tests.postgres import sql
from tests.support import Layer, bow_tie, codes, parcels

DROPS = {"id_column": "parcel_id"}


@pytest.fixture
def context():
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    gs.install(context)
    return context


@pytest.fixture
def files(context, tmp_path):
    return context.data_sources.add_pandas_filesystem("files", base_directory=tmp_path)


def checkpoint(context, pairs, *actions):
    """`pairs` are batch definitions with their expectations. Equal lists share a suite."""
    suites, validations = {}, []
    for number, (data, expectations) in enumerate(pairs):
        if id(expectations) not in suites:
            suite = gx.ExpectationSuite(f"suite {number}", expectations)
            suites[id(expectations)] = context.suites.add(suite)
        own = gx.ValidationDefinition(name=f"v{number}", data=data, suite=suites[id(expectations)])
        validations.append(context.validation_definitions.add(own))
    return gx.Checkpoint(name="all", validation_definitions=validations, actions=list(actions))


def two_files(files, north):
    north.to_parquet("north.parquet")
    parcels(50).to_parquet("south.parquet")
    asset = files.add_parquet_asset("parcels")
    return [asset.add_batch_definition_path(n, f"{n}.parquet") for n in ("north", "south")]


def test_a_failure_that_gx_overwrites_still_fails(context, files):
    rules = [gx.expectations.ExpectTableRowCountToEqual(value=50)]
    result = checkpoint(context, [(data, rules) for data in two_files(files, parcels(9))]).run()
    assert (len(result.run_results), result.success) == (1, True)
    assert gs.status(result) == "fail"


def test_two_files_of_one_checkpoint_do_not_share_a_history(context, files):
    rules = [gs.ExpectDropRateResidueToBeLow(**DROPS)]
    result = checkpoint(context, [(data, rules) for data in two_files(files, parcels(99))]).run()
    assert "cannot share the layer name" in result.describe()
    assert (gs.status(result), len(gs.history(context, "files.parcels"))) == ("fail", 1)


def test_an_action_that_writes_one_place_refuses_two_layers(context, tmp_path):
    for name in "ab":
        parcels(20).to_file(f"{name}.gpkg")
    rules = [gs.ExpectGeometryToBeValid()]
    pairs = [(gs.add_layer(context, f"{name}.gpkg"), rules) for name in "ab"]
    result = checkpoint(context, pairs, gs.QuarantineAction(clean="clean.parquet")).run()
    assert gs.status(result) == "fail"
    assert "has several" in inspections(result)[0].actions[0].message
    assert not (tmp_path / "clean.parquet").exists()


def test_a_row_condition_narrows_its_expectation_and_not_the_actions(postgis_url, monkeypatch):
    monkeypatch.setenv("GIS_URL", postgis_url)
    some = gs.ExpectAreaToBeBetween(min_value=1000, row_condition=Column("height") > 30)
    actions = [
        gs.QuarantineAction(clean="clean.parquet"),
        gs.MergeAction(into="${GIS_URL}", table="plots"),
        gs.FindingsAction(path="findings.parquet"),
    ]
    layer, frame = Layer(gs.ExpectIdsToBeUnique(**DROPS), some, actions=actions), parcels(100)
    live = "SELECT count(*) FROM plots WHERE valid_to IS NULL"
    assert gs.status(layer.result(frame)) == "pass"
    assert (len(gpd.read_parquet("clean.parquet")), sql(postgis_url, live)) == (100, [(100,)])

    frame = parcels(101)
    frame["geometry"] = frame.scale(0.5, 0.5)
    assert gs.status(layer.result(frame)) == "fail"
    assert sql(postgis_url, live) == [(100,)]
    assert len(gpd.read_parquet("findings.parquet")) == (frame.height > 30).sum()


def test_variables_come_from_the_checkpoints_own_project(tmp_path):
    def project(name):
        context = gx.get_context(mode="file", project_root_dir=tmp_path / name)
        context.save_config_variable("OUT", f"{name}.parquet")
        return gx.get_context(mode="file", project_root_dir=tmp_path / name)

    action = gs.QuarantineAction(clean="${OUT}")
    layer = Layer(gs.ExpectGeometryToBeValid(), context=project("staging"), actions=[action])
    project("production")
    layer.deliver(parcels(5))
    assert [path.name for path in tmp_path.glob("*.parquet")] == ["staging.parquet"]


def test_partitions_are_ordered_by_their_dates_however_they_are_asked_for(context, files):
    for month, count in (("01", 90), ("02", 100), ("03", 30)):
        parcels(count).to_parquet(f"2026-{month}.parquet")
    pattern = r"(?P<year>\d{4})-(?P<month>\d{2}).parquet"
    monthly = files.add_parquet_asset("parcels").add_batch_definition_monthly("m", regex=pattern)
    run = checkpoint(
        context, [(monthly, [gs.ExpectDropRateResidueToBeLow(feed=False, **DROPS)])]
    ).run
    asked = [{"year": "2026", "month": "02"}, *({"month": m, "year": "2026"} for m in ("03", "01"))]
    outcomes = [gs.runs(run(batch_parameters=each))[0].outcome for each in asked]
    assert outcomes == ["accepted", "refused", "backfill"]


def name_column(layer, column):
    suite = layer.checkpoint.validation_definitions[0].suite
    suite.expectations[0].column = column
    suite.save()


@pytest.mark.parametrize("columns", [("geometry", "geom"), ("geom", "geometry")])
def test_naming_the_only_geometry_column_keeps_the_history(columns):
    layer = Layer(gs.ExpectDropRateResidueToBeLow(column=columns[0], **DROPS))
    layer.deliver(parcels(100).rename_geometry("geom"))
    name_column(layer, columns[1])
    assert codes(layer.deliver(parcels(50).rename_geometry("geom"))) == ["mass_withdrawal"]


def test_a_second_geometry_column_has_its_own_history():
    frame = parcels(20).assign(label=lambda frame: frame.centroid)
    layer = Layer(gs.ExpectDropRateResidueToBeLow(**DROPS))
    layer.deliver(frame)
    name_column(layer, "label")
    assert layer.deliver(frame).name == "layers.parcels.label"


def test_a_required_argument_may_be_a_suite_parameter():
    layer = Layer(gs.ExpectRegisterCountToBeReached(count={"$PARAMETER": "census"}))
    given = {"batch_parameters": {"dataframe": parcels(20)}}
    statuses = [
        gs.status(layer.checkpoint.run(expectation_parameters={"census": count}, **given))
        for count in (20, 21)
    ]
    assert statuses == ["pass", "warn"]


def test_any_rule_that_uses_history_refuses_an_empty_delivery():
    run = Layer(gs.ExpectRowCountToBeStable()).deliver(parcels(0))
    assert (codes(run), run.outcome) == (["geometry_missing"], "refused")


def test_a_private_field_must_exist_at_first_and_cannot_be_the_id():
    for arguments, message in [
        ({"private_fields": ["ownr"]}, "Did you mean 'owner'?"),
        ({"private_fields": ["parcel_id"], **DROPS}, "parcel_id is private"),
    ]:
        result = Layer(gs.ExpectGeometryToBeValid(**arguments)).result(parcels(5))
        assert (gs.runs(result), message in result.describe()) == ([], True)
    layer = Layer(private_fields=["owner"], **DROPS)
    layer.deliver(parcels(5))
    assert layer.deliver(parcels(5).drop(columns="owner")).status == "pass"


def test_common_slips_are_named():
    with pytest.raises(gs.CheckError, match="Did you mean id_column"):
        gs.ExpectGeometryToBeValid(id="parcel_id")
    with pytest.raises(gs.CheckError, match="Did you mean 'id_column'"):
        gs.starter_suite("cadastre", id_colum="parcel_id")
    with pytest.raises(gs.CheckError, match="takes a GX context"):
        gs.install(".")
    with pytest.raises(gs.CheckError, match="Check the year"):
        gs.run_options(published_at=dt.datetime.now() + dt.timedelta(days=365))
    result = Layer(gs.ExpectGeometryToBeValid(column="owner")).result(parcels(5))
    assert "holds no WKB or WKT" in result.describe()


def test_a_reused_delivery_id_is_told():
    layer, monday = Layer(**DROPS), dt.datetime(2026, 1, 5)
    frame = parcels(20)
    assert layer.deliver(frame, delivery=monday).provenance.delivery == "2026-01-05T00:00:00"
    frame.loc[0, "geometry"] = bow_tie(frame.geometry[0])
    assert (
        "Run 1 had this delivery's id and other content"
        in layer.deliver(frame, delivery=monday).notes[0]
    )


def test_a_history_that_will_not_outlive_the_process_says_so_once(tmp_path):
    def warned(layer):
        return any("lives in memory" in note for note in layer.deliver(parcels(5)).notes)

    fleeting = Layer()
    assert [warned(fleeting), warned(fleeting)] == [True, False]
    assert not warned(Layer(store=f"sqlite:///{tmp_path}/kept.db"))
    assert not warned(Layer(context=gx.get_context(mode="file")))
