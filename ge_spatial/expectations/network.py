"""Lines that should form a network."""

from __future__ import annotations

import numpy as np
import shapely

from ge_spatial.core.features import Family
from ge_spatial.core.labels import Index
from ge_spatial.core.topology.ground import noise
from ge_spatial.core.topology.keys import place_labels
from ge_spatial.core.topology.layer import Layer
from ge_spatial.core.topology.lines import find_crossings, find_dangles
from ge_spatial.core.topology.relations import Keyed, too_far
from ge_spatial.core.verdict import Code
from ge_spatial.core.wording import agree, counted, length
from ge_spatial.plugin.expectation import Field
from ge_spatial.plugin.other_layer import OtherLayerExpectation
from ge_spatial.plugin.topology import Found, TopologyExpectation
from ge_spatial.sources.others import Saved


class ExpectLinesToHaveNoDangles(OtherLayerExpectation):
    """Expect both ends of every line to lie on a line. It counts the loose ends."""

    tolerance: float | None = Field(default=None, ge=0)
    """Metres. An end this close to a line is on it. Default: a millimetre."""
    near_miss: float | None = Field(default=None, gt=0)
    """Metres. An end further than this from every line is a dead end that is meant."""
    allowed_ends: Saved | None = None
    """Where a line may end: terminals, or a strip along the edge of the map."""

    code = Code("dangling_lines", "fail", rank=430, refuses=False)
    label = "Loose ends"
    family = Family.LINE
    counts_features = False
    needs_neighbours = True
    path_arguments = ("allowed_ends",)

    def sentence(self) -> str:
        on = f"within {length(self.tolerance, 'm')} of" if self.tolerance else "on"
        clear = f", or over {length(self.near_miss, 'm')} from any" if self.near_miss else ""
        allowed = f", or on {self.other_name()}" if self.allowed_ends else ""
        return f"{self.every('line end', 'line ends')} must lie {on} a line{clear}{allowed}."

    def find(self, layer: Layer, places: Index) -> Found:
        crs, tolerance = layer.crs, noise(layer.crs, self.tolerance)
        allowed = self.load(layer) if self.allowed_ends else None
        lines, points, distances, total = find_dangles(
            layer.shapes[places], layer.broken, crs, tolerance, self.near_miss or 0
        )
        loose = np.flatnonzero(distances <= (self.near_miss or np.inf))
        ends = shapely.points(points[loose])
        if allowed:
            free, _ = too_far(Keyed.alike(ends), allowed.features, crs, tolerance, by_key=False)
            loose, ends = loose[free], ends[free]
        advice = (
            "Have the lines snapped together at the source."
            if self.near_miss
            else "Have the lines joined at the source. If dead ends are normal here, set near_miss."
        )
        return Found(
            places[lines[loose]],
            [
                f"ends {length(away, crs.unit)} from a line" if self.near_miss else "a loose end"
                for away in distances[loose]
            ],
            lambda count: (
                f"{counted(count, 'line end')} {agree(count, 'meets', 'meet')} no other line. "
                + advice
            ),
            ends,
            place_labels(ends, crs),
            out_of=total,
            also=allowed.facts if allowed else (),
        )


class ExpectLinesToNotCrossThemselves(TopologyExpectation):
    """Expect no line to cross or retrace itself. It may end on itself, as a loop does."""

    code = Code(
        "self_crossing_lines",
        "fail",
        rank=440,
        refuses=False,
        measure="26: invalid self-intersections",
    )
    label = "Lines that cross themselves"
    family = Family.LINE

    def sentence(self) -> str:
        return f"{self.every('line', 'lines')} must keep from crossing itself."

    def find(self, layer: Layer, places: Index) -> Found:
        found = find_crossings(layer.shapes[places])
        return Found(
            places[found.line],
            np.where(found.doubles_back, "runs back along itself", "crosses itself").tolist(),
            lambda count: (
                f"{counted(count, 'line')} {agree(count, 'crosses', 'cross')} or "
                f"{agree(count, 'retraces itself', 'retrace themselves')}. Have "
                f"{agree(count, 'it', 'them')} redrawn at the source, or split where a bridge is "
                "meant."
            ),
            found.shape,
        )
