"""Who is paired with whom, built up in steps. Each step takes what the earlier ones left.

Ties go by what the rows hold and never by their order, so shuffling a delivery changes no result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa

from ge_spatial.core.labels import (
    Labels,
    Lookup,
    Mask,
    Places,
    find,
    is_in,
    places_of,
    ranks,
    repeats,
)
from ge_spatial.core.matching.nearest import ACROSS, REACH, meeting
from ge_spatial.core.matching.side import Side
from ge_spatial.core.streams import BATCH_ROWS, on_threads

R = TypeVar("R")
Masks = tuple[Mask, Mask]
"""Some rows of the reference, and some of today's."""
Names = tuple[str, ...]

MOST_BATCHES = 64
"""If the rows were shuffled, each batch has to visit every piece of the reference."""
SLAB_ROWS = 1 << 21
"""How many centroids of one side are searched at once."""

_SAME_SHAPE = [("shape_a", "content"), ("shape_b", "content"), ("shape_a",), ("shape_b",)]


class Pairing:
    def __init__(self, old: Side, new: Side) -> None:
        self.sides = old, new
        self.partners = np.full(new.snapshot.rows, -1, np.int32)
        """For each of today's rows, the place of the reference's row, or -1."""
        self.free = np.ones(old.snapshot.rows, np.bool_), np.ones(new.snapshot.rows, np.bool_)

    def by_id(self) -> Masks:
        """Returns the rows whose id is null, or repeated on either side."""
        keys = [side.labels(("key",)) for side in self.sides]
        known, own = on_threads(Lookup, keys)
        self.partners, unsound = known.find(keys[1]), np.append(known.repeats, own.repeats)
        del known, own
        old, new = (is_in(labels, unsound) | (labels == 0) for labels in keys)
        self.partners[new] = -1
        np.less(self.partners, 0, out=self.free[1])
        self.free[0][self.partners[~self.free[1]]] = False
        repeated = old & (keys[0] != 0), new & (keys[1] != 0)
        del keys
        self._by_labels(repeated, [("key", *names) for names in _SAME_SHAPE])
        return old, new

    def by_shape(self, among: Masks) -> None:
        self._by_labels(among, _SAME_SHAPE)

    def by_place(self, among: Masks) -> None:
        for (old, new), owned in self._slabs(among):
            labels = meeting(self.sides[0].points(old), self.sides[1].points(new))
            for names in (("content",), ()):
                was, now = self.free[0][old], self.free[1][new] & owned
                self._pair((old[was], new[now]), names, (labels[0][was], labels[1][now]))

    def within_ids(self, among: Masks) -> None:
        """A repeated id still tells where it is left on one row of each side, or one with its
        fields: a feature in two parts has lost neither when they are redrawn."""
        for names in (("key", "values"), ("key",)):
            if left := self._left(among):
                old, new = (
                    at[_once(side.labels(names, at)) & (side.labels(("key",), at) != 0)]
                    for side, at in zip(self.sides, left, strict=True)
                )
                self._pair((old, new), names)

    def by_values(self, among: Masks) -> None:
        """Values must be unique in the whole layer: two houses are not one for being leftovers."""
        alone = [free & mask for free, mask in zip(self.free, among, strict=True)]
        if alone[0].any() and alone[1].any():
            for side, mask in zip(self.sides, alone, strict=True):
                values = side.labels(("values",))
                mask &= (values != 0) & _once(values)
            self._by_labels((alone[0], alone[1]), [("values",)])

    def differ(self, *names: str) -> Mask:
        """Today's rows that have a partner, and do not agree with it in all of `names`."""
        if self.free[1].all():
            return ~self.free[1]
        old, new = on_threads(lambda side: side.labels(names), self.sides)
        return np.asarray((old[self.partners] != new) & ~self.free[1])

    def side_by_side(
        self, work: Callable[[pa.RecordBatch, pa.RecordBatch], R], mask: Mask
    ) -> Iterator[tuple[Places, R]]:
        """Runs `work` on the partners of today's rows in `mask` and on those rows, in order."""
        old, new = (side.snapshot for side in self.sides)
        places = places_of(mask)
        step = max(BATCH_ROWS, len(places) // MOST_BATCHES)
        return on_threads(
            lambda at: (at, work(old.take(self.partners[at]), new.take(at))),
            (places[start : start + step] for start in range(0, len(places), step)),
        )

    def _left(self, among: Masks) -> tuple[Places, Places] | None:
        old, new = self.free[0] & among[0], self.free[1] & among[1]
        return (places_of(old), places_of(new)) if old.any() and new.any() else None

    def _by_labels(self, among: Masks, rounds: Sequence[Names]) -> None:
        for names in rounds:
            if left := self._left(among):
                self._pair(left, names)

    def _pair(
        self, places: tuple[Places, Places], names: Names, base: Sequence[Labels] = ()
    ) -> None:
        """Pairs as many rows as can be that agree in `names`, and in `base` if that is given."""
        if not len(places[0]) or not len(places[1]):
            return

        def read(number: int) -> Labels:
            side, at = self.sides[number], places[number]
            labels = side.labels(names, at) if names else np.zeros(len(at), np.uint64)
            return labels + base[number] if base else labels

        old, new = on_threads(read, (0, 1))
        known = Lookup(old)
        found = known.find(new)
        if (found < 0).all():
            return
        taken = np.zeros(len(old), np.bool_)
        taken[found[found >= 0]] = True
        if len(known.repeats) or np.count_nonzero(taken) < np.count_nonzero(found >= 0):
            del known
            old, new = map(_told_apart, (old, new), self.sides, places)
            found = find(new, old)
        was, now = places[0][found[found >= 0]], places[1][found >= 0]
        self.partners[now] = was
        self.free[0][was] = self.free[1][now] = False

    def _slabs(self, among: Masks) -> Iterator[tuple[tuple[Places, Places], Mask]]:
        """Slices of space that fit in memory, and which of today's rows each one decides.

        A slice has margins that hold its rows' nearest, and everything that competes for those.
        """
        if not (left := self._left(among)):
            return
        count = -(-max(map(len, left)) // SLAB_ROWS)
        if count == 1:
            yield left, np.ones(len(left[1]), np.bool_)
            return
        old, new = (
            np.concatenate([side.points(p) @ ACROSS for p in np.array_split(at, count) if len(p)])
            for side, at in zip(self.sides, left, strict=True)
        )
        edges = np.nanquantile(np.append(new[::count], 0), np.arange(1, count) / count)
        for low, high in pairwise([-np.inf, *edges, np.inf]):
            was, now = ((d >= low - 3 * REACH) & (d < high + 3 * REACH) for d in (old, new))
            if was.any() and now.any():
                yield (left[0][was], left[1][now]), (new[now] >= low) & (new[now] < high)


def _once(labels: Labels) -> Mask:
    return ~is_in(labels, repeats(labels))


def _told_apart(labels: Labels, side: Side, places: Places) -> Labels:
    """Numbers the rows that share a label, so that first pairs with first, second with second."""
    crowded = places_of(~_once(labels))
    if len(crowded):
        crowded = crowded[np.argsort(side.labels(("key", "shape_b", "content"), places[crowded]))]
        labels[crowded] += ranks(labels[crowded]).astype(np.uint64) << np.uint64(32)
    return labels
