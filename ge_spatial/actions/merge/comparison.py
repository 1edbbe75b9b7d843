"""Where the table differs from the delivery.

The table's digests are worked out afresh from its rows. So they cannot go stale, whether someone
edits the table, a setting changes, or a merge is killed.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ge_spatial.actions.merge.columns import Columns
from ge_spatial.actions.merge.guards import refusal
from ge_spatial.actions.merge.offer import BOUNDS, Offer
from ge_spatial.actions.merge.target import Target
from ge_spatial.core.fields import FieldScan, FieldTally, identify
from ge_spatial.core.labels import Labels, Mask, column, repeats
from ge_spatial.core.names import quoted, unused_name
from ge_spatial.core.profile import FieldProfile
from ge_spatial.core.source import Source
from ge_spatial.core.streams import on_threads
from ge_spatial.core.wording import counted, listed
from ge_spatial.sources.database.connection import Connection
from ge_spatial.sources.database.postgis import open_query


@dataclass(frozen=True)
class Comparison:
    live: int
    """How many rows of the table are not withdrawn."""
    fields: dict[str, FieldProfile]
    """What the table holds, by the delivery's names."""
    absent: Mask
    """The delivery's rows that the table has never held."""
    stale: pa.Table
    """The table's rows that must change: `id`, `key`, `live`, the bounds, and the `place` of the
    delivery's row, which is -1 for one to withdraw."""
    ids: pa.Table
    """Their id columns, exactly as the table holds them."""


def compare(connection: Connection, target: Target, columns: Columns, offer: Offer) -> Comparison:
    ids = offer.profile.id_columns
    if lacking := [name for name in ids if name not in columns.paired]:
        raise refusal(
            f"The table {target.relation.label} has no id column {listed(lacking)}. Name the id "
            "that it was merged by, or another table."
        )
    table, live_name = _open(connection, target, columns, offer)
    own = (table.geometry, live_name)
    fields = FieldScan(
        pa.schema(f for f in table.schema if f.name not in own), offer.settings, None
    )
    # A place of -1 picks the last item, which is one that no row of the delivery has.
    shape_a, shape_b, values = (
        np.append(each, np.uint64(0)) for each in (offer.shape_a, offer.shape_b, offer.values)
    )
    set_aside = np.append(offer.set_aside, False)

    def examine(batch: pa.RecordBatch) -> tuple[Labels, int, FieldTally, pa.Table, pa.Table]:
        names, keys = identify([batch.column(name) for name in ids])
        places, live = offer.find(keys), column(batch, live_name)
        wkb, measured = batch.column(table.geometry), fields.measure(batch, None)
        certain = np.where(places < 0, live, ~live | (measured.values != values[places]))
        reshaped = (places >= 0) & (offer.shapes.digests(wkb)[0] != shape_b[places])
        rows = np.flatnonzero((certain | reshaped) & ~set_aside[places])
        shapes = offer.shapes.measure(wkb.take(rows)).columns
        differs = certain[rows] | (shapes["shape_a"] != shape_a[places[rows]])
        found = pa.table({"id": names, "key": keys, "live": live, "place": places}).take(rows)
        for side in BOUNDS:
            found = found.append_column(side, pa.array(shapes[side]))
        held = pa.table(batch.select(ids).take(rows[differs]))
        return keys, int(live.sum()), measured.tally, found.filter(differs), held

    parts = [examine(pa.RecordBatch.from_pylist([], table.schema))]
    parts += on_threads(examine, table.batches())
    each_keys, lives, tallies, stale, held = zip(*parts, strict=True)
    keys = np.concatenate(each_keys)
    if bad := int(np.count_nonzero(keys == 0)) + len(repeats(keys[keys != 0])):
        raise refusal(
            f"The table {target.relation.label} has {counted(bad, 'row')} with a null or repeated "
            "id. Mend or delete them, or name another table."
        )
    absent = np.append(~offer.set_aside, False)
    absent[offer.find(keys)] = False
    summary = sum(tallies, fields.empty()).summary()
    return Comparison(
        sum(lives), summary, absent[:-1], pa.concat_tables(stale), pa.concat_tables(held)
    )


def _open(
    connection: Connection, target: Target, columns: Columns, offer: Offer
) -> tuple[Source, str]:
    """The table under the delivery's names, and the name of its column of which rows are live."""
    geometry, paired = offer.source.geometry, columns.paired
    selected = {
        name: quoted(paired[name]) if name in paired else "NULL" for name in offer.fields.names
    }
    selected[geometry] = quoted(target.geometry)
    for place, name in enumerate(columns.lost):
        selected[unused_name(f"lost {place}", list(selected))] = quoted(name)
    live = unused_name("live", list(selected))
    selected[live] = target.live
    listing = ", ".join(f"{sql} AS {quoted(name)}" for name, sql in selected.items())
    query = f"SELECT {listing} FROM {target.relation.sql}"
    held = {**paired, geometry: target.geometry}
    stored = {name: target.columns[column] for name, column in held.items()}
    source = open_query(connection, query, stored, target.relation.label, geometry, list(selected))
    return source, live
