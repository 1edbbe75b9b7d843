import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import great_expectations as gx
import pytest

from tests.postgres import PASSWORD
from tests.support import bow_tie, cli, parcels

pytestmark = pytest.mark.usefixtures("deliveries")
QUIET = ("--id", "parcel_id", "--no-docs")


def runs_on_record(*where):
    return len(cli("history", "parcels", "--format", "json", *where).lines)


def test_a_truncated_delivery_fails_and_the_printed_command_accepts_it():
    first = cli("check", "whole.gpkg", *QUIET, "--project", "a project")
    assert (first.status, first.err.count("new history")) == (0, 1)
    short = cli("check", "short.gpkg", *QUIET, "--project", "a project")
    lines = short.out.splitlines()
    assert short.status == 1
    assert len(lines) < 15
    assert "mass_withdrawal (fail): 50 of 200 features" in lines[1]
    (command,) = (line.partition("ge-spatial ")[2] for line in lines if "accept " in line)
    assert cli(*shlex.split(command)).status == 0
    assert cli("check", "short.gpkg", *QUIET, "--project", "a project").status == 0


def test_json_has_the_documented_keys():
    ran = cli("check", "whole.gpkg", "short.gpkg", "--name=x", "--id=parcel_id", "--format=json")
    first, short = ran.lines
    assert (first["changes"], first["diagnosis"], first["run"]) == (None, None, 1)
    assert first["not_evaluated"]
    assert (short["name"], short["status"], short["accepted"]) == ("x", "fail", False)
    assert short["diagnosis"]["code"] == "mass_withdrawal"
    profile = short["profile"]
    assert (profile["rows"], profile["vertices"], profile["crs"]) == (150, 750, "EPSG:25832")
    assert profile["fields"]["height"].items() >= {"type": "number", "distinct": 31}.items()
    assert short["changes"] == dict.fromkeys(("added", "moved", "changed", "retired"), 0) | {
        "matched_by": "id",
        "retained": 150,
        "dropped": 50,
        "unexplained": 50,
    }
    assert short["findings"][0].keys() >= {"expectation", "code", "level", "ids", "thresholds"}
    assert "mass_withdrawal" in Path(short["docs"]).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "status"),
    [((), 0), (("--fail-on", "warn"), 1), (("--fail-on", "warn", "--report-only"), 0)],
)
def test_the_exit_status_of_a_warning(options, status):
    parcels().assign(owner=None).to_file("next.gpkg", layer="parcels")
    ran = cli("check", "whole.gpkg", "next.gpkg", "--name", "parcels", *QUIET, *options)
    assert (ran.status, "WARN" in ran.out) == (status, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("nowhere.gpkg",), "nowhere.gpkg"),
        (("next.gpkg", "--id", "parcelid"), "Did you mean 'parcel_id'?"),
        (("next.gpkg", "--sample", "7"), "sample"),
        (("next.gpkg", "--crs", "EPSG:banana"), "EPSG:banana"),
        (("next.gpkg", "--published-at", "01/02/2027"), "2024-01-31"),
        (("next.gpkg", "--id", "parcel_id", "--retirements", "none.csv"), "none.csv"),
        (("next.gpkg", "--retirements", "none.csv"), "--id"),
        (("next.gpkg", "--suite", "standart"), "Did you mean 'standard'?"),
        (("next.gpkg", "--store", "mysql://db/history"), "SQLite or PostgreSQL"),
        (("next.gpkg", "--merge-table", "parcels"), "--merge-into"),
        (("next.gpkg", "short.gpkg"), "--name"),
        (("next.gpkg", "nowhere.gpkg", "--name", "parcels"), "nowhere.gpkg"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_history(arguments, cause):
    cli("check", "whole.gpkg", *QUIET)
    ran = cli("check", *arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert cause in ran.err
    assert "Unexpected" not in ran.err
    assert runs_on_record() == 1


def test_names_that_differ_only_in_digits_are_not_guessed_at():
    for name in ("parcels_0112", "parcels_0119", "roads_0119"):
        parcels().to_parquet(f"{name}.parquet")
    assert cli("check", "parcels_0112.parquet", *QUIET).status == 0
    assert cli("check", "roads_0119.parquet", *QUIET).status == 0
    ran = cli("check", "parcels_0119.parquet", *QUIET)
    assert (ran.status, "--name parcels_0112" in ran.err) == (2, True)


def test_ci_does_not_pass_for_ever_on_an_empty_disk(monkeypatch):
    monkeypatch.setenv("CI", "true")
    for _ in range(2):
        ran = cli("check", "whole.gpkg", *QUIET)
        assert (ran.status, "--new-history" in ran.err) == (2, True)
    assert cli("check", "whole.gpkg", *QUIET, "--new-history").status == 0
    assert cli("check", "next.gpkg", *QUIET).status == 0
    replay = ("whole.gpkg", "next.gpkg", "--name", "parcels", "--project", "other")
    assert cli("check", *replay, *QUIET).status == 0


def test_runners_with_no_disk_share_a_history_and_keep_no_password(postgres_url, monkeypatch):
    monkeypatch.setenv("CI", "true")
    shared = ("--id", "parcel_id", "--store", postgres_url)
    assert cli("check", "whole.gpkg", *shared, "--project", "one").status == 0
    ran = cli("check", "short.gpkg", *shared, "--project", "two")
    assert ran.status == 1
    assert PASSWORD not in ran.out + ran.err
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]
    assert runs_on_record("--store", postgres_url) == 2
    wrong = cli("check", "next.gpkg", "--store", postgres_url.replace(PASSWORD, "s3cret"))
    assert (wrong.status, "s3cret" in wrong.err) == (2, False)


def test_the_users_project_is_left_as_it_was():
    context = gx.get_context(mode="file", project_root_dir=".")
    context.suites.add(gx.ExpectationSuite("mine"))
    context.build_data_docs()
    before = Path("gx/great_expectations.yml").read_text()
    assert cli("check", "whole.gpkg").status == 0
    assert Path("gx/great_expectations.yml").read_text() == before
    assert Path("gx/uncommitted/data_docs/local_site/expectations/mine.html").exists()


@pytest.mark.parametrize("name", ["../../up", "Flurstücke <b>/2027", "x" * 200, "a.b:c"])
def test_any_name_stays_inside_the_project(name):
    (line,) = cli("check", "whole.gpkg", "--name", name, "--project", "p/q", "--format=json").lines
    assert line["name"] == name
    assert Path(line["docs"]).resolve().is_relative_to(Path("p/q/gx").resolve())
    assert Path(line["docs"]).exists()
    assert [path.name for path in Path("p").iterdir()] == ["q"]


def test_report_files_keep_users_text_as_text():
    frame = parcels()
    frame.loc[0, ["parcel_id", "geometry"]] = "<b>|[x](y) @all\x07", bow_tie(frame.geometry[0])
    frame.to_file("next.gpkg", layer="parcels")
    ran = cli("check", "next.gpkg", *QUIET, "--junit", "out/j.xml", "--markdown", "out/s.md")
    assert "\x07" not in ran.out
    root = ElementTree.parse("out/j.xml").getroot()
    (failure,) = root.iter("failure")
    assert (failure.get("type"), root.get("failures")) == ("invalid_geometry", "1")
    assert "<b>|[x](y)" in failure.text
    assert int(root.get("skipped")) > 0
    assert "&lt;b&gt;\\|\\[x\\](y) @\u200ball" in Path("out/s.md").read_text(encoding="utf-8")


def test_a_report_that_cannot_be_written_loses_no_run():
    ran = cli("check", "whole.gpkg", *QUIET, "--junit", "whole.gpkg/j.xml", "--markdown", "s.md")
    assert (ran.status, runs_on_record(), Path("s.md").exists()) == (3, 1, True)


def test_help_imports_nothing_heavy():
    script = "import sys, ge_spatial.cli; print({'great_expectations', 'numpy'} & {*sys.modules})"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout.strip() == "set()"


def test_the_demo_finds_its_faults_and_prints_its_page():
    ran = cli("demo")
    assert ran.status == 0
    assert Path(ran.out.splitlines()[-1]).is_file()
    rows = cli("history", "parcels", "--project", "ge-spatial-demo", "--format", "json").lines
    faults = {7: "axes_swapped", 9: "fill_rate_fell", 10: "mass_withdrawal"}
    assert {row["run"]: row["diagnosis"] for row in rows if row["diagnosis"]} == faults


@pytest.mark.parametrize("mistake", [["gone.gpkg"], ["plots.gpkg", "--sample", "7"]])
def test_a_check_that_cannot_run_leaves_no_passing_report(mistake, tmp_path):
    parcels(5).to_file("plots.gpkg")
    reports = "--junit", "junit.xml", "--markdown", "summary.md", "--no-docs"
    assert cli("check", "plots.gpkg", *reports).status == 0
    assert cli("check", *mistake, *reports).status == 2
    assert 'errors="1"' in (tmp_path / "junit.xml").read_text()
    assert "could not run" in (tmp_path / "summary.md").read_text()
