"""Each module here turns one kind of input into a `Source`: Arrow batches with WKB."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ge_spatial.core.source import Source

_DATABASE_URL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)


def is_database(location: str | Path) -> bool:
    return bool(_DATABASE_URL.match(str(location)))


def open_source(
    location: str | Path,
    *,
    layer: str | None = None,
    column: str | None = None,
    wanted: Sequence[str] = (),
) -> Source:
    """Open a file, a folder, an HTTP or object-store address, or a table at a PostgreSQL URL.

    `layer` and `column` (the geometry column) may be left out where there is only one. Row
    numbers, such as a GeoPackage's fid, are fields only if they are named in `wanted`.
    """
    # Readers are imported on demand, so that each run loads only the one that it needs.
    if is_database(location):
        from ge_spatial.sources.database import open_table

        return open_table(str(location), layer=layer, column=column, wanted=wanted)

    from ge_spatial.sources.files import open_file

    return open_file(location, layer=layer, column=column, wanted=wanted)
