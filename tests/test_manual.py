"""The manual's examples run, its links lead somewhere, and it names all that there is."""

import re
import runpy
import shutil
from pathlib import Path

import great_expectations as gx
import pytest
import typer

import ge_spatial as gs
from ge_spatial.actions import ACTIONS
from ge_spatial.cli import app
from ge_spatial.expectations import EXPECTATIONS
from tests.manual import PAGES, ROOT, examples, follow
from tests.postgres import sql
from tests.support import Layer, cli, codes, parcels

MANUAL = "\n".join((ROOT / page).read_text("utf-8") for page in PAGES)
WITH_HISTORY = ("docs/history.md", "docs/data-docs.md")
APART = ("README.md", "docs/spark.md", "docs/merge.md", "docs/postgis.md", "docs/architecture.md")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "town"
    assert cli("demo", "--project", folder).status == 0
    return folder


@pytest.fixture(autouse=True)
def _deliveries(demo, _own_surroundings):
    shutil.copytree(demo / "deliveries", "deliveries")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page not in APART])
def test_the_examples_run(page, demo):
    if page in WITH_HISTORY:
        shutil.copytree(demo / "gx", "gx")
    follow(page)


def test_the_readme_adds_to_a_suite_that_exists():
    context = gx.get_context(mode="file")
    source = context.data_sources.add_sqlite(
        "files", connection_string="sqlite:///deliveries/parcels_week_08.gpkg"
    )
    table = source.add_table_asset("parcels", table_name="parcels")
    rule = gx.expectations.ExpectColumnValuesToNotBeNull(column="parcel_id")
    validation = gx.ValidationDefinition(
        name="parcels",
        data=table.add_batch_definition_whole_table("whole"),
        suite=context.suites.add(gx.ExpectationSuite("parcels", [rule])),
    )
    validation = context.validation_definitions.add(validation)
    context.checkpoints.add(gx.Checkpoint(name="weekly", validation_definitions=[validation]))
    [run] = gs.runs(follow("README.md")["result"])
    assert (run.status, run.accepted, len(run.checks)) == ("pass", True, 3)


def test_the_examples_on_postgis_run(postgis_url, monkeypatch):
    monkeypatch.setenv("GIS_URL", postgis_url)
    monkeypatch.setenv("GX_URL", postgis_url.replace("postgresql", "postgresql+psycopg"))
    follow("docs/merge.md")
    [run] = gs.runs(follow("docs/postgis.md")["result"])
    assert [(run.profile.rows,)] == sql(postgis_url, "SELECT count(*) FROM parcels")


def test_the_rule_in_the_architecture_page_works():
    layer, flat = Layer(follow("docs/architecture.md")["ExpectHeightsToBeKept"]()), parcels()
    assert codes(layer.deliver(flat.set_geometry(flat.force_3d(5)))) == []
    assert codes(layer.deliver(flat)) == ["heights_lost"]


@pytest.mark.parametrize("page", [*PAGES, "CONTRIBUTING.md"])
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings], anchor


def test_every_command_option_expectation_argument_and_code_is_named():
    names = set()
    for name, command in typer.main.get_command(app).commands.items():
        names |= {name, *(o for each in command.params for o in each.opts if o[:2] == "--")}
    stock = {*gx.expectations.ExpectTableRowCountToEqual.__fields__, "always_critical", "type"}
    for name, kind in (EXPECTATIONS | ACTIONS).items():
        names |= {name, *({*kind.__fields__} - stock - {"name"})}
    for module in Path(gs.__file__).parent.rglob("*.py"):
        names |= set(re.findall(r'Code\(\s*"(\w+)"', module.read_text("utf-8")))
    assert sorted(name for name in names if not re.search(rf"[`. ]{name}\b", MANUAL)) == []


@pytest.mark.parametrize("name", sorted(set(re.findall(r"-m (benchmarks\.\w+)", MANUAL))))
def test_each_benchmark_starts(name, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [name, "--help"])
    with pytest.raises(SystemExit):
        runpy.run_module(name, run_name="__main__")
    assert "usage:" in capsys.readouterr().out
