"""What a merge did, for whoever keeps a cache, an index or a copy of the table."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ge_spatial.core.wording import counted

KINDS = ("added", "changed", "revived", "withdrawn")


@dataclass(frozen=True)
class ChangeFeed:
    """The ids of the features, by what happened to them. A composite id is joined with "|"."""

    table: str
    run: int | None
    watermark: datetime | None
    """The latest publisher's time that the table has seen."""
    added: list[str]
    changed: list[str]
    revived: list[str]
    withdrawn: list[str]
    tiles: list[str]
    """The dirty tiles, as "z/x/y"."""

    def ids(self) -> dict[str, list[str]]:
        return {kind: getattr(self, kind) for kind in KINDS}

    def counts(self) -> dict[str, int]:
        return {kind: len(ids) for kind, ids in self.ids().items()}

    def summary(self) -> dict[str, Any]:
        watermark = self.watermark and self.watermark.isoformat()
        about = {"table": self.table, "run": self.run, "watermark": watermark}
        return {**about, **self.counts(), "dirty_tiles": len(self.tiles)}

    def sentence(self) -> str:
        counts = {kind: count for kind, count in self.counts().items() if count}
        if not counts:
            return f"The table {self.table} already holds this delivery, so no row was written."
        parts = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        return f"Merged {counted(sum(counts.values()))} into {self.table}: {parts}."
