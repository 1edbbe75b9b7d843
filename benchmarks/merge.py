"""Merging a weekly GeoPackage into PostGIS, beside reloading it with ogr2ogr.

    python -m benchmarks.merge FOLDER [--features N]

It starts a private server. The two deliveries are written to FOLDER once and kept.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import ge_spatial as gs
from benchmarks.commands import Command, check, print_heading, print_row
from benchmarks.layers import Layer
from benchmarks.postgis import postgis
from benchmarks.sources import CHANGED, best, write
from tests.postgres import sql


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", type=int, default=1_000_000)
    options = parser.parse_args()
    folder, layer = options.folder / str(options.features), Layer("parcels", options.features)
    folder.mkdir(parents=True, exist_ok=True)
    last_week, today = folder / "last-week.gpkg", folder / "today.gpkg"
    for path, changed in ((last_week, 0.0), (today, CHANGED)):
        if not path.exists():
            write(layer, path, "gpkg", changed)

    with postgis() as url, tempfile.TemporaryDirectory() as project:

        def report(work: str, seconds: float) -> None:
            latest = "FROM ge_spatial_merges ORDER BY number DESC LIMIT 1"
            [(changed,)] = sql(url, f"SELECT added + changed + revived + withdrawn {latest}")
            query = f"SELECT count(*) FROM parcels WHERE xmin = (SELECT xmin {latest})"
            print_row(work, f"{seconds:.1f} s", f"{changed:,}", f"{sql(url, query)[0][0]:,}")

        def merge_alone(path: Path) -> float:
            with mock.patch.object(gs.MergeAction, "act", timed):
                gs.check(path, name="layer", id="id", project=project, **merging)
            return spent.pop()

        def timed(*arguments: Any) -> Any:
            start, done = time.perf_counter(), act(*arguments)
            spent.append(time.perf_counter() - start)
            return done

        act, spent = gs.MergeAction.act, []
        merging = {
            "merge_into": url,
            "merge_table": "parcels",
            "no_docs": True,
            "new_history": True,
        }
        print_heading("Work", "Time", "Features changed", "Rows written")
        report("The first merge", merge_alone(last_week))
        sql(url, "VACUUM parcels")
        report("A weekly merge", merge_alone(today))
        plain = check(last_week, Path(project), layer.id_columns)
        arguments = (*plain.arguments, "--merge-into", url, "--merge-table", "parcels")
        whole = Command(plain.module, arguments).in_new_process()
        report("The whole command: start-up, check and weekly merge", whole.seconds)
        reload = ["ogr2ogr", "-f", "PostgreSQL", url, str(today), "-nln", "reloaded", "-overwrite"]
        seconds = best(lambda: subprocess.run(reload, check=True), 1)
        [(rows,)] = sql(url, "SELECT count(*) FROM reloaded")
        print_row("Reloading with ogr2ogr", f"{seconds:.1f} s", "", f"{rows:,}")


if __name__ == "__main__":
    main()
