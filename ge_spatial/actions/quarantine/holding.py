"""The quarantined rows of many runs, kept together although the layer's fields change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.actions.quarantine.splitting import ADDED, Rows, delivery_mark
from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import plain
from ge_spatial.core.names import find_column
from ge_spatial.core.source import Source
from ge_spatial.sources.destinations import Destination
from ge_spatial.sources.writers import as_type


def refuse_unfit(destination: Destination, delivery: Delivery) -> None:
    for name in ADDED.names:
        if find_column(name, delivery.source.schema.names):
            raise CheckError(f"The quarantine needs the name {name}. Rename the layer's field.")
    held = _held(destination)
    if held and held.crs and not Crs.of(held.crs).same_as(delivery.measurement.crs):
        before = delivery.before
        # A delivery in the wrong CRS is for the rules to refuse.
        if before is None or before.crs == delivery.profile.crs:
            raise _other_crs(destination, held, delivery)


def add_rows(destination: Destination, new: Rows, delivery: Delivery) -> None:
    """They take the place of those from an earlier run of the same delivery."""
    held, parts = _held(destination), [new]
    if held:
        mine = pc.field("quarantine_layer") == delivery.name
        old, _ = _without(held, mine & (pc.field("quarantine_delivery") == delivery_mark(delivery)))
        if _has_shapes(old) and not Crs.of(held.crs).same_as(delivery.measurement.crs):
            raise _other_crs(destination, held, delivery)
        parts = [old, new]
    schema, batches = _joined(parts)
    destination.write(schema, batches(), parts[0].geometry, delivery.measurement.crs.whole)


def clear_rows(destination: Destination, before: datetime, layer: str | None) -> int:
    """Delete those quarantined before then, of one layer or of all, and count them."""
    held = _held(destination)
    if held is None:
        raise CheckError(f"There is no quarantine at {destination.shown}. Check the name.")
    old = pc.field("quarantine_time") < before
    kept, gone = _without(held, old & (pc.field("quarantine_layer") == layer) if layer else old)
    if gone:
        destination.write(kept.schema, kept.batches, kept.geometry, held.crs)
    return gone


def _held(destination: Destination) -> Source | None:
    held = destination.read()
    if held and not {*ADDED.names} <= {*held.schema.names}:
        raise CheckError(
            f"{destination.shown} holds something else than a quarantine. Name another."
        )
    return held


def _other_crs(destination: Destination, held: Source, delivery: Delivery) -> CheckError:
    return CheckError(
        f"The quarantine {destination.shown} is in {Crs.of(held.crs).label or 'no CRS'}, and the "
        f"delivery in {delivery.profile.crs or 'no CRS'}. Name another for it."
    )


def _has_shapes(rows: Rows) -> bool:
    return any(batch[rows.geometry].null_count < batch.num_rows for batch in rows.batches)


def _without(held: Source, unwanted: pc.Expression) -> tuple[Rows, int]:
    kept, gone = Rows(held.schema, held.geometry), 0
    for batch in held.batches():
        rest = pa.Table.from_batches([batch]).filter(~unwanted | unwanted.is_null())
        gone += batch.num_rows - rest.num_rows
        for each in rest.to_batches():
            kept.batches.append(each)
    return kept, gone


def _joined(parts: list[Rows]) -> tuple[pa.Schema, Callable[[], Iterator[pa.RecordBatch]]]:
    """Every field of any part, spelt as the first has it. One whose types clash becomes text."""
    owners: dict[str, dict[int, str]] = {}
    for number, part in enumerate(parts):
        earlier = [name for name in owners if name not in part.schema.names]
        for name in part.schema.names:
            spelt = parts[0].geometry if name == part.geometry else find_column(name, earlier)
            owners.setdefault(spelt or name, {})[number] = name
    schema = pa.schema(
        _common(name, [(parts[number], own) for number, own in held.items()])
        for name, held in owners.items()
    )

    def batches() -> Iterator[pa.RecordBatch]:
        for number, part in enumerate(parts):
            for batch in part.batches:
                names = (owners[each].get(number) for each in schema.names)
                given = (batch[name] if name else pa.nulls(len(batch)) for name in names)
                yield pa.record_batch(list(map(as_type, given, schema.types)), schema=schema)

    return schema, batches


def _common(name: str, columns: list[tuple[Rows, str]]) -> pa.Field:
    fields = [part.schema.field(own).with_name(name).with_nullable(True) for part, own in columns]
    fields = [each.with_type(plain(pa.nulls(0, each.type)).type) for each in fields]
    if all(pa.types.is_timestamp(each.type) for each in fields):
        zone = next((each.type.tz for each in fields if each.type.tz), None)
        fields = [each.with_type(pa.timestamp(each.type.unit, zone)) for each in fields]
    with suppress(pa.ArrowException):
        schemas = [pa.schema([each]) for each in fields]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0)
        for part, own in columns:
            for batch in part.batches:
                as_type(batch[own], common.type)  # raises where a value would not survive
        return common
    return pa.field(name, pa.large_string())
