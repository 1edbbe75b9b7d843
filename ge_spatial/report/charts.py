"""Trends, laid out for the templates to draw as SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ge_spatial.core.record import Gauge
from ge_spatial.report.formats import side


@dataclass(frozen=True)
class Reading:
    run: int | None
    gauge: Gauge
    refused: bool = False

    @property
    def outside(self) -> bool:
        return bool(side(self.gauge))


@dataclass(frozen=True)
class Mark:
    reading: Reading
    x: float
    y: float
    off_scale: bool
    """Whether it is drawn just past the edge, because its true place would flatten the rest."""


@dataclass(frozen=True)
class Chart:
    """Coordinates are percentages of the plot, from its top left corner."""

    marks: list[Mark]
    line: str
    """SVG points through the runs that were not refused."""
    bands: list[str]
    """SVG polygons of what was allowed."""
    limits: list[str]
    """SVG points along the edges of the bands that are limits."""
    top: float
    bottom: float
    runs: Sequence[int | None]
    """The runs along the axis."""

    @property
    def last(self) -> Reading:
        return self.marks[-1].reading

    @property
    def ever_outside(self) -> bool:
        return any(mark.reading.outside for mark in self.marks)

    @property
    def quiet(self) -> bool:
        """Whether the number has neither moved nor been outside its band."""
        return len({mark.y for mark in self.marks}) == 1 and not self.ever_outside


def chart(readings: Sequence[Reading], runs: Sequence[int | None] = ()) -> Chart:
    """The readings are in order, and there is at least one. Charts may share an axis of `runs`."""
    runs = runs or [reading.run for reading in readings]
    bottom, top = _scale(readings)
    step = 100 / len(runs)

    def height(value: float) -> float:
        return round(min(max(100 * (top - value) / (top - bottom), -8), 108), 1)

    def edge(marks: Sequence[Mark], limit_name: str, otherwise: float = 0) -> list[str]:
        limits = ((mark.x, getattr(mark.reading.gauge, limit_name)) for mark in marks)
        return [
            f"{x + half:.1f},{height(otherwise if limit is None else limit)}"
            for x, limit in limits
            for half in (-step / 2, step / 2)
        ]

    marks = [
        Mark(
            reading,
            x=round((runs.index(reading.run) + 0.5) * step, 2),
            y=height(reading.gauge.value),
            off_scale=not bottom <= reading.gauge.value <= top,
        )
        for reading in readings
    ]
    bands, limits = [], []
    for sides, group in groupby(marks, lambda mark: _sides(mark.reading.gauge)):
        stretch = list(group)
        if sides:
            bands.append(" ".join(edge(stretch, "high", top) + edge(stretch, "low", bottom)[::-1]))
        limits += [" ".join(edge(stretch, name)) for name in sides]
    line = " ".join(f"{mark.x},{mark.y}" for mark in marks if not mark.reading.refused)
    return Chart(marks, line, bands, limits, top, bottom, runs)


def _sides(gauge: Gauge) -> list[str]:
    return [name for name in ("low", "high") if getattr(gauge, name) is not None]


def _scale(readings: Sequence[Reading]) -> tuple[float, float]:
    """One delivery with swapped axes must not flatten a year of ordinary ones."""
    kept = [each.gauge for each in readings if not each.refused or each is readings[-1]]
    usual, whole = _range(kept), _range([each.gauge for each in readings])
    return usual if whole[1] - whole[0] > 5 * (usual[1] - usual[0]) else whole


def _range(gauges: Sequence[Gauge]) -> tuple[float, float]:
    values = [v for g in gauges for v in (g.value, g.low, g.high) if v is not None]
    values = [value for value in values if math.isfinite(value)] or [0]
    bottom, top = min(values), max(values)
    if any(_sides(gauge) == ["high"] for gauge in gauges) or bottom == top or bottom < top / 2:
        bottom = min(bottom, 0)
    if bottom == top:
        top += 0.01 if gauges[-1].unit == "share" else 1
    return bottom, top
