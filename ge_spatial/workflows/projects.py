"""Finding or creating the GX project that a command works in, and its metric store."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import great_expectations as gx
from great_expectations.data_context import AbstractDataContext, FileDataContext
from great_expectations.exceptions import ConfigNotFoundError, GreatExpectationsError

from ge_spatial.core.errors import CheckError
from ge_spatial.core.urls import without_password
from ge_spatial.plugin.borrowing import keeping_current_project
from ge_spatial.plugin.project import EMBEDDED, STORE_VARIABLE, open_store
from ge_spatial.store import Store

Project = AbstractDataContext | str | Path | None
"""A GX context, the folder of a project, or None for the one found from the working folder."""

_CONFIG = FileDataContext.GX_YML


def gx_folder(root: str | Path | None) -> Path:
    """Where the project's configuration is, or would be."""
    if root is None:
        with suppress(ConfigNotFoundError):
            return Path(FileDataContext.find_context_root_dir()).absolute()
    root = Path(root or ".").expanduser().absolute()
    folders = (root / "gx", root / "great_expectations", root)
    return next((folder for folder in folders if (folder / _CONFIG).is_file()), folders[0])


def embedded_store(root: str | Path | None) -> str:
    return f"sqlite:///{gx_folder(root) / EMBEDDED}"


def exists(project: Project) -> bool:
    return isinstance(project, AbstractDataContext) or (gx_folder(project) / _CONFIG).is_file()


def open_project(project: Project = None) -> AbstractDataContext:
    """It is created if it is missing, and does not become GX's current project."""
    if isinstance(project, AbstractDataContext):
        return project
    folder = gx_folder(project)
    with keeping_current_project():
        try:
            if not folder.exists():
                _create(folder)
            return gx.get_context(mode="file", context_root_dir=folder)
        except OSError as error:
            raise CheckError(
                f"The GX project {folder} cannot be opened: {error.strerror}. "
                "Give a folder that can be written to with --project."
            ) from None
        except (GreatExpectationsError, ValueError) as error:
            cause = without_password(str(error).strip()).rstrip(".")
            raise CheckError(f"GX cannot open {folder / _CONFIG}: {cause}.") from None


def find_store(project: Project = None, url: str | None = None) -> Store:
    """For reading or amending a history. Nothing is created."""
    url = url or os.environ.get(STORE_VARIABLE)
    if exists(project):
        return open_store(open_project(project), url)
    if url:
        return Store(url)
    assert not isinstance(project, AbstractDataContext)
    raise CheckError(
        f"There is no GX project at {gx_folder(project).parent}, and so no history. "
        "Give the project's folder with --project, or the store's URL with --store."
    )


def store_of(layer: str, project: Project, url: str | None) -> Store:
    """As `find_store`, for a layer that it must have."""
    store = find_store(project, url)
    store.require(layer)
    return store


def _create(folder: Path) -> None:
    """Whole or not at all, since jobs may start together or be killed."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".gx-", dir=folder.parent) as draft:
        gx.get_context(mode="file", project_root_dir=draft)
        with suppress(OSError):  # another job was first
            Path(draft, "gx").rename(folder)
