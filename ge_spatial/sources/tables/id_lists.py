"""Lists of ids, such as known retirements and registers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields import identify
from ge_spatial.core.fields.arrays import plain
from ge_spatial.core.names import find_column, require_column
from ge_spatial.core.wording import listed
from ge_spatial.sources.tables.typed_lists import Listed, from_sheets, from_text

_TEXT = pa.large_string()
_SHEETS = {".xlsx", ".xlsm", ".ods"}
_LAYERS = {".parquet", ".geoparquet", ".gpkg", ".shp", ".dbf", ".fgb", ".geojson", ".gdb"}


def read_ids(source: str | Path | Sequence[Any], id_columns: Sequence[str]) -> pa.Table:
    """The `id`, `key` and `reason` of each row of a file, or of ids or tuples of id parts.

    An id and its key are those that `identify` gives in a delivery. Blank rows are left out.
    """
    if isinstance(source, str | Path):
        (parts, reasons), origin = _read(Path(source), id_columns), str(source)
    else:
        (parts, reasons), origin = _given(source, id_columns), "The list of ids"
    ids, keys = identify(parts)
    if len(parts) > 1 and ids.null_count:
        for name, part in zip(id_columns, parts, strict=True):
            if len(lone := identify([part])[0].filter(keys == 0).drop_null()):
                raise CheckError(
                    f"{origin} has a row whose {name} is {lone[0]}, without the rest of its id. "
                    f"Fill in each of {listed(id_columns)}."
                )
    reasons = pa.nulls(len(ids), _TEXT) if reasons is None else reasons
    return pa.table({"id": ids, "key": keys, "reason": reasons}).filter(keys != 0)


def _given(ids: Sequence[Any], id_columns: Sequence[str]) -> Listed:
    rows = [tuple(each) if isinstance(each, tuple | list) else (each,) for each in ids]
    for row in rows:
        if len(row) != len(id_columns):
            raise CheckError(
                f"The id {list(row)!r} must have one value for each of {listed(id_columns)}."
            )
    places = range(len(id_columns))
    return Listed([pa.array([_printed(row[p]) for row in rows], _TEXT) for p in places], None)


def _printed(value: Any) -> str | None:
    if value is None or value != value:
        return None
    whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return str(int(value) if whole else value)


def _read(path: Path, id_columns: Sequence[str]) -> Listed:
    suffix = path.suffix.lower()
    if not path.exists():
        raise CheckError(f"The list of ids {path} does not exist. Check the path.")
    if suffix in (".xls", ".json"):
        raise CheckError(f"{path} is not a kind of list that can be read. Save it as CSV or .xlsx.")
    if suffix not in _SHEETS | _LAYERS:
        return from_text(str(path), id_columns)
    try:
        return (from_sheets if suffix in _SHEETS else _from_layer)(str(path), id_columns)
    except (RuntimeError, OSError, pa.ArrowException) as error:  # pyogrio's are RuntimeErrors
        raise CheckError(f"{path} cannot be read: {error}") from None


def _from_layer(path: str, id_columns: Sequence[str]) -> Listed:
    import pyarrow.parquet as pq
    import pyogrio

    if path.lower().endswith("parquet"):
        table = pq.read_table(path)
    elif len(layers := pyogrio.list_layers(path)[:, 0]) > 1:
        raise CheckError(f"{path} holds {listed(layers)}. Save the list in a file of its own.")
    else:
        table = pyogrio.read_arrow(path, read_geometry=False, return_fids=True)[1]
    columns = table.column_names
    try:
        parts = [plain(table[require_column(name, columns, "id column")]) for name in id_columns]
    except CheckError as error:
        raise CheckError(f"{path}: {error}") from None
    reason = find_column("reason", columns)
    reasons = None if reason is None else pc.cast(plain(table[reason]), _TEXT)
    return Listed(parts, reasons)
