"""One layer of a file, and the arguments that open it without touching the user's folder."""

from __future__ import annotations

import re
import shutil
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import pyogrio

from ge_spatial.sources.files.formats import Format
from ge_spatial.sources.files.gdal import shapefile
from ge_spatial.sources.files.gdal.calls import calling_gdal, gdal_reads_as_typed
from ge_spatial.sources.files.places import Scratch, files_of, pending_writes
from ge_spatial.sources.files.request import Request

_BATCH_ROWS = 32_768
_NEEDED_SUFFIXES = {Format.GEODATABASE: ".gdb", Format.GML: ".gml", Format.KML: ".kml"}


class Dataset:
    def __init__(self, path: Path, kind: Format, request: Request, scratch: Scratch) -> None:
        self.kind, self.origin = kind, request.origin
        self.path = _readable(path, kind, scratch)
        self.options = shapefile.options_for(path) if kind is Format.SHAPEFILE else {}
        if kind is Format.GEOPACKAGE and not pending_writes(path):
            self.options["IMMUTABLE"] = "YES"  # so that SQLite makes no -wal and -shm files
        self._layer: str | None = None
        if kind is Format.SHAPEFILE:
            self.name = request.only_layer(path.stem)
        elif kind is Format.FLATGEOBUF:
            self.name = request.only_layer(self.info["layer_name"], path.stem)
        else:
            self.name = self._layer = self._choose(request)
        stated = -1 if kind in (Format.GML, Format.KML) else int(self.info["features"])
        self.rows = None if stated < 0 else stated
        """None where counting is reading. A Shapefile's count includes its deleted rows."""

    def calling(self) -> AbstractContextManager[None]:
        return calling_gdal(
            f"{self.origin} could not be read as {self.kind.value}: {{}}. "
            "It may be cut short or damaged. Download or export it again."
        )

    @cached_property
    def info(self) -> dict[str, Any]:
        with self.calling():
            return dict(pyogrio.read_info(self.path, layer=self._layer, **self.options))

    def ask(self, query: str) -> list[tuple[Any, ...]]:
        with self.calling():
            _, answer = pyogrio.read_arrow(self.path, sql=query, **self.options)
        return list(zip(*(column.to_pylist() for column in answer.columns), strict=True))

    def stream(self, described: bool = True) -> Generator[Any, None, None]:
        """Batches, after pyogrio's description and the schema if they are asked for."""
        opening = pyogrio.open_arrow(
            self.path,
            layer=self._layer,
            return_fids=True,
            batch_size=_BATCH_ROWS,
            use_pyarrow=True,
            datetime_as_string=self.kind is not Format.GEOPACKAGE,  # see `arrays.tidy`
            **self.options,
        )
        with ExitStack() as stack:
            with self.calling():
                meta, reader = stack.enter_context(opening)
            if described:
                yield meta, reader.schema
            while True:
                with self.calling():
                    batch = next(reader, None)
                if batch is None:
                    return
                yield batch

    def _choose(self, request: Request) -> str:
        """Tables with no geometry, such as saved styles, are not offered beside real layers."""
        with self.calling():
            layers = pyogrio.list_layers(self.path)
        names = [name for name, _ in layers]
        if request.layer in names:
            return str(request.layer)
        return request.choose_layer([name for name, shape in layers if shape] or names)


def _readable(path: Path, kind: Format, scratch: Scratch) -> Path:
    """The file, or a copy where opening it would write beside it or misread its name."""
    suffix = _NEEDED_SUFFIXES.get(kind, path.suffix.lower())
    writes = kind is Format.GML or pending_writes(path)  # GDAL saves a GML's schema beside it
    if gdal_reads_as_typed(str(path)) and suffix == path.suffix.lower() and not writes:
        return path
    copy = scratch.folder() / f"{re.sub('[!;?#]', '_', path.stem)}{suffix}"
    if path.is_dir():
        return Path(shutil.copytree(path, copy))
    for file in files_of(path):
        end = suffix if file == path else file.name[len(path.stem) :]
        shutil.copyfile(file, copy.with_name(copy.stem + end))
    return copy
