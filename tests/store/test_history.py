"""The life of a history, as rules.md tells it, on both databases."""

import pytest
import sqlalchemy as sa

import ge_spatial as gs
from ge_spatial.core.urls import normalise_database_url
from ge_spatial.store import Store
from tests.support import Layer, bow_tie, codes, parcels


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path, monkeypatch):
    sqlite = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/history.db" if sqlite else request.getfixturevalue("postgres_url")
    monkeypatch.setenv("HISTORY_URL", url)
    return url


@pytest.fixture
def layer(url):
    return Layer(
        gs.ExpectGeometryToBeValid(),
        gs.ExpectDropRateResidueToBeLow(id_column="parcel_id"),
        store="${HISTORY_URL}",
    )


def with_bow_ties(frame, *rows):
    frame = frame.copy()
    frame.loc[list(rows), "geometry"] = [bow_tie(frame.geometry[row]) for row in rows]
    return frame


def test_a_refused_delivery_is_recorded_and_never_becomes_the_reference(layer):
    first, short, again, good = (layer.deliver(parcels(n)) for n in (200, 150, 150, 201))
    assert (first.accepted, first.changes) == (True, None)
    assert (short.status, short.accepted, codes(short)) == ("fail", False, ["mass_withdrawal"])
    assert (again.reference, again.gap, again.changes.dropped) == (1, 2, 50)
    assert (good.status, good.reference, good.gap, good.changes.added) == ("pass", 1, 3, 1)
    table = gs.history(layer.context, layer.name)
    assert list(table["rows"]) == [200, 150, 150, 201]
    assert list(table["accepted"]) == [True, False, False, True]
    assert gs.evidence(layer.context, layer.name, 2) == short


def test_a_retry_is_evidence_but_is_never_compared_with_itself(layer):
    layer.deliver(parcels(200), delivery="a")
    once = layer.deliver(parcels(210), delivery="b")
    twice = layer.deliver(parcels(210), delivery="b")
    after = layer.deliver(parcels(211), delivery="c")
    assert (twice.run, twice.rerun_of, twice.reference) == (3, 2, 1)
    assert twice.changes == once.changes
    assert (after.reference, after.baseline, after.changes.added) == (3, [1, 3], 1)


def test_accepting_a_refused_run_restarts_from_it(layer):
    for count in (200, 200, 150):
        last = layer.deliver(parcels(count))
    assert f"ge-spatial accept {layer.name} --run 3" in last.diagnosis.message
    gs.accept(layer.context, layer.name, by="steward", reason="the north was handed over")
    after = layer.deliver(parcels(150))
    assert (after.status, after.reference, after.baseline) == ("pass", 3, [3])
    assert gs.evidence(layer.context, layer.name, 3) == last
    with pytest.raises(gs.CheckError, match="accepted already"):
        gs.accept(layer.context, layer.name, by="steward", reason="again")


def test_known_faults_stop_failing_while_a_new_one_fails(layer):
    old = layer.deliver(with_bow_ties(parcels(), 1, 2, 3))
    assert (old.status, old.accepted) == ("fail", True)
    gs.accept(layer.context, layer.name, by="steward", reason="there for years")
    known = layer.deliver(with_bow_ties(parcels(), 1, 2, 3))
    assert (known.status, known.known_faults[0].count) == ("pass", 3)
    new = layer.deliver(with_bow_ties(parcels(), 1, 2, 3, 9))
    assert (new.status, new.findings[0].ids) == ("fail", ["P-0009"])


def test_read_only_judges_and_writes_nothing(layer, url):
    layer.deliver(parcels(200))
    for _ in range(2):
        run = layer.deliver(parcels(100), read_only=True)
        assert (run.run, run.status, run.reference, run.gap) == (None, "fail", 1, 1)
    assert len(Store(url).ledger(layer.name).entries) == 1


def test_report_only_accepts_every_run_and_keeps_its_findings(layer):
    _, short, after = (layer.deliver(parcels(n), report_only=True) for n in (200, 100, 100))
    assert (short.status, short.accepted) == ("fail", True)
    assert (after.status, after.reference) == ("pass", 2)


