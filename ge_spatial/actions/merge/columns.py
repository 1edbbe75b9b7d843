"""Fitting a delivery's fields to the table's columns."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ge_spatial.actions.merge.guards import refusal
from ge_spatial.actions.merge.target import Target
from ge_spatial.core.names import find_column, quoted
from ge_spatial.core.profile import FieldProfile
from ge_spatial.core.source import Source
from ge_spatial.core.wording import agree, listed
from ge_spatial.expectations.schema import ExpectFieldsToBeStable
from ge_spatial.sources.database.connection import Connection
from ge_spatial.sources.database.loading import Staged, checked_name, column_type

_LARGEST = {"smallint": 2**15 - 1, "integer": 2**31 - 1, "bigint": 2**63 - 1}
_FAMILIES = {
    "number": r"smallint|integer|bigint|real|double precision|numeric",
    "date": r"date|timestamp .*",
    "text": r"text|character( varying)?",
    "nested": r"jsonb?",
}
_UNSETTLED = "It has had no value yet, so its type may change. Kept by ge-spatial."


class Columns:
    def __init__(self, target: Target, source: Source) -> None:
        self._target = target
        self._schemaless = source.schemaless
        self._types = {f.name: column_type(f) for f in source.schema if f.name != source.geometry}
        fields, held = list(self._types), target.fields
        self.paired = {
            field: column
            for field in fields
            if (column := find_column(field, held)) and find_column(column, fields) == field
        }
        """The column of each field that already has one."""
        merged = target.last.fields if target.last else []
        self.lost = [name for name in held if name in merged and name not in self.paired.values()]
        """Columns that earlier deliveries filled, and this one has no field for."""
        self._declared = {name: target.columns[name].declared for name in held}
        self._blank: set[str] = set()

    def column(self, field: str) -> str:
        return self.paired.get(field, field)

    @property
    def filled(self) -> list[str]:
        return [*map(self.column, self._types), *self.lost]

    def refuse_removed(self, connection: Connection) -> None:
        """An empty column loses nothing, and in a format with no schema rare tags come and go."""
        target = self._target
        counts = ", ".join(["count(*)", *(f"count({quoted(name)})" for name in self.lost)])
        query = f"SELECT {counts} FROM {target.relation.sql} WHERE {target.live}"
        live, *filled = connection.rows(query)[0] if self.lost else [0]
        least = max(2, ExpectFieldsToBeStable().max_rare * live) if self._schemaless else 1
        if gone := [name for name, count in zip(self.lost, filled, strict=True) if count >= least]:
            they = agree(len(gone), "it", "them")
            raise refusal(
                f"The delivery no longer has {listed(gone)}, and {target.relation.label} holds "
                f"values there. Ask the supplier for {they}, or drop or rename {they} in the table."
            )

    def alter(
        self,
        connection: Connection,
        delivered: Mapping[str, FieldProfile],
        held: Mapping[str, FieldProfile],
    ) -> None:
        """Add the new fields, and refuse the retyped. `held` describes the table's, by field."""
        target = self._target
        for field, kind in self._types.items():
            column = self.column(field)
            name, declared = checked_name(column), self._declared.get(column)
            empty, made = delivered[field].type == "empty", declared is None or target.new
            unsettled = declared is not None and target.columns[column].comment == _UNSETTLED
            if declared is None:
                connection.run(f"ALTER TABLE {target.relation.sql} ADD {name} {kind}")
                self._declared[column] = kind
            elif _family(declared) == _family(kind) or held[field].type == delivered[field].type:
                pass
            elif empty:
                self._blank.add(field)
            elif held[field].type == "empty":
                if unsettled:
                    self._retype(connection, column, kind, "NULL")
            else:
                raise refusal(
                    f"The field {field} is now {kind}, and {target.relation.label} holds it as "
                    f"{declared}. Ask the supplier to keep its type, or alter the column."
                )
            if (made and empty) or (unsettled and not empty):
                comment = f"'{_UNSETTLED}'" if empty else "NULL"
                connection.run(f"COMMENT ON COLUMN {target.relation.sql}.{name} IS {comment}")

    def values(self, connection: Connection, staged: Staged) -> dict[str, str]:
        """The SQL to write to each column. One that would round a value is first made wider."""
        values = dict.fromkeys(self.lost, "NULL")
        for field, kind in self._types.items():
            column, value = self.column(field), staged.values[field]
            if field in self._blank:
                value = "NULL"
            elif kind != self._declared[column]:
                value = self._fitted(connection, staged.table, column, kind, value)
            values[column] = value
        return values

    def _fitted(self, connection: Connection, staged: str, column: str, kind: str, sql: str) -> str:
        declared = self._declared[column]
        family, value = _family(declared), f"nullif(trim({sql}::text), '')"
        if family == "text":
            return f"{sql}::text"
        if declared.endswith("[]") and kind == "jsonb":
            items = f"ARRAY(SELECT jsonb_array_elements_text({sql}))::{declared}"
            return f"CASE WHEN {sql} IS NOT NULL THEN {items} END"
        if family == "number":
            value = f"nullif({value}::numeric, 'NaN')"
            rounds = f"{value}::{declared}::text::numeric <> {value}"
            if size := re.fullmatch(r"numeric\((\d+),(\d+)\)", declared):
                whole, places = int(size[1]) - int(size[2]), size[2]
                rounds = f"{value} <> round({value}, {places}) OR abs({value}) >= 1e{whole}"
            elif declared in _LARGEST:
                rounds = f"{value} <> trunc({value}) OR abs({value}) > {_LARGEST[declared]}"
            wider = kind if declared in _LARGEST and kind != "real" else "numeric"
            wider = (
                "double precision" if {declared, kind} == {"real", "double precision"} else wider
            )
        elif family == "date":
            value, wider = f"{value}::timestamptz", "timestamp with time zone"
            rounds = f"{value}::{declared} <> {value}"
        else:
            return f"{value}::{declared}"
        if connection.rows(f"SELECT 1 FROM {staged} WHERE {rounds} LIMIT 1"):
            self._retype(connection, column, wider, f"{quoted(column)}::text::{wider}")
        return value

    def _retype(self, connection: Connection, column: str, kind: str, using: str) -> None:
        table = self._target.relation.sql
        connection.run(f"ALTER TABLE {table} ALTER {quoted(column)} TYPE {kind} USING {using}")
        self._declared[column] = kind


def _family(declared: str) -> str:
    bare = re.sub(r"\(.*\)", "", declared)
    return next((name for name, kinds in _FAMILIES.items() if re.fullmatch(kinds, bare)), bare)
