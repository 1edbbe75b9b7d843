"""Writing a first checkpoint file for a layer."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ge_spatial.core.drafts import write_whole
from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import as_names, require_column
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.urls import HIDDEN, without_password
from ge_spatial.core.wording import listed
from ge_spatial.sources import open_source
from ge_spatial.workflows.suites import starters

_TO_EDIT = """\
# retirements: retired.csv   # ids known to be withdrawn
# crs: EPSG:25832            # default: the same as the last accepted delivery
# fail_on: warn              # default: fail
# store: ${HISTORY_URL}      # a history shared in PostgreSQL; default: a file in the GX project
# expectations:              # added to the suite, or overriding it; stock GX ones too
#   - type: expect_vertex_ratio_to_be_between
#     max_value: 3
# actions:
#   - type: notify
#     url: ${CATALOG_URL}
"""


def init(
    source: str | Path,
    output: str | Path | None = None,
    *,
    layer: str | None = None,
    column: str | None = None,
    name: str | None = None,
    id: str | Sequence[str] = (),
    suite: str | None = None,
    look: bool = True,
) -> Path:
    """Write a checkpoint file to edit, by default NAME.yml. It never replaces a file.

    With `look`, the layer is read, to check the options and to suggest columns that could be ids.
    """
    ids, hint = as_names(id), ""
    if look:
        opened = open_source(source, layer=layer, column=column, wanted=ids)
        ids = [require_column(each, opened.schema.names, "id column") for each in ids]
        name = name or opened.name
        if not ids and (candidates := scan(opened, ScanSettings()).profile.id_candidates):
            hint = f" Filled and unique today: {listed(list(map(_scalar, candidates)))}."
    path = Path(output or re.sub(r"[^\w-]+", "_", name or "checkpoint") + ".yml")
    if path.exists():
        raise CheckError(f"{path} exists already. Edit it, or name another file with --output.")
    given = {
        "name": name,
        "source": _seen_from(path, str(source)),
        "layer": layer,
        "column": column,
    }
    lines = [
        f"# Run it with: ge-spatial run {_scalar(path.name)}",
        "# It takes every option of `ge-spatial check`. Paths are relative to this file.",
        *(f"{option}: {_scalar(value)}" for option, value in given.items() if value),
        f"id: {_scalar(ids[0]) if len(ids) == 1 else json.dumps(ids, ensure_ascii=False)}"
        if ids
        else f"# id: COLUMN   # one that the supplier keeps stable.{hint}",
        f"suite: {_scalar(suite or 'standard')}   # or {', '.join(starters())}, or your own",
    ]
    write_whole(path, "\n".join([*lines, _TO_EDIT]))
    return path


def _seen_from(checkpoint: Path, source: str) -> str:
    if "://" in source:
        return without_password(source).replace(HIDDEN, "${SOURCE_PASSWORD}")
    return Path(os.path.relpath(source, checkpoint.parent)).as_posix()


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w./-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)
