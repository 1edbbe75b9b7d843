"""The base of the expectations that look at the shapes themselves, and need no history."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.features import Family, Features
from ge_spatial.core.labels import Index, Labels, column, combine, label_of
from ge_spatial.core.record import Gauge
from ge_spatial.core.topology.arrays import Shapes
from ge_spatial.core.topology.keys import numbered
from ge_spatial.core.topology.layer import Layer
from ge_spatial.core.verdict import Code, Fact, Faults, Observation, Pending
from ge_spatial.core.wording import agree, counted, percent
from ge_spatial.plugin.expectation import Field, SpatialExpectation

NOTHING_TO_CHECK = Code("nothing_to_check", "fail", rank=490, refuses=False)


@dataclass(frozen=True)
class Found:
    """A row for each fault."""

    places: Index
    """The feature that it belongs to."""
    reasons: Sequence[str]
    describe: Callable[[int], str]
    """The message for so many of them."""
    shapes: Shapes | None = None
    """The fault itself."""
    keys: Sequence[Labels] | None = None
    """What it is known by in the next delivery. Default: its feature's id and shape."""
    out_of: int | None = None
    """What `mostly` is a share of. Default: the features checked."""
    also: Sequence[Observation] = ()
    """Gauges that come before the count of faults, and anything else that the rule saw."""


class TopologyExpectation(SpatialExpectation):
    """Null and empty geometries are passed over. Invalid ones are left out, and counted."""

    mostly: float = Field(default=1.0, ge=0, le=1)
    """The share that must be sound, or known faults."""

    uses_history = False
    code: ClassVar[Code]
    label: ClassVar[str]
    """What the count of faults is called."""
    family: ClassVar[Family | None] = None
    """The features that it is about, if not all."""
    counts_features: ClassVar[bool] = True
    """Whether a feature with several faults counts once."""
    needs_neighbours: ClassVar[bool] = False

    @abstractmethod
    def find(self, layer: Layer, places: Index) -> Found:
        """The faults of the features at these places, of which there is at least one."""

    def scan_settings(self) -> dict[str, Any]:
        return {"keep": ("geometry",)}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        if self.needs_neighbours and delivery.options.sampled:
            yield Pending(self.code, "needs every feature, and this run is a sample")
            return
        layer = Layer.of(delivery.measurement, delivery.source.schema.names)
        places, invalid = self.checked(layer), len(layer.invalid)
        if delivery.quarantine and delivery.excused:
            places = np.setdiff1d(places, column(delivery.quarantine.set_aside, "place"))
        yield Fact("features_checked", len(places))
        yield Fact("invalid_left_out", invalid)
        left_out = f" {counted(invalid, 'invalid geometry', 'invalid geometries')}"
        left_out = f"{left_out} {agree(invalid, 'was', 'were')} left out." if invalid else ""
        if not len(places):
            kind = self.family.name.lower() if self.family else "geometry"
            yield NOTHING_TO_CHECK(
                f"The delivery has no valid {kind}, so this could not be checked: "
                f"{self.sentence()}{left_out} See that it is the right layer."
            )
            return
        found = self.find(layer, places)
        faults = self._sorted(delivery, layer, found)
        allowed = int((1 - self.mostly) * (found.out_of or len(places)) + 1e-6)
        yield from found.also
        yield Gauge(label=self.label, value=faults.open.total, high=allowed)
        yield faults
        if faults.open.total > allowed:
            yield self.code(found.describe(faults.open.total) + left_out, faults.open)

    def checked(self, layer: Layer) -> Index:
        return layer.having(self.family)

    def every(self, one: str, many: str) -> str:
        """The subject of the sentence."""
        return f"Every {one}" if self.mostly == 1 else f"{percent(self.mostly)} of {many}"

    def subject(self) -> str:
        """What tells its faults from those of another expectation with the same code."""
        return ""

    def _sorted(self, delivery: Delivery, layer: Layer, found: Found) -> Faults:
        order = np.argsort(found.places, kind="stable")
        features = features_at(layer, found.places, found.reasons, found.shapes)
        keys = found.keys
        if keys is None:
            ids = features.column("key")
            keys = [combine(ids, features.column(name)) for name in ("shape_a", "shape_b")]
        subject = np.full(features.total, label_of(self.subject()))
        keys = [numbered(combine(key[order], subject)) for key in keys]
        faults = delivery.faults(self.code, Features.of(features.table.take(order)), keys)
        if not self.counts_features:
            return faults
        still_open, known = _once(faults.open), _once(faults.known)
        known = known.where(~np.isin(known.column("row"), still_open.column("row")))
        return replace(faults, open=still_open, known=known, new=min(faults.new, still_open.total))


def area(value: float, unit: str) -> str:
    if unit == "m" and value >= 1e6:
        value, unit = value / 1e6, "km"
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number} square units" if unit == "units" else f"{number} {unit}²"


def features_at(
    layer: Layer, places: Index, reasons: Sequence[str], shapes: Shapes | None
) -> Features:
    features = Features.of(layer.features.take(places)).with_reasons(reasons)
    if shapes is None:
        return features
    x, y = shapely.bounds(shapely.point_on_surface(shapes)).T[:2]
    table = features.table.append_column("fault_x", [x]).append_column("fault_y", [y])
    wkb = pa.array(shapely.to_wkb(shapes, output_dimension=2), pa.large_binary())
    return Features.of(table.append_column("wkb", wkb))


def _once(features: Features) -> Features:
    return features.where(np.diff(features.column("row").astype(np.int64), prepend=-1) != 0)
