"""Everything that a rule may look at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.changes import Changes
from ge_spatial.core.features import Features
from ge_spatial.core.history import ENOUGH, History, Keys
from ge_spatial.core.ledger import Identity
from ge_spatial.core.names import find_column
from ge_spatial.core.options import RunOptions
from ge_spatial.core.profile import FieldProfile, Profile
from ge_spatial.core.quarantine import Sorting
from ge_spatial.core.scan import Measurement
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.source import Source
from ge_spatial.core.verdict import Code, Faults, Pending
from ge_spatial.core.wording import counted


@dataclass(frozen=True)
class Delivery:
    name: str
    source: Source
    settings: ScanSettings
    options: RunOptions
    identity: Identity
    feed: bool
    checked_at: datetime
    measurement: Measurement
    history: History
    changes: Changes | None
    """None for a first delivery, a backfill and a feed."""
    retirements: NDArray[np.uint64] | None
    """The keys of the ids listed with this delivery, or None if no list came with it."""
    quarantine: Sorting | None = None
    """None unless the checkpoint has the quarantine action."""
    budget: float | None = None
    """The share of rows that the suite lets the quarantine set aside."""

    @property
    def excused(self) -> bool:
        """Whether the quarantine, within its budget, takes care of the rows with a bad geometry."""
        if self.quarantine is None or self.budget is None:
            return False
        return self.quarantine.share <= self.budget + 1e-12

    @property
    def profile(self) -> Profile:
        return self.measurement.profile

    @property
    def before(self) -> Profile | None:
        """The reference's profile."""
        return self.history.reference.profile if self.history.reference else None

    def turnover(self, field: str | None = None) -> int:
        """How many rows came, went or changed. All of them, where the field's edits go unseen."""
        changes = self.changes
        tracked = field is None or field in self.measurement.snapshot.header.tracked
        if changes is None or changes.notes or not tracked:
            return self.profile.rows
        return changes.counts.added + changes.counts.dropped + changes.counts.changed

    def fields(self, names: Sequence[str] | None) -> list[str]:
        """Those of the named fields that are there, as this delivery spells them.

        With none named, all but the id.
        """
        present = list(self.profile.fields)
        if names is None:
            return [name for name in present if name not in self.profile.id_columns]
        return [found for name in names if (found := find_column(name, present))]

    def needs_reference(self, *codes: Code) -> list[Pending]:
        """What to say where `before` or `changes` is None."""
        if self.feed and self.before:
            return [Pending(codes[0], "the features of a feed are not matched")]
        return self.needs_history(1, *codes)

    def needs_baseline(self, *codes: Code) -> list[Pending]:
        """What to say where a baseline is None."""
        return self.needs_history(max(1, ENOUGH - len(self.history.recent)), *codes)

    def needs_history(self, more: int, *codes: Code) -> list[Pending]:
        if self.history.placement.backfill:
            return [Pending(code, "a backfill is not compared with history") for code in codes]
        message = f"needs {counted(more, 'more accepted delivery', 'more accepted deliveries')}"
        return [Pending(code, message, more) for code in codes]

    def faults(self, code: Code, found: Features, keys: Sequence[NDArray[np.uint64]]) -> Faults:
        """Sort faulty features. Two faults are the same if any one of their keys is."""

        def among(past: Keys) -> NDArray[np.bool_]:
            seen = past.get(code.name, np.empty(0, np.uint64))
            return np.asarray(np.any([np.isin(key, seen) for key in keys], axis=0))

        known = among(self.history.known)
        new = ~among(self.history.inherited)
        table = found.table.append_column("new", pa.array(new)).filter(pa.array(~known))
        still_open = Features(found.total - int(known.sum()), table)
        accepted = Features.of(found.table.filter(pa.array(known)))
        fresh = still_open.total - int((~new & ~known).sum())
        return Faults(
            code, still_open, accepted, fresh, np.concatenate(keys), self.before is not None
        )


def field_of(profile: Profile, name: str) -> FieldProfile | None:
    """The field of this name in an earlier delivery, whatever its letter case was."""
    fields = profile.fields
    return fields.get(name) or fields.get(find_column(name, list(fields)) or "")
