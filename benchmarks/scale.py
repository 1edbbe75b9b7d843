"""Time and peak memory of `ge-spatial check`, as layers grow and as they take other forms."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.commands import check, print_heading, print_row
from benchmarks.layers import VERTICES, Layer

FORMS = {
    "integer id": {},
    "text id": {"ids": "text"},
    "composite id": {"ids": "composite"},
    "no id": {},
    "200 fields": {"fields": 200},
}


def measure(layer: Layer, form: str, changed: float) -> None:
    """Each command has a process of its own, so its time includes start-up."""
    ids = () if form == "no id" else layer.id_columns
    cells = []
    with tempfile.TemporaryDirectory() as folder:
        for share in (0.0, changed):
            path = layer.write(Path(folder, f"{share}.parquet"), share)
            timed = check(path, Path(folder), ids).in_new_process()
            if timed.counts["rows"] != layer.features or ("changed" in timed.counts) != bool(share):
                raise SystemExit(f"The check did not do the whole job: {timed.counts}")
            cells += [f"{timed.seconds:.1f} s", f"{timed.cpu_seconds:.1f} s"]
            cells.append(f"{timed.megabytes:,.0f} MB")
            path.unlink()
    print_row(f"{layer.features:,} {layer.kind}", form, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, nargs="+", default=[2000, 1_000_000, 10_000_000])
    parser.add_argument("--layer", choices=list(VERTICES), default="parcels")
    parser.add_argument("--forms", nargs="+", choices=list(FORMS), default=["integer id"])
    parser.add_argument("--changed", type=float, default=0.01, help="in the second delivery")
    options = parser.parse_args()
    second = f"{100 * options.changed:g}% changed"
    print_heading("Layer", "Form", "First", "CPU", "Memory", second, "CPU", "Memory")
    for features in options.features:
        for form in options.forms:
            measure(replace(Layer(options.layer, features), **FORMS[form]), form, options.changed)


if __name__ == "__main__":
    main()
