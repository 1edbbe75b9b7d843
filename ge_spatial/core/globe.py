"""Longitude and latitude in degrees, and metres between them on the WGS 84 ellipsoid."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod

Floats = NDArray[np.float64]

RADIUS = 6_371_000.0
_EARTH = Geod(ellps="WGS84")
_NEARBY = 0.01
"""Degrees within which a flat map is as good as a geodesic, and much quicker."""


def wrap(lon: Floats) -> Floats:
    """Longitudes brought into -180..180. Those already there keep every bit."""
    return np.where(np.abs(lon) > 180, (lon + 180) % 360 - 180, lon)


def place(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """Proper positions, or NaN where the numbers cannot be degrees.

    A latitude over 90, as exchanged axes give, carries on over the pole. Such a layer is then
    somewhere, and far from where it was.
    """
    if np.all(np.abs(lon) <= 180) and np.all(np.abs(lat) <= 90):
        return lon, lat
    possible = (np.abs(lon) <= 540) & (np.abs(lat) <= 360)
    lon, lat = np.where(possible, lon, np.nan), wrap(np.where(possible, lat, np.nan))
    over = np.abs(lat) > 90
    return wrap(np.where(over, lon + 180, lon)), np.where(over, np.copysign(180, lat) - lat, lat)


def degree_lengths(lat: Floats) -> tuple[Floats, Floats]:
    """Metres in a degree of longitude, and in a degree of latitude."""
    cosine = np.abs(np.cos(np.radians(lat)))
    squash = 1 - _EARTH.es * (1 - cosine * cosine)
    across = np.radians(_EARTH.a) / np.sqrt(squash)
    return across * cosine, across * (1 - _EARTH.es) / squash


def offsets(lon0: Floats, lat0: Floats, lon1: Floats, lat1: Floats) -> tuple[Floats, Floats]:
    """Metres east and north from each position to its partner, as long as their geodesic."""
    dlon, dlat = wrap(lon1 - lon0), lat1 - lat0
    across, along = degree_lengths(lat0 + dlat / 2)
    east, north = dlon * across, dlat * along
    far = np.flatnonzero((np.abs(dlon) > _NEARBY) | (np.abs(dlat) > _NEARBY))
    if len(far):
        x0, y0, x1, y1 = (as_sequence(degrees[far]) for degrees in (lon0, lat0, lon1, lat1))
        azimuth, _, distance = _EARTH.inv(x0, y0, x1, y1)
        heading = np.radians(azimuth)
        east[far], north[far] = distance * np.sin(heading), distance * np.cos(heading)
    return east, north


def as_sequence(values: Floats) -> Floats | list[float]:
    """For pyproj, which takes an array of one for a scalar and makes numpy warn."""
    return [float(values[0])] if len(values) == 1 else values


def to_vectors(lon: Floats, lat: Floats) -> Floats:
    """Three rows: the positions as points on the unit sphere, where they can be averaged."""
    lon, lat = np.radians(lon), np.radians(lat)
    return np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def from_vector(vector: Floats) -> tuple[float, float]:
    x, y, z = vector
    return float(np.degrees(np.arctan2(y, x))), float(np.degrees(np.arctan2(z, np.hypot(x, y))))
