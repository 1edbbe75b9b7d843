"""What the geometries of some batches add up to."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ge_spatial.core.crs import Crs
from ge_spatial.core.features import Family, State
from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.geometry.cells import Cells
from ge_spatial.core.geometry.curves import CHORD_DEGREES
from ge_spatial.core.geometry.spread import Places
from ge_spatial.core.profile import Box, GeometryProfile
from ge_spatial.core.wording import agree, counted

MAX_SRIDS = 20
"""The most SRIDs that are told apart. The lowest are kept."""


@dataclass(frozen=True, eq=False)
class GeometryTally:
    """Tallies add in any order with the same result, and their size is bounded."""

    crs: Crs
    counts: Counter[str] = field(default_factory=Counter)
    """Features by the name of their `State` and `Family`, and the other sums in `summary`."""
    srids: Counter[int] = field(default_factory=Counter)
    low: Array = field(default_factory=lambda: np.full(3, np.inf))
    high: Array = field(default_factory=lambda: np.full(3, -np.inf))
    """The extremes of x, of y, and of x on a map centred on the antimeridian."""
    cells: Cells = field(default_factory=Cells)

    def __add__(self, other: GeometryTally) -> GeometryTally:
        return GeometryTally(
            self.crs,
            self.counts + other.counts,
            Counter(dict(sorted((self.srids + other.srids).items())[:MAX_SRIDS])),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.cells + other.cells,
        )

    def summary(self) -> GeometryProfile:
        crs, counts = self.crs, self.counts
        x, y, weights = self.cells.means()
        places = Places(crs, x, y, weights)
        spread, swapped = places.spread(), Places(crs, y, x, weights).spread()
        families = (family.name for family in Family if family and counts[family.name])
        return GeometryProfile(
            rows=sum(counts[state.name] for state in State),
            null_geometries=counts[State.NULL.name],
            empty_geometries=counts[State.EMPTY.name],
            invalid_geometries=counts[State.INVALID.name] + counts[State.UNREADABLE.name],
            unreadable_geometries=counts[State.UNREADABLE.name],
            vertices=counts["vertices"],
            crs=crs.label,
            crs_wkt=crs.wkt,
            unit=crs.unit,
            families={name.lower(): counts[name] for name in families},
            with_z=counts["z"],
            with_m=counts["m"],
            other_srids={srid: n for srid, n in sorted(self.srids.items()) if crs.is_foreign(srid)},
            bounds=self._bounds(),
            spread=spread,
            swapped_centre=swapped.centre if swapped else None,
            out_of_range=counts["outside"] if crs.has_range else None,
            out_of_range_swapped=counts["outside swapped"] if crs.has_range else None,
            density=places.density(spread) if spread else None,
        )

    def notes(self) -> list[str]:
        def have(name: str) -> str:
            return f"{counted(self.counts[name])} {agree(self.counts[name], 'has', 'have')}"

        notes = {
            "arcs": f"{have('arcs')} arcs, which were approximated by a straight segment for "
            f"every {CHORD_DEGREES}°.",
            "surfaces": f"{have('surfaces')} a 3D surface. Each face was checked, but not how "
            "the faces fit together.",
            "m": f"{have('m')} M values, which are not compared between deliveries.",
        }
        said = [note for name, note in notes.items() if self.counts[name]]
        if self.crs.unit == "units" and self._bounds():
            why = "has no CRS" if not self.crs.known else "cannot be placed on the globe"
            said.append(f"The layer {why}, so distances are in its own units, not in metres.")
        return said

    def _bounds(self) -> Box | None:
        (west, south, far_west), (east, north, far_east) = self.low.tolist(), self.high.tolist()
        if west > east:
            return None
        period = self.crs.period
        astride = far_west <= period / 2 <= far_east
        if astride and far_east - far_west < min(east - west - 1e-9 * period, 0.75 * period):
            west, east = far_west, far_east - period if far_east > period / 2 else far_east
        return west, south, east, north
