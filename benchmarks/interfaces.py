"""A weekly delivery through each interface, in a process that has done the same on a tiny one."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import geopandas as gpd
import great_expectations as gx

import ge_spatial as gs
from benchmarks.commands import print_heading, print_row
from benchmarks.layers import Layer
from benchmarks.sources import CHANGED, best


def jobs(layer: Layer, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    old, new = layer.write(folder / "old.parquet"), layer.write(folder / "new.parquet", CHANGED)

    def checking(name: str, **options: object) -> Callable[[], object]:
        same = {"name": name, "id": "id", "project": folder, "new_history": True, "no_docs": True}
        gs.check(old, **same)
        return lambda: gs.check(new, **same | options)

    yield "`check`", checking("plain")
    yield "with Data Docs", checking("docs", no_docs=False)
    split = {"clean": folder / "clean.parquet", "quarantine": folder / "held.parquet"}
    yield "with the quarantine, to GeoParquet", checking("split", **split)
    yield "`diff`", lambda: gs.diff(old, new, id="id")

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    gs.install(context)
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("layer")
    validation = gx.ValidationDefinition(
        name="layer",
        data=asset.add_batch_definition_whole_dataframe("all"),
        suite=context.suites.add(gs.standard_suite(id_column="id")),
    )
    run = context.validation_definitions.add(validation).run
    run(batch_parameters={"dataframe": gpd.read_parquet(old)})
    frame = gpd.read_parquet(new)
    yield "A suite on a GeoDataFrame", lambda: run(batch_parameters={"dataframe": frame})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, nargs="+", default=[2000, 2_000_000])
    sizes, seconds = parser.parse_args().features, {}
    for features in (100, *sizes):
        with tempfile.TemporaryDirectory() as folder:
            for name, job in jobs(Layer("parcels", features, invalid=1e-4), Path(folder)):
                seconds.setdefault(name, []).append(best(job, 1))
    print_heading("Interface", *(f"{features:,} parcels" for features in sizes))
    for name, (_, *timed) in seconds.items():
        print_row(name, *(f"{each:.1f} s" for each in timed))


if __name__ == "__main__":
    main()
