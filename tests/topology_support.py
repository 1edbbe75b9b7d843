"""Coverages and networks to plant faults in, and a quick way to judge one."""

from dataclasses import dataclass
from functools import cache

import geopandas as gpd
import great_expectations as gx
import numpy as np
import shapely

from ge_spatial.plugin.results import attached, exception_of

UTM = "EPSG:25832"
ORIGIN = np.array([500_000.0, 5_900_000.0])
"""On the central meridian, where a metre of UTM is 1 / 0.9996 m on the ground."""


def cells(side, noise=0.0, seed=0):
    """A coverage of side × side uneven quadrilaterals of about 20 m, row by row."""
    random = np.random.default_rng(seed)
    grid = np.stack(np.meshgrid(np.arange(side + 1), np.arange(side + 1)), axis=-1) * 20.0
    grid += random.uniform(-4, 4, grid.shape)
    rings = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)
    return shapely.polygons((rings + random.normal(0, noise, rings.shape)).reshape(-1, 4, 2))


def squares(side, size=10.0):
    x, y = (axis.ravel() * size for axis in np.meshgrid(np.arange(side), np.arange(side)))
    return shapely.box(x, y, x + size, y + size)


def frame(shapes, crs=None, **fields):
    """Shapes or WKT, with ids from 0. With no CRS given, they are metres from ORIGIN."""
    shapes = np.array([shapely.from_wkt(s) if isinstance(s, str) else s for s in shapes], object)
    if crs is None:
        shapes = shapely.transform(shapes, lambda points: points + ORIGIN)
    return gpd.GeoDataFrame({"id": range(len(shapes)), **fields}, geometry=shapes, crs=crs or UTM)


@dataclass
class Judged:
    success: bool
    count: int
    observed: float
    codes: list
    message: str
    facts: dict
    gauges: dict
    table: dict

    @property
    def rows(self):
        return self.table.get("row", [])

    @property
    def shapes(self):
        return shapely.from_wkb(self.table["wkb"])


@cache
def _definition():
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("layers").add_dataframe_asset("layer")
    return context, asset.add_batch_definition_whole_dataframe("all")


def _validate(expectation, layer):
    context, definition = _definition()
    gx.data_context.data_context.context_factory.set_context(context)
    return definition.get_batch({"dataframe": layer}).validate(expectation)


def judge(expectation, layer):
    """In a project without `install`."""
    result = _validate(expectation, layer)
    assert exception_of(result) is None, result.exception_info["exception_traceback"]
    _, own = attached(result)
    alerts = [alert for alert, _ in own.findings]
    return Judged(
        result.success,
        result.result["unexpected_count"],
        result.result["observed_value"],
        [alert.code.name for alert in alerts],
        " ".join(alert.message for alert in alerts),
        own.check.facts,
        {gauge.label: gauge.value for gauge in own.check.gauges},
        alerts[0].features.table.to_pydict() if alerts and alerts[0].features else {},
    )


def refusal(expectation, layer):
    """Why it could not run. It must be a message of ours, with no traceback."""
    result = _validate(expectation, layer)
    assert not result.success
    assert result.result["observed_value"].startswith("could not run")
    return exception_of(result)
