"""Measuring the fields of one batch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ge_spatial.core.conditions import Condition
from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.fields.hashing import U, add_mixed
from ge_spatial.core.fields.sketches import Counts, Distinct, Histogram
from ge_spatial.core.fields.tally import ColumnTally, FieldTally
from ge_spatial.core.fields.text import spell
from ge_spatial.core.fields.values import Values, read_values
from ge_spatial.core.names import find_column
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.tiles import NOWHERE

_SHARED, _UNSHARED, _UNTRACKED = range(3)


@dataclass(frozen=True)
class FieldBatch:
    values: Array
    """Each row's digest of the tracked fields. A null adds nothing to it."""
    shared_values: Array
    """The same over only the fields that the reference tracks too."""
    content: Array
    """The same over every field that is not private, tracked or not."""
    missing: Array
    """A bit for each of `FieldScan.names`, lowest first: the row needs a value and lacks it."""
    tally: FieldTally


class FieldScan:
    """How to measure the fields in `schema`. `shared_with` names the reference's tracked ones."""

    def __init__(
        self, schema: pa.Schema, settings: ScanSettings, shared_with: Collection[str] | None
    ) -> None:
        columns: list[str] = schema.names
        private = {name.casefold() for name in settings.private}
        for used in (*settings.id_columns, *settings.applies_when, *settings.named):
            if used.casefold() in private:
                raise CheckError(
                    f"{used} is private, so it can be neither the id nor the subject of a rule: "
                    "both are stored. Take it out of one or the other."
                )
        self.names = [name for name in columns if name.casefold() not in private]
        ids = _found(settings.id_columns, columns)
        self.id_columns = ids if len(ids) == len(settings.id_columns) else []
        unstamped = set(columns) - set(_found(settings.stamps, columns))
        wanted = set(_found(settings.tracked, columns)) if settings.tracked else unstamped
        wanted -= {*ids, *_found(settings.ignored, columns)}
        self.tracked = [name for name in self.names if name in wanted]

        texts = dict.fromkeys([*settings.applies_when.values(), *settings.conditions])
        conditions = {text: Condition(text) for text in texts}
        self.absent = _absent(settings, conditions.values(), columns)
        self._conditions = {
            name: conditions[text]
            for field, text in settings.applies_when.items()
            if (name := find_column(field, columns)) in self.names
            and not conditions[text].absent(columns)
        }
        self._sentinels = _sentinels(settings, columns)
        self._salts = _salts(self.names)
        theirs = self.tracked if shared_with is None else list(shared_with)
        self._groups = dict.fromkeys(self.names, _UNTRACKED) | {
            name: _SHARED if _is_shared(name, self.tracked, theirs) else _UNSHARED
            for name in self.tracked
        }

    def empty(self) -> FieldTally:
        return FieldTally(0, {name: ColumnTally(self._condition(name)) for name in self.names})

    def measure(self, batch: pa.RecordBatch, tiles: Array | None) -> FieldBatch:
        """Safe on threads. `tiles` is each row's (column, row) as int32, or NOWHERE."""
        rows = batch.num_rows
        digests = [np.zeros(rows, U) for _ in range(3)]
        missing = np.zeros((-(-len(self.names) // 8), rows), np.uint8)
        masks = {rule.text: rule.mask(batch) for rule in set(self._conditions.values())}
        tiling = None if tiles is None else _Tiling(tiles)
        columns = {}
        for place, name in enumerate(self.names):
            values = read_values(batch.column(name))
            add_mixed(digests[self._groups[name]], values.hashes, self._salts[name])
            present = values.hashes != 0
            for sentinel in self._sentinels[name]:
                present &= values.hashes != sentinel
            condition = self._condition(name)
            applies = np.ones(rows, np.bool_) if condition is None else masks[condition]
            missing[place // 8] |= (applies & ~present).view(np.uint8) * np.uint8(1 << place % 8)
            columns[name] = _tally(values, present, condition, applies, tiling)
        tracked = digests[_SHARED] + digests[_UNSHARED]
        return FieldBatch(
            values=tracked,
            shared_values=digests[_SHARED],
            content=tracked + digests[_UNTRACKED],
            missing=np.ascontiguousarray(missing.T),
            tally=FieldTally(rows, columns),
        )

    def _condition(self, name: str) -> str | None:
        return self._conditions[name].text if name in self._conditions else None


class _Tiling:
    def __init__(self, tiles: Array) -> None:
        self._placed = tiles[:, 0] != NOWHERE
        packed = np.ascontiguousarray(tiles[self._placed], np.int32).view(np.int64).ravel()
        self._keys, self._places = np.unique(packed, return_inverse=True)

    def count(self, chosen: Array) -> Counts:
        places = self._places[chosen[self._placed]]
        return Counts(self._keys, np.bincount(places, minlength=len(self._keys)))


def _tally(
    values: Values, present: Array, condition: str | None, applies: Array, tiling: _Tiling | None
) -> ColumnTally:
    real = slice(None) if present.all() else np.flatnonzero(present)
    filled = present & applies
    numbers = None if values.numbers is None else values.numbers[real]
    lengths = np.zeros(0, np.uint32) if values.lengths is None else values.lengths[real]
    longest = int(lengths.max(initial=0))
    return ColumnTally(
        condition,
        values.type if values.type != "number" or values.hashes.any() else "empty",
        int(np.count_nonzero(applies)),
        int(np.count_nonzero(filled)),
        Distinct.of(values.hashes[real]),
        None if numbers is None else Histogram.of(numbers),
        numbers is not None and bool((numbers != np.floor(numbers)).any()),
        longest,
        int(np.count_nonzero(lengths == longest)),
        None if tiling is None else (tiling.count(applies), tiling.count(filled)),
    )


def _found(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    return [found for name in names if (found := find_column(name, columns)) is not None]


def _absent(
    settings: ScanSettings, conditions: Iterable[Condition], columns: Sequence[str]
) -> list[str]:
    named = [*settings.id_columns, *settings.applies_when, *settings.tracked, *settings.named]
    named += settings.private  # mistyped, it would leave the field to be stored
    named += [name for name in settings.sentinels if name != "*"]
    named += [name for condition in conditions for name in condition.absent(columns)]
    return [name for name in dict.fromkeys(named) if find_column(name, columns) is None]


def _is_shared(name: str, tracked: Sequence[str], theirs: Sequence[str]) -> bool:
    other = find_column(name, theirs)
    return other is not None and find_column(other, tracked) == name


def _sentinels(settings: ScanSettings, columns: Sequence[str]) -> dict[str, list[np.uint64]]:
    """Each column's sentinels as hashes, so that -9999 is found in numbers and in text alike."""
    hashes: dict[str, list[np.uint64]] = {name: [] for name in columns}
    for field, sentinels in settings.sentinels.items():
        own = [read_values(pa.array([sentinel])).hashes[0] for sentinel in sentinels]
        for name in columns if field == "*" else _found([field], columns):
            hashes[name] += own
    return hashes


def _salts(names: Sequence[str]) -> dict[str, np.uint64]:
    """An odd hash of each name. Letter case counts only where it alone tells two names apart."""
    alike = Counter(name.casefold() for name in names)
    folded = [name.casefold() if alike[name.casefold()] == 1 else name for name in names]
    return dict(zip(names, spell(pa.array(folded, pa.large_string())).hashes | U(1), strict=True))
