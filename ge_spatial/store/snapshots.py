"""Snapshots in the store. They are large, so they are written ahead of their run, in chunks."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta, timezone

import sqlalchemy as sa

from ge_spatial.core.errors import CheckError
from ge_spatial.core.snapshot import Snapshot, location_in
from ge_spatial.store.database import Database
from ge_spatial.store.tables import chunks, snapshots

ABANDONED_AFTER = timedelta(days=1)
"""A snapshot that no run has claimed by then was left by a job that died."""


class _Gone(Exception):
    """Another job let the snapshot go while it was being read."""


class Staged:
    """A snapshot that is being written on a thread. If no run takes it, it is deleted again."""

    def __init__(self, database: Database, layer: str, snapshot: Snapshot) -> None:
        pool = ThreadPoolExecutor(1, thread_name_prefix="ge-spatial")
        self._name = pool.submit(_write, database, layer, snapshot)
        pool.shutdown(wait=False)
        self._database, self._taken = database, False

    def take(self) -> str:
        name, self._taken = self._name.result(), True
        return name

    def discard(self) -> None:
        """Does nothing once it has been taken."""
        if not self._taken:
            with suppress(CheckError):
                name = self.take()
                with self._database.writing(alone=False) as connection:
                    _delete(connection, snapshots.c.id == name)


def _write(database: Database, layer: str, snapshot: Snapshot) -> str:
    name = uuid.uuid4().hex
    with database.writing(alone=False) as connection:
        now = datetime.now(timezone.utc)
        connection.execute(snapshots.insert().values(id=name, layer=layer, created_at=now))
        for number, data in enumerate(snapshot.chunks()):
            connection.execute(chunks.insert(), {"snapshot": name, "number": number, "data": data})
        count = sa.select(sa.func.count()).where(chunks.c.snapshot == name).scalar_subquery()
        connection.execute(snapshots.update().where(snapshots.c.id == name).values(chunks=count))
    return name


def claim(connection: sa.Connection, name: str, run: int) -> None:
    connection.execute(snapshots.update().where(snapshots.c.id == name).values(run=run))


def find(connection: sa.Connection, layer: str, run: int) -> tuple[str, int] | None:
    """The name of a run's snapshot and its number of chunks, if it is still kept."""
    mine = (snapshots.c.layer == layer) & (snapshots.c.run == run)
    row = connection.execute(sa.select(snapshots.c.id, snapshots.c.chunks).where(mine)).first()
    return (row.id, row.chunks) if row else None


def read(database: Database, layer: str, run: int) -> Snapshot | None:
    with database.reading() as connection:
        found = find(connection, layer, run)
        try:
            return Snapshot.from_chunks(_chunks(connection, *found)) if found else None
        except _Gone:
            return None


def _chunks(connection: sa.Connection, name: str, count: int) -> Iterator[bytes]:
    for number in range(count):
        mine = (chunks.c.snapshot == name) & (chunks.c.number == number)
        data = connection.scalar(sa.select(chunks.c.data).where(mine))
        if data is None:
            raise _Gone
        yield data


def locations(connection: sa.Connection, layer: str) -> set[str]:
    """Of the layer's snapshots that are kept apart. Each of those is a single chunk."""
    single = sa.select(snapshots.c.id).where(snapshots.c.layer == layer, snapshots.c.chunks == 1)
    found = connection.scalars(sa.select(chunks.c.data).where(chunks.c.snapshot.in_(single)))
    return set(filter(None, map(location_in, found)))


def keep_only(connection: sa.Connection, layer: str, runs: set[int]) -> None:
    abandoned = snapshots.c.created_at < datetime.now(timezone.utc) - ABANDONED_AFTER
    unwanted = sa.or_(
        (snapshots.c.layer == layer) & snapshots.c.run.is_not(None) & snapshots.c.run.not_in(runs),
        snapshots.c.run.is_(None) & abandoned,
    )
    _delete(connection, unwanted)


def _delete(connection: sa.Connection, unwanted: sa.ColumnElement[bool]) -> None:
    names = sa.select(snapshots.c.id).where(unwanted)
    connection.execute(chunks.delete().where(chunks.c.snapshot.in_(names)))
    connection.execute(snapshots.delete().where(unwanted))
