"""An invented town's layers, week by week, with the faults that real deliveries have."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

CRS = "EPSG:25832"
_ORIGIN = np.array([540_000.0, 5_880_000.0])


@dataclass(frozen=True)
class Week:
    frame: gpd.GeoDataFrame
    retired: list[str] = field(default_factory=list)


def parcels() -> Iterator[Week]:
    """Six ordinary weeks; then swapped axes, a good week, an emptying field and a short file."""
    random = np.random.default_rng(7)
    land = _land(random)
    live, spare = land.iloc[:2000], land.iloc[2000:]
    for week in range(1, 11):
        retired = live.sample(4 * (week > 1), random_state=week)
        live = pd.concat([live.drop(retired.index), spare.iloc[6 * week : 6 * week + 6]])
        sold = live.sample(15, random_state=100 + week).index
        live.loc[sold, "owner_ref"] = [f"O-{n}" for n in random.integers(1000, 9999, len(sold))]
        if week == 9:
            west = live.centroid.x < live.centroid.x.quantile(0.14)
            live.loc[west, "owner_ref"] = None
        frame = live.copy()
        if week == 7:
            frame.geometry = shapely.transform(frame.geometry.array, lambda xy: xy[:, ::-1])
        if week == 10:
            frame = frame[frame.centroid.y < frame.centroid.y.quantile(0.8)].copy()
            crossed = frame.sample(3, random_state=1).index
            frame.loc[crossed, "geometry"] = list(map(_crossed, frame.geometry[crossed]))
        yield Week(frame, list(retired["parcel_id"]))


def hydrants() -> Iterator[Week]:
    """A layer to which nothing happens."""
    random = np.random.default_rng(11)
    places = shapely.points(random.normal(0, 450, (330, 2)) + _ORIGIN)
    fields = {
        "hydrant_id": [f"H-{number:03}" for number in range(len(places))],
        "litres_a_minute": random.integers(800, 1600, len(places)),
    }
    frame = gpd.GeoDataFrame(fields, geometry=places, crs=CRS)
    return (Week(frame.iloc[: 310 + 2 * week]) for week in range(6))


def _land(random: np.random.Generator) -> gpd.GeoDataFrame:
    """Parcels from the middle of the town outwards, on both banks of a river."""
    seeds = random.normal(0, 520, (3600, 2)) * [1.3, 1]
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds), ordered=True))
    on_land = np.abs(seeds[:, 1] - 160 * np.sin(seeds[:, 0] / 330)) > 55
    order = np.argsort(np.hypot(seeds[:, 0] / 1.3, seeds[:, 1]))
    cells = cells[order[on_land[order]][:2100]]
    fields = {
        "parcel_id": [f"P-{number:04}" for number in range(1, len(cells) + 1)],
        "land_use": random.choice(["housing", "garden", "trade"], len(cells), p=[0.7, 0.2, 0.1]),
        "owner_ref": [f"O-{number}" for number in random.integers(1000, 9999, len(cells))],
        "height_m": np.where(
            random.random(len(cells)) < 0.98, random.gamma(9, 1, len(cells)).round(1), np.nan
        ),
    }
    shapes = shapely.transform(cells, lambda xy: (xy + _ORIGIN).round(3))
    return gpd.GeoDataFrame(fields, geometry=shapes, crs=CRS)


def _crossed(parcel: shapely.Polygon) -> shapely.Polygon:
    first, second, *rest = parcel.exterior.coords[:-1]
    return shapely.Polygon([second, first, *rest])
