"""What the pages say, and when they are written."""

import json
import re
import shutil
from datetime import datetime, timezone
from pathlib import Path

import pytest

import ge_spatial as gs
from ge_spatial.core.record import ActionOutcome, Example, Finding
from ge_spatial.report.downloads import evidence_schema
from ge_spatial.report.site import Site
from ge_spatial.report.templates import Templates
from ge_spatial.store import Store
from ge_spatial.workflows.projects import find_store
from tests.report.pages import MARKUP, SITE, check, text
from tests.support import bow_tie, cli, parcels

PAGES = SITE / "spatial"
LAYER = PAGES / "layers" / "parcels"
OVERRIDES = Path("gx", "plugins", "custom_data_docs", "ge_spatial")


def crossed(frame):
    frame.loc[0, "geometry"] = bow_tie(frame.geometry[0])
    return frame


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Run 2 gains an invalid parcel, and run 3 loses a quarter of the rest and its owners."""
    project = tmp_path_factory.mktemp("project")
    third = crossed(parcels(150))
    third.loc[:74, "owner"] = None
    check(project, "parcels", parcels(), crossed(parcels()), third, id="parcel_id")
    check(project, "benches", parcels(), id="parcel_id")
    return project


@pytest.fixture
def project(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_all_layers_lists_the_worst_first_and_owns_up_to_what_was_not_evaluated(project):
    seen = text(PAGES / "index.html")
    assert re.search(r"parcels 150 features Failed Mass withdrawal 50 of 200 .* benches", seen)
    assert re.search(r"benches 200 features Passed Nothing found. \d+ rules not evaluated", seen)
    assert "ge-spatial accept" not in seen


def test_a_layer_says_when_each_problem_began_and_how_fields_filled(project):
    problems = text(LAYER / "index.html", "problems")
    assert re.search(r"Invalid geometry [^,]+, run 2 2 runs, up to run 3 Still there", problems)
    assert re.search(r"Mass withdrawal .*?, run 3 1 run Still there", problems)
    assert "1 2 3× owner 100 100 ▼50" in text(LAYER / "index.html", "fill-rates")
    assert "<title>Run 3: 150; refused</title>" in (LAYER / "index.html").read_text("utf-8")


def test_a_run_gives_its_match_completeness_thresholds_and_provenance(project):
    page = LAYER / "run-3.html"
    assert "Refused. It was kept out of the baselines, and run 2 stayed the reference" in text(page)
    assert "50 dropped 0 retired, 50 unexplained 150 retained" in text(page, "changes")
    block = text(page, "completeness")
    assert "prior version (run 2) Extent the whole layer Expected 200 Missing 50" in block
    assert "owner 50% 75 of 150 every row" in block
    assert "min_value: 0.5 max_value: 2.0" in text(page, "checks")
    assert "ISO 19157 measure 26" in text(page)
    digest = json.loads((LAYER / "run-3.json").read_bytes())["profile"]["content_digest"]
    assert f"Content digest {digest}" in text(page, "provenance")


def test_a_first_run_does_not_read_as_all_clear(project):
    page = LAYER / "run-1.html"
    assert "Nothing found by the rules that could run" in text(page)
    assert "Mass withdrawal" in text(page, "not-evaluated")
    assert "Not evaluated Few features may disappear" in text(page, "checks")


def test_an_update_leaves_earlier_runs_and_other_layers_alone(project):
    def stamps():
        return {file: file.stat().st_ino for file in PAGES.glob("layers/*/*")}

    before, evidence = stamps(), (LAYER / "run-3.json").read_bytes()
    check(project, "parcels", parcels(), id="parcel_id")
    written = {file for file, stamp in stamps().items() if before.get(file) != stamp}
    assert {file.parent for file in written} == {LAYER}
    assert {file.name for file in written if file.suffix == ".html"} == {
        "index.html",
        "run-3.html",  # for its link to the next
        "run-4.html",
    }
    assert (LAYER / "run-3.json").read_bytes() == evidence
    assert "Not raised again in run 4" in text(LAYER / "index.html", "problems")


def test_an_update_catches_up_with_what_other_jobs_stored(project):
    check(project, "benches", parcels(201), id="parcel_id", no_docs=True)
    facts = {"rows to hand back": [{"id": MARKUP, "category": "irreparable"}], "kept": 1200}
    now = datetime.now(timezone.utc)
    outcome = ActionOutcome(action="notify", ok=False, message="No answer.", at=now, facts=facts)
    find_store(project).append("parcels", 1, outcome)
    check(project, "trees", parcels(), id="parcel_id")
    assert "1 added" in text(PAGES / "layers/benches/run-2.html", "changes")
    actions = text(LAYER / "run-1.html", "actions")
    assert "Failed Notify. No answer." in actions
    assert f"Rows to hand back Id Category {MARKUP} irreparable Kept 1,200" in actions


def test_acceptances_and_loosened_thresholds_are_on_record(project):
    evidence = (LAYER / "run-3.json").read_bytes()
    gs.accept(project, "parcels", by="steward", reason="The district was handed over")
    assert "Failed, accepted" in text(PAGES / "index.html")
    assert "Accepted afterwards by steward" in text(LAYER / "run-3.html")
    assert (LAYER / "run-3.json").read_bytes() == evidence
    looser = [{"type": "expect_vertex_ratio_to_be_between", "max_value": 3}]
    check(project, "parcels", parcels(151), id="parcel_id", expectations=looser, by="engineer")
    change = "max_value of expect_vertex_ratio_to_be_between went from 2.0 to 3.0"
    audit = text(LAYER / "index.html", "audit")
    assert f"engineer {change}, from run 4. Loosened" in audit
    assert "steward Accepted run 3: “The district was handed over”" in audit
    assert f"Loosened for this run: {change}" in text(LAYER / "run-4.html")


def test_docs_rebuilds_the_same_pages(project):
    before = contents(PAGES / "layers")
    shutil.rmtree(SITE)
    assert cli("docs").out.strip() == str(project / PAGES / "index.html")
    assert contents(PAGES / "layers") == before


def test_docs_needs_only_the_store(project):
    assert (
        cli("docs", "--project", "new", "--store", find_store(project).database.address).status == 0
    )
    page = "new" / LAYER / "run-3.html"
    assert text(page) == text(LAYER / "run-3.html").replace(" · GX's validation result", "")


def test_docs_refuses_an_empty_store(tmp_path):
    ran = cli("docs", "--store", f"sqlite:///{tmp_path}/none.db")
    assert (ran.status, "has no runs to show" in ran.err) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_the_pages_of_another_store_are_replaced(project):
    other = f"sqlite:///{project}/other.db"
    check(
        project, "parcels", *(parcels(count) for count in range(70, 73)), store=other, no_docs=True
    )
    check(project, "parcels", parcels(73), store=other)
    assert "70 features" in text(LAYER / "run-1.html")
    assert "benches" not in text(PAGES / "index.html")


def test_a_read_only_run_gets_a_page_and_leaves_the_layer_as_it_was(project):
    before = contents(LAYER)
    checked = check(project, "parcels", parcels(20), id="parcel_id", read_only=True)
    assert "180 of 200 features" in text(checked.docs)
    assert "Read-only. Nothing was added to the history." in text(checked.docs)
    assert before.items() < contents(LAYER).items()


def test_a_backfill_does_not_speak_for_the_layer(tmp_path):
    check(tmp_path, "parcels", parcels(), published_at="2026-02-01")
    check(tmp_path, "parcels", crossed(parcels(50)), published_at="2026-01-01")
    assert "200 features Passed" in text(PAGES / "index.html")
    assert "backfill" in text(LAYER / "index.html", "runs")


def test_users_override_templates_and_styles(project):
    (OVERRIDES / "static").mkdir(parents=True)
    (OVERRIDES / "static" / "custom.css").write_text(":root { --navy: teal }")
    footer = '{% extends "default/base.html" %}{% block footer %}City of Elsewhere{% endblock %}'
    (OVERRIDES / "base.html").write_text(footer)
    check(project, "benches", parcels(201), id="parcel_id")
    assert text(LAYER / "run-1.html").endswith("City of Elsewhere")
    assert "teal" in (PAGES / "static" / "custom.css").read_text()


@pytest.mark.parametrize("mistake", ["{% if %}", "{{ no_such_value }}"])
def test_a_broken_override_is_named(project, mistake):
    (OVERRIDES / "run").mkdir(parents=True)
    (OVERRIDES / "run" / "map.html").write_text(f"\n{mistake}")
    ran = cli("docs")
    assert ran.status == 2
    assert f"{project / OVERRIDES / 'run' / 'map.html'}, line 2" in ran.err


def test_the_largest_run_stays_under_three_megabytes(project):
    """Twenty findings about ten million features, each with as many examples as are ever kept."""
    (run,) = find_store(project).runs("parcels", [3])
    ring = [[round(9.1234567 + n / 7e4, 7), round(53.1234567 + n / 9e4, 7)] for n in range(500)]
    shape = {"type": "Polygon", "coordinates": [ring]}
    placed = {"position": ring[1], "fault": ring[2], "was": ring[3], "bounds": ring[1] + ring[2]}
    examples = [
        Example(id="<" * 500, reason="&" * 500, shape=shape if n < 50 else None, **placed)
        for n in range(200)
    ]
    about = {"expectation": "e", "level": "fail", "message": "m", "count": 10_000_000}
    run.findings = [Finding(code=f"code_{n}", examples=examples, **about) for n in range(20)]
    run.profile.density.cells = [(90_000 + n, 500_000 + n, 9765) for n in range(1024)]
    run.profile.fields = {f"field_{n}": run.profile.fields["owner"] for n in range(1600)}
    run.run = None
    Site(project / "large", Store(f"sqlite:///{project}/none.db"), Templates()).update([run])
    (page,) = (project / "large").rglob("read-only-*.html")
    assert page.stat().st_size < 3_000_000
    assert "of 10,000,000" in text(page, "where")


def test_the_published_schema_is_current():
    """Rewrite it with the command in docs/data-docs.md."""
    published = Path(__file__).parents[2] / "docs" / "evidence.schema.json"
    assert json.loads(published.read_bytes()) == json.loads(evidence_schema())
