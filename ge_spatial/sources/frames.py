"""GeoDataFrames and plain DataFrames, converted a slice at a time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ge_spatial.core.names import SAVED_INDEX, find_column, refuse_unusable
from ge_spatial.core.source import Source
from ge_spatial.sources.columns import DEFAULT_COLUMN, SAMPLED_ROWS, choose_column, with_geometry

_SLICE_ROWS = 32_768

_Converter = Callable[[pd.Series], pa.Array]


def open_frame(
    frame: pd.DataFrame,
    *,
    name: str,
    origin: str,
    column: str | None = None,
    crs: str | None = None,
    wanted: Sequence[str] = (),
) -> Source:
    """The frame as a layer. `crs` serves where the geometry column has none of its own."""
    columns = _columns(frame, wanted, origin)
    converters = {key: _converter(values) for key, values in columns.items()}

    def rows(part: slice) -> pa.RecordBatch:
        return pa.record_batch({key: converters[key](columns[key].iloc[part]) for key in columns})

    def batches() -> Iterator[pa.RecordBatch]:
        for start in range(0, len(frame), _SLICE_ROWS):
            yield rows(slice(start, start + _SLICE_ROWS))

    table = Source(name, origin, "", crs, rows(slice(0)).schema, batches, rows=len(frame))
    shapes = [key for key, convert in converters.items() if convert is _shapes]
    named = column not in (None, DEFAULT_COLUMN)
    if not shapes or (named and find_column(str(column), shapes) is None):
        sample = rows(slice(None, None, len(frame) // SAMPLED_ROWS + 1))
        return with_geometry(table, sample, column=column, wanted=wanted)
    active = getattr(frame, "active_geometry_name", None)
    if not named and isinstance(active, str) and active in shapes:
        column = active
    geometry = choose_column(shapes, column=column, origin=origin)
    own_crs = getattr(columns[geometry].array, "crs", None)
    return replace(table, geometry=geometry, crs=own_crs.to_wkt() if own_crs else crs)


def _columns(frame: pd.DataFrame, wanted: Sequence[str], origin: str) -> dict[str, pd.Series]:
    """The columns and the named levels of the index, without row numbers unless `wanted`."""
    keys = [
        "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        for label in frame.columns
    ]
    refuse_unusable(keys, origin)
    columns = {
        key: values
        for key, (_, values) in zip(keys, frame.items(), strict=True)
        if not SAVED_INDEX.fullmatch(key) or find_column(key, wanted)
    }
    for level, label in enumerate(frame.index.names):
        row_number = label is None or (label == "fid" and not find_column(label, wanted))
        if not row_number and str(label) not in columns:
            columns[str(label)] = pd.Series(frame.index.get_level_values(level))
    return columns


def _converter(values: pd.Series) -> _Converter:
    """Chosen from the whole column, so that every slice gets the same type."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pd.Series(dtype.categories)
        return partial(_decoded, _converter(categories)(categories))
    if dtype.name == "geometry" or (dtype.name == "object" and _all_shapes(values)):
        return _shapes
    if dtype.name == "object" and pd.api.types.infer_dtype(values) == "string":
        return partial(_typed, pa.large_string())
    try:
        found = pa.array(values if dtype.name == "object" else values.iloc[:0], from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _text
    return _text if isinstance(found.type, pa.BaseExtensionType) else partial(_typed, found.type)


def _all_shapes(values: pd.Series) -> bool:
    is_shape = shapely.is_geometry(values.to_numpy())
    return bool(is_shape.any() and values[~is_shape].isna().all())


def _shapes(values: pd.Series) -> pa.Array:
    shapes = np.asarray(values.array)
    with np.errstate(invalid="ignore"):
        shapes = np.where(shapely.is_geometry(shapes), shapes, np.array(None))
        wkb = shapely.to_wkb(shapes, flavor="iso")
    return pa.array(wkb, pa.large_binary())


def _typed(kind: pa.DataType, values: pd.Series) -> pa.Array:
    array = pa.array(values, kind, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _decoded(categories: pa.Array, values: pd.Series) -> pa.Array:
    codes = values.cat.codes.to_numpy()
    return categories.take(pa.array(codes, mask=codes < 0))


def _text(values: pd.Series) -> pa.Array:
    """For values of mixed types, or of a type that Arrow lacks."""
    text = [_as_text(value) for value in values]
    return pa.array(text, pa.large_string(), mask=np.asarray(values.isna()))


def _as_text(value: object) -> str:
    return json.dumps(value, default=str) if isinstance(value, (dict, list)) else str(value)
