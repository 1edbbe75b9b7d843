"""Text that should have been UTF-8."""

from __future__ import annotations

import codecs

import pyarrow as pa


def as_utf8(text: pa.Array) -> pa.Array:
    """A value that is not UTF-8 is read as Windows-1252, which includes Latin-1."""
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        raw = pa.large_binary() if text.type == pa.large_string() else pa.binary()
        coded = text.view(raw).dictionary_encode()
        return pa.array(map(decoded, coded.dictionary.to_pylist()), text.type).take(coded.indices)
    return text


def decoded(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        # A fixed-width field may have cut UTF-8 in the middle of its last character.
        if error.reason == "unexpected end of data" and not value[: error.start].isascii():
            return value[: error.start].decode()
        return codecs.decode(value, "cp1252", "replace")
