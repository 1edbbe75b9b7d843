"""Every feature of every finding, as a layer to open in a GIS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ge_spatial.actions.base import Done, SpatialAction
from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.record import ActionOutcome
from ge_spatial.core.scan import read_again
from ge_spatial.core.verdict import Alert
from ge_spatial.core.wording import counted
from ge_spatial.plugin.inspection import Inspection

_WKB = pa.large_binary()
SCHEMA = pa.schema(
    [
        *((name, pa.large_string()) for name in ("code", "level", "id", "reason")),
        ("row", pa.int64()),
        ("fault_x", pa.float64()),
        ("fault_y", pa.float64()),
        ("geom", _WKB),
    ]
)


class FindingsAction(SpatialAction):
    """Write a row for each feature of each finding, with its own shape or else the fault's.

    The store holds no shapes, so a dropped feature is the point at which it lay.
    """

    type: Literal["findings"] = "findings"
    path: str
    """A .gpkg, .parquet or .geojson file. It is replaced by each run."""

    path_arguments = ("path",)
    one_layer = True

    def prepare_delivery(self, delivery: Delivery) -> Delivery:
        from ge_spatial.sources.writers import check_destination

        check_destination(self.path, layer="findings", sources=[delivery.source.origin])
        return delivery

    def act(self, inspection: Inspection, earlier: Sequence[ActionOutcome]) -> Done:
        from ge_spatial.sources.writers import write_layer

        delivery = inspection.delivery
        geometry = delivery.source.geometry
        beside = [each for each in inspection.others if each.delivery.source.geometry == geometry]
        assessments = [one for each in (inspection, *beside) for one in each.assessments]
        alerts = [alert for each in assessments for alert, _ in each.findings if alert.features]
        tables = [alert.features.table for alert in alerts if alert.features]
        shapes = _shapes(delivery, [table for table in tables if _needs_shapes(table)])
        rows = [_rows(*pair, shapes, delivery) for pair in zip(alerts, tables, strict=True)]
        write_layer(
            self.path,
            SCHEMA,
            (batch for table in rows for batch in table.to_batches()),
            geometry="geom",
            crs=delivery.measurement.crs.whole,
            layer="findings",
            sources=[delivery.source.origin],
        )
        written, total = sum(map(len, tables)), sum(alert.count for alert in alerts)
        rest = f" The findings count {total:,}; one lists at most a million." * (total > written)
        return Done(f"Wrote {counted(written, 'row')} to {self.path}.{rest}", {"rows": written})


def _needs_shapes(features: pa.Table) -> bool:
    return not {"wkb", "retired"} & {*features.column_names}


def _shapes(delivery: Delivery, wanted: Sequence[pa.Table]) -> pa.Table:
    """Read again, and found by digest: a table's rows may come in another order."""
    found = [pa.table({"digest": pa.array([], pa.uint64()), "wkb": pa.array([], _WKB)})]
    if wanted:
        digests = np.unique(np.concatenate([table["shape_a"].to_numpy() for table in wanted]))

        def keep(batch: pa.RecordBatch, piece: pa.RecordBatch, _: pa.Table) -> None:
            wkb = batch.column(delivery.source.geometry).cast(_WKB)
            both = pa.table({"digest": piece.column("shape_a"), "wkb": wkb})
            found.append(both.filter(np.isin(both["digest"].to_numpy(), digests)))

        read_again(delivery.source, delivery.measurement, keep)
    return pa.concat_tables(found)


def _rows(alert: Alert, features: pa.Table, shapes: pa.Table, delivery: Delivery) -> pa.Table:
    count, names = features.num_rows, features.column_names
    if "wkb" in names:
        geometry = features["wkb"].cast(_WKB)
    elif "retired" in names:
        geometry = _places(features, delivery)
    else:
        geometry = shapes["wkb"].take(pc.index_in(features["shape_a"], shapes["digest"]))
    columns = {
        "code": pa.repeat(alert.code.name, count),
        "level": pa.repeat(alert.code.level, count),
        "row": pa.nulls(count) if "retired" in names else pc.add(features["row"], 1),
        "geom": geometry,
    } | {name: features[name] for name in ("id", "reason", "fault_x", "fault_y") if name in names}
    return pa.table(
        [columns.get(name, pa.nulls(count)) for name in SCHEMA.names], SCHEMA.names
    ).cast(SCHEMA)


def _places(dropped: pa.Table, delivery: Delivery) -> pa.Array:
    """The reference's centroids, unless it was in another CRS."""
    x, y = dropped["x"].to_numpy(), dropped["y"].to_numpy()
    before = Crs.of(delivery.before.crs_wkt if delivery.before else None)
    placed = np.isfinite(x + y) & before.same_as(delivery.measurement.crs)
    return pa.array(np.where(placed, shapely.to_wkb(shapely.points(x, y)), None), _WKB)
