"""Layers with a past, on real GX checkpoints."""

import geopandas as gpd
import numpy as np
import shapely
from great_expectations.data_context.data_context.context_factory import project_manager

from tests.support import Layer, parcels


class History(Layer):
    def after(self, *frames, **options):
        """Deliver these, none of which may raise anything."""
        for frame in frames:
            assert self.deliver(frame, **options).findings == []
        return self

    def would(self, frame, **options):
        """The run that this delivery would get, leaving the history as it is."""
        project_manager.set_project(self.context)
        return self.deliver(frame, read_only=True, **options)


def week(number, count=1000):
    """Parcels of which five others get a new owner each week."""
    frame = parcels(count)
    frame["use"] = np.array(["housing", "farmland", "forest"])[frame.index % 3]
    frame.loc[: 5 * number - 1, "owner"] = "owner 0"
    return frame


def weeks(count=1000, deliveries=5):
    return [week(number, count) for number in range(deliveries)]


def pings(count, seed, centre=(10, 53.5), spread=0.05):
    """A slice of a feed."""
    rng = np.random.default_rng(seed)
    shapes = shapely.points(rng.normal(centre, spread, (count, 2)))
    return gpd.GeoDataFrame({"speed": rng.uniform(0, 50, count)}, geometry=shapes, crs=4326)


def reshaped(frame, rows, change):
    frame = frame.copy()
    frame.loc[rows, "geometry"] = change(frame.geometry[rows])
    return frame


def told(run):
    """Each finding's code, level and count."""
    return [(finding.code, finding.level, finding.count) for finding in run.findings]
