"""Who is paired with whom, built up in steps. Each step takes what the earlier ones left."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.labels import Labels, Mask, column
from ge_spatial.core.matching.nearest import in_slabs, pair_nearest, pair_within_ids
from ge_spatial.core.matching.pairs import Pairs, pair_equal, pair_ids, pair_unique
from ge_spatial.core.matching.partitions import by_partition
from ge_spatial.core.matching.side import Side

R = TypeVar("R")
Masks = tuple[Mask, Mask]
"""Some rows of the reference, and some of today's."""
Pair = Callable[[pa.RecordBatch, pa.RecordBatch], Pairs]


class Pairing:
    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new
        self.partners = np.full(old.snapshot.rows, -1, np.int32)
        """For each row of the reference, the place of today's row, or -1."""
        self.free = np.ones(old.snapshot.rows, np.bool_), np.ones(new.snapshot.rows, np.bool_)
        self.unlike = np.zeros(new.snapshot.rows, np.bool_)
        """Today's rows that differ in any way from their partner, and so need a closer look."""

    def by_id(self, identified: Masks) -> Masks:
        """Returns the rows whose id is repeated on either side."""
        repeated = np.zeros_like(self.free[0]), np.zeros_like(self.free[1])

        def pair(old: pa.RecordBatch, new: pa.RecordBatch) -> Pairs:
            pairs, again = pair_ids(old, new)
            for marks, rows, at in zip(repeated, (old, new), again, strict=True):
                marks[column(rows, "place")[at]] = True
            return pairs

        self._step(pair, "key", identified)
        return repeated

    def by_shape(self, among: Masks) -> None:
        for digest in ("shape_a", "shape_b"):

            def pair(old: pa.RecordBatch, new: pa.RecordBatch, name: str = digest) -> Pairs:
                return pair_equal(old, new, (column(old, name), column(new, name)))

            self._step(pair, digest, self._left(among))

    def by_place(self, among: Masks) -> None:
        self._step(
            pair_nearest,
            "slab",
            self._left(among),
            lambda side, mask: in_slabs(side.outlines(mask, located=True)),
        )

    def within_ids(self, among: Masks) -> None:
        self._step(
            pair_within_ids,
            "key",
            self._left(among),
            lambda side, mask: side.outlines(mask, located=True),
        )

    def by_values(self, among: Masks) -> None:
        """Values must be unique in the whole layer: two houses are not one for being leftovers."""
        left = self._left(among)
        if not (self.new.values and left[0].any() and left[1].any()):
            return
        values = [side.snapshot.whole(side.values_of, np.uint64) for side in (self.old, self.new)]
        alone = [_alone(*side) for side in zip(values, left, strict=True)]

        def pair(old: pa.RecordBatch, new: pa.RecordBatch) -> Pairs:
            return pair_unique((column(old, "values"), column(new, "values")))

        def with_values(side: Side, mask: Mask) -> Iterator[pa.RecordBatch]:
            for rows in side.outlines(mask):
                found = values[side is self.new][column(rows, "place")]
                yield rows.append_column("values", pa.array(found))

        self._step(pair, "values", (alone[0], alone[1]), with_values)

    def compare(self, work: Callable[[pa.RecordBatch, pa.RecordBatch], R], mask: Mask) -> Iterator[R]:
        """Runs `work` on the details of today's paired rows in `mask`, beside their partners'.

        The results come in today's row order.
        """
        old_mask = np.append(mask, False)[self.partners]
        scale = np.uint64((2**64 - 1) // max(len(mask), 1))

        def routed(side: Side, chosen: Mask) -> Iterator[pa.RecordBatch]:
            for rows in side.details(chosen):
                places = column(rows, "place")
                yield rows.append_column(
                    "pair", pa.array(self.partners[places] if side is self.old else places)
                )

        def aligned(old: pa.RecordBatch, new: pa.RecordBatch) -> R:
            order = column(old, "pair")
            return work(old.take(np.argsort(order)) if (np.diff(order) < 0).any() else old, new)

        return by_partition(
            aligned,
            routed(self.old, old_mask),
            routed(self.new, mask),
            lambda rows: column(rows, "pair").astype(np.uint64) * scale,
            # Rows that changed together may lie together, and must still fit one partition.
            min(len(mask), 8 * int(np.count_nonzero(mask))),
        )

    def _left(self, among: Masks) -> Masks:
        return self.free[0] & among[0], self.free[1] & among[1]

    def _step(
        self,
        pair: Pair,
        route: str,
        masks: Masks,
        read: Callable[[Side, Mask], Iterable[pa.RecordBatch]] = Side.outlines,
    ) -> None:
        counts = [int(np.count_nonzero(mask)) for mask in masks]
        if not all(counts):
            return
        for old, new, unlike in by_partition(
            lambda old, new: _outcome(old, new, pair(old, new)),
            read(self.old, masks[0]),
            read(self.new, masks[1]),
            lambda rows: column(rows, route),
            max(counts),
        ):
            self.partners[old] = new
            self.free[0][old] = self.free[1][new] = False
            self.unlike[new[unlike]] = True


def _outcome(old: pa.RecordBatch, new: pa.RecordBatch, pairs: Pairs) -> tuple[NDArray[Any], ...]:
    """The places of both sides, and whether their outlines differ."""

    def differs(name: str) -> Mask:
        return np.not_equal(column(old, name)[pairs.old], column(new, name)[pairs.new])

    rekeyed = differs("key")
    unlike = (differs("shape_a") & differs("shape_b")) | differs("content") | rekeyed
    return column(old, "place")[pairs.old], column(new, "place")[pairs.new], unlike


def _alone(values: Labels, among: Mask) -> Mask:
    """The rows of `among` that have some value, and share it with no other row at all."""
    ordered = np.sort(values)
    repeated = np.append(ordered[1:][ordered[1:] == ordered[:-1]], np.uint64(0))
    alone = among.copy()
    alone[among] = ~np.isin(values[among], repeated)
    return alone
