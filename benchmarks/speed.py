"""Times `ge-spatial check` against other tools doing the same job on the same GeoParquet files."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import Command, Timed, check, peer, print_heading, print_row
from benchmarks.layers import VERTICES, Kind, Layer

DELIVERIES = {"first": 0.0, "1% changed": 0.01, "all changed": 1.0}
TARGETS: dict[Kind, tuple[float, ...]] = {
    "parcels": (2, 3),
    "boundaries": (1.5, 3),
    "roads": (2, 2),
    "points": (1, 1),
}


def deliver(tool: str, files: list[Path], fresh: bool) -> list[Timed]:
    """The first delivery, and then each of the others as the one that follows it."""
    folder, saved = files[0].with_name("project"), files[0].with_name("saved")
    folder.mkdir()
    run = Command.in_new_process if fresh else Command.in_this_process
    timed = []
    for number, path in enumerate(files):
        if number:
            shutil.copytree(saved, folder)
        os.sync()  # or the store's commit would wait for this copy to reach the disk
        timed.append(
            run(check(path, folder, ("id",)) if tool == "ours" else peer(tool, path, folder))
        )
        if number:
            shutil.rmtree(folder)
        else:
            folder.rename(saved)
    shutil.rmtree(saved)
    return timed


def write(layer: Layer, folder: Path) -> list[Path]:
    return [layer.write(folder / f"{share}.parquet", share) for share in DELIVERIES.values()]


def start_up_of(tools: set[str], kind: Kind, folder: Path) -> dict[str, float]:
    """What each still spends, once imported and compiled, on a layer of next to nothing."""
    tiny = write(Layer(kind, 2 if kind == "boundaries" else 100), folder)
    return {
        tool: min(each.seconds for _ in range(3) for each in deliver(tool, tiny, fresh=False))
        for tool in tools
    }


def compare(layer: Layer, folder: Path, repeat: int, geopandas: bool) -> None:
    plan = [(tool, fresh) for fresh in (False, True) for tool in ("ours", "DuckDB")] * repeat
    plan += [("GeoPandas", False)] * geopandas
    start_up = start_up_of({tool for tool, _ in plan}, layer.kind, folder)

    files = write(layer, folder)
    runs = [(way, deliver(way[0], files, way[1])) for way in plan]
    for number, delivery in enumerate(DELIVERIES):
        if any(timed[number].counts != runs[0][1][number].counts for _, timed in runs):
            found = {tool: timed[number].counts for (tool, _), timed in runs}
            raise SystemExit(f"The tools disagree about {layer.kind}, {delivery}: {found}")
        best = {way: min(t[number].seconds for w, t in runs if w == way) for way in plan}
        for tool, seconds in start_up.items():
            best[tool, False] -= seconds
        cells = []
        for fresh in (False, True):
            ours, theirs = best["ours", fresh], best["DuckDB", fresh]
            cells += [f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}×"]
        cells.insert(3, "".join(f"{each:g}×" for each in TARGETS[layer.kind][number : number + 1]))
        last = f"{best['GeoPandas', False]:.1f} s" if geopandas else ""
        print_row(f"{layer.features:,} {layer.kind}", delivery, *cells, last)
    print(f"Start-up left after the imports: {start_up}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=1_000_000, help="boundaries get 1 in 50")
    parser.add_argument("--layers", nargs="+", choices=list(VERTICES), default=list(VERTICES))
    parser.add_argument("--repeat", type=int, default=3, help="the best time is kept")
    parser.add_argument("--no-geopandas", action="store_true")
    options = parser.parse_args()
    warm, cold = ["Ours", "DuckDB", "Ratio", "Target"], ["Ours with start-up", "DuckDB", "Ratio"]
    print_heading("Layer", "Delivery", *warm, *cold, "GeoPandas")
    for kind in options.layers:
        layer = Layer(kind, options.features // (50 if kind == "boundaries" else 1), invalid=1e-4)
        with tempfile.TemporaryDirectory() as folder:
            compare(layer, Path(folder), options.repeat, not options.no_geopandas)


if __name__ == "__main__":
    main()
