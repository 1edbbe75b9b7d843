"""Matching a delivery's features with those of its reference.

Only a few numbers for each row are held at once. Whole rows are read just for the pairs that
differ, a batch at a time, so memory stays small however large the snapshots are.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ge_spatial.core.changes import ChangeCounts, Changes, FillChange
from ge_spatial.core.collection import Collection
from ge_spatial.core.features import FEATURE, Features
from ge_spatial.core.labels import Labels, Mask, is_in, places_of
from ge_spatial.core.matching.comparison import CHANGED, Mark, compare
from ge_spatial.core.matching.fills import Gaps, with_gaps
from ge_spatial.core.matching.movement import MovementTally, has_centroid
from ge_spatial.core.matching.pairing import Pairing
from ge_spatial.core.matching.renumbering import RENUMBERED, renumbered
from ge_spatial.core.matching.samples import sample_notes, would_be_drawn
from ge_spatial.core.matching.side import Side
from ge_spatial.core.matching.terms import terms_of
from ge_spatial.core.missing_values import bits_of
from ge_spatial.core.snapshot import Snapshot

__all__ = ["Settled", "match"]


class Settled(NamedTuple):
    """Pairs that were found unchanged elsewhere, and left out of both snapshots."""

    pairs: int = 0
    with_centroid: int = 0


def match(
    reference: Snapshot,
    today: Snapshot,
    retired: Labels | None = None,
    settled: Settled | None = None,
) -> Changes:
    """`retired` holds the keys of the ids that are known to have been withdrawn."""
    settled = settled or Settled()
    terms = terms_of(reference.header, today.header)
    pairing = _pair(Side(reference, terms.old), Side(today, terms.new), terms.by_id)
    leftover = (
        pairing.free[0] & would_be_drawn(reference, today.header, terms),
        pairing.free[1] & would_be_drawn(today, reference.header, terms),
    )
    retained = ~pairing.free[1]
    unlike = pairing.differ("key", "shape_b", "content") if terms.same_crs else retained

    names = today.header.fields
    changed, lost = Collection(CHANGED), Gaps(len(names))
    marks = np.zeros(today.rows, np.uint8)
    still = retained & ~unlike & today.whole(has_centroid, np.bool_)
    moves = MovementTally.still(int(np.count_nonzero(still)) + settled.with_centroid)
    for places, part in pairing.side_by_side(lambda old, new: compare(old, new, terms), unlike):
        marks[places] = part.marks
        changed.add(part.changed)
        lost.add(part.lost)
        moves += part.movement

    movement = moves.summary()
    added, without = _added(today, leftover[1])
    dropped, explained = _dropped(reference, leftover[0], retired)
    fills = {n: FillChange(lost.lacking(i), without.lacking(i)) for i, n in enumerate(names)}
    return Changes(
        counts=ChangeCounts(
            matched_by="id" if terms.by_id else "proximity",
            retained=int(np.count_nonzero(retained)) + settled.pairs,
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
        renumbered=renumbered(pairing, marks, leftover, movement)
        if terms.by_id
        else Features.of(RENUMBERED.empty_table()),
        movement=movement,
        fills={n: fill for n, fill in fills.items() if fill.lost.total or fill.added_without.total},
        notes=[*terms.notes, *sample_notes(reference.header, today.header, terms)],
    )


def _pair(old: Side, new: Side, by_id: bool) -> Pairing:
    pairing = Pairing(old, new)
    loose = pairing.by_id() if by_id else (pairing.free[0].copy(), pairing.free[1].copy())
    # Two rows whose ids are both sound and different are never the same feature.
    rounds = [loose, (loose[0], ~loose[1]), (~loose[0], loose[1])]
    for step in (pairing.by_shape, pairing.by_place):
        for among in rounds:
            step(among)
    if by_id:
        pairing.within_ids(loose)
    for among in rounds:
        pairing.by_values(among)
    return pairing


def _added(today: Snapshot, mask: Mask) -> tuple[Features, Gaps]:
    added, without = Collection(FEATURE), Gaps(len(today.header.fields))
    for _, rows in today.pick(places_of(mask), [*FEATURE.names, "missing"]):
        added.add(rows)
        without.add(with_gaps(rows, bits_of(rows)))
    return added.features(), without


def _dropped(reference: Snapshot, mask: Mask, retired: Labels | None) -> tuple[Features, int]:
    """The features, and how many of them were retired."""
    listed = np.zeros(reference.rows, np.bool_)
    if retired is not None:
        listed[mask] = is_in(reference.column("key")[mask], retired[retired != 0])
    dropped = Collection(FEATURE.append(pa.field("retired", pa.bool_())))
    for places, rows in reference.pick(places_of(mask), FEATURE.names):
        dropped.add(rows.append_column("retired", pa.array(listed[places])))
    return dropped.features(), int(np.count_nonzero(listed))
