"""How the features must lie to a shape, or to the features of another layer."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import shapely

from ge_spatial.core.crs import Crs
from ge_spatial.core.labels import Index, column
from ge_spatial.core.topology import relations
from ge_spatial.core.topology.arrays import Shapes
from ge_spatial.core.topology.ground import noise_margin
from ge_spatial.core.topology.layer import Layer
from ge_spatial.core.topology.points import INSIDE, OUTSIDE, UNSURE, locate
from ge_spatial.core.topology.relations import Keyed
from ge_spatial.core.verdict import Code
from ge_spatial.core.wording import agree, counted, length
from ge_spatial.plugin.expectation import Field
from ge_spatial.plugin.other_layer import PairedExpectation
from ge_spatial.plugin.topology import Found
from ge_spatial.sources.others import Saved

Strays = tuple[Index, Shapes, Sequence[str] | None]
"""Places, the faulty part of each shape, and reasons where there is more to say than the rule."""


class _RelationExpectation(PairedExpectation):
    other: Saved
    centroid: bool = False
    """Whether to judge each feature's centroid instead of its shape."""

    path_arguments = ("other",)
    sound: ClassVar[int] = INSIDE
    """Where a point passes, as `locate` has it."""
    faulty: ClassVar[int | None] = OUTSIDE

    @abstractmethod
    def relation(self) -> str:
        """Completes "It must ... the other layer"."""

    @abstractmethod
    def strays(self, ours: Keyed, others: Keyed, crs: Crs, margin: float) -> Strays: ...

    def sentence(self) -> str:
        one = "centroid" if self.centroid else "feature"
        return f"{self.every(one, one + 's')} must {self._rule()}."

    def subject(self) -> str:
        """Without digits, which change with each issue of the other layer."""
        name = "".join(letter for letter in self.other_name() if not letter.isdigit())
        return f"{name} {self.centroid} {self.key_column}"

    def find(self, layer: Layer, places: Index) -> Found:
        keys, other = self.keys(layer, places), self.load(layer)
        others, margin = other.features, noise_margin(layer.crs, other.features.shapes)
        # A lone point is its own centroid, so the scan has its coordinates and no shape is made.
        points = self.centroid | (column(layer.features, "vertices")[places] == 1)
        spots, seen = layer.centroids(places), np.full(len(places), UNSURE)
        if points.any():
            seen[points] = locate(spots[points], keys[points], others.shapes, others.keys, margin)
        plain = np.flatnonzero(seen == self.faulty)
        rest = np.flatnonzero((seen != self.sound) & (seen != self.faulty))
        shapes = shapely.points(spots[rest]) if points.all() else layer.shapes[places[rest]]
        wrong, parts, reasons = self.strays(Keyed(shapes, keys[rest]), others, layer.crs, margin)
        faults, usual = np.concatenate([rest[wrong], plain]), f"does not {self._rule()}"
        reasons = [*(reasons or [usual] * len(wrong)), *[usual] * len(plain)]
        alone = f"has no {self._own()}" if self.key_column else usual
        paired = np.isin(keys[faults], others.keys)
        return Found(
            places[faults],
            [reason if has else alone for reason, has in zip(reasons, paired, strict=True)],
            lambda count: (
                f"{counted(count, 'centroid' if self.centroid else 'feature')} "
                f"{agree(count, 'does', 'do')} not {self._rule()}. Have "
                f"{agree(count, 'it', 'them')} corrected, or update the other layer."
            ),
            np.concatenate([parts, shapely.points(spots[plain])]),
            also=other.facts,
        )

    def _rule(self) -> str:
        return f"{self.relation()} {f'the {self._own()}' if self.key_column else self.other_name()}"

    def _own(self) -> str:
        key = self.key_column if isinstance(self.key_column, str) else "key"
        return f"feature of {self.other_name()} with the same {key}"


class ExpectGeometryToBeWithin(_RelationExpectation):
    """Expect each feature to lie inside a single feature of the other layer.

    A point on the boundary is not inside.
    """

    code = Code("not_within", "fail", rank=450, refuses=False)
    label = "Features not within"

    def relation(self) -> str:
        return "lie within"

    def strays(self, ours: Keyed, others: Keyed, crs: Crs, margin: float) -> Strays:
        return *relations.not_within(ours, others, margin), None


class ExpectGeometryToBeCoveredBy(_RelationExpectation):
    """Expect no part of a feature to lie outside the other layer's features, taken together."""

    code = Code("not_covered", "fail", rank=451, refuses=False)
    label = "Features not covered"

    def relation(self) -> str:
        return "lie wholly on"

    def strays(self, ours: Keyed, others: Keyed, crs: Crs, margin: float) -> Strays:
        return *relations.not_covered(ours, others, margin), None


class ExpectGeometryToIntersect(_RelationExpectation):
    """Expect each feature to have at least a point in common with the other layer."""

    code = Code("not_intersecting", "fail", rank=452, refuses=False)
    label = "Features that do not intersect"

    def relation(self) -> str:
        return "intersect"

    def strays(self, ours: Keyed, others: Keyed, crs: Crs, margin: float) -> Strays:
        return *relations.not_intersecting(ours, others), None


class ExpectGeometryToBeDisjointFrom(_RelationExpectation):
    """Expect no feature to have a point in common with the other layer."""

    allow_touching: bool = False
    """Whether they may share a boundary."""

    code = Code("not_disjoint", "fail", rank=453, refuses=False)
    label = "Features that intrude"
    sound = OUTSIDE
    faulty = INSIDE

    def relation(self) -> str:
        return "stay out of" if self.allow_touching else "stay clear of"

    def strays(self, ours: Keyed, others: Keyed, crs: Crs, margin: float) -> Strays:
        return *relations.not_disjoint(ours, others, margin if self.allow_touching else None), None


class ExpectGeometryToBeNear(_RelationExpectation):
    """Expect each feature to come within a distance of the other layer."""

    max_distance: float = Field(ge=0)
    """Metres."""

    code = Code("too_far", "fail", rank=454, refuses=False)
    label = "Features too far away"
    faulty = None

    def relation(self) -> str:
        return f"come within {length(self.max_distance, 'm')} of"

    def strays(self, ours: Keyed, others: Keyed, crs: Crs, margin: float) -> Strays:
        far, away = relations.too_far(ours, others, crs, self.max_distance, bool(self.key_column))
        reasons = [
            f"is {length(distance, crs.unit)} away"
            if distance <= 2 * self.max_distance or (self.key_column and np.isfinite(distance))
            else f"is over {length(2 * self.max_distance, crs.unit)} away"
            for distance in away
        ]
        return far, ours.shapes[far], reasons
