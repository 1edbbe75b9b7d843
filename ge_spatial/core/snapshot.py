"""What is remembered of each feature of a delivery, to match the next one against."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from ge_spatial.core.collection import Collection
from ge_spatial.core.errors import CheckError
from ge_spatial.core.features import FEATURE, Features, State
from ge_spatial.core.labels import Labels, Mask, Places, column, is_in, places_of, ranks, repeats
from ge_spatial.core.missing_values import bits_type
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.streams import BATCH_BYTES, BATCH_ROWS, Spool, rebatch

Scalar = TypeVar("Scalar", bound=np.generic)

FORMAT = 1
"""Raise it whenever the columns, or the way in which a digest is made, change."""
COPY = pa.field("copy", pa.uint32())


class Header(BaseModel):
    """How a snapshot was measured, which decides what it can be compared with."""

    rows: int
    settings: ScanSettings
    crs: str | None
    """As WKT."""
    precision: float
    geos: str
    schemaless: bool
    id_columns: list[str]
    fields: list[str]
    """In the order of the `missing` bits."""
    tracked: list[str]
    """The fields that `values` covers."""
    shared_with: list[str] | None
    """An earlier delivery's tracked fields. `shared_values` covers only those of `tracked`."""
    filled: dict[str, int]
    """For each field, how many rows may have a value."""
    conditions: dict[str, str | None]
    """For each field, the condition that a row had to meet to need a value."""

    @property
    def piece_schema(self) -> pa.Schema:
        return piece_schema(len(self.fields), self.shared_with is not None)


def piece_schema(fields: int, shared: bool) -> pa.Schema:
    """FEATURE, with the hashes of the geometry's exact bytes and of the fields, and the gaps."""
    hashes = ["exact", "values", *["shared_values"] * shared]
    return pa.schema(
        [*FEATURE, *((name, pa.uint64()) for name in hashes), ("missing", bits_type(fields))]
    )


def has_shape(rows: pa.RecordBatch) -> Mask:
    return column(rows, "state") < State.EMPTY


def shape_labels(rows: pa.RecordBatch, digest: str) -> Labels:
    """One of the digests, with 0 for null and empty alike: some formats cannot tell them apart."""
    shaped = has_shape(rows)
    labels = column(rows, digest)
    return labels if shaped.all() else labels * shaped


def whole_rows(piece: pa.RecordBatch) -> Labels:
    """Equal for rows with the same shape and the same tracked fields."""
    values: Labels = column(piece, "values")
    return shape_labels(piece, "shape_b") + values


