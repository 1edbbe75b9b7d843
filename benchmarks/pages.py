"""How long Data Docs take to update after one more run, in a project with a long history."""

from __future__ import annotations

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ge_spatial as gs
from benchmarks.commands import print_heading, print_row
from benchmarks.layers import Layer
from ge_spatial.core.record import Run
from ge_spatial.plugin.site import rebuild_site, run_page, update_site
from ge_spatial.store import Store, tables
from ge_spatial.workflows.projects import find_store, open_project

NAME = "layer-1"
LAYER = Layer("parcels", 2000)


def deliver(project: Path, weeks: range) -> list[Run]:
    """Each delivery differs from the one before it in 1% of its features."""
    files = [LAYER.write(project / f"{week}.parquet", 0.01 * (week % 2)) for week in weeks]
    options = {"name": NAME, "id": list(LAYER.id_columns), "new_history": True, "no_docs": True}
    return [each.run for each in gs.check(*files, project=project, **options).deliveries]


def copy_history(project: Path, store: Store, runs: list[Run], name: str) -> None:
    """The same runs as another layer's, with GX's results: checking them all would take minutes."""
    results = project / "gx" / "uncommitted" / "validations"
    entries = store.ledger(NAME).entries
    with store.database.writing() as connection:
        connection.execute(tables.layers.insert(), {"name": name, "scope": ""})
        for run, entry in zip(runs, entries, strict=True):
            *folders, batch = run.provenance.validation
            folder = results.joinpath(*folders)
            shutil.copy(folder / f"{batch}.json", folder / f"{name}.json")
            provenance = run.provenance.model_copy(update={"validation": [*folders, name]})
            evidence = run.model_copy(update={"name": name, "provenance": provenance})
            texts = {"entry": entry.model_dump_json(), "evidence": evidence.model_dump_json()}
            connection.execute(tables.runs.insert(), {"layer": name, "run": entry.run, **texts})


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=20)
    parser.add_argument("--runs", type=int, default=50, help="for each layer")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = deliver(folder, range(options.runs))
        project, store = open_project(folder), find_store(folder)
        for number in range(2, options.layers + 1):
            copy_history(folder, store, runs, f"layer-{number}")
        rebuild, updates = timed(partial(rebuild_site, project, store)), []
        for week in range(options.runs, options.runs + 5):
            new = deliver(folder, range(week, week + 1))
            updates.append(timed(partial(update_site, project, store, new)))
            page = run_page(project, new[0])
            if not (page and page.is_file()):
                raise SystemExit("The update did not write the run's page.")
    print_heading(
        f"{options.layers * options.runs:,} runs of {options.layers} layers", "Time", "CPU"
    )
    update = [statistics.median(column) for column in zip(*updates, strict=True)]
    print_row("Update after one more run (median of 5)", *(f"{each:.2f} s" for each in update))
    print_row("Rebuild every page", *(f"{each:.0f} s" for each in rebuild))


if __name__ == "__main__":
    main()
