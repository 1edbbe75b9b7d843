"""The pages in a real browser, opened from a folder with the network off."""

import csv
import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import url2pathname

import geopandas as gpd
import jsonschema
import numpy as np
import pytest
import shapely
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

import ge_spatial as gs
from tests.report.pages import MARKUP, SITE, check
from tests.support import bow_tie, parcels

FORMULA = "=HYPERLINK(1)"
ISLANDS = "../Fiji <i>$template</i>"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    first = parcels().rename(columns={"owner": MARKUP})
    first.loc[[3, 4], "parcel_id"] = [MARKUP, FORMULA]
    broken = first[:160].copy()
    for row in (3, 4):
        broken.loc[row, "geometry"] = bow_tie(broken.geometry[row])
    broken.loc[9, "geometry"] = shapely.affinity.translate(broken.geometry[9], 0, -300)
    run = check(project, "parcels", first, first, broken, id="parcel_id")
    gs.accept(project, "parcels", by=MARKUP, reason=MARKUP)

    longitudes = (np.linspace(178, 182, 60) + 180) % 360 - 180
    points = shapely.points(longitudes, -17 + np.arange(60) % 5 / 10)
    fiji = gpd.GeoDataFrame({"id": range(60)}, geometry=points, crs=4326)
    islands = check(project, ISLANDS, fiji, fiji[1:-1], id="id")

    plan = broken.set_crs(None, allow_override=True)
    unplaced = check(project, "plan", plan, id="parcel_id")
    void = check(project, "void", first.set_geometry([None] * 200, crs=first.crs), id="parcel_id")
    pages = {"run": run, "islands": islands, "unplaced": unplaced, "void": void}
    urls = {name: Path(each.docs).as_uri() for name, each in pages.items()}
    return SimpleNamespace(
        **urls,
        root=project / SITE,
        layers=(project / SITE / "spatial" / "index.html").as_uri(),
        layer=Path(run.docs).with_name("index.html").as_uri(),
        evidence=run.run,
        broken=broken,
    )


@pytest.fixture(scope="module")
def browser():
    chromium = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test if one of our pages logs an error, asks the network, or runs a user's text."""
    context = browser.new_context(offline=True)
    page, problems = context.new_page(), []

    def note(problem):
        if "/spatial/" in page.url:  # GX's own pages need the internet
            problems.append(problem)

    def refuse(route):
        note(route.request.url)
        route.abort()

    context.route(re.compile("^(?!file:|blob:)"), refuse)
    page.on("pageerror", note)
    page.on("console", lambda message: message.type == "error" and note(message.text))
    yield page
    assert page.evaluate("window.ran") is None
    context.close()
    assert problems == []


