"""The bridge from a GX batch, on whichever engine, to a `Source`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import geoalchemy2  # noqa: F401  Without it, stock expectations fail on any PostGIS table.
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from great_expectations.data_context import AbstractDataContext
from great_expectations.execution_engine import (
    ExecutionEngine,
    PandasExecutionEngine,
    SparkDFExecutionEngine,
    SqlAlchemyExecutionEngine,
)
from great_expectations.expectations.row_conditions import (
    Condition,
    PassThroughCondition,
    deserialize_row_condition,
)
from great_expectations.util import get_sqlalchemy_selectable

from ge_spatial.core.errors import CheckError
from ge_spatial.core.source import Source
from ge_spatial.core.urls import without_password
from ge_spatial.plugin.datasource import LayerAsset, LayerData, saved_arguments, to_frame
from ge_spatial.plugin.engine import Engine
from ge_spatial.sources import open_source
from ge_spatial.sources.columns import DEFAULT_COLUMN
from ge_spatial.sources.frames import open_frame

_T = TypeVar("_T")
CALENDAR = ("year", "month", "day")


@dataclass(frozen=True)
class OpenedBatch:
    """A batch's rows, and what else a run needs to know of it."""

    source: Source
    default_name: str
    """The layer's name in history, where the user gives none."""
    other_name: Callable[[], str | None]
    """The same with its geometry column named, or left unnamed, which is still the same layer."""
    partition: dict[str, str]
    """Such as year and month. Empty for a whole table."""
    conditioned: bool
    """Whether a row condition has left rows out."""
    context: AbstractDataContext
    engine: Engine


def open_batch(
    engine: ExecutionEngine[Any],
    domain_kwargs: dict[str, Any],
    *,
    column: str,
    wanted: Sequence[str],
) -> OpenedBatch:
    """The rows of a metric's domain: its batch, less those that fail its row condition.

    The `column` "geometry" also stands for the batch's only geometry column.
    """
    manager = engine.batch_manager
    batch: Any = manager.batch_cache[domain_kwargs.get("batch_id") or str(manager.active_batch_id)]
    condition = deserialize_row_condition(domain_kwargs.get("row_condition") or None)
    domain = {**domain_kwargs, "row_condition": condition}
    runner = Engine()
    if isinstance(batch.data, LayerData):
        source = _open_layer(batch.data, domain, column, wanted)
    elif isinstance(engine, PandasExecutionEngine):
        source = _open_frame(engine, batch, domain, column, wanted)
    elif isinstance(engine, SqlAlchemyExecutionEngine):
        source = _open_sql(engine, batch, domain, column, wanted)
    elif isinstance(engine, SparkDFExecutionEngine):
        source, runner = _open_spark(engine, batch, domain, column, wanted)
    else:
        raise CheckError(
            f"Spatial expectations cannot run on a {batch.datasource.type} datasource. "
            "Use a pandas, PostgreSQL, SQLite or Spark datasource, or gs.add_layer."
        )
    options = batch.batch_request.options
    partition = {
        key: str(options[key])
        for key in dict.fromkeys([*CALENDAR, *sorted(options)])
        if key not in ("dataframe", "path") and options.get(key) is not None
    }

    def other_name() -> str | None:
        if column == DEFAULT_COLUMN:
            return _default_name(batch, source, source.geometry, condition)
        with suppress(CheckError):
            unnamed = open_batch(engine, domain_kwargs, column=DEFAULT_COLUMN, wanted=wanted)
            return unnamed.default_name if unnamed.source.geometry == source.geometry else None
        return None

    name = _default_name(batch, source, column, condition)
    context = batch.datasource.data_context
    return OpenedBatch(source, name, other_name, partition, bool(condition), context, runner)


def _asset_label(batch: Any) -> str:
    return f"{batch.datasource.name}.{batch.data_asset.name}"


def _default_name(batch: Any, source: Source, column: str, condition: object) -> str:
    """Such as "warehouse.parcels.geom where zone == R1"."""
    name, implied = _asset_label(batch), [DEFAULT_COLUMN]
    if isinstance(batch.data_asset, LayerAsset):
        saved = saved_arguments(batch.data_asset)
        name = saved.get("name", source.name)
        implied.append(saved.get("column", DEFAULT_COLUMN))
    if column not in implied:
        name += f".{column}"
    if isinstance(condition, PassThroughCondition):
        condition = condition.pass_through_filter
    if isinstance(condition, Condition):
        condition = repr(condition)
    return f"{name} where {condition}" if condition else name


