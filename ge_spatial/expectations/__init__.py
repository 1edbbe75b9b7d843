"""The spatial expectations. Every class in a module of this package is found by itself."""

from importlib import import_module
from inspect import isabstract
from pkgutil import iter_modules

from ge_spatial.plugin.expectation import SpatialExpectation

EXPECTATIONS: dict[str, type[SpatialExpectation]] = {
    name: value
    for module in iter_modules(__path__)
    for name, value in vars(import_module(f"{__name__}.{module.name}")).items()
    if name.startswith("Expect") and issubclass(value, SpatialExpectation) and not isabstract(value)
}
"""By class name."""
