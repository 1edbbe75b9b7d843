"""GDAL makes a field of each element that a placemark could have."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from ge_spatial.core.names import unused_name
from ge_spatial.core.source import Source
from ge_spatial.core.streams import Spool
from ge_spatial.sources.files.gdal.calls import configured
from ge_spatial.sources.files.request import Request

_OWN = "kml:"
"""Marks the fields of a placemark's own elements, or data of the same name would be lost."""
_CONTENT = ("Name", "description", "timestamp", "begin", "end")
_DISPLAY = ("id", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon")


def with_used_elements(opening: Callable[[], Source], request: Request) -> Source:
    """Where a layer's data has the name of an element, the data keeps it."""
    # GDAL holds on to these very strings until the last placemark has been read.
    with configured({f"LIBKML_{name.upper()}_FIELD": _OWN + name for name in _CONTENT + _DISPLAY}):
        source = opening()
        rows = Spool(source.batches())
    names = {name: name for name in source.schema.names}
    for name in source.schema.names:
        if (own := name.removeprefix(_OWN)) != name:
            del names[name]
            filled = any(batch[name].null_count < batch.num_rows for batch in rows)
            if filled and (own in _CONTENT or (request.wants(own) and own not in names)):
                names[name] = unused_name(own, list(names.values()))
    schema = pa.schema((shown, source.schema.field(name).type) for name, shown in names.items())
    return replace(
        source,
        schema=schema,
        batches=lambda: (pa.record_batch(b.select([*names]).columns, schema=schema) for b in rows),
        schemaless=True,
    )
