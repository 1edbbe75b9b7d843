"""The values of properties: kept as text until the whole file has shown each field's type."""

from __future__ import annotations

import json
from enum import IntFlag

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.fields.arrays import Array, flags, text_from
from ge_spatial.sources.files.encodings import as_utf8
from ge_spatial.sources.files.geojson.syntax import QUOTE


class Kind(IntFlag):
    BOOLEAN = 1
    INTEGER = 2
    REAL = 4
    HUGE = 8
    """A whole number beyond 64 bits."""
    TEXT = 16
    """Lists and objects too, which stay as JSON."""


def type_for(kinds: int) -> pa.DataType:
    """Values of mixed kinds are text, which loses nothing."""
    if kinds == Kind.BOOLEAN:
        return pa.bool_()
    if kinds == Kind.INTEGER:
        return pa.int64()
    is_real = kinds & Kind.REAL and not kinds & (Kind.BOOLEAN | Kind.TEXT)
    return pa.float64() if is_real else pa.large_string()


def texts(data: Array, starts: Array, ends: Array) -> pa.Array:
    """The JSON values at these spans, which must be in order, with strings unquoted."""
    quoted = data[starts] == QUOTE
    cuts = np.column_stack([starts + quoted, ends - quoted]).ravel()
    text = text_from(np.append(cuts, len(data)), data).take(np.arange(0, len(cuts), 2))
    text = as_utf8(text)
    escaped = quoted & flags(pc.match_substring(text, "\\"))
    if not escaped.any():
        return text
    listed = '["' + '","'.join(text.filter(escaped).to_pylist()) + '"]'
    words = [word.encode(errors="replace") for word in json.loads(listed, strict=False)]
    return pc.replace_with_mask(text, escaped, pa.array(words, text.type))


def kinds_of(text: pa.Array, first_bytes: Array) -> Array:
    """The Kind of each value, or 0 for null. Raises ValueError for what is no JSON value."""
    kinds = np.full(len(text), Kind.TEXT, np.uint8)
    bare = np.flatnonzero(~np.isin(first_bytes, list(b'"[{')))
    words = text.take(bare)
    known = pc.index_in(words, pa.array(["true", "false", "null"], words.type)).fill_null(-1)
    found = np.array([Kind.BOOLEAN, Kind.BOOLEAN, 0, Kind.REAL], np.uint8)[known.to_numpy()]
    numeric = np.flatnonzero(found == Kind.REAL)
    numbers = words.take(numeric)
    huge = np.abs(numbers.cast(pa.float64()).to_numpy()) >= 2.0**63
    whole = flags(pc.ascii_is_decimal(pc.ascii_ltrim(numbers, "-")))
    found[numeric[whole]] = np.where(huge[whole], Kind.HUGE, Kind.INTEGER)
    kinds[bare] = found
    return kinds
