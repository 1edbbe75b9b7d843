"""Text hashed as it is spelled."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ge_spatial.core.fields.arrays import Array, buffers, composed, flags
from ge_spatial.core.fields.hashing import BEYOND_LATIN, BLANK, hash_text


class Spelling(NamedTuple):
    text: pa.Array
    """In normal form C."""
    hashes: Array
    """0 for a null or blank."""
    lengths: Array
    hints: Array


def spell(column: pa.Array) -> Spelling:
    """Hashes a `large_string` or `large_binary` column."""
    spelling = _hash(column)
    if spelling.hints.max(initial=0) >= BEYOND_LATIN:
        normal = composed(column)
        if normal is not column:
            spelling = _hash(normal)
        spelling.hints[:] &= BEYOND_LATIN - 1
    return spelling


def _hash(column: pa.Array) -> Spelling:
    rows = len(column)
    hashes, lengths = np.zeros(rows, np.uint64), np.zeros(rows, np.uint32)
    hints = np.full(rows, BLANK, np.uint8)
    hash_text(*buffers(column), column.type == pa.large_string(), hashes, lengths, hints)
    if column.null_count:  # a null's slot may still hold bytes
        valid = flags(column.is_valid())
        hashes *= valid
        lengths *= valid
        hints *= valid
    return Spelling(column, hashes, lengths, hints)
