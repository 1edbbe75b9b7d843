"""Ids as text that is the same in every format, and their hashes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import Array, buffers, flags, hex_text, plain
from ge_spatial.core.fields.hashing import MAYBE_NUMBER, MAYBE_TIME
from ge_spatial.core.fields.text import spell

_TEXT = pa.large_string()
_PADDING = "".join(map(chr, range(33)))
_WHOLE = r"^(-?(?:0|[1-9]\d*))\.0+$", r"\1"
_TRAILING_ZEROS = r"\.0*$|(\.\d*[1-9])0+$", r"\1"
_INSTANT = (
    r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?(?:Z|\+00(?::?00)?)?$",
    r"\1T\2\3",
)
_UUID = r"^\{?[[:xdigit:]]{8}(-[[:xdigit:]]{4}){4}[[:xdigit:]]{8}\}?$"
_MIDNIGHT = r"^(\d{4}-\d\d-\d\d)T00:00:00$", r"\1"


def identify(columns: Sequence[pa.Array]) -> tuple[pa.Array, Array]:
    """Each row's id and its key, or null and 0 where any part of it is null or blank.

    The parts of a composite id are joined with "|", and a "|" or backslash within one is escaped.
    The key depends only on that text, so an id copied from a report gives the same key.
    """
    parts = [_part(plain(column)) for column in columns]
    if len(parts) == 1:
        return parts[0]
    escaped = [_escape(text) for text, _ in parts]
    joined = pc.binary_join_element_wise(*escaped, pa.scalar("|", _TEXT))
    return joined, spell(joined).hashes


def differ_in_zeros(ids: pa.Array | pa.ChunkedArray, keys: Array) -> Array:
    """Which of these ids would be among `keys` without their leading zeros, as "007" is "7"."""
    text = plain(ids)
    stripped = pc.replace_substring_regex(text, r"(^|\|)0+(\d)", r"\1\2")
    return flags(pc.not_equal(text, stripped)) & np.isin(spell(stripped).hashes, keys)


def _part(column: pa.Array) -> tuple[pa.Array, Array]:
    text, keys, lengths, hints = spell(_print(column))
    if not pa.types.is_integer(column.type):
        tidy = _tidy(text, lengths, hints)
        if tidy is not text:
            text, keys = tidy, spell(tidy).hashes
    if len(keys) - np.count_nonzero(keys) > text.null_count:
        text = pc.if_else(keys != 0, text, None)
    return text, keys


def _print(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise CheckError(f"A column of type {kind} cannot be an id. Name one of text or numbers.")
    if kind == pa.large_binary():
        return hex_text(column)
    if pa.types.is_floating(kind):
        return _print_floats(column)
    if pa.types.is_decimal(kind) or pa.types.is_time(kind):
        printed = pc.replace_substring_regex(column.cast(_TEXT), r"^0E.*", "0")
        return pc.replace_substring_regex(printed, *_TRAILING_ZEROS)
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp(kind.unit))
    return (column.cast(pa.int8()) if pa.types.is_boolean(kind) else column).cast(_TEXT)


def _print_floats(column: pa.Array) -> pa.Array:
    numbers = column.to_numpy(zero_copy_only=False)
    whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
    text = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole).cast(_TEXT)
    others = ~whole & ~np.isnan(numbers)
    if others.any():
        return pc.replace_with_mask(text, others, column.filter(others).cast(_TEXT))
    return text


def _tidy(text: pa.Array, lengths: Array, hints: Array) -> pa.Array:
    """Without padding, and with one spelling for a whole number, a time or a UUID."""
    content = _content(text)
    if content.min(initial=255) <= 32:
        text = pc.ascii_trim(text, _PADDING)
    if (hints == MAYBE_NUMBER).any() and (content == ord(".")).any():
        ends = flags(pc.ends_with(text, "0"))
        whole = pc.replace_substring_regex(text.filter(ends), *_WHOLE)
        text = pc.replace_with_mask(text, ends, whole)
    if (
        lengths.max(initial=0) >= 36
        and ((content - np.uint8(65) < 6) | (content == ord("{"))).any()
    ):
        bare = pc.ascii_lower(pc.ascii_trim(text, "{}"))
        text = pc.if_else(pc.match_substring_regex(text, _UUID), bare, text)
    if (hints == MAYBE_TIME).any():
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, *_INSTANT), *_MIDNIGHT)
    return text


def _escape(text: pa.Array) -> pa.Array:
    for sign in "\\|":
        if (_content(text) == ord(sign)).any():
            text = pc.replace_substring(text, sign, "\\" + sign)
    return text


def _content(text: pa.Array) -> Array:
    """The column's bytes. Looking through them is far quicker than a rewrite that finds nothing."""
    offsets, data = buffers(text)
    return data[offsets[0] : offsets[-1]]
