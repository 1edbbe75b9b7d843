"""A weekly delivery in each file format, beside the time that its reader alone takes.

    python -m benchmarks.sources FOLDER [--features N] [FORMAT ...]

The files are written to FOLDER once and kept. Times are the best of --repeats, start-up aside.
"""

from __future__ import annotations

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyproj import CRS

from benchmarks.layers import LAYER_CRS, Layer
from ge_spatial.core.matching import match
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.sources import open_source

DRIVERS = {
    "gpkg": ("GPKG", {"SPATIAL_INDEX": "NO"}),
    "shp": ("ESRI Shapefile", {}),
    "fgb": ("FlatGeobuf", {"SPATIAL_INDEX": "NO"}),
    "gdb": ("OpenFileGDB", {"TARGET_ARCGIS_VERSION": "ARCGIS_PRO_3_2_OR_LATER"}),
    "geojson": ("GeoJSON", {"COORDINATE_PRECISION": "3"}),
    "gml": ("GML", {}),
}
FORMATS = ("parquet", "native.parquet", *DRIVERS, "csv")
CHANGED = 0.01


def write(layer: Layer, path: Path, kind: str, changed: float) -> None:
    schema = next(layer.batches()).schema
    rows = pa.RecordBatchReader.from_batches(schema, layer.batches(changed))
    if kind == "parquet":
        layer.write(path, changed)
    elif kind in DRIVERS:
        driver, options = DRIVERS[kind]
        shape = {"geometry_name": "geometry", "geometry_type": "Polygon", "crs": LAYER_CRS}
        pyogrio.write_arrow(rows, path, driver=driver, layer_options=options, **shape)
    else:
        table = rows.read_all()
        shapes, table = shapely.from_wkb(table["geometry"]), table.drop_columns("geometry")
        if kind == "csv":
            pyarrow.csv.write_csv(table.append_column("wkt", [shapely.to_wkt(shapes, 3)]), path)
            return
        _, points, offsets = shapely.to_ragged_array(shapes)
        native = pa.StructArray.from_arrays(list(points.T), ["x", "y"])
        for level in offsets:
            native = pa.ListArray.from_arrays(level, native)
        column = {"encoding": "polygon", "crs": CRS(LAYER_CRS).to_json_dict()}
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        table = table.append_column("geometry", native)
        pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path, 100_000)


def bare_read(path: Path) -> int:
    """Into Arrow, by pyarrow for Parquet and by GDAL for the rest, and then thrown away."""
    if path.suffix == ".parquet":
        return sum(map(len, pq.ParquetFile(path).iter_batches()))
    with pyogrio.open_arrow(path, use_pyarrow=True) as (_, reader):
        return sum(map(len, reader))


def best(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("formats", nargs="*", default=FORMATS, help=", ".join(FORMATS))
    parser.add_argument("--features", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore", RuntimeWarning)

    folder, layer = options.folder / str(options.features), Layer("parcels", options.features)
    folder.mkdir(parents=True, exist_ok=True)
    settings = ScanSettings(id_columns=layer.id_columns, crs=LAYER_CRS)
    print("| Format | Bare read | Our read | Read, scan and match | Ratio | Changed |")
    print("| --- | --: | --: | --: | --: | --: |")
    for kind in options.formats:
        last_week, today = folder / f"last-week.{kind}", folder / f"today.{kind}"
        for path, changed in ((last_week, 0.0), (today, CHANGED)):
            if not path.exists():
                write(layer, path, kind, changed)
        print(f"| {kind} | {measure(last_week, today, settings, options.repeats)} |", flush=True)


def measure(last_week: Path, today: Path, settings: ScanSettings, repeats: int) -> str:
    """Both deliveries are in one format, since each has its own winding and rounding."""
    reference, changed = scan(open_source(last_week), settings).snapshot, []

    def weekly() -> None:
        measured = scan(open_source(today, wanted=settings.id_columns), settings, reference)
        changed.append(match(reference, measured.snapshot).counts.changed)

    bare = best(lambda: bare_read(today), repeats)
    ours = best(lambda: sum(map(len, open_source(today).batches())), repeats)
    whole = best(weekly, repeats)
    return f"{bare:.2f} s | {ours:.2f} s | {whole:.2f} s | {whole / bare:.1f} | {changed[-1]:,}"


if __name__ == "__main__":
    main()
