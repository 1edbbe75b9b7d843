"""A run's evidence and findings as files."""

from __future__ import annotations

import base64
import csv
import gzip
import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

from ge_spatial.core.record import Example, Run
from ge_spatial.report.formats import plain

_COLUMNS = ("layer", "run", "level", "code", "id", "reason", "x", "y", "total", "message")
_FORMULA = ("=", "+", "-", "@")


def downloads(run: Run) -> dict[str, str]:
    """By file suffix."""
    rows = list(_rows(run))
    return {"json": run.model_dump_json(), "geojson": _geojson(run, rows), "csv": _csv(rows)}


def evidence_schema() -> str:
    schema = Run.model_json_schema(mode="serialization")
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=1) + "\n"


def as_script(files: Mapping[str, str]) -> str:
    """The files for a page opened from a folder, which may load a script but not read a file."""
    packed = {
        suffix: base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
        for suffix, text in files.items()
    }
    return f"window.packedDownloads = {json.dumps(packed)};\n"


def _rows(run: Run) -> Iterator[dict[str, Any]]:
    """One for each listed or quarantined feature, or one for a finding that lists none."""

    def row(
        level: str, code: str, example: Example, total: int, message: str | None
    ) -> dict[str, Any]:
        x, y = example.fault or example.position or (None, None)
        values = (run.name, run.run, level, code, example.id or None, example.reason)
        return dict(zip(_COLUMNS, (*values, x, y, total, message), strict=True))

    levelled = [(each.level, each) for each in run.findings]
    for level, finding in [*levelled, *(("known", each) for each in run.known_faults)]:
        for example in finding.examples or [Example(id="")]:
            yield row(level, finding.code, example, finding.count, plain(finding.message))
    if run.quarantine:
        for example in run.changed_features.get("quarantined", []):
            yield row("quarantined", "quarantined", example, run.quarantine.quarantined, None)


def _geojson(run: Run, rows: list[dict[str, Any]]) -> str:
    features = [
        {
            "type": "Feature",
            "geometry": None
            if r["x"] is None
            else {"type": "Point", "coordinates": [r["x"], r["y"]]},
            "properties": {name: value for name, value in r.items() if name not in ("x", "y")},
        }
        for r in rows
    ]
    unplaced = {"crs": None} if run.profile.unit == "units" else {}
    collection = {"type": "FeatureCollection", **unplaced, "features": features}
    return json.dumps(collection, ensure_ascii=False)


def _csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel does not read UTF-8
    # Quoting all text keeps a semicolon from starting a cell where that is the separator.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    writer.writerows([_inert(value) for value in row.values()] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA) else value
