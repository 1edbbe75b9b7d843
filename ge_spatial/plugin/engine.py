"""Where a delivery is measured and matched: on this machine."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

from ge_spatial.core.changes import Changes
from ge_spatial.core.labels import Labels
from ge_spatial.core.matching import match
from ge_spatial.core.scan import Measurement, scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import Snapshot, SnapshotApart
from ge_spatial.core.source import Source
from ge_spatial.plugin.running import current
from ge_spatial.sources.snapshot_files import read_snapshot
from ge_spatial.store import Store


class Engine:
    def scan(
        self,
        source: Source,
        settings: ScanSettings,
        reference: Snapshot | None,
        store: Store | None,
    ) -> Measurement:
        """`store` is where the snapshot is to be kept, if anywhere."""
        with current().progress(source) as advance:
            return scan(source, settings, reference, advance)

    def match(self, reference: Snapshot, today: Snapshot, retired: Labels | None) -> Changes:
        if isinstance(reference, SnapshotApart):
            reference = read_snapshot(reference)
        return match(reference, today, retired)

    def recording(self, store: Store, layer: str) -> AbstractContextManager[None]:
        """Entered while the run is recorded, which may make the store let older snapshots go."""
        return nullcontext()
