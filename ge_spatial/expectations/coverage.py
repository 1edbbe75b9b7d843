"""Polygons that should tile the ground: no overlaps, no gaps, no slivers."""

from __future__ import annotations

import numpy as np

from ge_spatial.core.features import Family
from ge_spatial.core.labels import Index, column, combine
from ge_spatial.core.topology.gaps import find_gaps, neighbours, without_allowed
from ge_spatial.core.topology.ground import areas_of, noise
from ge_spatial.core.topology.keys import place_labels
from ge_spatial.core.topology.layer import Layer
from ge_spatial.core.topology.overlaps import find_overlaps
from ge_spatial.core.topology.polygons import find_slivers
from ge_spatial.core.verdict import Code
from ge_spatial.core.wording import agree, counted
from ge_spatial.plugin.expectation import Field
from ge_spatial.plugin.other_layer import OtherLayerExpectation
from ge_spatial.plugin.topology import Found, TopologyExpectation, area
from ge_spatial.sources.others import Saved


class ExpectPolygonsToNotOverlap(TopologyExpectation):
    """Expect no two polygons to cover the same ground. It counts the features involved."""

    tolerance: float | None = Field(default=None, ge=0)
    """Metres. An overlap that is nowhere wider is let pass. Default: a millimetre."""

    code = Code("polygons_overlap", "fail", rank=400, refuses=False)
    label = "Polygons that overlap"
    family = Family.POLYGON
    needs_neighbours = True

    def sentence(self) -> str:
        return f"{self.every('polygon', 'polygons')} must be clear of the others."

    def find(self, layer: Layer, places: Index) -> Found:
        shapes, crs = layer.shapes[places], layer.crs
        found = find_overlaps(shapes, crs, noise(crs, self.tolerance))
        # Which overlap of a crowded polygon is listed may vary, so it is known by its own shape.
        known_by = np.where(found.crowded, shapes[found.polygon], found.shape)
        ids = column(layer.features, "key")[places[found.polygon]]
        return Found(
            places[found.polygon],
            [
                f"overlaps {name} by {area(size, crs.unit)}"
                for name, size in zip(layer.names(places[found.partner]), found.area, strict=True)
            ],
            lambda count: (
                f"{counted(count, 'polygon')} {agree(count, 'overlaps', 'overlap')} another. "
                "Have the boundaries corrected at the source."
            ),
            found.shape,
            [combine(ids, labels) for labels in place_labels(known_by, crs)],
        )


class ExpectCoverageToHaveNoGaps(OtherLayerExpectation):
    """Expect all the ground that the polygons enclose to be covered. It counts the gaps.

    `mostly` allows so many gaps for each polygon: 0.99 is one for every hundred.
    """

    tolerance: float | None = Field(default=None, ge=0)
    """Metres. A gap that is nowhere wider is let pass. Default: a millimetre."""
    max_area: float | None = Field(default=None, gt=0)
    """Square metres. Larger gaps are taken to be meant."""
    allowed_gaps: Saved | None = None
    """Polygons, such as lakes, that need not be covered, or points in the gaps that are meant."""

    code = Code("coverage_gaps", "fail", rank=410, refuses=False)
    label = "Gaps"
    family = Family.POLYGON
    counts_features = False
    needs_neighbours = True
    path_arguments = ("allowed_gaps",)

    def sentence(self) -> str:
        small = f" of up to {area(self.max_area, 'm')}" if self.max_area else ""
        but = f", other than those in {self.other_name()}" if self.allowed_gaps else ""
        few = "no" if self.mostly == 1 else "few"
        return f"The polygons must leave {few} gaps{small} between them{but}."

    def find(self, layer: Layer, places: Index) -> Found:
        shapes, crs, tolerance = layer.shapes[places], layer.crs, noise(layer.crs, self.tolerance)
        allowed = self.load(layer) if self.allowed_gaps else None
        gaps = find_gaps(shapes, layer.broken, crs, tolerance)
        if allowed:
            gaps = without_allowed(gaps, allowed.features.shapes, crs, tolerance)
        areas = areas_of(gaps, crs)
        small = areas <= (self.max_area or np.inf)
        gaps, areas = gaps[small], areas[small]
        return Found(
            places[neighbours(gaps, shapes)],
            [f"beside a gap of {area(size, crs.unit)}" for size in areas],
            lambda count: (
                f"The polygons leave {counted(count, 'gap')} between them. Have "
                f"{agree(count, 'it', 'them')} closed at the source, or list any that are meant, "
                "such as lakes, in allowed_gaps."
            ),
            gaps,
            place_labels(gaps, crs),
            also=allowed.facts if allowed else (),
        )


class ExpectPolygonsToNotBeSlivers(TopologyExpectation):
    """Expect no polygon, nor any part of one, to be both small and thin."""

    max_area: float | None = Field(default=100.0, gt=0)
    """Square metres. A larger one is no sliver, however thin. None is no limit."""
    min_thinness: float = Field(default=0.1, gt=0, le=1)
    """4π × area / perimeter²: 0.79 for a square, and 0.1 for a strip 30 times as long as wide."""

    code = Code("slivers", "fail", rank=420, refuses=False, measure="25: invalid slivers")
    label = "Slivers"
    family = Family.POLYGON

    def sentence(self) -> str:
        large = f"be over {area(self.max_area, 'm')}, or " if self.max_area else ""
        return (
            f"{self.every('polygon', 'polygons')} must {large}have a thinness of at least "
            f"{self.min_thinness:g}."
        )

    def find(self, layer: Layer, places: Index) -> Found:
        found = find_slivers(layer.drawn[places], layer.crs, self.max_area, self.min_thinness)
        return Found(
            places[found.polygon],
            [
                f"a sliver of {area(size, layer.crs.unit)}, with a thinness of {thinness:.2g}"
                for size, thinness in zip(found.area, found.thinness, strict=True)
            ],
            lambda count: (
                f"{counted(count, 'polygon')} {agree(count, 'is or has', 'are or have')} a sliver, "
                "as an overlay leaves behind. Have each merged with a neighbour at the source."
            ),
            found.shape,
        )
