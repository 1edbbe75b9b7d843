"""A store that version 0.1.0 wrote. Every later version must open it, and go on from it.

It has five runs of `parcels`: 60 features; two of them dropped; a third, with a bow tie that was
accepted; one cut to 30, which was refused; and the third again with a looser threshold.
"""

import shutil
from pathlib import Path

import pytest

import ge_spatial as gs
from tests.support import bow_tie, cli, parcels


@pytest.fixture
def store():
    return f"sqlite:///{shutil.copy(Path(__file__).with_name('format_1.db'), 'history.db')}"


def test_its_history_is_whole(store):
    table = gs.history(None, "parcels", store=store)
    assert list(table["status"]) == ["pass", "pass", "fail", "fail", "pass"]
    assert list(table["rows"]) == [60, 58, 57, 30, 57]
    assert gs.evidence(None, "parcels", 2, store=store).changes.dropped == 2
    assert gs.evidence(None, "parcels", 4, store=store).diagnosis.code == "mass_withdrawal"
    assert list(gs.audit(None, "parcels", store=store)["new"]) == [3]
    assert cli("docs", "--store", store).status == 0


def test_its_digests_and_known_faults_still_hold(store):
    frame = parcels(57, 3)
    frame.loc[0, "geometry"] = bow_tie(frame.geometry[0])
    frame.loc[1, "height"] += 1
    frame.to_file("parcels.gpkg")
    [checked] = gs.check("parcels.gpkg", id="parcel_id", store=store).deliveries
    run = checked.run
    assert (run.status, run.reference, run.changes.retained, run.changes.changed) == (
        "pass",
        5,
        57,
        1,
    )
    assert [fault.code for fault in run.known_faults] == ["invalid_geometry"]
