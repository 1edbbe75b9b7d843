"""One layer in every format, written by GeoPandas, and ways to read one back."""

import gzip
import shutil
import zipfile

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.sources import open_source

FORMATS = (
    *("gpkg", "shp", "zip", "geojson", "geojsonl", "geojson.gz", "fgb", "gdb", "gml", "kml", "kmz"),
    *("parquet", "native.parquet", "typed.parquet", "parts", "csv"),
)
DRIVERS = {"geojsonl": "GeoJSONSeq", "gdb": "OpenFileGDB", "kml": "LIBKML", "kmz": "LIBKML"}


def layer(shapes, crs="EPSG:4326", **fields):
    return gpd.GeoDataFrame(fields, geometry=shapely.from_wkt(shapes), crs=crs)


def write(frame, folder, kind, name="plots", **options):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}.{kind}"
    if kind == "zip":
        write(frame, folder / "packed", "shp", name)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in (folder / "packed").iterdir():
                archive.write(file, f"export/{file.name}")
                archive.writestr(f"__MACOSX/export/._{file.name}", "resource fork")
        shutil.rmtree(folder / "packed")
    elif kind == "geojson.gz":
        path.write_bytes(gzip.compress(frame.to_json().encode()))
    elif kind == "parquet":
        frame.to_parquet(path, **{"write_covering_bbox": True, **options})
    elif kind == "native.parquet":
        frame.to_parquet(path, geometry_encoding="geoarrow", schema_version="1.1.0")
    elif kind == "typed.parquet":
        table = pa.Table.from_pandas(pd.DataFrame(frame.to_wkb(flavor="iso")), preserve_index=False)
        shapes = pa.ExtensionArray.from_storage(_Wkb(), table["geometry"].combine_chunks())
        table = table.drop_columns("geometry").append_column("geometry", shapes)
        pq.write_table(table, path, store_schema=False)
    elif kind == "parts":
        path.mkdir()
        frame[::2].to_parquet(path / "part-0.parquet")
        frame[1::2][frame.columns[::-1]].to_parquet(path / "part-1.parquet")
        (path / "_SUCCESS").touch()
    elif kind == "csv":
        frame.to_wkt(rounding_precision=-1).to_csv(path)
    else:
        if kind == "geojsonl":
            options["COORDINATE_PRECISION"] = 15
        if kind == "gdb":
            options["promote_to_multi"] = True
        frame.to_file(path, layer=options.pop("layer", name), driver=DRIVERS.get(kind), **options)
    return path


class _Wkb(pa.ExtensionType):
    """Arrow writes this as Parquet's GEOMETRY type."""

    def __init__(self):
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return b'{"crs": "OGC:CRS84"}'

    @classmethod
    def __arrow_ext_deserialize__(cls, *_):
        return cls()


def read(location, **options):
    source = open_source(location, **options)
    return pa.Table.from_batches(source.batches(), source.schema)


def shapes_in(location, **options):
    source = open_source(location, **options)
    wkb = [value for batch in source.batches() for value in batch[source.geometry].to_pylist()]
    return list(shapely.to_wkt(shapely.from_wkb(wkb), rounding_precision=-1))


def profile_of(location, **options):
    return scan(open_source(location, **options), ScanSettings()).profile
