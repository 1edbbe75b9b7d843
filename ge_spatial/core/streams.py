"""Working through more rows than memory holds: even batches, threads and a spool."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from ge_spatial.core.errors import CheckError

T = TypeVar("T")
R = TypeVar("R")

BATCH_ROWS = 1 << 17
BATCH_BYTES = 32 << 20
SPOOL_BYTES = 192 << 20
"""What one spool holds in memory before it starts on the disk."""
MOST_THREADS = 16
"""Each thread has batches of its own in memory, and one reader cannot feed more."""


def rebatch(
    batches: Iterable[pa.RecordBatch], most_rows: int, most_bytes: int
) -> Iterator[pa.RecordBatch]:
    """The same rows, with big batches sliced and tiny ones joined."""
    held: list[pa.RecordBatch] = []
    load = 0.0
    for batch in batches:
        if not batch.num_rows:
            continue
        weight = max(batch.num_rows / most_rows, batch.nbytes / most_bytes)
        if held and load + weight > 1:
            yield _join(held)
            held, load = [], 0.0
        if weight > 1:
            step = -(-batch.num_rows // int(-(-weight // 1)))
            yield from (batch.slice(start, step) for start in range(0, batch.num_rows, step))
            continue
        held.append(batch)
        load += weight
        if load >= 0.5:
            yield _join(held)
            held, load = [], 0.0
    if held:
        yield _join(held)


def _join(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def on_threads(work: Callable[[T], R], items: Iterable[T], most: int = MOST_THREADS) -> Iterator[R]:
    """Like `map`, and reading only a little ahead of the results that have been taken."""
    threads = min(os.cpu_count() or 1, most)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="ge-spatial")
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def temporary_folder(owner: object) -> Path:
    """A new one, which goes when its owner does."""
    folder = Path(tempfile.mkdtemp(prefix="ge-spatial-"))
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return folder


class Spool:
    """A list of batches that overflows into a temporary folder, which goes when the list does."""

    def __init__(self, batches: Iterable[pa.RecordBatch] = ()) -> None:
        self.sizes: list[int] = []
        self._entries: list[pa.RecordBatch | Path] = []
        self._bytes = 0
        self._folder: Path | None = None
        for batch in batches:
            self.append(batch)

    def append(self, batch: pa.RecordBatch) -> None:
        self.sizes.append(batch.num_rows)
        self._bytes += batch.nbytes
        self._entries.append(batch if self._bytes <= SPOOL_BYTES else self._write(batch))

    def __getitem__(self, number: int) -> pa.RecordBatch:
        """A batch on disk is mapped, so only the parts that are used take up memory."""
        entry = self._entries[number]
        if not isinstance(entry, Path):
            return entry
        with pa.memory_map(str(entry)) as file:
            return pa.ipc.open_stream(file).read_next_batch()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self.__getitem__, range(len(self._entries)))

    def _write(self, batch: pa.RecordBatch) -> Path:
        try:
            if self._folder is None:
                self._folder = temporary_folder(self)
            path = self._folder / f"{len(self._entries)}.arrows"
            with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, batch.schema) as out:
                out.write_batch(batch)
        except OSError as error:
            raise CheckError(
                f"This layer is too large for memory, and the temporary folder cannot take it "
                f"({error}). Free some space there, or set TMPDIR to a folder that has it."
            ) from error
        return path