def _applying(condition: object, apply: Callable[[], _T]) -> _T:
    """Conditions are the user's code, and may raise anything."""
    try:
        return apply()
    except CheckError:
        raise
    except Exception as error:
        raise CheckError(f"The row condition {condition!r} cannot be applied: {error}") from error


def _open_layer(
    data: LayerData, domain: dict[str, Any], column: str, wanted: Sequence[str]
) -> Source:
    source = data.open(None if column == DEFAULT_COLUMN else column, tuple(wanted))
    condition = domain["row_condition"]
    if condition is None:
        return source

    def meeting(rows: pa.Table | pa.RecordBatch) -> Any:
        keep = data.execution_engine._apply_row_condition_filter
        kept = _applying(condition, lambda: keep(to_frame(rows), condition, domain))
        return rows.take(kept.index.to_numpy())

    def batches() -> Iterator[pa.RecordBatch]:
        if isinstance(condition, PassThroughCondition | str):
            # Pandas syntax can relate a row to the others, as in "area > area.mean()".
            yield from meeting(pa.Table.from_batches(source.batches(), source.schema)).to_batches()
        else:
            yield from map(meeting, source.batches())

    return replace(source, batches=batches, rows=None, chosen=None)


def _open_frame(
    engine: PandasExecutionEngine,
    batch: Any,
    domain: dict[str, Any],
    column: str,
    wanted: Sequence[str],
) -> Source:
    frame = _applying(domain["row_condition"], lambda: engine.get_domain_records(domain))
    spec = batch.batch_spec
    options = spec.get("reader_options") or {}
    path = spec.get("path") or options.get("path") or options.get("filepath_or_buffer")
    origin = without_password(str(path)) if path else _asset_label(batch)
    crs = None
    if spec.get("reader_method") == "read_parquet":
        frame, column, crs = _with_parquet_footer(frame, str(path), column)
    name = batch.data_asset.name
    return open_frame(frame, name=name, origin=origin, column=column, crs=crs, wanted=wanted)


def _with_parquet_footer(
    frame: pd.DataFrame, path: str, column: str
) -> tuple[pd.DataFrame, str, str | None]:
    """Pandas drops what the footer says of the geometry: its column, encoding and CRS."""
    from ge_spatial.sources.files.geoarrow import ENCODINGS, wkb_from_native

    described = open_source(path, column=None if column == DEFAULT_COLUMN else column)
    name = described.geometry
    if name not in frame:  # it is made of two coordinate columns
        return frame, column, described.crs
    if pd.api.types.infer_dtype(frame[name]) == "mixed":
        schema = pyarrow.parquet.ParquetDataset(path).schema
        footer = json.loads((schema.metadata or {}).get(b"geo", "{}"))
        encoding = footer.get("columns", {}).get(name, {}).get("encoding")
        if encoding in ENCODINGS:
            wkb = wkb_from_native(pa.array(frame[name], schema.field(name).type), encoding)
            frame = frame.assign(**{name: pd.arrays.ArrowExtensionArray(wkb)})
    return frame, name, described.crs


def _open_sql(
    engine: SqlAlchemyExecutionEngine,
    batch: Any,
    domain: dict[str, Any],
    column: str,
    wanted: Sequence[str],
) -> Source:
    from ge_spatial.sources.database import open_selectable

    records: Any = _applying(domain["row_condition"], lambda: engine.get_domain_records(domain))
    asset = batch.data_asset
    table = getattr(asset, "schema_name", None), getattr(asset, "table_name", asset.name)
    return open_selectable(
        engine.engine,
        get_sqlalchemy_selectable(records),
        name=".".join(part for part in table if isinstance(part, str)),
        column=column,
        wanted=wanted,
    )


def _open_spark(
    engine: SparkDFExecutionEngine,
    batch: Any,
    domain: dict[str, Any],
    column: str,
    wanted: Sequence[str],
) -> tuple[Source, Engine]:
    from ge_spatial.plugin.spark_engine import SparkEngine
    from ge_spatial.sources.spark import open_spark

    frame = _applying(domain["row_condition"], lambda: engine.get_domain_records(domain))
    crs = None
    if path := batch.batch_spec.get("path"):  # GX caches each batch, and the file may be a new one
        frame.sparkSession.catalog.refreshByPath(path)
    if batch.batch_spec.get("reader_method") == "parquet":  # Spark drops what the footer says
        with suppress(CheckError):
            described = open_source(path.replace("s3a://", "s3://", 1))
            crs = described.crs if column in (DEFAULT_COLUMN, described.geometry) else None
    layer = open_spark(frame, name=_asset_label(batch), column=column, crs=crs, wanted=wanted)
    return layer.source, SparkEngine(layer)
