"""What can go wrong with a delivery, and what a steward should then be told."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from benchmarks.detection.kinds import DEGREES, UTM, Kind
from benchmarks.detection.world import World, moved

Frame = gpd.GeoDataFrame
FEWEST = 8
"""A fault that is given as a share touches at least this many features."""


@dataclass
class Scene:
    frame: Frame
    """A copy of the clean delivery, to spoil."""
    strength: float
    world: World
    rng: np.random.Generator
    last_good: Frame
    age: int
    """1 in the first delivery that has the fault."""

    def count(self, share: float | None = None) -> int:
        return max(FEWEST, round((share or self.strength) * len(self.frame)))

    def some(self, count: int | None = None) -> NDArray[np.bool_]:
        return self.rng.permutation(len(self.frame)) < (count or self.count())

    def reshaped(self, rows: NDArray[np.bool_], change: Callable[..., object]) -> Frame:
        shapes = self.frame.geometry.to_numpy().copy()
        shapes[rows] = change(shapes[rows])
        return self.frame.set_geometry(gpd.array.from_shapely(shapes, self.frame.crs))


@dataclass(frozen=True)
class Fault:
    name: str
    spoil: Callable[[Scene], Frame]
    diagnoses: tuple[str, ...]
    strengths: tuple[float, ...]
    suits: Callable[[Kind], bool]
    patience: int
    """How many deliveries it may take to be caught."""


FAULTS: list[Fault] = []


def fault(
    diagnoses: str,
    *strengths: float,
    suits: Callable[[Kind], bool] = lambda _: True,
    patience: int = 1,
) -> Callable[[Callable[[Scene], Frame]], None]:
    def register(spoil: Callable[[Scene], Frame]) -> None:
        name = spoil.__name__.replace("_", " ")
        FAULTS.append(
            Fault(name, spoil, tuple(diagnoses.split()), strengths or (1,), suits, patience)
        )

    return register


def matched(kind: Kind) -> bool:
    return not kind.feed


def named(kind: Kind) -> bool:
    return kind.ids and not kind.feed


def drawn(kind: Kind) -> bool:
    return kind.shape != "point"


@fault("mass_withdrawal", 0.07, 0.3, 0.8, suits=matched)
def cut_short(scene: Scene) -> Frame:
    return scene.frame.iloc[scene.count() :]


@fault("rows_missing", 0.4, 0.6, 0.9, suits=lambda kind: kind.feed)
def slice_cut_short(scene: Scene) -> Frame:
    return scene.frame.iloc[scene.count() :]


@fault("mass_withdrawal geometry_missing")
def emptied(scene: Scene) -> Frame:
    return scene.frame.iloc[:0]


@fault("mass_withdrawal", 0.15, 0.5, suits=matched)
def region_left_out(scene: Scene) -> Frame:
    return scene.frame.iloc[np.argsort(scene.frame.bounds["miny"])[scene.count() :]]


@fault("unexplained_drops mass_withdrawal", 0.025, 0.04, suits=matched)
def a_few_dropped(scene: Scene) -> Frame:
    return scene.frame[~scene.some()]


@fault("shrinking unexplained_drops mass_withdrawal", 0.015, 0.03, suits=matched, patience=12)
def rows_leaking(scene: Scene) -> Frame:
    """The same features stay lost, and each delivery loses more."""
    frame = scene.frame
    lots = pd.util.hash_pandas_object(frame[["name", "floors", "note"]], index=False) / 2.0**64
    growth = scene.world.kind.adds * scene.age
    return frame[lots >= 1 - (1 - scene.strength) ** scene.age / (1 + growth)]


@fault("duplicate_load", 0.1, 1)
def loaded_twice(scene: Scene) -> Frame:
    return pd.concat([scene.frame, scene.frame.iloc[: scene.count()]], ignore_index=True)


@fault("rows_gained centre_moved", 0.2, 0.6, suits=matched)
def filter_left_off(scene: Scene) -> Frame:
    more = scene.world.rows(scene.count())
    more["id"] = "X" + more["id"]
    others = {name: scene.frame[name].iloc[0] for name in scene.frame if name not in more}
    return pd.concat([scene.frame, more.assign(**others)[scene.frame.columns]], ignore_index=True)


@fault("axes_swapped", 0.3, 1)
def axes_swapped(scene: Scene) -> Frame:
    return scene.reshaped(scene.some(), lambda s: shapely.transform(s, lambda p: p[:, ::-1]))


@fault("wrong_crs")
def reprojected(scene: Scene) -> Frame:
    return scene.frame.to_crs("EPSG:3857")


@fault("wrong_crs")
def reprojected_under_the_old_label(scene: Scene) -> Frame:
    crs = scene.world.kind.crs
    other = scene.frame.to_crs(DEGREES if crs == UTM else "EPSG:3857")
    return other.set_crs(crs, allow_override=True)


def _shifted(scene: Scene, rows: NDArray[np.bool_], metres: NDArray[np.float64]) -> Frame:
    steps = np.broadcast_to(metres, (int(rows.sum()), 2))
    return scene.reshaped(rows, lambda shapes: moved(scene.world.kind, shapes, steps))


@fault("features_shifted", 2, 150, 20_000, suits=matched)
def shifted_by_metres(scene: Scene) -> Frame:
    return _shifted(scene, scene.some(len(scene.frame)), scene.strength * np.array([0.8, 0.6]))


@fault("centre_moved", 10_000, 100_000, suits=lambda kind: kind.feed)
def slice_from_elsewhere(scene: Scene) -> Frame:
    return _shifted(scene, scene.some(len(scene.frame)), scene.strength * np.array([0.8, 0.6]))


@fault("features_moved", 0.15, 0.4, suits=named)
def geocoded_anew(scene: Scene) -> Frame:
    rows = scene.some()
    return _shifted(scene, rows, scene.rng.normal(0, 30, (int(rows.sum()), 2)))


@fault("stray_features", 1, 2, suits=lambda kind: not kind.lost_fixes)
def features_at_zero(scene: Scene) -> Frame:
    return scene.reshaped(scene.some(int(scene.strength)), lambda _: shapely.Point(0, 0))


@fault("ids_renumbered", 0.2, 1, suits=named)
def new_ids(scene: Scene) -> Frame:
    return scene.frame.assign(id=scene.frame["id"].mask(scene.some(), "N" + scene.frame["id"]))


@fault("ids_renumbered", suits=named)
def ids_dealt_out_again(scene: Scene) -> Frame:
    return scene.frame.assign(id=np.roll(scene.frame["id"], 1))


@fault("duplicate_ids", 1, 2, suits=lambda kind: kind.ids)
def features_with_no_id(scene: Scene) -> Frame:
    return scene.frame.assign(id=scene.frame["id"].mask(scene.some(int(scene.strength))))


@fault("field_removed", suits=lambda kind: kind.ids)
def id_column_lost(scene: Scene) -> Frame:
    return scene.frame.drop(columns="id")


@fault("invalid_geometry", 1, 2, suits=lambda kind: kind.shape == "polygon")
def bow_ties(scene: Scene) -> Frame:
    def crossed(shapes: NDArray[np.object_]) -> object:
        return shapely.polygons(shapely.bounds(shapes)[:, [[0, 1], [2, 3], [2, 1], [0, 3]]])

    return scene.reshaped(scene.some(int(scene.strength)), crossed)


@fault("geometry_missing", 0.04, 0.3)
def geometry_lost(scene: Scene) -> Frame:
    return scene.reshaped(scene.some(), lambda _: None)


@fault("less_detail", 0.3, 0.6, suits=drawn)
def simplified(scene: Scene) -> Frame:
    def simple(shapes: NDArray[np.object_]) -> object:
        return shapely.simplify(shapes, scene.strength * shapely.minimum_bounding_radius(shapes))

    return scene.reshaped(scene.some(len(scene.frame)), simple)


@fault("more_detail", 3, 8, suits=drawn)
def densified(scene: Scene) -> Frame:
    def dense(shapes: NDArray[np.object_]) -> object:
        edge = shapely.length(shapes) / shapely.get_num_coordinates(shapes)
        return shapely.segmentize(shapes, edge / scene.strength)

    return scene.reshaped(scene.some(len(scene.frame)), dense)


@fault("field_removed")
def field_lost(scene: Scene) -> Frame:
    return scene.frame.drop(columns="height")


@fault("field_removed")
def field_renamed(scene: Scene) -> Frame:
    return scene.frame.rename(columns={"use": "land_use"})


@fault("field_added")
def field_added(scene: Scene) -> Frame:
    return scene.frame.assign(internal=scene.rng.random(len(scene.frame)))


@fault("field_retyped")
def numbers_as_text(scene: Scene) -> Frame:
    return scene.frame.assign(height=scene.frame["height"].map("{} m".format, na_action="ignore"))


@fault("field_narrowed", 10, 14)
def text_cut_off(scene: Scene) -> Frame:
    return scene.frame.assign(name=scene.frame["name"].str[: int(scene.strength)])


@fault("fill_rate_fell", 0.08, 0.3, 1)
def values_lost(scene: Scene) -> Frame:
    return scene.frame.assign(name=scene.frame["name"].mask(scene.some()))


@fault("fill_rate_fell", 0.015, patience=12)
def values_leaking(scene: Scene) -> Frame:
    names = scene.frame["name"]
    lots = pd.util.hash_pandas_object(names, index=False) / 2.0**64
    return scene.frame.assign(name=names.mask(lots < scene.strength * scene.age))


@fault("codes_added", 0.01, 1, suits=lambda kind: kind.features >= 120)
def codes_respelt(scene: Scene) -> Frame:
    use = scene.frame["use"]
    return scene.frame.assign(use=use.mask(scene.some(), use.str.upper()))


@fault("values_shifted", 3.28, 100)
def another_unit(scene: Scene) -> Frame:
    return scene.frame.assign(height=scene.frame["height"] * scene.strength)


@fault("values_shifted", 0.001)
def new_sentinel(scene: Scene) -> Frame:
    return scene.frame.assign(height=scene.frame["height"].mask(scene.some(), -9999))


@fault("bulk_change", 0.6, 1, suits=lambda kind: not kind.feed and kind.features >= 120)
def column_out_of_step(scene: Scene) -> Frame:
    rows = scene.some()
    scene.frame.loc[rows, "name"] = np.roll(scene.frame["name"][rows], 1)
    return scene.frame


@fault("source_stale", patience=8)
def source_frozen(scene: Scene) -> Frame:
    stamps = {name: scene.frame[name].iloc[0] for name in ["exported_at"] if name in scene.frame}
    return scene.last_good.assign(**stamps)
