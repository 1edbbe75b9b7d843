"""A file or a PostGIS table that is rewritten whole, by one job at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyarrow as pa
from filelock import FileLock

from ge_spatial.core.errors import CheckError
from ge_spatial.core.source import Source
from ge_spatial.core.urls import without_password
from ge_spatial.sources import is_database, open_source
from ge_spatial.sources.writers import check_destination, write_layer


class Destination(Protocol):
    @property
    def shown(self) -> str:
        """With no password."""

    @property
    def place(self) -> str:
        """Equal for two spellings of one destination."""

    def read(self) -> Source | None:
        """What it holds, or None if it does not exist yet."""

    def write(
        self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], geometry: str, crs: str | None
    ) -> None:
        """Replace what it holds."""


@contextmanager
def open_destination(
    address: str, *, role: str, layer: str | None, sources: Iterable[str] = ()
) -> Iterator[Destination]:
    """A .gpkg or .parquet file, or a database URL, which names its table by `?table=`.

    The default table is `layer` and `role` joined. None of the origins in `sources` is touched.
    """
    if is_database(address):
        from ge_spatial.sources.database.outputs import open_output

        with open_output(address, role, layer, list(sources)) as table:
            yield table
        return
    if not address.lower().endswith((".gpkg", "parquet")):
        shown = without_password(address)
        raise CheckError(f"Only .gpkg and .parquet keep every type. End {shown} in one of those.")
    path = check_destination(address, sources=sources)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield _File(path, address)


@dataclass(frozen=True)
class _File:
    path: Path
    shown: str

    @property
    def place(self) -> str:
        return str(self.path)

    def read(self) -> Source | None:
        return open_source(self.path) if self.path.exists() else None

    def write(
        self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], geometry: str, crs: str | None
    ) -> None:
        write_layer(self.path, schema, batches, geometry=geometry, crs=crs)
