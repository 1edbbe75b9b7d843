"""Our expectations beside GX's own, and each GX internal that they rest on."""

import subprocess
import sys
from pathlib import Path

import great_expectations as gx
import great_expectations.expectations as gxe
import pytest
from great_expectations.checkpoint import UpdateDataDocsAction

import ge_spatial as gs
from ge_spatial.plugin import engine
from tests.postgres import PASSWORD
from tests.support import Layer, bow_tie, codes, parcels


def five(**common):
    return [
        gs.ExpectGeometryToBeValid(**common),
        gs.ExpectCentroidToBeStable(**common),
        gs.ExpectVertexRatioToBeBetween(**common),
        gs.ExpectFillRateToNotDecline(**common),
        gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", **common),
    ]


def emptied(frame):
    return frame.assign(owner=frame["owner"].where(frame.index >= 50))


def validate(frame, expectation):
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("layers")
    batches = source.add_dataframe_asset("parcels").add_batch_definition_whole_dataframe("all")
    return batches.get_batch({"dataframe": frame}).validate(expectation)


def test_a_suite_reads_its_data_once(monkeypatch):
    scans, scan = [], engine.scan
    monkeypatch.setattr(engine, "scan", lambda *given: scans.append(given) or scan(*given))
    layer = Layer(*five(), gxe.ExpectColumnValuesToNotBeNull(column="no such column"))
    assert layer.deliver(parcels()).profile.id_columns == ["parcel_id"]
    assert len(scans) == 1


def test_a_saved_project_works_for_a_script_that_never_imports_us():
    context = gx.get_context(mode="file", project_root_dir=".")
    layer = Layer(*five(), context=context, actions=[UpdateDataDocsAction(name="docs")])
    layer.deliver(parcels(200))
    parcels(100).to_parquet("short.parquet")
    script = (
        "import geopandas, great_expectations as gx\n"
        "checkpoint = gx.get_context().checkpoints.get('weekly')\n"
        "result = checkpoint.run({'dataframe': geopandas.read_parquet('short.parquet')})\n"
        "print(result.success, len(next(iter(result.run_results.values())).results))"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout.split() == ["False", "5"]
    assert list(gs.history(".", layer.name)["status"]) == ["pass", "fail"]


def test_a_history_rule_without_install_fails_and_names_the_call():
    result = validate(parcels(), gs.ExpectCentroidToBeStable())
    assert gs.status(result) == "fail"
    assert "install(context)" in result.exception_info["exception_message"]


@pytest.mark.parametrize("result_format", ["BOOLEAN_ONLY", "SUMMARY", "COMPLETE"])
def test_validity_needs_no_install_and_follows_the_result_format(result_format):
    frame = parcels()
    frame.loc[7, "geometry"] = bow_tie(frame.geometry[7])
    expectation = gs.ExpectGeometryToBeValid(id_column="parcel_id", result_format=result_format)
    result = validate(frame, expectation)
    assert not result.success
    assert result.meta["ge_spatial"]["findings"][0]["ids"] == ["P-0007"]
    if result_format == "COMPLETE":
        assert (result.result["observed_value"], result.result["unexpected_count"]) == (1, 1)


@pytest.mark.parametrize(
    ("given", "status", "accepted"),
    [({}, "warn", True), ({"severity": "critical"}, "fail", False)],
)
def test_a_severity_that_the_user_sets_wins_after_reloading(given, status, accepted):
    context = gx.get_context(mode="file", project_root_dir=".")
    layer = Layer(gs.ExpectFillRateToNotDecline(id_column="parcel_id", **given), context=context)
    layer.checkpoint = gx.get_context(mode="file").checkpoints.get("weekly")
    layer.deliver(parcels())
    result = layer.result(emptied(parcels()))
    assert (result.success, gs.status(result)) == (False, status)
    assert gs.runs(result)[0].accepted == accepted


@pytest.mark.parametrize(("severity", "status"), [("critical", "fail"), ("warning", "warn")])
def test_stock_expectations_count_by_their_severity(severity, status):
    stock = gxe.ExpectColumnValuesToNotBeNull(column="owner", severity=severity)
    result = Layer(*five(), stock).result(emptied(parcels()))
    (run,) = gs.runs(result)
    assert (gs.status(result), run.status, run.accepted) == (status, status, True)
    assert run.findings[0].count == 50


def test_a_suite_parameter_is_the_threshold_on_record():
    layer = Layer(
        gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", max_rate={"$PARAMETER": "r"})
    )
    for count in (200, 196):
        result = layer.checkpoint.run({"dataframe": parcels(count)}, {"r": 0.01})
    (finding,) = gs.runs(result)[0].findings
    assert (finding.code, finding.thresholds["max_rate"]) == ("unexplained_drops", 0.01)


def test_rows_under_a_condition_have_a_history_of_their_own():
    tall = {"row_condition": "height > 20", "condition_parser": "pandas"}
    layer = Layer(gs.ExpectCentroidToBeStable(), gs.ExpectCentroidToBeStable(**tall))
    frame = parcels()
    runs = gs.runs(layer.result(frame))
    assert len({run.name for run in runs}) == 2
    assert {run.profile.rows for run in runs} == {200, (frame["height"] > 20).sum()}


def test_nothing_is_recorded_when_one_of_ours_could_not_run():
    layer = Layer(*five(), gs.ExpectFillRateToNotDecline(fields=["ownr"]))
    result = layer.result(parcels())
    assert (gs.status(result), gs.runs(result)) == ("fail", [])
    assert "Did you mean 'owner'?" in result.describe()
    with pytest.raises(gs.CheckError, match="no layer named"):
        gs.history(layer.context, layer.name)


def test_a_suite_with_no_history_rule_never_moves_the_reference():
    layer = Layer(gs.ExpectGeometryToBeValid())
    layer.deliver(parcels())
    second = layer.deliver(parcels(10))
    assert (second.accepted, second.reference, codes(second)) == (False, None, [])


def test_the_five_alone_keep_a_double_load_out_of_the_history():
    layer = Layer(*five())
    layer.deliver(parcels())
    run = layer.deliver(parcels().iloc[[*range(200)] * 2])
    assert (run.diagnosis.code, run.accepted) == ("duplicate_load", False)


def test_install_saves_a_variable_and_refuses_a_password(postgres_url, monkeypatch):
    context = gx.get_context(mode="file", project_root_dir=".")
    with pytest.raises(gs.CheckError, match="password") as refusal:
        gs.install(context, store=postgres_url)
    assert PASSWORD not in str(refusal.value)
    monkeypatch.setenv("HISTORY_URL", postgres_url)
    docs = [UpdateDataDocsAction(name="docs")]
    Layer(*five(), context=context, store="${HISTORY_URL}", actions=docs).deliver(parcels())
    assert len(gs.history(".", Layer.name)) == 1
    files = [path for path in Path("gx").rglob("*") if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]
    monkeypatch.delenv("HISTORY_URL")
    assert gx.get_context(mode="file").suites.get("parcels")
    with pytest.raises(gs.CheckError, match="HISTORY_URL is not set"):
        gs.history(".", Layer.name)


def test_checking_from_python_leaves_the_current_project_current():
    layer = Layer(*five())
    parcels().to_parquet("parcels.parquet")
    assert gs.check("parcels.parquet", project="elsewhere", no_docs=True).status == "pass"
    assert layer.deliver(parcels()).run == 1
