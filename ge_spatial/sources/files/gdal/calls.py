"""Calling GDAL so that its warnings stay quiet and its errors become ours."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyogrio
from pyogrio._geometry import GEOMETRY_TYPES
from pyogrio.errors import DataLayerError, DataSourceError

from ge_spatial.core.errors import CheckError

# pyogrio refuses a whole file if it has no name for one layer's type, such as "any geometry, with
# Z". The name is only a label: the Arrow reader passes every geometry through.
for _base in (0, 15, 16, 17):
    for _dimensions in (0, 1000, 2000, 3000, 1 << 31, -(1 << 31)):
        GEOMETRY_TYPES.setdefault(_base + _dimensions, "Unknown")

_SETTINGS = {
    "GML_DOWNLOAD_SCHEMA": "NO",  # reading a file never calls an address that is written in it
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_SKIP_CORRUPTED_FEATURES": "YES",  # which warns; the default ends the layer in silence
}
_LOSSES = re.compile(r"Geometry of feature .*? cannot be parsed|64 bit integer overflow")
"""The warnings that mean a feature or a value was lost."""


@contextmanager
def configured(settings: dict[str, str]) -> Iterator[None]:
    before = {name: pyogrio.get_gdal_config_option(name) for name in settings}
    pyogrio.set_gdal_config_options(settings)
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(before)


@contextmanager
def calling_gdal(failure: str) -> Iterator[None]:
    """`failure` is the message for an error, with "{}" in the place of GDAL's reason."""
    try:
        with configured(_SETTINGS), warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            yield
        for loss in filter(None, (_LOSSES.match(str(each.message)) for each in told)):
            raise DataLayerError(loss[0])
    except MemoryError:  # Arrow's is an ArrowException too
        raise
    except (DataSourceError, DataLayerError, OSError, pa.ArrowException, UnicodeError) as error:
        reason = str(error).partition("; It might help")[0].strip().rstrip(".")
        start, _, end = failure.rpartition("{}")
        raise CheckError(start + reason + end) from error


def gdal_reads_as_typed(path: str) -> bool:
    """False where pyogrio would take a character of the path, such as "!", for part of a URL."""
    return bool(pyogrio.util.vsi_path(path) == path)
