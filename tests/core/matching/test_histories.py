"""Real release histories, against the facts that were worked out from them with shapely."""

import json
from collections import Counter

import pytest

from ge_spatial.core.matching import match
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.sources import open_source
from tests.core.deliveries import ids
from tests.shared_data import HISTORIES, needs_shared_data, unpack_history

pytestmark = needs_shared_data


def replay(name, folder):
    """Each version after the first, with its facts and its changes. Checks the profiles too."""
    settings, reference = ScanSettings(id_columns=(HISTORIES[name],)), None
    for path, facts in zip(*unpack_history(name, folder), strict=True):
        today = scan(open_source(path), settings, reference)
        profile = today.profile
        assert profile.rows == int(facts["rows"])
        assert profile.invalid_geometries == int(facts["invalid_geom"]) + int(
            facts["unparseable_geom"]
        )
        assert profile.repeated_ids == int(facts["duplicate_ids"])
        if reference:
            yield path, facts, match(reference, today.snapshot)
        reference = today.snapshot


def test_boston(tmp_path):
    for _, facts, changes in replay("boston_bike_parking", tmp_path):
        for count in ("added", "dropped", "retained"):
            assert getattr(changes.counts, count) == int(facts[count])
        assert changes.changed.column("reshaped").sum() == int(facts["geom_changed"])
        assert changes.renumbered.total == 0


def test_faults_are_renumbered_once_and_survive_the_loss_of_their_ids(tmp_path):
    for path, facts, changes in replay("caribbean_faults", tmp_path):
        version, counts = int(path.name[:2]), changes.counts
        assert counts.matched_by == ("proximity" if 4 <= version <= 8 else "id")
        if counts.matched_by == "id":
            assert counts.dropped == int(facts["dropped"])
            assert changes.changed.column("reshaped").sum() == int(facts["geom_changed"])
        else:
            assert counts.dropped < 0.02 * counts.retained
        assert (changes.renumbered.total > 0.9 * counts.retained) == (version == 2)


@pytest.mark.filterwarnings("ignore:Non closed ring")
def test_boundaries_drop_the_ids_that_went(tmp_path):
    """The facts count distinct ids, and this layer repeats some."""

    def id_counts(path):
        features = json.loads(path.read_text(encoding="utf-8"))["features"]
        return Counter(feature["properties"]["id"] for feature in features)

    before = None
    for path, facts, changes in replay("vatspy_boundaries", tmp_path):
        before, now = before or id_counts(min(path.parent.glob("*.geojson"))), id_counts(path)
        dropped = set(ids(changes.dropped))
        renamed = set(changes.renumbered.table["old_id"].to_pylist())
        assert len((dropped | renamed) - now.keys()) == int(facts["dropped"])
        assert all(max(before[each], now[each]) > 1 for each in dropped & now.keys())
        before = now
