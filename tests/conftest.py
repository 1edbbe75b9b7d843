import os

import pytest

pytest_plugins = ["tests.postgres"]
_IN_CI = bool(os.environ.get("CI"))


@pytest.fixture(autouse=True)
def _own_surroundings(monkeypatch, tmp_path):
    """No test finds the CI guard, a shared store or a project that it did not set up."""
    for name in ("CI", "GE_SPATIAL_STORE", "GX_HOME", "GITHUB_ACTOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and _IN_CI:
        report.outcome, report.longrepr = "failed", f"In CI no test may skip: {report.longrepr}"
    return report
