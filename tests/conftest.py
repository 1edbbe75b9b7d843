import pytest

pytest_plugins = ["tests.postgres"]


@pytest.fixture(autouse=True)
def _own_surroundings(monkeypatch, tmp_path):
    """No test finds the CI guard, a shared store or a project that it did not set up."""
    for name in ("CI", "GE_SPATIAL_STORE", "GX_HOME", "GITHUB_ACTOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