class Snapshot:
    """Pieces in row order, in memory while they are few and on disk beyond.

    A row's place is its position in the snapshot. That is its `row`, unless this is a sample.
    """

    def __init__(self, header: Header, pieces: Spool) -> None:
        self.header = header
        self.rows = sum(pieces.sizes)
        self.schema = header.piece_schema
        self.pieces = pieces
        self._starts = np.cumsum([0, *pieces.sizes], dtype=np.int32)

    def chunks(self) -> Iterator[memoryview]:
        """Arrow IPC streams, each with the header. Even an empty snapshot has one."""
        # Most of it is hashes: compressing took as long as storing, and saved about a sixth.
        for piece in self.pieces if self.rows else [pa.RecordBatch.from_pylist([], self.schema)]:
            yield _chunk(self.header, piece)

    @classmethod
    def from_chunks(cls, chunks: Iterable[bytes | memoryview]) -> Snapshot:
        """Takes them in the order of `chunks`, and raises CheckError unless they are all there."""
        pieces, header = Spool(), None
        for piece in map(_read_chunk, chunks):
            header = header or Header.model_validate_json(piece.schema.metadata[b"header"])
            if location := piece.schema.metadata.get(b"location"):
                return SnapshotApart(header, location.decode())
            pieces.append(piece.replace_schema_metadata())
        if header is None or sum(pieces.sizes) != header.rows:
            raise _unusable("is incomplete")
        return cls(header, pieces)

    def select(self, where: Callable[[pa.Table], Mask] | None = None) -> Features:
        """The features for which `where` is true. It is given one piece at a time."""
        found = Collection(FEATURE)
        for piece in self.pieces:
            mask = None if where is None else where(pa.Table.from_batches([piece]))
            found.add(piece if mask is None else piece.select(FEATURE.names).filter(mask))
        return found.features()

    def holds(self, keys: Labels) -> Mask:
        """Which of these ids it has."""
        return is_in(keys, self.column("key")) & keys.astype(np.bool_)

    def valid_shapes(self) -> Labels:
        """Their exact hashes."""
        valid = self.whole(lambda piece: column(piece, "state") == State.VALID, np.bool_)
        return self.column("exact")[valid]

    def bad_ids(self) -> Features:
        """See `Measurement.bad_ids`."""
        if not self.header.id_columns:
            return self._copies(np.zeros(0, np.uint32))
        keys = self.column("key")
        null = keys == 0
        if null.any():
            keys[null] = self.column("shape_b")[null]
        return self._copies(ranks(keys) + null)

    def repeated_rows(self) -> int:
        """Among those with a shape: rows that lost theirs may look alike without being copies."""
        return len(repeats(self.whole(whole_rows, np.uint64)[self.whole(has_shape, np.bool_)]))

    def repeated_shapes(self) -> Features:
        """Rows with the shape of an earlier one, numbered in `copy`. Null and empty are none."""
        shaped = self.whole(has_shape, np.bool_)
        copies = np.zeros(self.rows, np.uint32)
        for digest in ("shape_a", "shape_b"):
            copies[shaped] = np.maximum(copies[shaped], ranks(self.column(digest)[shaped]))
        return self._copies(copies)

    def _copies(self, copies: NDArray[np.uint32]) -> Features:
        """The features whose number is not 0, with it as `copy`."""
        found = Collection(FEATURE.append(COPY))
        for places, rows in self.pick(places_of(copies > 0), FEATURE.names):
            found.add(rows.append_column(COPY, pa.array(copies[places])))
        return found.features()

    def pick(self, places: Places, columns: list[str]) -> Iterator[tuple[Places, pa.RecordBatch]]:
        """Ascending `places` and their rows, piece by piece."""
        edges = np.searchsorted(places, self._starts)
        for number in np.flatnonzero(np.diff(edges)).tolist():
            here = places[edges[number] : edges[number + 1]]
            piece = self.pieces[number].select(columns)
            whole = len(here) == piece.num_rows
            yield here, piece if whole else piece.take(here - self._starts[number])

    def table(self, places: Places, columns: list[str]) -> pa.Table:
        """The rows at ascending `places`."""
        picked = (rows for _, rows in self.pick(places, columns))
        return pa.Table.from_batches(picked, pa.schema(map(self.schema.field, columns)))

    def subset(self, places: Places) -> Snapshot:
        """The rows at ascending `places`, in few pieces."""
        picked = (rows for _, rows in self.pick(places, self.schema.names))
        return Snapshot(self.header, Spool(rebatch(picked, BATCH_ROWS, BATCH_BYTES)))

    def take(self, places: Places) -> pa.RecordBatch:
        """The rows at one or more distinct places, in any order."""
        order = np.argsort(places, kind="stable")
        rows = pa.concat_batches([rows for _, rows in self.pick(places[order], self.schema.names)])
        return rows if (np.diff(order) > 0).all() else rows.take(np.argsort(order))

    def whole(
        self, compute: Callable[[pa.RecordBatch], NDArray[Any]], dtype: type[Scalar]
    ) -> NDArray[Scalar]:
        """One value for every row."""
        result = np.empty(self.rows, dtype)
        for start, piece in zip(self._starts, self.pieces, strict=False):
            result[start : start + piece.num_rows] = compute(piece)
        return result

    def column(self, name: str) -> Labels:
        return self.whole(lambda piece: column(piece, name), np.uint64)


class SnapshotApart(Snapshot):
    """One whose rows are Parquet files at `location`. The store keeps only that and its header."""

    def __init__(self, header: Header, location: str) -> None:
        super().__init__(header, Spool())
        self.rows, self.location = header.rows, location

    def chunks(self) -> Iterator[memoryview]:
        yield _chunk(self.header, pa.RecordBatch.from_pylist([], self.schema), self.location)

    def valid_shapes(self) -> Labels:
        """None, since they would have to be sent to every worker."""
        return np.zeros(0, np.uint64)

    def whole(
        self, compute: Callable[[pa.RecordBatch], NDArray[Any]], dtype: type[Scalar]
    ) -> NDArray[Scalar]:
        raise CheckError(
            "This needs every feature on one machine, and Spark keeps them in the cluster. Write "
            "the layer as Parquet, and check that."
        )


def _chunk(header: Header, piece: pa.RecordBatch, location: str = "") -> memoryview:
    metadata = {"format": str(FORMAT), "header": header.model_dump_json(), "location": location}
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, piece.schema.with_metadata(metadata)) as writer:
        writer.write_batch(piece)
    return memoryview(sink.getvalue())


def location_in(chunk: bytes) -> str:
    """Of a `SnapshotApart`. Empty for any other."""
    return str(_read_chunk(chunk).schema.metadata[b"location"].decode())


def _read_chunk(chunk: bytes | memoryview) -> pa.RecordBatch:
    try:
        piece = pa.ipc.open_stream(chunk).read_next_batch()
    except MemoryError:  # Arrow's is an ArrowException too
        raise
    except (pa.ArrowException, OSError, StopIteration) as error:
        raise _unusable("is damaged") from error
    if (piece.schema.metadata or {}).get(b"format") != str(FORMAT).encode():
        raise _unusable("was written by a version of ge-spatial that this one cannot read")
    return piece


def _unusable(cause: str) -> CheckError:
    return CheckError(
        f"The stored snapshot of the reference {cause}. Restore the store from a backup, or "
        "start a new history under another layer name."
    )
