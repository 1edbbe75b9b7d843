"""Letting go of what no later run needs. Verdicts, acceptances and the audit always stay."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from ge_spatial.core.history import WINDOW
from ge_spatial.core.ledger import Ledger
from ge_spatial.core.record import Run
from ge_spatial.store import snapshots, tables
from ge_spatial.store.store import Store, read_ledger
from ge_spatial.store.tables import keys, runs

MAPS_PRUNED = "The map of this run has been pruned. Its findings, counts and ids are as recorded."


@dataclass(frozen=True)
class Pruned:
    name: str
    snapshots: int
    fault_lists: int
    maps: int


def prune_layer(store: Store, layer: str, maps_before: datetime | None) -> Pruned:
    """`maps_before` also takes the map out of the runs checked before then."""
    with store.database.writing() as connection:
        ledger = read_ledger(connection, layer)
        needed = _in_use(ledger)
        unkeyed = connection.execute(
            keys.delete().where(keys.c.layer == layer, keys.c.run.not_in(needed))
        )
        kept = sa.select(sa.func.count()).where(tables.snapshots.c.layer == layer)
        had = connection.scalars(kept).one()
        snapshots.keep_only(connection, layer, ledger.snapshots_needed() & needed)
        gone = had - connection.scalars(kept).one()
        spared = needed | {entry.run for entry in ledger.accepted[-WINDOW - 1 :]}
        old = [e.run for e in ledger.entries if maps_before and e.checked_at < maps_before]
        maps = sum(_unmap(connection, layer, run) for run in old if run not in spared)
    return Pruned(layer, gone, unkeyed.rowcount, maps)


def reclaim(store: Store) -> None:
    """Give the freed space back. PostgreSQL reuses it by itself."""
    if store.database.sqlite:
        with store.database.reading() as connection:
            connection.exec_driver_sql("VACUUM")


def _in_use(ledger: Ledger) -> set[int]:
    """The runs that a rerun of the reference, a new delivery or `accept` may yet draw on."""
    since = min((entry.place for entry in ledger.accepted[-2:]), default=0)
    return {entry.run for entry in ledger.entries if entry.place >= since} | ledger.vouched


def _unmap(connection: sa.Connection, layer: str, number: int) -> bool:
    mine = (runs.c.layer == layer) & (runs.c.run == number)
    run = Run.model_validate_json(connection.scalars(sa.select(runs.c.evidence).where(mine)).one())
    if MAPS_PRUNED in run.notes:
        return False
    run.changed_features, run.profile.density = {}, None
    for finding in (*run.findings, *run.known_faults):
        finding.examples = []
    run.notes.append(MAPS_PRUNED)
    connection.execute(runs.update().where(mine).values(evidence=run.model_dump_json()))
    return True
