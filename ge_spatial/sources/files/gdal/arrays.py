"""GDAL's columns, as the other formats hold them."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.files.encodings import as_utf8

_INSTANT = pa.timestamp("ms", "UTC")


def storage_type(field: pa.Field) -> pa.DataType:
    """A coded domain arrives as a dictionary of labels. Its codes are what other formats hold."""
    kind = field.type
    if (field.metadata or {}).get(b"GDAL:OGR:type") == b"DateTime":
        return _INSTANT
    if pa.types.is_dictionary(kind):
        return kind.index_type
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def tidy(column: pa.Array, kind: pa.DataType, origin: str) -> pa.Array:
    """Times come as text, since GDAL's own drop the offset from UTC in all but a GeoPackage."""
    if kind == _INSTANT and column.type == pa.string():
        return _instants(column, origin)
    if isinstance(column, pa.DictionaryArray):
        return column.indices
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    return as_utf8(column) if column.type == pa.string() else column


def _instants(text: pa.Array, origin: str) -> pa.Array:
    zoned = pc.match_substring_regex(text, r"(Z|[+-]\d\d:\d\d)$")
    try:
        return pc.if_else(zoned, text, pc.binary_join_element_wise(text, "Z", "")).cast(_INSTANT)
    except pa.ArrowInvalid as error:
        raise CheckError(f"{origin} holds a time that does not exist. {error}") from error