def test_a_backfill_goes_by_the_publishers_time(layer):
    layer.deliver(parcels(200), published_at="2027-02-01")
    old = layer.deliver(with_bow_ties(parcels(50), 4), published_at="2026-01-01")
    after = layer.deliver(parcels(200), published_at="2027-02-08")
    assert (old.outcome, old.changes, codes(old)) == ("backfill", None, ["invalid_geometry"])
    assert (after.status, after.reference, after.gap) == ("pass", 1, 1)


def test_only_a_new_major_version_restarts_the_baselines(layer):
    versions = ("1.0", "1.1", "2.0", "2.1")
    runs = [layer.deliver(parcels(), contract_version=version) for version in versions]
    assert [run.baseline for run in runs] == [[], [1], [], [3]]


def test_retirements_of_a_refused_delivery_carry_forward(url, tmp_path):
    retired = tmp_path / "retired.txt"
    drops = gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", retirements=retired)
    layer = Layer(drops, store="${HISTORY_URL}")
    retired.write_text("P-9999\n")
    layer.deliver(parcels(200))
    retired.write_text("\n".join(parcels(20)["parcel_id"]))
    assert not layer.deliver(parcels(100, start=20)).accepted
    retired.write_text("P-0020\n")
    good = layer.deliver(parcels(179, start=21))
    assert (good.status, good.changes.retired, good.changes.unexplained) == ("pass", 21, 0)


def test_a_changed_threshold_is_audited(layer):
    layer.deliver(parcels())
    drops = layer.suite.expectations[1]
    for rate, by in ((0.04, "one"), (0.01, "other")):
        drops.max_rate = rate
        drops.save()
        layer.checkpoint = layer.context.checkpoints.get("weekly")
        layer.deliver(parcels(), by=by)
    audit = gs.audit(layer.context, layer.name)
    assert list(audit["new"]) == [0.04, 0.01]
    assert (audit["old"][1], audit["by"][1], audit["loosened"][1]) == (0.04, "other", False)


def test_no_threshold_or_severity_lifts_the_hard_floor(url):
    drops = gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", max_rate=0.9, severity="warning")
    layer = Layer(drops, store="${HISTORY_URL}")
    layer.deliver(parcels(200))
    result = layer.result(parcels(180))
    assert (gs.status(result), codes(gs.runs(result)[0])) == ("fail", ["mass_withdrawal"])


def test_pruning_keeps_the_evidence_and_the_history_works_on(layer):
    frames = [with_bow_ties(parcels(n), 0) for n in (200, 100, 200, 201, 202)]
    runs = [layer.deliver(frame) for frame in frames]
    (pruned,) = gs.prune(layer.context)
    assert (pruned.snapshots, pruned.fault_lists, pruned.maps) == (1, 3, 0)
    assert [gs.evidence(layer.context, layer.name, run.run) for run in runs] == runs
    assert gs.prune(layer.context, maps_older_than=0)[0].maps == 1
    unmapped = gs.evidence(layer.context, layer.name, 2)
    assert runs[1].findings[0].examples
    assert not unmapped.findings[0].examples
    assert unmapped.summary()["findings"] == runs[1].summary()["findings"]
    assert layer.deliver(frames[-1], delivery="week 5").changes.added == 1


def test_a_store_of_a_newer_format_is_refused_untouched(layer, url):
    layer.deliver(parcels())
    engine = sa.create_engine(normalise_database_url(url), poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE ge_spatial_version SET version_num = '99'")
    result = layer.result(parcels())
    assert gs.status(result) == "fail"
    assert "format 99" in result.describe()
    with engine.begin() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM ge_spatial_runs").scalar() == 1


def test_tuning_learns_nothing_from_the_rerun_of_an_accepted_failure():
    layer = Layer(gs.ExpectDropRateResidueToBeLow(id_column="parcel_id"))
    for week in range(6):
        layer.deliver(parcels(200 + week))
    layer.deliver(parcels(100), delivery="cut")
    gs.accept(layer.context, layer.name, by="steward", reason="A ward left")
    assert layer.deliver(parcels(100), delivery="cut").status == "pass"
    assert [proposal.worst for proposal in gs.tune(layer.context, layer.name)] == [0]