def centre(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def pin(page, name):
    return page.locator("#map").get_by_title(name, exact=True).first


def test_links_lead_from_gx_to_a_run_and_back(site, page):
    page.goto((site.root / "index.html").as_uri())
    page.get_by_role("link", name="Spatial layers").click()
    page.get_by_role("link", name="parcels", exact=True).click()
    page.get_by_role("link", name="Open run 3").click()
    expect(page.get_by_role("heading", level=2).first).to_have_text("Mass withdrawal")
    page.get_by_role("link", name="GX's validation result").click()
    expect(page.get_by_text("Every geometry must be valid.")).to_be_visible()
    assert page.evaluate("window.ran") is None
    page.get_by_role("link", name="Open the diagnosis").click()
    expect(page).to_have_url(site.run)
    page.get_by_role("link", name="← Run 2").click()
    page.get_by_role("link", name="Run 3 →").click()
    page.get_by_role("link", name="All layers").click()
    page.get_by_role("link", name=ISLANDS).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(ISLANDS)
    page.get_by_role("link", name="Data Docs").click()
    expect(page).to_have_url((site.root / "index.html").as_uri())


def test_no_link_is_dead(site):
    pages = [*site.root.glob("spatial/**/*.html"), *site.root.glob("validations/**/*.html")]
    assert len(pages) == 1 + 4 + 7 + 7
    for file in pages:
        links = re.findall(r'<a [^>]*href="([^"]*)"', file.read_text("utf-8"))
        for link in (urlsplit(each) for each in links):
            assert link.scheme or (file.parent / url2pathname(link.path)).exists(), (file, link)


def test_a_row_zooms_to_its_feature_and_fault(site, page):
    page.goto(site.run)
    page.locator("#features").get_by_role("button", name=MARKUP).first.click()
    outline, sheet = page.locator("#map .outline"), page.locator("#map")
    assert outline.bounding_box()["height"] > sheet.bounding_box()["height"] / 3
    # A square turned into a bow tie crosses itself in its middle.
    assert centre(page.locator("#map .halo")) == pytest.approx(centre(outline), abs=3)
    assert centre(outline) == pytest.approx(centre(sheet), abs=3)
    middle = site.broken.envelope.centroid.to_crs(4326)[3]
    told = re.search(r"Fault at ([\d.]+)°E, ([\d.]+)°N", page.locator(".callout").inner_text())
    assert [float(told[1]), float(told[2])] == pytest.approx([middle.x, middle.y], abs=1e-6)
    expect(page.locator(".callout b")).to_have_text(MARKUP)


def test_a_mark_on_the_map_selects_its_row(site, page):
    page.goto(site.run)
    pin(page, "P-0009").click()
    expect(page.locator("#features [aria-current]")).to_contain_text("P-0009")
    was, now = centre(page.locator("#map .was")), centre(page.locator("#map .halo"))
    assert now[1] > was[1] + 100  # it went south


def test_the_legend_and_the_search_filter_both_map_and_table(site, page):
    page.goto(site.run)
    rows = page.locator("#features tr:not(.more) button").filter(visible=True)
    page.get_by_role("link", name="Show them on the map").first.click()
    expect(page.locator("#map .pin")).to_have_count(40)
    expect(rows).to_have_count(40)
    page.get_by_label("Invalid geometry").check()
    expect(page.locator("#map .pin")).to_have_count(42)
    page.get_by_role("searchbox").fill("p-0009")
    expect(rows.first).to_have_text("P-0009")
    assert page.locator("#map .pin").count() == rows.count() < 4


def test_a_layer_astride_the_antimeridian_is_in_one_piece(site, page):
    page.goto(site.islands)
    assert centre(pin(page, "0"))[0] + 400 < centre(pin(page, "59"))[0]  # 178°E, then 178°W
    pin(page, "59").click()
    expect(page.locator(".callout")).to_contain_text("178.000000°W")


def test_a_layer_with_no_crs_is_drawn_in_its_own_units(site, page):
    page.goto(site.unplaced)
    page.get_by_role("button", name=FORMULA).click()
    expect(page.locator(".callout")).to_contain_text("Fault at 565,220, 5,935,020")
    expect(page.locator(".callout a, .leaflet-control-scale")).to_have_count(0)


def test_downloads_are_saved_from_a_folder(site, page):
    page.goto(site.run)
    saved = {}
    for kind in ("JSON", "GeoJSON", "CSV"):
        with page.expect_download() as download:
            page.get_by_role("link", name=f"({kind})").click()
        assert download.value.suggested_filename == f"parcels-run-3.{kind.lower()}"
        download.value.save_as(saved.setdefault(kind, Path(download.value.suggested_filename)))

    evidence = json.loads(saved["JSON"].read_bytes())
    assert evidence == site.evidence.model_dump(mode="json")
    jsonschema.validate(
        evidence, json.loads((site.root / "spatial/evidence.schema.json").read_bytes())
    )

    features = gpd.read_file(saved["GeoJSON"]).to_crs(site.broken.crs)
    invalid = features[features["code"] == "invalid_geometry"]
    assert list(invalid["id"]) == [MARKUP, FORMULA]
    assert invalid.distance(site.broken.envelope.centroid[3:5], align=False).max() < 0.02

    with saved["CSV"].open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows if row["code"] == "invalid_geometry"] == [
        MARKUP,
        f"'{FORMULA}",
    ]
    gone = {row["id"] for row in rows if row["code"] == "mass_withdrawal"}
    assert gone == {f"P-{number:04}" for number in range(160, 200)}


@pytest.mark.parametrize("name", ["layers", "layer", "run", "void"])
def test_pages_are_accessible_and_fit_a_phone(site, page, name):
    page.goto(getattr(site, name))
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    found = Axe().run(page, options={"preload": False}).response["violations"]
    assert [each for each in found if each["impact"] in ("serious", "critical")] == []
    assert page.locator("main img").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_printing_shows_what_is_folded_or_scrolled_away(site, page):
    page.goto(site.layer)
    folded = page.locator("details:not([open])")
    assert folded.count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(folded).to_have_count(0)
    page.goto(site.run)
    page.emulate_media(media="print")
    assert page.locator(".listing .scroll").evaluate("e => e.scrollHeight === e.clientHeight")
    expect(page.locator("#map .pin").first).to_be_visible()
