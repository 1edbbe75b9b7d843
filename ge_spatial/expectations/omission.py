"""Features that an independent source says exist, and the layer lacks."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import CheckError
from ge_spatial.core.features import FEATURE, Features
from ge_spatial.core.fields import differ_in_zeros, identify
from ge_spatial.core.geometry import to_shapely
from ge_spatial.core.labels import Mask
from ge_spatial.core.names import as_names
from ge_spatial.core.omission import found_by_place, wilson_interval
from ge_spatial.core.record import Gauge
from ge_spatial.core.topology.arrays import Shapes, finite
from ge_spatial.core.topology.layer import Layer
from ge_spatial.core.topology.reprojection import reprojected
from ge_spatial.core.verdict import Code, Fact, Observation, Pending
from ge_spatial.core.wording import agree, counted, percent
from ge_spatial.expectations.commission import ExpectFeaturesToBeInExtent, as_shape
from ge_spatial.expectations.drops import OMISSION
from ge_spatial.plugin.expectation import Field, SpatialExpectation
from ge_spatial.plugin.other_layer import to_save
from ge_spatial.plugin.topology import NOTHING_TO_CHECK
from ge_spatial.plugin.variables import substitute
from ge_spatial.sources.others import Saved, name_of, read_other
from ge_spatial.sources.tables import read_ids

REGISTER_SHORTFALL = Code("register_shortfall", "warn", rank=290, measure=OMISSION)


@dataclass(frozen=True)
class Tally:
    expected: int
    missing: Features | int
    advice: str = "Ask the supplier about them, or see that the register is up to date."


class _OmissionExpectation(SpatialExpectation):
    max_rate: float = Field(default=0, ge=0, le=1)
    """The share of the register that may be missing."""

    uses_history = False
    kind: ClassVar[str]
    """What the layer is held against. An omission figure proves no more than that does."""

    @abstractmethod
    def tally(self, delivery: Delivery) -> Tally: ...

    def reference(self) -> str:
        return "the register"

    def area(self) -> str:
        return "the whole layer"

    def sentence(self) -> str:
        most = f"At most {percent(self.max_rate)}" if self.max_rate else "None"
        return f"{most} of the features of {self.reference()} may be missing."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        if delivery.options.sampled:
            yield Pending(REGISTER_SHORTFALL, "needs every feature, and this run is a sample")
            return
        if delivery.profile.shapes <= delivery.profile.invalid_geometries:
            yield NOTHING_TO_CHECK(
                f"The delivery has no valid geometry, so it could not be held against "
                f"{self.reference()}. See that it is the right layer."
            )
            return
        tally = self.tally(delivery)
        if not tally.expected:
            raise CheckError(
                f"There is no feature of {self.reference()} in {self.area()}, so nothing can be "
                "compared. See that it is the right file, and the right extent."
            )
        count = tally.missing if isinstance(tally.missing, int) else tally.missing.total
        rate, estimate = count / tally.expected, ""
        figure = {"reference kind": self.kind, "reference": self.reference(), "extent": self.area()}
        figures: dict[str, Any] = {"expected": tally.expected, "missing": count, "rate": rate}
        if self.kind == ExpectGroundTruthToBePresent.kind:
            low, high = figures["95% interval"] = list(wilson_interval(count, tally.expected))
            estimate = (
                f" The layer probably lacks {percent(low)} to {percent(high)} of what exists."
            )
        yield Gauge(
            label=f"Missing against the {self.kind}",
            value=rate,
            high=self.max_rate,
            unit="share",
            high_setting="max_rate",
        )
        yield Fact("omission", figure | figures | {"measure": OMISSION})
        if rate > self.max_rate + 1e-12:
            yield REGISTER_SHORTFALL(
                f"{count:,} of the {counted(tally.expected)} of {self.reference()} "
                f"({percent(rate)}) {agree(count, 'is', 'are')} missing.{estimate} {tally.advice}",
                tally.missing,
            )


class ExpectRegisterIdsToBePresent(_OmissionExpectation):
    """Expect every id on a register to be in the layer."""

    register_ids: str | list[Any]
    """A table with the id column, a file with one id a line, or the ids themselves."""

    kind = "register of ids"
    path_arguments = ("register_ids",)

    def reference(self) -> str:
        listed = self.register_ids
        return Path(listed).name if isinstance(listed, str) else "the register"

    def thresholds(self) -> dict[str, Any]:
        return super().thresholds() | {"register_ids": self.reference()}

    def tally(self, delivery: Delivery) -> Tally:
        table = read_ids(self.register_ids, _id_columns(delivery))
        keys, first = np.unique(table["key"].to_numpy(), return_index=True)
        snapshot = delivery.measurement.snapshot
        rows = np.sort(first[~snapshot.holds(keys)])
        missing = _listed(table["id"].take(rows), np.full(len(rows), None))
        if len(rows) and snapshot.select(lambda rows: differ_in_zeros(rows["id"], keys)).total:
            advice = "Its ids seem to have lost their leading zeros: export them as text."
            return Tally(len(keys), missing, advice)
        return Tally(len(keys), missing)


class _PlacedOmissionExpectation(_OmissionExpectation):
    extent: Saved | None = None
    """Only what lies in here is counted: [west, south, east, north], a shape or a layer."""
    extent_crs: str | None = None
    """Default: the extent's own, or else the delivery's."""

    path_arguments: ClassVar[tuple[str, ...]] = ("extent",)

    def __init__(self, **arguments: Any) -> None:
        for name in set(self.path_arguments) & set(arguments):
            keys = [] if name == "extent" else as_names(arguments.get("register_id"))
            arguments[name] = to_save(as_shape(arguments[name]), keys)
        super().__init__(**arguments)

    def area(self) -> str:
        if isinstance(self.extent, str) and name_of(self.extent) == "the given shape":
            return self.extent if len(self.extent) <= 200 else "the declared extent"
        return name_of(self.extent) if self.extent else "the whole layer"

    def thresholds(self) -> dict[str, Any]:
        return super().thresholds() | {"extent": self.extent and self.area()}

    def scan_settings(self) -> dict[str, Any]:
        return {"keep": ("geometry",)} if self.extent else {}

    def inside(self, spots: Shapes, layer: Layer) -> Mask:
        found = np.full(len(spots), self.extent is None)
        if self.extent is not None:
            area = ExpectFeaturesToBeInExtent(extent=self.extent, other_crs=self.extent_crs)
            _, covered = shapely.STRtree(spots).query(area.load(layer).features.shapes, "covers")
            found[covered] = True
        return found


class ExpectRegisterCountToBeReached(_PlacedOmissionExpectation):
    """Expect at least as many features as a register or a census counts."""

    count: int = Field(gt=0)

    kind = "count"

    def reference(self) -> str:
        return "the official count"

    def tally(self, delivery: Delivery) -> Tally:
        profile = delivery.profile
        have = profile.rows - (
            profile.repeated_ids if profile.id_columns else profile.repeated_rows
        )
        if self.extent:
            layer = _layer(delivery)
            spots = shapely.points(layer.centroids(np.arange(profile.rows)))
            inside, keys = self.inside(spots, layer), delivery.measurement.snapshot.column("key")
            have = len(np.unique(keys[inside & (keys != 0)])) + int((keys[inside] == 0).sum())
        advice = "Ask the supplier whether the layer is complete, or see that the count is current."
        return Tally(self.count, max(0, self.count - have), advice)


class ExpectRegisterFeaturesToBePresent(_PlacedOmissionExpectation):
    """Expect every feature of another layer to be in this one, by its id or by its place."""

    features: Saved
    """A file, a database URL or a GeoDataFrame."""
    features_layer: str | None = None
    """The layer in that file, or its table."""
    register_id: str | list[str] | None = None
    """Its column that holds this layer's ids. Without one, features are matched by place."""
    max_distance: float = Field(default=10, ge=0)
    """How far from its place a feature may be found, in metres."""

    kind = "register of features"
    path_arguments = ("features", "extent")

    def reference(self) -> str:
        saved = self.features
        return (
            f"the {self.kind}" if isinstance(saved, dict) else name_of(saved, self.features_layer)
        )

    def thresholds(self) -> dict[str, Any]:
        return super().thresholds() | {"features": self.reference()}

    def scan_settings(self) -> dict[str, Any]:
        return {"keep": ("geometry",)}

    def tally(self, delivery: Delivery) -> Tally:
        layer, crs = _layer(delivery), delivery.measurement.crs
        names = as_names(self.register_id)
        saved = substitute(self.features) if isinstance(self.features, str) else self.features
        other = read_other(saved, self.features_layer, None, names)
        shapes, theirs = finite(to_shapely(other.table.column(0))), Crs.of(other.crs)
        if theirs.known != crs.known and not other.typed:
            raise CheckError(
                f"Only one of the delivery and {self.reference()} has a CRS, so they cannot be "
                "compared. Give the other its CRS (for the delivery, --crs)."
            )
        spots = shapely.point_on_surface(shapes)
        spots = reprojected(spots, theirs if theirs.known else crs, crs, layer.extent)
        if names:
            if len(names) != len(_id_columns(delivery)):
                raise CheckError("Give register_id as many columns as the layer's id has.")
            ids, keys = identify([column.combine_chunks() for column in other.table.columns[1:]])
            wanted, found = keys != 0, delivery.measurement.snapshot.holds(keys)
        else:
            ids = pa.array(np.char.add("register row ", np.arange(1, len(spots) + 1).astype(str)))
            ours = np.concatenate([layer.shapes[layer.valid], layer.broken])
            wanted, dimensions = (
                shapely.get_num_coordinates(shapes) > 0,
                shapely.get_dimensions(shapes),
            )
            found = found_by_place(spots, dimensions, ours, crs, self.max_distance)
        wanted &= self.inside(spots, layer)
        rows = np.flatnonzero(wanted & ~found)
        return Tally(int(wanted.sum()), _listed(ids.take(rows), spots[rows]))


class ExpectGroundTruthToBePresent(ExpectRegisterFeaturesToBePresent):
    """Expect the features of a random field sample to be there, and estimate the omission."""

    kind = "ground-truth sample"


def _layer(delivery: Delivery) -> Layer:
    return Layer.of(delivery.measurement, delivery.source.schema.names)


def _id_columns(delivery: Delivery) -> tuple[str, ...]:
    if not delivery.settings.id_columns:
        raise CheckError("The register lists ids, so name the id column too (--id, or id_column).")
    return delivery.settings.id_columns


def _listed(ids: pa.Array, spots: Shapes) -> Features:
    """Features of the register, of which only the id and the place are known."""
    x, y = shapely.bounds(spots).reshape(-1, 4).T[:2]
    known = {"id": ids, "x": x, "y": y}
    columns = {name: known.get(name, pa.nulls(len(ids))) for name in FEATURE.names}
    wkb = pa.array(shapely.to_wkb(spots), pa.large_binary())
    table = pa.table(columns).cast(FEATURE).append_column("wkb", wkb)
    return Features.of(table).with_reasons("missing from the layer")
