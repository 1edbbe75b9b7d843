"""Lists of ids that people type or keep in a spreadsheet, with or without a header."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.errors import CheckError, suggestion
from ge_spatial.core.wording import listed
from ge_spatial.sources.tables.layout import (
    HEAD_ROWS,
    Row,
    read_text,
    reading_text,
    separators,
    split,
)

_TEXT = pa.large_string()
_ID_WORD = re.compile(r"(\D*_)?(f?ids?|key|code|number|no|nr|ref)")
_MANGLED = {
    r"^\d([.,]\d+)?[eE]\+\d+$": "rounded",
    r"^[1-9]\d{0,2}(,\d{3})+$|^[1-9]\d*,0+$": "formatted as an amount",
    r"^#([A-Z/0]{3,}[!?]?|##+)$": "put in place of a value",
}


class Listed(NamedTuple):
    parts: list[pa.Array]
    """One for each id column."""
    reasons: pa.Array | None


def from_text(path: str, id_columns: Sequence[str]) -> Listed:
    text = re.sub(r"(?m)^# .*", "", read_text(path)[0])

    def fit(separator: str) -> tuple[int, bool]:
        head = list(islice(split(text, separator), HEAD_ROWS))
        place = _header(head, id_columns)
        splits = separator != "|" and any(len(row.cells) > 1 for row in head[place or 0 :])
        return 0 if place is None else len(head[place].cells), splits

    with reading_text(path):
        separator = max(separators(text), key=fit)
        # A row after the end shows a quote that is never closed, which would swallow it.
        rows = list(split(text + "\n\x1a", separator))
    if not rows or rows.pop().cells != ["\x1a"]:
        line = rows[-1].line + 1 if rows else 1
        raise CheckError(f"{path}, line {line}: a quotation mark is never closed. Close it.")
    return _from_rows(rows, id_columns, path, separator)


def from_sheets(path: str, id_columns: Sequence[str]) -> Listed:
    """Of several sheets, the one with the id columns."""
    import pyogrio

    sheets = {}
    for name in pyogrio.list_layers(path)[:, 0]:
        table = pyogrio.read_arrow(path, layer=name, HEADERS="DISABLE", FIELD_TYPES="STRING")[1]
        # GDAL may take the first row as names all the same.
        top = [] if table.column_names[:1] == ["Field1"] else [table.column_names]
        lines = enumerate([*top, *zip(*table.to_pydict().values(), strict=True)], 1)
        rows = [Row([(cell or "").strip() for cell in cells], line) for line, cells in lines]
        if rows := [row for row in rows if any(row.cells)]:
            sheets[name] = rows
    headed = [name for name, rows in sheets.items() if _header(rows, id_columns) is not None]
    if len(sheets) > 1 and len(headed) != 1:
        raise CheckError(
            f"{path} has the sheets {listed(list(sheets))}, and exactly one must have a header "
            f"with {listed(id_columns)}. Save the list in a file of its own."
        )
    rows = sheets[headed[0]] if headed else next(iter(sheets.values()), [])
    return _from_rows(rows, id_columns, path, " ")


def _spelling(name: str) -> str:
    """A header as typed, "Parcel ID", is the column parcel_id."""
    return re.sub(r"[\s_-]+", "_", name.casefold())


def _header(rows: Sequence[Row], id_columns: Sequence[str]) -> int | None:
    wanted = set(map(_spelling, id_columns))
    heads = enumerate(rows[:HEAD_ROWS])
    return next((place for place, row in heads if wanted <= set(map(_spelling, row.cells))), None)


def _from_rows(rows: list[Row], id_columns: Sequence[str], path: str, separator: str) -> Listed:
    place = _header(rows, id_columns)
    if place is None:
        return Listed([_cells(_lone_ids(rows, id_columns, path), path)] * len(id_columns), None)
    header = rows[place].cells
    body = [row for row in rows[place + 1 :] if row.cells != header]
    names = [_spelling(name) for name in header]
    places = [names.index(_spelling(name)) for name in id_columns]
    reason = names.index("reason") if "reason" in names else None
    for name in id_columns:
        if names.count(_spelling(name)) > 1:
            raise CheckError(f"{path} has two columns named {name!r}. Remove or rename one.")
    for row in body:
        if len(row.cells) == len(names):
            continue
        if reason == len(names) - 1 and max(places) < len(id_columns):  # a reason with a comma
            row.cells[reason:] = [f"{separator} ".join(filter(None, row.cells[reason:]))]
        if any(row.cells[len(names) :]):
            raise CheckError(
                f"{path}, line {row.line}: there are more cells than the header has. Name each "
                f"column, and put any value that holds {separator!r} in double quotes."
            )

    def column(at: int) -> list[str]:
        return [row.cells[at] if at < len(row.cells) else "" for row in body]

    reasons = None if reason is None else pa.array([c or None for c in column(reason)], _TEXT)
    return Listed([_cells(column(at), path) for at in places], reasons)


def _lone_ids(rows: list[Row], id_columns: Sequence[str], path: str) -> list[str]:
    """One id a line, under no header or under one such as "ID"."""
    widest = max(rows[:HEAD_ROWS], key=lambda row: sum(map(bool, row.cells)), default=None)
    several = next((row for row in rows if any(row.cells[1:])), None)
    if widest and (several or len(id_columns) > 1):
        found = [
            cell[:40] for cell in (widest if any(widest.cells[1:]) else several or widest).cells
        ]
        hint = suggestion(id_columns[0], found) if len(id_columns) == 1 else ""
        near = f" {hint}" if hint.startswith("Did") else ""
        raise CheckError(
            f"{path} has no header with {listed([repr(name) for name in id_columns])}, only a row "
            f"with {listed([repr(cell) for cell in found])}.{near} Name the id column as the "
            "layer does, or list one id a line."
        )
    ids = [row.cells[0] for row in rows]
    heads = (p for p, cell in enumerate(ids[:3]) if _ID_WORD.fullmatch(_spelling(cell)))
    ids = ids[next(heads, -1) + 1 :]
    if len(ids) > 1 and _is_title(ids[0], ids[1:HEAD_ROWS]):
        raise CheckError(
            f"{path} starts with {ids[0][:40]!r}, which may be a title or an id. Put a line with "
            f"{id_columns[0]} above the first id."
        )
    return ids


def _is_title(first: str, others: Sequence[str]) -> bool:
    words = " " in first or (first[1:].islower() and not re.search(r"\d", first))
    return words and all(re.fullmatch(r"\S*\d\S*", other) for other in others)


def _cells(cells: list[str], path: str) -> pa.Array:
    """Without the quotes of ="007", which keeps the zeros in a spreadsheet."""
    ids = pc.replace_substring_regex(pa.array(cells, _TEXT), r"""^="(.*)"$|^'(.*)'$""", r"\1\2")
    damage = {
        what: ids.filter(pc.match_substring_regex(ids, how)) for how, what in _MANGLED.items()
    }
    # A spreadsheet keeps 15 digits. One long id may end in 0 by chance, but four hardly all do.
    tails = pc.utf8_slice_codeunits(ids.filter(pc.match_substring_regex(ids, r"^\d{16,}$")), 15)
    if re.fullmatch("0{4,}", "".join(tails.to_pylist())):
        damage["cut to 15 digits"] = ids.filter(pc.match_substring_regex(ids, r"^\d{16,}$"))
    for what, found in damage.items():
        if len(found):
            raise CheckError(
                f"{path} has the id {found[0]}, which a spreadsheet has {what}. Make the list "
                "again, with the id column formatted as text."
            )
    return ids
