"""Spark DataFrames. The cluster runs the same scan and the same matcher as one machine does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, functions

from ge_spatial.core.errors import CheckError
from ge_spatial.core.source import Source
from ge_spatial.sources.columns import (
    DEFAULT_COLUMN,
    SAMPLED_ROWS,
    PlainGeometry,
    choose_column,
    find_geometry,
    with_geometry,
)
from ge_spatial.sources.spark.exchange import reporting


@dataclass(frozen=True)
class SparkLayer:
    source: Source
    """It describes the rows, and refuses to bring them to the driver."""
    frame: DataFrame
    geometry: PlainGeometry
    wanted: Sequence[str]


def open_spark(
    frame: DataFrame, *, name: str, column: str, crs: str | None, wanted: Sequence[str]
) -> SparkLayer:
    """The geometry is WKB, WKT, a pair of coordinates, or of Spark's or Sedona's own type."""
    shapes = {f.name: read for f in frame.schema if (read := _reader(f.dataType))}
    if shapes and column == DEFAULT_COLUMN:
        column = choose_column(list(shapes), column=column, origin=name)
    srid = getattr(frame.schema[column].dataType, "srid", 0) if column in shapes else 0
    crs = crs or (f"EPSG:{srid}" if srid > 0 else None)
    with reporting():
        for each, read in shapes.items():
            own = functions.col("`" + each.replace("`", "``") + "`")
            frame = frame.withColumn(each, functions.call_function(read, own))
        head = frame.limit(SAMPLED_ROWS).toArrow().combine_chunks()
    sample = next(iter(head.to_batches()), pa.RecordBatch.from_pylist([], head.schema))
    plain = Source(name, name, "", crs, sample.schema, _not_here)
    source = with_geometry(plain, sample, column=column, wanted=wanted)
    geometry = find_geometry(sample, column=column, origin=name)
    return SparkLayer(replace(source, batches=_not_here), frame, geometry, wanted)


def _reader(kind: Any) -> str | None:
    """The SQL function that gives WKB for a type of geometry."""
    if not type(kind).__name__.startswith(("Geometry", "Geography")):
        return None
    return "ST_AsEWKB" if type(kind).__module__.startswith("sedona") else "st_asbinary"


def _not_here() -> Iterator[pa.RecordBatch]:
    raise CheckError(
        "This needs the rows on one machine, and Spark keeps them in the cluster. Write the layer "
        "as Parquet, and check that."
    )
