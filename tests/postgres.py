"""A throw-away PostgreSQL on loopback, as pytest fixtures. Each xdist worker starts its own."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

PASSWORD = "tr0ub4dor-horse"
_SETTINGS = (
    "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off "
    "-c synchronous_commit=off -c full_page_writes=off -c autovacuum=off"
)
_numbers = itertools.count()


def find_binaries():
    """The folder that holds initdb and pg_ctl, or None."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = max(debian, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    return found and Path(found).resolve().parent


@contextmanager
def running_server(binaries, largest_file=None):
    """Yields the superuser's URL for the `postgres` database.

    A table cannot grow past `largest_file` bytes, which the server meets as it does a full disk.
    """
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    limit = ["prlimit", f"--fsize={largest_file}"] if largest_file else []
    with tempfile.TemporaryDirectory(prefix="ge-spatial-postgres-") as folder:

        def run(program, *arguments):
            command = [*limit, binaries / program, "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        login = "-Upostgres", "-Ascram-sha-256", "--pwfile=password"
        run("initdb", *login, "-NEUTF8", "--locale=C", *["--wal-segsize=1"] * bool(limit))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        run("pg_ctl", "start", "--wait", "--log=log", "-o", f"-p {port} {_SETTINGS}")
        try:
            yield f"postgresql://postgres:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


def sql(url, statements, parameters=None):
    """Run and commit `statements`, and return the rows if the first gives any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statements, parameters)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def _database(server_url, template):
    name = f"test_{next(_numbers)}"
    sql(server_url, f"CREATE DATABASE {name} TEMPLATE {template}")
    yield f"{server_url.rpartition('/')[0]}/{name}"
    sql(server_url, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def postgres_server():
    binaries = find_binaries()
    if binaries is None:
        pytest.skip("PostgreSQL is not installed")
    with running_server(binaries) as url:
        yield url


@pytest.fixture(scope="session")
def postgis_template(postgres_server):
    if not sql(postgres_server, "SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'"):
        pytest.skip("PostGIS is not installed")
    with _database(postgres_server, "template0") as url:
        sql(url, "CREATE EXTENSION postgis")
        yield url.rpartition("/")[2]


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of a fresh, empty database, with PASSWORD in it."""
    with _database(postgres_server, "template0") as url:
        yield url


@pytest.fixture
def postgis_url(postgres_server, postgis_template):
    """The URL of a fresh database with PostGIS, with PASSWORD in it."""
    with _database(postgres_server, postgis_template) as url:
        yield url


def ogr2ogr(url, path, table, *options):
    """Load a file as most people would. It adds the serial column ogc_fid."""
    if shutil.which("ogr2ogr") is None:
        pytest.skip("ogr2ogr is not installed")
    command = ["ogr2ogr", "-f", "PostgreSQL", url, path, "-nln", table, "-overwrite", *options]
    subprocess.run(command, check=True, capture_output=True)
