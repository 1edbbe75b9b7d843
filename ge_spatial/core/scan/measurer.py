"""Measuring one batch. Its tally adds to any other's, on whichever thread or machine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.fields import FieldScan, FieldTally, identify
from ge_spatial.core.geometry import GeometryScan, GeometryTally
from ge_spatial.core.labels import Labels, Mask, column, combine, label_of
from ge_spatial.core.missing_values import to_arrow
from ge_spatial.core.names import refuse_unusable
from ge_spatial.core.profile import Profile
from ge_spatial.core.sampling import drawn
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import Header, Snapshot, piece_schema, shape_labels
from ge_spatial.core.source import Source
from ge_spatial.core.tiles import tiles_of
from ge_spatial.core.wording import percent


@dataclass(frozen=True)
class Tally:
    geometry: GeometryTally
    fields: FieldTally
    null_ids: int = 0
    content: int = 0
    """The sum of a hash of each row."""

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.geometry + other.geometry,
            self.fields + other.fields,
            self.null_ids + other.null_ids,
            self.content + other.content,
        )


@dataclass(frozen=True)
class Measured:
    batch: pa.RecordBatch
    """The rows that were measured: all of them, unless this is a sample."""
    piece: pa.RecordBatch
    """Their snapshot rows."""
    faults: pa.Table
    """Their invalid shapes: `index` in the batch, `reason`, `fault_x`, `fault_y` and `wkb`."""
    tally: Tally


class Measurer:
    """Safe on threads. It holds none of the source's rows, and can be pickled."""

    def __init__(
        self, source: Source, settings: ScanSettings, reference: Snapshot | None = None
    ) -> None:
        refuse_unusable(source.schema.names, source.origin)
        self.settings = settings
        self.crs = Crs.of(source.crs)
        self._notes = list(source.notes)
        if not self.crs.known and Crs.of(settings.crs).known:
            self.crs = Crs.of(settings.crs)
            self._notes.append(f"The layer names no CRS, so it was taken as {self.crs.label}.")
        if source.spherical:
            self._notes.append("Its edges follow the globe, and were checked as straight lines.")
        self._column, self._schemaless = source.geometry, source.schemaless
        self._geometry = GeometryScan(self.crs, settings, _proven(reference), source.spherical)

        fields = pa.schema(field for field in source.schema if field.name != source.geometry)
        self._shared_with = _shared_with(FieldScan(fields, settings, None).tracked, reference)
        self._fields = FieldScan(fields, settings, self._shared_with)
        self.schema = piece_schema(len(self._fields.names), self._shared_with is not None)
        """Of each `Measured.piece`."""

    def empty(self) -> Tally:
        return Tally(self._geometry.empty(), self._fields.empty())

    def batches(self, source: Source) -> Iterator[pa.RecordBatch]:
        """For a sample, a database need only send the ids, and then the rows that are drawn."""
        share, ids = self.settings.sample or 1, self._fields.id_columns
        if not (source.chosen and ids and share < 1):
            return source.batches()

        def may_be_drawn(batch: pa.RecordBatch) -> Mask:
            keys = identify([batch.column(name) for name in ids])[1]
            return drawn(keys, share) | ~keys.astype(np.bool_)

        return source.chosen(ids, may_be_drawn)

    def measure(self, batch: pa.RecordBatch, first_row: int = 0) -> Measured:
        rows = np.arange(first_row, first_row + batch.num_rows, dtype=np.uint32)
        if self._fields.id_columns:
            ids, keys = identify([batch.column(name) for name in self._fields.id_columns])
        else:
            ids, keys = pa.nulls(len(rows), pa.large_string()), np.zeros(len(rows), np.uint64)
        names = pa.record_batch({"row": rows, "id": ids, "key": keys})
        share = self.settings.sample
        if share is not None and share < 1:
            lots, nameless = keys.copy(), keys == 0
            if nameless.any():
                lots[nameless] = self._lots_without_id(batch.filter(nameless))
            chosen = drawn(lots, share)
            batch, names = batch.filter(chosen), names.filter(chosen)
        return self._measure(batch, names)

    def _lots_without_id(self, batch: pa.RecordBatch) -> Labels:
        """As `sampling.lots_without_id` finds them in a snapshot, without measuring all else."""
        lots, shapeless = self._geometry.digests(batch.column(self._column))
        if shapeless.any():
            lots[shapeless] = self._fields.measure(batch.filter(shapeless), None).values
        return lots

    def _measure(self, batch: pa.RecordBatch, names: pa.RecordBatch) -> Measured:
        shapes = self._geometry.measure(batch.column(self._column))
        size = self.settings.tile_size
        tiles = tiles_of(self.crs, shapes.columns["x"], shapes.columns["y"], size) if size else None
        fields = self._fields.measure(batch, tiles)
        columns = {
            **dict(zip(names.column_names, names.columns, strict=True)),
            **shapes.columns,
            "values": fields.values,
            "shared_values": fields.shared_values,
            "missing": to_arrow(fields.missing),
        }
        piece = pa.record_batch([columns[name] for name in self.schema.names], schema=self.schema)
        keys = column(piece, "key")
        content = combine(shape_labels(piece, "shape_b"), fields.content)
        null_ids = len(keys) - int(np.count_nonzero(keys)) if self._fields.id_columns else 0
        tally = Tally(shapes.tally, fields.tally, null_ids, int(content.sum()))
        return Measured(batch, piece, shapes.faults, tally)

    def profile(self, tally: Tally, repeated_ids: int, repeated_rows: int) -> Profile:
        """Repeats span batches, so they are counted in the snapshot."""
        share = self.settings.sample
        notes = [*self._notes, *tally.geometry.notes()]
        if share is not None and share < 1:
            notes.append(f"These results are of a sample: {percent(share)} of the features.")
        content = tally.content + int(label_of(self.crs.label or ""))
        return Profile(
            **dict(tally.geometry.summary()),
            fields=tally.fields.summary(),
            schemaless=self._schemaless,
            id_columns=self._fields.id_columns,
            absent_columns=self._fields.absent,
            private_fields=list(self.settings.private),
            id_candidates=tally.fields.id_candidates(),
            null_ids=tally.null_ids,
            repeated_ids=repeated_ids,
            repeated_rows=repeated_rows,
            content_digest=f"{content % 2**64:016x}",
            sample=share,
            notes=notes,
        )

    def header(self, tally: Tally) -> Header:
        rows, columns = tally.fields.rows, tally.fields.columns
        return Header(
            rows=rows,
            settings=self.settings,
            crs=self.crs.wkt,
            precision=self.settings.precision or self.crs.precision,
            geos=shapely.geos_version_string,
            schemaless=self._schemaless,
            id_columns=self._fields.id_columns,
            fields=self._fields.names,
            tracked=self._fields.tracked,
            shared_with=self._shared_with,
            filled={name: rows - c.applicable + c.filled for name, c in columns.items()},
            conditions={name: c.condition for name, c in columns.items()},
        )


def _shared_with(tracked: list[str], reference: Snapshot | None) -> list[str] | None:
    """The tracked fields as they were before the layer last gained one.

    They outlive the delivery that gained it, because a rerun of that delivery is scanned beside
    its own snapshot and then matched with the one before.
    """
    if reference is None:
        return None
    before = reference.header
    gained = {name.casefold() for name in tracked} - {name.casefold() for name in before.tracked}
    return before.tracked if gained else before.shared_with


def _proven(reference: Snapshot | None) -> Labels | None:
    """The exact hashes of the shapes that this version of GEOS has already found valid."""
    if reference is None or reference.header.geos != shapely.geos_version_string:
        return None
    return reference.valid_shapes()
