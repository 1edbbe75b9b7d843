"""What the machine knows about a run: who started it, from which commit, with which versions."""

from __future__ import annotations

import getpass
import os
from functools import cache
from importlib.metadata import version

import pyproj
import shapely

from ge_spatial.core.urls import without_password


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def user() -> str:
    try:
        return _first("GITHUB_ACTOR", "GITLAB_USER_LOGIN") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def commit() -> str | None:
    return _first("GITHUB_SHA", "CI_COMMIT_SHA", "BUILD_SOURCEVERSION", "CIRCLE_SHA1", "GIT_COMMIT")


def job() -> str | None:
    """The address of the CI job."""
    github = [os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    if all(github):
        return "{}/{}/actions/runs/{}".format(*github)
    address = _first("CI_JOB_URL", "CIRCLE_BUILD_URL", "BUILD_URL")
    return address and without_password(address)


@cache
def versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("ge-spatial", "great-expectations")}
    return packages | {"GEOS": shapely.geos_version_string, "PROJ": pyproj.proj_version_str}


def _first(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
