"""Which features lack a value in which field, for any number of fields at once."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pyarrow as pa

from ge_spatial.core.collection import Collection
from ge_spatial.core.features import FEATURE, Features
from ge_spatial.core.missing_values import Bits, bits_of, bits_type, count_bits, to_arrow


def lost_bits(old: Bits, new: Bits, fields: list[tuple[int, int]]) -> Bits:
    """Today's bits that are set, and were not in the reference."""
    old, new = np.ascontiguousarray(old.T), np.ascontiguousarray(new.T)
    lost = np.zeros_like(new)
    for was, now in fields:
        had = ~old[was // 8] >> (was % 8) & 1
        lost[now // 8] |= new[now // 8] & (had << (now % 8))
    return lost.T


def with_gaps(rows: pa.RecordBatch, bits: Bits) -> pa.RecordBatch:
    """The features that have any of `bits` set, with those as `missing`."""
    rows = rows.select(FEATURE.names).append_column("missing", to_arrow(bits))
    return rows.filter(bits.any(axis=1))


class Gaps:
    """Gathers features once, however many fields they lack."""

    def __init__(self, fields: int) -> None:
        kind = bits_type(fields)
        self._found = Collection(FEATURE.append(pa.field("missing", kind)))
        self._counts = np.zeros(kind.byte_width * 8, np.int64)

    def add(self, rows: pa.RecordBatch) -> None:
        self._found.add(rows)
        self._counts += count_bits(bits_of(rows))

    def lacking(self, field: int) -> Features:
        return _Lacking(int(self._counts[field]), self._found, field)


class _Lacking(Features):
    """Its table is made only when a rule asks for it."""

    def __init__(self, total: int, found: Collection, field: int) -> None:
        vars(self).update(total=total, found=found, field=field)

    @cached_property
    def table(self) -> pa.Table:
        byte, bit = divmod(vars(self)["field"], 8)
        batches = [
            rows.select(FEATURE.names).filter((bits_of(rows)[:, byte] >> bit & 1).astype(bool))
            for rows in vars(self)["found"].features().table.to_batches()
        ]
        return pa.Table.from_batches(batches, FEATURE)
