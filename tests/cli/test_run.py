import json
from pathlib import Path

import great_expectations as gx
import pytest

import ge_spatial as gs
from tests.support import cli, parcels

pytestmark = pytest.mark.usefixtures("deliveries")
START = "source: whole.gpkg\nid: parcel_id\nno_docs: true\n"


def run(text, *options, encoding="utf-8"):
    Path("check.yml").write_text(text, encoding=encoding)
    return cli("run", "check.yml", "--format", "json", *options)


def thresholds(line):
    return {check["expectation"]: check["thresholds"] for check in line["checks"]}


def test_init_writes_a_file_that_runs_from_anywhere():
    assert cli("init", "whole.gpkg", "-o", "checks/parcels.yml").status == 0
    assert "unique today: parcel_id" in Path("checks/parcels.yml").read_text()
    assert cli("init", "whole.gpkg", "-o", "checks/parcels.yml").status == 2
    assert cli("run", "checks/parcels.yml", "--no-docs").status == 0
    assert cli("run", "checks/parcels.yml", "--no-docs", "--source", "short.gpkg").status == 1


def test_entries_override_add_and_remove_expectations(monkeypatch):
    monkeypatch.setenv("MOST", "3")
    ran = run(
        START
        + """expectations:
  - type: expect_vertex_ratio_to_be_between
    max_value: ${MOST}
  - {type: ExpectCentroidToBeStable, enabled: false}
  - type: expect_column_values_to_be_between
    kwargs: {column: height, max_value: 30}
"""
    )
    (line,) = ran.lines
    assert thresholds(line)["expect_vertex_ratio_to_be_between"]["max_value"] == 3
    assert "expect_centroid_to_be_stable" not in thresholds(line)
    assert (ran.status, line["findings"][0]["count"]) == (1, (parcels()["height"] > 30).sum())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it(encoding):
    text = (
        "Name: no\r\n\r\nSOURCE: whole.gpkg\r\nid: PARCEL_ID\r\nno-docs: yes\r\ndelivery: 0112\r\n"
    )
    (line,) = run(f"{text}contract-version: 2.10\r\nretirements:\r\n", encoding=encoding).lines
    provenance = line["provenance"]
    assert (line["name"], line["profile"]["id_columns"], line["docs"]) == (
        "no",
        ["parcel_id"],
        None,
    )
    assert (provenance["delivery"], provenance["contract_version"]) == ("0112", "2.10")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (START + "retirments: r.csv", "Did you mean 'retirements'?"),
        (START + "id: other", "line 4"),
        (START + "store: ${NO_SUCH_VARIABLE}", "NO_SUCH_VARIABLE is not set"),
        (START + "expectations:\n\t- type: x", "not tabs"),
        (START + "expectations: [{type: expect_geometry_to_be_vaild}]", "to_be_valid'?"),
        (START + "expectations: [{type: ExpectGeometryToBeValid, mosly: 1}]", "'mostly'?"),
        (START + "expectations: [{type: ExpectGeometryToBeValid, mostly: 95}]", "equal to 1"),
        (START + "expectations:\n- type: ExpectGeometryToBeValid\n  mostly: 0,9", "decimal point"),
        (START + "expectations: [{type: expect_column_values_to_be_null, column: x}]", "column x"),
        (START + "expectations: [expect_geometry_to_be_valid]", "expectations"),
        (START + "actions: [{type: notfy}]", "Did you mean 'notify'?"),
        (START + "name: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (
            START
            + "a: &a [1, 1]\n"
            + "".join(
                f"{c}: &{c} [{f'*{p}, ' * 9}]\n" for p, c in zip("abcdefg", "bcdefgh", strict=True)
            ),
            "10,000 values",
        ),
        ("", "must hold options"),
        ("name: parcels", "names no source"),
    ],
)
def test_a_mistake_is_named(text, cause):
    ran = run(text)
    assert (ran.status, ran.out) == (2, "")
    assert cause.split()[0] in ran.err
    assert cause.split()[-1] in ran.err
    assert "Unexpected" not in ran.err


def test_a_suite_of_the_project_is_read_as_it_is_saved():
    context = gx.get_context(mode="file", project_root_dir=".")
    drops = gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", layer_name="land", max_rate=0.01)
    context.suites.add(gx.ExpectationSuite("mine", [drops]))
    (line,) = run("source: whole.gpkg\nsuite: mine\nno_docs: true").lines
    assert line["name"] == "land"
    assert thresholds(line) == {"expect_drop_rate_residue_to_be_low": {"max_rate": 0.01}}


def test_a_checkpoint_saved_in_the_project_runs_by_name():
    context = gx.get_context(mode="file", project_root_dir=".")
    validation = gx.ValidationDefinition(
        name="parcels",
        data=gs.add_layer(context, "whole.gpkg"),
        suite=context.suites.add(gs.standard_suite("parcels", id_column="parcel_id")),
    )
    validations = [context.validation_definitions.add(validation)]
    context.checkpoints.add(gx.Checkpoint(name="weekly", validation_definitions=validations))
    before = Path("gx/great_expectations.yml").read_text()
    assert cli("run", "weekly").status == 0
    Path("short.gpkg").replace("whole.gpkg")
    assert cli("run", "weekly", "--format", "json").lines[0]["changes"]["dropped"] == 50
    assert "Did you mean 'weekly'?" in cli("run", "weakly").err
    assert Path("gx/great_expectations.yml").read_text() == before


def test_tune_leaves_out_refusals_and_writes_what_the_next_run_uses():
    counts = (1000, 996, 990, 988, 500, 497, 495)  # the worst clean week loses 6 of 996 or 3 of 500
    for week, count in enumerate(counts):
        parcels(count).to_parquet(f"week{week}.parquet")
    weeks = [f"week{week}.parquet" for week in range(len(counts))]
    options = ("--name", "parcels", "--id", "parcel_id", "--no-docs", "--report-only")
    cli("check", *weeks[:2], *options)
    assert "needs 5 clean deliveries" in cli("tune", "parcels").err
    cli("check", *weeks[2:], *options)
    (proposal,) = cli("tune", "parcels", "--only", "max_rate", "--format", "json").lines
    assert proposal["worst"] == pytest.approx(6 / 996)
    assert 6 / 996 < proposal["proposed"] < 0.05
    assert proposal["would_alert"] == [5]

    Path("check.yml").write_text("# mine\nname: parcels\nsource: week6.parquet\nid: parcel_id\n")
    assert cli("tune", "parcels", "--write", "check.yml", "--by", "steward").status == 0
    assert Path("check.yml").read_text().startswith("# mine\n")
    (line,) = cli("run", "check.yml", "--no-docs", "--format", "json").lines
    in_force = thresholds(line)["expect_drop_rate_residue_to_be_low"]
    assert in_force["max_rate"] == proposal["proposed"]
    audit = gs.audit(None, "parcels")
    assert list(audit[audit["setting"] == "max_rate"]["by"]) == ["steward"]
    assert "steward changed max_rate" in cli("history", "parcels").out

    gx.get_context(mode="file").suites.add(gs.standard_suite("saved"))
    gs.tune(None, "parcels", write="saved", only=["max_rate"])
    cli("tune", "parcels", "--write", "new.yml")
    assert cli("run", "new.yml", "--no-docs", "--read-only").status == 0
    assert json.loads(Path("gx/expectations/saved.json").read_text())["name"] == "saved"
