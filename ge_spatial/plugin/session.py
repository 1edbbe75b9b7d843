"""What the spatial expectations of one validation share, so that the data is read once."""

from __future__ import annotations

from typing import Any

from great_expectations.execution_engine import ExecutionEngine

from ge_spatial.core.errors import CheckError, explained
from ge_spatial.plugin.batches import OpenedBatch, open_batch
from ge_spatial.plugin.inspection import Inspection, inspect
from ge_spatial.plugin.needs import Needs
from ge_spatial.plugin.project import is_installed
from ge_spatial.plugin.results import inspections
from ge_spatial.plugin.running import current


class Session:
    """GX asks every expectation for its dependencies before it validates any of them.

    The scan is not a GX metric. GX would run a metric again whenever any other one failed, and
    would keep its value, snapshots and all, on an engine that outlives the run.
    """

    def __init__(self) -> None:
        self._needs: list[Needs] = []
        self._opened: dict[tuple[str, str], OpenedBatch | CheckError] = {}
        self._inspected: dict[tuple[str, str], Inspection | CheckError] = {}

    @classmethod
    def of(cls, runtime_configuration: dict[str, Any] | None) -> Session:
        shared = {} if runtime_configuration is None else runtime_configuration
        session: Session = shared.setdefault("ge_spatial", cls())
        return session

    def __deepcopy__(self, _: object) -> Session:
        return self  # GX gives each expectation a deep copy of the runtime configuration

    def expect(self, needs: Needs) -> None:
        if needs not in self._needs:
            self._needs.append(needs)

    def inspection(self, needs: Needs, engine: ExecutionEngine[Any]) -> Inspection:
        batch = self._open(needs, engine)
        if isinstance(batch, CheckError):
            raise batch
        if needs.uses_history and not is_installed(batch.context):
            raise CheckError(
                "This expectation compares a delivery with the layer's history, and this project "
                "keeps none. Call ge_spatial.install(context) once, then run again."
            )
        layer = self._layer(needs, engine)
        if layer not in self._inspected:
            together = [each for each in self._needs if self._layer(each, engine) == layer]
            try:
                self._inspected[layer] = self._apart(inspect(batch, together))
            except (CheckError, MemoryError) as error:
                self._inspected[layer] = CheckError(explained(error))
        found = self._inspected[layer]
        if isinstance(found, CheckError):
            raise found
        return found

    def _open(self, needs: Needs, engine: ExecutionEngine[Any]) -> OpenedBatch | CheckError:
        asked = (needs.column, repr(needs.domain))
        if asked not in self._opened:
            ids = [name for each in self._needs for name in each.settings.get("id_columns", ())]
            try:
                self._opened[asked] = open_batch(
                    engine, needs.domain, column=needs.column, wanted=list(dict.fromkeys(ids))
                )
            except CheckError as error:
                self._opened[asked] = error
        return self._opened[asked]

    def _layer(self, needs: Needs, engine: ExecutionEngine[Any]) -> tuple[str, str]:
        """Two names for one column, such as the default and its own, are one layer."""
        batch = self._open(needs, engine)
        return ("" if isinstance(batch, CheckError) else batch.source.geometry, repr(needs.domain))

    def _apart(self, new: Inspection) -> Inspection:
        name, origin = new.delivery.name, new.delivery.source.origin
        earlier = (each for result in current().validations for each in inspections(result))
        earlier = (each for each in earlier if not each.delivery.identity.period)
        clashing = [
            *(each for each in self._inspected.values() if isinstance(each, Inspection)),
            *(each for each in earlier if each.delivery.source.origin != origin),
        ]
        if any(each.delivery.name == name for each in clashing):
            raise CheckError(
                f"Different files, columns or rows cannot share the layer name {name!r} in one "
                "checkpoint. Give each its own layer_name, or its own asset."
            )
        return new
