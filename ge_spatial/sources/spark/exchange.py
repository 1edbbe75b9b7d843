"""Moving snapshot rows and Python values between Arrow and Spark."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from ge_spatial.core.errors import CheckError
from ge_spatial.core.urls import without_password
from ge_spatial.sources.snapshot_files import packed, packed_schema

Batches = Iterable[pa.RecordBatch]


@contextmanager
def reporting() -> Iterator[None]:
    """A worker's CheckError arrives as the last line of a traceback inside Spark's own error."""
    try:
        yield
    except (PySparkException, Py4JError) as error:
        text = without_password(str(error)).strip()
        if ours := re.search(r"CheckError: (.*)", text):
            raise CheckError(ours[1]) from None
        if "No module named 'ge_spatial'" in text:
            raise CheckError(
                "Spark's workers cannot import ge_spatial. Install it on each of them, and set "
                "PYSPARK_PYTHON to that Python."
            ) from None
        causes = (
            re.findall(r"\w+(?:Error|Exception): (?!Exception thrown).*", text) or text.splitlines()
        )
        raise CheckError(f"Spark failed: {causes[0][:300]}. See its log, and run again.") from error


def release(frame: DataFrame) -> None:
    """Free a cached frame. A session that has stopped refuses, and holds nothing any more."""
    with suppress(Py4JError, ConnectionError):
        frame.unpersist()


def mapped(frame: DataFrame, work: Callable[[Batches], Batches], schema: pa.Schema) -> DataFrame:
    """`work` is run on each partition, and gives batches of `schema`."""

    def each(batches: Batches) -> Batches:
        return map(packed, work(batches))

    return frame.mapInArrow(each, from_arrow_schema(packed_schema(schema)))


def answers(frame: DataFrame, work: Callable[[Batches], Any]) -> Iterator[Any]:
    """What `work` returns for each partition. The driver holds one of them at a time."""

    def each(batches: Batches) -> Batches:
        yield pa.record_batch({"answer": [pickle.dumps(work(batches))]})

    with reporting():
        found = frame.mapInArrow(each, "answer binary").persist()
        try:
            found.count()  # all partitions at once
            yield from unpickled(found, "answer")
        finally:
            release(found)


def unpickled(frame: DataFrame, name: str) -> Iterator[Any]:
    return (pickle.loads(row[0]) for row in frame.select(name).toLocalIterator())


def in_one_task(frame: DataFrame, order: Sequence[str], work: Callable[[Batches], Any]) -> Any:
    """What `work` returns for all the rows, on a worker. Spark starts none for no rows."""
    found = list(answers(frame.repartition(1).sortWithinPartitions(*order), work))
    return found[0] if found else work([])
