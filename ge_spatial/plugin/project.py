"""Setting a GX project up to keep history, and finding its metric store."""

from __future__ import annotations

import os
import re
from pathlib import Path
from weakref import WeakKeyDictionary

from great_expectations.data_context import AbstractDataContext

from ge_spatial.core.errors import CheckError
from ge_spatial.core.streams import temporary_folder
from ge_spatial.plugin.environment import in_ci
from ge_spatial.plugin.site import add_pages
from ge_spatial.plugin.variables import VARIABLE, has_password, substitute
from ge_spatial.store import Store

RESULTS_STORE = "ge_spatial.plugin.results_store"
STORE_VARIABLE = "GE_SPATIAL_STORE"
EMBEDDED = Path("uncommitted", "ge_spatial", "history.db")

_temporary: WeakKeyDictionary[object, Path] = WeakKeyDictionary()


def install(context: AbstractDataContext, store: str | None = None) -> None:
    """Make a project's checkpoints record each delivery. Needed once: it is saved with the project.

    `store` is the URL of a shared history. Give a secret as a variable, "${HISTORY_URL}", which
    is looked up at each run. Default: the one installed before, or a SQLite file in the project.
    """
    if not isinstance(context, AbstractDataContext):
        raise CheckError('install takes a GX context: gs.install(gx.get_context(mode="file")).')
    name = context.validation_results_store_name or ""
    config = dict(context.config.stores[name])
    fresh = not is_installed(context)
    if store is not None:
        if has_password(store):
            raise CheckError(
                "The store's URL has a password, and would be saved with the project. Put the URL "
                'in a variable, and call gs.install(context, store="${HISTORY_URL}").'
            )
        # GX would put the value of ${NAME} in place at loading, and fail where it is not set.
        config["history"] = VARIABLE.sub(r"{\1}", store)
    backend = context.validation_results_store.store_backend
    config |= {"module_name": RESULTS_STORE, "class_name": "ValidationResultsStore"}
    if config != context.config.stores[name]:
        # Keeping the backend keeps the results of a project that lives in memory.
        context.add_store(name, config)._store_backend = backend  # type: ignore[arg-type]
    add_pages(context)
    if fresh and "{" not in config.get("history", ""):
        opened = open_store(context)
        if opened.database.sqlite:
            opened.create()


def is_installed(context: AbstractDataContext) -> bool:
    return type(context.validation_results_store).__module__ == RESULTS_STORE


def open_store(context: AbstractDataContext, url: str | None = None) -> Store:
    """The store at `url`, else the environment's, else the installed one, else the embedded one."""
    url = url or os.environ.get(STORE_VARIABLE)
    saved = context.config.stores[context.validation_results_store_name or ""].get("history")
    if not url and saved:
        url = re.sub(r"(?=\{\w+\})", "$", str(saved))
    if url:
        return Store(substitute(url, context))
    root = context.root_directory or _ephemeral_root(context.validation_results_store)
    return Store(f"sqlite:///{Path(root) / EMBEDDED}")


def _ephemeral_root(owner: object) -> Path:
    """The history of a project that lives in memory goes when it does."""
    if owner not in _temporary:
        _temporary[owner] = temporary_folder(owner)
    return _temporary[owner]


def is_temporary(store: Store) -> bool:
    return store.database.sqlite and any(
        store.database.file == root / EMBEDDED for root in _temporary.values()
    )


def refuse_lost_history(store: Store) -> None:
    """A CI runner that starts with an empty disk would pass every delivery as the first."""
    if in_ci() and store.database.sqlite and not store.exists():
        raise CheckError(
            f"This is a CI job, and there is no history at {store.database.file}, so nothing "
            f"could be compared. Restore that file, or set {STORE_VARIABLE} to a PostgreSQL URL. "
            "If this really is the first delivery, pass --new-history (new_history=True)."
        )
