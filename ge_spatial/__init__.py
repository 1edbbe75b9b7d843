"""Great Expectations for vector layers: compare each delivery with the layer's history."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

if TYPE_CHECKING:
    from ge_spatial.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Load the public names on first use: importing GX takes seconds, and `--help` needs none."""
    from importlib.util import find_spec

    if not name.startswith("_") and find_spec(f"{__name__}.{name}") is None:
        api = import_module("ge_spatial.api")
        if name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(import_module("ge_spatial.api").__all__)


# GX drops from a saved suite every expectation that it does not know. So ours, and our actions,
# are registered as soon as both packages are imported, whichever comes first.
register_post_import_hook(lambda _: import_module("ge_spatial.actions"), "great_expectations")
