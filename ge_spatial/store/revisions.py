"""A cheap way to learn what a store has gained, without loading any layer's history."""

from __future__ import annotations

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from ge_spatial.core.ledger import Entry
from ge_spatial.store.store import Store
from ge_spatial.store.tables import events, runs


class Revision(BaseModel):
    """A layer's last run and last event. Both only ever grow."""

    run: int
    checked_at: datetime
    """Tells this run from the one of the same number in another store."""
    event: int


def revisions(store: Store) -> dict[str, Revision]:
    if not store.exists():
        return {}
    last = sa.select(runs.c.layer, sa.func.max(runs.c.run).label("run")).group_by(runs.c.layer)
    entries = sa.select(runs.c.layer, runs.c.entry).where(
        sa.tuple_(runs.c.layer, runs.c.run).in_(last)
    )
    newest = sa.select(events.c.layer, sa.func.max(events.c.id).label("last")).group_by("layer")
    with store.database.reading() as connection:
        event = {row.layer: row.last for row in connection.execute(newest)}
        found = {
            row.layer: Entry.model_validate_json(row.entry) for row in connection.execute(entries)
        }
    return {
        layer: Revision(run=entry.run, checked_at=entry.checked_at, event=event.get(layer, 0))
        for layer, entry in found.items()
    }


def runs_with_events(store: Store, layer: str, after: int) -> set[int]:
    """The runs that have gained an event since that one."""
    later = sa.select(events.c.run).where(events.c.layer == layer, events.c.id > after)
    with store.database.reading() as connection:
        return {run for run in connection.scalars(later) if run}
