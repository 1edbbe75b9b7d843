"""Calling GDAL so that its warnings stay quiet and its errors become ours."""

from __future__ import annotations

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

_SETTINGS = {"GML_DOWNLOAD_SCHEMA": "NO", "GML_DOWNLOAD_WFS_SCHEMA": "NO"}
"""Reading a file never calls an address that is written in it."""


@contextmanager
def calling_gdal(failure: str) -> Iterator[None]:
    """`failure` is the message for an error, with "{}" in the place of GDAL's reason."""
    before = {name: pyogrio.get_gdal_config_option(name) for name in _SETTINGS}
    pyogrio.set_gdal_config_options(_SETTINGS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # GDAL's
            warnings.simplefilter("ignore", UserWarning)  # pyogrio's
            yield
    except (DataSourceError, DataLayerError, OSError, pa.ArrowException, UnicodeError) as error:
        reason = str(error).partition("; It might help")[0].strip().rstrip(".")
        start, _, end = failure.rpartition("{}")
        raise CheckError(start + reason + end) from error
    finally:
        pyogrio.set_gdal_config_options(before)


def gdal_reads_as_typed(path: str) -> bool:
    """False where pyogrio would take a character of the path, such as "!", for part of a URL."""
    return bool(pyogrio.util.vsi_path(path) == path)
