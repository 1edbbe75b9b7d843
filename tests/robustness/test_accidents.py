"""Whatever befalls a job, the history holds only whole runs and the next job needs no repair."""

import os
import resource
import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ge_spatial.plugin import recording
from tests.postgres import PASSWORD, find_binaries, running_server, sql
from tests.robustness.jobs import Team
from tests.robustness.kills import kill_runs
from tests.support import cli


@pytest.fixture(params=["sqlite", "postgresql"])
def team(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    return Team(tmp_path, url)


def test_a_killed_run_is_recorded_whole_or_not_at_all(team):
    assert any(status == -signal.SIGKILL for status, _ in kill_runs(team, 4))


def test_ctrl_c_gives_no_traceback_and_no_partial_run(team):
    assert any(status == 130 for status, _ in kill_runs(team, 4, signal.SIGINT))


@pytest.mark.parametrize("names", [["parcels"] * 8, ["a", "b", "c", "d"] * 2])
def test_eight_jobs_at_once_in_a_new_project(team, names):
    jobs = [team.start(each) for each in [team.arguments(name) for name in names]]
    for status, printed in [job.end() for job in jobs]:
        assert status == 0, printed
    for name in set(names):
        runs = team.runs(name)
        assert len(runs) == names.count(name)
        accepted = [run for run in runs if run.accepted]
        assert [run.reference for run in accepted] == [None, *(run.run for run in accepted[:-1])]
        assert all(team.page(run).is_file() for run in runs)


def test_a_full_disk(tmp_path):
    team = Team(tmp_path, rows=30_000)
    assert team.start().end()[0] == 0
    no_larger = {resource.RLIMIT_FSIZE: team.store.database.file.stat().st_size}
    status, printed = team.start(limits=no_larger).end()
    assert (status, "its disk has room" in printed, "Traceback" in printed) == (2, True, False)
    assert len(team.runs()) == 1
    assert team.start().end()[0] == 0


def test_a_full_disk_under_postgresql(tmp_path):
    with running_server(find_binaries(), largest_file=2 << 20) as url:
        team = Team(tmp_path, url)
        assert cli(*team.arguments()).status == 0
        ran = cli(*Team(tmp_path, url, rows=80_000, made=100).arguments())
        assert (ran.status, "could not extend" in ran.err, "has room" in ran.err) == (2, True, True)
        assert len(team.runs()) == 1
        assert sql(url, "SELECT run FROM ge_spatial_snapshots") == [(1,)]
        sql(url, "VACUUM")
        assert cli(*team.arguments()).status == 0


def test_a_role_that_may_only_read(tmp_path, postgres_url):
    owner = Team(tmp_path, postgres_url)
    assert cli(*owner.arguments()).status == 0
    role = f"reader_{postgres_url.rpartition('/')[2]}"
    sql(postgres_url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    reader = Team(tmp_path, postgres_url.replace("//postgres:", f"//{role}:"), made=100)

    ran = cli(*reader.arguments())
    assert (ran.status, ran.err.count("\n"), PASSWORD in ran.err) == (2, 1, False)
    assert "permission denied" in ran.err
    assert "--read-only" in ran.err
    [judged] = cli(*reader.arguments(), "--read-only", "--format", "json").lines
    assert (judged["reference"], judged["changes"]["changed"]) == (1, 2)
    assert len(owner.runs()) == 1


def test_a_read_only_project(tmp_path):
    team = Team(tmp_path)
    assert team.start().end()[0] == 0
    subprocess.run(["chmod", "-R", "a-w", tmp_path / "project"], check=True)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    command = [*as_a_user, sys.executable, "-c", "from ge_spatial.cli import main; main()"]
    ran = subprocess.run([*command, *team.arguments()], capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", tmp_path / "project"], check=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1), ran.stderr
    assert "written to" in ran.stderr
    assert len(team.runs()) == 1


def test_a_connection_dropped_while_recording(tmp_path, postgres_url, monkeypatch):
    team, conclude = Team(tmp_path, postgres_url), recording.conclude
    assert cli(*team.arguments()).status == 0

    def dropping(*arguments):
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        sql(
            postgres_url,
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}",
        )
        return conclude(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(recording, "conclude", dropping)
        ran = cli(*team.arguments())
    assert (ran.status, "cannot be used" in ran.err, len(team.runs())) == (2, True, 1)
    assert cli(*team.arguments()).status == 0


def test_a_lack_of_memory_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    arguments = Team(tmp_path).arguments()
    monkeypatch.setattr(pq.ParquetFile, "iter_batches", lambda *_, **__: pa.allocate_buffer(2**60))
    ran = cli(*arguments)
    assert (ran.status, "ran out of memory" in ran.err) == (2, True), ran.err


def test_a_check_that_cannot_run_leaves_no_snapshot_behind(tmp_path, postgres_url):
    team = Team(tmp_path, postgres_url)
    assert cli(*team.arguments()).status == 0
    assert cli(*team.arguments(), "--clean", "clean.txt").status == 2
    assert sql(postgres_url, "SELECT run FROM ge_spatial_snapshots") == [(1,)]
