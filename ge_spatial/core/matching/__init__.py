"""Matching a delivery's features with those of its reference.

`pairs`, `nearest` and `comparison` hold functions of one partition, whose results add up.
`pairing` and `partitions` run them on one machine.
"""

from __future__ import annotations

from functools import partial

import numpy as np
import pyarrow as pa

from ge_spatial.core.changes import ChangeCounts, Changes, FillChange
from ge_spatial.core.collection import Collection
from ge_spatial.core.features import FEATURE, Features
from ge_spatial.core.gaps import bits_of
from ge_spatial.core.labels import Labels, Mask, column
from ge_spatial.core.matching.comparison import CHANGED, Mark, compare
from ge_spatial.core.matching.fills import Gaps, with_gaps
from ge_spatial.core.matching.movement import MovementTally, has_centroid
from ge_spatial.core.matching.pairing import Masks, Pairing
from ge_spatial.core.matching.renumbering import RENUMBERED, renumbered
from ge_spatial.core.matching.samples import sample_notes, would_be_drawn
from ge_spatial.core.matching.side import sides_of
from ge_spatial.core.matching.terms import Terms, terms_of
from ge_spatial.core.snapshot import Snapshot

__all__ = ["match"]


def match(reference: Snapshot, today: Snapshot, retired: Labels | None = None) -> Changes:
    """`retired` holds the keys of the ids that are known to have been withdrawn."""
    terms = terms_of(reference.header, today.header)
    pairing = _pair(reference, today, terms)
    leftover = (
        pairing.free[0] & would_be_drawn(reference, today.header, terms),
        pairing.free[1] & would_be_drawn(today, reference.header, terms),
    )
    retained = ~pairing.free[1]
    unlike = pairing.unlike if terms.same_crs else retained

    names = today.header.fields
    changed, lost = Collection(CHANGED), Gaps(len(names))
    marks = np.zeros(today.rows, np.uint8)
    still = retained & ~unlike & today.whole(has_centroid, np.bool_)
    movement = MovementTally.still(int(np.count_nonzero(still)))
    for part in pairing.compare(partial(compare, terms=terms), unlike):
        marks[part.places] = part.marks
        changed.add(part.changed)
        lost.add(part.lost)
        movement += part.movement

    added, without = _added(today, leftover[1])
    dropped, explained = _dropped(reference, leftover[0], retired)
    fills = {n: FillChange(lost.lacking(i), without.lacking(i)) for i, n in enumerate(names)}
    return Changes(
        counts=ChangeCounts(
            matched_by="id" if terms.by_id else "proximity",
            retained=int(np.count_nonzero(retained)),
            added=added.total,
            dropped=dropped.total,
            moved=int(np.count_nonzero(marks & np.uint8(Mark.MOVED))),
            changed=changed.features().total,
            retired=explained,
            unexplained=dropped.total - explained,
        ),
        added=added,
        dropped=dropped,
        changed=changed.features(),
        renumbered=renumbered(pairing, marks, leftover)
        if terms.by_id
        else Features.of(RENUMBERED.empty_table()),
        movement=movement.summary(),
        fills={n: fill for n, fill in fills.items() if fill.lost.total or fill.added_without.total},
        notes=[*terms.notes, *sample_notes(reference.header, today.header, terms)],
    )


def _pair(reference: Snapshot, today: Snapshot, terms: Terms) -> Pairing:
    pairing = Pairing(*sides_of(reference, today, terms))
    loose = np.ones(reference.rows, np.bool_), np.ones(today.rows, np.bool_)
    rounds: list[Masks] = [loose]
    repeated = None
    if terms.by_id:
        old, new = (side.whole(_has_id, np.bool_) for side in (reference, today))
        repeated = pairing.by_id((old, new))
        loose = ~old | repeated[0], ~new | repeated[1]
        # Two rows whose ids are both sound and different are never the same feature.
        rounds = [loose, (loose[0], ~loose[1]), (~loose[0], loose[1])]
    for step in (pairing.by_shape, pairing.by_place):
        for among in rounds:
            step(among)
    if repeated is not None:
        pairing.within_ids(repeated)
    for among in rounds:
        pairing.by_values(among)
    return pairing


def _has_id(rows: pa.RecordBatch) -> Mask:
    return np.not_equal(column(rows, "key"), 0)


def _added(today: Snapshot, mask: Mask) -> tuple[Features, Gaps]:
    added, without = Collection(FEATURE), Gaps(len(today.header.fields))
    for _, rows in today.pick(mask, [*FEATURE.names, "missing"]):
        added.add(rows)
        without.add(with_gaps(rows, bits_of(rows)))
    return added.features(), without


def _dropped(reference: Snapshot, mask: Mask, retired: Labels | None) -> tuple[Features, int]:
    """The features, and how many of them were retired."""
    known = np.sort(np.append(np.asarray([] if retired is None else retired, np.uint64), ~np.uint64(0)))
    dropped, explained = Collection(FEATURE.append(pa.field("retired", pa.bool_()))), 0
    for _, rows in reference.pick(mask, FEATURE.names):
        keys = column(rows, "key")
        listed = (known[np.searchsorted(known, keys)] == keys) & _has_id(rows)
        dropped.add(rows.append_column("retired", pa.array(listed)))
        explained += int(listed.sum())
    return dropped.features(), explained
