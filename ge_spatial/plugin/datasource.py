"""Any file or table that `open_source` reads, as a GX asset that streams.

GX cannot open a project whose YAML names a datasource type that it does not know. So a layer is
saved as a stock DataFrame asset with a key in its metadata, and becomes a `LayerAsset` on use.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import wrapt
from great_expectations.compatibility import pydantic
from great_expectations.core.batch import BatchMarkers, LegacyBatchDefinition
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.core.id_dict import BatchSpec, IDDict
from great_expectations.data_context import AbstractDataContext
from great_expectations.datasource.fluent.interfaces import Batch
from great_expectations.datasource.fluent.pandas_datasource import DataFrameAsset, _PandasDataAsset
from great_expectations.execution_engine.pandas_batch_data import PandasBatchData

from ge_spatial.core.errors import CheckError
from ge_spatial.core.source import Source
from ge_spatial.core.urls import HIDDEN, without_password
from ge_spatial.plugin.variables import has_password, substitute
from ge_spatial.sources import open_source

DATASOURCE_NAME = "ge_spatial"
_BATCH_DEFINITION_NAME = "whole layer"
_LONGEST_NAME = 60

_Opener = Callable[[str | None, tuple[str, ...]], Source]


def add_layer(
    context: AbstractDataContext,
    location: str | Path | Source,
    *,
    name: str | None = None,
    layer: str | None = None,
    column: str | None = None,
    wanted: Sequence[str] = (),
) -> BatchDefinition[Any]:
    """Add a file, or a table at a database URL, to `context`, and return its batch definition.

    Nothing is read until a validation runs, and each run reads afresh. `${VARIABLES}` in
    `location` are filled in then. A password typed into it is used but not saved. `name` names the
    asset and its history; using it again points the same batch definition at a new location.
    """
    if isinstance(location, Source):
        name, shown = name or location.name, location.origin
    else:
        shown = without_password(str(location)) if has_password(str(location)) else str(location)
    given = {"location": shown, "layer": layer, "column": column, "name": name, "wanted": [*wanted]}
    saved = {key: value for key, value in given.items() if value}
    if DATASOURCE_NAME not in context.data_sources.all():
        context.data_sources.add_pandas(DATASOURCE_NAME)
    datasource: Any = context.data_sources.get(DATASOURCE_NAME)
    asset_name = _path_safe(name) if name else _free_name(datasource, saved)
    if asset_name not in datasource.get_asset_names():
        stock = datasource.add_dataframe_asset(asset_name)
        stock.add_batch_definition_whole_dataframe(_BATCH_DEFINITION_NAME)
    asset = _as_layer(datasource.get_asset(asset_name), saved)
    asset._location = location
    context._save_project_config()
    return asset.get_batch_definition(_BATCH_DEFINITION_NAME)


def saved_arguments(asset: Any) -> dict[str, Any]:
    """Those of `add_layer`. Empty for any other asset."""
    return dict(asset.batch_metadata.get(DATASOURCE_NAME, {}))


class LayerData(PandasBatchData):
    """Our expectations stream `open(...)`. A DataFrame is built only if a stock one asks."""

    def __init__(self, execution_engine: Any, opener: _Opener) -> None:
        super().__init__(execution_engine, dataframe=None)
        self.open = cache(opener)

    @cached_property
    def dataframe(self) -> pd.DataFrame:
        source = self.open(None, ())
        return to_frame(pa.Table.from_batches(source.batches(), source.schema))


def to_frame(rows: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """Ordinary dtypes, which stock expectations assume, except that WKB stays in Arrow."""
    binary = {kind: pd.ArrowDtype(kind) for kind in (pa.binary(), pa.large_binary())}
    return rows.to_pandas(types_mapper=binary.get, date_as_object=False, ignore_metadata=True)


class LayerAsset(DataFrameAsset):
    """A DataFrame asset that finds its own rows."""

    _location: str | Path | Source | None = pydantic.PrivateAttr(None)

    def build_batch_request(self, *args: Any, **kwargs: Any) -> Any:
        return _PandasDataAsset.build_batch_request(self, *args, **kwargs)

    def get_batch(self, batch_request: Any) -> Batch:
        loaded = datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%S.%fZ")
        return Batch(
            datasource=self.datasource,
            data_asset=self,
            batch_request=batch_request,
            data=LayerData(self.datasource.get_execution_engine(), self._open),
            batch_markers=BatchMarkers({"ge_load_time": loaded}),
            batch_spec=BatchSpec(saved_arguments(self)),
            batch_definition=LegacyBatchDefinition(
                self.datasource.name, "fluent", self.name, IDDict()
            ),
        )

    def _open(self, column: str | None, wanted: tuple[str, ...]) -> Source:
        if isinstance(self._location, Source):
            return self._location
        saved = saved_arguments(self)
        if self._location is None and HIDDEN in saved["location"]:
            raise CheckError(
                f"The password for {saved['location']} was not saved. "
                "Call gs.add_layer again, with a ${VARIABLE} in its place."
            )
        return open_source(
            substitute(str(self._location or saved["location"]), self.datasource.data_context),
            layer=saved.get("layer"),
            column=column or saved.get("column"),
            wanted=[*saved.get("wanted", ()), *wanted],
        )


def _path_safe(name: str) -> str:
    """GX makes file names of an asset's name. Different names stay different."""
    safe = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    return name if safe == name else f"{safe}-{zlib.crc32(name.encode()):08x}"


def _free_name(datasource: Any, saved: dict[str, Any]) -> str:
    """An asset name that no other layer has, so that adding one never redirects another."""
    stem = saved.get("layer") or Path(saved["location"].partition("?")[0]).stem
    name = stem = _path_safe(stem or "layer")
    taken = {a.name for a in datasource.assets if saved_arguments(a) != saved}
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def _as_layer(stock: Any, saved: dict[str, Any]) -> LayerAsset:
    """Put a `LayerAsset` in the place of `stock`, with the same batch definitions."""
    metadata = {DATASOURCE_NAME: saved}
    asset = LayerAsset(name=stock.name, id=stock.id, type=stock.type, batch_metadata=metadata)
    asset._datasource = stock.datasource
    asset.batch_definitions = stock.batch_definitions
    for definition in asset.batch_definitions:
        definition.set_data_asset(asset)
    assets = stock.datasource.assets
    assets[[other.name for other in assets].index(stock.name)] = asset
    return asset


@wrapt.patch_function_wrapper(DataFrameAsset, "build_batch_request")
def _revive(build: Any, asset: Any, args: Any, kwargs: Any) -> Any:
    if saved := saved_arguments(asset):
        build = _as_layer(asset, saved).build_batch_request
    return build(*args, **kwargs)
