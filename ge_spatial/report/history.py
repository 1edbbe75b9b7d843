"""A layer's history in plain text."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ge_spatial.core.audit import ThresholdChange
from ge_spatial.core.record import Acceptance
from ge_spatial.report.text import visible

_COUNTS = ("rows", "added", "dropped", "changed")
_DIRECTIONS = {True: " (loosened)", False: " (tightened)", None: ""}


def history_table(rows: Sequence[dict[str, Any]], *, with_names: bool) -> list[str]:
    return table(
        [
            {
                **({"layer": row["name"]} if with_names else {}),
                "run": row["run"],
                "date": f"{row['published_at'] or row['checked_at']:%Y-%m-%d}",
                "source": row["delivery"] or row["source"],
                "status": row["status"],
                "history": "reference" if row["reference"] else _outcome(row),
                **{name: row.get(name, "") for name in _COUNTS},
                "diagnosis": row["diagnosis"] or "",
            }
            for row in rows
        ]
    )


def audit_lines(
    acceptances: Sequence[Acceptance], changes: Sequence[ThresholdChange]
) -> Iterator[str]:
    events = [(a.at, f"{a.by} accepted run {a.run}: {a.reason}") for a in acceptances]
    for change in changes:
        what = f"{change.setting} of {change.expectation}"
        values = f"from {setting(change.old)} to {setting(change.new)}"
        events.append(
            (change.at, f"{change.by} changed {what} {values}{_DIRECTIONS[change.loosened]}")
        )
    for number, (time, text) in enumerate(sorted(events)):
        yield ("\n" if not number else "") + f"{time:%Y-%m-%d %H:%M}  {visible(text)}"


def setting(value: object) -> str:
    return "the default" if value is None else json.dumps(value, ensure_ascii=False)


def table(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Aligned columns under their keys, with numbers to the right."""
    columns = []
    for name in rows[0] if rows else ():
        values = [row[name] for row in rows]
        cells = [name, *(f"{v:,}" if isinstance(v, int) else visible(v) for v in values)]
        align = str.rjust if any(isinstance(v, int) for v in values) else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def _outcome(row: dict[str, Any]) -> str:
    return "accepted" if row["accepted"] else str(row["outcome"])
