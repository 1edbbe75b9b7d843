"""Talking to PostgreSQL in Arrow, through ADBC. Whatever goes wrong becomes a CheckError."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from adbc_driver_postgresql import StatementOptions, dbapi

from ge_spatial.core.errors import CheckError
from ge_spatial.core.urls import normalise_database_url, without_password

BATCH_BYTES = 8 << 20
_DEFAULTS = {"connect_timeout": "15", "keepalives_idle": "60", "application_name": "ge-spatial"}
_OF_A_LIVE_CONNECTION = re.compile(r"host|port|dbname|user|options|ssl(mode|cert|key|rootcert|crl)")
_SESSION = ("role", "search_path", "TimeZone")
_FAILURES = (dbapi.Error, pa.ArrowException, OSError)
_ADVICE = {
    r"permission denied|must be owner|read-only": "Use a role that may do this, or grant it.",
    r"authentication|password": "Check the user and the password.",
    r"closed the connection|terminat|connection (to|not)|no connection|host name": (
        "Check that the server is running and can be reached, then run again."
    ),
}


class Server:
    """A database that can be connected to. It shows no password."""

    def __init__(self, parameters: Mapping[str, Any], session: Mapping[str, str] = {}) -> None:
        self._parameters = {**_DEFAULTS, **parameters, "client_encoding": "UTF8"}
        self._session = session
        place = ":".join(str(parameters[key]) for key in ("host", "port") if key in parameters)
        self.shown = f"postgresql://{place}/{parameters.get('dbname', '')}"

    @classmethod
    def at(cls, url: str) -> Server:
        try:
            parsed = sa.make_url(normalise_database_url(url))
        except (sa.exc.ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() != "postgresql":
            raise CheckError(
                "That is not the address of a PostgreSQL database. "
                "Write it as postgresql://user:password@host:5432/database."
            )
        return cls(_parameters(parsed))

    @classmethod
    def behind(cls, engine: sa.Engine) -> Server:
        """The same database as `engine` reaches, seen with the same role, schemas and time zone."""
        try:
            with engine.connect() as connection:
                settings = connection.execute(sa.select(*map(sa.func.current_setting, _SESSION)))
                session = dict(zip(_SESSION, settings.one(), strict=True))
                live = _live_parameters(connection.connection.driver_connection)
        except sa.exc.DBAPIError as error:
            raise cls(_parameters(engine.url)).failure(error.orig) from None
        return cls({**_parameters(engine.url), **live}, session)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """Committed whole or not at all. One that only reads sees a single snapshot."""
        address = " ".join(f"{key}={_escaped(value)}" for key, value in self._parameters.items())
        with self.reporting():
            link = dbapi.connect(address, autocommit=True)
        try:
            connection = Connection(self, link)
            mode = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
            connection.run(f"BEGIN ISOLATION LEVEL {mode}")
            for name, value in self._session.items():
                connection.set(name, value)
            yield connection
            connection.run("COMMIT")
        finally:
            with suppress(*_FAILURES):
                link.close()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self.failure(error) from None

    def failure(self, error: BaseException | None) -> CheckError:
        line = without_password(str(error)).strip().partition("\n")[0]
        cause = re.split(r"(?:ERROR|FATAL): +|\[libpq\] (?:[^:]*: )?", line)[-1].rstrip(". ")
        advice = [fix for sign, fix in _ADVICE.items() if re.search(sign, cause)]
        return CheckError(" ".join([f"The database {self.shown} failed: {cause}.", *advice[:1]]))


class Connection:
    """An open transaction. Values are passed as $1, $2 and so on, and names through `quoted`."""

    def __init__(self, server: Server, link: dbapi.Connection) -> None:
        self.shown = server.shown
        self._reporting = server.reporting
        self._link = link

    def transaction(self) -> AbstractContextManager[Connection]:
        """Itself, so that a reader can be given an open transaction in place of a server."""
        return nullcontext(self)

    def run(self, statement: str, *values: object) -> None:
        with self._reporting(), self._link.cursor() as cursor:
            cursor.executemany(statement, [values] if values else None)

    def table(self, query: str, *values: object) -> pa.Table:
        with self._reporting(), self._link.cursor() as cursor:
            cursor.execute(query, values or None)
            return cursor.fetch_arrow_table()

    def rows(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        return list(zip(*(c.to_pylist() for c in self.table(query, *values).columns), strict=True))

    def set(self, name: str, value: str) -> None:
        """Change a setting until the transaction ends."""
        self.table("SELECT set_config($1, $2, true)", name, value)

    def lock(self, name: str) -> None:
        """Wait until no other transaction holds this name, and hold it until this one ends."""
        self.table("SELECT 1 FROM pg_advisory_xact_lock(hashtextextended($1, 0))", name)

    def stream(self, query: str) -> Iterator[pa.RecordBatch]:
        with self._reporting(), self._link.cursor() as cursor:
            size = {StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(BATCH_BYTES)}
            cursor.adbc_statement.set_options(**size)
            cursor.execute(query)
            yield from cursor.fetch_record_batch()

    def copy_in(self, temporary_table: str, batches: Iterable[pa.RecordBatch]) -> None:
        """Binary COPY. The batches have the table's own column names and types."""
        for batch in batches:
            with self._reporting(), self._link.cursor() as cursor:
                cursor.adbc_ingest(temporary_table, batch, "append", temporary=True)


def _parameters(url: sa.URL) -> dict[str, Any]:
    return {**url.translate_connect_args(username="user", database="dbname"), **url.query}


def _live_parameters(driver: Any) -> dict[str, Any]:
    """What psycopg connected with, which `connect_args` may have set apart from the URL."""
    if not hasattr(driver, "info"):
        return {}
    info = driver.info
    used = info.dsn_parameters if hasattr(info, "dsn_parameters") else info.get_parameters()
    kept = {key: value for key, value in used.items() if _OF_A_LIVE_CONNECTION.fullmatch(key)}
    return {key: value for key, value in {**kept, "password": info.password}.items() if value}


def _escaped(value: object) -> str:
    text = ",".join(value) if isinstance(value, tuple) else str(value)
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"
