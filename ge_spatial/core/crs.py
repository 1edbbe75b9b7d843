"""A layer's coordinate reference system, and the way from its coordinates to the ground."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError

from ge_spatial.core import globe
from ge_spatial.core.crs_names import identify, name_of, parse
from ge_spatial.core.errors import CheckError
from ge_spatial.core.globe import Floats
from ge_spatial.core.profile import Position

MILLIMETRE = 1e-3
DEGREE_PRECISION = 1e-7
RANGE_MARGIN = 20.0
"""Degrees by which a projection's area of use is widened, since layers often overstep it."""


class Crs:
    """Only the horizontal part counts, and x is always the easting or the longitude."""

    def __init__(self, text: str | None) -> None:
        self._text = text
        given = parse(text)
        self._crs, self._codes = identify(given)
        crs = self._crs
        self.known = crs is not None
        self.registered = len(self._codes) == 1
        self.label = None if crs is None else self._codes[0] if self.registered else name_of(crs)
        self.wkt: str | None = None if crs is None else crs.to_wkt()
        self.whole = self.wkt
        """The same with what comparing leaves out: heights, and the way from a datum of its own."""
        if given and (len(given.axis_info) > 2 or not self.registered):
            self.whole = given.to_wkt()
        self.geographic: bool = bool(
            crs and crs.is_geographic and not crs.is_derived and _on_earth(crs)
        )
        self._to_own_datum = None if self.geographic else _unprojection(crs)
        placed = self.geographic or self._to_own_datum is not None
        self.unit: Literal["m", "units"] = "m" if placed else "units"
        self.has_range = self.geographic or (placed and bool(crs and crs.area_of_use))
        self.metre = 1 / ((crs and crs.axis_info[0].unit_conversion_factor) or 1)
        """A metre in the units of a projection."""
        angular = crs is None or crs.is_geographic
        self.precision = DEGREE_PRECISION if angular else MILLIMETRE * self.metre
        """A millimetre in the CRS's own units, or 1e-7 of a degree or of an unknown unit."""
        self.grid = float(f"1e{math.floor(math.log10(self.precision) + 1e-9)}")
        """The default grid of the shape digests: a power of ten, since exports round to those."""

    @classmethod
    def of(cls, text: str | None) -> Crs:
        """From anything that pyproj reads. None, SRID 0 and "undefined" give an unknown CRS."""
        return _cached(text)

    def __reduce__(self) -> tuple[Callable[[str | None], Crs], tuple[str | None]]:
        return Crs.of, (self._text,)

    def __repr__(self) -> str:
        return f"Crs({self.label!r})"

    def same_as(self, other: Crs) -> bool:
        """Whether the two are spellings of one CRS. Two unknown ones are the same."""
        if self._crs is None or other._crs is None:
            return self._crs is other._crs
        if self.label in other._codes or other.label in self._codes:
            return True
        return self._crs.equals(other._crs, ignore_axis_order=True) or (
            self._as_prj is not None and self._as_prj.equals(other._as_prj)
        )

    def is_foreign(self, srid: int) -> bool:
        """Whether a geometry with this SRID is in another CRS."""
        for authority in ("EPSG", "ESRI"):
            with suppress(CheckError):
                return not Crs.of(f"{authority}:{srid}").same_as(self)
        return self.registered  # a database's own number stands for a CRS with no public one

    def positions(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Longitude and latitude, NaN where there are none; x and y where `unit` is "units".

        Projected coordinates come out in WGS 84. Geographic ones keep their own datum.
        """
        x, y = _floats(x, y)
        if self.unit == "units":
            return x, y
        if self.geographic:
            return self._degrees(x, y)
        return globe.place(*_transform(self._to_wgs84, x, y))

    def offsets(
        self, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike
    ) -> tuple[Floats, Floats]:
        """East and north, in `unit`, between native coordinates. Their hypot is the distance."""
        x0, y0, x1, y1 = _floats(x0, y0, x1, y1)
        with np.errstate(invalid="ignore", over="ignore"):
            east, north = x1 - x0, y1 - y0
        if self.unit == "m":
            apart = np.flatnonzero((east != 0) | (north != 0))
            start, end = self._degrees(x0[apart], y0[apart]), self._degrees(x1[apart], y1[apart])
            east[apart], north[apart] = globe.offsets(*start, *end)
        return east, north

    def distances(self, position: Position, lon: ArrayLike, lat: ArrayLike) -> Floats:
        """From one position to many, in `unit`."""
        lon0, lat0, lon, lat = _floats(*position, lon, lat)
        if self.unit == "units":
            return np.hypot(lon - lon0, lat - lat0)
        return np.hypot(*globe.offsets(lon0, lat0, lon, lat))

    def stretch(self, x: Floats, y: Floats) -> Floats:
        """Rows a, b, c: a small step from each place is √(a·dx² + 2b·dx·dy + c·dy²) in `unit`.

        Where the coordinates are nowhere on the globe, they are taken at their face value.
        """
        stretch = np.zeros((3, len(x)))
        if self.geographic:
            scale = self._angles[0]
            stretch[::2] = np.square(globe.degree_lengths(y * scale)) * scale**2
        elif self.unit == "units":
            stretch[::2] = 1
        else:
            step = 10 * self.metre
            right = np.array(self.offsets(x, y, x + step, y)) / step
            up = np.array(self.offsets(x, y, x, y + step)) / step
            stretch[:] = np.sum([right * right, right * up, up * up], axis=1)
            face = self.metre**-2
            stretch[:, ~(stretch[0] * stretch[2] > 0)] = np.array([[face], [0], [face]])
        return stretch

    def in_range(self, x: Floats, y: Floats) -> NDArray[np.bool_] | None:
        """Which native coordinates are plausible in this CRS, or None if it has no known range."""
        if self._crs is not None and self.geographic:
            lon, lat = x * _degrees_per_unit(self._crs), y * _degrees_per_unit(self._crs)
            return (np.abs(lon - 90) <= 270.001) & (np.abs(lat) <= 90.001)
        if self._crs is None or self._to_own_datum is None or self._crs.area_of_use is None:
            return None
        west, south, east, north = self._crs.area_of_use.bounds
        width = east - west if east >= west else east - west + 360
        lon, lat = self._degrees(x, y)
        inside = (lon - west + RANGE_MARGIN) % 360 <= width + 2 * RANGE_MARGIN
        inside &= (lat >= south - RANGE_MARGIN) & (lat <= north + RANGE_MARGIN)
        # Many projections answer for any number, by going round the globe again.
        there = _transform(self._to_own_datum, x, y)
        back_x, back_y = _transform(self._to_own_datum, *there, direction="INVERSE")
        slip = np.minimum(np.abs(back_x - x), np.abs(np.abs(back_x - x) - self.period))
        return inside & (np.hypot(slip, back_y - y) < 1e4 * self.metre)

    @cached_property
    def period(self) -> float:
        """The x distance round the globe, in degrees or a cylindrical projection; otherwise 0."""
        if self._crs is not None and self.geographic:
            return round(360 / _degrees_per_unit(self._crs), 6)
        if self.unit == "units":
            return 0.0
        lon, _ = self._degrees(np.array([0, 1e6, 2e6]), np.array([0, 0, 3e6]))
        first, second = globe.wrap(np.diff(lon))
        return float(360e6 / first) if first > 0 and abs(first - second) < 1e-9 else 0.0

    @cached_property
    def _as_prj(self) -> CRS | None:
        """What is left of the CRS in a Shapefile, which has no axis order and its own names."""
        try:
            return CRS(self._crs.to_wkt("WKT1_ESRI")) if self._crs else None
        except CRSError:
            return None

    @cached_property
    def _to_wgs84(self) -> Transformer:
        return Transformer.from_crs(self._crs, "EPSG:4326", always_xy=True)

    def _degrees(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Degrees from Greenwich on the CRS's own datum, which has no seams between regions."""
        assert self._crs is not None
        if self._to_own_datum is not None:
            x, y = _transform(self._to_own_datum, x, y)
        scale, meridian = self._angles
        return globe.place(x * scale + meridian, y * scale)

    @cached_property
    def _angles(self) -> tuple[float, float]:
        """Degrees in the datum's angular unit, and its prime meridian in degrees."""
        assert self._crs is not None
        base = _base(self._crs)
        meridian = base.prime_meridian
        turn = meridian.longitude * float(meridian.unit_conversion_factor) if meridian else 0.0
        return _degrees_per_unit(base), math.degrees(turn)


@lru_cache(maxsize=64)
def _cached(text: str | None) -> Crs:
    return Crs(text)


def first_known(*spellings: str | None) -> str | None:
    """The first of a definition's spellings that PROJ can read."""
    for spelling in filter(None, spellings):
        try:
            if Crs.of(spelling).known:
                return spelling
        except CheckError:
            continue
    return None


def _base(crs: CRS) -> CRS:
    """The plain geographic CRS under a projection or a rotated pole."""
    return (crs.source_crs if crs.is_derived else None) or crs


def _on_earth(crs: CRS) -> bool:
    body = crs.ellipsoid
    return body is not None and math.isclose(body.semi_major_metre, globe.RADIUS, rel_tol=0.005)


def _unprojection(crs: CRS | None) -> Transformer | None:
    """None for a CRS that cannot be placed on the Earth, such as a site grid."""
    if crs is None or not crs.is_derived or not _on_earth(crs):
        return None
    try:
        transformer = Transformer.from_crs(crs, _base(crs), always_xy=True)
    except ProjError:
        return None
    return transformer


def _degrees_per_unit(crs: CRS) -> float:
    return round(math.degrees(crs.axis_info[0].unit_conversion_factor), 12)


def _floats(*values: ArrayLike) -> tuple[Floats, ...]:
    return tuple(np.broadcast_arrays(*(np.atleast_1d(np.asarray(v, np.float64)) for v in values)))


def _transform(
    transformer: Transformer, x: Floats, y: Floats, direction: str = "FORWARD"
) -> tuple[Floats, Floats]:
    """With NaN, not infinity, where the transformation fails."""
    result = np.array(
        transformer.transform(globe.as_sequence(x), globe.as_sequence(y), direction=direction)
    )
    result[:, ~np.isfinite(result).all(axis=0)] = np.nan
    return result[0], result[1]
