"""Reading a delivery again, and sending each row where its geometry belongs."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import State
from ge_spatial.core.labels import Lookup, column
from ge_spatial.core.names import unused_name
from ge_spatial.core.record import Run
from ge_spatial.core.scan import read_again
from ge_spatial.core.streams import Spool

_WKB = pa.large_binary()
ADDED = pa.schema(
    [
        ("quarantine_category", pa.string()),
        ("quarantine_reason", pa.string()),
        ("quarantine_x", pa.float64()),
        ("quarantine_y", pa.float64()),
        ("quarantine_wkb", _WKB),
        ("quarantine_layer", pa.string()),
        ("quarantine_run", pa.int64()),
        ("quarantine_time", pa.timestamp("ms", "UTC")),
        ("quarantine_delivery", pa.string()),
    ]
)
"""The columns that a quarantined row gains."""


@dataclass
class Rows:
    schema: pa.Schema
    geometry: str
    batches: Spool = field(default_factory=Spool)

    def add(self, batch: pa.RecordBatch, wkb: pa.Array, added: list[pa.Array]) -> None:
        own = [wkb if name == self.geometry else batch[name] for name in batch.schema.names]
        if batch.num_rows:
            self.batches.append(pa.record_batch([*own, *added], schema=self.schema))


def delivery_mark(delivery: Delivery) -> str:
    """The same for a retry."""
    return f"{delivery.history.placement.place}-{delivery.identity.content}"


def split(delivery: Delivery, run: Run, *, keep_clean: bool) -> tuple[Rows, Rows]:
    """The clean rows and the quarantined ones."""
    source, sorting = delivery.source, delivery.quarantine
    assert sorting
    fields = [f.with_type(_WKB) if f.name == source.geometry else f for f in source.schema]
    fields = [each.with_nullable(True) for each in fields]
    marks = [("repaired", pa.bool_()), ("original_wkb", _WKB)] * sorting.policy.repair
    marks = [(unused_name(name, source.schema.names), kind) for name, kind in marks]
    clean = Rows(pa.schema([*fields, *marks]), source.geometry)
    set_aside = Rows(pa.schema([*fields, *ADDED]), source.geometry)
    # By the geometry's bytes, since a table that is read again may come in another order.
    find = Lookup(column(sorting.table, "exact")).find
    same = [delivery.name, run.run, delivery.checked_at, delivery_mark(delivery)]
    told = sorting.table.select(["category", "reason", "fault_x", "fault_y", "state", "repair"])

    def send(batch: pa.RecordBatch, piece: pa.RecordBatch, _: pa.Table) -> None:
        places = find(column(piece, "exact"))
        verdicts = told.take(pa.array(places, mask=places < 0))
        bad = np.asarray(verdicts["category"].is_valid())
        if keep_clean:
            good = batch.filter(~bad) if bad.any() else batch
            wkb, added = good[source.geometry].cast(_WKB), []
            if sorting.policy.repair:
                repairs = verdicts["repair"].combine_chunks().filter(~bad)
                added = [repairs.is_valid(), pc.if_else(repairs.is_valid(), wkb, None)]
                wkb = pc.coalesce(repairs, wkb)
            clean.add(good, wkb, added)
        if bad.any():
            why, rows = verdicts.filter(bad).combine_chunks().to_batches()[0], batch.filter(bad)
            original = rows[source.geometry].cast(_WKB)
            stamps = [
                pa.repeat(pa.scalar(value, kind), len(original))
                for value, kind in zip(same, ADDED.types[-len(same) :], strict=True)
            ]
            shapes = pc.if_else(_fits_no_layer(why), None, original)
            set_aside.add(rows, shapes, [*why.columns[:4], original, *stamps])

    if keep_clean or sorting.set_aside.num_rows:
        read_again(source, delivery.measurement, send)
    return clean, set_aside


def _fits_no_layer(verdicts: pa.RecordBatch) -> pa.Array:
    """Shapes that would stop GDAL, GEOS or PostGIS from reading the rest, or lie in another CRS."""
    unreadable = pa.array(column(verdicts, "state") == State.UNREADABLE)
    too_short = pc.starts_with(verdicts["reason"], "Too few points")
    return pc.or_(pc.or_(unreadable, too_short), pc.equal(verdicts["category"], "wrong_srid"))
