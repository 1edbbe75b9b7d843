"""Connecting to the store's database, and bringing it to the current format."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ge_spatial.core.errors import CheckError
from ge_spatial.core.urls import normalise_database_url, without_password
from ge_spatial.store.tables import VERSION, VERSION_TABLE

WAIT_SECONDS = 120
"""How long to wait for another job's write."""
_LOCK = 0x67655F7370617469
_EXAMPLES = "such as sqlite:///history.db or postgresql://user@host/database"


class Database:
    def __init__(self, url: str) -> None:
        self.address, self.shown = url, without_password(url)
        try:
            self.url = sa.make_url(normalise_database_url(url))
            self.sqlite = self.url.get_backend_name() == "sqlite"
            if not self.sqlite and self.url.get_backend_name() != "postgresql":
                raise ValueError
            waits = {"timeout": WAIT_SECONDS} if self.sqlite else {"connect_timeout": 15}
            # Under a stricter default, a job that waited for the lock would not see why it did.
            level = {} if self.sqlite else {"isolation_level": "READ COMMITTED"}
            self._engine = sa.create_engine(
                self.url, poolclass=sa.NullPool, connect_args=waits, **level
            )
        except (sa.exc.ArgumentError, ValueError):
            raise CheckError(
                f"The metric store must be a SQLite or PostgreSQL URL, {_EXAMPLES}."
            ) from None
        except ImportError:
            raise CheckError(
                "A PostgreSQL store needs a driver. Install ge-spatial with the postgis extra."
            ) from None
        if self.sqlite:
            if self.url.database in (None, "", ":memory:"):
                raise CheckError(f"A SQLite store needs a file to keep history in, {_EXAMPLES}.")
            sa.event.listen(self._engine, "connect", _prepare_sqlite)

    @property
    def file(self) -> Path | None:
        return Path(self.url.database or "") if self.sqlite else None

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A transaction that is committed whole or not at all."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            cause = without_password(str(error.orig).strip().splitlines()[0]).rstrip(".")
            fix = "Check that it can be reached and written to, and that its disk has room."
            if re.search("permission denied|read-?only", cause):
                fix = "It must be written to, unless you only judge a delivery, with --read-only."
            raise CheckError(
                f"The metric store {self.shown} cannot be used: {cause}. {fix}"
            ) from None

    @contextmanager
    def writing(self, *, alone: bool = True) -> Iterator[sa.Connection]:
        """The same, but while it is open no other job writes `alone`."""
        with self.reading() as connection:
            if self.sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif alone:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
            yield connection

    def version(self) -> str | None:
        """The stored format, or None where there is no store yet. Asking creates nothing."""
        if self.file and not self.file.exists():
            return None
        with self.reading() as connection:
            if not sa.inspect(connection).has_table(VERSION_TABLE):
                return None
            version = connection.scalar(sa.table(VERSION_TABLE, sa.column("version_num")).select())
        if version is not None and not (version.isdigit() and int(version) <= int(VERSION)):
            raise CheckError(
                f"The metric store {self.shown} has format {version}, and this ge-spatial reads up "
                f"to format {VERSION}. Upgrade ge-spatial; the store was left untouched."
            )
        return None if version is None else str(version)

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        if self.file:
            try:
                self.file.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise CheckError(
                    f"The metric store {self.shown} cannot be created: {error.strerror}. "
                    "Choose a folder that can be written to."
                ) from None
        config = Config()
        config.set_main_option("script_location", "ge_spatial.store:migrations")
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, VERSION)


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver would not open a transaction for a schema change, so `writing` opens its own.
    connection.isolation_level = None
    connection.execute("PRAGMA page_size = 65536")
    connection.execute("PRAGMA secure_delete = FAST")
