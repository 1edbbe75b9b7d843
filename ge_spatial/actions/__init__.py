"""Checkpoint actions. Importing this package registers them, and our expectations, with GX."""

from importlib import import_module
from inspect import isabstract
from pkgutil import iter_modules

import ge_spatial.expectations  # noqa: F401
from ge_spatial.actions.base import SpatialAction

ACTIONS: dict[str, type[SpatialAction]] = {
    name: value
    for module in iter_modules(__path__)
    for name, value in vars(import_module(f"{__name__}.{module.name}")).items()
    if isinstance(value, type) and issubclass(value, SpatialAction) and not isabstract(value)
}
"""By class name."""
