"""Spatial expectations on GX's own pages, in a user's own project."""

import re
from pathlib import Path

import great_expectations as gx
import pytest
from great_expectations.checkpoint import UpdateDataDocsAction

import ge_spatial as gs
from tests.report.pages import MARKUP, SITE, check, text
from tests.support import Layer, bow_tie, parcels

CONFIG = Path("gx", "great_expectations.yml")


def documented(*expectations):
    context = gx.get_context(mode="file", project_root_dir=".")
    return Layer(*expectations, context=context, actions=[UpdateDataDocsAction(name="docs")])


def validation_page(run):
    return SITE / "validations" / f"{'/'.join(run.provenance.validation)}.html"


def linked_run(page):
    return page.parent / re.search(r'href="([^"]*/spatial/[^"]*)"', page.read_text("utf-8"))[1]


def test_each_row_has_its_sentence_status_value_threshold_trend_and_ids():
    layer = documented(
        gs.ExpectGeometryToBeValid(id_column="parcel_id"),
        gs.ExpectDropRateResidueToBeLow(max_rate=0.01),
        gx.expectations.ExpectColumnValuesToNotBeNull(column="owner"),
    )
    first = text(validation_page(layer.deliver(parcels(1000))))
    assert re.search(r"Not evaluated At most 1% .*? Not evaluated: ", first)
    assert "Passed Every geometry must be valid." in first

    page = validation_page(layer.deliver(parcels(970)))
    assert "Warning. GX counts a warning as a failure below." in text(page)
    assert "Warning At most 1%" in text(page)
    assert "Unexplained drops 3% over the limit of 1%" in text(page)
    assert "20 of 30 features: P-0970, " in text(page)
    assert "max_rate = 0.01" in text(page)
    assert "Run 2" in text(linked_run(page))

    broken = parcels(970)
    broken.loc[0, ["parcel_id", "geometry"]] = [MARKUP, bow_tie(broken.geometry[0])]
    page = validation_page(layer.deliver(broken))
    assert "Failed Every geometry must be valid. Invalid geometry." in text(page)
    assert f"1 of 1 feature: {MARKUP}" in text(page)
    source = page.read_text("utf-8")
    assert "<img src=x" not in source
    assert "<title>Run 2: 3%, over the limit of 1%</title>" in source
    assert "<polygon" in source


def test_an_expectation_that_could_not_run_says_why():
    layer = documented(gs.ExpectGeometryToBeValid(id_column="<i>parcel</i>"))
    layer.result(parcels())
    (page,) = SITE.glob("validations/**/*.html")
    assert re.search(r"Could not run Every geometry .* '<i>parcel</i>' was not found", text(page))


def test_suite_pages_give_sentences_with_parameters_and_escaped_names():
    layer = documented(
        gs.ExpectFillRateToNotDecline(fields=[MARKUP]),
        gs.ExpectVertexRatioToBeBetween(max_value={"$PARAMETER": "most"}),
    )
    layer.context.build_data_docs()
    seen = text(SITE / "expectations" / "parcels.html")
    assert f"The fill rate of {MARKUP} must not decline." in seen
    assert "as before. max_value is the suite parameter most." in seen
    assert "No delivery has been recorded yet" in text(SITE / "spatial" / "index.html")


def test_the_atomic_renderer_gives_the_sentence():
    expectation = gs.ExpectGeometryToBeValid()
    expectation.render()
    (content,) = expectation.rendered_content
    assert content.value.params["sentence"]["value"] == "Every geometry must be valid."


def test_a_read_only_run_in_a_checkpoint_has_its_page():
    page = validation_page(
        documented(gs.ExpectGeometryToBeValid()).deliver(parcels(), read_only=True)
    )
    assert "Read-only check" in text(linked_run(page))


def test_install_is_saved_once_and_keeps_the_other_settings():
    context = gx.get_context(mode="file", project_root_dir=".")
    site = context.config.data_docs_sites["local_site"]
    site["site_index_builder"]["validation_results_limit"] = 7
    site["store_backend"]["base_directory"] = "published"
    context.update_data_docs_site("local_site", site)
    gs.install(context)
    saved = CONFIG.read_text()
    reloaded = gx.get_context(mode="file", project_root_dir=".")
    gs.install(reloaded)
    assert CONFIG.read_text() == saved
    assert "validation_results_limit: 7" in saved
    reloaded.build_data_docs()
    assert "Spatial layers" in text("gx/published/index.html")
    assert Path("gx/published/spatial/index.html").is_file()


@pytest.mark.parametrize("forget", [False, True])
def test_the_command_line_lists_every_result_and_leaves_the_configuration_alone(tmp_path, forget):
    gx.get_context(mode="file", project_root_dir=".")
    saved = CONFIG.read_text()
    check(tmp_path, "parcels", parcels())
    if forget:
        (SITE / "spatial" / "gx-results.json").write_text("{")
    check(tmp_path, "parcels", parcels(100))
    index = (SITE / "index.html").read_text("utf-8")
    assert re.findall(r"'_validation_success_text': '(\w+)'", index) == ["Failed", "Success"]
    assert re.findall(r"'asset_name': '(\w+)'", index) == ["parcels", "parcels"]
    assert CONFIG.read_text() == saved
