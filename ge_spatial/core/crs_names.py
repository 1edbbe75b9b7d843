"""From the many ways to write a CRS to the one that is meant."""

from __future__ import annotations

import re

from pyproj import CRS
from pyproj.exceptions import CRSError

from ge_spatial.core.errors import CheckError

_NO_CODE = re.compile(r"((EPSG|SRID|NONE)[:=])?(0|-1)?|undefined", re.IGNORECASE)
_UNDEFINED = re.compile(r"(GCS_)?undefined[ _]((geographic|cartesian)[ _])?SRS", re.IGNORECASE)


def parse(text: str | None) -> CRS | None:
    if text is None or _NO_CODE.fullmatch(text.strip()):
        return None
    try:
        crs = CRS.from_user_input(text.strip())
    except CRSError:
        shown = text if len(text) <= 80 else text[:80] + "…"
        raise CheckError(
            f"The CRS {shown!r} is not one that PROJ knows. "
            "Give a code such as EPSG:25832, or the CRS's WKT."
        ) from None
    return None if _UNDEFINED.fullmatch(_horizontal(crs).name) else crs


def identify(given: CRS | None) -> tuple[CRS | None, list[str]]:
    """The horizontal CRS, and the codes that it may stand for.

    With one code it is the registered CRS, which knows its area of use. A definition that names
    no datum fits many: UTM zone 17 on GRS 80 is in use from Canada to Peru.
    """
    if given is None:
        return None, []
    crs = _horizontal(given)
    if crs.equals("EPSG:4326", ignore_axis_order=True):
        return CRS("EPSG:4326"), ["EPSG:4326"]
    matches = crs.list_authority("EPSG")
    if not matches or matches[0].confidence < 100:
        matches += _with_axes_exchanged(crs).list_authority("EPSG")
    matches = matches or crs.list_authority()
    best = max((match.confidence for match in matches), default=0)
    codes = [f"{m.auth_name}:{m.code}" for m in matches if m.confidence == best]
    if codes and all(CRS(code).datum == CRS(codes[0]).datum for code in codes[1:]):
        return CRS(codes[0]), codes[:1]
    return crs, codes


def name_of(crs: CRS) -> str:
    """Of one that has no code."""
    projection = crs.coordinate_operation
    return projection.name if projection and crs.name in ("unknown", "unnamed") else crs.name


def _horizontal(crs: CRS) -> CRS:
    while crs.is_compound or crs.is_bound:
        crs = crs.sub_crs_list[0] if crs.is_compound else crs.source_crs or crs
    return crs.to_2d()


def _with_axes_exchanged(crs: CRS) -> CRS:
    """A .prj has no axis order, and PROJ matches it only to codes that put east first."""
    if crs.is_geocentric:
        return crs
    definition = crs.to_json_dict()
    definition.get("coordinate_system", {}).get("axis", []).reverse()
    return CRS.from_json_dict(definition)
