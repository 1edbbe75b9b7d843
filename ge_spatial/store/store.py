"""Reading and appending to a layer's history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import datetime, timezone
from typing import TypeVar

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from ge_spatial.core.audit import ThresholdChange, threshold_changes, untold
from ge_spatial.core.errors import CheckError
from ge_spatial.core.history import WINDOW, History, Keys
from ge_spatial.core.ledger import Entry, Ledger, Placement
from ge_spatial.core.record import Acceptance, ActionOutcome, Run
from ge_spatial.core.snapshot import Snapshot
from ge_spatial.core.wording import listed
from ge_spatial.store import snapshots
from ge_spatial.store.database import Database
from ge_spatial.store.snapshots import Staged
from ge_spatial.store.tables import VERSION, events, keys, layers, runs

Event = TypeVar("Event", bound=BaseModel)
_KINDS: dict[type[BaseModel], str] = {
    Acceptance: "acceptance",
    ThresholdChange: "threshold",
    ActionOutcome: "action",
}


class Store:
    """A store that does not exist yet reads as empty, and is created by the first write."""

    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self._ready = False

    def exists(self) -> bool:
        if not self._ready and (version := self.database.version()) is not None:
            if version != VERSION:
                self.database.migrate()
            self._ready = True
        return self._ready

    def create(self) -> None:
        if not self.exists():
            self.database.migrate()

    def layers(self) -> dict[str, str]:
        """Each layer's name, with the part of its data that its history is about."""
        if not self.exists():
            return {}
        with self.database.reading() as connection:
            rows = connection.execute(layers.select().order_by(layers.c.name))
            return {row.name: row.scope for row in rows}

    def require(self, layer: str) -> None:
        names = list(self.layers())
        if layer not in names:
            others = f"It has {listed(names, 20)}." if names else "It is empty."
            raise CheckError(
                f"The store {self.database.shown} has no layer named {layer!r}. {others} "
                "Check the name, and the project or store."
            )

    def ledger(self, layer: str) -> Ledger:
        if not self.exists():
            return Ledger()
        with self.database.reading() as connection:
            return read_ledger(connection, layer)

    def runs(self, layer: str, numbers: Collection[int]) -> list[Run]:
        """The evidence of those runs, oldest first."""
        if not numbers:
            return []
        with self.database.reading() as connection:
            return _runs(connection, layer, numbers)

    def events(self, layer: str, kind: type[Event], run: int | None = None) -> list[Event]:
        """A layer's or a run's `Acceptance`s, `ThresholdChange`s or `ActionOutcome`s, in order."""
        with self.database.reading() as connection:
            return _events(connection, layer, kind, run)

    def snapshot(self, layer: str, run: int) -> Snapshot | None:
        return snapshots.read(self.database, layer, run)

    def snapshot_locations(self, layer: str) -> set[str]:
        if not self.exists():
            return set()
        with self.database.reading() as connection:
            return snapshots.locations(connection, layer)

    def keys(self, layer: str, numbers: Collection[int]) -> Keys:
        """Those runs' keys, pooled by kind."""
        found = defaultdict(list)
        if numbers:
            with self.database.reading() as connection:
                wanted = keys.select().where(keys.c.layer == layer, keys.c.run.in_(numbers))
                for row in connection.execute(wanted):
                    found[row.kind].append(np.frombuffer(row.data, "<u8"))
        return {kind: np.concatenate(parts) for kind, parts in found.items()}

    def history(self, layer: str, ledger: Ledger, placement: Placement) -> History:
        reference = [placement.reference.run] if placement.reference else []
        recent = [entry.run for entry in placement.accepted[-WINDOW:]]
        loaded = self.runs(layer, {*recent, *reference})
        return History(
            placement=placement,
            reference=next((run for run in loaded if run.run in reference), None),
            recent=[loaded_run for n in recent for loaded_run in loaded if loaded_run.run == n],
            known=self.keys(layer, ledger.vouched),
            inherited=self.keys(layer, reference),
        )

    def stage(self, layer: str, snapshot: Snapshot) -> Staged:
        """Start writing a snapshot for `record`, while the caller goes on."""
        self.create()
        return Staged(self.database, layer, snapshot)

    def record(
        self,
        layer: str,
        scope: str,
        conclude: Callable[[Ledger], tuple[Run, Entry]],
        staged: Staged | None,
        run_keys: Keys,
    ) -> Run:
        """Append a run, whole or not at all. `conclude` is called while no other job can write."""
        self.create()
        pending = staged.take() if staged else None
        with self.database.writing() as connection:
            ledger = read_ledger(connection, layer)
            run, entry = conclude(ledger)
            if not ledger.entries:
                connection.execute(layers.insert().values(name=layer, scope=scope))
            mine = {"layer": layer, "run": entry.run}
            texts = {"entry": entry.model_dump_json(), "evidence": run.model_dump_json()}
            connection.execute(runs.insert(), mine | texts)
            for kind, values in run_keys.items():
                if len(values):
                    data = np.unique(values).astype("<u8").tobytes()
                    connection.execute(keys.insert(), mine | {"kind": kind, "data": data})
            earlier = [past.run for past in ledger.entries if past.suite == entry.suite]
            for before in _runs(connection, layer, earlier[-1:]):
                changes = list(threshold_changes(before, run))
                told = _events(connection, layer, ThresholdChange, None) if changes else []
                for change in untold(changes, told):
                    _append(connection, layer, entry.run, change)
            if pending:
                snapshots.claim(connection, pending, entry.run)
            after = Ledger([*ledger.entries, entry], ledger.acceptances)
            snapshots.keep_only(connection, layer, after.snapshots_needed())
        return run

    def append(self, layer: str, run: int | None, event: ThresholdChange | ActionOutcome) -> None:
        with self.database.writing(alone=False) as connection:
            _append(connection, layer, run, event)

    def accept(self, layer: str, run: int | None, by: str, reason: str) -> Acceptance:
        """Record a person's word on a failed run: by default the latest."""
        self.require(layer)
        with self.database.writing() as connection:
            entry = read_ledger(connection, layer).acceptable(run)
            gone = not entry.feed and snapshots.find(connection, layer, entry.run) is None
            if entry.outcome == "refused" and gone:
                raise CheckError(
                    f"Run {entry.run} is too old to become the reference: its features are no "
                    "longer kept. Check that delivery again, and accept the new run."
                )
            now = datetime.now(timezone.utc)
            acceptance = Acceptance(run=entry.run, by=by, reason=reason, at=now)
            _append(connection, layer, entry.run, acceptance)
        return acceptance


