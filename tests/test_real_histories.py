"""Public layers' release histories, replayed and held to the facts that come with them."""

import pytest

from tests.shared_data import HISTORIES, needs_shared_data, unpack_history
from tests.support import cli

pytestmark = needs_shared_data


def replay(name, files):
    options = ("--name", name, "--id", HISTORIES[name], "--no-docs", "--format", "json")
    ran = cli("check", *files, *options, "--report-only")
    assert ran.status == 0, ran.err
    return ran.lines


def test_a_calm_history_raises_nothing(tmp_path):
    files, _ = unpack_history("boston_bike_parking", tmp_path)
    assert [line["findings"] for line in replay("boston_bike_parking", files[4:])] == [[]] * 10


@pytest.mark.parametrize("name", HISTORIES)
def test_the_counts_agree_with_the_facts(name, tmp_path):
    files, facts = unpack_history(name, tmp_path)
    lines = replay(name, files)
    for line, fact in zip(lines, facts, strict=True):
        profile = line["profile"]
        assert (profile["rows"], profile["null_geometries"], profile["vertices"]) == tuple(
            int(fact[column]) for column in ("rows", "null_geom", "total_vertices")
        )
        broken = int(fact["invalid_geom"]) + int(fact["unparseable_geom"])
        assert profile["invalid_geometries"] == broken

    for line, before, fact in zip(lines[1:], facts, facts[1:], strict=False):
        changes = line["changes"]
        assert changes["retained"] + changes["dropped"] == int(before["rows"])
        assert changes["retained"] + changes["added"] == int(fact["rows"])
        if changes["matched_by"] == "id":
            # The facts count distinct ids. We count rows, and match by shape where an id is bad.
            unsound = int(before["duplicate_ids"]) + int(before["null_ids"])
            assert 0 <= changes["dropped"] - int(fact["dropped"]) <= unsound

    if name == "caribbean_faults":
        assert lines[1]["diagnosis"]["code"] == "ids_renumbered"
