"""Lists of ids, such as known retirements and registers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields import identify
from ge_spatial.core.names import require_column
from ge_spatial.core.wording import listed
from ge_spatial.sources.tables.layout import Row, TextFile

_TEXT = pa.large_string()
_NOT_TEXT = {".xlsx", ".xlsm", ".ods", ".gpkg", ".shp", ".dbf", ".fgb", ".geojson", ".gdb"}
_MANGLED = r"^\d(?:[.,]\d+)?E\+\d+$"
_WRAPPED = r'^="(.*)"$|^"(.*)"$'


def read_ids(source: str | Path | Sequence[Any], id_columns: Sequence[str]) -> pa.Table:
    """The `id`, `key` and `reason` of each row of a file, or of ids or tuples of id parts.

    An id and its key are those that `identify` gives in a delivery. Blank rows are left out.
    """
    if isinstance(source, str | Path):
        table, origin = _read(Path(source), id_columns), str(source)
    else:
        table, origin = _given(source, id_columns), "The list of ids"
    names = [_spelling(name) for name in table.column_names]
    parts = [_cells(table.column(names.index(_spelling(name)))) for name in id_columns]
    for part in parts:
        _refuse_mangled(part, origin)
    ids, keys = identify(parts)
    reasons = _cells(table.column(names.index("reason"))) if "reason" in names else None
    columns = {
        "id": ids,
        "key": keys,
        "reason": pa.nulls(len(ids), _TEXT) if reasons is None else reasons.cast(_TEXT),
    }
    return pa.table(columns).filter(keys != 0)


def _spelling(name: str) -> str:
    """A header as typed, "Parcel ID", is the column parcel_id."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _given(ids: Sequence[Any], id_columns: Sequence[str]) -> pa.Table:
    rows = [tuple(each) if isinstance(each, tuple | list) else (each,) for each in ids]
    for row in rows:
        if len(row) != len(id_columns):
            raise CheckError(f"The id {row!r} must have a value for each of {listed(id_columns)}.")
    columns = [[_printed(row[place]) for row in rows] for place in range(len(id_columns))]
    return pa.table([pa.array(column, _TEXT) for column in columns], names=list(id_columns))


def _printed(value: Any) -> str | None:
    if value is None or value != value:
        return None
    return str(int(value) if isinstance(value, bool) else value)


def _read(path: Path, id_columns: Sequence[str]) -> pa.Table:
    if not path.exists():
        raise CheckError(f"The list of ids {path} does not exist. Check the path.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".json"):
        raise CheckError(f"{path} is not a kind of list that can be read. Save it as CSV or .xlsx.")
    if suffix not in _NOT_TEXT and not suffix.endswith("parquet"):
        return _text(TextFile.open(str(path)), id_columns)
    table = _layer(path)
    for name in id_columns:
        require_column(name, table.column_names, "id column")
    return table


def _layer(path: Path) -> pa.Table:
    import pyarrow.parquet as pq
    import pyogrio

    try:
        if path.suffix.lower().endswith("parquet"):
            return pq.read_table(path)
        return pyogrio.read_arrow(path, read_geometry=False)[1]
    except (RuntimeError, OSError, pa.ArrowException) as error:
        raise CheckError(f"{path} cannot be read: {error}") from None


def _text(file: TextFile, id_columns: Sequence[str]) -> pa.Table:
    for separator in file.separators:
        rows = file.first_rows(separator)
        if header := _header(rows, id_columns):
            names, skip = header.cells, header.line
            break
    else:
        separator, names, skip = "\t", list(id_columns), 0
    batches = list(file.batches(separator, len(names), skip))
    schema = pa.schema((str(place), pa.string()) for place in range(len(names)))
    return pa.Table.from_batches(batches, schema).rename_columns(names)


def _header(rows: Sequence[Row], id_columns: Sequence[str]) -> Row | None:
    wanted = {_spelling(name) for name in id_columns}
    return next((row for row in rows if wanted <= set(map(_spelling, row.cells))), None)


def _cells(column: pa.ChunkedArray) -> pa.Array:
    """Text loses its padding, and the quotes of ="007", which keeps zeros in a spreadsheet."""
    cells = column.combine_chunks()
    if cells.type not in (pa.string(), _TEXT):
        return cells
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), _WRAPPED, r"\1\2")


def _refuse_mangled(part: pa.Array, origin: str) -> None:
    if part.type in (pa.string(), _TEXT):
        mangled = part.filter(pc.match_substring_regex(part, _MANGLED))
        if len(mangled):
            raise CheckError(
                f"{origin} has the id {mangled[0]}, which a spreadsheet has rounded. Export the "
                "list again with the id column formatted as text."
            )
