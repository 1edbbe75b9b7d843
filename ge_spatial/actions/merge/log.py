"""The log of merges: a table beside the merged ones, written in the same transaction."""

from __future__ import annotations

from datetime import datetime

from pydantic import BaseModel

from ge_spatial.actions.merge.feed import KINDS
from ge_spatial.core.names import quoted
from ge_spatial.sources.database.catalogue import stored_columns
from ge_spatial.sources.database.connection import Connection

_NAME = "ge_spatial_merges"
_COLUMNS = f"""
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    merged_at timestamptz NOT NULL DEFAULT now(),
    table_name text NOT NULL, layer text NOT NULL, run integer, place integer NOT NULL,
    checked_at timestamptz NOT NULL, watermark timestamptz, fields jsonb NOT NULL,
    {", ".join(f"{kind} bigint NOT NULL" for kind in KINDS)}
"""


class Merge(BaseModel):
    table_name: str
    layer: str
    run: int | None
    place: int
    """The delivery's number in the layer's history."""
    checked_at: datetime
    watermark: datetime | None
    fields: list[str]
    """The table's columns that deliveries fill. Any others are the user's own."""
    added: int
    changed: int
    revived: int
    withdrawn: int


def last_merge(connection: Connection, schema: str, table: str) -> Merge | None:
    log = quoted(schema, _NAME)
    if not stored_columns(connection, log):
        return None
    query = f"SELECT to_json(m)::text FROM {log} m WHERE table_name = $1 ORDER BY number DESC"
    found = connection.rows(f"{query} LIMIT 1", table)
    return Merge.model_validate_json(found[0][0]) if found else None


def append_merge(connection: Connection, schema: str, merge: Merge) -> None:
    log, names = quoted(schema, _NAME), ", ".join(Merge.model_fields)
    if not stored_columns(connection, log):
        connection.lock(log)
        connection.run(f"CREATE TABLE IF NOT EXISTS {log} ({_COLUMNS})")
    row = f"SELECT {names} FROM json_populate_record(NULL::{log}, $1::json)"
    connection.run(f"INSERT INTO {log} ({names}) {row}", merge.model_dump_json())
