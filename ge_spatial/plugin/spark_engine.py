"""Where a delivery is measured and matched: in a Spark cluster, which keeps the snapshots."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ge_spatial.core.changes import Changes
from ge_spatial.core.errors import CheckError
from ge_spatial.core.labels import Labels
from ge_spatial.core.scan import Measurement
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import Snapshot
from ge_spatial.core.source import Source
from ge_spatial.plugin.engine import Engine
from ge_spatial.plugin.variables import has_password
from ge_spatial.sources.spark import SparkLayer
from ge_spatial.sources.spark.matching import match_on_spark
from ge_spatial.sources.spark.scanning import scan_on_spark
from ge_spatial.sources.spark.snapshot import SparkSnapshot
from ge_spatial.store import Store

SETTING = "spark.ge_spatial.snapshots"


class SparkEngine(Engine):
    def __init__(self, layer: SparkLayer) -> None:
        self._layer, self._spark = layer, layer.frame.sparkSession
        self._unclaimed: set[str] = set()
        weakref.finalize(self, _delete, self._spark, self._unclaimed)

    def scan(
        self,
        source: Source,
        settings: ScanSettings,
        reference: Snapshot | None,
        store: Store | None,
    ) -> Measurement:
        location = f"{self._folder(store)}/{uuid.uuid4().hex}" if store else ""
        self._unclaimed.update(filter(None, [location]))
        return scan_on_spark(self._layer, settings, reference, location)

    def match(self, reference: Snapshot, today: Snapshot, retired: Labels | None) -> Changes:
        assert isinstance(today, SparkSnapshot)
        return match_on_spark(SparkSnapshot.of(reference, self._spark), today, retired)

    @contextmanager
    def recording(self, store: Store, layer: str) -> Iterator[None]:
        # If recording fails, it may still have been committed, so nothing is deleted then.
        before = store.snapshot_locations(layer) | self._unclaimed
        self._unclaimed.clear()
        yield
        _delete(self._spark, before - store.snapshot_locations(layer))

    def _folder(self, store: Store) -> str:
        if folder := self._spark.conf.get(SETTING, None):
            if has_password(folder):
                raise CheckError(f"{SETTING} has a password, which would be stored. Remove it.")
            return folder.rstrip("/") if ":/" in folder else str(Path(folder).absolute())
        master = self._spark.conf.get("spark.master", None) or ""
        if store.database.file and master.partition("[")[0] == "local":
            return str(store.database.file.resolve().with_suffix(".snapshots"))
        raise CheckError(
            f"Spark needs a place for the layer's snapshots. Set {SETTING} in its configuration "
            "to a folder that every worker can reach, such as s3a://bucket/snapshots."
        )


def _delete(spark: Any, folders: set[str]) -> None:
    """One that stays, because Spark has stopped or hides its file system, only takes up room."""
    with suppress(Exception):
        for folder in folders:
            path = spark._jvm.org.apache.hadoop.fs.Path(folder)
            path.getFileSystem(spark._jsc.hadoopConfiguration()).delete(path, True)
