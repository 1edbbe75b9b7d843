import os

import pytest

from tests.shared_data import DATA

pytest_plugins = ["tests.postgres"]
_IN_CI = bool(os.environ.get("CI"))


@pytest.fixture(autouse=True)
def _own_surroundings(monkeypatch, tmp_path):
    """No test finds the CI guard, a shared store or a project that it did not set up."""
    for name in ("CI", "GE_SPATIAL_STORE", "GX_HOME", "GITHUB_ACTOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(config, items):
    absent = [item for item in items if item.get_closest_marker("shared_data")] * (
        not DATA.is_dir()
    )
    config.hook.pytest_deselected(items=absent)
    items[:] = [item for item in items if item not in absent]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and _IN_CI:
        report.outcome, report.longrepr = "failed", f"In CI no test may skip: {report.longrepr}"
    return report
