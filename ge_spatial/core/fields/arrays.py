"""Arrow's many layouts of a column, brought down to a few."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]

# Marks, Hangul jamo, and the few letters and signs that NFC replaces.
_MAY_COMPOSE = (
    r"[\pM\x{374}-\x{387}\x{958}-\x{fb9}\x{1100}-\x{11ff}\x{1f71}-\x{2001}\x{2126}-\x{212b}"
    r"\x{2329}\x{232a}\x{2adc}\x{f900}-\x{fb4e}\x{1d15e}-\x{1d1c0}\x{2f800}-\x{2fa1d}]"
)
_TEXTS = (pa.string(), pa.string_view())
_BYTES = (pa.binary(), pa.binary_view())


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One unencoded array, in which text is `large_string` and bytes are `large_binary`."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        storage = plain(column.storage)
        if kind.extension_name == "arrow.uuid" and storage.type == pa.large_binary():
            return pc.replace_substring_regex(
                hex_text(storage), "^(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-"
            )
        return storage
    if pa.types.is_dictionary(kind):
        return plain(column.dictionary).take(column.indices)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(column))
    if kind in _TEXTS:
        return column.cast(pa.large_string())
    if kind in _BYTES or pa.types.is_fixed_size_binary(kind):
        return column.cast(pa.large_binary())
    return column.cast(pa.float32()) if kind == pa.float16() else column


def frozen(array: Array) -> Array:
    """A read-only view, as Arrow's buffers are, so that each kernel is compiled only once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def flags(column: pa.Array) -> Array:
    """A boolean column as numpy's, with null as false."""
    known = column.fill_null(False) if column.null_count else column
    return np.asarray(known.to_numpy(zero_copy_only=False))


def buffers(column: pa.Array) -> tuple[Array, Array]:
    """The offsets and bytes of a `large_string` or `large_binary` column."""
    _, offsets, data = column.buffers()
    starts = np.frombuffer(offsets or bytes(8), np.uint64, len(column) + 1, column.offset * 8)
    return frozen(starts), frozen(np.frombuffer(data or b"", np.uint8))


def text_from(offsets: Array, data: Array) -> pa.Array:
    """The reverse of `buffers`."""
    parts = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, parts)


def binary_from(offsets: Array, data: Array) -> pa.Array:
    return text_from(offsets, data.ravel().view(np.uint8)).view(pa.large_binary())


def hex_text(column: pa.Array) -> pa.Array:
    offsets, data = buffers(column)
    digits = data[offsets[0] : offsets[-1]].tobytes().hex().encode()
    text = text_from((offsets - offsets[0]) * np.uint64(2), np.frombuffer(digits, np.uint8))
    return pc.if_else(column.is_valid(), text, None)


def composed(text: pa.Array) -> pa.Array:
    """Text in Unicode's normal form C. It is the same array where nothing could change."""
    suspect = flags(pc.match_substring_regex(text, _MAY_COMPOSE))
    if not suspect.any():
        return text
    # Arrow's own utf8_normalize decomposes whichever form it is asked for.
    coded = text.filter(suspect).view(pa.large_binary()).dictionary_encode()
    words = (word.decode(errors="replace") for word in coded.dictionary.to_pylist())
    normal = pa.array([unicodedata.normalize("NFC", word) for word in words], text.type)
    return pc.replace_with_mask(text, suspect, normal.take(coded.indices))
