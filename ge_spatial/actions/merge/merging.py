"""One merge, inside one transaction: compare, guard, stage, write, log."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa

from ge_spatial.actions.merge.columns import Columns
from ge_spatial.actions.merge.comparison import Comparison, compare
from ge_spatial.actions.merge.feed import ChangeFeed
from ge_spatial.actions.merge.guards import refusal, refuse_mass_withdrawal
from ge_spatial.actions.merge.log import Merge, append_merge
from ge_spatial.actions.merge.offer import BOUNDS, Offer
from ge_spatial.actions.merge.target import Target, add_indexes, add_time_columns, open_target
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.labels import Labels, Lookup, Mask, column
from ge_spatial.core.names import quoted, unused_name
from ge_spatial.core.streams import Spool
from ge_spatial.core.web_tiles import web_tiles
from ge_spatial.plugin.inspection import Inspection
from ge_spatial.sources.database.catalogue import postgis_schema
from ge_spatial.sources.database.connection import Connection
from ge_spatial.sources.database.loading import Staged, stage

LONGEST_WAIT = "10min"
"""For another merge, or any other writer of the table."""


def merge(
    connection: Connection, name: str, inspection: Inspection, zooms: Sequence[int], *, adopt: bool
) -> ChangeFeed:
    delivery, offer = inspection.delivery, Offer(inspection)
    connection.set("TimeZone", "UTC")
    connection.set("row_security", "off")  # so a policy is an error, where it would skip rows
    connection.set("lock_timeout", LONGEST_WAIT)
    target = open_target(connection, name, delivery, adopt=adopt)
    label, last, watermark = target.relation.label, target.last, _watermark(target, delivery)
    columns = Columns(target, delivery.source)
    columns.refuse_removed(connection)

    found = compare(connection, target, columns, offer)
    places, live = column(found.stale, "place"), column(found.stale, "live")
    gone = places < 0
    merged_place = last.place if last and last.layer == delivery.name else None
    refuse_mass_withdrawal(
        inspection, label, column(found.stale, "key")[gone], found.live, merged_place
    )
    chosen = found.absent.copy()
    chosen[places[~gone]] = True
    written = offer.features(chosen)
    shown = pa.concat_tables([written.select(BOUNDS), found.stale.filter(live).select(BOUNDS)])
    boxes = np.column_stack([column(shown, side) for side in BOUNDS])
    tiles = web_tiles(delivery.measurement.crs, boxes, zooms)
    feed = ChangeFeed(
        table=label,
        run=inspection.run.run if inspection.run else None,
        watermark=watermark,
        added=written["id"].filter(found.absent[chosen]).to_pylist(),
        changed=found.stale["id"].filter(~gone & live).to_pylist(),
        revived=found.stale["id"].filter(~live).to_pylist(),
        withdrawn=found.stale["id"].filter(gone).to_pylist(),
        tiles=[f"{z}/{x}/{y}" for z, x, y in tiles.tolist()],
    )

    time = delivery.options.published_at or delivery.checked_at
    _write(connection, target, columns, offer, found, chosen, time)
    entry = Merge(
        table_name=target.relation.name,
        layer=delivery.name,
        run=feed.run,
        place=delivery.history.placement.place,
        checked_at=delivery.checked_at,
        watermark=watermark,
        fields=columns.filled,
        **feed.counts(),
    )
    append_merge(connection, target.relation.schema, entry)
    return feed


def _watermark(target: Target, delivery: Delivery) -> datetime | None:
    """With no publisher's time, the order of the checks keeps a slow job from undoing a later."""
    last, published = target.last, delivery.options.published_at
    if last is None:
        return published
    ours, theirs, how = delivery.checked_at, last.checked_at, "checked"
    if published and last.watermark:
        ours, theirs, how = published, last.watermark, "published"
    if ours < theirs:
        raise refusal(
            f"This delivery was {how} at {ours:%Y-%m-%d %H:%M:%S %Z}, and {target.relation.label} "
            f"already holds one {how} at {theirs:%Y-%m-%d %H:%M:%S %Z}. Merge the latest."
        )
    return published or last.watermark


def _write(
    connection: Connection,
    target: Target,
    columns: Columns,
    offer: Offer,
    found: Comparison,
    chosen: Mask,
    time: datetime,
) -> None:
    source, table, ids = offer.source, target.relation.sql, offer.profile.id_columns
    # A row is addressed by its id as the table spells it, which may not be as the delivery does.
    old_names = [unused_name(f"old {place}", source.schema.names) for place in range(len(ids))]
    old_ids, stale = found.ids.rename_columns(old_names), Lookup(column(found.stale, "key"))
    rows = Spool()

    def keep(batch: pa.RecordBatch, keys: Labels) -> None:
        places = stale.find(keys)
        old = old_ids.take(pa.array(places, mask=places < 0))
        for name in old_names:
            batch = batch.append_column(name, old[name].combine_chunks())
        rows.append(batch)

    def stage_rows() -> Staged:
        schema = pa.schema([*source.schema, *old_ids.schema])
        return stage(connection, schema, rows, source.geometry, target.srid)

    def update(staged: Staged, values: dict[str, str]) -> None:
        settings = ", ".join(f"{quoted(name)} = {sql}" for name, sql in values.items())
        same = " AND ".join(
            f"held.{quoted(name)} = {staged.values[old]}::{target.columns[name].declared}"
            for name, old in zip(map(columns.column, ids), old_names, strict=True)
        )
        connection.run(f"ANALYZE {staged.table}")
        connection.run(f"UPDATE {table} AS held SET {settings} FROM {staged.table} WHERE {same}")

    if chosen.any() or found.stale.num_rows:
        offer.read(chosen, keep)
    staged = stage_rows()
    # Staging comes first, because an altered table is closed to readers until the commit.
    columns.alter(connection, offer.profile.fields, found.fields)
    add_time_columns(connection, target)
    stamp = f"'{time.isoformat()}'::timestamptz"
    values = columns.values(connection, staged) | {
        target.geometry: _shape(connection, target, staged.values[source.geometry]),
        target.valid_from: stamp,
        target.valid_to: "NULL",
    }
    gone = column(found.stale, "place") < 0
    if not gone.all():
        keys = set(map(columns.column, ids))
        update(staged, {name: sql for name, sql in values.items() if name not in keys})
    if gone.any():
        withdrawn = stage(connection, old_ids.schema, old_ids.filter(gone).to_batches())
        update(withdrawn, {target.valid_to: stamp})
    if found.absent.any():
        connection.run(
            f"INSERT INTO {table} ({', '.join(map(quoted, values))}) "
            f"OVERRIDING SYSTEM VALUE SELECT {', '.join(values.values())} FROM {staged.table} "
            f"WHERE {staged.values[old_names[0]]} IS NULL"
        )
    if target.new:
        add_indexes(connection, target, ids)


def _shape(connection: Connection, target: Target, sql: str) -> str:
    """An adopted table may take only multi-part shapes."""
    multi = "(multi" in target.columns[target.geometry].declared.lower()
    return f"{postgis_schema(connection)}.ST_Multi({sql})" if multi else sql
