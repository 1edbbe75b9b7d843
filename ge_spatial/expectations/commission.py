"""Features that should not be in the layer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely

from ge_spatial.core.conditions import Condition
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import CheckError
from ge_spatial.core.features import Features
from ge_spatial.core.labels import Index
from ge_spatial.core.record import Gauge
from ge_spatial.core.topology.layer import Layer
from ge_spatial.core.topology.relations import Keyed, not_intersecting
from ge_spatial.core.verdict import Code, Fact, Observation
from ge_spatial.core.wording import agree, counted
from ge_spatial.expectations.schema import lost_fields
from ge_spatial.plugin.expectation import Field, SpatialExpectation
from ge_spatial.plugin.other_layer import OtherLayerExpectation
from ge_spatial.plugin.topology import Found
from ge_spatial.sources.others import Saved

EXCESS = "2: excess items"
DUPLICATE_GEOMETRY = Code(
    "duplicate_geometry", "warn", rank=260, measure="4: duplicate feature instances"
)
OUTSIDE_EXTENT = Code("outside_extent", "warn", rank=270, measure=EXCESS)
SHOULD_BE_FILTERED = Code("should_be_filtered", "warn", rank=280, measure=EXCESS)


class ExpectGeometryToBeUnique(SpatialExpectation):
    """Expect no two features to have the same shape, however it is written."""

    max_rate: float = Field(default=0, ge=0, le=1)
    """The share of features that may repeat another's shape."""

    uses_history = False

    def sentence(self) -> str:
        return "No feature may have the same shape as another."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        copies = delivery.measurement.snapshot.repeated_shapes()
        yield from _excess(
            delivery,
            DUPLICATE_GEOMETRY,
            copies.with_reasons("repeats a shape"),
            self.max_rate,
            "Features that repeat a shape",
            f"{counted(copies.total)} {agree(copies.total, 'has', 'have')} the same shape as "
            "another. Check whether the same thing was entered twice.",
        )


class ExpectRowsToBeFilteredOut(SpatialExpectation):
    """Expect no row to meet a condition that should have removed it."""

    condition: str = Field(min_length=1)
    """Such as "status = 'demolished'"."""
    max_rate: float = Field(default=0, ge=0, le=1)

    uses_history = False

    def sentence(self) -> str:
        return f"Rows where {self.condition} must have been filtered out."

    def scan_settings(self) -> dict[str, Any]:
        return {"conditions": (self.condition,)}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        rows = delivery.measurement.meeting.get(self.condition)
        if rows is None:
            absent = Condition(self.condition).absent(delivery.source.schema.names)
            yield from lost_fields(delivery, absent)
            return
        yield from _excess(
            delivery,
            SHOULD_BE_FILTERED,
            rows.with_reasons(self.condition),
            self.max_rate,
            "Rows that should have been filtered out",
            f"{counted(rows.total)} with {self.condition} should have been filtered out. Ask the "
            "supplier whether the export's filter was left off.",
        )


class ExpectFeaturesToBeInExtent(OtherLayerExpectation):
    """Expect each feature to lie at least partly in the area that the layer is about."""

    extent: Saved
    """[west, south, east, north], a shape or a layer."""

    code = OUTSIDE_EXTENT
    label = "Features outside the extent"
    path_arguments = ("extent",)

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**{k: as_shape(v) if k == "extent" else v for k, v in arguments.items()})

    def sentence(self) -> str:
        return f"{self.every('feature', 'features')} must lie in the declared extent."

    def find(self, layer: Layer, places: Index) -> Found:
        outside, _ = not_intersecting(Keyed.alike(layer.shapes[places]), self.load(layer).features)
        return Found(
            places[outside],
            ["outside the extent"] * len(outside),
            lambda count: (
                f"{counted(count)} {agree(count, 'lies', 'lie')} outside the declared extent. Ask "
                "the supplier whether the export was clipped to the right area."
            ),
            also=[_commission(self.label, len(outside), self.code)],
        )


def as_shape(extent: Any) -> Any:
    """Four numbers as a box, in two parts where it lies astride the antimeridian."""
    if not isinstance(extent, (list, tuple, np.ndarray)):
        return extent
    try:
        west, south, east, north = map(float, extent)
    except (TypeError, ValueError):
        raise CheckError("Give the extent as four numbers: [west, south, east, north].") from None
    if not south < north or not (west < east or -180 <= east < west <= 180):
        raise CheckError(f"The extent {list(extent)} is not in the order west, south, east, north.")
    if west < east:
        return shapely.box(west, south, east, north)
    return shapely.multipolygons(shapely.box([west, -180], south, [180, east], north))


def _excess(
    delivery: Delivery, code: Code, found: Features, max_rate: float, label: str, message: str
) -> Iterator[Observation]:
    rows = max(delivery.profile.rows, 1)
    allowed = int(max_rate * rows + 1e-6)
    yield Gauge(label=label, value=found.total, high=allowed)
    yield Gauge(
        label=f"{label}, as a share",
        value=found.total / rows,
        high=max_rate,
        unit="share",
        high_setting="max_rate",
    )
    yield _commission(label, found.total, code)
    if found.total > allowed:
        yield code(message, found)


def _commission(label: str, count: int, code: Code) -> Fact:
    return Fact("commission", {label.lower(): count, "measure": code.measure})
