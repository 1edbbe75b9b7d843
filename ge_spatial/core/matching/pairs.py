"""Pairing the rows of one partition. Each function sees nothing beyond its arguments.

The rows are outlines (see `Side.outlines`). Ties go by what the rows hold and never by their
order, so shuffling a delivery changes no result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ge_spatial.core.labels import Index, Labels, Mask, column, combine, groups

Both = tuple[Labels, Labels]

_NONE = np.empty(0, np.intp)
_LIKENESS = (
    ("shape_a", "content"),
    ("shape_b", "content"),
    ("shape_a",),
    ("shape_b",),
)


class Pairs(NamedTuple):
    old: Index
    new: Index


def joined(found: Sequence[Pairs]) -> Pairs:
    return Pairs(*(np.concatenate([_NONE, *(pairs[side] for pairs in found)]) for side in (0, 1)))


def pair_ids(old: pa.RecordBatch, new: pa.RecordBatch) -> tuple[Pairs, Pairs]:
    """Rows with the same id: at once where it is unique, and by shape where it is repeated.

    Also gives all the rows of each side whose id is repeated on either.
    """
    keys = column(old, "key"), column(new, "key")
    single, repeated = _sort_out(keys)
    return joined([single, *_pair_alike(old, new, keys, repeated, _LIKENESS)]), repeated


def pair_equal(old: pa.RecordBatch, new: pa.RecordBatch, labels: Both) -> Pairs:
    """As many rows with the same label as can be, the most alike first."""
    single, repeated = _sort_out(labels)
    return joined([single, *_pair_alike(old, new, labels, repeated, [("content",), ()])])


def pair_unique(labels: Both) -> Pairs:
    """Rows with a label that each side has exactly once."""
    return _sort_out(labels)[0]


def unpaired(count: int, paired: Index) -> Mask:
    free = np.ones(count, np.bool_)
    free[paired] = False
    return free


def _sort_out(labels: Both) -> tuple[Pairs, Pairs]:
    """The pairs whose label is on no other row, and the rows whose label repeats on a side."""
    count = len(labels[0])
    first, rank = groups(np.concatenate(labels))
    met = first[count:] < count
    again = np.concatenate([first[:count][rank[:count] > 0], first[count:][rank[count:] > met]])
    repeated = Pairs(_NONE, _NONE)
    if len(again):
        crowded = ~unpaired(len(first), again)[first]
        repeated = Pairs(np.flatnonzero(crowded[:count]), np.flatnonzero(crowded[count:]))
        met &= ~crowded[count:]
    return Pairs(first[count:][met].astype(np.intp), np.flatnonzero(met)), repeated


def _pair_alike(
    old: pa.RecordBatch,
    new: pa.RecordBatch,
    labels: Both,
    rows: Pairs,
    rounds: Sequence[tuple[str, ...]],
) -> list[Pairs]:
    """Pairs `rows` that have the same label, and also agree in each round's columns in turn."""
    found = []
    left = [_in_fixed_order(old, rows.old), _in_fixed_order(new, rows.new)]
    for names in rounds:
        if not len(left[0]) or not len(left[1]):
            break
        old_labels, new_labels = (
            combine(label[at], *(column(side, name)[at] for name in names))
            for side, label, at in zip((old, new), labels, left, strict=True)
        )
        pairs = _pair_in_order(old_labels, new_labels)
        found.append(Pairs(left[0][pairs.old], left[1][pairs.new]))
        left = [at[unpaired(len(at), done)] for at, done in zip(left, pairs, strict=True)]
    return found


def _in_fixed_order(rows: pa.RecordBatch, at: Index) -> Index:
    parts = (column(rows, name)[at] for name in ("key", "shape_b", "content"))
    return at[np.argsort(combine(*parts))]


def _pair_in_order(old: Labels, new: Labels) -> Pairs:
    """The first old row of a label with its first new row, the second with the second, and on."""
    old, new = (combine(labels, groups(labels)[1].astype(np.uint64)) for labels in (old, new))
    return pair_unique((old, new))
