"""The delivery as the table should hold it: less what was quarantined, and with its repairs."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.actions.merge.guards import refusal
from ge_spatial.core.features import State
from ge_spatial.core.fields import FieldScan
from ge_spatial.core.geometry import GeometryScan
from ge_spatial.core.labels import Labels, Lookup, Mask, column, find, is_in, places_of
from ge_spatial.core.scan import read_again, scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.wording import agree, counted, listed
from ge_spatial.plugin.inspection import Inspection

BOUNDS = ["xmin", "ymin", "xmax", "ymax"]


class Offer:
    """Arrays have a value for each row of the delivery, in the order in which it was scanned."""

    def __init__(self, inspection: Inspection) -> None:
        delivery = inspection.delivery
        self.source, measurement = delivery.source, delivery.measurement
        self._checked = measurement
        # A suite may watch only some fields, and no M values, but the table must follow all.
        kept = {"id_columns", "crs", "precision", "directed", "ignored"}
        measures = bool(delivery.profile.with_m)
        self.settings = ScanSettings(
            **delivery.settings.model_dump(include=kept), measures=measures
        )
        self.fields = pa.schema(f for f in self.source.schema if f.name != self.source.geometry)
        compared = FieldScan(self.fields, self.settings, None)
        header = measurement.snapshot.header
        if measures or (compared.names, compared.tracked) != (header.fields, header.tracked):
            measurement = scan(self.source, self.settings, measurement.snapshot)
        self.profile, self._snapshot = measurement.profile, measurement.snapshot
        self.shapes = GeometryScan(measurement.crs, self.settings)

        self.keys, self.values = self._snapshot.column("key"), self._snapshot.column("values")
        self.shape_a, self.shape_b = map(self._snapshot.column, ("shape_a", "shape_b"))
        self.find = Lookup(self.keys).find
        """The place of each key, or -1."""
        self.set_aside = np.zeros(len(self.keys), np.bool_)
        self._repaired, self._repairs = self.keys[:0], pa.array([], pa.large_binary())
        if sorting := delivery.quarantine:
            # By key, since a table that is scanned again may come in another order.
            self.set_aside = is_in(self.keys, column(sorting.set_aside, "key"))
            self._repaired = column(sorting.repaired, "key")
            self._repairs = sorting.repaired["repair"].combine_chunks()
            places = self.find(self._repaired)
            digests = self.shapes.measure(self._repairs).columns
            self.shape_a[places], self.shape_b[places] = digests["shape_a"], digests["shape_b"]

    def features(self, chosen: Mask) -> pa.Table:
        """The id and the bounds of the chosen rows, which must all be fit to write."""
        found = self._snapshot.table(places_of(chosen), ["id", "key", "state", *BOUNDS])
        mended = find(column(found, "key"), self._repaired) >= 0
        broken = found["id"].filter((column(found, "state") == State.UNREADABLE) & ~mended)
        if count := len(broken):
            raise refusal(
                f"{counted(count)} ({listed(broken.to_pylist())}) {agree(count, 'has', 'have')} a "
                "geometry that cannot be read. Run the quarantine before the merge."
            )
        return found

    def read(self, chosen: Mask, take: Callable[[pa.RecordBatch, Labels], None]) -> None:
        """Pass on the chosen rows and their keys. Raises if the source is not what was checked."""

        def pick(batch: pa.RecordBatch, piece: pa.RecordBatch, _: pa.Table) -> None:
            keys = column(piece, "key")
            places = self.find(keys)
            wanted = (places >= 0) & chosen[places]
            if wanted.any():
                take(self._with_repairs(batch.filter(wanted), keys[wanted]), keys[wanted])

        read_again(self.source, self._checked, pick)

    def _with_repairs(self, batch: pa.RecordBatch, keys: Labels) -> pa.RecordBatch:
        name, places = self.source.geometry, find(keys, self._repaired)
        repairs = self._repairs.take(pa.array(places, mask=places < 0))
        wkb = pc.coalesce(repairs, batch.column(name).cast(pa.large_binary()))
        return batch.set_column(batch.schema.get_field_index(name), name, wkb)
