"""GDAL makes a field of each element that a placemark could have."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from ge_spatial.core.names import unused_name
from ge_spatial.core.source import Source
from ge_spatial.core.streams import Spool
from ge_spatial.sources.files.gdal.calls import KML_CONTENT, KML_OWN
from ge_spatial.sources.files.request import Request


def with_used_elements(source: Source, request: Request) -> Source:
    """Where a layer's data has the same name, that keeps it."""
    rows = Spool(source.batches())
    names = {name: name for name in source.schema.names}
    for name in source.schema.names:
        if (own := name.removeprefix(KML_OWN)) != name:
            del names[name]
            filled = any(batch[name].null_count < batch.num_rows for batch in rows)
            if filled and (own in KML_CONTENT or (request.wants(own) and own not in names)):
                names[name] = unused_name(own, list(names.values()))
    schema = pa.schema((shown, source.schema.field(name).type) for name, shown in names.items())
    return replace(
        source,
        schema=schema,
        batches=lambda: (pa.record_batch(b.select([*names]).columns, schema=schema) for b in rows),
        schemaless=True,
    )
