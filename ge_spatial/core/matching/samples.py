"""Comparing like with like where either delivery was sampled."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from ge_spatial.core.labels import Mask, column
from ge_spatial.core.matching.terms import Terms
from ge_spatial.core.sampling import drawn, lots_without_id
from ge_spatial.core.snapshot import Header, Snapshot
from ge_spatial.core.wording import percent


def would_be_drawn(snapshot: Snapshot, other: Header, terms: Terms) -> Mask:
    """The rows that the other side would hold if it had them. Only those can be missing from it."""
    share = other.settings.sample
    if share is None or not _can_tell(other, terms):
        return np.full(snapshot.rows, share is None)

    def held(rows: pa.RecordBatch) -> Mask:
        keys = column(rows, "key")
        by_key = (keys != 0) & terms.by_id
        by_shape = drawn(lots_without_id(rows), share) & terms.same_digests
        return np.where(by_key, drawn(keys, share), by_shape)

    return snapshot.whole(held, np.bool_)


def sample_notes(old: Header, new: Header, terms: Terms) -> list[str]:
    sampled = [header for header in (old, new) if header.settings.sample is not None]
    if not sampled:
        return []
    share = min(header.settings.sample or 1 for header in sampled)
    notes = [f"Changes were counted in a sample of {percent(share)} of the features."]
    for header, kind in ((old, "Added"), (new, "Dropped")):
        if header in sampled and not _can_tell(header, terms):
            notes.append(f"{kind} features were not counted, because the samples differ in kind.")
    if any(not header.id_columns for header in sampled):
        notes.append(
            "With no id a sample is drawn by shape, so a reshaped feature may leave it and count "
            "as dropped. Name an id column to avoid that."
        )
    return notes


def _can_tell(sampled: Header, terms: Terms) -> bool:
    return terms.by_id if sampled.id_columns else terms.same_digests
