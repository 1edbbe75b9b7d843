"""File names, numbers and charts."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ge_spatial.core.record import Gauge
from ge_spatial.report.charts import Reading, chart
from ge_spatial.report.formats import against, amount, points
from ge_spatial.report.paths import slug


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(min_size=1, max_size=300))
def test_any_name_makes_a_short_safe_file_name(name):
    assert re.fullmatch(r"[a-z0-9_][a-z0-9_~-]{0,47}", slug(name))


def test_like_names_and_reserved_ones_get_folders_of_their_own():
    names = ["roads", "Roads", "roads ", "roads/", "..", ".", "道路", "河川", "nul", slug("Roads")]
    assert len({slug(name).casefold() for name in names}) == len(names)
    assert slug("roads") == "roads"
    assert slug("nul") != "nul"


@pytest.mark.parametrize(
    ("value", "unit", "written"),
    [
        (1234567, "count", "1,234,567"),
        (0.199, "share", "19.9%"),
        (0.00035, "share", "0.035%"),
        (-0.25, "share", "−25%"),
        (-1e-12, "share", "0%"),
        (0.5, "ratio", "0.5×"),
        (5566, "m", "5.57 km"),
        (float("inf"), "ratio", "∞×"),
    ],
)
def test_amounts(value, unit, written):
    assert amount(value, unit) == written


def test_a_fill_rate_is_never_rounded_to_all_or_none():
    assert [points(share) for share in (0, 1e-6, 0.884, 0.99999, 1)] == [
        "0",
        "0.1",
        "88.4",
        "99.9",
        "100",
    ]


@pytest.mark.parametrize(
    ("band", "words"),
    [
        ({"high": 4}, "over the limit of 4"),
        ({"high": 5}, "within the limit of 5"),
        ({"high": 0}, "none allowed"),
        ({"low": 6}, "under the minimum of 6"),
        ({"low": 1, "high": 4}, "outside 1 to 4"),
        ({}, ""),
    ],
)
def test_a_gauge_is_told_against_its_band_in_words(band, words):
    assert against(Gauge(label="", value=5, **band)) == words


def readings(*values, refused=()):
    gauges = (Gauge(label="", value=value, high=10) for value in values)
    return [Reading(run, gauge, run in refused) for run, gauge in enumerate(gauges, 1)]


def test_a_refused_run_is_plotted_but_left_out_of_the_line():
    drawn = chart(readings(0, 20, 10, 5, refused=[2]))
    assert [(mark.x, mark.y) for mark in drawn.marks] == [
        (12.5, 100),
        (37.5, 0),
        (62.5, 50),
        (87.5, 75),
    ]
    assert drawn.line == "12.5,100.0 62.5,50.0 87.5,75.0"
    assert {point.split(",")[1] for point in drawn.limits[0].split()} == {"50.0"}


def test_one_wild_run_does_not_flatten_the_rest():
    drawn = chart(readings(2, 1e6, 8, refused=[2]))
    assert (drawn.top, [mark.off_scale for mark in drawn.marks]) == (10, [False, True, False])
