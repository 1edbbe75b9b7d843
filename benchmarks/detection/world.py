"""The ordinary life of a layer: a seeded series of deliveries with nothing wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import count

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from benchmarks.detection.kinds import DEGREES, Kind

Floats = NDArray[np.float64]

MONDAY = datetime(2024, 1, 1, 6, tzinfo=timezone.utc)
USES = ["housing", "farmland", "forest", "industry", "water"]
WORDS = np.array(["Old", "Mill", "Church", "Harbour", "Upper", "Meadow", "Station", "Elm", "Quay"])
VERTICES = 16


@dataclass(frozen=True)
class Issue:
    frame: gpd.GeoDataFrame
    published: datetime
    retired: list[str] | None


def in_units(kind: Kind, metres: Floats, y: Floats | float) -> Floats:
    """Steps east and north on the ground, as steps in the layer's coordinates."""
    if kind.crs != DEGREES:
        return metres
    east = metres[..., 0] / np.cos(np.radians(y))
    return np.stack([east, metres[..., 1]], axis=-1) / 111_320


class World:
    def __init__(self, kind: Kind, rng: np.random.Generator) -> None:
        self.kind, self.rng, self._next_id = kind, rng, 0
        self._towns = rng.normal(0, kind.radius / 2.5, (12, 2))
        self._weights = rng.dirichlet(np.full(12, 2.0))

    def issues(self) -> Iterator[Issue]:
        kind, rng = self.kind, self.rng
        layer, retired = self.rows(kind.features), []
        weekday, phase = int(rng.integers(7)), rng.uniform(0, 2 * np.pi)
        for number in count():
            published = MONDAY + timedelta(days=weekday + number * (1 if kind.feed else 7))
            if kind.feed:
                layer = self._slice(published)
            elif number and rng.random() >= kind.idle:
                swell = kind.season * 2 * np.pi / 52 * np.cos(phase + 2 * np.pi * number / 52)
                layer, retired = self._week(layer, swell)
            yield Issue(
                self._export(layer, published), published, retired if kind.retirements else None
            )

    def rows(self, rows: int, bare: float = 0, weights: Floats | None = None) -> gpd.GeoDataFrame:
        """New features, clustered in towns."""
        rng, kind = self.rng, self.kind
        towns = rng.choice(self._towns, rows, p=self._weights if weights is None else weights)
        metres = towns + rng.normal(0, kind.radius / 6, (rows, 2))
        centres = kind.centre + in_units(kind, metres, kind.centre[1])
        if kind.crs == DEGREES:
            centres[:, 0] = (centres[:, 0] + 180) % 360 - 180
        numbers = np.arange(self._next_id, self._next_id + rows)
        self._next_id += rows

        def filled(rate: float) -> NDArray[np.bool_]:
            return rng.random(rows) < rate * (1 - bare)

        names = pd.Series(rng.choice(WORDS, rows)).str.cat(rng.choice(WORDS, rows), sep=" ")
        fields = {
            "id": "F" + pd.Series(numbers).astype(str),
            "name": (names + " " + rng.integers(1, 999, rows).astype(str)).where(filled(0.97)),
            "use": rng.choice(USES, rows, p=[0.4, 0.25, 0.15, 0.1, 0.1]),
            "height": pd.Series(rng.lognormal(2, 0.5, rows).round(1)).where(filled(0.9)),
            "floors": rng.poisson(2, rows) + 1,
            "note": pd.Series(rng.choice(WORDS, rows)).where(filled(0.3)),
        }
        return gpd.GeoDataFrame(fields, geometry=self._shapes(centres), crs=kind.crs)

    def _shapes(self, centres: Floats) -> NDArray[np.object_]:
        kind, rng, rows = self.kind, self.rng, len(centres)
        if kind.shape == "point":
            return shapely.points(centres)
        turn = np.linspace(0, 2 * np.pi if kind.shape == "polygon" else 2, VERTICES, endpoint=False)
        turn = turn + rng.uniform(0, 2 * np.pi, (rows, 1))
        reach = kind.size * rng.lognormal(0, 0.3, (rows, 1)) * rng.uniform(0.8, 1, turn.shape)
        metres = np.stack([reach * np.cos(turn), reach * np.sin(turn)], axis=-1)
        points = centres[:, None] + in_units(kind, metres, centres[:, 1:])
        return (shapely.polygons if kind.shape == "polygon" else shapely.linestrings)(points)

    def _week(self, layer: gpd.GeoDataFrame, swell: float) -> tuple[gpd.GeoDataFrame, list[str]]:
        kind, rng = self.kind, self.rng

        def some(rate: float) -> NDArray[np.bool_]:
            return rng.random(len(layer)) < rate * rng.lognormal(-(kind.bursts**2) / 2, kind.bursts)

        layer, edited, nudged = layer.copy(), some(kind.edits), some(kind.edits / 3)
        for name, values in self.rows(int(edited.sum()))[["use", "height"]].items():
            layer.loc[edited, name] = values.to_numpy()
        # Without ids, a resurveyed feature is one that went and another that came.
        steps = rng.normal(0, 3, (int(nudged.sum()), 2))
        layer.loc[nudged, "geometry"] = moved(kind, layer.geometry[nudged].to_numpy(), steps)
        gone = some(kind.drops + max(0, -swell))
        new = self.rows(int(some(kind.adds + max(0, swell)).sum()), kind.bare)
        retired = layer["id"][gone & (rng.random(len(layer)) < 0.9)]
        parts = [part for part in (layer[~gone], new) if len(part)]
        return pd.concat(parts, ignore_index=True), list(retired)

    def _slice(self, day: datetime) -> gpd.GeoDataFrame:
        kind, rng = self.kind, self.rng
        rows = kind.features * rng.lognormal(0, kind.swing)
        rows *= kind.weekend if day.weekday() >= 5 else 1
        layer = self.rows(round(rows), weights=rng.dirichlet(300 * self._weights + 0.1))
        layer["seen_at"] = day - pd.to_timedelta(rng.integers(0, 86_400, len(layer)), "s")
        layer["sequence"] = layer["id"].str[1:].astype(int)
        for shape in (shapely.Point(0, 0), None):
            layer.loc[rng.random(len(layer)) < kind.lost_fixes, "geometry"] = shape
        return layer

    def _export(self, layer: gpd.GeoDataFrame, published: datetime) -> gpd.GeoDataFrame:
        """The same features, as some tool or other would write them."""
        kind, rng = self.kind, self.rng
        frame = layer.sample(frac=1, random_state=rng).reset_index(drop=True)
        shapes = frame.geometry.to_numpy()
        if rng.random() < kind.rounds:
            digits = 6 if kind.crs == DEGREES else 1
            shapes = shapely.transform(shapes, lambda points: points.round(digits))
        if kind.shape == "polygon" and rng.random() < 0.2:
            shapes = shapely.multipolygons(shapely.reverse(shapes)[:, None])
        frame["geometry"] = gpd.array.from_shapely(shapes, kind.crs)
        if rng.random() < 0.2:
            frame = frame.astype({"floors": float})[frame.columns[::-1]]
        if kind.stamped:
            frame["exported_at"] = published
        if kind.numbered:
            frame["objectid"] = np.arange(len(frame)) + 1
        return frame if kind.ids else frame.drop(columns="id")


def moved(kind: Kind, shapes: NDArray[np.object_], metres: Floats) -> NDArray[np.object_]:
    """Each shape by its own step."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    steps = in_units(kind, metres[owners], points[:, 1])
    return shapely.set_coordinates(shapes.copy(), points + steps)
