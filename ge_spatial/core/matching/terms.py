"""What two snapshots can be compared on, given how each of them was measured."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ge_spatial.core.crs import Crs
from ge_spatial.core.labels import Labels, column, combine
from ge_spatial.core.missing_values import GapLabels
from ge_spatial.core.snapshot import Header, shape_labels
from ge_spatial.core.wording import agree, listed

RARE_SHARE = 0.02
RARE_COUNT = 2


@dataclass(frozen=True)
class Reading:
    """How to read the rows of one snapshot, so that they mean the same as the other's."""

    crs: Crs
    """A side with no CRS takes the other's: losing a .prj file moves nothing."""
    same_digests: bool
    values: str | None
    """The column that stands for the tracked fields, if they can be compared."""
    gaps: GapLabels

    def label(self, rows: pa.RecordBatch, *names: str) -> Labels:
        """Equal for rows that agree in all of `names`: "key", "shape_a", "shape_b", "values" or
        "content", which is the values and which of them are missing."""
        if len(names) > 1:
            return combine(*(self.label(rows, name) for name in names))
        match names[0]:
            case "key":
                return column(rows, "key")
            case "values":
                return column(rows, self.values) if self.values else np.zeros(len(rows), np.uint64)
            case "content":
                return self.label(rows, "values") + self.gaps(rows)
        # Where digests cannot be compared, equal bytes still show that a shape is the same.
        return shape_labels(rows, names[0] if self.same_digests else "exact")

    def columns(self, *names: str) -> list[str]:
        """All that `label` reads."""
        values = self.values or "values"
        needs = {"key": ["key"], "values": [values], "content": [values, "missing"]}
        shape = {name: [name if self.same_digests else "exact", "state"] for name in names}
        return list({each for name in names for each in needs.get(name, shape[name])})


@dataclass(frozen=True)
class Terms:
    by_id: bool
    old: Reading
    new: Reading
    same_crs: bool
    same_digests: bool
    """Whether the shape digests of the two sides mean the same."""
    fields: list[tuple[int, int]]
    """The reference's and today's `missing` bit, for each field that means the same on both."""
    notes: list[str]


def terms_of(old: Header, new: Header) -> Terms:
    old_crs, new_crs = Crs.of(old.crs or new.crs), Crs.of(new.crs or old.crs)
    same_crs = old.crs is None or new.crs is None or old_crs.same_as(new_crs)
    by_id = bool(new.id_columns) and _folded(old.id_columns) == _folded(new.id_columns)
    shapes = _why_not_shapes(old, new, same_crs)
    values = _why_not_values(old, new)
    notes = []
    if not by_id and (old.id_columns or new.id_columns):
        notes.append(
            f"Features were matched by geometry, because the reference has {_ids(old)} and this "
            f"delivery has {_ids(new)}."
        )
    if shapes:
        notes.append(f"Shapes were compared by position alone, because {shapes}.")
    if values:
        notes.append(f"Edits to fields were not looked for, because {values}.")
    fields = _same_fields(old, new)

    def reading(header: Header, crs: Crs, column: str, side: int) -> Reading:
        gaps = GapLabels(header.fields, {header.fields[bits[side]] for bits in fields})
        return Reading(crs, not shapes, None if values else column, gaps)

    before = reading(old, old_crs, "values", 0)
    now = reading(new, new_crs, "shared_values" if _prepared(old, new) else "values", 1)
    return Terms(by_id, before, now, same_crs, not shapes, fields, notes)


def _why_not_shapes(old: Header, new: Header, same_crs: bool) -> str | None:
    if not same_crs:
        return "the CRS differs from the reference's"
    if old.precision != new.precision:
        return f"the precision is {new.precision:g} and the reference's was {old.precision:g}"
    if old.settings.directed != new.settings.directed:
        return "the direction of lines counts in only one of the two deliveries"
    return None


def _why_not_values(old: Header, new: Header) -> str | None:
    """A row's hash leaves out nulls, so a field that few rows had disturbs only those rows."""
    tracked, present = set(_folded(new.tracked)), set(_folded(new.fields))
    rare = max(RARE_COUNT, RARE_SHARE * old.rows) if new.schemaless else 0
    gone = [
        name
        for name in old.tracked
        if name.casefold() not in tracked
        and old.filled[name] > (0 if name.casefold() in present else rare)
    ]
    if gone:
        return f"{listed(gone)} {agree(len(gone), 'is', 'are')} no longer there or tracked"
    if not _prepared(old, new) and not tracked <= set(_folded(old.tracked)):
        return "this delivery has new fields and was measured against another reference"
    return None


def _same_fields(old: Header, new: Header) -> list[tuple[int, int]]:
    folded = {name.casefold(): bit for bit, name in enumerate(old.fields)}
    exact = {name: bit for bit, name in enumerate(old.fields)}
    found = [
        (exact.get(name, folded.get(name.casefold())), bit) for bit, name in enumerate(new.fields)
    ]
    return [
        (was, now)
        for was, now in found
        if was is not None and old.conditions[old.fields[was]] == new.conditions[new.fields[now]]
    ]


def _ids(header: Header) -> str:
    return f"the id {listed(header.id_columns)}" if header.id_columns else "no id"


def _prepared(old: Header, new: Header) -> bool:
    """Whether today's `shared_values` were made for this reference's fields."""
    return new.shared_with is not None and {*_folded(new.shared_with)} == {*_folded(old.tracked)}


def _folded(names: Iterable[str]) -> list[str]:
    return [name.casefold() for name in names]