def read_ledger(connection: sa.Connection, layer: str) -> Ledger:
    acceptances = _events(connection, layer, Acceptance, None)
    texts = sa.select(runs.c.entry).where(runs.c.layer == layer).order_by(runs.c.run)
    return Ledger([Entry.model_validate_json(t) for t in connection.scalars(texts)], acceptances)


def _runs(connection: sa.Connection, layer: str, numbers: Collection[int]) -> list[Run]:
    texts = sa.select(runs.c.evidence).where(runs.c.layer == layer, runs.c.run.in_(numbers))
    return [Run.model_validate_json(t) for t in connection.scalars(texts.order_by(runs.c.run))]


def _events(
    connection: sa.Connection, layer: str, kind: type[Event], run: int | None
) -> list[Event]:
    texts = sa.select(events.c.body).where(events.c.layer == layer, events.c.kind == _KINDS[kind])
    if run is not None:
        texts = texts.where(events.c.run == run)
    return [kind.model_validate_json(t) for t in connection.scalars(texts.order_by(events.c.id))]


def _append(connection: sa.Connection, layer: str, run: int | None, event: BaseModel) -> None:
    row = {"layer": layer, "run": run, "kind": _KINDS[type(event)], "body": event.model_dump_json()}
    connection.execute(events.insert(), row)
