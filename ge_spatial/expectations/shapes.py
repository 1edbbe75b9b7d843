"""What each geometry must be by itself: its type, its dimensions, its size and its winding."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np
from great_expectations.compatibility import pydantic

from ge_spatial.core.errors import CheckError, suggestion
from ge_spatial.core.features import Family
from ge_spatial.core.labels import Index, column
from ge_spatial.core.topology.layer import TYPES, Layer
from ge_spatial.core.topology.polygons import wound_backwards
from ge_spatial.core.verdict import Code
from ge_spatial.core.wording import agree, counted, length
from ge_spatial.plugin.expectation import Field
from ge_spatial.plugin.topology import Found, TopologyExpectation, area

DIMENSIONS = ("XY", "XYZ", "XYM", "XYZM")
_ROUNDING = 1e-6
"""The scan holds sizes as 32-bit floats."""


def _among(choices: tuple[str, ...], given: Any) -> Any:
    """One name or several, in any letter case."""
    spelt = {choice.casefold(): choice for choice in choices}
    names = [given] if isinstance(given, str) else given
    for name in names:
        if str(name).casefold() not in spelt:
            raise ValueError(f"{name!r} is not known. {suggestion(str(name), choices)}")
    return [spelt[name.casefold()] for name in names]


def _not_among(places: Index, names: Any, allowed: list[str]) -> Found:
    wrong = ~np.isin(names, allowed)
    seen = " or ".join(np.unique(names[wrong]))
    return Found(
        places[wrong],
        [f"is {name}" for name in names[wrong]],
        lambda count: (
            f"{counted(count, 'geometry', 'geometries')} {agree(count, 'is', 'are')} {seen}, not "
            f"{' or '.join(allowed)}. Ask the supplier whether the export's settings changed."
        ),
    )


class ExpectGeometryToBeOfType(TopologyExpectation):
    """Expect every geometry to be of one of these types. A MultiPolygon is not a Polygon."""

    types: list[str] = Field(min_items=1)

    code = Code("wrong_geometry_type", "fail", rank=380, refuses=False)
    label = "Geometries of another type"

    @pydantic.validator("types", pre=True)
    def _known(cls, types: Any) -> Any:
        return _among(tuple(filter(None, TYPES)), types)

    def sentence(self) -> str:
        return f"{self.every('geometry', 'geometries')} must be a {' or '.join(self.types)}."

    def find(self, layer: Layer, places: Index) -> Found:
        return _not_among(places, np.array(TYPES)[layer.heads["kind"][places]], self.types)


class ExpectGeometryToHaveDimensions(TopologyExpectation):
    """Expect every geometry to have one of these: "XY", "XYZ", "XYM" or "XYZM"."""

    dimensions: list[str] = Field(min_items=1)

    code = Code("wrong_dimensions", "fail", rank=390, refuses=False)
    label = "Geometries with other dimensions"

    @pydantic.validator("dimensions", pre=True)
    def _known(cls, dimensions: Any) -> Any:
        return _among(DIMENSIONS, dimensions)

    def sentence(self) -> str:
        return f"{self.every('geometry', 'geometries')} must be {' or '.join(self.dimensions)}."

    def find(self, layer: Layer, places: Index) -> Found:
        heads = layer.heads[places]
        names = np.array(DIMENSIONS)[heads["z"] + 2 * heads["m"]]
        return _not_among(places, names, self.dimensions)


class _RangeExpectation(TopologyExpectation):
    """The scan has measured these already, so no shape is made or held."""

    min_value: float | None = Field(default=None, ge=0)
    max_value: float | None = Field(default=None, ge=0)

    quantity: ClassVar[str]
    measured: ClassVar[Literal["measure", "vertices"]] = "measure"

    @abstractmethod
    def written(self, value: float, unit: str) -> str: ...

    @pydantic.root_validator(skip_on_failure=True)
    def _in_order(cls, values: dict[str, Any]) -> dict[str, Any]:
        low, high = values["min_value"], values["max_value"]
        if isinstance(low, float) and isinstance(high, float) and low > high:
            raise ValueError("min_value is greater than max_value")
        return values

    def scan_settings(self) -> dict[str, Any]:
        return {}

    def sentence(self) -> str:
        one = self.family.name.lower() if self.family else "feature"
        return f"{self.every(one, one + 's')} must have {self.quantity} of {self._range('m')}."

    def checked(self, layer: Layer) -> Index:
        families = column(layer.features, "family")[layer.valid]
        return layer.valid[families == self.family] if self.family else layer.valid

    def find(self, layer: Layer, places: Index) -> Found:
        if self.min_value is None and self.max_value is None:
            raise CheckError(f"{type(self).__name__} needs min_value, max_value or both.")
        values, unit = column(layer.features, self.measured)[places].astype(float), layer.crs.unit
        slack = values * _ROUNDING * (self.measured == "measure")
        high = np.inf if self.max_value is None else self.max_value
        wrong = ~((values + slack >= (self.min_value or 0)) & (values - slack <= high))
        return Found(
            places[wrong],
            [f"has {self.quantity} of {self.written(value, unit)}" for value in values[wrong]],
            lambda count: (
                f"{counted(count)} {agree(count, 'does', 'do')} not have {self.quantity} of "
                f"{self._range(unit)}. Have {agree(count, 'it', 'them')} checked at the source."
            ),
        )

    def _range(self, unit: str) -> str:
        limits = {"at least": self.min_value, "at most": self.max_value}
        given = [f"{k} {self.written(v, unit)}" for k, v in limits.items() if v is not None]
        return " and ".join(given) or "any size"


class ExpectAreaToBeBetween(_RangeExpectation):
    """Expect each polygon's area on the ground to be in a range, in square metres."""

    code = Code("area_out_of_range", "fail", rank=470, refuses=False)
    label = "Areas out of range"
    family = Family.POLYGON
    quantity = "an area"

    def written(self, value: float, unit: str) -> str:
        return area(value, unit)


class ExpectLengthToBeBetween(_RangeExpectation):
    """Expect each line's length on the ground to be in a range, in metres."""

    code = Code("length_out_of_range", "fail", rank=471, refuses=False)
    label = "Lengths out of range"
    family = Family.LINE
    quantity = "a length"

    def written(self, value: float, unit: str) -> str:
        return length(value, unit)


class ExpectVertexCountToBeBetween(_RangeExpectation):
    """Expect each geometry's number of vertices to be in a range. A square has five."""

    code = Code("vertex_count_out_of_range", "fail", rank=472, refuses=False)
    label = "Vertex counts out of range"
    quantity = "a vertex count"
    measured = "vertices"

    def written(self, value: float, unit: str) -> str:
        return f"{value:,.0f}"


class ExpectRingsToFollowRightHandRule(TopologyExpectation):
    """Expect outer rings to run anticlockwise and holes clockwise, as RFC 7946 has it."""

    code = Code("wrong_winding", "fail", rank=480, refuses=False)
    label = "Polygons wound the wrong way"
    family = Family.POLYGON

    def sentence(self) -> str:
        return f"{self.every('polygon', 'polygons')} must run anticlockwise, with holes clockwise."

    def find(self, layer: Layer, places: Index) -> Found:
        polygons, rings = wound_backwards(layer.drawn[places], layer.crs)
        return Found(
            places[polygons],
            ["a ring runs the wrong way"] * len(rings),
            lambda count: (
                f"{counted(count, 'polygon')} {agree(count, 'has', 'have')} a ring that runs the "
                "wrong way for RFC 7946. Export the layer with that option (in GDAL, RFC7946=YES)."
            ),
            rings,
        )
