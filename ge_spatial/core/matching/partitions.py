"""Bringing together the rows of both sides that may belong together, a partition at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.labels import Labels
from ge_spatial.core.streams import Spool, on_threads, rebatch

R = TypeVar("R")
Route = Callable[[pa.RecordBatch], Labels]
"""Gives each row a number. Partitions are even ranges of all 64-bit numbers, in order."""

PARTITION_ROWS = 1 << 18
RUN_ROWS = 1 << 20
RUN_BYTES = 48 << 20


def by_partition(
    work: Callable[[pa.RecordBatch, pa.RecordBatch], R],
    old: Iterable[pa.RecordBatch],
    new: Iterable[pa.RecordBatch],
    route: Route,
    rows: int,
) -> Iterator[R]:
    """The results of `work` on each partition that has rows on both sides.

    `rows` is about how many rows the larger side has.
    """
    count = -(-rows // PARTITION_ROWS)
    sides = list(on_threads(lambda side: _Runs(side, route, count), (old, new)))
    both = np.flatnonzero(sides[0].occupied & sides[1].occupied)
    return on_threads(lambda number: work(*(side.partition(number) for side in sides)), both)


class _Runs:
    """Runs of rows, each in order of partition, so that a partition is a slice of every run."""

    def __init__(self, batches: Iterable[pa.RecordBatch], route: Route, count: int) -> None:
        self.occupied = np.zeros(count, np.bool_)
        self._runs = Spool()
        self._edges: list[NDArray[np.intp]] = []
        for run in rebatch(batches, RUN_ROWS, RUN_BYTES):
            numbers = ((route(run) >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(
                np.min_scalar_type(count)
            )
            sizes = np.bincount(numbers, minlength=count)
            if (numbers[1:] < numbers[:-1]).any():
                run = run.take(np.argsort(numbers, kind="stable"))
            self._runs.append(run)
            self._edges.append(np.concatenate([[0], np.cumsum(sizes)]))
            self.occupied |= sizes > 0

    def partition(self, number: int) -> pa.RecordBatch:
        # Each slice is copied at once, so that only one run on disk is mapped at a time.
        slices = [
            pa.concat_batches([run[edges[number] : edges[number + 1]]])
            for run, edges in zip(self._runs, self._edges, strict=True)
            if edges[number] < edges[number + 1]
        ]
        return slices[0] if len(slices) == 1 else pa.concat_batches(slices)
