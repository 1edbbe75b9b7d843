"""Reading a delivery once, and measuring everything that the rules need of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from threading import Lock

import pyarrow as pa

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.features import Features
from ge_spatial.core.profile import Profile
from ge_spatial.core.scan.lists import Lists
from ge_spatial.core.scan.measurer import Measured, Measurer, Tally
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import Snapshot
from ge_spatial.core.source import Source
from ge_spatial.core.streams import BATCH_BYTES, BATCH_ROWS, Spool, on_threads, rebatch

__all__ = [
    "Measured",
    "Measurement",
    "Measurer",
    "Progress",
    "Tally",
    "measurement_of",
    "numbered",
    "read_again",
    "scan",
]

Progress = Callable[[Source], AbstractContextManager[Callable[[int], None] | None]]
"""Entered for each scan. What it gives is called with the number of rows done."""
EachBatch = Callable[[pa.RecordBatch, pa.RecordBatch, pa.Table], None]
"""Is given a `Measured`'s batch, piece and faults."""


@dataclass(frozen=True)
class Measurement:
    profile: Profile
    crs: Crs
    snapshot: Snapshot
    invalid: Features
    """Unreadable ones too. Adds the columns `reason`, `fault_x`, `fault_y` and `wkb`."""
    missing: Features
    """Null and empty geometries. Adds the column `reason`."""
    bad_ids: Features
    """Null ids and surplus repeats. Adds `copy`, which numbers from 1 the repeats of one id, and
    the rows with no id and the same shape."""
    meeting: dict[str, Features]
    """By the text of each condition. One that needs a column which is absent is left out."""
    kept: pa.Table
    """The columns of `settings.keep` that are there, spelt as it has them, a row for each place in
    the snapshot. "geometry" stands for the geometry column, whatever that is called."""


def scan(
    source: Source,
    settings: ScanSettings,
    reference: Snapshot | None = None,
    progress: Callable[[int], None] | None = None,
    each_batch: EachBatch | None = None,
) -> Measurement:
    """Both callbacks run on the caller's thread, in row order. `progress` gets the rows so far.

    Shapes that `reference` found valid are not validated again.
    """
    measurer = Measurer(source, settings, reference)
    tally, lists, pieces = measurer.empty(), Lists(source, settings), Spool()
    adding = Lock()

    def work(item: tuple[int, pa.RecordBatch]) -> tuple[int, Measured]:
        nonlocal tally
        start, batch = item
        measured = measurer.measure(batch, start)
        with adding:  # here, since the caller's thread is busy reading
            tally += measured.tally
        return start + batch.num_rows, measured

    for done, measured in on_threads(work, numbered(measurer.batches(source))):
        pieces.append(measured.piece)
        lists.add(measured)
        if each_batch:
            each_batch(measured.batch, measured.piece, measured.faults)
        if progress:
            progress(done)
    return measurement_of(measurer, tally, lists, Snapshot(measurer.header(tally), pieces))


def measurement_of(
    measurer: Measurer, tally: Tally, lists: Lists, snapshot: Snapshot
) -> Measurement:
    bad_ids, repeated_rows = snapshot.bad_ids(), snapshot.repeated_rows()
    return Measurement(
        profile=measurer.profile(tally, bad_ids.total - tally.null_ids, repeated_rows),
        crs=measurer.crs,
        snapshot=snapshot,
        invalid=lists.invalid.features(),
        missing=lists.missing.features(),
        bad_ids=bad_ids,
        meeting={text: found.features() for text, found in lists.meeting.items()},
        kept=lists.kept(),
    )


def read_again(source: Source, measurement: Measurement, each_batch: EachBatch) -> None:
    """Go through the rows once more. Raises at the end if they are not those that were measured."""
    snapshot = measurement.snapshot
    again = scan(source, snapshot.header.settings, snapshot, each_batch=each_batch)
    if again.profile.content_digest != measurement.profile.content_digest:
        raise CheckError(f"{source.origin} has changed since it was checked. Run again.")


def numbered(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Evenly sized, each with the number of its first row."""
    start = 0
    for batch in rebatch(batches, BATCH_ROWS, BATCH_BYTES):
        yield start, batch
        start += batch.num_rows
