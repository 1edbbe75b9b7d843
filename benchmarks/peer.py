"""The same job done by hand with other tools: `python -m benchmarks.peer TOOL FILE FOLDER`.

Each one validates and measures every shape, profiles the fields, saves a snapshot in FOLDER and
compares it with the one that was there. Their digests do not allow for rounding noise, and their
distances are in the plane. Both save them time.
"""

from __future__ import annotations

import json
import sys
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

Counts = dict[str, int]

_SNAPSHOT = """
CREATE OR REPLACE TEMP TABLE today AS
SELECT id, hash(ST_AsWKB(ST_Normalize(geometry))) AS shape, hash({fields}) AS fields,
       ST_IsValid(geometry) AS valid, ST_NPoints(geometry) AS vertices,
       ST_X(ST_Centroid(geometry)) AS x, ST_Y(ST_Centroid(geometry)) AS y,
       ST_Extent(geometry) AS box, ST_Area(geometry) + ST_Length(geometry) AS measure
FROM layer
"""
_PROFILE = """
SELECT count(*) AS rows, count(*) FILTER (NOT valid) AS invalid, sum(vertices) AS vertices,
       count(*) - count(DISTINCT id) AS bad_ids, avg(x), avg(y), stddev(x), stddev(y),
       min(ST_XMin(box)), min(ST_YMin(box)), max(ST_XMax(box)), max(ST_YMax(box))
FROM today
"""
_CHANGES = """
SELECT count(*) FILTER (was.id IS NULL) AS added, count(*) FILTER (now.id IS NULL) AS dropped,
       count(*) FILTER (was.shape != now.shape OR was.fields != now.fields) AS changed,
       count(*) FILTER ((was.x - now.x) ^ 2 + (was.y - now.y) ^ 2 > 1) AS moved
FROM read_parquet($path) was FULL JOIN today now ON was.id = now.id
"""


@cache
def duckdb_spatial() -> Any:
    """DuckDB checks its makers' signature on the extension as it loads it."""
    import duckdb

    connection = duckdb.connect(config={"preserve_insertion_order": False})
    folder = files("duckdb_extension_spatial") / "extensions" / f"v{duckdb.__version__}"
    connection.load_extension(str(folder / "spatial.duckdb_extension"))
    return connection


def with_duckdb(path: Path, snapshot: Path) -> Counts:
    database = duckdb_spatial()

    def one_row(query: str, **parameters: str) -> dict[str, Any]:
        result = database.execute(query, parameters)
        return dict(zip([c[0] for c in result.description], result.fetchone(), strict=True))

    layer = database.read_parquet(str(path))
    layer.create_view("layer")
    kinds = dict(zip(layer.columns, map(str, layer.types), strict=True))
    fields = [name for name in kinds if name != "geometry"]
    statistics = [f"count({name}), approx_count_distinct({name})" for name in fields]
    for name in fields:
        if kinds[name] == "VARCHAR":
            statistics.append(f"max(length({name}))")
        elif kinds[name] == "DOUBLE":
            statistics.append(f"min({name}), max({name}), approx_quantile({name}, [.1, .5, .9])")
    one_row(f"SELECT {', '.join(statistics)} FROM layer")
    database.execute(_SNAPSHOT.format(fields=", ".join(fields)))
    counts = one_row(_PROFILE)
    if snapshot.exists():
        counts |= one_row(_CHANGES, path=str(snapshot))
    database.table("today").write_parquet(str(snapshot))
    database.execute("DROP TABLE today")
    return {name: count for name, count in counts.items() if isinstance(count, int)}


def with_geopandas(path: Path, snapshot: Path) -> Counts:
    import geopandas
    import numpy as np
    import pandas as pd

    layer = geopandas.read_parquet(path)
    shapes, fields = layer.geometry, pd.DataFrame(layer.drop(columns="geometry"))
    fields.count(), fields.nunique(), fields.select_dtypes("float").quantile([0, 0.1, 0.5, 0.9, 1])
    centroids = shapes.centroid
    today = shapes.bounds.assign(
        id=fields["id"],
        digest=pd.util.hash_array(shapes.normalize().to_wkb().to_numpy(), categorize=False),
        fields=pd.util.hash_pandas_object(fields, index=False),
        valid=shapes.is_valid,
        vertices=shapes.count_coordinates(),
        x=centroids.x,
        y=centroids.y,
        measure=shapes.area + shapes.length,
    )
    today[["minx", "miny", "maxx", "maxy", "x", "y"]].agg(["min", "max", "mean", "std"])
    counts = {
        "rows": len(today),
        "invalid": (~today.valid).sum(),
        "vertices": today.vertices.sum(),
        "bad_ids": today.id.duplicated().sum(),
    }
    if snapshot.exists():
        before = pd.read_parquet(snapshot, columns=["id", "digest", "fields", "x", "y"])
        both = today.merge(before, on="id", suffixes=("", "_was"))
        counts |= {
            "added": len(today) - len(both),
            "dropped": len(before) - len(both),
            "changed": ((both.digest != both.digest_was) | (both.fields != both.fields_was)).sum(),
            "moved": (np.hypot(both.x - both.x_was, both.y - both.y_was) > 1).sum(),
        }
    today.to_parquet(snapshot)
    return {name: int(count) for name, count in counts.items()}


PEERS = {"DuckDB": with_duckdb, "GeoPandas": with_geopandas}


def main() -> None:
    tool, path, folder = sys.argv[1:]
    print(json.dumps(PEERS[tool](Path(path), Path(folder) / "snapshot.parquet")))


if __name__ == "__main__":
    main()
