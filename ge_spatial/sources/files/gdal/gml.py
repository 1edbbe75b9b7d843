"""What GDAL would pass over in GML: features after a fault, geometries but the last, and digits."""

from __future__ import annotations

import mmap
import re
from pathlib import Path
from xml.etree import ElementTree

from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.wording import listed
from ge_spatial.sources.files.gdal.dataset import Dataset
from ge_spatial.sources.files.places import cut_short, refuse_one_page
from ge_spatial.sources.files.request import Request

OWN_FIELDS = ("gml_id", "fid", "lowerCorner", "upperCorner")
"""What the format or its driver adds to every layer."""
_PREFIX = r"(?:[\w.-]+:)?"
_SHAPE = r"\{http://www.opengis.net/gml[^}]*\}(Multi\w+|Point|LineString|Curve|Polygon|Surface)"
_TYPED = rb":(?:Multi)?(?:Geometry|Point|LineString|Curve|Polygon|Surface)PropertyType"


def prepare(dataset: Dataset, request: Request) -> None:
    path = dataset.path
    for matched in _found(path, r'numberMatched="(\d+)"')[:1]:
        for sent in _found(path, r'numberReturned="(\d+)"')[:1]:
            refuse_one_page(request.origin, int(sent), int(matched))
    if _found(path, r"truncatedResponse>"):
        raise cut_short(request.origin, "the server stopped early (truncatedResponse)")
    name = re.escape(dataset.name)  # a pattern that starts with plain text is far quicker
    named = _found(path, rf"{name}(?<=[<:]{name})\s+(?:gml:id|fid)=()")
    dataset.rows = len(named) or None
    if (guessed := path.with_suffix(".gfs")).exists():
        _correct(guessed, dataset, request)
    elif (declared := path.with_suffix(".xsd")).exists():
        _loosen(declared)
        dataset.options["FORCE_SRS_DETECTION"] = "YES"  # an .xsd names no CRS


def _loosen(schema: Path) -> None:
    """GDAL would bend each shape to its declared type, and dies where a required one is absent."""

    def optional(element: re.Match[bytes]) -> bytes:
        rest = re.sub(rb'\sminOccurs="\d+"', b"", element[2])
        return element[1] + b' minOccurs="0"' + re.sub(_TYPED, b":GeometryPropertyType", rest)

    content = schema.read_bytes()
    schema.write_bytes(re.sub(rb"(<[\w:]*element)(\s[^>]*%s[^>]*)" % _TYPED, optional, content))


def refuse_mixed_crs(path: Path, origin: str) -> None:
    """GDAL gives such a layer no CRS, and a declared one would then be taken on trust."""
    names = sorted(set(_found(path, r"""srsName=["']([^"']+)""")))
    if not all(Crs.of(names[0]).same_as(Crs.of(name)) for name in names[1:]):
        raise CheckError(f"{origin} mixes the CRSs {listed(names)}. Export it in one.")


def _found(path: Path, pattern: str) -> list[str]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return [each.decode(errors="replace") for each in re.findall(pattern.encode(), content)]


def _correct(guessed: Path, dataset: Dataset, request: Request) -> None:
    """The schema that GDAL wrote beside our copy of a file that came with none."""
    schema = ElementTree.parse(guessed)
    for layer in (each for each in schema.getroot() if each.findtext("Name") == dataset.name):
        long = set(_found(dataset.path, rf"<{_PREFIX}([\w.-]+)>\d{{19}}"))
        for field in layer.iter("PropertyDefn"):
            name, kind = field.findtext("Name", ""), field.find("Type")
            # The plots 12.1 and 12.10 are two.
            if kind is not None and (name in long or (kind.text == "Real" and request.wants(name))):
                kind.text = "String"
        if len(geometries := _geometries(dataset)) > 1:
            for single in [each for each in layer if each.tag.startswith("Geometry")]:
                layer.remove(single)
            for name in geometries:
                column = ElementTree.SubElement(layer, "GeomPropertyDefn")
                for tag in ("Name", "ElementPath"):
                    ElementTree.SubElement(column, tag).text = name
    schema.write(guessed, "utf-8")


def _geometries(dataset: Dataset) -> list[str]:
    """The properties of the first feature that hold a shape."""
    with dataset.path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            if _local(element) == dataset.name and len(element):
                held = (p for p in element if any(re.fullmatch(_SHAPE, each.tag) for each in p))
                return list(dict.fromkeys(map(_local, held)))
            if _local(element) in ("member", "featureMember"):
                element.clear()
    return []


def _local(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
