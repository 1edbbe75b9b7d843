"""SQLite holds any value in any column. GDAL would leave out or invent what breaks the standard."""

from __future__ import annotations

import re
import sqlite3
from dataclasses import replace

from ge_spatial.core.names import quoted
from ge_spatial.core.source import Source
from ge_spatial.sources.columns import choose_column
from ge_spatial.sources.files.encodings import decoded
from ge_spatial.sources.files.gdal.dataset import Dataset
from ge_spatial.sources.files.request import Request

_MISFITS = {
    r"(TEXT|BLOB)(\(\d+\))?|": "0",
    r"BOOLEAN|(TINY|SMALL|MEDIUM)?INT|INTEGER": "typeof({0}) NOT IN ('integer', 'null')",
    r"FLOAT|DOUBLE|REAL": "{0} >= ''",  # text sorts after every number
    r"DATE(TIME)?": "{0} < '1' OR ({0} NOTNULL AND julianday({0}) ISNULL)",
}
"""For each of the standard's types, the values that are not of it. A view may give no type."""


def prepare(dataset: Dataset) -> bool:
    """Counts the rows, and says whether every column and value is as the standard has it."""
    geometry, name = dataset.info["geometry_name"], dataset.name.replace("'", "''")
    columns = dataset.ask(f"SELECT name, type FROM pragma_table_info('{name}') WHERE NOT pk")
    tests = [_misfit(column, declared or "") for column, declared in columns if column != geometry]
    misfit = f"CASE {' '.join(f'WHEN {test} THEN 1' for test in tests or ['0'])} END"
    [(rows, odd)] = dataset.ask(f"SELECT count(*), count({misfit}) FROM {quoted(dataset.name)}")
    if rows != dataset.rows:
        # GDAL's fastest way trusts the stated count, and invents rows where that is stale.
        dataset.rows, dataset.options["where"] = rows, "1 = 1"
    return not odd


def _misfit(name: str, declared: str) -> str:
    tests = (test for kinds, test in _MISFITS.items() if re.fullmatch(kinds, declared.upper()))
    return next(tests, "1").format(quoted(name))


def open_as_sqlite(dataset: Dataset, request: Request) -> Source:
    import sqlalchemy as sa

    from ge_spatial.sources.database.sqlite import open_sqlite

    info, table, column = dataset.info, quoted(dataset.name), request.column
    if own := info["geometry_name"]:
        column = choose_column([own], column=column, origin=request.origin)
    engine = sa.create_engine("sqlite://", creator=lambda: _connect(dataset), poolclass=sa.NullPool)
    query = f"SELECT * FROM {table}"
    source = open_sqlite(engine, query, table, dataset.name, column, request.wanted, request.origin)
    return replace(source, crs=info["crs"] or source.crs, rows=dataset.rows)


def _connect(dataset: Dataset) -> sqlite3.Connection:
    mode = "immutable=1" if "IMMUTABLE" in dataset.options else "mode=rw"  # then it is our copy
    connection = sqlite3.connect(f"{dataset.path.as_uri()}?{mode}", uri=True)
    connection.text_factory = decoded
    return connection
