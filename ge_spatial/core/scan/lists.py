"""The features that rules will want to point at, gathered while their batches go by."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from ge_spatial.core.collection import Collection
from ge_spatial.core.conditions import Condition
from ge_spatial.core.features import FEATURE, State
from ge_spatial.core.labels import column
from ge_spatial.core.names import find_column
from ge_spatial.core.scan.measurer import Measured
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import has_shape
from ge_spatial.core.source import Source

_REASON = pa.field("reason", pa.string())
_FAULT = pa.schema(
    [_REASON, ("fault_x", pa.float64()), ("fault_y", pa.float64()), ("wkb", pa.large_binary())]
)


class Lists:
    def __init__(self, source: Source, settings: ScanSettings) -> None:
        names = source.schema.names
        self.invalid = Collection(pa.schema([*FEATURE, *_FAULT]))
        self.missing = Collection(FEATURE.append(_REASON))
        conditions = map(Condition, dict.fromkeys(settings.conditions))
        self._conditions = [each for each in conditions if not each.absent(names)]
        self.meeting = {each.text: Collection(FEATURE) for each in self._conditions}
        found = {name: find_column(name, names) for name in settings.keep}
        if "geometry" in found:
            found["geometry"] = source.geometry
        self._keep = {name: spelt for name, spelt in found.items() if spelt is not None}
        self._kept = [self._to_keep(pa.RecordBatch.from_pylist([], source.schema))]

    def add(self, measured: Measured) -> None:
        rows, faults = measured.piece.select(FEATURE.names), measured.faults
        if faults.num_rows:
            added = [faults[field.name].cast(field.type).combine_chunks() for field in _FAULT]
            own = rows.take(column(faults, "index")).columns
            self.invalid.add(pa.record_batch([*own, *added], [*FEATURE.names, *_FAULT.names]))
        if not (shaped := has_shape(rows)).all():
            shapeless = rows.filter(~shaped)
            null = column(shapeless, "state") == State.NULL
            reasons = pa.array(["empty geometry", "null geometry"]).take(null.view(np.uint8))
            self.missing.add(shapeless.append_column(_REASON, reasons))
        for condition in self._conditions:
            self.meeting[condition.text].add(rows.filter(condition.mask(measured.batch)))
        self._kept.append(self._to_keep(measured.batch))

    def extend(self, later: Lists, first_row: int) -> None:
        self.invalid.extend(later.invalid.features(), first_row)
        self.missing.extend(later.missing.features(), first_row)
        for text, found in later.meeting.items():
            self.meeting[text].extend(found.features(), first_row)

    def kept(self) -> pa.Table:
        return pa.concat_tables(self._kept[1:] or self._kept, promote_options="permissive")

    def _to_keep(self, batch: pa.RecordBatch) -> pa.Table:
        return pa.table({name: batch.column(spelt) for name, spelt in self._keep.items()})
