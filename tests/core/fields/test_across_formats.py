"""The same fields, as GDAL writes and reads them in each format."""

from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely

from ge_spatial.core.fields import FieldScan, identify
from ge_spatial.core.settings import ScanSettings
from ge_spatial.sources.tables import read_delimited

TABLE = pa.table(
    {
        "id": [7, 2**53 + 1, 9],
        "code": ["007", "7", None],
        "name": ["Café", "Москва", ""],
        "height": [1 / 3, None, 123456.789],
        "single": pa.array([0.1, 2.7, np.nan], pa.float32()),
        "open": [True, False, None],
        "day": [date(1890, 1, 31), None, date(2024, 2, 29)],
        "seen": pa.array([datetime(2024, 1, 31, 8, 5, 1), None, None], pa.timestamp("ms")),
        "tags": ['["a", "b"]', '{"k": 1.50}', None],
    }
)


def measure(table):
    batch = table.select(TABLE.column_names).combine_chunks().to_batches()[0]
    measured = FieldScan(batch.schema, ScanSettings(), None).measure(batch, None)
    profiles = measured.tally.summary()
    if profiles["open"].type == "number":  # a format with no booleans holds 0 and 1
        profiles["open"] = profiles["open"].model_copy(
            update={"type": "boolean", "quantiles": None}
        )
    return measured.values.tolist(), identify([batch["id"]])[1].tolist(), profiles


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("suffix", ["gpkg", "shp", "fgb", "geojson", "csv"])
def test_digests_keys_and_profiles_are_the_same(tmp_path, suffix):
    path = tmp_path / f"layer.{suffix}"
    layer = TABLE.append_column("shape", [[shapely.Point(0, 0).wkb] * 3])
    options = {"fgb": {"SPATIAL_INDEX": "NO"}, "csv": {"GEOMETRY": "AS_WKT"}}.get(suffix, {})
    pyogrio.write_arrow(
        layer, path, geometry_name="shape", geometry_type="Point", crs="EPSG:4326", **options
    )
    if suffix == "csv":
        read = pa.Table.from_batches(read_delimited(path).batches())
    else:
        read = pyogrio.read_arrow(path)[1]
    assert measure(read) == measure(TABLE)
